"""An HTTP/3 client with the interface of the HTTP/2 one. It sends fields unchecked, and checks responses."""

import functools
import io

import hpack.hpack
import pylsqpack
from aioquic.buffer import encode_uint_var
from aioquic.h3.connection import ErrorCode, FrameType, StreamType

from .connection import Message, Reader
from .http2 import StreamClient

CONNECTION_FIELDS = {"connection", "keep-alive", "proxy-connection", "transfer-encoding", "upgrade"}


def frame(kind, data=b""):
    return encode_uint_var(kind) + encode_uint_var(len(data)) + data


def headers_frame(fields):
    """Every field is a literal, as in RFC 9204 §4.5.6, so that any bytes can be sent."""
    section = bytearray(2)
    for name, value in fields:
        length = hpack.hpack.encode_integer(len(name), 3)
        length[0] |= 0x20
        section += length + name.encode("latin-1")
        section += hpack.hpack.encode_integer(len(value), 7) + value.encode("latin-1")
    return frame(FrameType.HEADERS, bytes(section))


def read_varint(read):
    first = read(1)[0]
    return int.from_bytes(bytes([first & 0x3F]) + read((1 << (first >> 6)) - 1))


def read_frame_head(stream):
    """A frame's type and length."""
    return read_varint(stream.read_exactly), read_varint(stream.read_exactly)


class Http3(StreamClient):
    """One connection. It offers the server no dynamic table. `control` is its own control stream."""

    def __init__(self, connection):
        self.connection = connection
        self.control = connection.open(unidirectional=True)
        self.control.send(encode_uint_var(StreamType.CONTROL) + frame(FrameType.SETTINGS))

    def open(self, fields, end=True):
        """Opens a stream with exactly these fields."""
        stream = Stream(self.connection, dict(fields).get(":method"))
        stream.quic.send(headers_frame(fields), end)
        return stream

    @functools.cached_property
    def settings(self):
        """The server's."""
        data = self._read_control(FrameType.SETTINGS)
        pairs, settings = io.BytesIO(data), {}
        while pairs.tell() < len(data):
            key = read_varint(pairs.read)
            settings[key] = read_varint(pairs.read)
        return settings

    def read_goaway(self):
        """The stream ID in the server's next GOAWAY."""
        return read_varint(io.BytesIO(self._read_control(FrameType.GOAWAY)).read)

    @functools.cached_property
    def _server_control(self):
        while True:
            stream = self.connection.accept()
            if read_varint(stream.read_exactly) == StreamType.CONTROL:
                return stream

    def _read_control(self, wanted):
        while True:
            kind, length = read_frame_head(self._server_control)
            data = self._server_control.read_exactly(length)
            if kind == wanted:
                return data


class Stream(Reader):
    """Sends a request's body and reads its response's, without their framing. `quic` is the QuicStream."""

    def __init__(self, connection, method="GET"):
        super().__init__()
        self.quic = connection.open()
        self.trailers = []
        self._method = method
        self._left_in_frame = 0
        self._left_in_body = None  # If a length was stated.

    def send(self, data):
        """Sends all of `data` as the window allows, or stops when the server wants no more."""
        for start in range(0, len(data), 1 << 16):
            self.quic.send(frame(FrameType.DATA, data[start : start + (1 << 16)]))

    def end(self, trailers=()):
        self.quic.send(headers_frame(trailers) if trailers else b"", end=True)

    def cancel(self, code=ErrorCode.H3_REQUEST_CANCELLED):
        self.quic.reset(code)
        self.quic.stop(code)

    def read_head(self):
        """The next head, with a start line made from its status."""
        kind, length = read_frame_head(self.quic)
        assert kind == FrameType.HEADERS, f"a response began with a frame of type {kind}"
        fields = self._read_fields(length, pseudo=[":status"])
        head = Message(f"HTTP/3 {fields[0][1]}", fields)
        if self._method == "HEAD" or head.status in (204, 304):
            self._left_in_body = 0
        elif head["Content-Length"]:
            self._left_in_body = int(head["Content-Length"])
        return head

    def read_response(self):
        head = self.read_head()
        return head if head.status < 200 else self.read_body(head)

    def read_body(self, head):
        head.body = self.read_to_end()
        head.trailers = self.trailers
        return head

    def _read_fields(self, length, pseudo=()):
        _, raw = pylsqpack.Decoder(0, 0).feed_header(self.quic.id, self.quic.read_exactly(length))
        fields = [(name.decode("latin-1"), value.decode("latin-1")) for name, value in raw]
        names = [name for name, _ in fields]
        assert [name for name in names if name.startswith(":")] == names[: len(pseudo)] == list(pseudo), names
        assert all(name == name.lower() and name not in CONNECTION_FIELDS for name in names), names
        return fields

    def _receive(self):
        while not self._left_in_frame:
            if not self._has_more():
                assert not self._left_in_body, "a stream ended in good order, short of its length"
                return b""
            kind, length = read_frame_head(self.quic)
            assert kind in (FrameType.DATA, FrameType.HEADERS) and not self.trailers, kind
            if kind == FrameType.DATA:
                self._left_in_frame = length
            else:
                self.trailers = self._read_fields(length)
        assert self._has_more(), "a stream ended in good order, inside a frame"
        data = self.quic.read_exactly(min(self._left_in_frame, len(self.quic.unread)))
        self._left_in_frame -= len(data)
        if self._left_in_body is not None:
            self._left_in_body -= len(data)
            assert self._left_in_body >= 0, "a body outran its length"
        return data

    def _has_more(self):
        if not self.quic.unread:
            self.quic.unread += self.quic.read_some()
        return bool(self.quic.unread)
