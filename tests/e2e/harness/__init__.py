"""What the end-to-end tests share. The fixtures that hand it out are in conftest.py."""

from .backends import Backend, Nginx, echo_bytes, echo_http, named, reply
from .connection import (
    Connection,
    Message,
    TlsConnection,
    Truncated,
    chunk,
    client_context,
    request,
    response,
    server_context,
)
from .http2 import Http2, frame, pseudo_fields
from .pki import Authority, Identity
from .server import Metrics, Twostep, run_twostep
from .support import (
    BINARY,
    PATIENCE,
    ROOT,
    build_go,
    cpu_has,
    free_port,
    is_refused,
    payload,
    run,
    shared_data,
    wait_until,
    wait_until_steady,
)

__all__ = [
    "BINARY",
    "PATIENCE",
    "ROOT",
    "Authority",
    "Backend",
    "Connection",
    "Http2",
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
    "cpu_has",
    "echo_bytes",
    "echo_http",
    "frame",
    "free_port",
    "is_refused",
    "named",
    "payload",
    "pseudo_fields",
    "reply",
    "request",
    "response",
    "run",
    "run_twostep",
    "server_context",
    "shared_data",
    "wait_until",
    "wait_until_steady",
]
