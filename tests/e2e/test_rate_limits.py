"""A route's `rate_limit`, and the limits for each address."""

import contextlib
import ssl
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import echo_http, named, proxy_header, wait_until
from harness.server import SANITIZED

REFUSALS = "twostep_limit_refusals_total"
BALANCED = {"upstream": "app", "proxy_protocol": {"from": ["127.0.0.1"]}}


def rated(requests=3, route=None, **keys):
    limit = {"requests": requests, "per": "1h"} | keys
    routes = [{"path_prefix": "/api", "rate_limit": limit} | (route or {})]
    return {"workers": 3, "listeners": [{"upstream": "app", "routes": routes}]}


def allowed(client, target="/api", **options):
    """How many of ten requests pass."""
    statuses = [client.fetch(target, **options).status for _ in range(10)]
    assert statuses == sorted(statuses) and set(statuses) <= {200, 429}
    return statuses.count(200)


def is_admitted(proxy, **options):
    with contextlib.suppress(ConnectionError, ssl.SSLError):
        return proxy.connect(**options)


def test_the_count_is_exact_across_workers(twostep, backend, protocol):
    app = backend(echo_http)
    proxy = twostep(rated(burst=25), to=app)
    with ThreadPoolExecutor(6) as pool:
        assert sum(pool.map(allowed, [proxy.client(protocol) for _ in range(6)])) == len(app.requests) == 25

    client = proxy.client(protocol)
    assert 1100 < int(client.fetch("/api")["Retry-After"]) <= 1200
    assert allowed(client, "/free") == 10
    assert allowed(proxy.client(protocol, source="127.0.0.2")) == 10
    assert proxy.metrics()(REFUSALS, limit="rate_limit") == 36
    assert 1 <= len(proxy.wait_for_log("rate_limit.* client=127.0.0.1")) <= 6


def test_tokens_come_back(twostep, backend):
    client = twostep(rated(1, per="500ms"), to=backend(echo_http)).client("h2")
    wait_until(lambda: client.fetch("/api").status == 429, "a refusal")
    wait_until(lambda: client.fetch("/api").status == 200, "a new token")


@pytest.mark.parametrize("target", ["/API", "//api", "/%61pi/x", "/x/../api"])
def test_a_respelt_path_spends_the_same_tokens_once(twostep, backend, target):
    client = twostep(rated(), to=backend(echo_http)).client("h2")
    assert client.fetch("/api").status == 200
    assert allowed(client, target) == 2


def test_a_header_is_the_key_and_without_it_the_address(twostep, backend):
    client = twostep(rated(by={"header": "X-Api-Key"}), to=backend(echo_http)).client("http/1.1")
    assert allowed(client, headers={"X-Api-Key": "one"}) == 3
    assert allowed(client, headers={"x-api-key": "two"}) == 3
    assert allowed(client, headers={"X_Api_Key": "one"}) == 0
    assert allowed(client, headers={"X-API-KEY": "fresh", "X-Api-Key": "one"}) == 0
    assert allowed(client) == 3
    assert allowed(client, headers={"X-Api-Key": ""}) == 0
    assert allowed(client, headers={"X-Api-Key": "127.0.0.1"}) == 3
    assert client.fetch("/api", headers={f"X{mark}Api-Key": mark for mark in "-_.~!"}).status == 400


@pytest.mark.skipif(SANITIZED, reason="a sanitizer's own memory grows")
def test_a_million_keys_neither_grow_memory_nor_free_an_offender(twostep):
    proxy = twostep(rated(1, route={"redirect": "/"}, by={"header": "K"}))
    client = proxy.connect()

    def send_keys(batches):
        for batch in batches:
            fields = (b"K: %d\r\n" % key for key in range(1000 * batch, 1000 * (batch + 1)))
            heads = zip(*[fields] * 4, strict=True)
            client.send(
                b"".join(b"GET /api HTTP/1.1\r\nHost: h\r\n%s\r\n" % b"".join(keys) for keys in heads)
            )
            for _ in range(250):
                assert client.read_until(b"\r\n\r\n").startswith(b"HTTP/1.1 308")

    assert [client.fetch("/api", headers={"K": "offender"}).status for _ in range(2)] == [308, 429]
    send_keys(range(10))
    before = proxy.memory()
    send_keys(range(10, 1010))
    proxy.assert_memory_below(before + (1 << 20))
    assert client.fetch("/api", headers={"K": "offender"}).status == 429


def test_only_a_trusted_proxy_names_the_address(twostep, backend):
    proxy = twostep(rated() | {"trusted_proxies": ["127.0.0.2"]}, to=backend(echo_http))
    clients = ["192.0.2.1", "192.0.2.2", "2001:db8::1", "2001:db8::2"]
    for source, expected in [("127.0.0.2", [3, 3, 3, 0]), ("127.0.0.3", [3, 0, 0, 0])]:
        client = proxy.client("h2", source=source)
        assert [allowed(client, headers={"X-Forwarded-For": name}) for name in clients] == expected


def test_counts_survive_a_reload_even_if_the_route_changes(twostep, backend):
    proxy = twostep(rated(), to=backend(echo_http))
    client = proxy.client("h2")
    assert allowed(client) == 3
    proxy.reload(rated(route={"max_body": "1MiB"}))
    assert allowed(client) == 0
    proxy.reload(rated(5))
    assert allowed(client) == 2


def test_connections_per_address(twostep, backend):
    config = {"workers": 3, "listeners": [BALANCED], "trusted_proxies": ["192.0.2.9"]}
    proxy = twostep(config, to=backend(named("served")))
    early = proxy.connect(preface=proxy_header("2001:db8::1"))
    proxy.reload(config | {"limits": {"connections_per_address": 2}})

    def admitted(address):
        return sum(bool(is_admitted(proxy, preface=proxy_header(address))) for _ in range(4))

    assert [admitted(each) for each in ("2001:db8::2", "2001:db8:0:1::1", "192.0.2.1", "192.0.2.9")] == [
        1,
        2,
        2,
        4,
    ]
    assert proxy.metrics()(REFUSALS, limit="connections_per_address") == 7
    assert early.fetch().body == b"served"
    early.close()
    wait_until(lambda: is_admitted(proxy, preface=proxy_header("2001:db8::3")), "the place to be free")


def test_handshakes_per_address_are_refused_before_a_hello_is_read(twostep):
    config = {"workers": 3, "limits": {"handshakes_per_address": {"requests": 1, "per": "1h", "burst": 4}}}
    proxy = twostep(config)
    assert sum(bool(is_admitted(proxy)) for _ in range(6)) == 4
    proxy.reload()
    with contextlib.suppress(ConnectionError):
        assert proxy.connect_plain().wait_closed() == b""
    assert is_admitted(proxy, source="127.0.0.2")
    assert proxy.metrics()(REFUSALS, limit="handshakes_per_address") == 3
