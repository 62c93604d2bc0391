"""Reads the examples in the manual and in deploy/, and moves them onto loopback and into a test's folder."""

import contextlib
import getpass
import os
import re
import shutil
import subprocess
import textwrap

import yaml

from .guard import refuse_public_authority
from .server import run_twostep
from .support import PATIENCE, ROOT, free_port

PAGES = sorted([*ROOT.glob("README.md"), *ROOT.glob("docs/*.md")])
FENCE = re.compile(r"^( *)```(\w*)\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)


def blocks(page, language):
    """The code blocks of one language in a Markdown file."""
    return [textwrap.dedent(text) for _, name, text in FENCE.findall(page.read_text()) if name == language]


def absent_authority():
    """An ACME directory on loopback where nothing listens."""
    return f"https://127.0.0.1:{free_port()}/directory"


class Site:
    """A folder that stands for both an example's own folder and the root of its file system."""

    def __init__(self, folder, ca):
        self.folder = folder
        self.ca = ca

    def adapt(self, config, backend, authority=None):
        """The YAML of `config` with every address on loopback, and every file that it names in place.

        `authority` holds the keys of `tls.acme` that choose one. By default it is a port where none answers.
        """
        config = self._provide_files(config)
        for place in [config, *config["listeners"]]:
            if acme := place.get("tls", {}).get("acme"):
                acme.setdefault("storage", str(self.path("acme-state")))
                acme.update(authority or {"directory": absent_authority()})
        for place in [*config["listeners"], *filter(None, [config.get("metrics")])]:
            place["address"] = f"127.0.0.1:{free_port()}"
        for upstream in config.get("upstreams", {}).values():
            upstream["servers"] = [backend.address]
        return yaml.safe_dump(config)

    def check(self, config):
        """Runs `twostep check` on `config`, with its addresses as written."""
        path = self.folder / "example.yaml"
        path.write_text(yaml.safe_dump(self._provide_files(config)))
        return run_twostep("check", "-c", path)

    def path(self, name):
        path = self.folder / name.lstrip("/")
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def _provide_files(self, node):
        if isinstance(node, list):
            return [self._provide_files(item) for item in node]
        if not isinstance(node, dict):
            return node
        return {
            key: self._provide(key, value, node) if isinstance(value, str) else self._provide_files(value)
            for key, value in node.items()
        }

    def _provide(self, key, value, siblings):
        identity = self.ca.default
        match key:
            case "cert":
                key_text = "" if "key" in siblings else identity.key.read_text()
                self.path(value).write_text(identity.cert.read_text() + self.ca.cert.read_text() + key_text)
            case "key":
                shutil.copy(identity.key, self.path(value))
            case "ca":
                shutil.copy(self.ca.cert, self.path(value))
            case "crl":
                self.path(value).write_bytes(self.ca.revoke())
            case "file" | int():  # Of `respond` and `error_pages`.
                self.path(value).write_text("<p>Back soon</p>\n")
            case "passphrase_file":
                self.path(value).write_text("secret\n")
            case "secret_file":
                if not self.path(value).exists():
                    run_twostep("ticket-key", self.path(value), check=True)
            case "key_file" if len(siblings) == 1:  # Of `ech`.
                if not self.path(value).exists():
                    run_twostep("ech-key", self.path(value), "--public-name", "example.test", check=True)
            case "key_file":  # Of `external_account`.
                self.path(value).write_text("c2VjcmV0\n")
            case "certificate_directory" | "acme_webroot" | "buffer_directory":
                self.path(value).mkdir(exist_ok=True)
            case "storage":
                pass
            case "pid_file" | "access" if "/" in value:
                pass
            case "user":
                return getpass.getuser()
            case _:
                return value
        return str(self.path(value))


@contextlib.contextmanager
def running(*command, log, env=None, cwd=None):
    """Runs a server until the block ends, with its output in the file `log`."""
    refuse_public_authority(command, cwd)
    with log.open("w") as sink:
        process = subprocess.Popen(command, env=os.environ | (env or {}), cwd=cwd, stdout=sink, stderr=sink)
    try:
        yield process
    finally:
        process.terminate()
        try:
            process.wait(PATIENCE)
        finally:
            process.kill()
            print(log.read_text())  # Shown if the test failed.
