"""`buffer_request`: the backend gets a body whole and with a length, or hears nothing."""

import os
import stat
from pathlib import Path

import psutil
import pytest

from harness import Http2, echo_http, payload, request, response, run, wait_until, wait_until_steady

KIB = 1 << 10
MIB = 1 << 20
REFUSALS = "twostep_limit_refusals_total"
ON_DISK = "twostep_buffer_disk_bytes"


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "uploads").mkdir()
    return tmp_path / "uploads"


@pytest.fixture
def buffering(twostep, folder):
    """`buffering(app, route=None, limits=None, more=None, **start_options)` gives a proxy that buffers."""

    def create(app, route=None, limits=None, more=None, **options):
        config = {
            "listeners": [{"upstream": "app", "routes": [{"buffer_request": True} | (route or {})]}],
            "limits": {"buffer_memory": "16KiB"} | (limits or {}),
            "buffer_directory": folder,
        }
        return twostep(config | (more or {}), to=app, **options)

    return create


def open_files(proxy, folder):
    """What `stat` says of each file that the proxy has open in the folder."""
    found = []
    for link in Path(f"/proc/{proxy.pid}/fd").iterdir():
        try:
            if os.readlink(link).startswith(str(folder)):
                found.append(link.stat())
        except FileNotFoundError:
            continue
    return found


def stall(proxy, size, source=None, protocol="h2"):
    """An upload that has sent that much, and has not ended."""
    upload = proxy.client(protocol, source=source).start("/", "POST", upload=True)
    upload.send(payload(size))
    return upload


@pytest.mark.parametrize("size", [0, 5, 16 * KIB, 300 * KIB + 1])
def test_a_body_of_no_stated_length_arrives_whole_with_one(buffering, backend, protocol, size):
    app = backend(echo_http)
    upload = buffering(app).client(protocol).start("/", "POST", {"Trailer": "X-Sum"}, upload=True)
    if size:
        upload.send(payload(size))
    upload.end([("x-sum", "1")])
    assert upload.read_response().body == payload(size)
    [seen] = app.requests
    assert (seen["Content-Length"], seen["Transfer-Encoding"], seen["Trailer"]) == (str(size), None, None)


def test_the_backend_waits_for_the_last_byte_and_the_file_has_no_name(buffering, backend, folder, protocol):
    app = backend(echo_http)
    proxy = buffering(app)
    upload = proxy.client(protocol).start("/", "PUT", {"Content-Length": 100 * KIB + 1}, upload=True)
    upload.send(payload(100 * KIB))
    wait_until(lambda: sum(file.st_size for file in open_files(proxy, folder)) >= 84 * KIB, "the file")
    [file] = open_files(proxy, folder)
    assert (file.st_nlink, stat.S_IMODE(file.st_mode), list(folder.iterdir())) == (0, 0o600, [])
    proxy.reload()
    assert app.is_untouched()

    upload.send(b"!")
    upload.end()
    assert upload.read_response().body == payload(100 * KIB) + b"!"
    wait_until(lambda: not open_files(proxy, folder), "the file to be closed")
    assert proxy.metrics()(ON_DISK) == 0


def test_a_large_body_waits_on_disk_for_a_backend_that_reads_late(buffering, backend):
    app = backend()
    proxy = buffering(app, limits={"memory": "8MiB"})
    body = payload(MIB) * 32
    client = proxy.connect()
    client.send(request("/", "POST", body=body))
    with app.accept() as server:
        assert wait_until_steady(lambda: proxy.metrics()(ON_DISK), 0.1) > 31 * MIB
        assert server.read_request().body == body
        server.send(response(b"stored"))
    assert client.read_response().body == b"stored"
    assert proxy.metrics()(REFUSALS) == 0


def test_an_early_answer_reaches_the_client_and_frees_the_file(buffering, backend):
    app = backend()
    proxy = buffering(app)
    client = proxy.connect()
    client.send(request("/", "POST", body=bytes(16 * MIB)))
    with app.accept() as server:
        server.read_head()
        server.send(response(b"no", 403))
        assert client.read_response().status == 403
        proxy.wait_for_metric(ON_DISK, 0)


def test_twostep_itself_says_continue(buffering, backend, protocol):
    app = backend(echo_http)
    upload = buffering(app).client(protocol).start("/", "POST", {"Expect": "100-continue"}, upload=True)
    assert upload.read_head().status == 100
    assert app.is_untouched()
    upload.send(b"body")
    upload.end()
    assert upload.read_response().body == b"body"
    assert app.requests[0]["Expect"] is None


def test_an_upload_that_fails_never_reaches_the_backend(buffering, backend, protocol):
    app = backend(echo_http)
    proxy = buffering(app, {"max_body": "64KiB", "timeouts": {"idle": "1s"}})
    stalled = stall(proxy, 40 * KIB, protocol=protocol)
    stall(proxy, 40 * KIB, protocol=protocol).cancel()
    assert stall(proxy, 64 * KIB + 1, protocol=protocol).read_response().status == 413
    assert stalled.read_response().status == 408
    proxy.wait_for_metric(ON_DISK, 0)
    assert app.is_untouched()


def test_an_http2_backend_gets_trailers_and_grpc_streams(buffering, backend):
    app = backend()
    client = buffering(app, more={"upstreams": {"app": {"protocol": "http2"}}}).client("h2")
    call = client.start("/call", "POST", {"Content-Type": "application/grpc+proto"}, upload=True)
    call.send(b"first")
    server = Http2(app.accept(), server=True)
    assert server.accept().read_exactly(5) == b"first"

    upload = client.start("/", "POST", upload=True)
    upload.send(payload(200 * KIB))
    upload.end([("x-sum", "1")])
    seen = server.accept().read_request()
    assert (seen.body, seen.trailers) == (payload(200 * KIB), [("x-sum", "1")])
    assert seen["content-length"] == str(200 * KIB)


def test_claiming_to_be_grpc_does_not_get_chunks_to_an_http1_backend(buffering, backend):
    app = backend(echo_http)
    upload = (
        buffering(app)
        .client("http/1.1")
        .start("/", "POST", {"Content-Type": "application/grpc"}, upload=True)
    )
    upload.send(b"body")
    upload.end()
    assert upload.read_response().status == 200
    assert app.requests[0]["Content-Length"] == "4"


def test_a_websocket_is_not_buffered(buffering, backend):
    app = backend()
    client = buffering(app).connect()
    switch = {"Connection": "upgrade", "Upgrade": "websocket"}
    client.send(request(headers=switch))
    with app.accept() as server:
        server.read_request()
        server.send(response(None, 101, switch))
        assert client.read_head().status == 101
        client.send(b"frame")
        assert server.read_exactly(5) == b"frame"


def test_a_body_larger_than_the_disk_limit_gets_507(buffering, backend):
    app = backend(echo_http)
    proxy = buffering(app, limits={"buffer_disk": "100KiB"})
    headers = {"Content-Length": 100 * KIB + 1, "Expect": "100-continue"}
    assert proxy.client("http/1.1").start("/", "POST", headers, upload=True).read_head().status == 507
    assert stall(proxy, 100 * KIB + 1).read_response().status == 507
    assert proxy.metrics()(REFUSALS, limit="buffer_disk") == 2
    assert app.is_untouched()
    assert proxy.fetch("/", "POST", body=payload(100 * KIB)).body == payload(100 * KIB)


def test_whoever_holds_most_of_the_disk_gives_way(buffering, backend):
    proxy = buffering(backend(echo_http), limits={"buffer_disk": "1MiB"}, more={"workers": 2})
    modest = stall(proxy, 100 * KIB, "127.0.0.3")
    greedy = stall(proxy, 900 * KIB, "127.0.0.2")
    wait_until(lambda: proxy.metrics()(ON_DISK) >= 968 * KIB, "the disk to fill")

    assert proxy.fetch("/", "POST", body=payload(300 * KIB)).body == payload(300 * KIB)
    refusal = greedy.read_response()
    assert (refusal.status, refusal["Retry-After"]) == (503, "1")
    modest.end()
    assert modest.read_response().body == payload(100 * KIB)
    assert proxy.metrics()(REFUSALS, limit="buffer_disk") == 1
    proxy.wait_for_log("limits.buffer_disk is reached.* client=127.0.0.2")


def test_bodies_in_memory_count_towards_the_budget(buffering, backend):
    proxy = buffering(backend(echo_http), limits={"memory": "4MiB", "buffer_memory": "16MiB"})
    assert stall(proxy, 5 * MIB).read_response().status == 503
    assert proxy.metrics()(REFUSALS, limit="memory") == 1


def test_a_full_disk_gets_507_and_recovers(buffering, backend, folder):
    mount = 'mount -t tmpfs -o size=128k none "$0" && exec "$@"'
    prefix = ["unshare", "--mount", "sh", "-c", mount, folder]
    if run(*prefix, "true", check=False).returncode != 0:
        pytest.skip("a disk of the test's own needs root and a mount namespace")
    app = backend(echo_http)
    proxy = buffering(app, prefix=prefix)
    proxy.wait_for_log("holds only 128KiB.*lower limits.buffer_disk")

    assert stall(proxy, 200 * KIB).read_response().status == 507
    proxy.wait_for_log("cannot buffer a request.*No space left on device")
    assert proxy.metrics()(REFUSALS, limit="buffer_directory") == 1
    assert app.is_untouched()
    assert proxy.fetch("/", "POST", body=payload(100 * KIB)).body == payload(100 * KIB)


def test_a_limit_on_file_size_gets_507(buffering, backend):
    proxy = buffering(backend(echo_http))
    psutil.Process(proxy.pid).rlimit(psutil.RLIMIT_FSIZE, (64 * KIB, 64 * KIB))
    assert stall(proxy, 200 * KIB).read_response().status == 507


def test_without_its_folder_only_large_bodies_fail(buffering, backend, folder):
    proxy = buffering(backend(echo_http))
    folder.rmdir()
    assert stall(proxy, 40 * KIB).read_response().status == 503
    proxy.wait_for_log(f"cannot buffer a request.*{folder}.*No such file")
    assert proxy.fetch("/", "POST", body=b"small").body == b"small"
