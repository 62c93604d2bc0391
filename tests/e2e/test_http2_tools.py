"""Outside opinions on HTTP/2: h2spec for conformance, h2load for load."""

import re
import subprocess
import time
from xml.etree import ElementTree

import pytest

from harness import PATIENCE, build_go, reply, response, run, wait_until

# The cases of h2spec, which follows RFC 7540, that twostep is known to fail, each with its reason.
DISCARDED = "RFC 9113 §5.1 lets an endpoint discard any frame on a closed stream, and nghttp2 does"
EXCEPTIONS = {
    "http2/5.1 closed: Sends a DATA frame": DISCARDED,
    "http2/5.1 closed: Sends a DATA frame after sending RST_STREAM frame": DISCARDED,
    "http2/5.1 closed: Sends a HEADERS frame": DISCARDED,
    "http2/5.1 closed: Sends a HEADERS frame after sending RST_STREAM frame": DISCARDED,
    "http2/5.1.1 Sends stream identifier that is numerically smaller than previous": (
        "nghttp2 takes a skipped stream for a closed one, and discards the frame without telling its caller"
    ),
}


@pytest.mark.timeout(900)  # The first run compiles h2spec.
def test_h2spec(twostep, backend, tmp_path):
    h2spec = build_go("h2spec", "github.com/summerwind/h2spec/cmd/h2spec")

    def answer(_):
        time.sleep(0.05)  # Cases for a half-closed stream need their second frame to beat the response.
        return response(b"long enough to need flow control")

    proxy = twostep(to=backend(reply(answer)))
    report = tmp_path / "report.xml"
    options = ["--tls", "--insecure", "--strict", "--timeout=5", "--junit-report", report]
    output = run(
        h2spec, "--host=127.0.0.1", f"--port={proxy.port}", *options, check=False, timeout=240
    ).stdout

    cases = list(ElementTree.parse(report).iter("testcase"))
    failed = {f"{case.get('package')} {case.get('classname')}" for case in cases if len(case)}
    assert len(cases) >= 145
    assert failed <= EXCEPTIONS.keys(), output.partition("Failures:")[2]


def test_100_000_requests_survive_a_backend_being_killed_and_restarted(twostep, nginx):
    victim, survivor = (nginx("location /status { stub_status; }") for _ in range(2))
    health = {"type": "http", "path": "/", "interval": "100ms"}
    proxy = twostep({"upstreams": {"app": {"health": health}}}, to=[victim, survivor])

    def served_by_victim():
        with proxy.connect_plain(victim.port) as connection:
            return int(re.search(rb"(\d+) \nReading", connection.fetch("/status").body)[1])

    # The rate keeps the load going for five seconds at least, however fast the machine is.
    command = ["h2load", "-n100000", "-c10", "-m10", "--rps=2000", f"https://127.0.0.1:{proxy.port}/"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as load:
        try:
            wait_until(lambda: served_by_victim() > 2000, "load on the backend")
            victim.stop()
            proxy.wait_for_metric("twostep_backend_up", 0, server=victim.address)
            victim.start()
            output, _ = load.communicate(timeout=8 * PATIENCE)
        finally:
            load.kill()

    assert "100000 succeeded, 0 failed, 0 errored, 0 timeout" in output
    assert "status codes: 100000 2xx" in output
    assert served_by_victim() > 2000
