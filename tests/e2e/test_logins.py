"""NTLM and Negotiate log in a connection, which must then serve no other client."""

import contextlib
import time

import pytest

from harness import Http2, response, wait_until

PROXY = "127.0.0.7"


class Logins:
    """One connection's side of a login in two steps, as IIS keeps it."""

    def __init__(self):
        self.challenged, self.user = False, None

    def answer(self, seen):
        token = (seen["Authorization"] or " ").partition(" ")[2]
        if token == "hello":
            self.challenged, self.user = True, None
        elif token and self.challenged:
            self.user = token
        return (200, self.user.encode()) if self.user else (401, b"nobody")


def over_http1(connection):
    state = Logins()
    while True:
        status, body = state.answer(connection.read_request())
        connection.send(response(body, status))


def over_http2(connection):
    state, server = Logins(), Http2(connection, server=True)
    while True:
        stream = server.accept()
        status, body = state.answer(stream.read_request())
        stream.send_head([(":status", str(status))])
        stream.send(body)
        stream.end()


@pytest.fixture(params=["http1", "http2"])
def site(request, twostep, backend):
    """A proxy, and the two servers behind it."""
    servers = [backend({"http1": over_http1, "http2": over_http2}[request.param]) for _ in range(2)]
    config = {"upstreams": {"app": {"protocol": request.param}}, "trusted_proxies": [PROXY]}
    return twostep(config, to=servers), servers


def log_in(client, user, scheme="NTLM"):
    assert client.fetch(headers={"Authorization": f"{scheme} hello"}).status == 401
    return client.fetch(headers={"Authorization": f"{scheme} {user}"}).body


def users_seen(client):
    return {client.fetch().body for _ in range(6)}


def open_connections(servers):
    return sum(connection.socket.fileno() >= 0 for server in servers for connection in server.connections)


@pytest.mark.parametrize("scheme", ["NTLM", "Negotiate", "nEGO2"])
def test_a_login_serves_its_client_and_no_other(site, protocol, scheme):
    proxy, _ = site
    first, second, anonymous = (proxy.client(protocol) for _ in range(3))
    assert users_seen(anonymous) == {b"nobody"}
    assert (log_in(first, "first", scheme), log_in(second, "second", scheme)) == (b"first", b"second")
    assert [users_seen(client) for client in (anonymous, first, second)] == [
        {b"nobody"},
        {b"first"},
        {b"second"},
    ]


def test_only_a_request_that_relies_on_a_login_takes_an_old_connection(site):
    proxy, servers = site
    client, counts = proxy.connect(), []
    for credentials, user in [
        ("hello", b"nobody"),
        ("first", b"first"),
        (None, b"first"),
        ("hello", b"nobody"),
    ]:
        time.sleep(1.1 if counts else 0)
        headers = {"Authorization": f"Negotiate {credentials}"} if credentials else {}
        assert client.fetch("/", "POST", headers=headers).body == user
        counts.append(sum(len(server.connections) for server in servers))
    assert counts == [1, 1, 1, 2]


def test_a_login_ends_with_its_client(site):
    proxy, servers = site
    with contextlib.closing(proxy.connect()) as client:
        assert log_in(client, "first") == b"first"
        assert open_connections(servers) == 1
    wait_until(lambda: open_connections(servers) == 0, "the logged-in connection to close", timeout=10)
    assert users_seen(proxy.connect()) == {b"nobody"}


def test_a_login_through_a_trusted_proxy_is_never_reused(site):
    proxy, servers = site
    relay = proxy.connect(source=PROXY)
    for _ in range(2):
        assert log_in(relay, "first") == b"nobody"
    assert sum(len(server.connections) for server in servers) == 4
    wait_until(lambda: open_connections(servers) == 0, "the connections to close", timeout=10)


def test_other_credentials_share_connections(site):
    proxy, servers = site
    for _ in range(6):
        proxy.fetch(headers={"Authorization": "Bearer token"})
    assert [len(server.connections) for server in servers] == [1, 1]
