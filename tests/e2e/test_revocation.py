"""Revocation lists for client certificates, and CA and CRL files that change without a signal."""

import base64
import re
import ssl
import time
from datetime import timedelta

import pytest
from cryptography import x509

from harness import (
    Authority,
    build_go,
    client_context,
    echo_http,
    response,
    run,
    run_twostep,
    server_context,
)
from test_client_auth import FAILURES, RPC, VERSIONS, assert_refused
from test_quic_handshakes import alert

NEXT_UPDATE = "twostep_crl_next_update_timestamp_seconds"
LISTS_RELOADED, CA_RELOADED = "revocation lists reloaded", "authorities reloaded"
KEPT = "its old contents still apply"


class Staff(Authority):
    """An authority with two clients, and the files that twostep is given."""

    def __init__(self, folder):
        super().__init__(folder, "staff")
        self.alice, self.bob = (self.issue(name, client=True) for name in ("alice", "bob"))
        self.ca_file, self.crl_file = self.folder / "clients.pem", self.folder / "clients.crl"
        self.ca_file.write_bytes(self.cert.read_bytes())
        self.client_auth = {"ca": self.ca_file, "crl": self.crl_file}

    def config(self, lists, **tls):
        self.crl_file.write_bytes(lists)
        return {"tls": {"client_auth": self.client_auth, **tls}}


@pytest.fixture
def staff(tmp_path):
    return Staff(tmp_path)


@pytest.fixture
def app(backend):
    return backend(echo_http)


def replace(proxy, path, contents, logged):
    """Replaces or, for None, removes a file, and waits until the log says that once more."""
    count = len(re.findall(logged, proxy.log))
    if contents is None:
        path.unlink()
    else:
        path.with_name("draft").write_bytes(contents)
        path.with_name("draft").replace(path)
    proxy.wait_for_log(logged, count + 1)


def is_served(proxy, identity):
    try:
        return proxy.connect(identity=identity).fetch().status == 200
    except (ssl.SSLError, ConnectionError):
        return False


def check(twostep, config):
    return run_twostep("check", "-c", twostep(config, start=False).config_path)


def der(pem):
    return base64.b64decode(b"".join(pem.splitlines()[1:-1]))


def forged(pem):
    return der(pem)[:-1] + bytes([der(pem)[-1] ^ 1])


def partition(name, indirect=False):
    where = [x509.UniformResourceIdentifier(f"http://ca.example.test/{name}.crl")]
    return x509.IssuingDistributionPoint(where, None, False, False, None, indirect, False)


@VERSIONS
def test_real_clients_are_told_that_they_are_revoked(twostep, app, ca, staff, version):
    proxy = twostep(staff.config(staff.revoke(staff.bob)), to=app)
    go = build_go("goclient")

    def attempts(who):
        s_client = ["-quiet", "-tls" + version.replace(".", "_"), f"127.0.0.1:{proxy.port}"]
        files = ["-cert", who.cert, "-key", who.key]
        get = "GET / HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n"
        return [
            proxy.curl("--tls-max", version, "--cert", who.cert, "--key", who.key, proxy.url, check=False),
            run("openssl", "s_client", *files, *s_client, input=get, check=False),
            run(go, "-ca", ca.cert, "-tls", version, *files, proxy.url, input="", check=False),
        ]

    refused = attempts(staff.bob)
    assert all(result.returncode != 0 for result in refused) and app.is_untouched()
    assert "certificate revoked" in refused[1].stderr
    serial = f"{staff.bob.certificate.serial_number:X}"
    proxy.wait_for_log(
        f"client_certificate_revoked.*bob.*serial number 0?{serial} is in the list from.*staff"
    )
    assert proxy.metrics()(FAILURES, reason="client_certificate_revoked") >= 3
    assert proxy.metrics()(FAILURES, reason="client_certificate_invalid") == 0
    assert [result.returncode for result in attempts(staff.alice)] == [0, 0, 0]


@pytest.mark.http3
def test_quic_refuses_a_revoked_client_and_its_ticket(twostep, app, staff):
    proxy = twostep(staff.config(staff.revoke()), to=app)
    ticket = proxy.connect_quic(identity=staff.bob).ticket()
    assert proxy.client("h3", ticket=ticket).fetch().status == 200
    replace(proxy, staff.crl_file, staff.revoke(staff.bob), LISTS_RELOADED)
    assert alert(proxy, identity=staff.bob, ticket=ticket) == "certificate_revoked"
    assert alert(proxy, ticket=ticket) == "certificate_required"
    proxy.wait_for_metric(FAILURES, 1, reason="client_certificate_revoked")


def test_the_next_request_of_a_newly_revoked_client_is_refused(twostep, app, staff, protocol):
    proxy = twostep(staff.config(staff.revoke()), to=app)
    alice, bob = (proxy.client(protocol, identity=who) for who in (staff.alice, staff.bob))
    assert (alice.fetch().status, bob.fetch().status) == (200, 200)
    replace(proxy, staff.crl_file, staff.revoke(staff.bob), LISTS_RELOADED)
    assert (alice.fetch().status, bob.fetch().status) == (200, 421)
    proxy.reload()
    assert alice.fetch().status == 200


@VERSIONS
def test_a_resumed_connection_is_held_to_later_lists_of_its_whole_chain(
    twostep, app, ca, staff, tmp_path, version
):
    team = Authority(tmp_path, "team", parent=staff)
    proxy = twostep(staff.config(staff.revoke()), to=app)
    context = client_context(ca.cert, version, identity=team.issue("carol", client=True))
    first = proxy.connect(context=context)
    first.fetch()
    replace(proxy, staff.crl_file, staff.revoke(), LISTS_RELOADED)
    resumed = proxy.connect(context=context, session=first.tls.session)
    assert resumed.fetch().status == 200 and resumed.tls.session_reused

    replace(proxy, staff.crl_file, staff.revoke(staff.bob), LISTS_RELOADED)
    assert resumed.fetch().status == 200
    replace(proxy, staff.crl_file, staff.revoke(staff.bob, team), LISTS_RELOADED)
    assert resumed.fetch().status == 421
    assert_refused(proxy, context=context, session=first.tls.session)
    proxy.wait_for_log("client_certificate_revoked.*carol.*of its authority.*team")


@VERSIONS
def test_no_ticket_from_elsewhere_in_a_fleet_gets_past_the_list(twostep, app, ca, staff, tmp_path, version):
    run_twostep("ticket-key", tmp_path / "ticket.key", check=True)
    tickets = {"secret_file": tmp_path / "ticket.key"}
    (tmp_path / "stale.crl").write_bytes(staff.revoke())
    guarded = twostep(staff.config(staff.revoke(staff.bob), tickets=tickets), to=app)

    def ticket_from(crl, identity):
        other = twostep(
            {"tls": {"client_auth": staff.client_auth | {"crl": crl}, "tickets": tickets}}, to=app
        )
        context = client_context(ca.cert, version, identity=identity)
        connection = other.connect(context=context)
        assert connection.fetch().status == 200
        return {"context": context, "session": connection.tls.session}

    for crl in (None, tmp_path / "stale.crl"):
        assert_refused(guarded, **ticket_from(crl, staff.bob))
    guarded.wait_for_metric(FAILURES, 2, reason="client_certificate_revoked")
    assert guarded.connect(**ticket_from(staff.crl_file, staff.alice)).tls.session_reused


def test_another_host_does_not_lead_around_the_list(twostep, app, staff, tmp_path, protocol):
    staff.crl_file.write_bytes(staff.revoke(staff.bob))
    (tmp_path / "empty.crl").write_bytes(staff.revoke())
    hosts = [
        {"names": [RPC], "client_auth": staff.client_auth},
        {"names": ["lax.example.test"], "client_auth": staff.client_auth | {"crl": tmp_path / "empty.crl"}},
    ]
    proxy = twostep({"tls": {"client_auth": {"ca": staff.ca_file}, "hosts": hosts}}, to=app)
    for sni in ("localhost", "lax.example.test"):
        bob = proxy.client(protocol, sni=sni, identity=staff.bob)
        assert [bob.fetch(host=host).status for host in (sni, RPC)] == [200, 421]
    alice = proxy.client(protocol, sni="lax.example.test", identity=staff.alice)
    assert [alice.fetch(host=host).status for host in (RPC, "localhost")] == [200, 200]


def test_a_listeners_own_list_leaves_anonymous_clients_alone(twostep, app, staff):
    tls = staff.config(staff.revoke())["tls"]
    tls["client_auth"]["mode"] = "optional"
    proxy = twostep({"listeners": [{"upstream": "app", "tls": tls}]}, to=app)
    anonymous = proxy.connect()
    replace(proxy, staff.crl_file, staff.revoke(staff.bob), LISTS_RELOADED)
    assert anonymous.fetch().status == 200
    assert not is_served(proxy, staff.bob)


@pytest.mark.parametrize("change", ["ca", "crl"])
def test_a_handshake_that_straddles_a_change_gains_nothing(twostep, app, ca, staff, tmp_path, change):
    proxy = twostep(staff.config(staff.revoke()), to=app)
    context = client_context(ca.cert, "1.3", identity=staff.bob)
    plain, incoming, outgoing = proxy.connect_plain(), ssl.MemoryBIO(), ssl.MemoryBIO()
    tls = context.wrap_bio(incoming, outgoing, server_hostname="localhost")

    def finish(step):
        while True:
            try:
                return step()
            except ssl.SSLWantReadError:
                plain.send(outgoing.read())
                incoming.write(plain.socket.recv(1 << 16) or pytest.fail("twostep hung up"))

    finish(tls.do_handshake)  # The client's certificate is still in `outgoing`.
    if change == "ca":
        replace(proxy, staff.ca_file, Authority(tmp_path, "others").cert.read_bytes(), CA_RELOADED)
    else:
        replace(proxy, staff.crl_file, staff.revoke(staff.bob), LISTS_RELOADED)
    tls.write(b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n")
    assert finish(tls.read).startswith(b"HTTP/1.1 421")
    assert tls.session.has_ticket
    assert_refused(proxy, context=context, session=tls.session)
    assert app.is_untouched()


def test_an_intermediate_in_ca_is_revoked_by_its_root(twostep, app, staff, tmp_path):
    upper = Authority(tmp_path, "upper", parent=staff)
    lower = Authority(tmp_path, "lower", parent=upper)
    staff.ca_file.write_bytes(b"".join(each.cert.read_bytes() for each in (lower, upper, staff)))
    proxy = twostep(staff.config(staff.revoke(upper)), to=app)
    assert [is_served(proxy, who) for who in (staff.alice, lower.issue("carol", client=True))] == [
        True,
        False,
    ]
    proxy.wait_for_log("has no list from.*lower.* and 1 more")


def test_the_list_of_an_intermediate_that_only_the_client_sends(twostep, app, staff, tmp_path):
    team = Authority(tmp_path, "team", parent=staff)
    carol, dave = (team.issue(name, client=True) for name in ("carol", "dave"))
    proxy = twostep(staff.config(der(staff.revoke()) + forged(team.revoke())), to=app)
    proxy.wait_for_log("team.*is from no authority in ca")
    assert [is_served(proxy, who) for who in (staff.alice, carol)] == [True, False]
    proxy.wait_for_log("client_certificate_invalid.*carol.*team.*is damaged")

    replace(proxy, staff.crl_file, staff.revoke() + team.revoke(dave), LISTS_RELOADED)
    assert [is_served(proxy, who) for who in (carol, dave)] == [True, False]
    # Now that a client has shown the key, a forgery is noticed as the file is read.
    replace(proxy, staff.crl_file, der(staff.revoke()) + forged(team.revoke()), KEPT)
    assert [is_served(proxy, who) for who in (carol, dave)] == [True, False]

    staff.ca_file.write_bytes(staff.cert.read_bytes() + team.cert.read_bytes())
    result = check(twostep, staff.config(staff.revoke() + team.revoke()))
    assert result.returncode == 0 and "clients.crl" not in result.stderr


FORMS = {
    "DER": lambda staff: der(staff.revoke(staff.bob)) + b"\n",
    "BOM and CRLF": lambda staff: b"\xef\xbb\xbf" + staff.revoke(staff.bob).replace(b"\n", b"\r\n"),
    "UTF-16": lambda staff: staff.revoke(staff.bob).decode().encode("utf-16"),
    "with text": lambda staff: (
        run("openssl", "crl", "-text", input=staff.revoke(staff.bob), text=False).stdout
    ),
    "with the authority": lambda staff: staff.cert.read_bytes() + staff.revoke(staff.bob),
    "appended": lambda staff: staff.revoke(days=(-9, -2)) + staff.revoke(staff.bob),
    "partitioned": lambda staff: (
        staff.revoke(staff.bob, critical=[partition("a")]) + staff.revoke(critical=[partition("b")])
    ),
    "100,000 entries": lambda staff: staff.revoke(*range(100_000, 50_000, -1), staff.bob, *range(1, 50_000)),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_list_works_in_any_form(twostep, app, staff, form):
    proxy = twostep(staff.config(FORMS[form](staff)), to=app)
    assert [is_served(proxy, who) for who in (staff.alice, staff.bob)] == [True, False]
    assert str(staff.crl_file) not in proxy.log


@pytest.mark.parametrize(
    "key_type, options",
    [("rsa", []), ("rsa", ["-sigopt", "rsa_padding_mode:pss"]), ("ed25519", []), ("p384", [])],
    ids=["rsa", "pss", "ed25519", "p384"],
)
def test_the_lists_that_openssl_ca_makes(twostep, app, tmp_path, key_type, options):
    authority = Authority(tmp_path, "staff", key_type=key_type)
    alice, bob = (authority.issue(name, client=True) for name in ("alice", "bob"))
    (tmp_path / "index.txt").touch()
    (tmp_path / "ca.cnf").write_text(
        "[ca]\ndefault_ca = ours\n[ours]\ndatabase = index.txt\ndefault_md = default\ndefault_crl_days = 7\n"
    )
    command = ["openssl", "ca", "-config", "ca.cnf", "-cert", authority.cert, "-keyfile", authority.key]
    crl = tmp_path / "clients.crl"
    run(*command, *options, "-gencrl", "-out", crl, cwd=tmp_path)
    proxy = twostep({"tls": {"client_auth": {"ca": authority.cert, "crl": crl}}}, to=app)
    assert is_served(proxy, bob)
    run(*command, "-revoke", bob.cert, "-crl_reason", "keyCompromise", cwd=tmp_path)
    run(*command, *options, "-gencrl", "-out", crl, cwd=tmp_path)
    proxy.wait_for_log(LISTS_RELOADED + ".*revoked=1")
    assert [is_served(proxy, who) for who in (alice, bob)] == [True, False]


UNKNOWN = x509.UnrecognizedExtension(x509.ObjectIdentifier("1.2.3.4"), b"\5\0")
FAULTS = {
    "holds no revocation list": lambda staff: b"",
    "holds a certificate but no revocation list": lambda staff: staff.cert.read_bytes(),
    "a certificate but no": lambda staff: der(staff.cert.read_bytes()),
    "at line 1 of .* is damaged or cut short": lambda staff: staff.revoke()[:-40],
    "a list in .* is damaged or cut short": lambda staff: der(staff.revoke()) + der(staff.revoke())[:-1],
    'from "staff" in .* by another key': lambda staff: forged(staff.revoke()),
    "by another key than that authority's": lambda staff: Authority(staff.folder, "staff").revoke(),
    "is a delta list": lambda staff: staff.revoke(critical=[x509.DeltaCRLIndicator(1)]),
    "is an indirect list": lambda staff: staff.revoke(critical=[partition("a", indirect=True)]),
    "unknown critical extension 1.2.3.4": lambda staff: staff.revoke(critical=[UNKNOWN]),
    "larger than the limit of 67108864 bytes": lambda staff: bytes((64 << 20) + 1),
}


@pytest.mark.parametrize("words", FAULTS)
def test_check_says_why_a_list_is_of_no_use(twostep, staff, words):
    result = check(twostep, staff.config(FAULTS[words](staff)))
    staff.crl_file.unlink()
    assert result.returncode == 2 and str(staff.crl_file) in result.stderr
    assert re.search(words, result.stderr)


def test_the_remedy_for_base64_works(twostep, staff):
    error = check(twostep, staff.config(base64.encodebytes(der(staff.revoke())))).stderr
    run("sh", "-c", re.search("`(.*)`", error)[1])
    result = check(twostep, staff.config(staff.crl_file.with_suffix(".crl.decoded").read_bytes()))
    assert "clients.crl" not in result.stderr and f"crl: {staff.crl_file}" in result.stdout


def test_a_strangers_list_revokes_nothing_and_check_says_so(twostep, app, staff, tmp_path):
    config = staff.config(Authority(tmp_path, "strangers").revoke(staff.bob))
    warnings = check(twostep, config).stderr
    assert re.search('"strangers" .* is from no authority in ca', warnings)
    assert 'has no list from "staff"' in warnings
    assert is_served(twostep(config, to=app), staff.bob)


def test_an_expired_list_stays_in_force_and_is_reported(twostep, app, staff):
    config = staff.config(staff.revoke(staff.bob, days=(-9, -2)))
    result = check(twostep, config)
    assert result.returncode == 0 and re.search('warning.*"staff".* expired on', result.stderr)
    proxy = twostep(config, to=app)
    assert [is_served(proxy, who) for who in (staff.alice, staff.bob)] == [True, False]
    due = proxy.metrics()(NEXT_UPDATE, file=staff.crl_file, issuer="staff")
    assert due == pytest.approx(time.time() - 2 * 86400, abs=600)

    soon = timedelta(seconds=2) / timedelta(days=1)
    replace(proxy, staff.crl_file, staff.revoke(staff.bob, days=(-1, soon)), "staff.* expired on")
    replace(proxy, staff.crl_file, staff.revoke(staff.bob), LISTS_RELOADED)
    assert proxy.metrics()(NEXT_UPDATE) > time.time()
    assert proxy.log.count("expired on") == 2


@pytest.mark.parametrize("file", ["ca_file", "crl_file"])
def test_a_broken_or_removed_file_keeps_its_old_contents_and_is_logged_once(twostep, app, staff, file):
    proxy = twostep(staff.config(staff.revoke(staff.bob)), to=app)
    path = getattr(staff, file)
    whole = path.read_bytes()
    for contents in (whole + whole[:100], None):
        replace(proxy, path, contents, KEPT)
        assert [is_served(proxy, who) for who in (staff.alice, staff.bob)] == [True, False]
    # The other file marks a later look at both.
    if file == "ca_file":
        replace(proxy, staff.crl_file, staff.revoke(staff.bob), LISTS_RELOADED)
    else:
        more = staff.cert.read_bytes() + Authority(staff.folder, "others").cert.read_bytes()
        replace(proxy, staff.ca_file, more, CA_RELOADED)
    assert proxy.log.count(KEPT) == 2


def test_an_older_list_undoes_a_revocation_only_by_a_reload_that_says_so(twostep, app, staff):
    older = staff.revoke(days=(0, 7))  # By its number, which outranks its date.
    proxy = twostep(staff.config(staff.revoke(staff.bob)), to=app)
    replace(proxy, staff.crl_file, older, "has no list from.*staff.*as new as")
    assert not is_served(proxy, staff.bob)
    proxy.reload()
    proxy.wait_for_log("this reload drops a revocation list.*staff")
    assert is_served(proxy, staff.bob)
    replace(proxy, staff.crl_file, staff.revoke(staff.bob), LISTS_RELOADED)
    assert not is_served(proxy, staff.bob)


@VERSIONS
def test_a_changed_ca_file_stops_old_tickets_and_connections(twostep, app, ca, staff, tmp_path, version):
    others = Authority(tmp_path, "others")
    proxy = twostep({"tls": {"client_auth": {"ca": staff.ca_file}}}, to=app)
    context = client_context(ca.cert, version, identity=staff.alice)
    old = proxy.connect(context=context)
    assert old.fetch().status == 200
    replace(proxy, staff.ca_file, others.cert.read_bytes(), CA_RELOADED)
    assert old.fetch().status == 421
    assert_refused(proxy, context=context, session=old.tls.session)
    assert is_served(proxy, others.issue("carol", client=True))


def test_an_upstreams_ca_file_is_taken_up_and_voids_its_sessions(twostep, backend, ca, staff):
    def answer_once(connection):
        connection.read_request()
        connection.send(response(b"", headers={"Connection": "close"}))

    app = backend(answer_once, tls=server_context(ca.default))
    proxy = twostep({"upstreams": {"app": {"tls": {"ca": staff.ca_file}}}}, to=app)
    assert proxy.fetch().status == 502
    replace(proxy, staff.ca_file, ca.cert.read_bytes(), CA_RELOADED)
    assert proxy.fetch().status == 200
    replace(proxy, staff.ca_file, b"", KEPT)
    assert proxy.fetch().status == 200
    replace(proxy, staff.ca_file, staff.cert.read_bytes(), CA_RELOADED)
    assert proxy.fetch().status == 502
