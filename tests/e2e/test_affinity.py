"""A client stays at one server, on every instance."""

from collections import Counter

import pytest

from harness import named, proxy_header, reply, response

COOKIE = {"cookie": "route"}


def sticky(affinity, **keys):
    return {"upstreams": {"app": {"affinity": affinity} | keys}}


def visit(client, cookie=None, target="/"):
    """The server's name, and any cookie that was set."""
    answer = client.fetch(target, headers={"Cookie": f"theme=dark; {cookie}"} if cookie else {})
    return answer.body.decode(), answer["Set-Cookie"] and answer["Set-Cookie"].split(";")[0]


@pytest.fixture
def servers(backend):
    return {name: backend(named(name)) for name in "abc"}


def test_a_cookie_is_set_once_and_holds_on_another_instance(twostep, servers, protocol):
    first = twostep(sticky(COOKIE), to=list(servers.values())).client(protocol)
    second = twostep(sticky(COOKIE), to=list(reversed(servers.values()))).client(protocol)
    visits = [visit(first) for _ in range(6)]
    assert Counter(name for name, _ in visits) == {"a": 2, "b": 2, "c": 2}
    assert len({cookie for _, cookie in visits}) == 6
    for name, cookie in visits:
        assert visit(first, cookie) == visit(second, cookie) == (name, None)


def test_the_cookie_is_guarded_and_no_shared_cache_keeps_it(twostep, backend):
    app = backend(reply(response(headers={"Cache-Control": "public, max-age=60", "Set-Cookie": "own=1"})))
    client = twostep(sticky(COOKIE), to=app).connect()
    answer = client.fetch(headers={"Cookie": "route=forged"})
    own, cookie = answer.values("Set-Cookie")
    assert own == "own=1" and {"Secure", "HttpOnly", "Path=/"} <= set(cookie.split("; "))
    assert answer["Cache-Control"] == "private, max-age=60"
    assert client.fetch(headers={"Cookie": cookie.split(";")[0]})["Cache-Control"] == "public, max-age=60"


def test_the_cookie_follows_a_client_whose_server_fails(twostep, servers):
    client = twostep(sticky(COOKIE), to=list(servers.values())).connect()
    name, cookie = visit(client)
    servers[name].stop()
    other, moved = visit(client, cookie)
    assert other in servers.keys() - {name} and moved
    assert visit(client, cookie)[0] == other  # As for a request that was sent meanwhile.
    assert visit(client, moved) == (other, None)


def test_a_drained_server_keeps_its_clients_and_a_new_one_takes_none(twostep, servers, tmp_path):
    (tmp_path / "secret").write_text("0123456789abcdef\r\n")
    config = sticky(COOKIE | {"secret_file": tmp_path / "secret"})
    proxy = twostep(config, to=servers["a"])
    cookies = [visit(proxy)[1] for _ in range(8)]
    proxy.reload(config, to=[servers["b"], {"address": servers["a"], "weight": 0}])
    assert {visit(proxy, cookie) for cookie in cookies} == {("a", None)}
    assert {visit(proxy)[0] for _ in range(4)} == {"b"}


def test_upstreams_share_a_cookie_name(twostep, servers):
    upstream = {"servers": list(servers.values()), "affinity": COOKIE}
    routes = [{"path_prefix": "/api", "upstream": "api"}]
    config = {
        "listeners": [{"upstream": "app", "routes": routes}],
        "upstreams": {"app": upstream, "api": upstream},
    }
    client = twostep(config).connect()
    visit(client)
    site, cookie = visit(client)
    api, cookie = visit(client, cookie, "/api")
    assert site != api
    assert [visit(client, cookie, target) for target in ("/", "/api")] == [(site, None), (api, None)]


def test_a_websocket_gets_the_cookie(twostep, backend):
    upgrade = {"Connection": "Upgrade", "Upgrade": "websocket"}
    app = backend(reply(response(None, 101, upgrade)))
    answer = twostep(sticky(COOKIE), to=app).fetch(headers=upgrade)
    assert answer.status == 101 and answer["Set-Cookie"].startswith("route=")


@pytest.mark.parametrize(
    ("affinity", "header"), [("address", "X-Forwarded-For"), ({"header": "X-Tenant"}, "X-Tenant")]
)
def test_removing_a_server_moves_only_its_clients(twostep, servers, affinity, header):
    def places():
        client = proxy.connect()
        return [client.fetch(headers={header: f"192.0.2.{i}"}).body for i in range(60)]

    config = sticky(affinity) | {"trusted_proxies": ["127.0.0.1"], "workers": 2}
    proxy = twostep(config, to=list(servers.values()))
    before = places()
    assert set(before) == {b"a", b"b", b"c"} and places() == before
    proxy.reload(config, to=[servers["c"], servers["a"]])
    assert all(new == old or old == b"b" != new for old, new in zip(before, places(), strict=True))


def test_requests_without_the_header_are_balanced(twostep, servers):
    client = twostep(sticky({"header": "X-Tenant"}), to=list(servers.values())).connect()
    assert {visit(client) for _ in range(3)} == {(name, None) for name in servers}


def test_tcp_mode_goes_by_address(twostep, servers):
    listener = {"mode": "tcp", "upstream": "app", "proxy_protocol": {"from": ["127.0.0.1"]}}
    proxy = twostep(sticky("address") | {"listeners": [listener]}, to=list(servers.values()))

    def places():
        return [proxy.connect(preface=proxy_header(f"192.0.2.{i}")).fetch().body for i in range(16)]

    before = places()
    assert len(set(before)) > 1 and places() == before
    proxy.reload(sticky(COOKIE) | {"listeners": [listener]})
    proxy.wait_for_log("tcp mode sees no cookie")


def test_a_client_waits_for_its_own_server_though_another_is_free(twostep, backend):
    own, other = backend(), backend()
    proxy = twostep(sticky(COOKIE, max_connections=1), to=[own, other])
    first = proxy.client("http/1.1").start()
    server = own.accept()
    server.read_request()
    server.send(b"HTTP/1.1 200 OK\r\nContent-Length: 1\r\n\r\n")
    cookie = first.read_head()["Set-Cookie"].split(";")[0]
    proxy.client("http/1.1").start("/second", headers={"Cookie": cookie})
    proxy.wait_for_metric("twostep_backend_queue_length", 1)
    server.send(b"x")
    assert server.read_request().target == "/second" and other.is_untouched()
