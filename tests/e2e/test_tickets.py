"""Resumption across workers, reloads and a fleet, and the `ticket-key` command."""

import signal
import time

import pytest

from harness import client_context, echo_http, run_twostep


class Client:
    def __init__(self, ca, version="1.3"):
        self.context = client_context(ca.cert, version)

    def ticket_from(self, proxy):
        with proxy.connect(context=self.context) as connection:
            connection.fetch("/")
            return connection.tls.session

    def resumes(self, proxy, ticket):
        with proxy.connect(context=self.context, session=ticket) as connection:
            assert connection.fetch("/").status == 200
            return connection.tls.session_reused


@pytest.fixture(params=["1.2", "1.3"])
def client(request, ca):
    return Client(ca, request.param)


@pytest.fixture
def secret(tmp_path):
    run_twostep("ticket-key", tmp_path / "ticket.key", check=True)
    return tmp_path / "ticket.key"


@pytest.fixture
def member(twostep, backend):
    """`member(secret_file, **tickets)` gives one more server of a fleet."""
    app = backend(echo_http)
    return lambda file, **tickets: twostep({"tls": {"tickets": {"secret_file": file, **tickets}}}, to=app)


def test_random_keys_are_shared_by_workers_and_kept_over_a_reload(twostep, backend, client):
    app = backend(echo_http)
    proxy = twostep({"workers": 3}, to=app)
    ticket = client.ticket_from(proxy)
    assert all(client.resumes(proxy, ticket) for _ in range(6))
    proxy.wait_for_metric("twostep_handshakes_total", 6, resumed="true")

    proxy.signal(signal.SIGHUP)
    proxy.wait_for_metric("twostep_reloads_total", 1, result="success")
    assert all(client.resumes(proxy, ticket) for _ in range(3))
    assert not client.resumes(twostep(to=app), ticket)


def test_a_ticket_resumes_wherever_the_secret_is(member, secret, tmp_path, client):
    issuer = member(secret)
    ticket = client.ticket_from(issuer)
    issuer.stop()
    copy = tmp_path / "copy.key"
    copy.write_bytes(secret.read_bytes().replace(b"\n", b"\r\n").rstrip())
    assert client.resumes(member(copy), ticket)

    run_twostep("ticket-key", tmp_path / "other.key", check=True)
    assert not client.resumes(member(tmp_path / "other.key"), ticket)


def test_a_ticket_outlives_a_rotation(member, secret, ca):
    period = 3
    one, other, client = member(secret, rotate=f"{period}s"), member(secret, rotate=f"{period}s"), Client(ca)
    for _ in range(5):  # A stalled machine may let the ticket expire, which proves nothing.
        began = time.time()
        ticket = client.ticket_from(one)
        time.sleep(period - time.time() % period)
        resumed = client.resumes(other, ticket)
        if time.time() - began < 2 * period - 1:
            break
    # The hint is what is left of the lifetime, and a second may tick over during the handshake.
    assert resumed and ticket.ticket_lifetime_hint in (2 * period - 1, 2 * period)


def test_replacing_the_secret_one_server_at_a_time_loses_no_ticket(member, secret, tmp_path, ca):
    copy, client = tmp_path / "copy.key", Client(ca)
    copy.write_bytes(secret.read_bytes())
    first, last = member(secret), member(copy)
    oldest = client.ticket_from(first)
    for count, step in enumerate(["--stage", "--promote", "--retire"], 1):
        run_twostep("ticket-key", step, secret, check=True)
        first.wait_for_log("ticket secrets reloaded", count)
        assert client.resumes(last, client.ticket_from(first))
        assert client.resumes(first, client.ticket_from(last))
        assert client.resumes(first, oldest) == (step != "--retire")
        (tmp_path / "draft").write_bytes(secret.read_bytes())
        (tmp_path / "draft").rename(copy)
        last.wait_for_log("ticket secrets reloaded", count)


def test_a_damaged_secret_file_stops_a_start_but_not_a_running_server(member, secret, ca):
    proxy, client = member(secret), Client(ca)
    ticket = client.ticket_from(proxy)
    secret.write_text(secret.read_text()[:-10])
    proxy.wait_for_log("old secrets stay in use")
    assert client.resumes(proxy, ticket)
    result = run_twostep("check", "-c", proxy.config_path)
    assert result.returncode == 2 and f"{secret} is damaged" in result.stderr


def test_ticket_key_refuses_any_step_that_would_lose_a_secret(secret):
    def assert_refused(*arguments):
        before = secret.read_bytes()
        assert run_twostep("ticket-key", *arguments, secret).returncode == 2
        assert secret.read_bytes() == before
        assert list(secret.parent.iterdir()) == [secret]

    assert secret.stat().st_mode & 0o777 == 0o600
    assert_refused()
    assert_refused("--promote")
    assert_refused("--retire")
    run_twostep("ticket-key", "--stage", secret, check=True)
    assert_refused("--stage")
    assert_refused("--promote", "--retire")
    secret.write_text("something else")
    assert_refused("--stage")


def test_ticket_key_keeps_links_and_modes(secret, tmp_path):
    link = tmp_path / "link"
    link.symlink_to(secret)
    secret.chmod(0o640)
    run_twostep("ticket-key", "--stage", link, check=True)
    assert link.is_symlink() and "next" in secret.read_text()
    assert secret.stat().st_mode & 0o777 == 0o640
