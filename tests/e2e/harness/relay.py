"""A bad network on loopback, for any QUIC client."""

import contextlib
import random
import selectors
import socket
import threading
from collections import namedtuple

from .support import udp_socket

# `up` is towards the server. `address` is the relay's own on that side: the client's, to the server.
Passage = namedtuple("Passage", "up data address")


class Relay:
    """A NAT in front of a UDP port. Clients send to its `port`.

    `drops` is asked about each Passage and may return True; the test may replace it at any time.
    `loss` is the share that it drops at random, each way. It rebinds as the bytes that it has carried pass
    each number in `rebind_at`. `seen` lists every Passage, even if it was then dropped.
    """

    def __init__(self, server_port, loss=0, rebind_at=(), drops=None):
        self._source = "127.0.0.1"
        self.drops = drops
        self.seen = []
        self.lost = 0
        self._server = ("127.0.0.1", server_port)
        self._loss = loss
        self._chance = {up: random.Random(up) for up in (False, True)}
        self._rebind_at = sorted(rebind_at)
        self._carried = 0
        self._front = udp_socket()
        self.port = self._front.getsockname()[1]
        self._bindings = {}  # The socket that stands for each client's address.
        self._selector = selectors.DefaultSelector()
        self._selector.register(self._front, selectors.EVENT_READ)
        self._stopping = False
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def rebind(self, source=None):
        """Each client's next datagram leaves from a new socket at `source`, and the old one goes deaf."""
        self._source = source or self._source
        self._bindings = {}

    def datagrams(self, up, host=None):
        """All that were seen going one way, or only those for which the relay's address was `host`."""
        return [each.data for each in self.seen[:] if each.up == up and host in (None, each.address[0])]

    def stop(self):
        self._stopping = True
        self._front.sendto(b"", self._front.getsockname())
        self._thread.join()
        for key in self._selector.get_map().values():
            key.fileobj.close()
        self._selector.close()

    def _run(self):
        while not self._stopping:
            for key, _ in self._selector.select():
                with contextlib.suppress(BlockingIOError):
                    for _ in range(64):
                        data, sender = key.fileobj.recvfrom(1 << 16, socket.MSG_DONTWAIT)
                        if key.data:
                            self._carry_down(data, key.fileobj, key.data)
                        elif data:
                            self._carry_up(data, sender)

    def _carry_up(self, data, client):
        if self._rebind_at and self._carried >= self._rebind_at[0]:
            del self._rebind_at[0]
            self.rebind()
        if not (back := self._bindings.get(client)):
            back = self._bindings[client] = udp_socket(self._source)
            self._selector.register(back, selectors.EVENT_READ, client)
        if self._admits(Passage(True, data, back.getsockname())):
            back.sendto(data, self._server)

    def _carry_down(self, data, back, client):
        if self._admits(Passage(False, data, back.getsockname())) and self._bindings.get(client) is back:
            self._front.sendto(data, client)

    def _admits(self, passage):
        self.seen.append(passage)
        drops = self.drops
        if self._chance[passage.up].random() < self._loss or (drops and drops(passage)):
            self.lost += 1
            return False
        self._carried += len(passage.data)
        return True
