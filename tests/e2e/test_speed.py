"""What `twostep speed` prints. How fast the kernels are is for the benchmark to say."""

import itertools
import json
import os
import pty
import subprocess

import pytest

from harness import BINARY, run_twostep

CIPHERS = ["aes-128-gcm", "aes-256-gcm", "chacha20-poly1305"]


def test_json_has_each_kernel_beside_boringssl():
    rows = json.loads(run_twostep("speed", "--json", "--sizes", "1,300", check=True).stdout)
    assert all(set(row) == {"cipher", "op", "bytes", "kernel", "ns"} and row["ns"] > 0 for row in rows)
    for cipher, op, size in itertools.product(CIPHERS, ["seal", "open"], [1, 300]):
        kernels = [
            row["kernel"] for row in rows if (row["cipher"], row["op"], row["bytes"]) == (cipher, op, size)
        ]
        assert kernels[-1] == "boringssl" and len(set(kernels)) == len(kernels)


def test_the_table_compares_kernels_and_families():
    result = run_twostep("speed", check=True)
    for heading in [*CIPHERS, "ChaCha as a share of"]:
        line = next(line for line in result.stdout.splitlines() if line.startswith(heading))
        assert line.split()[-14::2] == ["16", "64", "256", "1350", "1500", "8192", "16384"]
    assert "This server runs" in result.stdout
    assert max(map(len, result.stdout.splitlines())) <= 80
    assert "Measuring" not in result.stderr


def test_a_cpu_without_kernels_is_told_so():
    result = run_twostep(
        "speed", "--sizes", "64", env=os.environ | {"TWOSTEP_CPU_DISABLE": "all"}, check=True
    )
    assert result.stdout.count("boringssl *") == 6
    assert all(f"{cipher}: no kernel for this CPU" in result.stderr for cipher in CIPHERS)


def test_a_terminal_sees_progress():
    screen, terminal = pty.openpty()
    with (
        open(screen, "rb", buffering=0) as shown,
        open(terminal, "wb") as stderr,
        subprocess.Popen([BINARY, "speed", "--sizes", "64"], stdout=subprocess.PIPE, stderr=stderr) as speed,
    ):
        assert b"Measuring" in shown.read(100)
        assert b"Measuring" not in speed.stdout.read()


@pytest.mark.parametrize("sizes", ["0", "64,99999999999"])
def test_a_size_out_of_range_is_refused(sizes):
    result = run_twostep("speed", "--sizes", sizes)
    assert result.returncode == 2 and "--sizes" in result.stderr
