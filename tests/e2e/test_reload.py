"""Changes without loss: SIGHUP, SIGUSR2 and what systemd hears of them."""

import contextlib
import os
import pwd
import re
import shutil
import signal
import socket
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

from harness import (
    BINARY,
    PATIENCE,
    Authority,
    Twostep,
    echo_bytes,
    echo_http,
    free_port,
    is_refused,
    reply,
    request,
    response,
    run,
    wait_until,
)

as_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")


def has_ended(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def started_as(program):
    """A prefix that runs `program` in place of the binary under test."""
    return ["sh", "-c", 'shift; exec "$0" "$@"', program]


def test_a_reload_swaps_backends_listeners_and_the_metrics_address(twostep, backend):
    proxy = twostep(to=backend(reply(response(b"old"))))
    kept_alive = proxy.connect()
    assert kept_alive.fetch().body == b"old"

    added, metrics = free_port(), free_port()
    listeners = [{"address": f"127.0.0.1:{port}", "upstream": "app"} for port in (added, proxy.port)]
    config = {"listeners": listeners, "metrics": {"address": f"127.0.0.1:{metrics}"}}
    proxy.reload(config, to=backend(reply(response(b"new"))))
    assert [each.fetch().body for each in (kept_alive, proxy.connect(), proxy.connect(added))] == [b"new"] * 3
    assert is_refused(proxy.metrics_port)
    proxy.metrics_port = metrics
    assert proxy.metrics()("twostep_handshakes_total") == 3

    proxy.reload(config | {"listeners": listeners[:1]})
    assert is_refused(proxy.port)


def test_a_listener_can_widen_and_narrow_on_its_port(twostep, backend):
    proxy = twostep(to=backend(echo_http))
    for host in "0.0.0.0", "", "127.0.0.1":
        proxy.reload({"listeners": [{"address": f"{host}:{proxy.port}", "upstream": "app"}]})
        assert proxy.fetch().status == 200
    with pytest.raises(ConnectionRefusedError):
        proxy.connect_plain(host="127.0.0.2")


def test_tunnels_outlive_their_listener_and_their_worker(twostep, backend):
    proxy = twostep({"workers": 3, "listeners": [{"mode": "tcp", "upstream": "app"}]}, to=backend(echo_bytes))
    tunnels = [proxy.connect() for _ in range(3)]
    other = free_port()
    moved = {"listeners": [{"address": f"127.0.0.1:{other}", "mode": "tcp", "upstream": "app"}]}
    for workers, accepts in (1, [5, 1, 1]), (4, [6, 2, 2, 1]):
        proxy.reload(moved | {"workers": workers})
        tunnels += [proxy.connect(other) for _ in range(4)]
        assert [sample.value for sample in proxy.metrics().select("twostep_accepts_total")] == accepts
        for tunnel in tunnels:
            tunnel.send(b"ping")
            assert tunnel.read_exactly(4) == b"ping"


def test_the_first_of_many_workers_leaves_a_backlog_to_the_others(twostep, backend):
    proxy = twostep({"workers": 16}, to=backend())
    with contextlib.ExitStack() as held:
        with proxy.frozen():
            for _ in range(46):
                held.enter_context(socket.create_connection(("127.0.0.1", proxy.port)))
        proxy.wait_for_metric("twostep_accepts_total", 46)
        first = proxy.metrics()("twostep_accepts_total", worker="0")
        others = [proxy.metrics()("twostep_accepts_total", worker=str(i)) for i in range(1, 16)]
    assert (first, others) == (1, [3] * 15)


def test_a_refused_reload_changes_nothing(twostep, backend):
    old, new = backend(reply(response(b"old"))), backend(reply(response(b"new")))
    proxy = twostep(to=old)
    unused = free_port()
    listeners = [{"address": address, "upstream": "app"} for address in (f"127.0.0.1:{unused}", old.address)]
    for config, cause in [
        ({"wrokers": 2}, r"twostep.yaml:\d+:\d+: .*wrokers"),
        ({"listeners": listeners}, "already in use"),
        ({"user": "nobody"}, "takes a restart"),
        ({"pid_file": "missing/twostep.pid"}, "missing"),
    ]:
        proxy.reload(config, to=new, succeeds=False)
        proxy.wait_for_log(cause)
        assert proxy.fetch().body == b"old" and is_refused(unused)
    metrics = proxy.metrics()
    assert metrics("twostep_reloads_total", result="failure") == 4
    assert metrics("twostep_last_reload_successful") == 0

    proxy.reload({})
    assert proxy.fetch().body == b"new"
    assert proxy.metrics()("twostep_last_reload_successful") == 1


def test_a_burst_of_signals_ends_on_the_last_configuration(twostep, backend):
    proxy = twostep(to=backend(reply(response(b"old"))))
    for _ in range(200):
        proxy.signal(signal.SIGHUP)
        proxy.signal(signal.SIGUSR1)
    proxy.configure({}, to=backend(reply(response(b"new"))))
    proxy.signal(signal.SIGHUP)
    wait_until(lambda: proxy.fetch().body == b"new")
    proxy.signal(signal.SIGHUP)  # And SIGTERM follows at once.


def test_an_upgrade_hands_over_every_socket_and_drains(socket_folder, twostep, backend, upgrade):
    app = backend()
    listeners = [{"upstream": "app"}, {"address": f"unix:{socket_folder}/web.sock", "mode": "redirect"}]
    proxy = twostep({"listeners": listeners, "pid_file": "twostep.pid"}, to=app)
    download = proxy.connect()
    download.send(request())
    server = app.accept()
    server.read_request()

    assert upgrade(proxy)
    server.send(response(b"from the old process"))
    assert download.read_response().body == b"from the old process"
    download.close()
    assert proxy.wait() == 0

    assert (proxy.folder / "twostep.pid").read_text() == f"{proxy.pid}\n"
    assert "308" in proxy.curl("-I", "--unix-socket", socket_folder / "web.sock", "http://localhost/").stdout
    proxy.connect().close()
    proxy.wait_for_metric("twostep_accepts_total", 2)
    successor = psutil.Process(proxy.pid)
    successor.terminate()
    wait_until(lambda: has_ended(successor))
    assert not (proxy.folder / "twostep.pid").exists() and not list(socket_folder.iterdir())


def test_the_old_process_leaves_its_connections_alone_until_sigterm(twostep, backend, upgrade):
    proxy = twostep({"timeouts": {"drain": "1h"}}, to=backend(echo_http))
    client = proxy.connect()
    assert upgrade(proxy)
    assert [client.fetch()["Connection"] for _ in range(20)] == [None] * 20
    proxy.signal(signal.SIGTERM)
    assert client.wait_closed() == b""
    client.close()
    assert proxy.wait() == 0
    assert proxy.fetch().status == 200


def test_the_old_process_carries_on_when_the_new_one_fails(
    socket_folder, twostep, backend, upgrade, tmp_path
):
    link, crashing = tmp_path / "current", tmp_path / "crashing"
    crashing.write_text("#!/bin/sh\nkill -KILL $$\n")
    crashing.chmod(0o755)

    def install(target):
        link.unlink(missing_ok=True)
        link.symlink_to(target)

    install(BINARY)
    listeners = [{"upstream": "app"}, {"address": f"unix:{socket_folder}/web.sock", "upstream": "app"}]
    config = {"listeners": listeners, "pid_file": "twostep.pid"}
    app = backend(echo_http)
    proxy = twostep(config, to=app, prefix=started_as(link))
    for target, change, cause in [
        (tmp_path / "missing", {}, "cannot run .*current"),
        (crashing, {}, "ended by signal 9"),
        (BINARY, {"wrokers": 2}, "(?s)wrokers.*exited with status 2"),
        (BINARY, {"metrics": {"address": app.address}}, "(?s)already in use.*exited with status 1"),
    ]:
        install(target)
        proxy.configure(config | change)
        assert not upgrade(proxy)
        assert re.search(cause, proxy.log)
        assert proxy.fetch().status == 200 and (socket_folder / "web.sock").is_socket()
        assert (proxy.folder / "twostep.pid").read_text() == f"{proxy.pid}\n"
        assert not psutil.Process(proxy.pid).children()
    assert proxy.metrics()("twostep_upgrade_failures_total") == 4

    proxy.configure(config)
    assert upgrade(proxy)
    assert proxy.wait() == 0


@pytest.mark.parametrize("abstract", [False, True])
def test_systemd_hears_each_change(twostep, upgrade, abstract):
    with tempfile.TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind("\0" * abstract + f"{folder}/notify")
        systemd.settimeout(PATIENCE)

        def hear():
            return systemd.recv(1000).decode()

        proxy = twostep(env={"NOTIFY_SOCKET": "@" * abstract + f"{folder}/notify"})
        assert hear() == "READY=1"
        for config in {"wrokers": 2}, {}:
            proxy.reload(config, succeeds=not config)
            assert re.fullmatch(r"RELOADING=1\nMONOTONIC_USEC=\d+", hear())
            assert hear() == "READY=1"
        assert upgrade(proxy)
        assert hear().startswith("RELOADING=1")
        assert hear() == f"MAINPID={proxy.pid}\nREADY=1"
        assert proxy.wait() == 0
        proxy.reload()  # The old process's exit was not announced.
        assert hear().startswith("RELOADING=1") and hear() == "READY=1"
        os.kill(proxy.pid, signal.SIGTERM)
        assert hear() == "STOPPING=1"


def test_process_1_refuses_to_upgrade(twostep, upgrade):
    namespace = ["unshare", "--pid", "--fork", "--kill-child", "--mount-proc"]
    if run(*namespace, "true", check=False).returncode != 0:
        pytest.skip("cannot make a process namespace")
    proxy = twostep(prefix=namespace)
    proxy.pid = psutil.Process(proxy.pid).children()[0].pid
    assert not upgrade(proxy)
    assert "twostep is process 1" in proxy.log
    os.kill(proxy.pid, signal.SIGTERM)
    assert proxy.wait() == 0


@as_root
def test_it_gives_up_root_and_still_reloads_and_upgrades(backend, upgrade):
    nobody = pwd.getpwnam("nobody")
    with tempfile.TemporaryDirectory() as name, contextlib.ExitStack() as stack:
        folder = Path(name)
        proxy = Twostep(folder, Authority(folder), {"user": "nobody", "pid_file": "pid"}, backend(echo_http))
        stack.callback(proxy.stop)
        program = shutil.copy(BINARY, folder)
        for path in folder, *folder.rglob("*"):
            path.chmod(0o755)
        proxy.start(prefix=started_as(program))

        for thread in psutil.Process(proxy.pid).threads():
            assert set(psutil.Process(thread.id).uids()) == {nobody.pw_uid}
            assert set(psutil.Process(thread.id).gids()) == {nobody.pw_gid}
        assert re.search(rf"Groups:\s+{nobody.pw_gid}\s*\n", Path(f"/proc/{proxy.pid}/status").read_text())
        proxy.reload()
        assert upgrade(proxy)
        assert proxy.wait() == 0
        assert (folder / "pid").read_text() == f"{proxy.pid}\n"
        assert proxy.fetch().status == 200


@as_root
@pytest.mark.parametrize("link, target, log", [("access", "secret", "access"), ("logs", ".", "logs/secret")])
def test_root_follows_no_link_to_the_access_log(twostep, link, target, log):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o755)
        (folder / "secret").touch(0o600)
        (folder / link).symlink_to(target)
        proxy = twostep({"user": "nobody", "log": {"access": folder / log}}, start=False)
        result = run(BINARY, "run", "-c", proxy.config_path, check=False)
        assert result.returncode == 1
        assert re.search("cannot open the log .*denied; the user nobody", result.stderr)


@as_root
@pytest.mark.parametrize("destination", ["stdout", "/dev/stdout", "/dev/stderr"])
def test_the_user_logs_to_a_stream_that_belongs_to_root(twostep, backend, destination):
    proxy = twostep({"user": "nobody", "log": {"access": destination}}, to=backend(echo_http))
    proxy.fetch("/logged")
    proxy.wait_for_log("/logged")


def test_100_reloads_and_5_upgrades_under_h2load_lose_no_request(twostep, nginx, upgrade):
    """h2load opens no new connection after a GOAWAY, so each protocol gets back-to-back rounds."""
    config = {"timeouts": {"drain": "10m"}}  # Longer than any round, however slow the machine.
    proxy = twostep(config, to=nginx())
    finished = threading.Event()
    round_size = 2000

    def load(*flags):
        reports = []
        while not finished.is_set():
            reports.append(
                run("h2load", "-n", round_size, "-c", 8, *flags, f"https://127.0.0.1:{proxy.port}/").stdout
            )
        return reports

    with ThreadPoolExecutor() as pool:
        loads = [pool.submit(load, "--h1"), pool.submit(load, "-m", 4)]
        try:
            for count in range(1, 101):
                wait_until(lambda: proxy.metrics()("twostep_connections") > 0)
                proxy.reload(config | {"workers": 1 + count % 3})
                if count % 20 == 0:
                    assert upgrade(proxy)
        finally:
            finished.set()

    assert proxy.wait() == 0
    for reports, protocol in zip((each.result() for each in loads), ("http/1.1", "h2"), strict=True):
        assert reports
        print(protocol, round_size * len(reports), "requests")
        for report in reports:
            assert f"Application protocol: {protocol}" in report
            assert f"{round_size} succeeded, 0 failed, 0 errored" in report and f"{round_size} 2xx" in report
