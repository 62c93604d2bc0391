"""A bad network on loopback, for any QUIC client."""

import contextlib
import random
import selectors
import socket
import threading
import time
from collections import deque, namedtuple

from .support import udp_socket

# `up` is towards the server. `address` is the relay's own on that side: the client's, to the server.
Passage = namedtuple("Passage", "up data address time")


class Relay:
    """A NAT in front of a UDP port. Clients send to its `port`. The test may change these at any time:

    `source`, the address from which it speaks to the server for a new client or after `rebind()`;
    `drops`, which is asked about each Passage and may return True.

    `loss` is the share that it drops at random, each way, and `delay` the seconds that it adds on the way to
    the server. It rebinds as the bytes that it has carried pass each number in `rebind_at`. `seen` lists
    every Passage, even if it was then dropped.
    """

    def __init__(self, server_port, loss=0, seed=0, delay=0, rebind_at=(), source="127.0.0.1", drops=None):
        self.source = source
        self.drops = drops
        self.seen = []
        self.lost = 0
        self._server = ("127.0.0.1", server_port)
        self._loss = loss
        self._delay = delay
        self._delayed = deque()
        self._chance = {up: random.Random(2 * seed + up) for up in (False, True)}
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
        """Each client's next datagram leaves from a new socket. What comes to the old one is dropped."""
        self.source = source or self.source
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
            timeout = self._release()
            for key, _ in self._selector.select(timeout):
                with contextlib.suppress(BlockingIOError):
                    for _ in range(64):
                        data, sender = key.fileobj.recvfrom(1 << 16, socket.MSG_DONTWAIT)
                        if key.data:
                            self._carry_down(data, key.fileobj, key.data)
                        elif data:
                            self._carry_up(data, sender)

    def _release(self):
        """Sends what has waited long enough, and returns the seconds until more has."""
        while self._delayed:
            passage, back = self._delayed[0]
            if (left := passage.time + self._delay - time.monotonic()) > 0:
                return left
            back.sendto(passage.data, self._server)
            self._delayed.popleft()
        return None

    def _carry_up(self, data, client):
        if self._rebind_at and self._carried >= self._rebind_at[0]:
            del self._rebind_at[0]
            self.rebind()
        if not (back := self._bindings.get(client)):
            back = self._bindings[client] = udp_socket(self.source)
            self._selector.register(back, selectors.EVENT_READ, client)
        passage = Passage(True, data, back.getsockname(), time.monotonic())
        if self._admits(passage):
            self._delayed.append((passage, back))

    def _carry_down(self, data, back, client):
        passage = Passage(False, data, back.getsockname(), time.monotonic())
        if self._admits(passage) and self._bindings.get(client) is back:
            self._front.sendto(data, client)

    def _admits(self, passage):
        self.seen.append(passage)
        drops = self.drops
        if self._chance[passage.up].random() < self._loss or (drops and drops(passage)):
            self.lost += 1
            return False
        self._carried += len(passage.data)
        return True
