"""Headless Chromium loads a page and a WebSocket over HTTP/2 and HTTP/3, and decodes compressed bodies."""

import base64
import contextlib
import hashlib
import json
import os
import signal
import subprocess

import pytest
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat
from websockets.frames import Opcode
from websockets.http11 import Request
from websockets.server import ServerConnection

from harness import PATIENCE, echo_http, payload, wait_until
from harness.browsers import CHROMIUM_FLAGS

IMAGES = 30
PAGE = '<!doctype html><link rel="stylesheet" href="style.css"><script src="app.js"></script>' + "".join(
    f'<img src="image.svg?{n}">' for n in range(IMAGES)
)
LOADED = {"message": "HELLO", "color": "rgb(1, 2, 3)", "images": IMAGES}
SCRIPT = """
const report = (result) => fetch("/report", { method: "POST", body: JSON.stringify(result) });
onload = () => {
  const socket = new WebSocket(`wss://${location.host}/socket`);
  socket.onopen = () => socket.send("hello");
  socket.onerror = () => report("the WebSocket failed");
  socket.onmessage = (message) => report({
    message: message.data,
    color: getComputedStyle(document.body).color,
    images: [...document.images].filter((image) => image.naturalWidth == 7).length,
    protocols: [...new Set(performance.getEntries().map((entry) => entry.nextHopProtocol).filter(Boolean))],
  });
};
"""


def shouting_websocket(connection):
    websocket = ServerConnection()
    while data := connection.read_some():
        websocket.receive_data(data)
        for event in websocket.events_received():
            if isinstance(event, Request):
                websocket.send_response(websocket.accept(event))
            elif event.opcode is Opcode.TEXT:
                websocket.send_text(event.data.upper())
        connection.send(b"".join(websocket.data_to_send()))


def chromium_command(identity, profile):
    key = identity.certificate.public_key().public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)
    return [
        "chromium",
        *CHROMIUM_FLAGS,
        f"--user-data-dir={profile}",
        f"--ignore-certificate-errors-spki-list={base64.b64encode(hashlib.sha256(key).digest()).decode()}",
    ]


def report_of(proxy, reports, folder, flags):
    """Opens the proxy's first page, and gives what that posts to the backend `reports`."""
    command = [*chromium_command(proxy.ca.default, folder / "profile"), *flags, proxy.url]
    browser = subprocess.Popen(command, process_group=0)
    try:
        wait_until(lambda: reports.requests or browser.poll() is not None, "the report", 6 * PATIENCE)
        assert reports.requests, "Chromium exited; see its standard error"
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(browser.pid, signal.SIGKILL)
        browser.wait()
    return json.loads(reports.requests[0].body)


@pytest.fixture
def page(twostep, backend, nginx, tmp_path):
    """`page(flags)` gives the proxy and the page's report. `flags(proxy)` are for Chromium."""
    site, reports, sockets = nginx(), backend(echo_http), backend(shouting_websocket)
    (site.root / "index.html").write_text(PAGE)
    (site.root / "app.js").write_text(SCRIPT)
    (site.root / "style.css").write_text("body { color: rgb(1, 2, 3) }")
    (site.root / "image.svg").write_text('<svg xmlns="http://www.w3.org/2000/svg" width="7" height="7"/>')
    routes = [{"path_prefix": f"/{name}", "upstream": name} for name in ("report", "socket")]
    upstreams = {"report": {"servers": [reports]}, "socket": {"servers": [sockets]}}
    config = {"listeners": [{"upstream": "app", "routes": routes}], "upstreams": upstreams}
    proxy = twostep(
        config | {"timeouts": {"drain": "10ms"}}, to=site
    )  # A killed browser closes nothing over QUIC.

    def load(flags):
        return proxy, report_of(proxy, reports, tmp_path, flags(proxy))

    return load


def test_a_page_with_subresources_and_a_websocket(page):
    proxy, report = page(lambda _: ["--disable-quic"])
    assert report == LOADED | {"protocols": ["h2"]}
    wait_until(
        lambda: proxy.metrics()("twostep_requests_total", upstream="socket"), "the WebSocket to be counted"
    )
    counted = [sample for sample in proxy.metrics().select("twostep_requests_total") if sample.value]
    assert len({sample.labels["protocol"] for sample in counted}) == 1


@pytest.mark.http3
def test_a_page_loads_over_http3_and_its_websocket_over_tcp(page):
    proxy, report = page(lambda proxy: ["--enable-quic", f"--origin-to-force-quic-on=localhost:{proxy.port}"])
    assert report == LOADED | {"protocols": ["h3"]}
    assert proxy.metrics()("twostep_requests_total", protocol="http3", code=200) >= IMAGES + 3


DECODING_PAGE = """<!doctype html><script type="module">
const results = {};
for (const path of %s) {
  try {
    const response = await fetch(path);
    const digest = new Uint8Array(await crypto.subtle.digest("SHA-256", await response.arrayBuffer()));
    results[path] = [response.headers.get("Content-Encoding"), btoa(String.fromCharCode(...digest))];
  } catch (error) {
    results[path] = String(error);
  }
}
fetch("/report", { method: "POST", body: JSON.stringify(results) });
</script>"""


def test_each_content_encoding_is_decoded_whole_and_streamed(twostep, backend, nginx, tmp_path):
    site, reports = nginx(), backend(echo_http)
    routes, expected = [{"path_prefix": "/report", "upstream": "report"}], {}
    for encoding in ("zstd", "br", "gzip"):
        routes.append(
            {"path_prefix": f"/{encoding}", "strip_prefix": True, "compress": {"encodings": [encoding]}}
        )
        for size in (2_000, 400_000):
            body = payload(size).hex().encode()
            (site.root / f"{size}.css").write_bytes(body)
            digest = base64.b64encode(hashlib.sha256(body).digest()).decode()
            expected[f"/{encoding}/{size}.css"] = [encoding, digest]
    (site.root / "index.html").write_text(DECODING_PAGE % json.dumps(list(expected)))
    upstreams = {"report": {"servers": [reports]}}
    proxy = twostep({"listeners": [{"upstream": "app", "routes": routes}], "upstreams": upstreams}, to=site)
    assert report_of(proxy, reports, tmp_path, ["--disable-quic"]) == expected
