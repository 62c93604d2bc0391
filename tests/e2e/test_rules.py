"""A route's rules hold however a backend reads a path or a header's name."""

import socket

import pytest

from harness import Connection, TlsConnection, chunk, client_context, echo_http, named, response

STAFF = "127.0.0.9"
PROXY = "127.0.0.7"
ADMIN = {"path_prefix": "/admin", "allow": [STAFF]}
V1 = {"path_prefix": "/v1", "strip_prefix": True}


@pytest.fixture
def site(twostep, backend):
    """`site(*routes, **top)` gives a proxy and the backend of `app` and `alias`. `other` has its own."""

    def start(*routes, script=echo_http, **top):
        app = backend(script)
        upstreams = {"alias": {"servers": [app]}, "other": {"servers": [backend(named("other"))]}}
        listener = {"upstream": "app", "routes": routes}
        return twostep({"listeners": [listener], "upstreams": upstreams} | top, to=app), app

    return start


def statuses(client, *targets, **options):
    return [client.fetch(target, **options).status for target in targets]


@pytest.mark.parametrize(
    "target",
    [
        "/ADMIN/users",
        "//x/admin/users",
        "/admin./users",
        "/admin%20",
        "/%2561dmin",
        "/v1/admin",
        "/v1//x/Admin",
    ],
)
def test_a_respelt_path_is_for_those_whom_the_rule_allows(site, protocol, target):
    proxy, app = site(ADMIN, V1)
    assert proxy.client(protocol).fetch(target).status == 403
    assert app.is_untouched()
    assert proxy.client(protocol, source=STAFF).fetch(target).status == 200
    assert app.requests[0].target == target.removeprefix("/v1")


def test_paths_that_no_rule_could_touch_pass_as_they_came(site):
    proxy, app = site(ADMIN, {"path_prefix": "/docs"})
    targets = [
        "/DOCS/a.",
        "//x/y",
        "/administrator",
        "/a/admin",
        "/a%2525/b%20",
        "/a/%252e%252e/b",
        "/?/admin",
    ]
    assert set(statuses(proxy.connect(), *targets)) == {200}
    assert [seen.target for seen in app.requests] == targets


def test_an_open_route_is_no_way_into_the_guarded_site_around_it(site):
    proxy, _ = site({"allow": [STAFF]}, {"path_prefix": "/public"})
    client = proxy.connect()
    assert set(statuses(client, "/public", "/public/A%20b.", "/public/a/%252e%252e/b")) == {200}
    assert set(statuses(client, "/%70ublic", "//public/x", "/public/%252e%252e/x", "/public/..%20/x")) == {
        403
    }


@pytest.mark.parametrize("upstream, status", [("app", 403), ("alias", 403), ("other", 200)])
def test_stripping_matters_where_the_backend_is_shared(site, upstream, status):
    proxy, _ = site(ADMIN, V1 | {"upstream": upstream})
    assert statuses(proxy.connect(), "/v1/admin/users", "/v1/users") == [status, 200]


def test_a_stripping_route_inherits_the_rules_of_the_whole_site_unless_it_has_its_own(site):
    whole = {
        "allow": [STAFF],
        "max_body": "4B",
        "request_headers": {"set": {"X-Key": "1"}, "remove": ["X-User"]},
    }
    own = {"path_prefix": "/v2", "strip_prefix": True, "allow": "all", "max_body": "8B"}
    proxy, app = site(whole, V1, own)
    forged = {"X-Key": "forged", "X-User": "forged"}
    assert statuses(proxy.connect(), "/v1/x", "/v2/x", headers=forged) == [403, 200]
    assert proxy.connect(source=STAFF).fetch("/v1/x", headers=forged).status == 200
    assert [(seen["X-Key"], seen["X-User"]) for seen in app.requests] == [(None, None), ("1", None)]
    assert statuses(proxy.connect(source=STAFF), "/v2/x", "/v1/x", method="PUT", body=bytes(6)) == [200, 413]


def test_its_own_allow_lifts_neither_the_sites_deny_nor_twosteps_headers(site):
    whole = {"allow": [STAFF], "deny": [PROXY], "request_headers": {"set": {"X-Forwarded-Proto": "wss"}}}
    proxy, app = site(whole, V1 | {"allow": "all"})
    assert [proxy.connect(source=source).fetch("/v1/x").status for source in (PROXY, None)] == [403, 200]
    assert app.requests[0]["X-Forwarded-Proto"] == "https"


@pytest.mark.parametrize("target", ["/API/x", "//x/api", "/v1/api"])
def test_max_body_holds_under_every_reading(site, protocol, target):
    proxy, _ = site({"path_prefix": "/api", "max_body": "1KiB"}, V1)
    assert proxy.client(protocol).fetch(target, "PUT", body=bytes(1024)).status == 200
    assert proxy.client(protocol).fetch(target, "PUT", body=bytes(1025)).status == 413
    exchange = proxy.client(protocol).start(target, "PUT", upload=True)
    exchange.send(bytes(1025))
    assert exchange.read_response().status == 413


@pytest.mark.parametrize("target", ["/API/x", "//x/api", "/v1/api"])
def test_header_rules_hold_under_every_reading(site, target):
    proxy, app = site({"path_prefix": "/api", "request_headers": {"remove": ["X-User"]}}, V1)
    assert proxy.fetch(target, headers={"X-User": "forged"}).status == 200
    assert app.requests[0]["X-User"] is None

    proxy, app = site({"path_prefix": "/api", "request_headers": {"set": {"X-Role": "guest"}}}, V1)
    assert proxy.fetch(target, headers={"X-Role": "forged"}).status == 400
    assert app.is_untouched()


def test_a_value_for_one_backend_is_neither_shown_to_another_nor_forged(site):
    proxy, app = site(
        {"path_prefix": "/api", "upstream": "other", "request_headers": {"set": {"X-Key": "1"}}}
    )
    assert proxy.fetch("/API", headers={"X-Key": "forged"}).status == 200
    assert app.requests[0]["X-Key"] is None


def test_request_rules_cover_every_spelling_of_a_name_in_heads_and_trailers(site, protocol):
    proxy, app = site({"request_headers": {"remove": ["X-User"], "set": {"X-Role": "guest"}}})
    forged = dict.fromkeys(["x_user", "x~role", "client~cert", "x!real!ip", "transfer_encoding"], "forged")
    exchange = proxy.client(protocol).start("/", "POST", forged | {"x_other": "kept"}, upload=True)
    exchange.end(list(forged.items()))
    assert exchange.read_response().status == 200
    (seen,) = app.requests
    assert [name for name, value in seen.headers + seen.trailers if value == "forged"] == []
    assert (seen["X-Role"], seen["x_other"]) == ("guest", "kept")


def test_rules_that_spell_out_twins_keep_their_meaning(site):
    rules = {"remove": ["X_Forwarded_For", "X_Role"], "set": {"X-Role": "a", "X.Role": "b"}}
    proxy, app = site({"request_headers": rules})
    proxy.fetch(headers={"X_Role": "forged"})
    names = ["X-Forwarded-For", "X-Role", "X.Role", "X_Role"]
    assert [app.requests[0][name] for name in names] == ["127.0.0.1", "a", "b", None]


def test_rules_fold_a_trusted_proxys_other_forwarding_headers(site):
    proxy, app = site({"request_headers": {"remove": ["X_Forwarded_User"]}}, trusted_proxies=[PROXY])
    proxy.connect(source=PROXY).fetch(headers={"X-Forwarded-User": "root"})
    assert app.requests[0]["X-Forwarded-User"] is None


def test_response_rules_cover_interim_responses_and_trailers(site, protocol):
    leaks = {"X-Debug": "leak", "X_Debug": "leak", "Server": "leak", "Link": "kept"}
    trailers = "".join(f"{name}: {value}\r\n" for name, value in leaks.items()).encode()

    def script(server):
        server.read_request()
        server.send(
            response(None, 103, leaks) + response(None, 200, leaks | {"Transfer-Encoding": "chunked"})
        )
        server.send(chunk(b"body") + b"0\r\n" + trailers + b"\r\n")

    proxy, _ = site({"response_headers": {"remove": ["X-Debug"], "set": {"Server": "ours"}}}, script=script)
    exchange = proxy.client(protocol).start(headers={"TE": "trailers"})
    hints, final = exchange.read_response(), exchange.read_response()
    for fields in (hints.headers, final.headers, final.trailers):
        assert [value for _, value in fields if value in leaks.values()] == ["kept"]
    assert final["Server"] == "ours"


def test_a_trusted_proxy_is_believed_only_in_the_usual_spelling(site):
    proxy, app = site(trusted_proxies=[PROXY])
    twins = dict.fromkeys(["X_Forwarded_For", "X-Forwarded_Host", "X_Real_IP", "X.Request.Id"], "forged")
    proxy.connect(source=PROXY).fetch(headers=twins | {"X-Forwarded-For": "203.0.113.9"})
    assert "forged" not in dict(app.requests[0].headers).values()
    assert app.requests[0]["X-Forwarded-For"] == f"203.0.113.9, {PROXY}"


@pytest.mark.parametrize(
    "name, value, client",
    [
        ("Forwarded", "for=203.0.113.9", "203.0.113.9"),
        ("Forwarded", f'for={PROXY}, proto=https;For="[2001:db8::1]:80";by=x', "2001:db8::1"),
        ("Forwarded", f'for={PROXY};x=", for=203.0.113.9', "203.0.113.9"),
        ("Forwarded", f'for=203.0.113.9;host="a,for={PROXY};\\";for={PROXY}"', "203.0.113.9"),
        ("Forwarded", f"for=203.0.113.9, for={PROXY}", "203.0.113.9"),
        ("Forwarded", "for=_hidden", "unknown"),
        ("Forwarded", "proto=https", "unknown"),
        ("X-Real-IP", "203.0.113.9", "203.0.113.9"),
        ("CF-Connecting-IP", "203.0.113.9", "203.0.113.9"),
    ],
)
def test_the_named_header_alone_identifies_the_client(site, name, value, client):
    proxy, app = site(ADMIN | {"allow": [PROXY]}, trusted_proxies=[PROXY], client_address_header=name)
    others = {other: PROXY for other in ("X-Forwarded-For", "Forwarded", "X-Real-IP") if other != name}
    relayed = others | {name: value}
    assert statuses(proxy.connect(source=PROXY), "/admin", "/", headers=relayed) == [403, 200]
    assert proxy.connect(source=PROXY).fetch("/admin").status == 200
    assert proxy.fetch(headers=relayed).status == 200

    through, _, direct = app.requests
    assert {key: through[key] for key in relayed if through[key]} == {
        name: value,
        "X-Forwarded-For": f"{client}, {PROXY}",
    }
    assert {key: direct[key] for key in relayed if direct[key]} == {"X-Forwarded-For": "127.0.0.1"}


@pytest.mark.parametrize(
    "key, everyone, status", [("deny", "all", 403), ("deny", ["all"], 403), ("allow", "all", 200)]
)
def test_all_stands_for_both_families_and_for_unknown_clients(twostep, backend, ca, key, everyone, status):
    config = f"""
    listeners: [{{address: ":$port", routes: [{{upstream: app, {key}: {everyone}}}]}}]
    upstreams: {{app: {{servers: ["$backend"]}}}}
    tls: {{certificates: [{{cert: $cert, key: $key}}]}}
    trusted_proxies: [{PROXY}]
    """
    proxy = twostep(config, to=backend(echo_http))
    assert proxy.fetch().status == status
    assert proxy.connect(source=PROXY).fetch(headers={"X-Forwarded-For": "unknown"}).status == status
    try:
        plain = Connection(socket.create_connection(("::1", proxy.port)))
    except OSError:
        pytest.skip("this machine has no IPv6 loopback")
    with TlsConnection(plain.socket, client_context(ca.cert), "localhost") as client:
        assert client.fetch().status == status


def test_a_url_in_a_local_redirects_query_does_not_make_it_a_whole_site(site):
    proxy, _ = site({"path_prefix": "/old", "redirect": "/login?next=https://app.test"})
    assert proxy.fetch("/old/page")["Location"] == "/login?next=https://app.test"
