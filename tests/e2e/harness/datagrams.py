"""QUIC one datagram at a time, for what comes before a connection or after it."""

import time

from aioquic.buffer import Buffer
from aioquic.quic.packet import pull_quic_header

from .quic import Endpoint
from .support import PATIENCE, is_readable, udp_socket


def header(datagram):
    """aioquic's QuicHeader of the first packet."""
    return pull_quic_header(Buffer(data=datagram), host_cid_length=8)


def first_flight(**options):
    """The datagrams that hold a new client's hello. `options` go to Endpoint."""
    endpoint = Endpoint(**options)
    endpoint.connect(("127.0.0.1", 443), time.monotonic())
    return endpoint.flight()


class Stranger:
    """A socket that sends only what it is told to, and acknowledges nothing."""

    def __init__(self, port, source="127.0.0.1"):
        self.socket = udp_socket(source)
        self._server = ("127.0.0.1", port)

    def close(self):
        self.socket.close()

    def send(self, *datagrams):
        for datagram in datagrams:
            self.socket.sendto(datagram, self._server)

    def receive(self):
        if not is_readable(self.socket, PATIENCE):
            raise TimeoutError(f"no datagram came for {PATIENCE:g} s")
        return self.socket.recv(1 << 16)

    def waiting(self):
        """The datagrams that have come and were not read."""
        return list(iter(lambda: is_readable(self.socket) and self.receive(), False))

    def greet(self, **options):
        """Sends a new client's hello, in one datagram, and returns its Endpoint."""
        endpoint = Endpoint(groups=["X25519"], **options)
        endpoint.connect(self._server, time.monotonic())
        self.send(*endpoint.flight())
        return endpoint

    def hear(self, endpoint):
        """Gives the next datagram to `endpoint`, and returns its header."""
        datagram = self.receive()
        endpoint.receive_datagram(datagram, self._server, time.monotonic())
        return header(datagram)
