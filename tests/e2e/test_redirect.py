"""`mode: redirect`, the listener for port 80."""

import os

import pytest

CHALLENGES = "/.well-known/acme-challenge/"


@pytest.fixture
def redirector(twostep):
    """A proxy with one such listener, and as yet no certificate or upstream."""
    return lambda **keys: twostep(
        {"listeners": [{"mode": "redirect"} | keys], "tls": None, "upstreams": None}
    )


@pytest.mark.parametrize("https_port, suffix", [(None, ""), (443, ""), (8443, ":8443")])
def test_everything_goes_to_https(redirector, https_port, suffix):
    client = redirector(https_port=https_port).connect_plain()
    for host, target, location in [
        ("example.test", "/", "example.test{}/"),
        ("example.test:8080", "/a%20b?c=%0D%0A", "example.test{}/a%20b?c=%0D%0A"),
        ("[::1]:80", "/", "[::1]{}/"),
        ("example.test", "//other.test/", "example.test{}//other.test/"),
        ("example.test", CHALLENGES + "token", "example.test{}" + CHALLENGES + "token"),
    ]:
        answer = client.fetch(target, host=host)
        assert (answer.status, answer["Location"]) == (308, "https://" + location.format(suffix))
    assert client.fetch("/", "POST", body=b"form").status == 308


def test_without_a_host_the_local_address_stands_in(redirector):
    """RFC 9112 §3.3"""
    client = redirector().connect_plain()
    client.send(b"GET / HTTP/1.0\r\n\r\n")
    assert client.read_response()["Location"] == "https://127.0.0.1/"


def test_challenges_are_served_from_where_certbot_puts_them(redirector, tmp_path):
    client = redirector(acme_webroot=tmp_path).connect_plain()
    target = CHALLENGES + "Ab-_09"
    assert client.fetch(target).status == 404

    file = tmp_path / target[1:]
    file.parent.mkdir(parents=True)
    file.write_text("Ab-_09.thumbprint")
    assert client.fetch(target).body == b"Ab-_09.thumbprint"
    assert client.fetch(target, "HEAD").status == 200
    assert client.fetch("/other").status == 308


def test_nothing_but_a_challenge_is_served(redirector, tmp_path):
    folder = tmp_path / CHALLENGES[1:]
    (folder / "folder").mkdir(parents=True)
    os.mkfifo(folder / "pipe")
    (tmp_path / "secret").write_text("secret")
    proxy = redirector(acme_webroot=tmp_path)
    for name in [
        "",
        "folder",
        "../../secret",
        "..%2f..%2fsecret",
        "%2e%2e/%2e%2e/secret",
        f"{tmp_path}/secret",
        "a%00",
    ]:
        assert proxy.connect_plain().fetch(CHALLENGES + name).status in (308, 400, 404), name
    assert proxy.connect_plain().fetch(CHALLENGES + "pipe").status in (200, 404)  # It must not wait.
