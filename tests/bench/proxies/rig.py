"""Starts proxies and their origin, and reads what they cost.

A proxy has the first CPU to itself. The origin (nginx) and the load share the last.
"""

import argparse
import contextlib
import os
import re
import resource
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from configurations import CONFIGS, FLAGS, HTTP3

PROXY_CPU, LOAD_CPU = min(os.sched_getaffinity(0)), max(os.sched_getaffinity(0))
KEYS = {"ecdsa": "ec -pkeyopt ec_paramgen_curve:P-256", "rsa": "rsa:2048"}
FILES = {"1k": 1 << 10, "128k": 128 << 10, "1m": 1 << 20}
LOOPBACK = "127.0.0.1"


def process_tree(pid: int) -> list[int]:
    children = [int(c) for f in Path(f"/proc/{pid}/task").glob("*/children") for c in f.read_text().split()]
    return [pid] + [p for child in children for p in process_tree(child)]


@dataclass(frozen=True)
class Server:
    pid: int
    address: str
    port: int
    folder: Path
    origin: int  # The port that it proxies to.

    def cpu_us(self) -> float:
        """User and system time together."""
        files = [f for p in process_tree(self.pid) for f in Path(f"/proc/{p}/task").glob("*/schedstat")]
        return sum(int(f.read_text().split()[0]) for f in files) / 1e3

    def memory_kib(self) -> int:
        """What it holds outside the kernel."""
        text = "".join(Path(f"/proc/{p}/smaps_rollup").read_text() for p in process_tree(self.pid))
        return sum(map(int, re.findall(r"^Pss_(?:Anon|Shmem): +(\d+)", text, re.M)))


def find_program(name: str) -> str | None:
    return shutil.which(name, path=os.environ["PATH"] + ":/usr/sbin")


def find_programs(parser: argparse.ArgumentParser, arguments: list[str]) -> dict[str, str]:
    """The program of each LABEL=PROGRAM, by its label."""
    programs = {}
    for argument in arguments:
        label, _, name = argument.partition("=")
        programs[label] = find_program(name) or parser.error(f"cannot find the program in {argument}")
    return programs


def kind_of(label: str) -> str:
    return label.partition("@")[0]


def cpu_name() -> str:
    fields = dict(re.findall(r"^(.+?)\s*: (.*)$", Path("/proc/cpuinfo").read_text(), re.M))
    return f"{fields.get('model name')} (family {fields.get('cpu family')}, model {fields.get('model')})"


@dataclass(frozen=True)
class Rig:
    folder: Path
    origin: int = 0
    address: str = LOOPBACK  # Where the proxies listen.
    http3: bool = False

    @contextlib.contextmanager
    def serve(
        self,
        kind: str,
        program: str,
        mode: str = "http",
        cpus: str = "",
        limits: str = "",
        **settings: object,
    ) -> Iterator[Server]:
        """`limits` are options of prlimit, and `settings` fill in the configuration."""
        with socket.create_server((self.address, 0)) as unused:
            port = unused.getsockname()[1]
        config, log = self.folder / f"{port}.conf", self.folder / f"{port}.log"
        values = {
            "address": self.address, "port": port, "origin": self.origin, "dir": self.folder, "mode": mode,
            "key": "ecdsa", "workers": 1, "tls": "", "more": "", "upstream": "",
            "listener": ", http3: true" if self.http3 else "",
            "nginx_pass": "proxy_pass http://app", "nginx_streams": 100,
            "nginx_server": "", "nginx_location": "", "nginx_buffering": "off",
            "haproxy_server": "", "haproxy_buffer": 16384,
            "haproxy_alpn": "alpn h2,http/1.1" if mode == "http" else "",
            "haproxy_http": "http-reuse always\n  option forwardfor" if mode == "http" else "",
            "hitch_user": 'user = "nobody"\ngroup = "nogroup"' if os.geteuid() == 0 else "",
        } | settings  # fmt: skip
        values["http3"] = HTTP3[kind] % values if self.http3 else ""
        config.write_text(CONFIGS[kind] % values)
        cpus = cpus or str(LOAD_CPU if kind == "origin" else PROXY_CPU)
        prefix = ["taskset", "-c", cpus, *(["prlimit", *limits.split()] if limits else [])]
        with log.open("w") as out:
            process = subprocess.Popen(
                [*prefix, program, *FLAGS[kind].split(), str(config)],
                stdout=out, stderr=out, start_new_session=True,
                env=os.environ | {"XDG_DATA_HOME": str(self.folder), "XDG_CONFIG_HOME": str(self.folder)},
            )  # fmt: skip
        try:
            for _ in range(200):
                with contextlib.suppress(OSError), socket.create_connection((self.address, port)):
                    break
                time.sleep(0.05)
            else:
                raise SystemExit(f"{kind} did not start:\n{log.read_text()}")
            yield Server(process.pid, self.address, port, self.folder, self.origin)
        finally:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()


@contextlib.contextmanager
def open_rig(address: str = LOOPBACK, http3: bool = False, locations: str = "") -> Iterator[Rig]:
    """`locations` are added to the origin's."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the servers are stopped.
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    os.sched_setaffinity(0, {LOAD_CPU})
    with tempfile.TemporaryDirectory(dir="/dev/shm") as name:  # Uploads must not wait for a disk.
        folder = Path(name)
        folder.chmod(0o755)
        for key, kind in KEYS.items():
            subprocess.run(
                f"openssl req -x509 -newkey {kind} -nodes -keyout {key}.key -out {key}.crt "
                "-subj /CN=localhost -addext subjectAltName=DNS:localhost -days 2".split(),
                cwd=folder, check=True, capture_output=True,
            )  # fmt: skip
            both = (folder / f"{key}.key").read_text() + (folder / f"{key}.crt").read_text()
            (folder / f"{key}.pem").write_text(both)
        for file, size in FILES.items():
            (folder / file).write_bytes(os.urandom(size))
        with Rig(folder).serve("origin", find_program("nginx") or "nginx", nginx_server=locations) as origin:
            yield Rig(folder, origin.port, address, http3)
