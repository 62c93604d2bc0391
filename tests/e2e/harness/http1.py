"""An HTTP/1.1 client with the interface of the HTTP/2 one, so that one test serves both protocols."""

from .connection import Reader, chunk, request


class Http1:
    def __init__(self, connection):
        self.connection = connection

    def fetch(self, target="/", method="GET", **options):
        return self.connection.fetch(target, method, **options)

    def start(self, target="/", method="GET", headers=None, host="localhost", upload=False):
        """Sends a request's head. With `upload` a body follows, chunked unless `headers` give its length."""
        headers = headers or {}
        chunked = upload and "Content-Length" not in headers
        framing = {"Transfer-Encoding": "chunked"} if chunked else {}
        self.connection.send(request(target, method, headers | framing, host=host))
        return Exchange(self.connection, method, chunked)


class Exchange(Reader):
    """Sends a request's body and reads its response's, without their framing."""

    def __init__(self, connection, method, chunked):
        super().__init__()
        self._connection = connection
        self._method = method
        self._chunked = chunked

    def send(self, data):
        self._connection.send(chunk(data) if self._chunked else data)

    def end(self, trailers=()):
        if self._chunked:
            lines = "".join(f"{name}: {value}\r\n" for name, value in trailers)
            self._connection.send(f"0\r\n{lines}\r\n".encode())

    def cancel(self):
        self._connection.reset()

    def read_head(self):
        head = self._connection.read_head()
        self._pieces = self._read_pieces(head)
        return head

    def read_response(self):
        return self._connection.read_response(self._method)

    def _receive(self):
        return next(self._pieces, b"")

    def _read_pieces(self, head):
        connection = self._connection
        if head["Transfer-Encoding"]:
            while size := int(connection.read_until(b"\r\n"), 16):
                yield from self._read_span(size)
                assert connection.read_exactly(2) == b"\r\n"
            connection.read_until(b"\r\n")
        elif head["Content-Length"]:
            yield from self._read_span(int(head["Content-Length"]))
        else:
            yield from iter(connection.read_some, b"")

    def _read_span(self, size):
        while size:
            data = self._connection.read_exactly(min(size, len(self._connection.unread) or 1))
            size -= len(data)
            yield data
