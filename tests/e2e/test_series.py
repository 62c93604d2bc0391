"""What the series about responses, backends and certificate chains count, and what they leave out."""

import json
import re
import time

import pytest

from harness import (
    ROOT,
    Authority,
    chunk,
    free_port,
    payload,
    reply,
    request,
    response,
    run_twostep,
    wait_until,
)

AES, CHACHA = "ECDHE-ECDSA-AES128-GCM-SHA256", "ECDHE-ECDSA-CHACHA20-POLY1305"
CHUNKED_HEAD = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
SAVED = "twostep_client_seconds_saved_total"
START, EXPIRY = (f"twostep_certificate_{end}_timestamp_seconds" for end in ("start", "expiry"))
DAY = 86_400


def in_days(days):
    return pytest.approx(time.time() + days * DAY, abs=3600)


def test_a_response_is_timed_to_its_end_under_its_cipher(twostep, backend):
    app = backend()
    proxy = twostep(to=app)
    client = proxy.connect(version="1.2", ciphers=CHACHA)
    client.send(request())
    served = app.accept()
    served.read_request()
    served.send(CHUNKED_HEAD + chunk(b"first"))
    head = client.read_head()
    assert proxy.metrics()("twostep_response_seconds_count") == 0
    served.send(chunk(b""))
    client.read_body(head)

    proxy.wait_for_metric("twostep_response_seconds_count", 1, cipher="chacha20-poly1305")
    metrics = proxy.metrics()
    assert metrics("twostep_response_seconds_count") == 1
    assert metrics("twostep_response_seconds_sum") > metrics("twostep_request_seconds_sum")


UPGRADE = {"Connection": "Upgrade", "Upgrade": "websocket"}
UNTIMED = {
    "cut short": ({}, CHUNKED_HEAD + chunk(b"first")),
    "switched": (UPGRADE, b"HTTP/1.1 101 Switching\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n"),
}


@pytest.mark.parametrize("kind", UNTIMED)
def test_only_whole_responses_are_timed(twostep, backend, kind):
    headers, answer = UNTIMED[kind]
    app = backend()
    proxy = twostep(to=app)
    with proxy.connect() as client:
        client.send(request(headers=headers))
        with app.accept() as served:
            served.read_request()
            served.send(answer)
            assert client.read_head().status in (101, 200)
        client.wait_closed()
    proxy.wait_for_metric("twostep_requests_total", 1)
    assert proxy.metrics()("twostep_response_seconds_count") == 0


def saving(size):
    """What the manual says that `size` bytes save, give or take heads and frames."""
    nanoseconds = re.search(r"multiplies them by ([\d.]+) ns", (ROOT / "docs/metrics.md").read_text())[1]
    return pytest.approx(size * float(nanoseconds) * 1e-9, rel=0.02)


def test_only_what_is_sent_to_clients_that_lean_to_chacha_saves_time(twostep, backend):
    size = 200_000
    policy = {"ciphers": f"{CHACHA}:{AES}", "leanings": [{"leaning": "chacha", "networks": ["127.0.0.9"]}]}
    proxy = twostep({"tls": policy}, to=backend(reply(response(payload(size)))))

    def exchange(ciphers, source=None):
        with proxy.connect(version="1.2", ciphers=ciphers, source=source) as client:
            assert len(client.fetch("/", "POST", body=payload(size)).body) == size
            return client.tls.cipher()[0]

    assert [exchange(AES), exchange(f"{AES}:{CHACHA}")] == [AES, CHACHA]
    assert [sample.value for sample in proxy.metrics().select(SAVED)] == [0]
    assert exchange(f"{CHACHA}:{AES}") == CHACHA
    assert proxy.metrics()(SAVED) == saving(size)
    assert [exchange(AES, "127.0.0.9"), exchange(f"{AES}:{CHACHA}", "127.0.0.9")] == [AES, CHACHA]
    assert proxy.metrics()(SAVED) == saving(2 * size)


@pytest.mark.http3
def test_quic_clients_save_time_too(twostep, backend):
    size = 200_000
    proxy = twostep(to=backend(reply(response(payload(size)))))
    client = proxy.client("h3", suites=["CHACHA20_POLY1305_SHA256", "AES_128_GCM_SHA256"])
    assert len(client.fetch().body) == size
    proxy.wait_for_metric("twostep_response_seconds_count", 1, cipher="chacha20-poly1305")
    metrics = proxy.metrics()
    sent = metrics("twostep_plaintext_bytes_total", direction="out")
    assert sent > size and metrics(SAVED) == saving(sent)


def standing(proxy):
    """Whether each upstream's server is up, and whether that is known."""
    metrics = proxy.metrics()
    return {
        sample.labels["upstream"]: (sample.value, metrics("twostep_backend_checked", **sample.labels))
        for sample in metrics.select("twostep_backend_up")
    }


def test_a_server_is_not_checked_until_something_shows_whether_it_works(twostep, backend):
    streaming, working = backend(), backend(reply(response()))
    upstreams = {
        "streaming": {"servers": [streaming]},
        "garbled": {"servers": [backend(reply(b"no HTTP\r\n\r\n"))]},
        "dead": {"servers": [f"127.0.0.1:{free_port()}"]},
        "watched": {"servers": [working], "health": {"type": "tcp"}},
    }
    routes = [{"path_prefix": f"/{name}", "upstream": name} for name in upstreams]
    listeners = [{"address": f"127.0.0.1:{free_port()}", "routes": routes}]
    proxy = twostep({"upstreams": upstreams | {"app": None}, "listeners": listeners})
    untried = dict.fromkeys(upstreams, (1, 0))
    wait_until(lambda: standing(proxy) == untried | {"watched": (1, 1)}, "the first check")

    assert proxy.fetch("/garbled").status == proxy.fetch("/dead").status == 502
    client = proxy.connect()
    client.send(request("/streaming"))
    streaming.accept().send(CHUNKED_HEAD)
    assert client.read_head().status == 200
    # One bad answer neither takes a server out nor shows that it works.
    known = {"streaming": (1, 1), "garbled": (1, 0), "dead": (0, 1), "watched": (1, 1)}
    assert standing(proxy) == known
    proxy.reload({"upstreams": upstreams | {"app": None}, "listeners": listeners})
    assert standing(proxy) == known


def test_a_certificates_dates_are_those_of_the_chain_that_is_sent(twostep, ca, tmp_path):
    def behind(name, days):
        return Authority(tmp_path, f"issuer of {name}", parent=ca, days=days).issue(name, days=(-5, 90))

    old_root = Authority(tmp_path, "old root", days=(-9, -1))
    with_root = old_root.issue("root.test", days=(-5, 90))
    with_root.cert.write_bytes(with_root.cert.read_bytes() + old_root.cert.read_bytes())
    identities = behind("expired.test", (-9, -2)), behind("early.test", (3, 400)), with_root
    proxy = twostep({"tls": {"certificates": [identity.config for identity in identities]}})

    metrics = proxy.metrics()
    for name, start, expiry in ("expired.test", -5, -2), ("early.test", 3, 90), ("root.test", -5, 90):
        assert (metrics(START, name=name), metrics(EXPIRY, name=name)) == (in_days(start), in_days(expiry))
    for said in proxy.log, run_twostep("check", "-c", proxy.config_path).stderr:
        assert re.search("issuer of expired.test.* expired on", said)
        assert re.search("issuer of early.test.* is not valid until", said)
        assert "old root" not in said


def test_a_directory_names_the_file_whose_chain_expires_first(twostep, ca, tmp_path):
    folder = tmp_path / "sites"
    folder.mkdir()
    ending = Authority(tmp_path, "ending", parent=ca, days=(-1, 20))
    for file, identity in (
        ("a.test", ca.issue("a.test", days=(-1, 30))),
        ("_.b.test", ending.issue("*.b.test")),
    ):
        (folder / f"{file}.pem").write_bytes(identity.key.read_bytes() + identity.cert.read_bytes())
    proxy = twostep({"tls": {"certificate_directory": str(folder)}})

    for asked, file, days in ("a.test", "a.test", 30), ("clients-choice.b.test", "_.b.test", 20):
        proxy.connect(sni=asked)
        metrics = proxy.metrics()
        [named] = metrics.select("twostep_certificate_directory_next_expiry_info")
        assert (named.labels, named.value) == ({"directory": f"{folder}/", "name": file}, 1)
        assert metrics("twostep_certificate_directory_expiry_timestamp_seconds") == in_days(days)


def test_the_history_holds_replies_refusals_and_failures(twostep, backend):
    proxy = twostep({"limits": {"header_count": 20}}, to=backend(reply(response(status=503))))
    assert proxy.fetch().status == 503
    assert proxy.fetch(headers={f"X-{number}": "1" for number in range(30)}).status == 431
    proxy.connect_plain().fetch()
    wanted = {"replies": {"4xx": 1, "5xx": 1}, "refusals": {"header_count": 1}, "failures": {"plain_http": 1}}
    wait_until(
        lambda: wanted.items() <= json.loads(proxy.admin("/stats.json").body)["history"][-1].items(),
        "a point",
    )
