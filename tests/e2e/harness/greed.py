"""Greedy clients and their backend, for tests and benchmarks. The program is in tests/e2e/greed."""

import contextlib
import subprocess
from dataclasses import dataclass

from .support import PATIENCE, build_go, is_readable


@dataclass(frozen=True)
class Pattern:
    """One way to take too much. Without `connections`, it wants more than the proxy has descriptors."""

    habit: str
    connections: int | None = None
    streams: int = 0  # On each connection. With none, it speaks HTTP/1.1.
    backend: str = "http1"
    crowd: bool = False  # Each connection has an address of its own.

    def start(self, port, descriptors):
        """A context in which it presses on the proxy at `port`. It gives the Greed."""
        connections = self.connections or descriptors * 9 // 8
        addresses = connections if self.crowd else 1
        return start_greed(
            self.habit, port=port, connections=connections, streams=self.streams, addresses=addresses
        )


PATTERNS = {
    "stalled-streams-http2-backend": Pattern("download", 32, 128, backend="http2"),
    "stalled-streams-http1-backend": Pattern("download", 32, 128),
    "stalled-downloads": Pattern("download"),
    "stalled-uploads-http1": Pattern("upload"),
    "stalled-uploads-http2": Pattern("upload", 32, 128, backend="http2"),
    "whole-hellos": Pattern("hello"),
    "half-hellos": Pattern("half-hello"),
    "idle-connections": Pattern("idle"),
    "idle-crowd": Pattern("idle", crowd=True),
    "hung-backend": Pattern("wait", 33, 128),
    "hung-backend-crowd": Pattern("wait", crowd=True),
    "unfinished-big-heads": Pattern("unfinished-head"),
    "waiting-big-heads": Pattern("big-head", 32, 128, backend="http2"),
}


class Greed:
    def __init__(self, process):
        self.process = process

    def is_pressing(self, timeout=0):
        """Whether every connection has had one try, within `timeout` seconds."""
        has_spoken = is_readable(self.process.stdout, timeout)
        assert self.process.poll() is None, "the greedy client ended too soon"
        return has_spoken


@contextlib.contextmanager
def start_greed(part, **options):
    """Runs one part of the program for as long as the context lasts."""
    flags = [f"-{name}={value}" for name, value in ({"duration": f"{6 * PATIENCE}s"} | options).items()]
    with subprocess.Popen([build_go("greed"), part, *flags], stdout=subprocess.PIPE, text=True) as process:
        try:
            yield Greed(process)
        finally:
            process.kill()


@contextlib.contextmanager
def greed_backend():
    """Gives the port of a backend that says "served", in HTTP/1.1 or h2c, except at /huge and /hang."""
    with start_greed("backend") as backend:
        yield int(backend.process.stdout.readline())
