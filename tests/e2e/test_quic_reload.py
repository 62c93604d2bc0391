"""QUIC connections through a reload, an upgrade and a stop."""

import contextlib
import signal
import socket

import pytest
from aioquic.h3.connection import ErrorCode
from aioquic.quic.packet import QuicErrorCode

from harness import free_port, named, payload, reply, response, wait_until
from harness.quic import Closed

pytestmark = pytest.mark.http3

BODY = payload(150_000)
PATIENT = {"timeouts": {"drain": "1h"}}
OFF = {"listeners": [{"upstream": "app", "http3": False}]}
serves_body = reply(response(BODY))


class Download:
    """Stays under way until it is finished, since its window is far smaller than its body."""

    def __init__(self, proxy):
        self.client = proxy.client("h3", window=20_000)
        self._exchange = self.client.start()
        assert self._exchange.read_head().status == 200

    def finish(self):
        """Reads the rest from a new address, so that only the connection ID can lead to its worker."""
        self.client.connection.migrate()
        assert self._exchange.read_to_end() == BODY


def downloads(proxy, count=4):
    return [Download(proxy) for _ in range(count)]


def is_udp_port_free(port):
    with socket.socket(type=socket.SOCK_DGRAM) as probe, contextlib.suppress(OSError):
        probe.bind(("127.0.0.1", port))
        return True


def test_a_connection_finishes_its_download_and_then_follows_the_new_configuration(twostep, backend):
    proxy = twostep(to=backend(serves_body))
    download = Download(proxy)
    proxy.reload({"wrokers": 2} | OFF, succeeds=False)
    proxy.reload({}, to=backend(named("new")))
    download.finish()
    assert download.client.fetch().body == b"new"
    assert proxy.metrics()("twostep_quic_handshakes_total") == 1


def test_connections_outlive_any_change_in_the_number_of_workers(twostep, backend):
    proxy, begun = twostep({"workers": 3}, to=backend(serves_body)), []
    for workers in (1, 5, 2):
        begun += downloads(proxy)
        proxy.reload({"workers": workers})
        for download in begun:
            download.client.connection.ping()
    for download in begun + downloads(proxy):
        download.finish()
        assert download.client.fetch("/", "HEAD").status == 200


def test_turning_it_on_tells_the_clients_that_are_connected(twostep, backend):
    proxy = twostep({"workers": 2} | OFF, to=backend(serves_body))
    connected = proxy.client("h2")
    assert connected.fetch()["Alt-Svc"] is None and is_udp_port_free(proxy.port)
    proxy.reload({"workers": 2})
    assert connected.fetch()["Alt-Svc"]
    Download(proxy).finish()


@pytest.mark.parametrize("change", ["turned off", "moved"])
def test_a_port_that_goes_finishes_its_downloads_and_is_then_given_up(twostep, backend, change):
    proxy = twostep({"workers": 2}, to=backend(serves_body))
    begun = downloads(proxy)
    moved = {"listeners": [{"address": f"127.0.0.1:{free_port()}", "upstream": "app"}]}
    proxy.reload({"workers": 2} | (moved if change == "moved" else OFF))
    for download in begun:
        download.finish()
        assert download.client.connection.wait_closed().code == ErrorCode.H3_NO_ERROR
    wait_until(lambda: is_udp_port_free(proxy.port), "the UDP port to be given up")


def test_it_can_be_turned_on_again_while_old_connections_finish(twostep, backend):
    proxy = twostep({"workers": 2}, to=backend(serves_body))
    begun = downloads(proxy)
    proxy.reload({"workers": 2} | OFF)
    assert proxy.fetch()["Alt-Svc"] is None
    proxy.reload({"workers": 2})
    for download in begun + downloads(proxy):
        download.finish()
    for download in downloads(proxy):
        download.finish()


def test_a_listener_can_widen_and_narrow_on_its_port(twostep, backend):
    proxy, begun = twostep({"workers": 2}, to=backend(serves_body)), []
    for host in ("0.0.0.0", "", "127.0.0.1"):
        begun += downloads(proxy, 2)
        proxy.reload({"workers": 2, "listeners": [{"address": f"{host}:{proxy.port}", "upstream": "app"}]})
    for download in begun + downloads(proxy, 2):
        download.finish()


@pytest.mark.parametrize("workers", [(3, 3), (3, 1), (1, 3)], ids=str)
def test_downloads_finish_in_the_old_process_while_the_new_one_serves(twostep, backend, upgrade, workers):
    proxy = twostep({"workers": workers[0]} | PATIENT, to=backend(serves_body))
    old = downloads(proxy)
    proxy.configure({"workers": workers[1]} | PATIENT)
    assert upgrade(proxy)
    new = downloads(proxy)
    for download in old:
        download.finish()
        download.client.connection.close()
    assert proxy.wait() == 0

    for download in new:
        download.finish()
    proxy.wait_for_metric("twostep_quic_handshakes_total", len(new))


def test_downloads_finish_after_two_upgrades(twostep, backend, upgrade):
    proxy, begun = twostep({"workers": 2} | PATIENT, to=backend(serves_body)), []
    for _ in range(2):
        begun += downloads(proxy)
        assert upgrade(proxy)
    for download in begun + downloads(proxy):
        download.finish()


def test_a_failed_upgrade_leaves_the_old_process_serving(twostep, backend, upgrade):
    app = backend(serves_body)
    proxy = twostep({"workers": 3}, to=app)
    begun = downloads(proxy)
    proxy.configure({"workers": 5, "metrics": {"address": app.address}})
    assert not upgrade(proxy)
    for download in begun + downloads(proxy, 8):
        download.finish()


def test_a_stop_sends_goaway_turns_new_work_away_and_finishes_open_streams(twostep, backend):
    app = backend()
    proxy = twostep(PATIENT, to=app)
    client, idle = proxy.client("h3"), proxy.client("h3")
    stream, server = client.start(), app.accept()

    proxy.signal(signal.SIGTERM)
    while (first_unserved := client.read_goaway()) > stream.quic.id + 4:
        pass
    assert first_unserved == stream.quic.id + 4
    assert client.start().quic.wait_reset() == ErrorCode.H3_REQUEST_REJECTED
    assert idle.connection.wait_closed().code == ErrorCode.H3_NO_ERROR
    with pytest.raises(Closed) as closed:
        proxy.connect_quic()
    assert closed.value.code == QuicErrorCode.CONNECTION_REFUSED

    server.send(response(b"finished"))
    assert stream.read_response().body == b"finished"
    assert client.connection.wait_closed().code == ErrorCode.H3_NO_ERROR
    assert proxy.wait() == 0


def test_a_stop_resends_the_end_of_a_response_that_was_lost(twostep, backend, relay):
    app = backend()
    proxy = twostep(PATIENT, to=app)
    network = relay(proxy)
    client = proxy.client("h3", network.port)
    stream, server = client.start(), app.accept()
    proxy.signal(signal.SIGTERM)
    client.read_goaway()

    network.drops = lambda passage: not passage.up and len(passage.data) > 500 and network.lost < 3
    server.send(response(BODY[:800]))
    assert stream.read_response().body == BODY[:800]
    assert network.lost == 3
    assert proxy.wait() == 0


def test_a_stop_does_not_wait_for_an_idle_client_that_has_vanished(twostep, backend):
    proxy = twostep(PATIENT, to=backend(named("served")))
    client = proxy.client("h3")
    client.fetch()
    client.connection.ping()
    client.connection.vanish()
    proxy.signal(signal.SIGTERM)
    assert proxy.wait() == 0


def test_a_response_that_is_never_acknowledged_holds_a_stop_only_until_the_drain_timeout(twostep, backend):
    app = backend()
    proxy = twostep({"timeouts": {"drain": "200ms"}}, to=app)
    client = proxy.client("h3")
    client.start()
    server = app.accept()
    client.connection.vanish()
    server.send(response(b"unheard"))
    proxy.wait_for_metric("twostep_requests_total", 1, code=200)
    proxy.signal(signal.SIGTERM)
    assert proxy.wait() == 0
