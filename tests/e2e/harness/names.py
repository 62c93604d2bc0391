"""Name servers, for backends' names and for Pebble."""

import socket
import threading

from .support import wait_until

NO_ERROR, SERVER_FAILURE, NO_SUCH_NAME = 0, 2, 3


def answer(query, addresses, error=NO_SUCH_NAME):
    """The reply for a name that has these IPv4 addresses, or `error` if it has none."""
    question = query[12 : query.index(0, 12) + 5]
    found = addresses if question[-4:-2] == b"\0\1" else []
    flags = bytes([0x81, 0x80 | (0 if addresses else error)])
    records = b"".join(b"\xc0\x0c\0\1\0\1\0\0\0\0\0\4" + socket.inet_aton(a) for a in found)
    return query[:2] + flags + b"\0\1" + len(found).to_bytes(2) + bytes(4) + question + records


class NameServer:
    """Answers every A query with `addresses`, or with `error` if there are none, unless it is `silent`."""

    def __init__(self, sock):
        self.addresses, self.silent, self.queries = [], False, 0
        self.error = SERVER_FAILURE
        threading.Thread(target=self._serve, args=(sock,), daemon=True).start()

    def wait_for_queries(self, count):
        target = self.queries + count
        wait_until(lambda: self.queries >= target, "more queries")

    def _serve(self, sock):
        while (received := sock.recvfrom(512))[0]:
            query, peer = received
            self.queries += 1
            if not self.silent:
                sock.sendto(answer(query, self.addresses, self.error), peer)
