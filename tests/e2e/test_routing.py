"""Which route a request takes, and what a route may do to it."""

import pytest

from harness import echo_http, named, reply, request, response


@pytest.fixture
def routed(twostep, backend):
    """`routed(routes, fallback)` gives a proxy in which each upstream answers with its own name."""

    def start(routes, fallback=None):
        names = {route["upstream"] for route in routes} | {fallback} - {None}
        upstreams = {name: {"servers": [backend(named(name))]} for name in names}
        return twostep({"listeners": [{"routes": routes, "upstream": fallback}], "upstreams": upstreams})

    return start


@pytest.fixture
def one_route(twostep, backend):
    """`one_route(**keys)` gives a proxy with that route before its fallback, and the backend of both."""

    def start(script=echo_http, **route):
        app = backend(script)
        route = {"path_prefix": "/api", "upstream": "app"} | route
        return twostep({"listeners": [{"routes": [route], "upstream": "app"}]}, to=app), app

    return start


def test_hosts(routed, protocol):
    routes = [
        {"host": "*.example.test", "upstream": "wild"},
        {"host": "WWW.example.test", "upstream": "exact"},
        {"host": "127.0.0.1", "upstream": "address"},
    ]
    expected = {
        "www.example.test": "exact",
        "WWW.Example.TEST": "exact",
        "www.example.test:8443": "exact",
        "www.example.test.": "exact",
        "www.example.test.:443": "exact",
        "api.example.test": "wild",
        "a.b.example.test": "rest",
        "example.test": "rest",
        "notexample.test": "rest",
        "www.example.test.other.test": "rest",
        "127.0.0.1:443": "address",
        "[::1]:443": "rest",
    }
    client = routed(routes, "rest").client(protocol, sni=None)
    assert {host: client.fetch(host=host).body.decode() for host in expected} == expected


def test_the_longest_prefix_wins_on_segment_boundaries(routed, protocol):
    prefixes = {"/": "root", "/api": "api", "/api/v2": "v2", "/static/": "static"}
    expected = {
        "/": "root",
        "/api": "api",
        "/api/": "api",
        "/api?next=/api/v2": "api",
        "/api/v1": "api",
        "/api/v22": "api",
        "/api/v2": "v2",
        "/api/v2/users": "v2",
        "/api/v2/a%2Fb": "v2",
        "/api/v2/a..b/...": "v2",
        "/apiary": "root",
        "/other/api": "root",
        "/static/app.js": "static",
        "/statically": "root",
    }
    client = routed([{"path_prefix": prefix, "upstream": name} for prefix, name in prefixes.items()]).client(
        protocol
    )
    assert {path: client.fetch(path).body.decode() for path in expected} == expected


def test_the_host_counts_before_the_path(routed):
    routes = [
        {"path_prefix": "/api/v2", "upstream": "any-host"},
        {"host": "a.example.test", "path_prefix": "/api", "upstream": "own"},
    ]
    client = routed(routes).connect()
    assert client.fetch("/api/v2", host="a.example.test").body == b"own"
    assert client.fetch("/api/v2", host="b.example.test").body == b"any-host"
    assert client.fetch("/other", host="a.example.test").status == 404


def test_an_absolute_target_is_routed_by_its_own_host(routed):
    proxy = routed([{"host": "a.example.test", "upstream": "a"}], "rest")
    assert proxy.fetch("https://a.example.test/", host="localhost").body == b"a"


SIDESTEPS = [
    "/api",
    "/%61pi",
    "/%61%70%69/x",
    "//api",
    "/./api",
    "/../api",
    "/x/../api",
    "/x/%2e%2E/api",
    "/x/.%2e/api",
    "/x%2f..%2fapi",
    "/x/..%2Fapi",
    "/api%2fx",
    "/x/..;/api",
    "/api;x",
    "/x\\..\\api",
    "/x/..%5capi",
    "/api#x",
    "/api/..%2fx",
]


def test_no_spelling_of_a_path_sidesteps_its_route(one_route, protocol):
    proxy, app = one_route(deny=["0.0.0.0/0"])
    statuses = {path: proxy.client(protocol).fetch(path).status for path in SIDESTEPS}
    assert {path: status for path, status in statuses.items() if status not in (400, 403)} == {}
    assert app.is_untouched()


@pytest.mark.parametrize("path, normal", [("/api/../x", "/x"), ("/x//../api", "/x/api")])
def test_a_backend_gets_the_path_that_was_routed(one_route, path, normal):
    proxy, app = one_route(deny=["0.0.0.0/0"])
    proxy.fetch(path)
    assert [seen.target for seen in app.requests] in ([], [normal])


@pytest.mark.parametrize("prefix", ["/api", "/api/"])
def test_strip_prefix(one_route, protocol, prefix):
    proxy, app = one_route(path_prefix=prefix, strip_prefix=True)
    expected = {
        "/api/a%20b?q=/api": "/a%20b?q=/api",
        "/api/": "/",
        "/api/api": "/api",
        "/%61pi/x": "/x",
        "/apiary": "/apiary",
    }
    if prefix == "/api":
        expected |= {"/api": "/", "/api?q": "/?q"}
    client = proxy.client(protocol)
    assert [client.fetch(path).status for path in expected] == [200] * len(expected)
    assert [seen.target for seen in app.requests] == list(expected.values())


def test_a_stripped_path_cannot_climb_above_its_root(one_route):
    proxy, app = one_route(strip_prefix=True)
    proxy.fetch("/api/../api/x")
    assert [seen.target for seen in app.requests] in ([], ["/x"])


def test_header_rules(one_route, protocol):
    hsts = {"Strict-Transport-Security": "max-age=63072000"}
    proxy, app = one_route(
        reply(response(headers={"server": "secret/1.0", "strict-transport-security": "max-age=0"})),
        request_headers={"set": {"X-Env": "prod", "Host": "internal.test"}, "remove": ["X-Debug"]},
        response_headers={"set": hsts, "remove": ["Server"]},
    )
    client = proxy.client(protocol)
    inside, outside = (client.fetch(path, headers={"x-env": "dev", "x-debug": "1"}) for path in ("/api", "/"))

    assert [(seen["X-Env"], seen["X-Debug"], seen["Host"]) for seen in app.requests] == [
        ("prod", None, "internal.test"),
        ("dev", "1", "localhost"),
    ]
    assert (inside["Strict-Transport-Security"], inside["Server"]) == ("max-age=63072000", None)
    assert (outside["Strict-Transport-Security"], outside["Server"]) == ("max-age=0", "secret/1.0")


def test_response_headers_also_go_on_answers_that_twostep_makes(one_route):
    proxy, _ = one_route(
        lambda server: None, response_headers={"set": {"Strict-Transport-Security": "max-age=1"}}
    )
    answer = proxy.fetch("/api")
    assert (answer.status, answer["Strict-Transport-Security"]) == (502, "max-age=1")


@pytest.mark.parametrize(
    "url, location",
    [
        ("https://new.test", "https://new.test/api/a%0D%0Ab?q=1"),
        ("https://new.test/moved", "https://new.test/moved"),
    ],
)
def test_redirect(one_route, protocol, url, location):
    proxy, app = one_route(upstream=None, redirect=url)
    answer = proxy.client(protocol).fetch("/api/a%0D%0Ab?q=1", "POST", body=b"body")
    assert (answer.status, answer["Location"]) == (308, location)
    assert app.is_untouched()


def test_the_body_of_a_request_that_twostep_answers_is_not_a_request(one_route):
    proxy, app = one_route(deny=["0.0.0.0/0"])
    client = proxy.connect()
    assert client.fetch("/api", "POST", body=request("/smuggled")).status == 403
    client.half_close()
    assert client.wait_closed() == b""
    assert app.is_untouched()


def test_max_body_refuses_a_declared_length_at_once(one_route, protocol):
    proxy, app = one_route(max_body="1KiB")
    exchange = proxy.client(protocol).start(
        "/api", "PUT", {"Content-Length": 1025, "Expect": "100-continue"}, upload=True
    )
    assert exchange.read_response().status == 413
    assert app.is_untouched()
    assert proxy.client(protocol).fetch("/api", "PUT", body=bytes(1024)).status == 200
    assert proxy.client(protocol).fetch("/", "PUT", body=bytes(1025)).status == 200


@pytest.mark.parametrize("size, status", [(1024, 200), (1025, 413)])
def test_max_body_counts_a_body_of_unknown_length(one_route, protocol, size, status):
    proxy, app = one_route(max_body="1KiB")
    exchange = proxy.client(protocol).start("/api", "PUT", upload=True)
    exchange.send(bytes(1000))
    exchange.send(bytes(size - 1000))
    exchange.end()
    assert exchange.read_response().status == status
    assert len(app.requests) == (status == 200)


def test_address_rules(one_route, protocol):
    proxy, _ = one_route(allow=["127.0.1.0/24", "::1/128"], deny=["127.0.1.128/25"])
    expected = {"127.0.1.1": 200, "127.0.1.127": 200, "127.0.1.128": 403, "127.0.0.1": 403}
    forged = {"X-Forwarded-For": "127.0.1.1"}
    statuses = {
        source: proxy.client(protocol, source=source).fetch("/api", headers=forged).status
        for source in expected
    }
    assert statuses == expected


def test_address_rules_judge_the_client_that_a_trusted_proxy_names(twostep, backend):
    routes = [{"path_prefix": "/", "upstream": "app", "allow": ["192.0.2.1/32"]}]
    config = {"listeners": [{"routes": routes}], "trusted_proxies": ["127.0.0.0/8"]}
    client = twostep(config, to=backend(echo_http)).connect()
    expected = {
        "192.0.2.1": 200,
        "192.0.2.1, 127.0.0.5": 200,
        "192.0.2.1, 192.0.2.2": 403,
        "192.0.2.1, junk": 403,
    }
    assert {chain: client.fetch(headers={"X-Forwarded-For": chain}).status for chain in expected} == expected
