"""What a QUIC address gets before it is validated (RFC 9000 §8), and packets of no connection."""

import random
import time

import pytest
from aioquic.quic.packet import QuicErrorCode, QuicProtocolVersion

from harness import echo_http, is_readable, payload, response, wait_until, wait_until_steady
from harness.datagrams import forgery, header, newcomer, unknown_version
from harness.quic import Closed

pytestmark = pytest.mark.http3

HELLOS_ANSWERED = "twostep_cipher_choices_total"
REFUSALS = "twostep_limit_refusals_total"
REPLIES = "twostep_quic_stateless_replies_total"
MOST_UNVALIDATED = 64
UNVALIDATED_A_SECOND = 200
OWNER = "127.0.0.9"
PATIENT = {"timeouts": {"handshake": "1h", "drain": "10ms"}}  # A stop would wait for unanswered handshakes.
ONE_AN_HOUR = {"requests": 1, "per": "1h"}


def total(datagrams):
    return sum(map(len, datagrams))


def test_a_hello_draws_at_most_three_times_its_size(twostep, ca, stranger):
    names = [f"{payload(24, seed).hex()}.test" for seed in range(150)]
    tls = {"certificates": [ca.issue("localhost", *names).config]}
    proxy = twostep({"tls": tls, "timeouts": {"handshake": "1500ms"}})  # Time enough to resend.
    victim, hello = stranger(proxy), newcomer().flight()
    victim.send(*hello)
    proxy.wait_for_metric("twostep_handshake_failures_total", 1, reason="timeout")
    assert total(hello) < total(victim.answers()) <= 3 * total(hello)

    proxy.reload({"tls": tls})
    assert proxy.connect_quic().handshake.alpn_protocol == "h3"


def test_beyond_a_limit_a_flood_gets_only_retry_and_real_clients_are_served(twostep, backend, stranger):
    proxy = twostep(PATIENT, to=backend(echo_http))
    flooder = stranger(proxy)
    answers = [flooder.greet(newcomer()) for _ in range(100)]
    assert answers == ["INITIAL"] * MOST_UNVALIDATED + ["RETRY"] * (100 - MOST_UNVALIDATED)
    proxy.wait_for_metric(REPLIES, 100 - MOST_UNVALIDATED, kind="retry")
    assert proxy.metrics()(HELLOS_ANSWERED) == MOST_UNVALIDATED

    client = proxy.client("h3")
    assert client.connection.endpoint.was_retried
    assert client.fetch().status == 200


def test_retry_ends_with_the_flood_which_leaves_nothing_behind(twostep, stranger):
    proxy = twostep({"timeouts": {"handshake": "1s"}})
    flooder = stranger(proxy)
    for endpoint in [newcomer() for _ in range(MOST_UNVALIDATED)]:
        flooder.greet(endpoint)
    proxy.wait_for_metric("twostep_handshake_failures_total", MOST_UNVALIDATED, reason="timeout")
    proxy.wait_for_metric("twostep_memory_used_bytes", 0)
    assert not proxy.connect_quic().endpoint.was_retried


def test_hellos_that_fail_at_once_are_limited_by_their_rate(twostep, stranger):
    flooder = stranger(twostep())
    endpoints = [newcomer(alpn=["other"]) for _ in range(250)]
    began = time.monotonic()
    answers = [flooder.greet(endpoint) for endpoint in endpoints]
    allowed = MOST_UNVALIDATED + UNVALIDATED_A_SECOND * (time.monotonic() - began)
    assert MOST_UNVALIDATED <= answers.count("INITIAL") <= allowed + 1


def test_a_repeated_hello_is_one_handshake(twostep, stranger):
    proxy = twostep({"workers": 3} | PATIENT)
    stranger(proxy).send(*newcomer().flight() * 10)
    wait_until(lambda: proxy.metrics()(HELLOS_ANSWERED), "the hello to be answered")
    proxy.connect_quic()
    assert proxy.metrics()(HELLOS_ANSWERED) == 2


def test_a_retry_token_serves_only_the_address_that_it_went_to(twostep, stranger):
    proxy = twostep({"limits": {"connections_per_address": 10}})
    thief = newcomer()
    assert stranger(proxy).greet(thief) == "RETRY"
    stranger(proxy, OWNER).greet(thief)
    assert thief.ending.code == QuicErrorCode.INVALID_TOKEN
    assert proxy.metrics()(REPLIES, kind="refusal") == 1
    assert proxy.metrics()(HELLOS_ANSWERED) == 0


@pytest.mark.parametrize(
    "limit, value",
    [("connections_per_address", 2), ("handshakes_per_address", ONE_AN_HOUR | {"burst": 2})],
    ids=["connections", "handshakes"],
)
def test_only_its_owner_spends_an_addresses_limit_which_tcp_shares(twostep, stranger, limit, value):
    proxy = twostep({"workers": 2, "limits": {limit: value}})
    spoofer = stranger(proxy, OWNER)
    assert {spoofer.greet(newcomer()) for _ in range(10)} == {"RETRY"}
    proxy.connect(source=OWNER)
    proxy.connect_quic(source=OWNER)
    assert proxy.metrics()(REFUSALS) == 0

    with pytest.raises(Closed) as closed:
        proxy.connect_quic(source=OWNER)
    assert closed.value.code == QuicErrorCode.CONNECTION_REFUSED
    metrics = proxy.metrics()
    assert (metrics(REFUSALS, limit=limit), metrics(REPLIES, kind="refusal")) == (1, 0)
    assert metrics(HELLOS_ANSWERED) == 2
    proxy.connect_quic(source="127.0.0.2")


@pytest.mark.parametrize("limit, value", [("connections", 8), ("handshakes", 8), ("memory", "1MiB")])
def test_spoofed_hellos_make_nobody_give_way(twostep, backend, stranger, limit, value):
    proxy = twostep({"limits": {limit: value}} | PATIENT, to=backend(echo_http))
    owners = [proxy.client(protocol, source=OWNER) for protocol in ("h2", "h3")]
    spoofer = stranger(proxy, OWNER)
    assert [spoofer.greet(newcomer()) for _ in range(40)][-1] == "RETRY"
    owners.append(proxy.client("h3", source=OWNER))
    assert [client.fetch().status for client in owners] == [200] * 3
    assert proxy.metrics()(REFUSALS) == 0


def test_a_new_address_counts_only_once_it_has_answered(twostep, backend, relay):
    app = backend(echo_http)
    routes = [
        {"path_prefix": "/private", "allow": [OWNER]},
        {"path_prefix": "/rated", "rate_limit": ONE_AN_HOUR | {"burst": 1}},
    ]
    config = {"listeners": [{"upstream": "app", "routes": routes}], "log": {"access": "stdout"}}
    proxy = twostep(config, to=app)
    network = relay(proxy, drops=lambda passage: not passage.up and passage.address[0] == OWNER)
    client = proxy.client("h3", network.port)
    client.fetch()

    network.rebind(OWNER)
    client.start("/private")
    proxy.wait_for_metric("twostep_requests_total", 1, code=403)
    client.start("/rated", "POST", upload=True).send(bytes(3000))
    client.start("/spoofed")
    wait_until(lambda: len(app.requests) == 2, "the request")
    assert app.requests[1]["X-Forwarded-For"] == "127.0.0.1"
    assert OWNER not in proxy.log
    assert proxy.client("h2", source=OWNER).fetch("/rated").status == 200

    network.drops = None
    wait_until(lambda: client.fetch("/private").status == 200, "the new address to count")
    assert app.requests[-1]["X-Forwarded-For"] == OWNER


def test_a_download_cannot_be_aimed_at_another_address(twostep, backend, relay):
    app = backend()
    proxy = twostep(to=app)
    network = relay(proxy, drops=lambda passage: not passage.up and passage.address[0] == OWNER)
    client = proxy.client("h3", network.port)
    exchange, server = client.start(), app.accept()

    network.rebind(OWNER)
    client.start("/elsewhere")
    app.accept()
    server.send(response(bytes(100_000)))
    wait_until(lambda: network.datagrams(False, OWNER), "a challenge")
    sent = wait_until_steady(lambda: total(network.datagrams(False, OWNER)))
    assert sent <= 3 * total(network.datagrams(True, OWNER))

    def download_goes_on():
        client.connection.ping()  # One may be too few: the server can give the path up before it asks again.
        return total(network.datagrams(False, OWNER)) > sent + 50_000

    network.drops = None
    wait_until(download_goes_on, "the download")
    assert exchange.read_response().body == bytes(100_000)


def test_an_unknown_version_is_told_of_version_1_unless_that_would_amplify(twostep, stranger):
    proxy = twostep()
    client = stranger(proxy)
    client.send(unknown_version(b"too", b"short", 1199), unknown_version(b"to server", b"from client"))
    (answer,) = map(header, client.answers())
    assert (answer.destination_cid, answer.source_cid) == (b"from client", b"to server")
    reserved = [version for version in answer.supported_versions if version & 0x0F0F0F0F == 0x0A0A0A0A]
    assert set(answer.supported_versions) - set(reserved) == {QuicProtocolVersion.VERSION_1}
    assert 0x1A2A3A4A not in reserved
    proxy.wait_for_metric(REPLIES, 2, kind="version_negotiation")


def test_a_client_that_begins_with_version_2_falls_back(twostep, backend):
    proxy = twostep(to=backend(echo_http))
    client = proxy.client("h3", versions=[QuicProtocolVersion.VERSION_2, QuicProtocolVersion.VERSION_1])
    assert client.fetch().status == 200
    assert proxy.metrics()(REPLIES, kind="version_negotiation") >= 1


def test_a_forgotten_connection_gets_a_stateless_reset_that_cannot_loop(twostep, stranger):
    proxy = twostep()
    connection, late = proxy.connect_quic(), stranger(proxy)
    connection.close()

    def answers_to(size):
        late.send(forgery(connection.endpoint.server_id, size))
        return late.answers()

    wait_until(lambda: answers_to(100), "the connection to be forgotten")
    for size in (43, 1200):
        (reset,) = answers_to(size)
        assert connection.endpoint.is_stateless_reset(reset) and len(reset) < size
    assert answers_to(21) == []
    proxy.wait_for_metric(REPLIES, 3, kind="reset")


def test_no_worker_gives_away_the_reset_of_a_live_connection(twostep, backend, stranger):
    """RFC 9000 §21.11"""
    proxy = twostep({"workers": 4}, to=backend(echo_http))
    clients, forger = [proxy.client("h3") for _ in range(8)], stranger(proxy, OWNER)
    for workers in (4, 3, 1):
        proxy.reload({"workers": workers})
        for client in clients:
            forger.send(forgery(client.connection.endpoint.server_id, 100))
            assert client.fetch().status == 200
    assert not is_readable(forger.socket)


def test_damaged_datagrams_start_no_handshake_and_disturb_no_connection(twostep, backend, stranger):
    proxy = twostep(to=backend(echo_http))
    bystander, vandal, chance = proxy.client("h3"), stranger(proxy), random.Random(0)
    (hello,) = newcomer().flight()
    for _ in range(10):
        for _ in range(10):
            flipped = bytearray(hello)
            flipped[chance.randrange(100)] ^= 1 << chance.randrange(8)
            vandal.send(
                flipped, hello[: chance.randrange(len(hello))], chance.randbytes(chance.randrange(1500))
            )
        vandal.send(b"")
        assert bystander.fetch().status == 200
    assert proxy.metrics()(HELLOS_ANSWERED) == 1
    assert not proxy.connect_quic().endpoint.was_retried
