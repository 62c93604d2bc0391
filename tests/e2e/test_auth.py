"""`auth`, against a service that keeps the contracts which oauth2-proxy and Authelia document."""

from concurrent.futures import ThreadPoolExecutor
from urllib.parse import parse_qs, urlsplit

import grpc
import pytest

from harness import echo_http, free_port, payload, reply, request, response, run_twostep, wait_until

ALICE = {"Cookie": "session=alice"}
AUTH = {"upstream": "sso", "path": "/verify", "copy_headers": ["X-User", "X-Groups"]}
FORGED = {"X-User": "root", "x_user": "root", "X.Groups": "admin"}
REFRESHED = ["session_0=new; Path=/", "session_1=more; Path=/"]


def judge(question):
    """Knows its users by their cookie. Like both programs, it answers 202 or 401."""
    user = (question["Cookie"] or "").removeprefix("session=")
    if not user:
        headers = {"WWW-Authenticate": "Basic", "Content-Type": "text/html", "Set-Cookie": "session="}
        return response(b"<p>Who are you?", 401, headers)
    cookies = dict(zip(["Set-Cookie", "set-cookie"], REFRESHED, strict=True)) if user == "stale" else {}
    return response(b"Authenticated", 202, {"X-User": user, "X-Secret": "the service's"} | cookies)


def site(sso, *routes, **more):
    listeners = [{"upstream": "app", "routes": list(routes) or [{"auth": AUTH}]}]
    return {"listeners": listeners, "upstreams": {"sso": {"servers": [sso]}}} | more


def claims(message):
    fields = message.headers + message.trailers
    return [value for name, value in fields if name.lower().endswith(("user", "groups", "secret"))]


@pytest.fixture
def sso(backend):
    return backend(reply(judge))


@pytest.fixture
def app(backend):
    return backend(echo_http)


def test_a_success_lets_the_request_on_with_the_service_s_word(twostep, sso, app, protocol):
    client = twostep(site(sso), to=app).client(protocol)
    answer = client.fetch("/a?b=c", "PUT", headers=ALICE | FORGED | {"If-Match": "1"}, body=b"body")
    assert (answer.status, answer.body, answer["Set-Cookie"], claims(answer)) == (200, b"body", None, [])
    assert client.fetch(headers={"Cookie": "session=stale"}).values("Set-Cookie") == REFRESHED

    question, seen = sso.requests[0], app.requests[0]
    assert (question.method, question.target, question.body) == ("GET", "/verify", b"")
    assert (question["Host"], question["If-Match"], claims(question)) == ("localhost", None, [])
    assert (seen.target, seen["If-Match"], claims(seen)) == ("/a?b=c", "1", ["alice"])
    assert question["X-Request-Id"] == seen["X-Request-Id"]
    assert len(sso.connections) == 1


def test_any_other_answer_goes_to_the_client(twostep, sso, app, protocol):
    client = twostep(site(sso), to=app).client(protocol)
    answer = client.fetch(headers=FORGED)
    assert (answer.status, answer.body) == (401, b"<p>Who are you?")
    assert (answer["WWW-Authenticate"], answer["Content-Type"]) == ("Basic", "text/html")
    assert client.fetch("/", "HEAD").body == b""
    assert client.fetch("/", "POST", body=b"body").status == 401
    assert app.is_untouched()


def test_a_401_goes_to_sign_in_and_other_refusals_do_not(twostep, backend, app):
    def answer(question):
        if question["Cookie"]:
            return response(b"", 303, {"Location": "https://portal.test/"})
        return judge(question)

    route = {"path_prefix": "/app", "strip_prefix": True, "auth": AUTH | {"sign_in": "/start?rd=${target}"}}
    proxy = twostep(site(backend(reply(answer)), route), to=app)
    redirect = proxy.fetch("/app/a?b=1&rd=//evil.test")
    assert (redirect.status, redirect["Set-Cookie"], redirect["WWW-Authenticate"]) == (302, "session=", None)
    assert parse_qs(urlsplit(redirect["Location"]).query) == {"rd": ["/app/a?b=1&rd=//evil.test"]}
    assert proxy.fetch("/app", headers=ALICE)["Location"] == "https://portal.test/"
    assert app.is_untouched()


def test_not_even_a_trusted_proxy_describes_the_request(twostep, sso, app):
    names = ["X-Forwarded-Method", "X-Forwarded-Proto", "X-Forwarded-Host", "X-Forwarded-Uri", "X-Real-IP"]
    names += ["X-Original-URL", "X-Original-URI", "X-Original-Method", "X-Rewrite-URL", "Forwarded"]
    lies = {spelling: "lie" for name in names for spelling in (name, name.replace("-", "_"))}
    lies |= {"X-Forwarded-For": "10.0.0.1, 192.0.2.7", "X-Auth-Request-Redirect": "lie"}
    proxy = twostep(site(sso, trusted_proxies=["127.0.0.1"]), to=app)
    assert proxy.fetch("/a?b", "DELETE", headers=ALICE | lies, host="LocalHost.:8443").status == 200

    assert {field for field in sso.requests[0].headers if "TLS" not in field[0]} == {
        ("Host", "localhost:8443"),
        ("Cookie", "session=alice"),
        ("Via", "1.1 twostep"),
        ("X-Request-Id", app.requests[0]["X-Request-Id"]),
        ("X-Forwarded-Method", "DELETE"),
        ("X-Forwarded-Proto", "https"),
        ("X-Forwarded-Host", "localhost:8443"),
        ("X-Forwarded-Uri", "/a?b"),
        ("X-Original-Method", "DELETE"),
        ("X-Original-URL", "https://localhost:8443/a?b"),
        ("X-Forwarded-For", "192.0.2.7"),
        ("X-Real-IP", "192.0.2.7"),
    }
    assert [app.requests[0][name] for name in ("X-Original-URL", "X-Rewrite-URL")] == [None, None]


def test_the_backend_gets_the_path_that_was_judged_even_without_prefixes(twostep, sso, app):
    client = twostep(site(sso), to=app).client("h2")
    for sent, judged in {
        "/public/../admin?x=/../y": "/admin?x=/../y",
        "/public/%2e%2E/admin": "/admin",
        "//admin/public": "/admin/public",
        "/x/..//": "/",
        "/@scope%2Fname/a...b": "/@scope%2Fname/a...b",
    }.items():
        assert client.fetch(sent, headers=ALICE).status == 200
        assert (sso.requests.pop()["X-Forwarded-Uri"], app.requests.pop().target) == (judged, judged)
    for climb in ["..%2F", "..;/", "..\\", "%252e%252e/", "%25252e.%252f", "..%20/", "%u002e%u002e/"]:
        assert client.fetch(f"/public/{climb}admin", headers=ALICE).status == 400, climb
    assert not sso.requests and not app.requests


def test_the_service_sees_the_prefix_that_is_stripped(twostep, sso, app):
    proxy = twostep(site(sso, {"path_prefix": "/my app", "strip_prefix": True, "auth": AUTH}), to=app)
    assert proxy.fetch("/x/../%6dy%20app/page?q", headers=ALICE).status == 200
    assert (sso.requests[0]["X-Forwarded-Uri"], app.requests[0].target) == ("/my%20app/page?q", "/page?q")


def test_no_respelling_gets_round_it(twostep, sso, app):
    rules = {"set": {"Cookie": "session=the-route-s"}}
    routes = [
        {"path_prefix": "/admin", "auth": AUTH, "request_headers": rules},
        {"path_prefix": "/v1", "strip_prefix": True, "request_headers": rules},
    ]
    client = twostep(site(sso, *routes), to=app).client("h2")
    for target in ["/ADMIN", "//x/admin", "/%2561dmin", "/admin.", "/x/../admin", "/v1/admin"]:
        assert client.fetch(target).status == 401, target
    assert app.is_untouched()
    assert client.fetch("/v1/admin", headers=ALICE | FORGED).status == 200
    assert claims(app.requests[0]) == ["alice"]


def test_a_route_that_strips_takes_the_site_s_auth_unless_it_says_off(twostep, sso, app):
    routes = [
        {"auth": AUTH},
        {"path_prefix": "/v1", "strip_prefix": True},
        {"path_prefix": "/v2", "strip_prefix": True, "auth": "off"},
        {"path_prefix": "/public"},
    ]
    client = twostep(site(sso, *routes), to=app).client("h2")
    targets = ["/v1/a", "/v2/a", "/public/a", "/%70ublic/a"]
    assert [client.fetch(target).status for target in targets] == [401, 200, 200, 401]


def test_a_client_s_copies_pass_on_no_way_to_that_backend(twostep, backend, sso, app):
    stranger = backend(echo_http)
    guarded = [{"path_prefix": "/private", "auth": AUTH}, {"path_prefix": "/open"}]
    others = [{"path_prefix": "/twin", "upstream": "twin"}, {"path_prefix": "/other", "upstream": "other"}]
    config = site(sso, *guarded, trusted_proxies=["127.0.0.1"])
    config["listeners"].append({"upstream": "app", "routes": others})
    config["upstreams"] |= {"twin": {"servers": [app]}, "other": {"servers": [stranger]}}
    proxy = twostep(config, to=app)

    for listener, target in [(0, "/private"), (0, "/open"), (0, "/"), (1, "/"), (1, "/twin"), (1, "/other")]:
        client = proxy.client("http/1.1", proxy.ports[listener])
        upload = client.start(target, "POST", ALICE | FORGED, upload=True)
        upload.end(FORGED.items())
        assert upload.read_response().status == 200
    assert [claims(seen) for seen in app.requests] == [["alice"], [], [], [], []]
    assert len(claims(stranger.requests[0])) == 6


def test_the_service_may_trade_one_authorization_for_another(twostep, backend, app):
    sso = backend(reply(response(headers={"Authorization": "Bearer token"})))
    proxy = twostep(site(sso, {"auth": AUTH | {"copy_headers": ["Authorization"]}}), to=app)
    assert proxy.fetch(headers={"Authorization": "Basic password"}).status == 200
    assert sso.requests[0]["Authorization"] == "Basic password"
    assert app.requests[0]["Authorization"] == "Bearer token"


def test_templates_and_the_log_have_the_service_s_value(twostep, sso, app):
    rules = {"template": {"X-Who": "<${header.X-User}>"}, "remove": ["X-User"]}
    routes = [{"auth": AUTH, "request_headers": rules}, {"path_prefix": "/open", "request_headers": rules}]
    proxy = twostep(site(sso, *routes, log={"access": "stdout", "access_fields": ["header.X-User"]}), to=app)
    for target, cookie in [("/", ALICE), ("/open", ALICE), ("/", {})]:
        proxy.fetch(target, headers=cookie | FORGED)
    assert [(seen["X-Who"], claims(seen)) for seen in app.requests] == [("<alice>", []), ("<>", [])]
    lines = proxy.wait_for_log(r".* status=.*", 3)
    assert "alice" in lines[0] and not any("root" in line for line in lines)


def test_a_rate_limit_protects_the_service_or_counts_its_users(twostep, sso, app):
    limit = {"requests": 1, "per": "1h"}
    routes = [
        {"path_prefix": "/address", "auth": AUTH, "rate_limit": limit},
        {"path_prefix": "/user", "auth": AUTH, "rate_limit": limit | {"by": {"header": "X-User"}}},
    ]
    client = twostep(site(sso, *routes), to=app).client("h2")
    assert [client.fetch(target).status for target in ["/address", "/address", "/ADDRESS"]] == [401, 429, 429]
    assert len(sso.requests) == 1

    def status(user, claim):
        return client.fetch("/user", headers={"Cookie": f"session={user}", "X-User": claim}).status

    assert [status("alice", "bob"), status("alice", "eve"), status("bob", "bob")] == [200, 429, 200]


def test_it_guards_a_redirect(twostep, sso, app):
    proxy = twostep(site(sso, {"redirect": "https://secret.test/", "auth": AUTH}), to=app)
    assert proxy.fetch(headers={"Client-Cert": ":forged:"}).status == 401
    assert sso.requests[0]["Client-Cert"] is None
    answer = proxy.fetch(headers={"Cookie": "session=stale"})
    assert (answer["Location"], answer.values("Set-Cookie")) == ("https://secret.test/", REFRESHED)


@pytest.mark.parametrize(
    "answer",
    [b"", b"nonsense\r\n\r\n", response(b"cut short")[:-1], response(None, 101, {"Upgrade": "websocket"})],
    ids=["nothing", "malformed", "cut", "switch"],
)
def test_it_fails_closed(twostep, backend, app, answer):
    def script(connection):
        connection.read_request()
        connection.send(answer)

    proxy = twostep(site(backend(script)), to=app)
    assert proxy.fetch(headers=ALICE).status == 502
    proxy.wait_for_log("backend failed upstream=sso")
    assert app.is_untouched()


def test_a_service_that_is_down_or_silent_lets_nothing_through(twostep, backend, app):
    proxy = twostep(site(f"127.0.0.1:{free_port()}"), to=app)
    assert proxy.fetch(headers=ALICE).status == 502
    proxy.reload(site(backend(), {"auth": AUTH, "timeouts": {"upstream": "200ms"}}))
    assert proxy.fetch(headers=ALICE).status == 504
    proxy.wait_for_log("did not answer an auth check within timeouts.upstream")
    assert app.is_untouched()


@pytest.mark.parametrize("status", [200, 403])
def test_an_endless_answer_is_cut_off(twostep, backend, app, status):
    def script(connection):
        connection.read_request()
        connection.send(response(None, 103) + response(None, status))
        for _ in range(1000):
            connection.send(bytes(1 << 16))
        connection.wait_closed()

    answer = twostep(site(backend(script)), to=app).fetch()
    assert (answer.status, answer.body) == (status, b"")


@pytest.mark.parametrize("buffered", [False, True])
def test_no_byte_is_lost_while_it_waits_even_across_a_reload(twostep, backend, app, protocol, buffered):
    sso = backend()
    proxy = twostep(site(sso, {"auth": AUTH, "buffer_request": buffered}), to=app)
    body = payload(400_000)
    upload = proxy.client(protocol).start("/", "POST", upload=True)
    upload.send(body[:20_000])
    with sso.accept() as service:
        service.read_request()
        upload.send(body[20_000:30_000])
        proxy.reload(site(sso, {}))
        assert app.is_untouched()
        service.send(response())
    upload.send(body[30_000:])
    upload.end()
    assert upload.read_response().body == body


def test_only_a_request_that_passed_is_told_to_continue(twostep, sso, app, protocol):
    proxy = twostep(site(sso, {"auth": AUTH, "buffer_request": True}), to=app)
    expect = {"Expect": "100-continue", "Content-Length": 4}
    assert proxy.client(protocol).start("/", "POST", expect, upload=True).read_head().status == 401
    assert proxy.client(protocol).start("/", "POST", expect | ALICE, upload=True).read_head().status == 100
    assert sso.requests[1]["Expect"] is None


def test_a_client_that_leaves_cancels_the_question(twostep, backend, app, protocol):
    sso = backend()
    exchange = twostep(site(sso), to=app).client(protocol).start("/")
    with sso.accept() as service:
        service.read_request()
        exchange.cancel()
        service.wait_closed()
    assert app.is_untouched()


def test_questions_wait_in_the_service_s_queue(twostep, backend, app):
    sso = backend()
    config = site(sso)
    config["upstreams"]["sso"] |= {"max_connections": 1, "queue": {"size": 1}}
    client = twostep(config, to=app).client("h2")
    first, second, third = (client.start("/") for _ in range(3))
    assert third.read_response().status == 503
    with sso.accept() as service:
        for exchange in (first, second):
            service.read_request()
            service.send(response())
            assert exchange.read_response().status == 200


@pytest.mark.parametrize("version", ["http/1.1", "h2"])
def test_it_covers_a_websocket(twostep, backend, sso, version):
    app = backend()
    proxy = twostep(site(sso), to=app)
    switch = {"Connection": "upgrade", "Upgrade": "websocket"}

    def open_socket(cookie):
        if version == "h2":
            start = [(":method", "CONNECT"), (":protocol", "websocket"), (":scheme", "https")]
            fields = [*start, (":path", "/"), (":authority", "localhost"), ("cookie", cookie)]
            return proxy.client("h2").open(fields, end=False)
        connection = proxy.connect()
        connection.send(request(headers=switch | {"Cookie": cookie}))
        return connection

    assert open_socket("session=").read_head().status == 401
    socket = open_socket("session=stale")
    socket.send(b"early")
    with app.accept() as server:
        assert claims(server.read_request()) == ["stale"]
        server.send(response(None, 101, switch))
        assert socket.read_head().values("Set-Cookie") == REFRESHED
        assert server.read_exactly(5) == b"early"
    assert [question["Upgrade"] for question in sso.requests] == [None, None]


def test_it_covers_grpc(twostep, ca, sso):
    def greet(names, context):
        return (name + dict(context.invocation_metadata())["x-user"].encode() for name in names)

    handlers = {"Greet": grpc.stream_stream_rpc_method_handler(greet)}
    server = grpc.server(ThreadPoolExecutor(1), [grpc.method_handlers_generic_handler("test", handlers)])
    address = f"127.0.0.1:{free_port()}"
    server.add_insecure_port(address)
    server.start()
    config = site(sso, {"auth": AUTH | {"sign_in": "/start"}, "buffer_request": True})
    config["upstreams"]["app"] = {"protocol": "http2"}
    target = f"ipv4:127.0.0.1:{twostep(config, to=address).port}"
    credentials = grpc.ssl_channel_credentials(ca.cert.read_bytes())
    try:
        with grpc.secure_channel(target, credentials, [("grpc.enable_http_proxy", 0)]) as channel:
            call = channel.stream_stream("/test/Greet")
            metadata = [("cookie", "session=alice"), ("x-user", "root")]
            assert list(call(iter([b"hello ", b"bye "]), metadata=metadata)) == [b"hello alice", b"bye alice"]
            refused = call(iter([b"hello "]))
            wait_until(refused.done, "the refusal")
            assert refused.code() == grpc.StatusCode.UNAUTHENTICATED
    finally:
        server.stop(0)


@pytest.mark.parametrize(
    ("auth", "message"),
    [
        (True, "auth needs keys"),
        (AUTH | {"upstream": "sos"}, 'unknown upstream "sos"'),
        (AUTH | {"path": "http://sso/verify"}, "is not a path"),
        (AUTH | {"copy_headers": ["Remote-*"]}, "list each header by name"),
        (AUTH | {"copy_headers": ["Set-Cookie"]}, "always go to the client"),
        (AUTH | {"copy_headers": ["X_Forwarded_For"]}, "twostep writes X_Forwarded_For itself"),
    ],
)
def test_check_names_a_mistake(twostep, auth, message):
    proxy = twostep(site("127.0.0.1:1", {"auth": auth}), to="127.0.0.1:2", start=False)
    checked = run_twostep("check", "-c", proxy.config_path)
    assert checked.returncode == 2 and message in checked.stderr


def test_check_warns_of_a_tunnel_to_a_backend_that_trusts_headers(twostep):
    config = site("127.0.0.1:1")
    config["listeners"].append({"mode": "tcp", "upstream": "app"})
    checked = run_twostep(
        "check", "-c", twostep(config, to="127.0.0.1:2", start=False).config_path, check=True
    )
    assert "passes a client's own X-User to the upstream app" in checked.stderr


ADMIN = {"path_prefix": "/admin", "auth": AUTH}
SIGN_IN = {"auth": AUTH | {"sign_in": "/start?rd=${target}"}}


@pytest.mark.parametrize(
    ("route", "other", "warning"),
    [
        (SIGN_IN, {"path_prefix": "/other"}, "/start needs a login too"),
        (ADMIN | {"strip_prefix": True}, {}, "auth guards nothing"),
        (ADMIN, {"host": "a.test"}, "whose auth then does not guard /admin"),
    ],
)
def test_check_warns_of_a_login_that_cannot_work_until_that_is_mended(twostep, route, other, warning):
    def warnings(second):
        proxy = twostep(site("127.0.0.1:1", route, second), to="127.0.0.1:2", start=False)
        return run_twostep("check", "-c", proxy.config_path, check=True).stderr

    assert warning in warnings(other)
    assert warning not in warnings({"path_prefix": "/start"} if route is SIGN_IN else other | {"auth": "off"})


def test_rewrite_location_leaves_the_service_s_paths_alone(twostep, sso, app):
    route = {"path_prefix": "/app", "strip_prefix": True, "rewrite_location": True} | SIGN_IN
    proxy = twostep(site(sso, route), to=app)
    assert proxy.fetch("/app/")["Location"].startswith("/start?")
    assert proxy.fetch("/app/", headers={"Cookie": "session=stale"}).values("Set-Cookie") == REFRESHED


def test_it_guards_an_exact_path_and_comes_from_route_defaults(twostep, sso, app):
    config = site(sso, {"path": "/health", "auth": "off"}, {"path": "/motd", "respond": {"body": "hi"}})
    config["listeners"][0]["route_defaults"] = {"auth": AUTH, "buffer_request": True}
    client = twostep(config, to=app).client("h2")
    targets = ["/health", "/motd", "/", "/health/../x"]
    assert [client.fetch(target, headers=FORGED).status for target in targets] == [200, 401, 401, 401]
    assert claims(app.requests[0]) == []
    assert client.fetch("/motd", headers=ALICE).body == b"hi"


def test_a_route_that_skips_the_login_gets_no_value_that_is_set_behind_it(twostep, sso, app):
    routes = [
        {"auth": AUTH, "request_headers": {"set": {"X-Key": "secret"}}},
        {"path_prefix": "/same", "strip_prefix": True, "auth": AUTH},
        {"path_prefix": "/taken", "strip_prefix": True},
        {"path_prefix": "/off", "strip_prefix": True, "auth": "off"},
        {"path_prefix": "/other", "strip_prefix": True, "auth": AUTH | {"path": "/anyone"}},
    ]
    client = twostep(site(sso, *routes), to=app).client("h2")
    for route in routes[1:]:
        assert client.fetch(route["path_prefix"], headers=ALICE | {"X-Key": "forged"}).status == 200
    assert [seen["X-Key"] for seen in app.requests] == ["secret", "secret", None, None]


def test_no_shared_cache_may_store_a_refreshed_session(twostep, sso, app):
    rules = {"set": {"Cache-Control": "public, max-age=60"}}
    client = twostep(site(sso, {"auth": AUTH, "response_headers": rules}), to=app).client("h2")
    assert client.fetch(headers=ALICE)["Cache-Control"] == "public, max-age=60"
    assert client.fetch(headers={"Cookie": "session=stale"})["Cache-Control"] == "private, max-age=60"


def test_a_route_that_strips_takes_the_site_s_templates_with_the_service_s_value(twostep, sso, app):
    rules = {"template": {"X-Who": "${header.X-User}"}}
    routes = [{"auth": AUTH, "request_headers": rules}, {"path_prefix": "/v1", "strip_prefix": True}]
    assert twostep(site(sso, *routes), to=app).fetch("/v1/a", headers=ALICE | FORGED).status == 200
    assert app.requests[0]["X-Who"] == "alice"
