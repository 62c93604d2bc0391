"""Starting, listening, accepting and stopping."""

import json
import os
import resource
import signal
import socket
from pathlib import Path

import pytest

from harness import (
    BINARY,
    Metrics,
    echo_http,
    free_port,
    is_refused,
    request,
    response,
    run,
    run_twostep,
    wait_until,
)
from harness.server import exhausts_descriptors


def has_ipv6():
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        return False
    return True


needs_ipv6 = pytest.mark.skipif(not has_ipv6(), reason="no IPv6")


def test_start_up_says_where_it_listens_and_on_which_kernels(twostep):
    proxy = twostep({"log": {"format": "json"}}, env={"TWOSTEP_CPU_DISABLE": "all"})
    proxy.wait_for_log('"ready"')
    proxy.signal(signal.SIGHUP)
    proxy.wait_for_log('"reloaded"')
    lines = [json.loads(line) for line in proxy.log.splitlines()]
    addresses = {line["address"] for line in lines if line["message"] == "listening"}
    assert addresses == {f"127.0.0.1:{proxy.port}", f"127.0.0.1:{proxy.metrics_port}"}
    assert "aes-128-gcm on boringssl" in proxy.log
    assert any(line["level"] == "warning" and "no kernel for this CPU" in line["message"] for line in lines)
    assert proxy.metrics()("twostep_kernel_info", kernel="boringssl") == 3
    is_old = "X25519MLKEM768" not in run_twostep("--version").stdout
    assert proxy.log.count("lacks post-quantum") == is_old


@needs_ipv6
def test_it_listens_on_ipv6_and_on_both_families(twostep, backend):
    app = backend(echo_http)
    only_v6, both = free_port(), free_port()
    listeners = [{"address": address, "upstream": "app"} for address in (f"[::1]:{only_v6}", f":{both}")]
    proxy = twostep({"listeners": listeners}, to=app)
    for host in f"[::1]:{only_v6}", f"[::1]:{both}", f"127.0.0.1:{both}":
        proxy.curl("-k", f"https://{host}/")
    assert [each["X-Forwarded-For"] for each in app.requests] == ["::1", "::1", "127.0.0.1"]


def test_unix_sockets_survive_a_crash_and_are_removed_at_exit(socket_folder, twostep, backend):
    config = {"listeners": [{"address": f"unix:{socket_folder}/web.sock", "upstream": "app"}]}
    proxy = twostep(config, to=backend(echo_http))
    proxy.signal(signal.SIGKILL)
    proxy.wait()
    path = socket_folder / "web.sock"
    assert path.is_socket()
    proxy.start()
    assert proxy.curl("--unix-socket", path, "https://localhost/", "-d", "hello").stdout == "hello"

    proxy.configure(config | {"metrics": {"address": f"unix:{socket_folder}/metrics.sock"}})
    proxy.signal(signal.SIGHUP)
    proxy.wait_for_log("reloaded")
    assert (
        proxy.curl("--unix-socket", socket_folder / "metrics.sock", "http://localhost/healthz").stdout
        == "ok\n"
    )
    proxy.stop()
    assert not list(socket_folder.iterdir())


def test_a_second_copy_fails_and_leaves_the_first_alone(twostep):
    proxy = twostep({"pid_file": "twostep.pid", "workers": 2})
    second = run_twostep("run", "-c", proxy.config_path)
    assert second.returncode == 1
    assert f"cannot listen on 127.0.0.1:{proxy.port}: the port is already in use" in second.stderr
    assert (proxy.folder / "twostep.pid").read_text() == f"{proxy.pid}\n"
    proxy.stop()
    assert not (proxy.folder / "twostep.pid").exists()


def test_a_privileged_port_gets_a_remedy(twostep):
    if int(Path("/proc/sys/net/ipv4/ip_unprivileged_port_start").read_text()) <= 443:
        pytest.skip("no port is privileged here")
    proxy = twostep({"listeners": [{"address": "127.0.0.1:443", "upstream": "app"}]}, start=False)
    without_capability = ["setpriv", "--bounding-set=-net_bind_service"] if os.geteuid() == 0 else []
    result = run(*without_capability, BINARY, "run", "-c", proxy.config_path, check=False)
    assert result.returncode == 1 and "CAP_NET_BIND_SERVICE" in result.stderr


def test_connections_are_spread_evenly_over_the_workers(twostep, backend):
    proxy = twostep({"workers": 3}, to=backend(echo_http))
    for _ in range(30):
        assert proxy.fetch().status == 200
    assert [sample.value for sample in proxy.metrics().select("twostep_accepts_total")] == [10, 10, 10]


def test_it_raises_its_soft_limit_on_descriptors(twostep):
    proxy = twostep(prefix=["prlimit", "--nofile=100:900"])
    assert resource.prlimit(proxy.pid, resource.RLIMIT_NOFILE) == (900, 900)


def test_closed_standard_streams_are_not_reused(twostep):
    proxy = twostep(prefix=["sh", "-c", 'exec "$@" <&- >&- 2>&-', "sh"])
    assert {os.readlink(f"/proc/{proxy.pid}/fd/{fd}") for fd in range(3)} == {"/dev/null"}


@exhausts_descriptors
def test_running_out_of_descriptors_pauses_accepting_quietly(twostep, backend):
    proxy = twostep(to=backend(echo_http))
    watcher = proxy.connect_plain(proxy.metrics_port)

    def pauses():
        return Metrics(watcher.fetch("/metrics").body.decode())("twostep_accept_pauses_total")

    assert pauses() == 0
    with proxy.without_descriptors():
        proxy.crowd(10)
        scraper = proxy.connect_plain(proxy.metrics_port)
        # Spinning would count thousands between two looks.
        wait_until(lambda: pauses() >= 10)
        assert pauses() < 1000
    proxy.wait_for_log("cannot accept connections")
    assert len(proxy.log.splitlines()) < 15
    assert proxy.fetch().status == scraper.fetch("/healthz").status == 200


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_stopping_lets_an_exchange_finish(twostep, backend, number):
    app = backend()
    proxy = twostep({"workers": 2}, to=app)
    client = proxy.connect()
    client.send(request())
    server = app.accept()
    server.read_request()

    proxy.signal(number)
    wait_until(lambda: is_refused(proxy.port))
    assert (proxy.admin("/readyz").status, proxy.admin("/healthz").status) == (503, 200)
    server.send(response(b"late but whole"))
    assert client.read_response().body == b"late but whole"
    client.close()
    assert proxy.wait() == 0


def test_clients_that_were_queued_at_sigterm_are_served(twostep, backend):
    listener = {"mode": "redirect"}
    proxy = twostep({"listeners": [listener]}, to=backend(echo_http))
    with proxy.frozen():
        clients = [proxy.connect_plain() for _ in range(100)]
        for client in clients:
            client.send(request())
        proxy.signal(signal.SIGTERM)
    assert {client.read_response().status for client in clients} == {308}


def test_shutdown_delay_fails_readiness_and_keeps_accepting(twostep, backend):
    proxy = twostep({"timeouts": {"shutdown_delay": "1h"}}, to=backend(echo_http))
    assert proxy.admin("/readyz").status == 200
    proxy.signal(signal.SIGINT)
    wait_until(lambda: proxy.admin("/readyz").status == 503)
    assert proxy.fetch().status == 200
    proxy.signal(signal.SIGINT)
    assert proxy.wait() == 0


def test_what_outlasts_the_drain_is_closed(twostep, backend):
    app = backend()
    proxy = twostep({"timeouts": {"drain": "200ms"}}, to=app)
    client = proxy.connect()
    client.send(request())
    app.accept().read_request()
    proxy.signal(signal.SIGTERM)
    assert proxy.wait() == 0
    assert client.wait_closed() == b""
    assert "closing the remaining connections" in proxy.log


def test_sigusr1_reopens_the_access_log(twostep, backend):
    proxy = twostep({"log": {"access": "access.log"}}, to=backend(echo_http))
    log, rotated = proxy.folder / "access.log", proxy.folder / "access.log.1"
    proxy.fetch("/before")
    wait_until(lambda: "/before" in log.read_text())
    log.rename(rotated)
    proxy.signal(signal.SIGUSR1)
    wait_until(log.exists)
    proxy.fetch("/after")
    wait_until(lambda: "/after" in log.read_text())
    assert "/after" not in rotated.read_text()


def test_http3_is_advertised_only_by_a_build_that_has_it(twostep, backend, has_http3):
    proxy = twostep({"listeners": [{"upstream": "app", "http3": True}]}, to=backend(echo_http))
    assert (proxy.fetch()["Alt-Svc"] is not None) == has_http3
