"""Commands other than `run` contact no authority and write no storage."""

import json
import re
import socket

import pytest

from harness import run_twostep
from test_command_line import curl, demo
from test_explain import hello, listening, verdict


@pytest.fixture
def unreached(twostep, backend, tmp_path):
    """`unreached(*names, **settings)` gives a Twostep that is not started. Nothing may come of its ACME."""
    authority, ask, storage = backend(), backend(), tmp_path / "acme-state"

    def create(*names, **settings):
        acme = {"names": list(names), "accept_terms": True, "storage": storage}
        acme |= {
            "directory": f"https://{authority.address}/dir",
            "on_demand": {"ask": f"http://{ask.address}/"},
        }
        return twostep({"tls": {"certificates": None, "acme": acme | settings}}, start=False)

    yield create
    assert authority.is_untouched() and ask.is_untouched() and not storage.exists()


def test_check_accepts_a_site_without_a_certificate(unreached):
    result = run_twostep("check", "-c", unreached("a.test", "127.0.0.1").config_path, check=True)
    assert "a.test" in result.stdout


@pytest.mark.parametrize(
    ("name", "settings", "words"),
    [
        ("*.a.test", {}, ["wildcard", "certbot", "cert-manager"]),
        ("../a.test", {}, ["../a.test"]),
        ("a.test", {"accept_terms": None}, ["accept_terms"]),
        ("a.test", {"accept_terms": False}, ["terms of service"]),
        ("a.test", {"directory": "http://127.0.0.1:1/dir"}, ["https"]),
        ("a.test", {"external_account": {"id": "1", "key_file": "absent.key"}}, ["absent.key"]),
    ],
    ids=["wildcard", "path", "terms_unmentioned", "terms_refused", "plain_http", "no_key"],
)
def test_check_says_what_is_wrong(unreached, name, settings, words):
    result = run_twostep("check", "-c", unreached(name, **settings).config_path)
    assert result.returncode == 2 and all(word in result.stderr for word in words), result.stderr


@pytest.mark.parametrize("name", ["a.test", "unlisted.test"])
def test_explain_does_without_the_certificate(unreached, name):
    assert verdict(unreached("a.test"), hello(name))["leaning"] == "aes"


def test_explain_orders_nothing_for_real_clients(unreached):
    with listening(unreached("a.test")) as (port, process):
        for name in "a.test", "unlisted.test":
            with socket.create_connection(("127.0.0.1", port)) as client:
                client.sendall(hello(name))
                assert json.loads(process.stdout.readline())["leaning"] == "aes"


def test_the_demo_keeps_no_certificates(tmp_path):
    with demo(tmp_path, "--metrics", "127.0.0.1:0") as (guide, _):
        dashboard = re.search(r"Dashboard +(\S+)", guide)[1]
        assert json.loads(curl("curl", dashboard + "acme.json")) == {"certificates": []}


def test_without_acme_there_is_nothing_to_report(twostep):
    proxy = twostep()
    assert json.loads(proxy.admin("/acme.json").body) == {"certificates": []}
    assert "twostep_acme" not in proxy.metrics().text
