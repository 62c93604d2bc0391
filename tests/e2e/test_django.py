"""Django on gunicorn's single worker."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from harness import free_port, is_refused, payload, wait_until


@pytest.fixture
def gunicorn():
    port = free_port()
    options = ["--bind", f"127.0.0.1:{port}", "--chdir", Path(__file__).parent, "--preload"]
    with subprocess.Popen([sys.executable, "-B", "-m", "gunicorn", *options, "django_site"]) as process:
        try:
            wait_until(lambda: process.poll() is not None or not is_refused(port), "gunicorn to listen")
            assert process.poll() is None, "gunicorn did not start"
            yield f"127.0.0.1:{port}"
        finally:
            process.terminate()


def test_a_stalled_upload_holds_nobody_up_and_chunks_arrive(gunicorn, twostep):
    routes = [{"buffer_request": True}, {"path_prefix": "/streamed", "strip_prefix": True}]
    proxy = twostep({"listeners": [{"upstream": "app", "routes": routes}]}, to=gunicorn)

    def post_in_chunks(target, body):
        upload = proxy.client("http/1.1").start(target, "POST", upload=True)
        upload.send(body)
        upload.end()
        return upload.read_response().body

    assert post_in_chunks("/streamed/echo", b"lost") == b""

    stalled = proxy.client("http/1.1").start("/echo", "POST", {"Content-Length": 4}, upload=True)
    stalled.send(b"sl")
    assert post_in_chunks("/echo", payload(500_000)) == payload(500_000)
    stalled.send(b"ow")
    assert stalled.read_response().body == b"slow"


def test_logging_in_under_a_stripped_prefix_with_a_chunked_post(gunicorn, twostep, tmp_path):
    route = {"path_prefix": "/app", "strip_prefix": True, "rewrite_location": True, "buffer_request": True}
    proxy = twostep({"listeners": [{"routes": [route | {"upstream": "app"}]}]}, to=gunicorn)
    jar = tmp_path / "cookies"

    def visit(url, *options):
        """The page, and where it redirects to."""
        cookies = ["--cookie", jar, "--cookie-jar", jar]
        shown = proxy.curl("--http1.1", "--fail", *cookies, "-w", "\n%{redirect_url}", *options, url)
        return shown.stdout.split("\n")

    _, login = visit(f"{proxy.url}/app/private")
    assert login == f"{proxy.url}/app/login?next=/private"
    token, _ = visit(login)
    form = f"csrfmiddlewaretoken={token}&username=alice&password=wonderland"
    _, private = visit(login, "--referer", login, "-H", "Transfer-Encoding: chunked", "--data", form)
    assert private == f"{proxy.url}/app/private"
    assert visit(private) == ["hello alice", ""]
    assert re.findall(r"\t(/.*?)\t", jar.read_text()) == ["/app", "/app"]
