"""Scarce resources, broken backends and vanishing clients do no lasting harm."""

import contextlib
import os
import signal
import ssl
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from harness import (
    echo_http,
    named,
    payload,
    quick_context,
    reply,
    request,
    response,
    run,
    wait_until,
    wait_until_steady,
)
from harness.server import SANITIZED, exhausts_descriptors, over_tcp

MIB = 1 << 20


def client_hello():
    outgoing = ssl.MemoryBIO()
    with contextlib.suppress(ssl.SSLWantReadError):
        quick_context().wrap_bio(ssl.MemoryBIO(), outgoing).do_handshake()
    return outgoing.read()


def assert_rests(proxy):
    """A loop that spins would use all the time it can get, and one that waits next to none."""
    process = psutil.Process(proxy.pid)
    before = sum(process.cpu_times()[:2])
    time.sleep(1)
    assert sum(process.cpu_times()[:2]) - before < 0.1


def is_served(proxy):
    with contextlib.suppress(OSError):
        return proxy.fetch().status == 200


@exhausts_descriptors
def test_descriptors_run_out(twostep, backend):
    proxy = twostep(to=backend(echo_http), prefix=["prlimit", "--nofile=64"])
    at_rest = proxy.descriptors()
    early = proxy.client("h2", source="127.0.0.2")
    crowd = proxy.crowd(200)
    wait_until_steady(proxy.descriptors)

    assert_rests(proxy)
    assert {early.fetch().status for _ in range(200)} == {200}
    assert proxy.log.count("\n") < 30

    for connection in [*crowd, early.connection]:
        connection.close()
    wait_until(lambda: is_served(proxy), "service to resume")
    wait_until(lambda: proxy.descriptors() <= at_rest + 1, "all but a pooled connection to be closed")
    assert proxy.metrics()("twostep_backend_up") == 1  # The shortage was not the backend's fault.


@exhausts_descriptors
@pytest.mark.parametrize("free", [2, 3, 4, 7])
def test_a_reload_that_adds_workers_is_refused_while_descriptors_are_short(twostep, backend, free):
    proxy = twostep(to=backend(echo_http))
    process = psutil.Process(proxy.pid)
    usual = process.rlimit(psutil.RLIMIT_NOFILE)
    wait_until_steady(proxy.descriptors)
    unused = sorted(set(range(1000)) - set(map(int, os.listdir(f"/proc/{proxy.pid}/fd"))))
    process.rlimit(psutil.RLIMIT_NOFILE, (unused[free], usual[1]))

    proxy.reload({"workers": 1})
    proxy.reload({"workers": 3}, succeeds=False)
    assert "adding workers takes 72 free descriptors" in proxy.log
    assert proxy.fetch().status == 200

    process.rlimit(psutil.RLIMIT_NOFILE, usual)
    assert proxy.metrics()("twostep_reloads_total", result="failure") == 1
    proxy.reload({"workers": 3})
    assert [proxy.fetch().status for _ in range(3)] == [200] * 3


@pytest.mark.skipif(SANITIZED, reason="a sanitizer needs terabytes of address space")
def test_threads_run_out(twostep, backend):
    # Root ignores a limit on processes, so each thread is made to need more address space than is left.
    proxy = twostep(to=backend(echo_http), prefix=["prlimit", f"--stack={1024 * MIB}"])
    process = psutil.Process(proxy.pid)
    usual = process.rlimit(psutil.RLIMIT_AS)

    def fails_while_short(config):
        process.rlimit(psutil.RLIMIT_AS, (process.memory_info().vms + 512 * MIB, usual[1]))
        proxy.reload(config, succeeds=False)
        assert proxy.fetch().status == 200
        process.rlimit(psutil.RLIMIT_AS, usual)
        proxy.reload(config)

    fails_while_short({"workers": 1})  # For the thread that reads the file.
    fails_while_short({"workers": 3})
    fails_while_short({"workers": 3, "log": {"access": "stdout"}})
    assert proxy.log.count("cannot start a thread") == 3
    assert [proxy.fetch().status for _ in range(3)] == [200] * 3


@pytest.mark.parametrize("stage", ["silence", "half a hello", "whole hello", "half a head"])
def test_thousands_of_slow_clients_leave_room_for_a_normal_one(twostep, backend, stage):
    count = 2000
    proxy = twostep({"timeouts": {"handshake": "5m", "request_header": "5m"}}, to=backend(named("served")))
    before, hello, context = proxy.memory(), client_hello(), quick_context()

    def dawdle(_):
        if stage == "half a head":
            proxy.connect(context=context).send(request()[:-10])
        else:
            proxy.connect_plain().send(
                {"silence": b"", "half a hello": hello[:100], "whole hello": hello}[stage]
            )

    with ThreadPoolExecutor(16) as pool:
        list(pool.map(dawdle, range(count)))
    wait_until(lambda: proxy.descriptors() > count, "all to be accepted")

    assert [proxy.client(protocol).fetch().body for protocol in ("http/1.1", "h2")] == [b"served"] * 2
    proxy.assert_memory_below(before + count * (48 << 10))


@pytest.mark.skipif(SANITIZED, reason="a sanitizer keeps freed memory in quarantine")
def test_memory_returns_after_a_crowd_has_left(twostep, backend):
    proxy = twostep(to=backend(named("served")))
    assert is_served(proxy)
    before, context = proxy.memory(), quick_context()
    crowd = [proxy.connect(context=context) for _ in range(4000)]
    grown = proxy.memory() - before
    for connection in crowd:
        connection.close()
    wait_until(lambda: proxy.memory() - before < grown / 4, "the memory to return")


def test_readers_that_stall_on_a_gigabyte_cost_little(twostep, nginx, protocol, engine):
    site, count = nginx(), 20
    with (site.root / "huge").open("wb") as file:
        file.truncate(1 << 30)
    proxy = twostep({"tls": {"record_engine": engine}}, to=site)
    before = proxy.memory()
    for _ in range(count):
        exchange = proxy.client(protocol).start("/huge")
        exchange.read_head()
        exchange.read_exactly(100_000)

    wait_until_steady(lambda: proxy.metrics()("twostep_plaintext_bytes_total", direction="out"))
    proxy.assert_memory_below(before + count * MIB)
    assert_rests(proxy)
    assert proxy.fetch().status == 200


GARBAGE = {
    "nothing": b"",
    "noise": payload(5000),
    "another protocol": b"SSH-2.0-OpenSSH_9.2\r\n\r\n",
    "half a head": b"HTTP/1.1 200 OK\r\nContent-",
    "long status": b"HTTP/1.1 2000 OK\r\n\r\n",
    "low status": b"HTTP/1.1 099 OK\r\n\r\n",
    "CR in the reason": b"HTTP/1.1 200 OK\rSet-Cookie: a\r\n\r\n",
    "two lengths": b"HTTP/1.1 200 OK\r\nContent-Length: 1\r\nContent-Length: 2\r\n\r\nab",
    "negative length": b"HTTP/1.1 200 OK\r\nContent-Length: -1\r\n\r\n",
    "length and chunked": response(b"0\r\n\r\n", headers={"Transfer-Encoding": "chunked"}),
    "unknown coding": response(None, headers={"Transfer-Encoding": "gzip, chunked"}) + b"0\r\n\r\n",
    "NUL in a value": response(headers={"Name": "a\0b"}),
    "huge head": response(headers={"Name": "a" * MIB}),
    "upgrade that nobody asked for": response(None, 101, {"Connection": "Upgrade", "Upgrade": "websocket"}),
}


def test_a_backend_that_sends_garbage_gives_502(twostep, backend, protocol):
    def script(server):
        server.send(GARBAGE.get(server.read_request()["Case"], response(b"sane")))

    proxy = twostep(to=backend(script))
    client = proxy.client(protocol)
    assert {name: client.fetch(headers={"Case": name}).status for name in GARBAGE} == dict.fromkeys(
        GARBAGE, 502
    )
    assert client.fetch().body == b"sane"


def test_endless_interim_responses_do_not_pile_up(twostep, backend, protocol):
    app = backend()
    proxy = twostep(to=app)
    before = proxy.memory()
    proxy.client(protocol).start()
    server = app.accept()
    server.socket.settimeout(1)
    with contextlib.suppress(TimeoutError, ConnectionError):
        for _ in range(40):
            server.send(response(None, 103, {"Link": "a" * 1000}) * 1000)
    proxy.assert_memory_below(before + 12 * MIB)


ENDLESS = {
    "chunk size": (request(headers={"Transfer-Encoding": "chunked"}), b"0"),
    "requests whose answers go unread": (b"", request()),
}


@pytest.mark.parametrize("kind", ENDLESS)
def test_endless_input_to_the_metrics_address_does_not_pile_up(twostep, kind):
    start, piece = ENDLESS[kind]
    proxy = twostep()
    before = proxy.memory()
    client = proxy.connect_plain(proxy.metrics_port)
    with pytest.raises(ConnectionError):
        client.send(start + piece * (32 * MIB // len(piece)))
    proxy.assert_memory_below(before + 4 * MIB)
    assert_rests(proxy)
    assert proxy.admin("/healthz").status == 200


@pytest.mark.parametrize("after", ["accept", "head", "part of the body"])
def test_a_backend_that_resets_gives_502(twostep, backend, protocol, after):
    def script(server):
        if after != "accept":
            server.read_head()
            server.read_exactly(1000 if after == "part of the body" else 0)
        server.reset()

    proxy = twostep(to=backend(script))
    assert proxy.client(protocol).fetch("/", "POST", body=bytes(200_000)).status == 502
    proxy.wait_for_log("(?i)reset|broken pipe|closed")


def test_a_hung_backend_holds_up_no_other_and_is_let_go(twostep, backend, protocol):
    routes = [{"path_prefix": "/hung", "upstream": "hung", "timeouts": {"upstream": "1s"}}]
    config = {
        "listeners": [{"upstream": "app", "routes": routes}],
        "upstreams": {"hung": {"servers": [backend()]}},
    }
    proxy = twostep(config, to=backend(named("served")))
    at_rest = proxy.descriptors()
    waiting = [proxy.client(protocol).start("/hung") for _ in range(50)]
    assert proxy.fetch().body == b"served"
    assert {exchange.read_response().status for exchange in waiting} == {504}
    wait_until(lambda: proxy.descriptors() <= at_rest + len(waiting) + 1, "the hung connections to be closed")


def stages(proxy, app, protocol):
    """Takes one client through an exchange, and yields its connection at each stage."""
    for sent in (b"", client_hello()[:100], client_hello()):
        plain = proxy.connect_plain()
        plain.send(sent)
        yield plain
        plain.close()
    client = proxy.client(protocol)
    yield client.connection
    exchange = client.start("/", "POST", upload=True)
    server = app.accept()
    head = server.read_head()
    yield client.connection
    exchange.send(b"half")
    yield client.connection
    exchange.end()
    server.read_body(head)
    yield client.connection
    server.send(response(bytes(200_000))[:100_000])
    exchange.read_head()
    yield client.connection
    client.connection.socket.sendall(client.connection.seal(b"half a record")[:10])
    yield client.connection


@over_tcp
@pytest.mark.parametrize("manner", ["close", "reset"])
def test_a_client_that_vanishes_at_any_stage_leaves_nothing_behind(
    twostep, backend, protocol, engine, manner
):
    app = backend()
    # After a whole HTTP/1.1 request, a close may be a half-close, and only the timeout can settle that.
    timeouts = {"upstream": "3s"} if (protocol, manner) == ("http/1.1", "close") else None
    proxy = twostep({"tls": {"record_engine": engine}, "timeouts": timeouts}, to=app)
    at_rest = proxy.descriptors()
    for last in range(9):
        for stage, connection in enumerate(stages(proxy, app, protocol)):
            if stage == last:
                getattr(connection, manner)()
                break
        assert stage == last
        proxy.wait_for_metric("twostep_connections", 0)
        wait_until(lambda: proxy.descriptors() <= at_rest, f"stage {last} to be cleaned up")


def load(proxy, count):
    """Makes requests whose access-log lines are long, and fails unless all succeed."""
    output = run(
        "h2load", f"-n{count}", "-c2", "-m10", f"https://127.0.0.1:{proxy.port}/?{'a' * 8000}"
    ).stdout
    assert f"status codes: {count} 2xx" in output


def test_a_full_disk_under_the_access_log(twostep, nginx):
    proxy = twostep({"log": {"access": "/dev/full"}}, to=nginx())
    load(proxy, 500)
    proxy.wait_for_metric("twostep_log_dropped_lines_total", 500, log="access")
    assert_rests(proxy)
    assert proxy.wait_for_log("error cannot write a log.* (log=.*)") == [
        'log=/dev/full cause="No space left on device"'
    ]
    assert proxy.log.count("\n") < 30


def test_a_full_disk_under_the_process_log(twostep):
    with open("/dev/full", "w") as full:
        proxy = twostep(stderr=full)
    assert (
        0 < wait_until_steady(lambda: proxy.metrics()("twostep_log_dropped_lines_total", log="process")) < 30
    )
    assert_rests(proxy)


def test_a_file_size_limit_under_the_access_log(twostep, nginx, tmp_path):
    load(
        twostep({"log": {"access": tmp_path / "access"}}, to=nginx(), prefix=["prlimit", "--fsize=100000"]),
        500,
    )
    assert (tmp_path / "access").stat().st_size <= 100_000


@pytest.mark.parametrize("reader", ["gone", "stuck"])
def test_a_pipe_that_nobody_reads_under_both_logs(twostep, nginx, reader):
    read_end, write_end = os.pipe()
    with open(read_end) as pipe, open(write_end, "w") as sink:
        config = {"log": {"access": "stdout", "level": "debug"}}
        proxy = twostep(config, to=nginx(), stdout=sink, stderr=subprocess.STDOUT)
        if reader == "gone":
            pipe.close()
        before = proxy.memory()
        load(proxy, 5000)
        proxy.assert_memory_below(before + 24 * MIB)
        assert_rests(proxy)
        proxy.stop()


def refuses_connections(proxy):
    try:
        proxy.connect_plain().close()
    except ConnectionError:
        return True


def test_sigterm_lets_transfers_finish(twostep, backend, protocol, engine):
    body = payload(6 * MIB)
    proxy = twostep(
        {"tls": {"record_engine": engine}}, to=backend(reply(lambda seen: response(seen.body or body)))
    )
    clients = [proxy.client(protocol) for _ in range(2)]
    upload, download = clients[0].start("/", "POST", upload=True), clients[1].start()
    upload.send(body[:MIB])
    download.read_head()

    proxy.signal(signal.SIGTERM)
    wait_until(lambda: refuses_connections(proxy), "the listener to close")
    upload.send(body[MIB:])
    upload.end()
    assert upload.read_response().body == body
    assert download.read_to_end() == body
    for client in clients:
        client.connection.read_to_end()
        client.connection.close()
    assert proxy.wait() == 0


def test_a_transfer_that_outlasts_the_drain_is_cut_visibly(twostep, backend, protocol):
    app = backend()
    proxy = twostep({"timeouts": {"drain": "300ms"}}, to=app)
    exchange = proxy.client(protocol).start()
    app.accept().send(response(None) + b"the start")
    exchange.read_head()

    proxy.signal(signal.SIGTERM)
    with pytest.raises(ConnectionError):
        exchange.read_to_end()
    assert proxy.wait() == 0


@pytest.mark.parametrize("manner", ["close", "reset"])
@pytest.mark.parametrize("mode", ["http", "tcp"])
def test_clients_that_leave_as_their_backend_refuses_leave_nothing_behind(twostep, mode, manner):
    proxy = twostep({"listeners": [{"mode": mode, "upstream": "app"}]})
    at_rest, context = proxy.descriptors(), quick_context()
    for turn in range(200):
        client = proxy.connect(context=context)
        with contextlib.suppress(ConnectionError):
            client.send(request() * (turn % 2))
        getattr(client, manner)()
    wait_until(lambda: proxy.descriptors() <= at_rest, "every connection to be closed")
