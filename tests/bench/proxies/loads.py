"""Work to give a proxy. Each kind checks that it was done as asked, and returns one figure."""

import contextlib
import re
import socket
import ssl
import subprocess
from collections.abc import Callable
from dataclasses import dataclass

from rig import FILES, Server

AES, CHACHA = "TLS_AES_128_GCM_SHA256", "TLS_CHACHA20_POLY1305_SHA256"


class Unfinished(Exception):
    """The proxy did not do the work as asked, so there is no figure."""


def body_bytes(report: str) -> int:
    """What h2load received in all."""
    return int(re.search(r"\((\d+)\) data", report)[1])


@dataclass(frozen=True)
class H2load:
    file: str
    requests: int
    flags: str
    suite: str = AES
    upload: bool = False

    def command(self, server: Server) -> list[str]:
        # The key exchange is named because some builds of OpenSSL offer P-384 first.
        words = f"h2load -n {self.requests} {self.flags} --groups X25519 --tls13-ciphers {self.suite}".split()
        if self.upload:
            words += ["-d", str(server.folder / self.file), "-H", ":method: PUT"]
        return [*words, f"https://{server.address}:{server.port}/{'put' if self.upload else self.file}"]

    def run(self, server: Server, *more: str) -> str:
        """h2load's report."""
        out = subprocess.run(
            [*self.command(server), *more], capture_output=True, text=True, timeout=120
        ).stdout
        expected = [f"status codes: {self.requests} 2xx", f"Cipher: {self.suite}"]
        if "--h1" not in self.flags:
            expected.append("Application protocol: h2")
        if not all(line in out for line in expected):
            raise Unfinished(out)
        self.check_bodies(server, out)
        return out

    def check_bodies(self, server: Server, report: str) -> None:
        if not self.upload:
            if body_bytes(report) != self.requests * FILES[self.file]:
                raise Unfinished(report)
        elif (server.folder / "put").read_bytes() != (server.folder / self.file).read_bytes():
            raise Unfinished("the upload arrived changed")

    def cpu(self, server: Server) -> float:
        """Microseconds of the proxy's CPU for each request."""
        before = server.cpu_us()
        self.run(server)
        return (server.cpu_us() - before) / self.requests

    def p99(self, server: Server) -> float:
        """Microseconds. The first tenth of the run, in which connections open, is left out."""
        log = server.folder / "latencies"
        log.unlink(missing_ok=True)
        self.run(server, f"--log-file={log}")
        rows = sorted(tuple(map(int, line.split())) for line in log.read_text().splitlines())
        durations = sorted(duration for _, _, duration in rows[len(rows) // 10 :])
        return durations[len(durations) * 99 // 100]


def new_connections(count: int, together: int = 1) -> Callable[[Server], float]:
    """One comes every two milliseconds, on average."""
    return H2load("1k", count, f"--h1 -c {count} -r {together} --rate-period {2 * together}ms").cpu


def client_context() -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    context.set_ecdh_curve("prime256v1")  # Python 3.11 cannot name X25519.
    return context


def ask(*connections: socket.socket) -> None:
    """Makes a request on each at once."""
    for connection in connections:
        connection.sendall(b"HEAD /1k HTTP/1.1\r\nHost: localhost\r\n\r\n")
    if not all(connection.recv(4096).startswith(b"HTTP/1.1 200") for connection in connections):
        raise Unfinished("a request failed")


def visit(server: Server, context: ssl.SSLContext, session: ssl.SSLSession | None = None) -> ssl.SSLSocket:
    """A connection that has made one request."""
    raw = socket.create_connection((server.address, server.port), 10)
    raw.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    connection = context.wrap_socket(raw, session=session)
    ask(connection)
    return connection


def resumed_cpu(server: Server, count: int = 120) -> float:
    """Microseconds of the proxy's CPU for a resumed handshake and one request."""
    context = client_context()
    with visit(server, context) as first:
        session = first.session
    before = server.cpu_us()
    for _ in range(count):
        with visit(server, context, session) as connection:
            if not connection.session_reused:
                raise Unfinished("a session was not resumed")
            session = connection.session
    return (server.cpu_us() - before) / count


def idle_memory(server: Server, count: int = 4000) -> float:
    """KiB that each keep-alive connection holds after one request."""
    context = client_context()
    with contextlib.ExitStack() as held:

        def hold(more: int) -> int:
            for _ in range(more):
                held.enter_context(visit(server, context))
            return server.memory_kib()

        warm = hold(200)
        return (hold(count) - warm) / count
