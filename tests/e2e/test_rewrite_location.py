"""An application that believes itself to be at the root works under a stripped prefix."""

import pytest

from harness import reply, response

PROXY = "127.0.0.7"


@pytest.fixture
def mounted(twostep, backend):
    """`mounted(**route)` gives a proxy, and a backend that answers with the field X-Name: X-Value."""

    def start(**route):
        app = backend(reply(lambda asked: response(b"", 302, {asked["X-Name"]: asked["X-Value"]})))
        route = {"path_prefix": "/wiki", "strip_prefix": True, "rewrite_location": True} | route
        config = {"listeners": [{"upstream": "app", "routes": [route]}], "trusted_proxies": [PROXY]}
        return twostep(config, to=app), app

    return start


def mended(client, name, value, target="/wiki/x", headers=None):
    asked = {"X-Name": name, "X-Value": value} | (headers or {})
    return client.fetch(target, headers=asked, host="localhost:8443")[name]


def test_urls_lead_back_under_the_prefix(mounted, protocol):
    proxy, app = mounted()
    site = "https://localhost:8443/wiki"
    changed = {
        "/": "/wiki/",
        "/login?next=/a#b": "/wiki/login?next=/a#b",
        "/wikipedia": "/wiki/wikipedia",
        "https://localhost:8443/a": f"{site}/a",
        "HTTP://LOCALHOST:8443?a": f"{site}/?a",
        "//localhost:8443/a": f"{site}/a",
        f"http://{app.address}/a": f"{site}/a",
        f"http://localhost:{app.port}/wiki/a": f"{site}/a",
    }
    kept = [
        "/wiki",
        "/wiki?a",
        "/wiki/a",
        "a/b",
        "?a",
        f"{site}/a",
        "//other.test/a",
        "app://localhost:8443/a",
    ]
    kept += [
        "https://localhost:1/a",
        "https://localhost:8443.other.test/",
        "https://localhost:8443@other.test/",
    ]
    client, wanted = proxy.client(protocol), changed | {url: url for url in kept}
    assert {url: mended(client, "Location", url) for url in wanted} == wanted
    assert mended(client, "Content-Location", "/a") == "/wiki/a"
    for refresh in ("0; url={}/a", "5;URL='{}/a'", "1, {}/a", "30"):
        assert mended(client, "Refresh", refresh.format("")) == refresh.format("/wiki")
    assert mended(client, "Location", "/a", target="/elsewhere") == "/a"


def test_cookies_are_for_the_prefix(mounted):
    client = mounted()[0].connect()
    changed = {
        "a=1; Path=/; Secure": "a=1; Path=/wiki; Secure",
        "path=/;path = /admin/": "path=/; path=/wiki/admin/",
        "__Secure-a=1; PATH=/x;": "__Secure-a=1; PATH=/wiki/x;",
    }
    kept = ["a=1", "a=1; Path=/wiki/", "a=1; Path", "a=1; Path=x", "__Host-a=1; Path=/; Secure"]
    wanted = changed | {cookie: cookie for cookie in kept}
    assert {cookie: mended(client, "Set-Cookie", cookie) for cookie in wanted} == wanted


@pytest.mark.parametrize(
    "source, claimed, prefix",
    [
        ("127.0.0.1", "/outer", "/wiki"),
        (PROXY, "/outer/", "/outer/wiki"),
        (PROXY, "//other.test", "/wiki"),
        (PROXY, "/\\other.test", "/wiki"),
        (PROXY, "/a;Domain=test", "/wiki"),
    ],
)
def test_only_a_trusted_proxys_plain_prefix_goes_in_front(mounted, source, claimed, prefix):
    proxy, app = mounted()
    client, headers = proxy.connect(source=source), {"X-Forwarded-Prefix": claimed}
    for location in ("/a", f"{prefix}/a"):
        assert mended(client, "Location", location, headers=headers) == f"{prefix}/a"
    assert app.requests[0]["X-Forwarded-Prefix"] == prefix


def test_a_prefix_is_encoded_and_a_host_that_a_rule_set_is_the_backends(mounted):
    rules = {
        "request_headers": {"set": {"Host": "inner.test"}},
        "response_headers": {"set": {"Refresh": "9;/"}},
    }
    proxy, app = mounted(path_prefix="/café", **rules)
    client, prefix = proxy.connect(), "/caf%C3%A9"
    assert mended(client, "Location", "http://inner.test/a", prefix) == f"https://localhost:8443{prefix}/a"
    assert mended(client, "Location", "/caf%c3%a9/a", prefix) == "/caf%c3%a9/a"
    assert mended(client, "Refresh", "1", prefix) == "9;/"
    assert app.requests[0]["X-Forwarded-Prefix"] == prefix


def test_nginx_redirects_to_a_folder_under_the_prefix(twostep, nginx):
    server = nginx()
    (server.root / "docs").mkdir()
    route = {"path_prefix": "/wiki", "strip_prefix": True, "rewrite_location": True, "upstream": "app"}
    proxy = twostep({"listeners": [{"routes": [route]}]}, to=server)
    assert proxy.fetch("/wiki/docs", host="a.test")["Location"] == "https://a.test/wiki/docs/"


def test_the_affinity_cookie_stays_for_the_whole_site(twostep, backend):
    route = {"path_prefix": "/wiki", "strip_prefix": True, "rewrite_location": True}
    config = {
        "listeners": [{"upstream": "app", "routes": [route]}],
        "upstreams": {"app": {"affinity": {"cookie": "route"}}},
    }
    app = backend(reply(response(headers={"Set-Cookie": "routes=1; Path=/"})))
    own, affinity = twostep(config, to=app).fetch("/wiki").values("Set-Cookie")
    assert own == "routes=1; Path=/wiki"
    assert affinity.startswith("route=") and "; Path=/;" in affinity
