"""The `ech-key` command, and what `check` makes of key files."""

import base64
import os
import re

import pytest
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey
from cryptography.hazmat.primitives.serialization import load_pem_private_key

from harness import run_twostep

PUBLIC = "public.example.test"


def ech_key(path, *arguments):
    """Runs the command, and returns the `ech` value of the record that it prints."""
    record = run_twostep("ech-key", path, *arguments, check=True).stdout
    return re.fullmatch(r"@ 300 IN HTTPS 1 \. ech=([A-Za-z0-9+/=]+)\n", record)[1]


def new_key(path, public_name=PUBLIC):
    return ech_key(path, "--public-name", public_name)


def blocks_in(path, label):
    return re.findall(f"-----BEGIN {label}-----\n.*?-----END {label}-----\n", path.read_text(), re.DOTALL)


def published_in(path):
    return ["".join(block.splitlines()[1:-1]) for block in blocks_in(path, "ECHCONFIG")]


def check(twostep, path, **tls):
    proxy = twostep({"tls": {"ech": {"key_file": path}, **tls}}, start=False)
    return run_twostep("check", "-c", proxy.config_path)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "ech.key"


def test_a_new_file_is_private_versioned_and_standard_pem(path):
    published = new_key(path, "Public.Example.Test.")
    assert path.stat().st_mode & 0o777 == 0o600
    assert path.read_text().startswith("twostep-ech-keys 1\n")
    assert isinstance(load_pem_private_key(path.read_bytes(), None), X25519PrivateKey)
    assert published_in(path) == [published] == [ech_key(path, "--show")]
    assert bytes([len(PUBLIC)]) + PUBLIC.encode() in base64.b64decode(published)


def test_an_old_file_is_never_overwritten(path):
    path.write_text("precious")
    for arguments, advice in ((["--public-name", PUBLIC], "--rotate"), (["--rotate"], "not an ECH key file")):
        result = run_twostep("ech-key", path, *arguments)
        assert (result.returncode, result.stdout) == (2, "") and advice in result.stderr
    assert path.read_text() == "precious" and os.listdir(path.parent) == [path.name]


@pytest.mark.parametrize(
    "name",
    ["", "*.example.test", "192.0.2.1", "::1", "a_b.test", "bücher.test", "a.test:443", "a." * 200 + "z"],
)
def test_a_name_that_clients_would_ignore_is_refused(path, name):
    result = run_twostep("ech-key", path, "--public-name", name)
    assert result.returncode == 2 and "cannot be a public name" in result.stderr and not path.exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "needs --public-name"),
        ("--rotate", "No such file"),
        ("--show", "No such file"),
        ("--show --rotate", "excludes"),
    ],
)
def test_bad_usage_writes_nothing(path, arguments, message):
    result = run_twostep("ech-key", path, *arguments.split())
    assert result.returncode == 2 and message in result.stderr and not os.listdir(path.parent)


def test_a_name_without_a_dot_gets_a_warning(path):
    assert "without a dot" in run_twostep("ech-key", path, "--public-name", "localhost", check=True).stderr


def test_rotation_keeps_the_last_key_the_owner_the_mode_and_a_link(path):
    first = new_key(path)
    owner = (1, 1) if os.geteuid() == 0 else (os.geteuid(), os.getegid())
    os.chown(path, *owner)
    path.chmod(0o640)
    link = path.with_name("link")
    link.symlink_to(path)

    second = ech_key(link, "--rotate")
    assert published_in(path) == [second, first] and PUBLIC.encode() in base64.b64decode(second)
    third = ech_key(link, "--rotate", "--public-name", "moved.example.test")
    assert published_in(path) == [third, second] and b"moved.example.test" in base64.b64decode(third)
    assert len(blocks_in(path, "PRIVATE KEY")) == 2 and ech_key(path, "--show") == third
    status = path.stat()
    assert link.is_symlink() and (status.st_uid, status.st_gid, status.st_mode & 0o777) == (*owner, 0o640)


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: text.replace("\n", " ").encode(),
        lambda text: text.partition("\n")[2].encode(),
    ],
    ids=["windows", "utf-16", "folded", "without a version"],
)
def test_a_file_may_be_saved_in_other_ways(path, save):
    new_key(path)
    current = ech_key(path, "--rotate")
    path.write_bytes(save(path.read_text()))
    assert ech_key(path, "--show") == current


def test_check_names_the_fault_of_a_bad_file_and_shows_no_secret(twostep, ca, path):
    other = path.with_name("other.key")
    new_key(other)
    new_key(path)
    good, (key,), (config,) = path.read_text(), blocks_in(path, "PRIVATE KEY"), blocks_in(path, "ECHCONFIG")
    for text, message in [
        ("", "is not an ECH key file"),
        (ca.default.key.read_text(), "is not an ECH key file"),
        (good[:-30], "cut short at line 5"),
        (good.replace("keys 1", "keys 2"), "upgrade twostep"),
        (base64.b64encode(good.encode()).decode(), "decode it once more"),
        (config, "holds no private key"),
        (ca.default.key.read_text() + config, "not X25519"),
        (key + blocks_in(other, "ECHCONFIG")[0], "none of its ECHCONFIG blocks"),
    ]:
        path.write_text(text)
        result = check(twostep, path)
        assert result.returncode == 2 and f"{path} " in result.stderr and message in result.stderr
        assert key.splitlines()[1] not in result.stderr + result.stdout


def test_check_warns_of_each_public_name_that_no_certificate_covers(twostep, path, tmp_path):
    new_key(path, "old.elsewhere.test")
    ech_key(path, "--rotate", "--public-name", "new.elsewhere.test")
    sites = tmp_path / "sites"
    sites.mkdir()

    def uncovered():
        result = check(twostep, path, certificate_directory=sites)
        assert result.returncode == 0 and f"ech: {{key_file: {path}}}" in result.stdout
        return sorted(re.findall(r"is for (\w+)\.\S+, the public name", result.stderr))

    assert uncovered() == ["new", "old"]
    (sites / "old.elsewhere.test.pem").touch()
    assert uncovered() == ["new"]
    (sites / "_.elsewhere.test.pem").touch()
    assert uncovered() == []
    for _ in range(2):
        ech_key(path, "--rotate", "--public-name", PUBLIC)
    (sites / "_.elsewhere.test.pem").unlink()
    assert uncovered() == []
