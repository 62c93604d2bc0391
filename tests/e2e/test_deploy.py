"""The files in deploy/: as much of each as runs without systemd, a container engine or a cluster."""

import grp
import os
import re
import shlex
import shutil
import signal
import stat

import pytest
import yaml

from harness import (
    BINARY,
    PATIENCE,
    ROOT,
    client_context,
    free_port,
    named,
    request,
    response,
    run,
    wait_until,
)
from harness.examples import Site, absent_authority, running

DEPLOY = ROOT / "deploy"
UNIT = DEPLOY / "systemd/twostep.service"
STORAGE = "/var/lib/twostep/acme-state"


def load(path):
    return yaml.safe_load((DEPLOY / path).read_text())


def port_of(place):
    return int(place["address"].rpartition(":")[2])


@pytest.fixture
def site(tmp_path, ca):
    return Site(tmp_path / "site", ca)


@pytest.mark.parametrize("folder", ["systemd", "compose", "kubernetes"])
def test_each_configuration_loads_without_a_warning(folder, site):
    site.folder.mkdir()
    result = site.check(load(f"{folder}/twostep.yaml"))
    assert (result.returncode, result.stderr) == (0, "")


def with_acme(folder):
    """The folder's configuration, once its `acme` lines are uncommented."""
    text = (DEPLOY / folder / "twostep.yaml").read_text()
    return yaml.safe_load(re.sub(r"^  # (?=acme:|  \w+: )", "  ", text, flags=re.MULTILINE))


@pytest.mark.parametrize("folder", ["systemd", "compose"])
def test_acme_is_off_until_its_lines_are_uncommented(folder, site, twostep, backend, pebble):
    assert "acme" not in load(f"{folder}/twostep.yaml")["tls"]
    authority = pebble()
    keys = {"directory": authority.directory, "ca": str(site.ca.cert), "names": ["a.test"]}
    config = yaml.safe_load(site.adapt(with_acme(folder), backend(named("app")), keys))
    config["listeners"][0]["address"] = f"127.0.0.1:{authority.tls_port}"
    proxy = twostep(yaml.safe_dump(config))
    proxy.wait_for_log("certificate issued name=a.test")
    assert authority.served(proxy, "a.test")
    assert list(site.path(STORAGE).glob("*/certificates/a.test.pem"))


# systemd and certbot


@pytest.fixture
def unit(tmp_path):
    """The unit file, with the binary under test in place of the installed one."""
    path = tmp_path / UNIT.name
    path.write_text(UNIT.read_text().replace("ExecStart=twostep ", f'ExecStart="{BINARY}" '))
    return path


def test_systemd_has_no_complaint_about_the_unit(unit):
    result = run("systemd-analyze", "verify", "--man=no", unit)
    assert unit.name not in result.stdout + result.stderr  # An unknown key is only a warning.


def test_the_unit_is_hardened(unit):
    run("systemd-analyze", "security", "--offline=yes", "--threshold=20", unit)  # 2.0 on a scale to 10.


def test_the_unit_allows_the_sockets_that_an_upgrade_passes_packets_through():
    families = re.search(r"^RestrictAddressFamilies=(.*)", UNIT.read_text(), re.MULTILINE)[1].split()
    assert "AF_UNIX" in families


def test_the_unit_lets_acme_write_resolve_and_connect():
    settings = dict(re.findall(r"^(\w+)=(.*)", UNIT.read_text(), re.MULTILINE))
    assert (
        f"/var/lib/{settings['StateDirectory']}" == with_acme("systemd")["tls"]["acme"]["storage"] == STORAGE
    )
    assert settings["StateDirectoryMode"] == "0700"
    assert {"AF_INET", "AF_INET6", "AF_NETLINK"} <= set(settings["RestrictAddressFamilies"].split())
    assert not {"PrivateNetwork", "IPAddressDeny", "RootDirectory"} & set(settings)


def test_the_units_stop_command_lasts_as_long_as_the_drain(twostep, backend, tmp_path):
    app = backend()
    proxy = twostep(to=app)
    command = shlex.split(re.search(r"^ExecStop=(.*)", UNIT.read_text(), re.MULTILINE)[1])
    run(*command, env={"MAINPID": ""})  # As after a crash.

    client = proxy.connect()
    client.send(request("/"))
    server = app.accept()
    server.read_request()
    with running(*command, log=tmp_path / "log", env={"MAINPID": str(proxy.pid)}) as stop:
        proxy.wait_for_log("stopping")
        server.send(response(b"late"))
        assert client.read_response().body == b"late"
        assert stop.poll() is None
        client.close()
        assert proxy.wait() == 0
        assert stop.wait(PATIENCE) == 0


def deploy_certificate(identity, domains, certs, check=True):
    """Calls the hook as certbot does."""
    lineage = identity.cert.parent
    shutil.copy(identity.cert, lineage / "fullchain.pem")
    if identity.key.exists():
        shutil.copy(identity.key, lineage / "privkey.pem")
    env = {"RENEWED_LINEAGE": str(lineage), "RENEWED_DOMAINS": domains, "TWOSTEP_CERTS": str(certs)}
    env["TWOSTEP_GROUP"] = grp.getgrgid(os.getgid()).gr_name
    return run(DEPLOY / "certbot/hook.sh", env=env, check=check)


def test_the_service_starts_bare_then_serves_what_the_hook_deploys_and_renews(site, ca, twostep, backend):
    proxy = twostep(site.adapt(load("systemd/twostep.yaml"), backend(named("app"))))
    certs = site.path("/etc/twostep/certs")

    def serial(name):
        with proxy.connect(sni=name) as client:
            assert client.fetch("/").body == b"app"
            return int(client.tls.getpeercert()["serialNumber"], 16)

    def deploy_and_wait():
        identity = ca.issue("example.test", "*.example.test")
        deploy_certificate(identity, "example.test *.example.test", certs)
        wanted = identity.certificate.serial_number
        wait_until(lambda: serial("example.test") == serial("www.example.test") == wanted, "the certificate")

    deploy_and_wait()
    deploy_and_wait()
    modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in certs.iterdir()}
    assert modes == {"example.test.pem": 0o640, "_.example.test.pem": 0o640}


def test_a_failing_hook_keeps_the_old_certificate(ca, tmp_path):
    certs = tmp_path / "certs"
    deploy_certificate(ca.issue(), "example.test", certs)
    before = (certs / "example.test.pem").read_text()
    keyless = ca.issue()
    keyless.key.unlink()
    assert deploy_certificate(keyless, "example.test", certs, check=False).returncode != 0
    assert [path.read_text() for path in certs.iterdir()] == [before]


# The image's scripts


def container(config, program=BINARY):
    path = f"{program.parent}:{os.environ['PATH']}"
    return {"TWOSTEP_CONFIG": str(config), "TMPDIR": str(config.parent), "PATH": path}


@pytest.mark.parametrize(
    ("mounted", "arguments", "expected"),
    [
        (None, "", "demo --listen :8443 --metrics :9145"),
        (None, "demo --to app:80 --listen :1", "demo --to app:80 --listen :1 --metrics :9145"),
        (None, "--version", "--version"),
        ("twostep.yaml", "", "run -c CONFIG"),
        ("misnamed.yml", "", "run -c CONFIG"),
    ],
)
def test_the_entrypoint_runs_the_demo_only_if_nothing_is_mounted(mounted, arguments, expected, site):
    echo, config = site.path("bin/twostep"), site.path("etc/twostep.yaml")
    echo.write_text('#!/bin/sh\nprintf "%s" "$*"\n')
    echo.chmod(0o755)
    if mounted:
        config.with_name(mounted).touch()
    result = run(DEPLOY / "docker/entrypoint.sh", *arguments.split(), env=container(config, echo))
    assert result.stdout == expected.replace("CONFIG", str(config))


def health(config):
    return run(DEPLOY / "docker/healthcheck.sh", env=container(config), check=False).returncode


@pytest.mark.parametrize("config", [{}, {"metrics": None}], ids=["metrics", "no-metrics"])
def test_the_health_check_follows_the_server(config, twostep):
    proxy = twostep(config)
    assert health(proxy.config_path) == 0
    proxy.stop()
    assert health(proxy.config_path) == 1


def test_the_health_check_fails_for_a_hung_server(twostep):
    proxy = twostep()
    with proxy.frozen():
        assert health(proxy.config_path) == 1


@pytest.mark.parametrize("metrics", [True, False], ids=["metrics", "no-metrics"])
def test_a_one_line_site_is_healthy_before_it_has_a_certificate(metrics, site):
    config = site.path("etc/twostep.yaml")
    flags = (
        f"--domain a.test --to 8080 --accept-terms --acme-directory {absent_authority()} --listen-http off"
    )
    flags += f" --acme-storage state --listen 127.0.0.1:{free_port()}"
    flags += f" --metrics 127.0.0.1:{free_port()}" if metrics else ""
    command = DEPLOY / "docker/entrypoint.sh", "run", *flags.split()
    with running(*command, log=site.path("log"), env=container(config), cwd=site.folder) as process:
        wait_until(lambda: "cannot get a certificate" in site.path("log").read_text(), "a failed order")
        assert health(config) == 0
    assert (process.returncode, health(config)) == (0, 1)


def test_the_image_and_compose_keep_the_storage_in_a_volume():
    volume = re.search(r"^VOLUME (.*)", (ROOT / "Dockerfile").read_text(), re.MULTILINE)[1]
    assert os.path.dirname(with_acme("compose")["tls"]["acme"]["storage"]) == volume
    compose = load("compose/compose.yaml")
    assert f"state:{volume}" in compose["services"]["twostep"]["volumes"] and "state" in compose["volumes"]


def test_the_image_is_given_every_file_that_the_install_rules_name():
    admitted = re.findall(r"^!(.*)", (ROOT / ".dockerignore").read_text(), re.MULTILINE)
    needed = re.findall(r"\$\{here\}/([\w.]+)", (DEPLOY / "install.cmake").read_text())
    assert needed and {f"deploy/{name}" for name in needed} <= set(admitted)


def test_the_image_is_given_every_script_that_the_build_includes():
    admitted = re.findall(r"^!(.*)", (ROOT / ".dockerignore").read_text(), re.MULTILINE)
    included = re.findall(r"include\((deploy/.*)\)", (ROOT / "CMakeLists.txt").read_text())
    assert included and set(included) <= set(admitted)

    # The first steps run before the rest of the checkout is copied.
    early = re.search(r"^COPY (.*) /src/deploy/$", (ROOT / "Dockerfile").read_text(), re.MULTILINE)[1].split()
    sourced = re.findall(r"shellcheck source=(.*)", "".join((ROOT / name).read_text() for name in early))
    assert sourced and set(sourced) <= set(early) <= set(admitted)


# Compose


def mounts(service):
    """What the checkout supplies to a Compose service, by its path in the container."""
    pairs = [volume.split(":")[:2] for volume in service.get("volumes", []) if volume.startswith(".")]
    return {inside: DEPLOY / "compose" / outside for outside, inside in pairs}


def test_compose_mounts_files_that_exist_and_publishes_only_on_loopback():
    for service in load("compose/compose.yaml")["services"].values():
        assert all(path.is_file() for path in mounts(service).values())
        assert all(port.startswith("127.0.0.1:") for port in service.get("ports", []))


def test_the_image_and_compose_carry_udp_on_the_port_of_https():
    (listener,) = load("compose/twostep.yaml")["listeners"]
    port = port_of(listener)
    exposed = re.search(r"^EXPOSE (.*)", (ROOT / "Dockerfile").read_text(), re.MULTILINE)[1].split()
    published = load("compose/compose.yaml")["services"]["twostep"]["ports"]
    for suffix in ("", "/udp"):
        assert f"{port}{suffix}" in exposed
        assert f"127.0.0.1:{port}:{port}{suffix}" in published


def test_compose_prometheus_accepts_its_files(site):
    for inside, outside in mounts(load("compose/compose.yaml")["services"]["prometheus"]).items():
        shutil.copy(outside, site.path(inside))
    report = run("promtool", "check", "config", site.path("/etc/prometheus/prometheus.yml")).stdout
    assert "1 rule files found" in report
    (job,) = load("compose/prometheus.yaml")["scrape_configs"]
    assert job["static_configs"] == [
        {"targets": ["twostep" + load("compose/twostep.yaml")["metrics"]["address"]]}
    ]


def test_compose_serves_nginx_with_the_certificate_that_it_makes(site, nginx):
    config = site.path("twostep.yaml")
    config.write_text(site.adapt(load("compose/twostep.yaml"), nginx()))
    certificate = site.path("/certs/fullchain.pem")
    certificate.unlink()
    *shell, script = load("compose/compose.yaml")["services"]["certificate"]["entrypoint"]
    run(*shell, script.replace("chown twostep", f"chown {os.getuid()}"), cwd=certificate.parent)

    with running(DEPLOY / "docker/entrypoint.sh", log=site.path("log"), env=container(config)) as process:
        wait_until(lambda: health(config) == 0, "a healthy container")
        url = f"https://localhost:{port_of(yaml.safe_load(config.read_text())['listeners'][0])}"
        assert (
            run("curl", "-qsS", "--noproxy", "*", "--cacert", certificate, url).stdout == "hello from nginx\n"
        )
    assert process.returncode == 0


# Kubernetes


def test_the_manifests_agree_with_the_configuration():
    resources = [
        resource
        for name in load("kubernetes/kustomization.yaml")["resources"]
        for resource in yaml.safe_load_all((DEPLOY / "kubernetes" / name).read_text())
    ]
    specs = {resource["kind"]: resource["spec"] for resource in resources}
    config, template = load("kubernetes/twostep.yaml"), specs["Deployment"]["template"]
    (main,) = template["spec"]["containers"]

    listeners = {listener["name"]: port_of(listener) for listener in config["listeners"]}
    listeners["http3"] = listeners["https"]
    ports = {port["name"]: port["containerPort"] for port in main["ports"]}
    assert ports == listeners | {"metrics": port_of(config["metrics"])}
    protocols = {port["name"]: port.get("protocol") for port in main["ports"] if port["name"] in listeners}
    assert {port["targetPort"]: port.get("protocol") for port in specs["Service"]["ports"]} == protocols
    assert protocols == {"http": None, "https": None, "http3": "UDP"}
    labels = template["metadata"]["labels"]
    assert specs["Service"]["selector"] == specs["PodDisruptionBudget"]["selector"]["matchLabels"] == labels

    files = [main["args"][-1], *config["tls"]["certificates"][0].values(), *config["tls"]["tickets"].values()]
    assert {os.path.dirname(file) for file in files} | {"/var/tmp"} == {
        mount["mountPath"] for mount in main["volumeMounts"]
    }
    stopping = sum(int(seconds.removesuffix("s")) for seconds in config["timeouts"].values())
    assert stopping < template["spec"]["terminationGracePeriodSeconds"]
    assert int(main["resources"]["requests"]["cpu"]) == config["workers"]


def mebibytes(size):
    """Reads a size as either Kubernetes or twostep writes it."""
    number, unit = re.fullmatch(r"(\d+)([MG])iB?", size).groups()
    return int(number) * {"M": 1, "G": 1024}[unit]


def test_a_pod_requests_all_its_memory_and_budgets_a_quarter_of_it():
    (main,) = load("kubernetes/deployment.yaml")["spec"]["template"]["spec"]["containers"]
    requested, limit = (mebibytes(main["resources"][kind]["memory"]) for kind in ("requests", "limits"))
    assert requested == limit == 4 * mebibytes(load("kubernetes/twostep.yaml")["limits"]["memory"])


def test_a_terminating_pod_fails_readiness_but_serves_and_its_sessions_resume_on_another(
    site, ca, twostep, backend
):
    app = backend(named("app"))
    configs = [site.adapt(load("kubernetes/twostep.yaml"), app) for _ in range(2)]
    for secret in site.folder.glob("run/twostep/*/*"):
        secret.chmod(0o440)
    old, new = pods = [twostep(config) for config in configs]
    (main,) = load("kubernetes/deployment.yaml")["spec"]["template"]["spec"]["containers"]

    def probes(pod):
        return [
            pod.admin(main[probe]["httpGet"]["path"]).status for probe in ("livenessProbe", "readinessProbe")
        ]

    try:
        assert probes(old) == [200, 200]
        old.signal(signal.SIGTERM)
        wait_until(lambda: probes(old) == [200, 503], "readiness to fail")
        context = client_context(ca=ca.cert)
        with old.connect(context=context) as first:
            assert first.fetch("/").body == b"app"
            with new.connect(context=context, session=first.tls.session) as second:
                assert second.fetch("/").body == b"app"
                assert second.tls.session_reused
    finally:
        for pod in pods:  # Spares the test the rest of shutdown_delay.
            pod.signal(signal.SIGKILL)
            pod.wait()
