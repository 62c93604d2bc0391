"""What the end-to-end tests share. The fixtures that hand it out are in conftest.py."""

from .backends import Backend, Nginx, echo_bytes, echo_http, reply
from .connection import (
    Connection,
    Message,
    TlsConnection,
    Truncated,
    chunk,
    client_context,
    request,
    response,
)
from .pki import Authority, Identity
from .server import Metrics, Twostep, run_twostep
from .support import BINARY, PATIENCE, ROOT, build_go, free_port, payload, run, shared_data, wait_until

__all__ = [
    "BINARY",
    "PATIENCE",
    "ROOT",
    "Authority",
    "Backend",
    "Connection",
    "Identity",
    "Message",
    "Metrics",
    "Nginx",
    "TlsConnection",
    "Truncated",
    "Twostep",
    "build_go",
    "chunk",
    "client_context",
    "echo_bytes",
    "echo_http",
    "free_port",
    "payload",
    "reply",
    "request",
    "response",
    "run",
    "run_twostep",
    "shared_data",
    "wait_until",
]
