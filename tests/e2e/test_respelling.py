"""Seeded respellings of paths and header names, sent to real backends that read them in their own ways.

Each is also sent straight to the backend, to prove that it would have done harm.
"""

import contextlib
import os
import posixpath
import random
import shutil
import socket
import subprocess
import threading
from pathlib import Path
from urllib.parse import urlsplit
from wsgiref.simple_server import WSGIRequestHandler, make_server

import pytest

from harness import Connection, free_port, is_refused, wait_until

LIGHTTPD = """
server.document-root = "{folder}/www"
server.bind = "127.0.0.1"
server.port = {port}
server.modules = ("mod_indexfile", "mod_cgi")
server.force-lowercase-filenames = "enable"  # As on the file systems of Windows and macOS.
index-file.names = ("index")
cgi.assign = ("" => "/bin/sh")
"""
PUNCTUATION = "-_.~!#$%&'*+^`|"
GUARDED_NAMES = [
    "Client-Cert",
    "X-TLS-Cipher",
    "X-Forwarded-For",
    "X-Real-IP",
    "X-Request-Id",
    "X-User",
    "X-Role",
]


@contextlib.contextmanager
def running(port, *command):
    with subprocess.Popen(command) as process:
        try:
            wait_until(lambda: not is_refused(port), f"{command[0]} to listen")
            yield port
        finally:
            process.kill()


@pytest.fixture
def node():
    port = free_port()
    with running(port, "node", Path(__file__).with_name("lenient.js"), str(port)):
        yield port


@pytest.fixture
def cgi(tmp_path):
    (tmp_path / "www/admin").mkdir(parents=True)
    (tmp_path / "www/admin/users").write_text("echo; printf guarded")
    (tmp_path / "www/env").write_text("echo; env")
    port = free_port()
    (tmp_path / "lighttpd.conf").write_text(LIGHTTPD.format(folder=tmp_path, port=port))
    program = shutil.which("lighttpd", path=f"{os.environ['PATH']}:/usr/sbin") or "lighttpd"
    with running(port, program, "-D", "-f", tmp_path / "lighttpd.conf"):
        yield port


@pytest.fixture
def wsgi():
    def application(environ, start_response):
        start_response("200 OK", [])
        if environ["PATH_INFO"] == "/env":
            return [
                f"{name}={value}\n".encode() for name, value in environ.items() if name.startswith("HTTP_")
            ]
        paths = [environ["PATH_INFO"], urlsplit(environ["RAW_URI"]).path]
        firsts = {posixpath.normpath(path).strip("/").split("/")[0].strip().lower() for path in paths}
        return [b"guarded" if "admin" in firsts else b"open"]

    class Handler(WSGIRequestHandler):
        def get_environ(self):
            return super().get_environ() | {"RAW_URI": self.requestline.split()[1]}  # As gunicorn does.

        def log_message(self, *_):
            pass

    with make_server("127.0.0.1", free_port(), application, handler_class=Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield server.server_port
        server.shutdown()


def fetch_directly(port, target, **options):
    with Connection(socket.create_connection(("127.0.0.1", port))) as connection:
        return connection.fetch(target, **options)


def respell_path(chance):
    def sometimes(odds, choices, usual=""):
        return chance.choice(choices) if chance.random() < odds else usual

    def letter(c):
        c = sometimes(0.3, [c.upper()], c)
        return sometimes(0.12, [f"%{ord(c):02x}", f"%{ord(c):02X}", f"%25{ord(c):02x}"], c)

    def slash():
        return sometimes(0.2, ["//", "/./", "/%2e/", "\\", "%2f", "%5C", "%252F"], "/")

    dots = chance.choice(["..", "%2e%2e", ".%2E", "%252e%252e", "..;", "..%20", "...", ".%09."])
    start = sometimes(
        0.4, ["//x/", "///x:1/", "//x\\y/", "/\\x/", "/%09/x/", f"/x{slash()}{dots}{slash()}", "//"], "/"
    )
    name = "".join(map(letter, "admin")) + sometimes(
        0.2, [".", "%20", "%09", "%a0", "%85", ";v", "%00", "%253F"]
    )
    return f"{start}{name}{slash()}users"


def respell_name(chance, name):
    letters = (chance.choice(PUNCTUATION[: chance.choice([2, 99])]) if c == "-" else c for c in name)
    return "".join(chance.choice([c.lower(), c.upper()]) for c in letters)


@pytest.mark.parametrize(
    "guarded, prefix", [("/admin", ""), ("/admin", "/v1"), ("/v1/admin", "/v1"), ("/v1/admin", "/v2")]
)
@pytest.mark.parametrize("kind", ["node", "cgi", "wsgi"])
def test_no_respelt_path_reaches_the_guarded_handler(twostep, request, kind, guarded, prefix):
    port = request.getfixturevalue(kind)
    routes = [{"path_prefix": mount, "strip_prefix": True} for mount in ("/v1", "/v2")]
    routes.append({"path_prefix": guarded, "allow": ["127.0.0.9"]})
    proxy = twostep({"listeners": [{"upstream": "app", "routes": routes}]}, to=f"127.0.0.1:{port}")
    assert proxy.connect(source="127.0.0.9").fetch("/v2/admin/users").body == b"guarded"

    outsider, harmful = proxy.client("h2"), 0
    for seed in range(500):
        path = respell_path(random.Random(seed))
        harmful += fetch_directly(port, path).body == b"guarded"
        assert outsider.fetch(prefix + path).body != b"guarded", (seed, path)
    assert harmful > 100


@pytest.mark.parametrize("prefix", ["", "/v1"])
@pytest.mark.parametrize("kind", ["node", "cgi", "wsgi"])
def test_no_respelt_path_or_other_method_gets_round_an_exact_route(twostep, request, kind, prefix):
    port = request.getfixturevalue(kind)
    routes = [
        {"path_prefix": "/v1", "strip_prefix": True},
        {"path": "/admin/users", "methods": ["GET"], "allow": ["127.0.0.9"]},
    ]
    proxy = twostep({"listeners": [{"upstream": "app", "routes": routes}]}, to=f"127.0.0.1:{port}")
    assert proxy.connect(source="127.0.0.9").fetch(f"{prefix}/admin/users/").body == b"guarded"

    outsider, harmful = proxy.client("h2"), 0
    for seed in range(300):
        chance = random.Random(seed)
        ending = chance.choice(
            ["", "", "/", "//", "/.", "%2f", "/%20", ";v", "/x/%252e%252e", "%3F/x", "%00/x"]
        )
        path, method = respell_path(chance) + ending, chance.choice(["GET", "GET", "DELETE"])
        harmful += fetch_directly(port, path, method=method).body == b"guarded"
        assert outsider.fetch(prefix + path, method).body != b"guarded", (seed, method, path)
    assert harmful > 40


@pytest.mark.parametrize("kind", ["cgi", "wsgi"])
def test_no_respelt_name_reaches_a_guarded_variable(twostep, request, kind, protocol):
    port = request.getfixturevalue(kind)
    route = {"request_headers": {"remove": ["X-User"], "set": {"X-Role": "guest"}}}
    proxy = twostep({"listeners": [{"upstream": "app", "routes": [route]}]}, to=f"127.0.0.1:{port}")
    variables = {"HTTP_" + name.upper().replace("-", "_") for name in GUARDED_NAMES}

    def forged(answer):
        lines = answer.body.decode().splitlines()
        return variables & {line.partition("=")[0] for line in lines if "forged" in line}

    client, harmful = proxy.client(protocol), 0
    for seed in range(60):
        chance = random.Random(seed)
        headers = {respell_name(chance, name): "forged" for name in GUARDED_NAMES}
        harmful += len(forged(fetch_directly(port, "/env", headers=headers)))
        answer = client.fetch("/env", headers=headers)
        assert b"HTTP_X_ROLE=guest\n" in answer.body and not forged(answer), (seed, headers)
    assert harmful > 100
