"""Keeps every test away from a public certificate authority, which is what ACME turns to by default."""

import itertools
import re
import urllib.parse
from pathlib import Path

import yaml

LOOPBACK = re.compile(r"localhost|127(\.\d+){3}|::1")


def refuse_public_authority(command, cwd=None):
    """Fails if the command is a `twostep run` whose ACME directory, by flag or file, is not on loopback."""
    words = [
        part for word in map(str, command) for part in (word.split("=", 1) if word[:2] == "--" else [word])
    ]
    if "run" not in words or "--print-config" in words:
        return
    values = dict(itertools.pairwise(words[words.index("run") :]))
    directories = [values.get("--acme-directory")] if "--domain" in values else []
    path = Path(cwd or "", values.get("-c", values.get("--config", "")))
    if path.is_file() and re.search(rb"acme\W*:", text := path.read_bytes()):
        directories += _directories(yaml.safe_load(text))
    for directory in directories:
        host = urllib.parse.urlsplit(directory or "").hostname or ""
        assert LOOPBACK.fullmatch(host), "a test's ACME directory must be on loopback"


def _directories(node):
    if isinstance(node, dict):
        if isinstance(node.get("acme"), dict):
            yield node["acme"].get("directory")
        node = list(node.values())
    if isinstance(node, list):
        for child in node:
            yield from _directories(child)
