"""Help, usage errors and the demo."""

import contextlib
import os
import re
import shlex
import signal
import socket
import subprocess

import psutil
import pytest

from harness import BINARY, PATIENCE, quick_context, reply, response, run, run_twostep, wait_until
from harness.connection import TlsConnection

COMMANDS = ["demo", "run", "check", "explain", "speed", "ticket-key", "ech-key"]


def test_version_names_the_library_and_the_kernels():
    text = run_twostep("--version", check=True).stdout
    assert re.match(r"twostep \d+\.\d+\.\d+\nBoringSSL: api-\d+\nkey exchanges: .*X25519.*\nkernels: ", text)
    masked = run_twostep("--version", env={"TWOSTEP_CPU_DISABLE": "all"}).stdout
    assert "chacha20-poly1305 on boringssl" in masked


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_is_listed_and_has_an_example(command):
    assert re.search(rf"^  {command} ", run_twostep("--help", check=True).stdout, re.MULTILINE)
    text = run_twostep(command, "--help", check=True).stdout
    assert re.search(rf"^Example.*\n  twostep {command}", text, re.MULTILINE)
    assert run_twostep("help", command, check=True).stdout == text


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "Usage: twostep"),
        ("chekc -c x.yaml", 'unknown command "chekc"; did you mean check?'),
        ("-c x.yaml", "put a command first"),
        ("reload", "send the server SIGHUP"),
        ("-t", "did you mean check?"),
        ("--verison", "did you mean --version?"),
        ("run --confg=x.yaml", "did you mean --config?"),
        ("run x.yaml", "did you mean -c x.yaml?"),
        ("run", "--config is required"),
        ("run -c /nonexistent/x.yaml", "/nonexistent/x.yaml"),
        ("speed --sizes many", "--sizes"),
        ("ticket-key --stage --promote x.key", "excludes"),
        ("demo --listen 127.0.0.1:99999", "twostep demo: "),
        ("demo --listen 127.0.0.1:0 --to 127.0.0.1", "twostep demo: --to: "),
    ],
)
def test_bad_usage_exits_2_and_says_what_to_do(arguments, message):
    result = run_twostep(*arguments.split())
    assert (result.returncode, result.stdout) == (2, "")
    assert message in result.stderr


@contextlib.contextmanager
def demo(folder, *arguments, stop_with=signal.SIGTERM):
    """Runs the demo and gives what it printed, and its process."""
    output = folder / "output"
    scratch = folder / "scratch"
    scratch.mkdir()
    with output.open("w") as file:
        command = [BINARY, "demo", "--listen", "127.0.0.1:0", *arguments]
        process = subprocess.Popen(command, stdout=file, env=os.environ | {"TMPDIR": str(scratch)})
    try:
        wait_until(lambda: "Ctrl-C" in output.read_text(), "the demo to start")
        yield output.read_text(), psutil.Process(process.pid)
        process.send_signal(stop_with)
        assert process.wait(PATIENCE) == 0
        assert not list(scratch.iterdir())
    finally:
        process.kill()


def curl_lines(text):
    return [shlex.split(line) for line in re.findall(r"curl -k [^<\n]*", text)]


def curl(*words):
    return run(*words, env={"no_proxy": "*"}).stdout


def test_the_demos_curl_lines_work_as_printed(tmp_path):
    with demo(tmp_path, stop_with=signal.SIGINT) as (guide, _):
        aes, chacha = (curl(*line) for line in curl_lines(guide))
        assert "TLS_AES_128_GCM_SHA256" in aes and "client_prefers_aes" in aes
        assert "TLS_CHACHA20_POLY1305_SHA256" in chacha and "client_prefers_chacha" in chacha

        dashboard = re.search(r"Dashboard +(\S+)", guide)[1]
        assert 'reason="client_prefers_chacha"} 1' in curl("curl", dashboard + "metrics")
        page = curl(*curl_lines(guide)[0], "-H", "Accept: text/html")
        assert f'href="{dashboard}"' in page
        assert [curl(*line) for line in curl_lines(page)] == [aes, chacha]


def test_the_demos_page_keeps_a_clients_text_as_text(tmp_path):
    with demo(tmp_path, "--metrics", "127.0.0.1:0") as (guide, process):
        # The proxy lets no such text through, so go to the built-in backend itself.
        (port,) = (each.laddr.port for each in process.connections() if f":{each.laddr.port}/" not in guide)
        headers = ["-H", "Accept: text/html", "-H", "X-TLS-Cipher: <b>{{why}}"]
        assert "<code>&lt;b&gt;{{why}}</code>" in curl("curl", f"http://127.0.0.1:{port}/", *headers)


def test_a_body_sent_to_the_demo_does_not_reach_the_next_visitor(tmp_path):
    with demo(tmp_path, "--metrics", "127.0.0.1:0") as (guide, process):
        port = int(re.search(r"https://\S+:(\d+)", guide)[1])

        def visit(method, **options):
            with TlsConnection(socket.create_connection(("127.0.0.1", port)), quick_context()) as client:
                return client.fetch("/", method, headers={"Accept": "text/html"}, **options)

        visit("HEAD", body=b"GET / HTTP/1.1\r\nHost: planted\r\nX: ")
        # Each worker has backend connections of its own, and they take turns.
        for page in [visit("GET") for _ in range(process.num_threads())]:
            assert page.status == 200 and b"planted" not in page.body


def test_the_demo_fronts_another_backend(tmp_path, backend):
    app = backend(reply(response(b"my own app")))
    with demo(tmp_path, "--to", app.address, "--metrics", "127.0.0.1:0") as (guide, _):
        assert [curl(*line) for line in curl_lines(guide)] == ["my own app"] * 2


def test_the_demo_explains_a_busy_port():
    with socket.create_server(("127.0.0.1", 0)) as other:
        result = run_twostep("demo", "--listen", f"127.0.0.1:{other.getsockname()[1]}")
    assert result.returncode == 1 and "already in use" in result.stderr
