"""Work to give a proxy over HTTP/3. Each kind checks that it was done as asked."""

import contextlib
import os
import subprocess
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from loads import Unfinished
from rig import Server

VISITOR = Path(__file__).resolve().parents[3] / ".cache" / "visitor"
AES, CHACHA = "AES-128-GCM", "CHACHA20-POLY1305"
# At most 167 connections a second. Beyond 200, twostep would answer with Retry.
UNHURRIED = "-burst 10 -pause 60ms"
# A closed connection is freed after three probe timeouts, and a quiet one may then shed its buffers.
SETTLING_SECONDS = 0.2


def build_visitor() -> None:
    """May download Go modules, so it must come before a network namespace is entered."""
    source, static = Path(__file__).with_name("visitor"), os.environ | {"CGO_ENABLED": "0"}
    subprocess.run(["go", "build", "-buildvcs=false", "-o", VISITOR], cwd=source, env=static, check=True)


def settled_cpu_us(server: Server) -> float:
    time.sleep(SETTLING_SECONDS)
    return server.cpu_us()


@dataclass(frozen=True)
class Gtlsclient:
    """Requests on one connection, as many at once as the server allows. Only `cipher` is offered."""

    file: str
    requests: int
    cipher: str = AES

    def cpu(self, server: Server) -> float:
        """Microseconds of the proxy's CPU for each request."""
        # gtlsclient reports no failures, so each body is saved, under a name that the query makes unique.
        names = [f"{self.file}?{number}" for number in range(self.requests)]
        with tempfile.TemporaryDirectory(dir=server.folder) as saved:
            command = [
                "gtlsclient", "--quiet", "--exit-on-all-streams-close", "--timeout=5s", f"--download={saved}",
                f"--ciphers=NORMAL:-VERS-ALL:+VERS-TLS1.3:-CIPHER-ALL:+{self.cipher}",
                "--groups=-GROUP-ALL:+GROUP-X25519", server.address, str(server.port),
                *(f"https://localhost/{name}" for name in names),
            ]  # fmt: skip
            before = server.cpu_us()
            errors = subprocess.run(command, capture_output=True, text=True, timeout=120).stderr
            spent = settled_cpu_us(server) - before
            expected = (server.folder / self.file).read_bytes()
            whole = sum(body.read_bytes() == expected for body in Path(saved).iterdir())
        if whole != self.requests:
            raise Unfinished(f"{whole} of {self.requests} bodies arrived whole\n{errors}")
        return spent / self.requests


@contextlib.contextmanager
def visitors(
    server: Server, file: str, count: int, flags: str, prefix: str = ""
) -> Iterator[list[tuple[float, ...]]]:
    """Makes `count` connections, and gives each one's milliseconds to the first and the last byte."""
    command = [
        *prefix.split(), VISITOR, "-url", f"https://{server.address}:{server.port}/{file}",
        "-body", server.folder / file, "-connections", str(count), *flags.split(),
    ]  # fmt: skip
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, text=True) as process:
        yield [tuple(map(float, process.stdout.readline().split())) for _ in range(count)]
        errors = process.communicate()[1]
    if process.returncode:
        raise Unfinished(errors)


def new_connection_cpu(server: Server, count: int = 120) -> float:
    """Microseconds of the proxy's CPU for a full handshake, one request and the close."""
    before = server.cpu_us()
    with visitors(server, "1k", count, UNHURRIED):
        return (settled_cpu_us(server) - before) / count


def idle_memory(server: Server, count: int = 1000) -> float:
    """KiB that each connection holds after one request."""
    with contextlib.ExitStack() as held:

        def hold(more: int) -> int:
            held.enter_context(visitors(server, "1k", more, f"{UNHURRIED} -hold"))
            time.sleep(SETTLING_SECONDS)
            return server.memory_kib()

        warm = hold(200)
        return (hold(count) - warm) / count
