"""The README's first command."""

import re
import subprocess

import pytest

from harness import BINARY, PATIENCE, ROOT, free_port, run, wait_until


@pytest.mark.skipif(
    not (BINARY.parent / "CMakeCache.txt").exists(), reason="the binary is not in a build folder"
)
def test_quickstart_ends_in_a_demo_whose_curl_lines_work(tmp_path, monkeypatch):
    monkeypatch.setenv("BUILD_DIR", str(BINARY.parent))
    port, output = free_port(), tmp_path / "output"
    with output.open("w") as sink:
        command = [ROOT / "deploy/quickstart.sh", "--listen", f"127.0.0.1:{port}"]
        demo = subprocess.Popen(command, cwd=tmp_path, stdout=sink, stderr=sink)

    def curl_lines():
        assert demo.poll() is None, output.read_text()
        return re.findall(rf"curl .*https://(?:localhost|127\.0\.0\.1):{port}.*", output.read_text())

    try:
        wait_until(lambda: len(curl_lines()) >= 2, "the demo's curl lines", timeout=6 * PATIENCE)
        pages = "".join(run("sh", "-c", line, env={"no_proxy": "*"}).stdout for line in curl_lines())
    finally:
        demo.terminate()
    assert demo.wait(PATIENCE) == 0
    assert "TLS_CHACHA20_POLY1305_SHA256" in pages
