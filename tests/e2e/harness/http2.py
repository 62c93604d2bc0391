"""HTTP/2 on the h2 library, as client or server. It sends fields unchecked, and checks those it receives."""

from collections import deque

import h2.config
import h2.connection
import h2.events
import h2.settings
import hpack

from .connection import Message, Reader, Truncated

MAX_WINDOW = 2**31 - 1


class GracefulConnection(h2.connection.H2Connection):
    """h2 refuses every frame after a GOAWAY, whereas RFC 9113 §6.8 lets open streams finish."""

    def _receive_goaway_frame(self, frame):
        event = h2.events.ConnectionTerminated()
        event.error_code, event.last_stream_id = frame.error_code, frame.last_stream_id
        return [], [event]


def frame(kind, flags=0, stream_id=0, data=b""):
    """A frame as bytes, for what h2 would not send."""
    return len(data).to_bytes(3) + bytes([kind, flags]) + stream_id.to_bytes(4) + data


class StreamClient:
    """Requests over a subclass's `open`, for the protocols that have streams and pseudo-fields."""

    def fetch(self, target="/", method="GET", headers=None, body=None, host="localhost"):
        length = {} if body is None else {"Content-Length": len(body)}
        stream = self.start(target, method, (headers or {}) | length, host, upload=bool(body))
        if body:
            stream.send(body)
            stream.end()
        return stream.read_response()

    def start(self, target="/", method="GET", headers=None, host="localhost", upload=False):
        """Sends a request's head. With `upload` a body follows."""
        fields = [(name.lower(), str(value)) for name, value in (headers or {}).items()]
        return self.open([*pseudo_fields(target, method, host), *fields], end=not upload)


class Http2(StreamClient):
    """One connection. A stream's window opens only as the test reads its body."""

    def __init__(self, connection, server=False, window=1 << 20, max_streams=100, shared_window=MAX_WINDOW):
        self.connection = connection
        self.streams = {}
        self.events = []  # Those of the connection as a whole.
        self._accepted = deque()
        self.h2 = GracefulConnection(
            h2.config.H2Configuration(
                client_side=not server,
                header_encoding="latin-1",
                validate_outbound_headers=False,
                normalize_outbound_headers=False,
                normalize_inbound_headers=False,
            )
        )
        codes = h2.settings.SettingCodes
        settings = {codes.INITIAL_WINDOW_SIZE: window, codes.MAX_CONCURRENT_STREAMS: max_streams}
        self.h2.local_settings = h2.settings.Settings(not server, settings)
        self.h2.initiate_connection()
        self.h2.increment_flow_control_window(shared_window - self.h2.inbound_flow_control_window)
        self.flush()

    def open(self, fields, end=True):
        """Opens a stream with exactly these fields."""
        stream = Stream(self, self.h2.get_next_available_stream_id())
        stream.send_head(fields, end)
        return stream

    def accept(self):
        """The next stream that the client opens."""
        self.wait(lambda: self._accepted)
        return self._accepted.popleft()

    def sync(self):
        """Returns once the peer has read all that was sent, and all that it sent before is read."""
        count = len(self.seen(h2.events.PingAckReceived))
        self.h2.ping(b"8 bytes.")
        self.flush()
        self.wait(lambda: len(self.seen(h2.events.PingAckReceived)) > count)

    def seen(self, kind):
        return [event for event in self.events if isinstance(event, kind)]

    def wait(self, condition):
        """Handles frames until `condition()` holds."""
        while not condition():
            if not (data := self.connection.read_some()):
                raise Truncated(f"closed after {self.seen(h2.events.ConnectionTerminated)}")
            for event in self.h2.receive_data(data):
                self._dispatch(event)
            self.flush()

    def flush(self):
        if data := self.h2.data_to_send():
            self.connection.send(data)

    def _dispatch(self, event):
        if isinstance(event, h2.events.RequestReceived):
            self._accepted.append(Stream(self, event.stream_id))
        if stream := self.streams.get(getattr(event, "stream_id", 0)):
            stream.handle(event)
        else:
            self.events.append(event)


def pseudo_fields(target="/", method="GET", host="localhost"):
    return [(":method", method), (":scheme", "https"), (":authority", host), (":path", target)]


def encode(field):
    """As bytes, keeping any wish not to be indexed."""
    name, value = (text.encode("latin-1") for text in field)
    return type(field)(name, value) if isinstance(field, hpack.HeaderTuple) else (name, value)


class Stream(Reader):
    """Reading the body of a stream that was reset before its end raises Truncated."""

    def __init__(self, owner, stream_id):
        super().__init__()
        self.id = stream_id
        self.trailers = []
        self.ended = False
        self.headers_only = False  # The head itself ended the stream.
        self.reset_code = None
        self._owner = owner
        self._heads = deque()
        self._data = deque()
        owner.streams[stream_id] = self

    def send_head(self, fields, end=False):
        encoded = [encode(field) for field in fields]
        self._owner.h2.send_headers(self.id, encoded, end_stream=end)
        self._owner.flush()

    def send(self, data):
        """Sends all of `data` as the window allows, or stops at a reset."""
        data = memoryview(data)
        while data:
            self._owner.wait(lambda: self.reset_code is not None or self.window > 0)
            if self.reset_code is not None:
                return
            size = min(self.window, self._owner.h2.max_outbound_frame_size)
            self._owner.h2.send_data(self.id, bytes(data[:size]))
            self._owner.flush()
            data = data[size:]

    @property
    def window(self):
        return self._owner.h2.local_flow_control_window(self.id)

    def end(self, trailers=()):
        if self.reset_code is not None:
            return
        if trailers:
            self.send_head(trailers, end=True)
        else:
            self._owner.h2.end_stream(self.id)
            self._owner.flush()

    def cancel(self, code=8):
        self._owner.h2.reset_stream(self.id, code)
        self._owner.flush()

    def read_head(self):
        """The next head, with a start line made from its pseudo-fields."""
        self._wait_for(lambda: self._heads)
        fields = self._heads.popleft()
        pseudo = dict(fields)
        if ":status" in pseudo:
            return Message(f"HTTP/2 {pseudo[':status']}", fields)
        return Message(f"{pseudo[':method']} {pseudo[':path']} HTTP/2", fields)

    def read_response(self):
        head = self.read_head()
        return head if head.status < 200 else self.read_body(head)

    def read_request(self):
        return self.read_body(self.read_head())

    def read_body(self, head):
        head.body = self.read_to_end()
        head.trailers = self.trailers
        return head

    def wait_reset(self):
        self._owner.wait(lambda: self.reset_code is not None)
        return self.reset_code

    def handle(self, event):
        match event:
            case h2.events.TrailersReceived():
                self.trailers = event.headers
            case h2.events.RequestReceived() | h2.events.ResponseReceived():
                self._heads.append(event.headers)
                self.headers_only = event.stream_ended is not None
            case h2.events.InformationalResponseReceived():
                self._heads.append(event.headers)
            case h2.events.DataReceived() if event.data:
                self._data.append(event.data)
            case h2.events.StreamEnded():
                self.ended = True
            case h2.events.StreamReset():
                self.reset_code = event.error_code

    def _wait_for(self, condition):
        self._owner.wait(lambda: condition() or self.reset_code is not None)
        if not condition():
            raise Truncated(f"stream {self.id} was reset with {self.reset_code!r}")

    def _receive(self):
        self._wait_for(lambda: self._data or self.ended)
        data = b"".join(self._data)
        self._data.clear()
        if data and not self.ended and self.reset_code is None:
            self._owner.h2.increment_flow_control_window(len(data), self.id)
            self._owner.flush()
        return data
