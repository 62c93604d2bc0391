"""A build that lacks the libraries for HTTP/3, as tests/without_http3.sh makes it."""

import os

import pytest

from harness import echo_http, free_port, run_twostep
from test_explain import explain

pytestmark = pytest.mark.skipif(os.environ.get("TWOSTEP_HTTP3") != "OFF", reason="needs TWOSTEP_HTTP3=OFF")


def test_a_listener_with_http3_draws_a_warning_and_serves_tcp_alone(twostep, backend):
    listeners = [{"address": f"127.0.0.1:{free_port()}", "upstream": "app", "http3": True}]
    proxy = twostep({"listeners": listeners}, to=backend(echo_http))
    assert "built without HTTP/3" in run_twostep("check", "-c", proxy.config_path, check=True).stderr
    answer = proxy.fetch()
    assert (answer.status, answer["Alt-Svc"]) == (200, None)


def test_explain_says_why_it_cannot_read_an_initial(twostep):
    result = explain(twostep(start=False), b"c000000001" + b"00" * 1200)
    assert result.returncode == 2 and b"built without HTTP/3" in result.stderr


def test_a_site_without_a_file_does_not_ask_for_it():
    result = run_twostep("run", "--domain", "a.test", "--to", "8080", "--accept-terms", "--print-config")
    assert (result.returncode, result.stderr) == (0, "") and "http3" not in result.stdout
