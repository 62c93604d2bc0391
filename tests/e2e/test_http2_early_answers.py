"""An answer that overtakes an HTTP/2 upload reaches the client, and the rest of the upload has bounds."""

import signal
import time

import pytest
from h2.errors import ErrorCodes

from harness import echo_http, response, run

MIB = 1 << 20
SMALL_BODIES = {"listeners": [{"routes": [{"upstream": "app", "max_body": "1MiB"}]}]}


def is_curl_8():
    return run("curl", "--version").stdout.startswith("curl 8.")


@pytest.fixture(params=["--data-binary", "--upload-file"])
def upload(request, tmp_path):
    """`upload(proxy)` has curl send 5 MiB five times, with or without a length, and gives the outputs."""
    file = tmp_path / "upload"
    file.write_bytes(bytes(5 * MIB))

    def once(proxy):
        source = f"@{file}" if request.param == "--data-binary" else "-"
        options = ["--http2", "--max-time", "10", "--write-out", "%{http_code}", request.param, source]
        result = proxy.curl(*options, proxy.url, input=file.read_text(), check=False)
        # curl 8.14 uploads on after a success, and takes its own closing of the stream for a failure to send.
        tolerated = result.returncode == 55 and result.stdout.endswith("200") and is_curl_8()
        assert result.returncode == 0 or tolerated, result.stderr
        return result.stdout

    return lambda proxy: {once(proxy) for _ in range(5)}


def test_curl_shows_the_413_for_max_body(twostep, backend, upload):
    (shown,) = upload(twostep(SMALL_BODIES, to=backend(echo_http)))
    assert shown.endswith("limit\n413")


@pytest.mark.parametrize("status", [401, 200])
@pytest.mark.parametrize(
    "body, delay", [("", 0), ("page", 0), ("page", 0.05)], ids=["empty", "body", "late body"]
)
def test_curl_shows_a_backends_early_answer(twostep, backend, upload, status, body, delay):
    def script(server):
        server.read_head()
        server.send(response(None, status, {"Content-Length": len(body), "Connection": "close"}))
        time.sleep(delay)
        server.send(body.encode())
        server.half_close()
        server.wait_closed()

    assert upload(twostep(to=backend(script))) == {f"{body}{status}"}


def refused_upload(client):
    stream = client.start("/", "PUT", {"Content-Length": 1 << 40}, upload=True)
    assert stream.read_response().status == 413
    return stream


def test_an_idle_upload_is_reset_some_time_after_its_answer(twostep):
    client = twostep(SMALL_BODIES).client("h2")
    stream = refused_upload(client)
    client.sync()
    assert stream.reset_code is None
    assert stream.wait_reset() == ErrorCodes.NO_ERROR


def test_only_so_much_of_an_upload_is_discarded(twostep):
    stream = refused_upload(twostep(SMALL_BODIES).client("h2"))
    stream.send(bytes(18 * MIB))
    assert stream.reset_code == ErrorCodes.NO_ERROR


def test_answered_uploads_leave_half_of_the_streams_free(twostep):
    client = twostep(SMALL_BODIES | {"limits": {"streams": 4}}).client("h2")
    streams = []
    for _ in range(10):
        streams.append(refused_upload(client))
        client.sync()
    assert [stream.reset_code for stream in streams[:8]] == [ErrorCodes.NO_ERROR] * 8


def test_cancelling_answered_uploads_is_no_flood(twostep, backend):
    client = twostep(SMALL_BODIES, to=backend(echo_http)).client("h2")
    for _ in range(2000):
        refused_upload(client).cancel()
    assert client.fetch().status == 200


def test_an_abandoned_upload_gets_its_whole_answer_and_never_looks_whole(twostep, backend):
    app = backend()
    client = twostep(to=app).client("h2")
    stream = client.start("/", "PUT", {"Content-Length": 10}, upload=True)
    stream.send(b"half")
    server = app.accept()
    server.read_until(b"half")
    server.send(response(None, 401, {"Content-Length": 4}))
    assert stream.read_head().status == 401
    stream.end()
    client.sync()
    server.send(b"page")
    assert stream.read_to_end() == b"page"
    assert server.wait_closed() == b""


def test_an_early_success_keeps_its_length_if_the_upload_fits_its_window(twostep, backend):
    app = backend()
    stream = twostep(to=app).client("h2").start("/", "PUT", {"Content-Length": 10}, upload=True)
    app.accept().send(response(b"page"))
    assert stream.read_response()["Content-Length"] == "4"


def test_an_answered_upload_does_not_hold_up_a_shutdown(twostep):
    proxy = twostep(SMALL_BODIES)
    client = proxy.client("h2")
    refused_upload(client)
    proxy.signal(signal.SIGTERM)
    client.connection.wait_closed()
    client.connection.close()
    assert proxy.wait() == 0
