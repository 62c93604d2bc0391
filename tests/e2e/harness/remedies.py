"""Provokes a message from `twostep check`, does as it says, and sees that it goes."""

import os
import pty
import re
import shutil
import subprocess
from dataclasses import dataclass

from .support import BINARY, PATIENCE, is_readable, run

PASSPHRASE = "secret"
BASE = """\
listeners: [{address: "127.0.0.1:443", upstream: app}]
upstreams: {app: {servers: ["127.0.0.1:8080"]}}
tls:
  certificates: [{cert: cert, key: key}]
"""
# `issue KEY [OPTIONS]` prints a certificate for the key, and the authority's.
SHELL_FUNCTIONS = """
issue() {
  key=$1; shift
  openssl req -x509 -config /dev/null -CA ca -CAkey ca.key -subj /CN=a.test -key "$key" "$@" && cat ca
}
"""


@dataclass
class Remedy:
    """`check` says `message` about `config`, once the shell has run `make`.

    Any command in the message is then run as it stands. What the message says in words is done by `then`, in
    the shell, and by writing `mended`, in which \\1 stands for what the first group of `message` matched.
    """

    message: str
    config: str | bytes = BASE
    mended: str | None = None
    make: str = ""
    then: str = ""
    days: tuple = (-1, 90)  # When the file `cert` is valid.
    runs_command: bool = True  # False if the words are an alternative to the command.


def top(lines):
    return f"{lines}\n{BASE}"


def listener(keys):
    return BASE.replace("app}]", f"app, {keys}}}]")


def edit(place, wrong, message, right):
    return Remedy(message, place(wrong), place(right))


def run_in_terminal(command, folder):
    """Runs a shell command as someone would who types the passphrase at each prompt."""
    terminal, device = pty.openpty()
    path = f"{folder / 'bin'}:{os.environ['PATH']}"
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), device)
    words = ["setsid", "--wait", "--ctty", "sh", "-c", command]
    process = subprocess.Popen(words, cwd=folder, env=os.environ | {"PATH": path}, umask=0o022, **streams)
    os.close(device)
    screen = b""
    try:
        while is_readable(terminal, 4 * PATIENCE):
            try:
                output = os.read(terminal, 4096)
            except OSError:  # The command has ended.
                break
            screen += output
            if output.rstrip(b" ").endswith(b":"):
                os.write(terminal, f"{PASSPHRASE}\n".encode())
        assert process.wait(PATIENCE) == 0, screen
    finally:
        os.close(terminal)  # Hangs up on a command that is stuck.
        process.wait()


def shell(commands, folder):
    run("sh", "-ec", SHELL_FUNCTIONS + commands, cwd=folder, env={"TWOSTEP": str(BINARY)})


def check(folder, config):
    (folder / "twostep.yaml").write_bytes(config if isinstance(config, bytes) else config.encode())
    # Root would be let into a closed folder.
    unprivileged = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"] if os.geteuid() == 0 else []
    result = run(*unprivileged, BINARY, "check", "-c", folder / "twostep.yaml", check=False)
    assert result.returncode in (0, 2), result.stderr
    return result


def follow(remedy, tmp_path, ca):
    folder = tmp_path / "the site's files"  # A command must quote this.
    (folder / "bin").mkdir(parents=True)
    (folder / "bin/twostep").symlink_to(BINARY)
    site = ca.issue(days=remedy.days)
    (folder / "cert").write_bytes(site.cert.read_bytes() + ca.cert.read_bytes())
    (folder / "pass").write_text(PASSPHRASE)
    for name, source in {"key": site.key, "ca": ca.cert, "ca.key": ca.key}.items():
        shutil.copy(source, folder / name)
    shell(remedy.make, folder)

    said = check(folder, remedy.config).stderr
    match = re.search(remedy.message, said)
    assert match, said
    command = re.search("`([^`]+)`", said)
    if command and remedy.runs_command:
        before = {path: path.read_bytes() for path in folder.iterdir() if path.is_file()}
        run_in_terminal(command[1], folder)
        assert all(path.read_bytes() == contents for path, contents in before.items())
        for made in {path for path in folder.iterdir() if path.is_file()} - before.keys():
            assert b"PRIVATE KEY" not in made.read_bytes() or made.stat().st_mode & 0o077 == 0
    shell(remedy.then, folder)

    result = check(folder, remedy.config if remedy.mended is None else match.expand(remedy.mended))
    assert (result.returncode, result.stderr) == (0, "")
