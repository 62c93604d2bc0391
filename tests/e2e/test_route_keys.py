"""Exact paths, methods, lists of hosts, twostep's own answers, and `route_defaults`."""

import pytest
import yaml

from harness import echo_http, free_port, named, payload, reply, request, response, run_twostep

STAFF = "127.0.0.9"
MIB = 1 << 20
ONCE = {"requests": 1, "per": "1h"}


def listening(*routes, **keys):
    return {"listeners": [{"upstream": "app", "routes": list(routes)} | keys]}


def saying(text, **match):
    return match | {"respond": {"body": text}}


def test_an_exact_path_beats_a_prefix(twostep, backend, protocol):
    routes = [saying("exact", path="/a"), saying("prefix", path_prefix="/a"), saying("home", path="/")]
    client = twostep(listening(*routes), to=backend(named("app"))).client(protocol)
    wanted = {
        "/a?x": "exact",
        "/b/../%61": "exact",
        "/a/": "prefix",
        "/a/b": "prefix",
        "/": "home",
        "/b": "app",
    }
    assert {target: client.fetch(target).body.decode() for target in wanted} == wanted


def test_other_methods_get_405_only_where_there_is_a_rule_to_escape(twostep, backend, protocol):
    app = backend(echo_http)
    routes = [
        {"path": "/admin", "methods": ["get"], "allow": [STAFF]},
        {"path": "/admin", "methods": ["OPTIONS"], "respond": {"status": 204}},
        {"path": "/login", "methods": ["POST"], "deny": "all"},
        {"path": "/login"},
        saying("open", path="/open", methods=["PUT"]),
    ]
    client = twostep(listening(*routes), to=app).client(protocol)
    for target in ("/admin", "/admin/", "/ADMIN"):
        assert [client.fetch(target, method).status for method in ("GET", "HEAD")] == [403, 403]
        refusal = client.fetch(target, "DELETE")
        assert (refusal.status, refusal["Allow"]) == (405, "GET, HEAD, OPTIONS")
    assert client.fetch("/admin", "OPTIONS").status == 204
    assert [client.fetch("/login/", method).status for method in ("POST", "post")] == [403, 400]
    assert client.fetch("/open", "PUT").body == b"open"
    assert app.is_untouched()
    assert [client.fetch(target).status for target in ("/login", "/login/", "/open")] == [200] * 3


def test_a_method_that_no_route_takes_gets_405_and_not_404(twostep, backend):
    proxy = twostep(listening(saying("a", path="/a", methods=["PUT"]), upstream=None), to=backend())
    assert (proxy.fetch("/a")["Allow"], proxy.fetch("/b").status) == ("PUT", 404)


def test_a_routes_hosts_share_its_rate_limit_and_no_other_route_does(twostep, backend):
    hosts = {"host": ["a.test", "*.b.test"], "rate_limit": ONCE}
    routes = [
        hosts | match for match in ({"path": "/x"}, {"path_prefix": "/x"}, {"path": "/x", "methods": "PUT"})
    ]
    client = twostep(listening(*routes), to=backend(echo_http)).connect()
    asks = [("/x", "GET"), ("/x/y", "GET"), ("/x", "PUT")]
    for host, status in [("a.test", 200), ("w.b.test", 429), ("c.test", 200)]:
        assert [client.fetch(*ask, host=host).status for ask in asks] == [status] * 3


def test_a_list_of_hosts_and_defaults_in_tcp_mode(twostep, backend):
    route = {"host": ["a.example.test", "localhost"], "upstream": "other", "allow": "off"}
    config = listening(route, mode="tcp", route_defaults={"allow": [STAFF]})
    config["upstreams"] = {"other": {"servers": [backend(named("other"))]}}
    proxy = twostep(config, to=backend(named("app")))
    assert proxy.connect().fetch().body == b"other"
    proxy.reload(listening(mode="tcp", route_defaults={"allow": [STAFF]}))
    assert proxy.connect(source=STAFF).fetch().body == b"app"
    with pytest.raises(OSError):
        proxy.connect().fetch()


def test_a_redirect_has_its_status_and_template(twostep, backend, protocol):
    routes = [
        {"path_prefix": f"/{status}", "redirect": {"to": "https://new.test${target}", "status": status}}
        for status in (301, 302, 307, 308)
    ]
    routes += [{"path": "/app", "redirect": {"to": "/app/?${query}"}}]
    client = twostep(listening(*routes), to=backend(named("app"))).client(protocol)
    for status in (301, 302, 307, 308):
        answer = client.fetch(f"/{status}/a%20b?c=d")
        assert (answer.status, answer["Location"]) == (status, f"https://new.test/{status}/a%20b?c=d")
    assert (client.fetch("/app?x").status, client.fetch("/app?x")["Location"]) == (308, "/app/?x")
    assert client.fetch("/app/").body == b"app"


def test_a_fixed_response(twostep, backend, protocol):
    text = " Back soon, café\n"
    routes = [
        {"respond": {"status": 503, "body": text, "headers": {"Retry-After": 60}}},
        {"path": "/json", "respond": {"body": "{}", "headers": {"content-type": "application/json"}}},
        *({"path": f"/{status}", "respond": {"status": status}} for status in (200, 204, 304)),
    ]
    client = twostep(listening(*routes), to=backend()).client(protocol)
    answer, head = client.fetch(), client.fetch("/", "HEAD")
    assert (answer.status, answer.body.decode(), answer["Retry-After"]) == (503, text, "60")
    assert answer["Content-Type"] == head["Content-Type"] == "text/plain; charset=utf-8"
    assert (head.body, head["Content-Length"]) == (b"", str(len(answer.body)))
    assert client.fetch("/json")["Content-Type"] == "application/json"
    assert [client.fetch(f"/{status}")["Content-Length"] for status in (200, 204, 304)] == ["0", None, None]
    assert client.fetch("/", "POST", body=b"unread").status == 503


def test_a_file_has_its_type_and_is_read_again_by_a_reload(twostep, backend, tmp_path):
    files = {
        "a.HTML": ("é".encode(), "text/html; charset=utf-8"),
        "latin.html": ("é".encode("latin-1"), "text/html"),
        "a.json": (b"{}", "application/json"),
        "server": (b"text\r\n", "text/plain; charset=utf-8"),
        "blob": (b"\0\1", "application/octet-stream"),
    }
    for name, (content, _) in files.items():
        (tmp_path / name).write_bytes(content)
    routes = [{"path": f"/{name}", "respond": {"file": tmp_path / name}} for name in files]
    proxy = twostep(listening(*routes), to=backend())
    (tmp_path / "blob").write_bytes(b"new")
    answers = {name: proxy.fetch(f"/{name}") for name in files}
    assert {name: (answer.body, answer["Content-Type"]) for name, answer in answers.items()} == files
    proxy.reload()
    assert proxy.fetch("/blob").body == b"new"
    (tmp_path / "blob").write_bytes(bytes(16 * MIB + 1))
    proxy.reload(succeeds=False)


def test_a_large_file_waits_for_its_readers_and_outlives_a_reload(twostep, backend, protocol, tmp_path):
    content = payload(4 * MIB if protocol == "h3" else 16 * MIB)
    (tmp_path / "large").write_bytes(content)
    proxy = twostep(listening({"respond": {"file": tmp_path / "large"}}), to=backend())
    before = proxy.memory()
    exchanges = [proxy.client(protocol).start() for _ in range(3)]
    assert [exchange.read_head().status for exchange in exchanges] == [200] * 3
    proxy.assert_memory_below(before + 8 * MIB)
    proxy.reload(listening(saying("small")))
    assert exchanges[0].read_exactly(len(content)) == content


def test_error_pages_replace_only_twosteps_own_replies(twostep, backend, protocol, tmp_path):
    page = b"<p>Sorry</p>" * 20_000
    (tmp_path / "sorry.html").write_bytes(page)
    routes = [
        {"path": "/slow", "methods": ["GET"], "rate_limit": ONCE},
        {"path": "/down", "upstream": "down"},
        {"path": "/said", "respond": {"status": 502, "body": "said"}},
        {"path": "/shut", "deny": "all"},
    ]
    config = listening(*routes, error_pages=dict.fromkeys((400, 405, 429, 502), tmp_path / "sorry.html"))
    config["upstreams"] = {"down": {"servers": [f"127.0.0.1:{free_port()}"]}}
    proxy = twostep(config, to=backend(reply(response(b"backend", 502))))
    client = proxy.client(protocol)
    assert [client.fetch(target).body for target in ("/slow", "/said")] == [b"backend", b"said"]
    assert client.fetch("/shut").body == b"403 Forbidden\n"

    unreadable = proxy.connect()
    unreadable.send(request(headers={"Content-Length": "x"}))
    answers = [
        unreadable.read_response(),
        client.fetch("/slow", "PUT"),
        client.fetch("/slow"),
        client.fetch("/down"),
    ]
    assert [answer.status for answer in answers] == [400, 405, 429, 502]
    for answer in answers:
        assert (answer.body, answer["Content-Type"]) == (page, "text/html; charset=utf-8")
        assert answer["X-Request-Id"]
    assert answers[1]["Allow"] == "GET, HEAD" and answers[2]["Retry-After"]
    assert client.fetch("/down", "HEAD")["Content-Length"] == str(len(page))


DEFAULTS = {
    "max_body": 4,
    "deny": [STAFF],
    "strip_prefix": True,
    "request_headers": {"set": {"X-A": "default", "X-B": "default"}, "remove": ["X-C"]},
    "response_headers": {"template": {"X-Asked": "${path}"}},
}
OVERRIDES = [
    {"host": "own.test", "request_headers": {"template": {"x-a": "${method}"}, "set": {"X-C": "own"}}},
    {"host": "off.test", "max_body": "off", "deny": "off", "request_headers": "off"},
    {"host": "unset.test", "request_headers": {"set": "off"}},
    {"host": "mount.test", "path_prefix": "/m"},
    {"path": "/away", "redirect": "/there", "max_body": "off"},
    saying("here", path="/here"),
]


@pytest.mark.parametrize("source", ["written", "printed"])
def test_defaults_hold_for_every_route_and_for_the_listeners_upstream(twostep, backend, source):
    app = backend(echo_http)
    proxy = twostep(listening(*OVERRIDES, route_defaults=DEFAULTS), to=app, start=False)
    if source == "printed":
        printed = run_twostep("check", "-c", proxy.config_path, check=True).stdout
        assert "route_defaults" not in yaml.safe_load(printed)["listeners"][0]
        proxy.config_path.write_text(printed)
    proxy.start()

    def seen(host, target="/m/x"):
        assert proxy.fetch(target, host=host, headers={"X-C": "client"})["X-Asked"] == target
        return [app.requests[-1][name] for name in ("X-A", "X-B", "X-C")]

    assert seen("other.test") == ["default", "default", None]
    assert seen("own.test") == ["GET", "default", "own"]
    assert seen("off.test") == [None, None, "client"]
    assert seen("unset.test") == [None, None, None]
    assert seen("mount.test") == ["default", "default", None]
    assert [request.target for request in app.requests[-2:]] == ["/m/x", "/x"]
    for host, too_large, denied in [("other.test", 413, 403), ("own.test", 413, 403), ("off.test", 200, 200)]:
        assert proxy.fetch("/", "PUT", body=b"12345", host=host).status == too_large
        assert proxy.connect(source=STAFF).fetch(host=host).status == denied
    for target in ("/away", "/here"):
        assert proxy.fetch(target)["X-Asked"] == target
        assert proxy.connect(source=STAFF).fetch(target).status == 403


def test_a_default_login_can_be_turned_off_and_its_redirect_is_not_put_under_a_prefix(twostep, backend):
    mount = {"strip_prefix": True, "rewrite_location": True}
    defaults = mount | {"auth": {"upstream": "sso", "path": "/verify", "sign_in": "/sign-in"}}
    routes = [
        {"path_prefix": "/app"},
        {"path_prefix": "/open", "auth": "off"},
        {"path": "/ping", "auth": "off"},
    ]
    config = listening(*routes, route_defaults=defaults)
    config["upstreams"] = {"sso": {"servers": [backend(reply(response(b"", 401)))]}}
    client = twostep(config, to=backend(named("app"))).connect()
    assert {client.fetch(target)["Location"] for target in ("/", "/app/x", "/ping/", "/%70ing")} == {
        "/sign-in"
    }
    assert {client.fetch(target).body for target in ("/open/x", "/ping")} == {b"app"}
