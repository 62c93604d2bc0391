"""The metrics address, as Prometheus and the manual see it."""

import email.utils
import json
import re
import ssl
import subprocess
import time
import urllib.error
import urllib.parse
import urllib.request

import pytest
import yaml

from harness import ROOT, free_port, payload, reply, request, response, run, wait_until
from harness.pebble import DAY

ALERTS = ROOT / "deploy/monitoring/alerts.yaml"
GRAFANA = ROOT / "deploy/monitoring/grafana-dashboard.json"
MANUAL = ROOT / "docs/metrics.md"
STEERED = "127.0.0.9"
AES, CHACHA = "ECDHE-ECDSA-AES128-GCM-SHA256", "ECDHE-ECDSA-CHACHA20-POLY1305"


@pytest.fixture
def proxy(twostep, backend, ca):
    """A server with one backend up and one down, and a certificate that expires soon."""
    servers = [backend(reply(response(payload(100_000)))), f"127.0.0.1:{free_port()}"]
    certificates = [ca.default.config, ca.issue("soon.example.test", days=(-1, 5)).config]
    return twostep(
        {
            "upstreams": {"app": {"servers": servers, "health": {"type": "tcp", "interval": "100ms"}}},
            "tls": {"certificates": certificates, "leanings": [{"leaning": "chacha", "networks": [STEERED]}]},
        }
    )


def mixed_traffic(proxy):
    """Three AES connections of which one resumes, one with ChaCha, and one that fails."""
    for ciphers in f"{CHACHA}:{AES}", f"{AES}:{CHACHA}", f"{AES}:{CHACHA}":
        with proxy.connect(version="1.2", ciphers=ciphers) as client:
            assert client.fetch().status == 200
    with proxy.connect(context=client.tls.context, session=client.tls.session) as resumed:
        assert resumed.fetch().status == 200 and resumed.tls.session_reused
    with proxy.connect_plain() as plain:
        plain.send(request())
        plain.wait_closed()


def test_the_metrics_address_answers_only_what_it_knows(twostep):
    proxy = twostep()
    with proxy.connect_plain(proxy.metrics_port) as client:
        assert client.fetch("/healthz?from=balancer", "HEAD").status == 200
        assert client.fetch("/metrics")["Content-Type"].startswith("text/plain; version=0.0.4")
        assert client.fetch("/other").status == 404
        assert client.fetch("/healthz", headers={"X-Large": "x" * 90_000}).status in (400, 413)
    assert proxy.connect_plain(proxy.metrics_port).fetch("/metrics", "POST", body=b"x").status == 405


@pytest.mark.parametrize("method", ["GET", "HEAD", "TRACE"])
@pytest.mark.parametrize("coding", [None, "gzip, chunked"])
def test_the_metrics_address_takes_no_body_for_a_request(twostep, method, coding):
    proxy, body = twostep(), request("/readyz", headers={"Connection": "close"})
    framing = {"Transfer-Encoding": coding} if coding else {"Content-Length": len(body)}
    client = proxy.connect_plain(proxy.metrics_port)
    client.send(request("/healthz", method, framing) + body)
    assert client.wait_closed().count(b"HTTP/1.1 ") == 1


def test_answers_carry_their_headers(twostep):
    proxy = twostep()
    client = proxy.connect_plain(proxy.metrics_port)
    head, refusal, page = (client.fetch("/", method) for method in ("HEAD", "DELETE", "GET"))
    assert int(head["Content-Length"]) == len(page.body) > 0
    assert (refusal.status, refusal["Allow"], page["Allow"]) == (405, "GET, HEAD", None)
    for answer in head, refusal, page:
        assert (answer["Cache-Control"], answer["X-Content-Type-Options"]) == ("no-store", "nosniff")
        assert answer["Content-Security-Policy"].startswith("default-src 'none'")
        assert email.utils.parsedate_to_datetime(answer["Date"]).timestamp() == pytest.approx(
            time.time(), abs=60
        )


PROBES = {
    "no host": b"GET /healthz HTTP/1.0\r\n\r\n",
    "bare line feeds": b"GET /healthz HTTP/1.0\nAccept: */*\n\n",
    "trailing space": b"GET /healthz HTTP/1.0 \r\n\r\n",
    "HTTP/1.1 without host": b"GET /healthz HTTP/1.1\r\nConnection: close\r\n\r\n",
    "empty host": request("/healthz", host="", headers={"Connection": "close"}),
    "a socket's path for host": request("/healthz", host="/run/m.sock", headers={"Connection": "close"}),
    "absolute form": request("http://example.test/healthz?a", headers={"Connection": "close"}),
}


@pytest.mark.parametrize("kind", PROBES)
def test_a_probe_is_answered_and_closed(twostep, kind):
    proxy = twostep()
    client = proxy.connect_plain(proxy.metrics_port)
    client.send(PROBES[kind])
    assert client.read_response().body == b"ok\n"
    assert client.read_to_end() == b""


def test_a_tls_client_is_refused_at_once(twostep):
    proxy = twostep()
    with pytest.raises(ssl.SSLError):
        proxy.connect(proxy.metrics_port)


def test_pipelined_requests_are_all_answered_in_order_after_a_half_close(twostep):
    proxy = twostep()
    client = proxy.connect_plain(proxy.metrics_port)
    old_style = b"GET /readyz HTTP/1.0\r\nConnection: keep-alive\r\n\r\n"
    client.send((request("/") + old_style) * 500)  # The answers are more than a socket holds.
    client.half_close()
    page = proxy.admin("/").body
    for _ in range(500):
        assert client.read_response().body == page
        answer = client.read_response()
        assert (answer.body, answer["Connection"]) == (b"ready\n", "keep-alive")
    assert client.read_to_end() == b""


def test_a_crowd_at_the_metrics_address_loses_its_idlest_connection(twostep):
    proxy = twostep()
    busy, idlest = (proxy.connect_plain(proxy.metrics_port) for _ in range(2))
    assert idlest.fetch("/healthz").status == 200
    for _ in range(1022):
        assert proxy.connect_plain(proxy.metrics_port).fetch("/healthz").status == 200
    assert busy.fetch("/healthz").status == 200
    assert proxy.admin("/healthz").status == 200
    assert idlest.read_to_end() == b""
    assert busy.fetch("/healthz").status == 200


def test_a_connection_gets_one_more_answer_once_the_metrics_address_is_gone(twostep):
    proxy = twostep()
    client = proxy.connect_plain(proxy.metrics_port)
    assert client.fetch("/healthz")["Connection"] is None
    proxy.reload({"metrics": None})
    assert client.fetch("/healthz")["Connection"] == "close"
    assert client.read_to_end() == b""


def test_stats_json_holds_the_metrics_and_their_history(proxy):
    mixed_traffic(proxy)

    def stats():
        return json.loads(proxy.admin("/stats.json").body)

    wait_until(lambda: stats()["history"][-1]["handshakes"] == {"aes-128-gcm": 3, "chacha20-poly1305": 1})
    assert stats()["history"][0]["handshakes"] == {}
    assert set(stats()["metrics"]) == set(re.findall(r"^# TYPE (\w+)", proxy.metrics().text, re.MULTILINE))


def test_promtool_accepts_the_metrics(proxy):
    mixed_traffic(proxy)
    run("promtool", "check", "metrics", input=proxy.metrics().text)


def add_acme(proxy, pebble):
    """Gives the proxy a six-day certificate for a.test, and a name that the authority refuses."""
    authority = pebble(profiles={"default": 6 * DAY}, blocked=["refused.test"])
    config = yaml.safe_load(proxy.config_path.read_text())
    config["listeners"].append({"address": f"127.0.0.1:{authority.tls_port}", "upstream": "app"})
    config["tls"]["acme"] = authority.acme("a.test", "refused.test")
    proxy.reload(config)
    proxy.wait_for_metric("twostep_acme_certificate_valid", 1)
    proxy.wait_for_metric("twostep_acme_failing", 1)


def test_the_manual_lists_every_series_with_its_labels(proxy, pebble):
    add_acme(proxy, pebble)
    manual = MANUAL.read_text()
    rows = re.findall(r"^\| `(\w+)` \| (counter|gauge|histogram) \|([^|]*)\|", manual, re.MULTILINE)
    listed = {name: (kind, set(re.findall(r"`(\w+)`", labels))) for name, kind, labels in rows}
    source = "".join(path.read_text() for path in (ROOT / "src").rglob("*.cc"))
    assert set(listed) == set(re.findall(r'"((?:twostep|process)_[a-z0-9_]+)"', source))

    mixed_traffic(proxy)
    for name, family in json.loads(proxy.admin("/stats.json").body)["metrics"].items():
        for series in family["series"]:
            assert listed[name] == (family["type"], set(series["labels"])), name
    for sample in proxy.metrics().select("twostep_handshake_failures_total"):
        assert f"`{sample.labels['reason']}`" in manual
    assert set(re.findall(r"twostep_\w+", ALERTS.read_text())) <= set(listed)


def documented_limits():
    """What each value of the label `limit` is a limit of."""
    return dict(
        re.findall(
            r"^\| `(\w+)` \| (The machine|An upstream|One client) \|", MANUAL.read_text(), re.MULTILINE
        )
    )


def test_the_manual_lists_every_limit(twostep):
    proxy = twostep()
    proxy.connect()  # So its worker has started.
    counted = proxy.metrics().select("twostep_limit_refusals_total")
    assert {sample.labels["limit"] for sample in counted} == set(documented_limits())


@pytest.fixture
def prometheus(proxy, tmp_path):
    """`prometheus(path, **parameters)` gives the data of an API call, or None while it starts."""
    address = f"127.0.0.1:{free_port()}"
    job = {"job_name": "twostep", "static_configs": [{"targets": [f"127.0.0.1:{proxy.metrics_port}"]}]}
    intervals = {"scrape_interval": "500ms", "evaluation_interval": "500ms"}
    config = tmp_path / "prometheus.yaml"
    config.write_text(json.dumps({"global": intervals, "rule_files": [str(ALERTS)], "scrape_configs": [job]}))
    flags = {"config.file": config, "storage.tsdb.path": tmp_path / "tsdb", "web.listen-address": address}
    process = subprocess.Popen(["prometheus", *(f"--{name}={value}" for name, value in flags.items())])
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def call(path, **parameters):
        try:
            with opener.open(
                f"http://{address}/api/v1/{path}?{urllib.parse.urlencode(parameters)}"
            ) as answer:
                return json.load(answer)["data"]
        except urllib.error.URLError as error:
            assert getattr(error, "code", 503) == 503, error.read()

    yield call
    process.kill()
    process.wait()


def test_prometheus_scrapes_it_and_answers_every_query(proxy, prometheus, pebble):
    def query(expression):
        return (prometheus("query", query=expression) or {}).get("result")

    def traffic():
        mixed_traffic(proxy)
        assert proxy.connect(source=STEERED).fetch().status == 200

    add_acme(proxy, pebble)
    traffic()
    wait_until(lambda: query("twostep_handshakes_total"), "the first scrape", timeout=60)
    traffic()

    dashboard = json.loads(GRAFANA.read_text())
    for target in (target for panel in dashboard["panels"] for target in panel["targets"]):
        expression = target["expr"].replace("$instance", ".*").replace("$__rate_interval", "1m")
        labels = wait_until(lambda e=expression: query(e), expression)[0]["metric"]
        assert set(re.findall(r"{{(\w+)}}", target["legendFormat"])) <= set(labels), expression

    def rules():
        return prometheus("rules")["groups"][0]["rules"]

    wait_until(lambda: all(rule["health"] == "ok" for rule in rules()), "every rule to be evaluated")
    raised = {"TwostepBackendDown", "TwostepCertificateExpiresSoon"}
    raised |= {"TwostepAcmeFailing", "TwostepNameWithoutCertificate"}
    wait_until(lambda: {rule["name"] for rule in rules() if rule["alerts"]} == raised, f"only {raised}")
    expiring = query('ALERTS{alertname="TwostepCertificateExpiresSoon"}')
    assert [each["metric"]["name"] for each in expiring] == ["soon.example.test"]


FAILING = 'twostep_handshake_failures_total{reason="no_shared_cipher"}'


def refused(limit):
    return f'twostep_limit_refusals_total{{limit="{limit}"}}'


def acme_certificate(renews, expires):
    return {
        'twostep_acme_renewal_timestamp_seconds{name="a.test"}': f"{renews}x60",
        'twostep_certificate_expiry_timestamp_seconds{name="a.test", file="a.pem"}': f"{expires}x60",
    }


def directory(path, expires):
    return {
        f'twostep_certificate_directory_expiry_timestamp_seconds{{directory="{path}"}}': f"{expires}x60",
        f'twostep_certificate_directory_next_expiry_info{{directory="{path}", name="a.test"}}': "1x60",
    }


def on_demand_orders(**series):
    name = 'twostep_acme_orders_total{{kind="on_demand", result="{}"}}'
    return {name.format(result): values for result, values in series.items()}


ASK_ERRORS = 'twostep_acme_on_demand_total{result="error"}'

# For each alert: series, one sample a minute, that raise it, and series that must not.
ALERT_CASES = {
    "TwostepDown": ({'up{job="twostep"}': "0x60"}, {'up{job="twostep"}': "1x60", 'up{job="other"}': "0x60"}),
    "TwostepUpstreamDown": (
        {'twostep_backend_up{server="a"}': "0x60"},
        {'twostep_backend_up{server="a"}': "0x60", 'twostep_backend_up{server="b"}': "1x60"},
    ),
    "TwostepBackendDown": ({"twostep_backend_up": "0x60"}, {"twostep_backend_up": "1x60"}),
    "TwostepRequestsFailing": (
        {'twostep_requests_total{code="502"}': "0+6x60", 'twostep_requests_total{code="200"}': "0+94x60"},
        {'twostep_requests_total{code="502"}': "0+4x60", 'twostep_requests_total{code="404"}': "0+96x60"},
    ),
    "TwostepCertificateExpiresSoon": (
        {"twostep_certificate_expiry_timestamp_seconds": f"{13 * DAY}x60"} | acme_certificate(DAY, 4 * DAY),
        {"twostep_certificate_expiry_timestamp_seconds": f"{15 * DAY}x60"} | acme_certificate(DAY, 4 * DAY),
    ),
    "TwostepCertificateExpired": (acme_certificate(-DAY, 60), acme_certificate(-DAY, DAY)),
    "TwostepCertificateNotValidYet": (
        {"twostep_certificate_start_timestamp_seconds": f"{DAY}x60"},
        {"twostep_certificate_start_timestamp_seconds": "60x60"},
    ),
    "TwostepDirectoryCertificateExpired": (directory("a/", 60) | directory("b/", DAY), directory("a/", DAY)),
    "TwostepNameWithoutCertificate": (
        {"twostep_acme_certificate_valid": "0x60"},
        {"twostep_acme_certificate_valid": "1x47 0x12"},
    ),
    "TwostepAcmeFailing": ({"twostep_acme_failing": "1x60"}, {"twostep_acme_failing": "0x30 1x29"}),
    "TwostepRenewalOverdue": (acme_certificate(-2 * DAY, DAY), acme_certificate(-DAY, 2 * DAY)),
    "TwostepOnDemandFailing": (
        on_demand_orders(failed="0+1x60", issued="7x60"),
        on_demand_orders(failed="0+1x60", issued="0+1x60"),
    ),
    "TwostepAskFailing": (
        {ASK_ERRORS: "0+1x60"},
        {ASK_ERRORS: "0x44 90x15", 'twostep_acme_on_demand_total{result="denied"}': "0+90x60"},
    ),
    "TwostepRevocationListExpired": (
        {"twostep_crl_next_update_timestamp_seconds": "60x60"},
        {"twostep_crl_next_update_timestamp_seconds": f"{DAY}x60"},
    ),
    "TwostepStapleMissing": ({"twostep_ocsp_stapled": "0x60"}, {"twostep_ocsp_stapled": "1x60"}),
    "TwostepHandshakesFailing": (
        {FAILING: "0+110x60", "twostep_handshakes_total": "0+890x60"},
        {
            FAILING: "0+90x60",
            'twostep_handshake_failures_total{reason="no_hello"}': "0+5000x60",
            'twostep_handshake_failures_total{reason="client_left"}': "0+5000x60",
            "twostep_handshakes_total": "0+910x60",
        },
    ),
    "TwostepReloadFailed": (
        {"twostep_last_reload_successful": "0x60"},
        {"twostep_last_reload_successful": "1x60"},
    ),
    "TwostepOutOfDescriptors": (
        {"twostep_accept_pauses_total": "0+1x60"},
        {"twostep_accept_pauses_total": "7x60"},
    ),
    "TwostepMemoryNearBudget": (
        {"twostep_memory_used_bytes": "81x60", "twostep_memory_budget_bytes": "100x60"},
        {"twostep_memory_used_bytes": "79x47 100x12", "twostep_memory_budget_bytes": "100x60"},
    ),
    "TwostepDescriptorsNearBudget": (
        {"twostep_descriptors_used": "81x60", "twostep_descriptors_budget": "100x60"},
        {"twostep_descriptors_used": "79x47 100x12", "twostep_descriptors_budget": "100x60"},
    ),
    "TwostepAtCapacity": ({refused("memory"): "0x48 1x11"}, {refused("memory"): "7x60"}),
    "TwostepOverloaded": (
        {refused("memory"): "0+70x60"},
        {refused("memory"): "0+50x60", refused("ports"): "0x44 9000x15"},
    ),
    "TwostepUpstreamAtCapacity": ({refused("queue"): "0x48 1x11"}, {refused("queue"): "7x60"}),
    "TwostepRefusingClients": ({refused("rate_limit"): "0+1x60"}, {refused("rate_limit"): "0x44 9000x15"}),
    "TwostepDroppingLogLines": (
        {"twostep_log_dropped_lines_total": "0+1x60"},
        {"twostep_log_dropped_lines_total": "7x60"},
    ),
}


def alert_case(series, expression, samples):
    """A test for promtool: after 50 minutes of `series`, `expression` gives `samples`."""
    return {
        "interval": "1m",
        "input_series": [{"series": name, "values": values} for name, values in series.items()],
        "promql_expr_test": [{"expr": expression, "eval_time": "50m", "exp_samples": samples}],
    }


def check_alert_cases(cases, folder):
    (folder / "cases.yaml").write_text(json.dumps({"rule_files": [str(ALERTS)], "tests": cases}))
    run("promtool", "test", "rules", folder / "cases.yaml")


def test_each_alert_fires_when_it_should_and_only_then(tmp_path):
    def case(alert, fires):
        firing = f'count(ALERTS{{alertname="{alert}", alertstate="firing"}}) or vector(0)'
        return alert_case(ALERT_CASES[alert][1 - fires], firing, [{"value": fires}])

    alerts = [rule["alert"] for rule in yaml.safe_load(ALERTS.read_text())["groups"][0]["rules"]]
    check_alert_cases([case(alert, fires) for alert in alerts for fires in (1, 0)], tmp_path)


def test_every_limit_raises_the_alerts_of_its_kind(tmp_path):
    severities = {
        "The machine": {"TwostepAtCapacity": "warning", "TwostepOverloaded": "critical"},
        "An upstream": {"TwostepUpstreamAtCapacity": "warning"},
        "One client": {"TwostepRefusingClients": "info"},
    }

    def case(limit, kind):
        firing = 'count by (alertname, severity) (ALERTS{alertstate="firing"})'
        samples = [
            {"labels": f'{{alertname="{alert}", severity="{severity}"}}', "value": 1}
            for alert, severity in severities[kind].items()
        ]
        return alert_case({refused(limit): "0+600x60"}, firing, samples)

    limits = documented_limits()
    assert set(limits.values()) == set(severities)
    cases = [case(limit, kind) for limit, kind in limits.items()]
    check_alert_cases([*cases, case("not_yet_invented", "One client")], tmp_path)
