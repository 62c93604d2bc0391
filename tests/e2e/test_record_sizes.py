"""The lengths of records on the wire, under each sizing mode, engine and listener mode."""

import itertools
import time

import pytest

from harness import payload, reply, request, response
from harness.raw_tls import SUITES, RawTls

BODY = payload(1 << 20)
PROXY_HEADER = b"PROXY TCP4 192.0.2.1 192.0.2.2 1234 443\r\n"
STEPS = [1369] * 40 + [4229] * 40
FULL = 16384
NEVER_IDLE = {"idle_reset": "1h"}  # So that a busy machine cannot cause a pause.


@pytest.fixture(params=["http", "tcp"])
def connect(request, twostep, backend, engine):
    """`connect(tls_settings)` starts a proxy and gives one client for each TLS version."""

    def start(tls, behind_balancer=False):
        listener = {"mode": request.param, "upstream": "app"}
        if behind_balancer:
            listener["proxy_protocol"] = {"from": ["127.0.0.0/8"]}
        config = {"listeners": [listener], "tls": tls | {"record_engine": engine}}
        proxy = twostep(config, to=backend(reply(response(BODY))))
        for suite in SUITES[0], SUITES[3]:
            connection = proxy.connect_plain()
            connection.send(PROXY_HEADER if behind_balancer else b"")
            yield RawTls(connection, suite).handshake()

    return start


def download(peer):
    """The size of each record of one response."""
    peer.send(peer.seal(request()))
    records = peer.read_records(len(BODY))
    data = b"".join(records)
    records += peer.read_records(data.index(b"\r\n\r\n") + 4 + len(BODY) - len(data))
    assert b"".join(records).endswith(BODY)
    return [len(record) for record in records]


def follows(sizes, limits, then):
    """Whether no record exceeds its limit and most reach it. One ends early if the backend lags."""
    pairs = list(zip(sizes, itertools.chain(limits, itertools.repeat(then)), strict=False))
    runs = [list(run) for _, run in itertools.groupby(pairs, key=lambda pair: pair[1])]
    return all(size <= limit for size, limit in pairs) and all(
        sum(size == limit for size, limit in run) > len(run) / 2 for run in runs
    )


@pytest.mark.parametrize("size", [300, 4096, FULL])
def test_a_number_is_the_size_from_the_first_record(connect, size):
    for peer in connect({"record_size": size}):
        sizes = download(peer)
        assert follows(sizes, [], size) and size in sizes[:3], sizes


def test_stepped_climbs_once_on_a_busy_connection(connect):
    for peer in connect({"record_size": "stepped", "record_steps": NEVER_IDLE}):
        assert follows(download(peer), STEPS, FULL)
        assert follows(download(peer), [], FULL)


def test_stepped_follows_its_settings_and_starts_again_after_a_pause(connect):
    steps = {"sizes": [500, 1000, 2000], "records": 5, "idle_reset": "500ms"}
    peers = list(connect({"record_size": "stepped", "record_steps": steps}))
    for _ in range(2):
        for peer in peers:
            sizes = download(peer)
            assert follows(sizes[:15], [500] * 5 + [1000] * 5, 2000) and FULL in sizes, sizes
        time.sleep(0.5)


def test_dynamic_is_the_default_starts_with_one_segment_and_shrinks_after_a_pause(connect):
    peers = list(connect({}))
    for pause in 0, 1:  # Longer than TCP's retransmission timeout.
        time.sleep(pause)
        for peer in peers:
            sizes = download(peer)
            assert follows(sizes[:10], [], 1369), sizes
            assert FULL in sizes[:40], "on a wide window it should grow sooner than the steps would"


def test_dynamic_uses_the_steps_behind_a_balancer(connect):
    for peer in connect({"record_steps": NEVER_IDLE}, behind_balancer=True):
        assert follows(download(peer), STEPS, FULL)
