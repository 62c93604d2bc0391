"""Paths, ports, waiting and running other programs."""

import fcntl
import functools
import os
import random
import re
import select
import socket
import subprocess
import time
from pathlib import Path

import pytest

from .guard import refuse_public_authority

ROOT = Path(__file__).resolve().parents[3]
BINARY = Path(os.environ.get("TWOSTEP", ROOT / "build/twostep")).absolute()

# Seconds to wait for what should happen at once. Only a failing test waits this long.
PATIENCE = float(os.environ.get("TWOSTEP_PATIENCE", 20))

_port_claims = []


def free_port():
    """A port that nothing uses and that no other test, in any process, is given before this one ends."""
    while True:
        # Below the ephemeral range, so that no outgoing connection takes it meanwhile.
        port = random.SystemRandom().randrange(10000, 32000)
        claim = socket.socket(socket.AF_UNIX)
        try:
            claim.bind(f"\0twostep-test-port-{port}")
            for kind in (socket.SOCK_STREAM, socket.SOCK_DGRAM):
                with socket.socket(type=kind) as probe:
                    probe.bind(("127.0.0.1", port))
        except OSError:
            claim.close()
        else:
            _port_claims.append(claim)
            return port


def udp_socket(host="127.0.0.1"):
    """On any port of `host`, with room for the bursts that come while Python is busy."""
    sock = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET, socket.SOCK_DGRAM)
    sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4 << 20)
    sock.bind((host, 0))
    return sock


def wait_until(condition, what=None, timeout=PATIENCE):
    """Polls `condition` and returns its first true value. Fails the test after `timeout` seconds."""
    __tracebackhide__ = True
    deadline = time.monotonic() + timeout
    pause = 0.002
    while not (value := condition()):
        if time.monotonic() > deadline:
            pytest.fail(f"waited {timeout:g} s for {what or 'a condition'}")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.05)
    return value


def wait_until_steady(measure, interval=0.3):
    """Waits until `measure()` gives the same value twice, `interval` seconds apart, and returns that."""
    values = [measure()]

    def steady():
        time.sleep(interval)
        values.append(measure())
        return values[-1] == values[-2]

    wait_until(steady, "a value to settle")
    return values[-1]


def peak_memory(pid):
    """The most resident bytes that a process has had, or None if it has exited and awaits its parent."""
    found = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return found and int(found[1]) << 10


def cpu_has(*features):
    """Whether /proc/cpuinfo lists all of these flags."""
    return set(features) <= set(Path("/proc/cpuinfo").read_text().split())


def run(*command, input=None, env=None, check=True, text=True, timeout=4 * PATIENCE, cwd=None):
    """Runs a program to its end and returns the CompletedProcess. `env` adds to the environment."""
    __tracebackhide__ = True
    refuse_public_authority(command, cwd)
    result = subprocess.run(
        [str(word) for word in command],
        input=input or ("" if text else b""),
        env=os.environ | (env or {}),
        capture_output=True,
        text=text,
        timeout=timeout,
        cwd=cwd,
    )
    if check and result.returncode != 0:
        pytest.fail(
            f"{result.args} exited {result.returncode}:\n{result.stdout[-3000:]}\n{result.stderr[-3000:]}"
        )
    return result


@functools.cache
def build_go(folder, package="."):
    """Builds a package of the Go module in tests/e2e/FOLDER and returns the program's path."""
    program = BINARY.parent / "go" / Path(folder).name
    program.parent.mkdir(parents=True, exist_ok=True)
    with program.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        module = ROOT / "tests/e2e" / folder
        run(
            "go",
            "build",
            "-buildvcs=false",
            "-o",
            program,
            package,
            cwd=module,
            env={"CGO_ENABLED": "0"},
            timeout=600,
        )
    return program


def payload(size, seed=0):
    """`size` bytes without a pattern, the same for the same seed."""
    return random.Random(seed).randbytes(size)


def shared_data(name):
    """The path of an outside test file. Skips the test when it is not beside the checkout."""
    path = ROOT.parent / "shared/data" / name
    if not path.exists():
        pytest.skip(f"../shared/data/{name} is absent")
    return path


def is_readable(file, timeout=0):
    """Whether a read would not block, within `timeout` seconds. `select` takes no descriptor past 1,023."""
    poller = select.poll()
    poller.register(file, select.POLLIN)
    return bool(poller.poll(1000 * timeout))


def is_refused(port):
    """Whether nothing listens on that port of loopback."""
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) != 0
