"""QUIC one datagram at a time, for what comes before a connection or after it."""

import os
import time

from aioquic.buffer import Buffer
from aioquic.quic.packet import pull_quic_header

from .quic import Endpoint
from .support import PATIENCE, is_readable, udp_socket

# The address that an Endpoint without a socket believes its server to have.
NOMINAL_SERVER = ("127.0.0.1", 443)


def header(datagram):
    """aioquic's QuicHeader of the first packet."""
    return pull_quic_header(Buffer(data=datagram), host_cid_length=8)


def newcomer(**options):
    """An Endpoint whose hello is due. Unless `options` name more groups, that fits in one datagram."""
    endpoint = Endpoint(**{"groups": ["X25519"]} | options)
    endpoint.connect(NOMINAL_SERVER, time.monotonic())
    return endpoint


def unknown_version(destination_id, source_id, size=1200):
    """A long-header packet of a version that RFC 9000 §15 keeps from ever being spoken."""
    ids = b"".join(bytes([len(each)]) + each for each in (destination_id, source_id))
    return (b"\xc0\x1a\x2a\x3a\x4a" + ids).ljust(size, b"\0")


def forgery(destination_id, size):
    """A short-header packet that no key opens."""
    return b"\x40" + destination_id + os.urandom(size - 1 - len(destination_id))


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

    def answers(self):
        """All datagrams that come before the answer to a new one. That is all so far, with one worker."""
        marker = os.urandom(8)
        self.send(unknown_version(bytes(8), marker))
        datagrams = []
        while marker not in (datagram := self.receive()):
            datagrams.append(datagram)
        return datagrams

    def greet(self, endpoint):
        """Sends the endpoint's flight, gives it the first answer, and returns that packet's type by name."""
        self.send(*endpoint.flight())
        while endpoint.host_cid not in (datagram := self.receive()):
            pass
        endpoint.receive_datagram(datagram, NOMINAL_SERVER, time.monotonic())
        return header(datagram).packet_type.name
