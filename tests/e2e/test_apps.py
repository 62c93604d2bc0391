"""The files in config/apps, each in front of backends that stand in for its application."""

import gzip
import json
import urllib.parse
from dataclasses import dataclass

import pytest
import yaml

from harness import ROOT, Twostep, echo_bytes, request, response
from harness.examples import Site

FILES = {path.stem: path for path in sorted((ROOT / "config/apps").glob("*.yaml"))}
CLIENT = "127.0.0.7"
FORGED = {"X-Real-IP": "192.0.2.1", "X-Forwarded-For": "192.0.2.1", "X-Forwarded-Proto": "http"}
UPGRADE = {"Connection": "Upgrade", "Upgrade": "websocket"}
SCRIPT = b"console.log('again');\n" * 200
SESSION = {"Cookie": "_oauth2_proxy=valid"}
MIB = 1 << 20


def application(connection):
    """Echoes a WebSocket's bytes, and answers anything else with a script."""
    connection.socket.settimeout(None)
    while True:
        seen = connection.read_request()
        connection.backend.requests.append(seen)
        if seen["Upgrade"]:
            connection.send(response(None, 101, UPGRADE))
            return echo_bytes(connection)
        connection.send(login_check(seen) or response(SCRIPT, headers={"Content-Type": "text/javascript"}))


def login_check(seen):
    """What oauth2-proxy answers at its path for that."""
    if seen.target != "/oauth2/auth":
        return None
    if seen["Cookie"] != SESSION["Cookie"]:
        return response(b"Unauthorized\n", 401)
    user = {"X-Auth-Request-User": "alice", "X-Auth-Request-Email": "alice@example.test"}
    return response(b"", 202, user | {"Set-Cookie": "_oauth2_proxy=refreshed"})


@dataclass
class Deployment:
    proxy: Twostep
    host: str
    backends: dict  # By the upstream's name.

    def send(self, target, method="GET", headers=None, body=None, host=None):
        """A new connection, on which the request has gone."""
        connection = self.proxy.connect(source=CLIENT)
        connection.send(request(target, method, headers, body, host or self.host))
        return connection

    def fetch(self, *arguments, **options):
        return self.send(*arguments, **options).read_response()

    def seen(self, upstream):
        """The last request that reached it."""
        return self.backends[upstream].requests[-1]


@pytest.fixture
def deploy(twostep, backend):
    """`deploy(name)` runs that file on loopback, with the test's certificate in place of ACME."""

    def start(name):
        config = yaml.safe_load(FILES[name].read_text())
        host = config.pop("tls")["acme"]["names"][-1]
        for listener in config["listeners"]:
            del listener["address"]
            listener.pop("http3", None)
        backends = {upstream: backend(application) for upstream in config["upstreams"]}
        for upstream, keys in config["upstreams"].items():
            keys["servers"] = [backends[upstream]]
        return Deployment(twostep(config), host, backends)

    return start


@dataclass(frozen=True)
class Needs:
    """What one application depends on."""

    upstream: str
    target: str  # It must arrive as it is.
    token: str  # A query parameter that holds a secret.
    real_ip: bool = True
    websocket: str | None = None
    max_body: int | None = None
    compressed: str | None = None


NEEDS = {
    "gitea": Needs("gitea", "/api/packages/a/npm/@scope%2Fname", "token", max_body=512 * MIB),
    "grafana": Needs(
        "grafana", "/grafana/api/datasources/name/a%2Fb", "auth_token", real_ip=False,
        websocket="/grafana/api/live/ws", compressed="/grafana/public/build/a.js",
    ),
    "jellyfin": Needs("jellyfin", "/Artists/AC%2FDC", "api_key", websocket="/socket", max_body=20 * MIB),
    "jupyterhub": Needs(
        "hub", "/user/a%40b/api/contents/c%20d.ipynb", "token", websocket="/user/a/api/kernels/1/channels"
    ),
    "mastodon": Needs("web", "/@a@b.test/1", "access_token", max_body=99 * MIB, compressed="/packs/a.js"),
    "nextcloud": Needs("nextcloud", "/remote.php/dav/files/a/50%25%20off;1.txt", "requesttoken"),
    "oauth2-proxy": Needs("app", "/reports/a%2Fb", "code", websocket="/live"),
    "synapse": Needs(
        "synapse", "/_matrix/federation/v2/send_join/%21a%3Ab.test/%24c%2F%2Fd%2Be", "access_token",
        real_ip=False, max_body=50 * MIB,
    ),
}  # fmt: skip


def each_app(need="upstream"):
    return pytest.mark.parametrize("name", [name for name in FILES if getattr(NEEDS[name], need)])


@pytest.mark.http3
@each_app()
def test_check_has_no_warning(name, tmp_path, ca):
    config = yaml.safe_load(FILES[name].read_text())
    config["tls"]["acme"]["storage"] = "acme-state"
    result = Site(tmp_path, ca).check(config)
    assert (result.returncode, result.stderr) == (0, "")


@each_app()
def test_the_application_learns_what_was_asked_and_by_whom_and_the_log_no_token(deploy, name):
    site, needs = deploy(name), NEEDS[name]
    target = f"{needs.target}?{needs.token}=hunter2&page=1"
    assert site.fetch(target, headers=FORGED | SESSION).body == SCRIPT

    seen = site.seen(needs.upstream)
    assert (seen.target, seen["Host"]) == (target, site.host)
    assert (seen["X-Forwarded-For"], seen["X-Forwarded-Proto"]) == (CLIENT, "https")
    assert seen["X-Real-IP"] == (CLIENT if needs.real_ip else None)
    site.proxy.wait_for_log(f"{needs.token}=REDACTED&page=1")
    assert "hunter2" not in site.proxy.log

    plain = site.proxy.connect_plain(site.proxy.ports[1]).fetch("/a", host=site.host)
    assert plain["Location"] == f"https://{site.host}/a"


def assert_websocket_works(site, target, upstream):
    handshake = {"Sec-WebSocket-Version": "13", "Sec-WebSocket-Key": "AAAAAAAAAAAAAAAAAAAAAA=="}
    client = site.send(target, headers=UPGRADE | SESSION | handshake | {"Origin": f"https://{site.host}"})
    assert client.read_head().status == 101
    client.send(b"ping")
    assert client.read_exactly(4) == b"ping"
    seen = site.seen(upstream)
    assert (seen.target, seen["Origin"]) == (target, f"https://{seen['Host']}")


@each_app("websocket")
def test_its_websocket_works(deploy, name):
    assert_websocket_works(deploy(name), NEEDS[name].websocket, NEEDS[name].upstream)


@each_app()
def test_large_uploads_pass_unless_they_are_over_its_limit(deploy, name):
    site, needs = deploy(name), NEEDS[name]
    body = bytes(2 * MIB)  # Above nginx's default limit.
    assert site.fetch(needs.target, "PUT", SESSION, body).status == 200
    assert site.seen(needs.upstream).body == body
    if needs.max_body:
        too_long = {"Content-Length": str(needs.max_body + 1)}
        assert site.fetch(needs.target, "PUT", too_long).status == 413


@each_app("compressed")
def test_its_scripts_are_compressed(deploy, name):
    answer = deploy(name).fetch(NEEDS[name].compressed, headers={"Accept-Encoding": "gzip"})
    assert answer["Content-Encoding"] == "gzip" and gzip.decompress(answer.body) == SCRIPT


@pytest.mark.parametrize(
    ("name", "header"), [("jellyfin", "X-Forwarded-Protocol"), ("jupyterhub", "X-Scheme")]
)
def test_the_scheme_is_in_the_header_that_it_reads(deploy, name, header):
    site = deploy(name)
    site.fetch("/", headers={header: "http"})
    assert site.seen(NEEDS[name].upstream)[header] == "https"


def test_mastodon_streams_from_its_second_process_and_uploads_cannot_run(deploy):
    site = deploy("mastodon")
    assert_websocket_works(site, "/api/v1/streaming?stream=user", "streaming")
    assert site.seen("streaming")["X-Real-IP"] == CLIENT

    page, upload = site.fetch("/home"), site.fetch("/system/a.svg", headers={"Proxy": "http://other.test"})
    assert (site.seen("web").target, site.seen("web")["Proxy"]) == ("/system/a.svg", None)
    assert upload["Content-Security-Policy"] == "default-src 'none'; form-action 'none'"
    assert page["Content-Security-Policy"] is None
    assert "max-age" in page["Strict-Transport-Security"]
    assert upload["Strict-Transport-Security"] == page["Strict-Transport-Security"]


def test_synapse_is_found_from_the_bare_domain(deploy):
    site = deploy("synapse")
    server, client = (
        site.fetch(f"/.well-known/matrix/{who}", host="example.test") for who in ("server", "client")
    )
    assert json.loads(server.body) == {"m.server": f"{site.host}:443"}
    assert json.loads(client.body) == {"m.homeserver": {"base_url": f"https://{site.host}"}}
    assert server["Content-Type"] == client["Content-Type"] == "application/json"
    assert client["Access-Control-Allow-Origin"] == "*"


def test_synapses_admin_api_is_out_of_reach(deploy):
    site = deploy("synapse")
    for path in ("/_synapse/admin", "/_synapse/client/../admin", "/_matrix/%2e%2e/_synapse/admin"):
        assert site.fetch(f"{path}/v2/users").status == 404
    assert site.backends["synapse"].is_untouched()
    assert site.fetch("/_synapse/client/pick_idp").status == 200


def test_nextclouds_dav_service_is_found(deploy):
    site = deploy("nextcloud")
    for method, service in (("GET", "caldav"), ("PROPFIND", "carddav")):
        answer = site.fetch(f"/.well-known/{service}", method)
        assert (answer.status, answer["Location"]) == (301, "/remote.php/dav/")
    for method, target in (("PROPFIND", "/remote.php/dav/"), ("GET", "/.well-known/webfinger")):
        assert "max-age" in site.fetch(target, method)["Strict-Transport-Security"]
        assert (site.seen("nextcloud").method, site.seen("nextcloud").target) == (method, target)


def test_oauth2_proxy_sends_a_stranger_to_sign_in(deploy):
    site = deploy("oauth2-proxy")
    answer = site.fetch("/reports?a=1&b=2", headers={"X-Auth-Request-User": "root"})
    sign_in = urllib.parse.urlsplit(answer["Location"])
    assert (answer.status, sign_in.path) == (302, "/oauth2/sign_in")
    assert urllib.parse.parse_qs(sign_in.query) == {"rd": ["/reports?a=1&b=2"]}

    assert site.fetch(answer["Location"]).status == 200
    assert site.seen("oauth2-proxy").target == answer["Location"]
    assert site.fetch("/api/reports").status == 401
    assert site.fetch("/oauth2/../reports").status == 302
    assert site.backends["app"].is_untouched()


@pytest.mark.parametrize("target", ["/reports", "/api/reports"])
def test_oauth2_proxy_names_the_user(deploy, target):
    site = deploy("oauth2-proxy")
    answer = site.fetch(target, headers=FORGED | SESSION | {"X-Auth-Request-User": "root"})
    assert answer["Set-Cookie"] == "_oauth2_proxy=refreshed"
    check, seen = site.seen("oauth2-proxy"), site.seen("app")
    assert (check["X-Forwarded-Uri"], check["X-Real-IP"]) == (target, CLIENT)
    assert (seen["X-Auth-Request-User"], seen["X-Auth-Request-Email"]) == ("alice", "alice@example.test")


def test_grafana_has_only_its_prefix_and_its_metrics_stay_private(deploy):
    site = deploy("grafana")
    for path in ("/grafana/metrics", "/grafana//metrics/", "/grafana/public/../metrics"):
        assert site.fetch(path).status == 403
    site.fetch("/grafana-tips")
    assert site.seen("site").target == "/grafana-tips"
    assert site.backends["grafana"].is_untouched()
