"""A blocking QUIC client on aioquic. A thread does what the kernel does for TCP: it acknowledges and resends.

aioquic has no public way to withhold credit, choose key shares or see a stateless reset. This is the only
file that reaches into it.
"""

import contextlib
import math
import os
import select
import socket
import ssl
import threading
import time
from collections import deque

from aioquic import tls
from aioquic.quic import connection, events
from aioquic.quic.configuration import QuicConfiguration
from aioquic.quic.packet import QuicProtocolVersion

from .connection import Reader, Truncated
from .support import PATIENCE, udp_socket

H3_NO_ERROR = 0x100
H3_INTERNAL_ERROR = 0x102


class Closed(Truncated):
    """The connection has ended. `code` is that of a CONNECTION_CLOSE, or None if it ended without one."""

    def __init__(self, how, code=None):
        super().__init__(how if code is None else f"{how} with {code:#x}")
        self.code = code

    @property
    def alert(self):
        """The name of the TLS alert that the code stands for."""
        return tls.AlertDescription(self.code - 0x100).name


class Endpoint(connection.QuicConnection):
    """aioquic's client, without a socket. It trusts the file `ca`, or anything if that is None.

    `suites` and `groups` are names. The first two groups get a key share. `window` is for each stream.
    """

    def __init__(
        self,
        ca=None,
        sni="localhost",
        alpn=("h3",),
        suites=(),
        groups=(),
        identity=None,
        ticket=None,
        window=1 << 20,
        versions=(QuicProtocolVersion.VERSION_1,),
    ):
        configuration = QuicConfiguration(
            alpn_protocols=alpn and list(alpn),
            cafile=ca and str(ca),
            cipher_suites=[tls.CipherSuite[name] for name in suites] or None,
            idle_timeout=3600,
            max_data=1 << 40,
            max_stream_data=window,
            server_name=sni,
            session_ticket=ticket,
            supported_versions=list(versions),
            verify_mode=ssl.CERT_REQUIRED if ca else ssl.CERT_NONE,
        )
        if identity:
            configuration.load_cert_chain(identity.cert, identity.key)
        self.tickets = []
        self._groups = [tls.Group[name] for name in groups]
        super().__init__(configuration=configuration, session_ticket_handler=self.tickets.append)

    def flight(self):
        """The datagrams that are due."""
        return [datagram for datagram, _ in self.datagrams_to_send(time.monotonic())]

    @property
    def was_retried(self):
        return self._retry_count > 0

    @property
    def ending(self):
        """A Closed, once either side has closed or the idle timeout has passed."""
        if not (event := self._close_event):
            return None
        if event.reason_phrase == "Idle timeout":
            return Closed("timed out in silence")
        return Closed(f"closed ({event.reason_phrase!r})", event.error_code)

    @property
    def server_id(self):
        """The connection ID to which it sends."""
        return self._peer_cid.cid

    @property
    def secret(self):
        """What the keys for the server's packets now come from."""
        return self._cryptos[tls.Epoch.ONE_RTT].recv.secret

    def is_stateless_reset(self, datagram):
        return datagram[-16:] == self._peer_cid.stateless_reset_token

    def _initialize(self, peer_cid):
        super()._initialize(peer_cid)
        self.tls._supported_groups = self._groups or self.tls._supported_groups


class QuicConnection:
    """A connection whose handshake the server has confirmed. `options` go to Endpoint.

    `handshake` is aioquic's HandshakeCompleted, and `ending` becomes a Closed.
    """

    def __init__(self, address, source=None, **options):
        self.endpoint = Endpoint(**options)
        self.socket = udp_socket(source or ("::1" if ":" in address[0] else "127.0.0.1"))
        self.handshake = None
        self.ending = None
        self._address = address
        self._streams = {}
        self._accepted = deque()
        self._pings_answered = 0
        self._longest_silence = math.inf
        self._stopping = False
        self._changed = threading.Condition()
        self._wakeup = os.eventfd(0)
        self.endpoint.connect(address, time.monotonic())
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()
        try:
            self.wait(lambda: self.endpoint._handshake_confirmed)
        except OSError:
            self.close()
            raise

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def open(self, unidirectional=False):
        with self.acting() as endpoint:
            stream_id = endpoint.get_next_available_stream_id(unidirectional)
            endpoint.send_stream_data(stream_id, b"")
            stream = self._streams[stream_id] = QuicStream(self, stream_id)
            return stream

    def flood(self, data, code, count):
        """Sends `data` on `count` new streams and resets them, with many frames in each packet."""
        self.wait(lambda: self.endpoint.get_next_available_stream_id() // 4 + count <= self.stream_limit)
        ids = []
        with self.acting() as endpoint:
            for _ in range(count):
                ids.append(endpoint.get_next_available_stream_id())
                endpoint.send_stream_data(ids[-1], data)
                self._streams[ids[-1]] = QuicStream(self, ids[-1])
        self.wait(lambda: all(self._streams[each].sent for each in ids))
        with self.acting() as endpoint:
            for each in ids:
                endpoint.reset_stream(each, code)

    def accept(self):
        """The next stream on which the server speaks first."""
        self.wait(lambda: self._accepted)
        return self._accepted.popleft()

    def ticket(self):
        self.wait(lambda: self.endpoint.tickets)
        return self.endpoint.tickets[-1]

    @property
    def stream_limit(self):
        """How many request streams the server has allowed so far."""
        return self.endpoint._remote_max_streams_bidi

    def ping(self):
        """Returns once the server has acknowledged a new packet."""
        with self.acting() as endpoint:
            answered = self._pings_answered
            endpoint.send_ping(answered)
        self.wait(lambda: self._pings_answered > answered)

    def update_key(self):
        with self.acting() as endpoint:
            endpoint.request_key_update()
        self.ping()

    def keep_alive(self):
        """From now on, pings whenever nothing has come for a moment."""
        with self.acting():
            self._longest_silence = 0.2

    def migrate(self, source="127.0.0.1"):
        """Moves to a new socket at the address `source`, and to a new connection ID."""
        self.wait(lambda: self.endpoint._peer_cid_available)
        with self.acting() as endpoint, self.socket:
            self.socket = udp_socket(source)
            endpoint.change_connection_id()

    def close(self, code=H3_NO_ERROR):
        with self.acting() as endpoint:
            endpoint.close(code)
        self.vanish()

    def reset(self):
        self.close(H3_INTERNAL_ERROR)

    def vanish(self):
        """Ends without a word to the server."""
        with self._changed:
            if self._stopping:
                return
            self._stopping = True
            os.eventfd_write(self._wakeup, 1)
        self._thread.join()
        self.ending = self.ending or Closed("closed by the test")
        self.socket.close()
        os.close(self._wakeup)

    def wait_closed(self):
        """Waits for an end of any kind, and returns the Closed."""
        self.wait(lambda: self.ending)
        return self.ending

    def read_to_end(self):
        """Waits for an orderly close. Bytes come only on streams, so there are none to return."""
        if self.wait_closed().code not in (0, H3_NO_ERROR):
            raise self.ending
        return b""

    def wait(self, condition):
        """Waits until `condition()` holds. Raises Closed if the connection ends first."""
        with self._changed:
            if not self._changed.wait_for(lambda: condition() or self.ending, PATIENCE):
                raise TimeoutError(f"nothing came over QUIC for {PATIENCE:g} s")
            if not condition():
                raise self.ending

    @contextlib.contextmanager
    def acting(self):
        """Gives sole use of the endpoint, and then sends what that made due."""
        with self._changed:
            yield self.endpoint
            if not self._stopping:
                self._transmit()
                os.eventfd_write(self._wakeup, 1)

    def _run(self):
        while True:
            with self._changed:
                if self._stopping:
                    return
                self._receive()
                if (due := self.endpoint.get_timer()) and due <= time.monotonic():
                    self.endpoint.handle_timer(time.monotonic())
                self._dispatch()
                self._transmit()
                self.ending = self.ending or self.endpoint.ending
                self._changed.notify_all()
                if self.ending:
                    return
                timeout = max(0, self.endpoint.get_timer() - time.monotonic())
                poller = select.poll()
                poller.register(self.socket, select.POLLIN)
                poller.register(self._wakeup, select.POLLIN)
            ready = dict(poller.poll(1000 * min(timeout, self._longest_silence)))
            if self._wakeup in ready:
                os.eventfd_read(self._wakeup)
            if not ready and timeout > self._longest_silence:
                with self.acting() as endpoint:
                    endpoint.send_ping(0)

    def _receive(self):
        with contextlib.suppress(BlockingIOError):
            for _ in range(64):
                datagram, sender = self.socket.recvfrom(1 << 16, socket.MSG_DONTWAIT)
                if self.endpoint.is_stateless_reset(datagram) and not self.endpoint.ending:
                    self.ending = Closed("stateless reset")
                self.endpoint.receive_datagram(datagram, sender[:2], time.monotonic())

    def _transmit(self):
        if not self.ending:
            for datagram in self.endpoint.flight():
                self.socket.sendto(datagram, self._address)

    def _dispatch(self):
        while event := self.endpoint.next_event():
            match event:
                case events.HandshakeCompleted():
                    self.handshake = event
                case events.PingAcknowledged():
                    self._pings_answered += 1
                case events.StreamDataReceived() | events.StreamReset() | events.StopSendingReceived():
                    if event.stream_id not in self._streams:
                        self._streams[event.stream_id] = QuicStream(self, event.stream_id)
                        self._accepted.append(self._streams[event.stream_id])
                    self._streams[event.stream_id].handle(event)


class QuicStream(Reader):
    """Its window opens only as the test reads. Reading on to a reset raises Truncated."""

    def __init__(self, owner, stream_id):
        super().__init__()
        self.id = stream_id
        self.ended = False
        self.reset_code = None  # Of the server's RESET_STREAM.
        self.stop_code = None  # Of its STOP_SENDING.
        self._owner = owner
        self._data = []
        self._written = 0
        self._state = owner.endpoint._streams[stream_id]
        self._state.max_stream_data_local_window = 0

    def write(self, data, end=False):
        """Queues `data`, however little the server will take. It is dropped after a STOP_SENDING."""
        with self._owner.acting() as endpoint:
            if not self._state.sender.is_ended:
                endpoint.send_stream_data(self.id, data, end)
                self._written += len(data)

    def send(self, data, end=False):
        """Returns once all of `data` has left, or the server wants no more."""
        self.write(data, end)
        self._owner.wait(lambda: self.sent == self._written or self._state.sender.reset_reliable_size == 0)

    def send_after_gap(self, data):
        """Sends all of `data` but its first byte, so that the server can pass none of it on."""
        with self._owner.acting() as endpoint:
            if self._state.sender.is_ended:
                return
            endpoint.send_stream_data(self.id, data)
            self._state.sender._pending.subtract(self._written, self._written + 1)
            self._written += len(data)
        self.send(b"")

    @property
    def sent(self):
        return self._state.sender.highest_offset

    def reset(self, code):
        with self._owner.acting() as endpoint:
            endpoint.reset_stream(self.id, code)

    def stop(self, code):
        with self._owner.acting() as endpoint:
            endpoint.stop_stream(self.id, code)

    def wait_reset(self):
        self._owner.wait(lambda: self.reset_code is not None)
        return self.reset_code

    def wait_stopped(self):
        self._owner.wait(lambda: self.stop_code is not None)
        return self.stop_code

    def handle(self, event):
        match event:
            case events.StreamDataReceived():
                self._data.append(event.data)
                self.ended = event.end_stream
            case events.StreamReset():
                self.reset_code = event.error_code
            case events.StopSendingReceived():
                self.stop_code = event.error_code

    def _receive(self):
        self._owner.wait(lambda: self._data or self.ended or self.reset_code is not None)
        with self._owner.acting():
            data = b"".join(self._data)
            self._data.clear()
            self._state.max_stream_data_local += len(data)
        if not data and not self.ended:
            raise Truncated(f"stream {self.id} was reset with {self.reset_code:#x}")
        return data
