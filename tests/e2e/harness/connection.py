"""Blocking connections, plain or TLS, that send exactly the bytes given and read HTTP/1.x strictly."""

import contextlib
import re
import socket
import ssl
import struct
from dataclasses import dataclass, field

from .support import PATIENCE

VERSIONS = {"1.2": ssl.TLSVersion.TLSv1_2, "1.3": ssl.TLSVersion.TLSv1_3}


class Truncated(ConnectionError):
    """The connection ended inside a message, or TLS ended without close_notify."""


@dataclass
class Message:
    """A request or response. `message["name"]` is a field's value, repeats joined by commas, or None."""

    start_line: str
    headers: list
    body: bytes = field(default=b"", repr=False)
    trailers: list = field(default_factory=list)

    def __getitem__(self, name):
        values = self.values(name)
        return ", ".join(values) if values else None

    def values(self, name):
        return [value for key, value in self.headers if key.lower() == name.lower()]

    @property
    def method(self):
        return self.start_line.split(" ")[0]

    @property
    def target(self):
        return self.start_line.split(" ")[1]

    @property
    def status(self):
        return int(self.start_line.split(" ")[1])


def request(target="/", method="GET", headers=None, body=None, host="localhost"):
    """An HTTP/1.1 request as bytes, with a Content-Length if it has a body."""
    return _serialise(f"{method} {target} HTTP/1.1", {"Host": host} | (headers or {}), body)


def response(body=b"", status=200, headers=None):
    """An HTTP/1.1 response as bytes, with a Content-Length unless `body` is None."""
    return _serialise(f"HTTP/1.1 {status} Status", headers or {}, body)


def proxy_header(address):
    """A version 1 PROXY header for a client at `address`."""
    family, own = ("TCP6", "::1") if ":" in address else ("TCP4", "127.0.0.1")
    return f"PROXY {family} {address} {own} 1111 443\r\n".encode()


def chunk(data):
    """`data` in chunked coding. An empty chunk ends a body."""
    return b"%x\r\n%s\r\n" % (len(data), data)


def _serialise(start_line, headers, body):
    if body is not None:
        headers = headers | {"Content-Length": len(body)}
    lines = [start_line, *(f"{name}: {value}" for name, value in headers.items()), "", ""]
    return "\r\n".join(lines).encode("latin-1") + (body or b"")


class Reader:
    """Buffered reading over a subclass's `_receive`, which returns no bytes at an orderly end."""

    def __init__(self):
        self.unread = bytearray()

    def read_some(self):
        """The next bytes, or none after an orderly close."""
        return self._take(len(self.unread)) or self._receive()

    def read_exactly(self, size):
        while len(self.unread) < size:
            self._read_more()
        return self._take(size)

    def read_until(self, delimiter):
        while (position := self.unread.find(delimiter)) < 0:
            self._read_more()
        return self._take(position + len(delimiter))

    def read_to_end(self):
        """All bytes up to an orderly close."""
        return b"".join(iter(self.read_some, b""))

    def wait_closed(self):
        """All bytes up to a close of any kind."""
        data = bytearray()
        with contextlib.suppress(ConnectionError, ssl.SSLError):
            while more := self.read_some():
                data += more
        return bytes(data)

    def _read_more(self):
        if not (data := self._receive()):
            raise Truncated(f"closed with {bytes(self.unread[:200])!r} unread")
        self.unread += data

    def _take(self, size):
        data = bytes(self.unread[:size])
        del self.unread[:size]
        return data


class Connection(Reader):
    """Either end of a connection. A read that sees nothing for PATIENCE seconds raises TimeoutError."""

    def __init__(self, sock):
        super().__init__()
        self.socket = sock
        sock.settimeout(PATIENCE)
        if sock.family != socket.AF_UNIX:
            sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def send(self, data):
        self.socket.sendall(data)

    def half_close(self):
        self.socket.shutdown(socket.SHUT_WR)

    def close(self):
        self.socket.close()

    def reset(self):
        """Closes with a TCP reset."""
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.close()

    def read_head(self):
        """A message's start line and fields, leaving its body unread."""
        return Message(self._read_line(), self._read_fields())

    def read_request(self):
        return self.read_body(self.read_head())

    def read_response(self, method="GET"):
        """The next response, interim or final, to a request with `method`."""
        head = self.read_head()
        if method == "HEAD" or head.status < 200 or head.status in (204, 304):
            return head
        if head["Transfer-Encoding"] is None and head["Content-Length"] is None:
            head.body = self.read_to_end()
            return head
        return self.read_body(head)

    def read_body(self, head):
        """Completes `head` with its body and trailers, and returns it."""
        if head["Transfer-Encoding"] is None:
            head.body = self.read_exactly(int(head["Content-Length"] or 0))
            return head
        assert head["Transfer-Encoding"] == "chunked" and head["Content-Length"] is None, head
        head.body = b"".join(iter(self.read_chunk, b""))
        head.trailers = self._read_fields()
        return head

    def read_chunk(self):
        """The data of one chunk; none for the last, which leaves the trailers unread."""
        size = int(self._read_line(), 16)
        data = self.read_exactly(size)
        assert size == 0 or self._read_line() == ""
        return data

    def fetch(self, target="/", method="GET", **options):
        """Sends `request(...)` and returns the response."""
        self.send(request(target, method, **options))
        return self.read_response(method)

    def _read_line(self):
        line = self.read_until(b"\r\n")[:-2].decode("latin-1")
        assert not re.search("[\r\n\0]", line), line
        return line

    def _read_fields(self):
        pairs = (line.split(":", 1) for line in iter(self._read_line, ""))
        return [(name, value.strip(" \t")) for name, value in pairs]

    def _receive(self):
        return self.socket.recv(1 << 18)


def client_context(ca, version=None, alpn=None, ciphers=None, identity=None):
    """An SSLContext that trusts the file `ca`, or anything if that is None. `ciphers` is for TLS 1.2."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if ca:
        context.load_verify_locations(ca)
    else:
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
    if version:
        context.minimum_version = context.maximum_version = VERSIONS[version]
    if alpn:
        context.set_alpn_protocols(alpn)
    if ciphers:
        context.set_ciphers(ciphers)
    if identity:
        context.load_cert_chain(identity.cert, identity.key)
    return context


def quick_context():
    """For making thousands of connections. Some systems' OpenSSL prefers P-384, at ten times the cost."""
    context = client_context(None)
    context.set_ecdh_curve("prime256v1")
    return context


def server_context(identity, alpn=None, client_ca=None):
    """An SSLContext for a Backend. With the file `client_ca`, it requires a client certificate."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(identity.cert, identity.key)
    if alpn:
        context.set_alpn_protocols(alpn)
    if client_ca:
        context.load_verify_locations(client_ca)
        context.verify_mode = ssl.CERT_REQUIRED
    return context


class TlsConnection(Connection):
    """TLS through memory buffers, so that close_notify can be sent alone and its absence is noticed.

    `tls` is the ssl.SSLObject: ask it for cipher(), version(), session and so on. For one thread at a time.
    """

    def __init__(self, sock, context, sni=None, session=None):
        super().__init__(sock)
        self._incoming, self._outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        server_side = context.protocol == ssl.PROTOCOL_TLS_SERVER
        self.tls = context.wrap_bio(self._incoming, self._outgoing, server_side, sni, session)
        self._complete(self.tls.do_handshake)

    def send(self, data):
        self.socket.sendall(self.seal(data))

    def seal(self, data):
        """The records that carry `data`, for the caller to send."""
        self.tls.write(data)
        return self._outgoing.read()

    def half_close(self):
        """Sends close_notify, and leaves the socket open."""
        with contextlib.suppress(ssl.SSLWantReadError, ssl.SSLZeroReturnError):
            while data := self.tls.read(1 << 14):  # OpenSSL would take unread data for an error.
                self.unread += data
        with contextlib.suppress(ssl.SSLWantReadError):
            self.tls.unwrap()
        self._flush()

    def _receive(self):
        try:
            return self._complete(lambda: self.tls.read(1 << 14))
        except ssl.SSLZeroReturnError:
            return b""

    def _complete(self, operation):
        while True:
            try:
                result = operation()
            except ssl.SSLWantReadError:
                self._flush()
                if not (data := super()._receive()):
                    raise Truncated("closed without close_notify") from None
                self._incoming.write(data)
            else:
                self._flush()
                return result

    def _flush(self):
        if self._outgoing.pending:
            self.socket.sendall(self._outgoing.read())
