"""What twostep records about requests: the access log and the request metrics."""

import json

import pytest

from harness import echo_bytes, echo_http, reply, response, wait_until

CHACHA = "TLS_CHACHA20_POLY1305_SHA256"
HOSTILE = 'a" status=500 \\ \t\xff\xc2\x9b'


def logging_to(path, style="json"):
    return {"log": {"access": path, "format": style}, "tls": {"ciphers_tls13": CHACHA}}


def wait_for_lines(path, count):
    wait_until(lambda: path.read_bytes().count(b"\n") >= count, f"{count} lines in the access log")
    return path.read_text().splitlines()


@pytest.mark.parametrize("style", ["text", "json"])
def test_a_line_tells_the_whole_exchange(twostep, backend, tmp_path, protocol, style):
    app = backend(reply(response(bytes(4321), 418)))
    proxy = twostep(logging_to(tmp_path / "access", style), to=app)
    proxy.client(protocol, source="127.0.0.9").fetch("/teapot", "BREW")

    (line,) = wait_for_lines(tmp_path / "access", 1)
    facts = [
        app.requests[0]["X-Request-Id"],
        "127.0.0.9",
        "BREW",
        "/teapot",
        "418",
        "4321",
        "1.3",
        CHACHA,
        "aes",
        app.address,
    ]
    assert [fact for fact in facts if fact not in line] == []


def test_every_outcome_gets_one_line(twostep, backend, tmp_path):
    app = backend()
    routes = [{"path_prefix": "/app", "upstream": "app"}]
    proxy = twostep(logging_to(tmp_path / "access") | {"listeners": [{"routes": routes}]}, to=app)

    assert proxy.fetch("/unrouted").status == 404
    assert proxy.fetch("/malformed", host="a b").status == 400
    abandoned = proxy.client("h2").start("/app/abandoned")
    app.accept()
    abandoned.cancel()
    wait_for_lines(tmp_path / "access", 3)
    app.stop()
    assert proxy.fetch("/app/failed").status == 502

    proxy.stop()
    statuses = [json.loads(line)["status"] for line in wait_for_lines(tmp_path / "access", 4)]
    assert statuses == [404, 400, 499, 502]


def test_a_tunnel_gets_a_line_when_it_ends(twostep, backend, tmp_path):
    app = backend(echo_bytes)
    config = logging_to(tmp_path / "access") | {"listeners": [{"mode": "tcp", "upstream": "app"}]}
    client = twostep(config, to=app).connect()
    client.send(bytes(4321))
    client.half_close()
    client.read_to_end()
    (line,) = wait_for_lines(tmp_path / "access", 1)
    assert {app.address, CHACHA, 4321} <= set(json.loads(line).values())


@pytest.mark.parametrize("style", ["text", "json"])
def test_a_clients_text_stays_text(twostep, backend, tmp_path, style):
    proxy = twostep(logging_to(tmp_path / "access", style), to=backend(echo_http))
    proxy.fetch('/"\\%0A', headers={"User-Agent": HOSTILE, "Referer": HOSTILE, "X-Request-Id": HOSTILE})
    proxy.fetch("/\x1b[2J\xff")
    proxy.stop()

    lines = wait_for_lines(tmp_path / "access", 2)
    assert len(lines) == 2 and all(line.isprintable() for line in lines)
    assert 'a" status' not in lines[0]
    if style == "json":
        assert '/"\\%0A' in json.loads(lines[0]).values()
        assert json.loads(lines[1])["status"] == 400


@pytest.mark.parametrize("access, lines", [("stdout", 1), ("off", 0), (None, 0)])
def test_standard_output_or_nowhere(twostep, backend, access, lines):
    proxy = twostep({"log": {"access": access, "level": "info"}}, to=backend(echo_http))
    proxy.fetch("/marker")
    proxy.stop()
    assert proxy.log.count("/marker") == lines


def test_requests_are_counted_and_timed(twostep, backend):
    app = backend(reply(lambda seen: response(b"", int(seen.target[1:]))))
    proxy = twostep({"listeners": [{"name": "web", "upstream": "app"}]}, to=app)
    for protocol, status in [("h2", 200), ("h2", 200), ("http/1.1", 200), ("http/1.1", 404)]:
        proxy.client(protocol).fetch(f"/{status}")

    proxy.wait_for_metric("twostep_requests_total", 4, listener="web", upstream="app")
    metrics = proxy.metrics()
    assert sorted(sample.value for sample in metrics.select("twostep_requests_total", code=200)) == [1, 2]
    assert metrics("twostep_requests_total", code=404) == 1
    assert metrics("twostep_request_seconds_count") == 4
    assert metrics("twostep_request_seconds_sum") > 0


def test_no_label_comes_from_a_client(twostep, backend, protocol):
    routes = [{"host": "*.example.test", "upstream": "app"}]
    proxy = twostep({"listeners": [{"routes": routes}]}, to=backend(echo_http))
    client = proxy.client(protocol, sni="marker.example.test")
    assert [
        client.fetch("/marker", "MARKER", host=host).status for host in ("marker.example.test", "localhost")
    ] == [200, 404]
    proxy.wait_for_metric("twostep_requests_total", 2)
    assert "marker" not in proxy.metrics().text.lower()


def test_the_access_log_takes_further_fields_and_hides_tokens(twostep, backend, tmp_path):
    app = backend(echo_http)
    fields = [
        "host",
        "path",
        "query",
        "tls_fingerprint",
        "user_agent",
        "referer",
        "fingerprint",
        "resumed",
        "reason",
        "header.Referer",
    ]
    log = {
        "access": tmp_path / "access",
        "format": "json",
        "access_fields": fields,
        "redact_query": ["token"],
    }
    proxy = twostep(
        {
            "listeners": [{"upstream": "app", "routes": [{"request_headers": {"remove": ["User-Agent"]}}]}],
            "log": log,
        },
        to=app,
    )
    headers = {"User-Agent": 'a" \\ \xff', "Referer": "https://a.test/?token=secret"}

    with proxy.connect() as first:
        first.fetch("/a?token=secret&x=1", headers=headers)
        with proxy.connect(context=first.tls.context, session=first.tls.session) as second:
            second.send(b"not http\r\n\r\n")
            assert second.read_response().status == 400

    lines = wait_for_lines(tmp_path / "access", 2)
    assert "secret" not in "".join(lines)
    assert app.requests[0].target == "/a?token=secret&x=1"
    pairs = json.loads(lines[0], object_pairs_hook=list)
    line, unreadable = dict(pairs), json.loads(lines[1])
    assert len(line) == len(pairs) and set(fields) <= set(line) == set(unreadable)
    assert (line["target"], line["path"], line["query"]) == (
        "/a?token=REDACTED&x=1",
        "/a",
        "token=REDACTED&x=1",
    )
    assert line["referer"] == line["header.Referer"] == "https://a.test/?token=REDACTED"
    assert line["user_agent"] == 'a" \\ \ufffd'
    assert line["reason"] == app.requests[0]["X-TLS-Reason"]
    assert (line["resumed"], unreadable["resumed"]) == (False, True)
    assert line["fingerprint"] == line["tls_fingerprint"] != unreadable["fingerprint"]


def test_a_tcp_connection_is_logged_with_what_it_has(twostep, backend, tmp_path):
    log = {"access": tmp_path / "access", "access_fields": ["server_name", "user_agent", "path"]}
    proxy = twostep(
        {"listeners": [{"mode": "tcp", "upstream": "app"}], "log": log | {"redact_query": "all"}},
        to=backend(echo_http),
    )

    assert proxy.fetch("/a?secret").status == 200

    assert wait_for_lines(tmp_path / "access", 1)[0].endswith(' server_name=localhost user_agent="" path=""')
