"""Runs twostep and watches it."""

import contextlib
import json
import os
import re
import signal
import socket
import string
import subprocess
import weakref
from collections import defaultdict

import psutil
import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families

from .connection import Connection, TlsConnection, client_context
from .guard import refuse_public_authority
from .http1 import Http1
from .http2 import Http2
from .support import BINARY, PATIENCE, free_port, run, wait_until

SANITIZED = bool(os.environ.get("TWOSTEP_SANITIZED"))
exhausts_descriptors = pytest.mark.skipif(SANITIZED, reason="UBSan opens a pipe to check each new vtable")
MEMORY_CAP = 128 << 20
# Thread stacks count as data, so they are made small too. A sanitizer needs terabytes of address space.
CAPPED = [] if SANITIZED else ["prlimit", f"--data={MEMORY_CAP}", f"--stack={1 << 20}"]
SANITIZER_REPORT = re.compile(r"(ERROR|WARNING): \w+Sanitizer|runtime error:")
over_tcp = pytest.mark.parametrize("protocol", ["http/1.1", "h2"], ids=["http1", "http2"])
over_streams = pytest.mark.parametrize(
    "protocol", ["h2", pytest.param("h3", marks=pytest.mark.http3)], ids=["http2", "http3"]
)
RELOAD_OUTCOME = "info reloaded|reload failed"


def run_twostep(*arguments, check=False, **options):
    """Runs a command that ends by itself, such as `check`, and returns the CompletedProcess."""
    result = run(BINARY, *arguments, check=check, **options)
    assert result.returncode >= 0 and not SANITIZER_REPORT.search(str(result.stderr)), result.stderr
    return result


class Metrics:
    """One scrape. `metrics("name", label="value")` sums the samples that match, and is 0 for none."""

    def __init__(self, text):
        self.text = text
        self.samples = [
            sample for family in text_string_to_metric_families(text) for sample in family.samples
        ]

    def __call__(self, name, /, **labels):
        return sum(sample.value for sample in self.select(name, **labels))

    def select(self, name, /, **labels):
        wanted = {key: str(value) for key, value in labels.items()}.items()
        return [sample for sample in self.samples if sample.name == name and wanted <= sample.labels.items()]


class Twostep:
    """One `twostep run`, with its configuration and log in `folder`.

    A dict is merged over a working configuration: one worker, one listener that proxies to the upstream
    `app`, the default certificate, and a metrics address. A listener without an address gets a free port,
    None removes a key, and a backend or path stands for its address or name. With `http3`, that key is on
    wherever it can be and a listener does not have it.

    Text is written as it is, after replacing $cert, $key, $ca and $backend. Any $name that ends in "port"
    becomes a free port, found afterwards in `ports`.
    """

    def __init__(self, folder, ca, config=None, to=None, http3=False):
        self.folder = folder
        self.ca = ca
        self.config_path = folder / "twostep.yaml"
        self.log_path = folder / "twostep.log"
        self.ports = defaultdict(free_port)  # By listener's index and name, or by placeholder.
        self.process = None
        self._to = to
        self._http3 = http3
        self._connections = []
        self._quic_connections = weakref.WeakSet()  # An open one is held by its thread.
        self.configure(config)

    def configure(self, config=None, to=None):
        """Writes the configuration file anew. Each listener keeps the port of its position."""
        self._to = to or self._to
        text = self._fill(config) if isinstance(config, str) else self._dump(config or {})
        draft = self.config_path.with_suffix(".new")  # A reload under way must not see half a file.
        draft.write_text(text)
        if self.process:
            refuse_public_authority(["run", "-c", draft])
        draft.replace(self.config_path)

    def start(self, env=None, prefix=(), program=BINARY, arguments=None, **popen_options):
        """Starts it, behind the command `prefix` if given, and waits until it serves.

        `arguments` replace `run -c FILE`, and must mean the same as the file.
        """
        arguments = arguments or ["run", "-c", self.config_path]
        refuse_public_authority(arguments)
        config = yaml.safe_load(self.config_path.read_text())
        addresses = [str(listener["address"]) for listener in config["listeners"]]
        ports = [_port(address) for address in addresses if not address.startswith("unix:")]
        self.port = ports[0] if ports else None
        self.url = f"https://localhost:{self.port}"
        self.metrics_port = (
            _port(config["metrics"]["address"]) if "address" in config.get("metrics", {}) else None
        )
        with self.log_path.open("ab") as log:
            self.process = subprocess.Popen(
                [*prefix, program, *arguments],
                env=os.environ | (env or {}),
                **{"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log} | popen_options,
            )
        self.pid = self.process.pid
        wait_until(lambda: self._serves(ports), "twostep to start")
        return self

    @contextlib.contextmanager
    def frozen(self):
        """Keeps the process stopped. Each thread takes the signal in its own time."""

        def all_have_stopped():
            with contextlib.suppress(psutil.NoSuchProcess):  # A thread may end first.
                threads = psutil.Process(self.pid).threads()
                return all(psutil.Process(each.id).status() == psutil.STATUS_STOPPED for each in threads)

        self.signal(signal.SIGSTOP)
        try:
            wait_until(all_have_stopped)
            yield
        finally:
            self.signal(signal.SIGCONT)

    def signal(self, number):
        self.process.send_signal(number)

    def reload(self, config=None, to=None, succeeds=True):
        """Sends SIGHUP, after writing `config` if given, and waits for the outcome, which must be as told."""
        if config is not None:
            self.configure(config, to)
        count = len(re.findall(RELOAD_OUTCOME, self.log))
        os.kill(self.pid, signal.SIGHUP)
        outcome = self.wait_for_log(RELOAD_OUTCOME, count + 1)[count]
        assert outcome == ("info reloaded" if succeeds else "reload failed")

    def wait(self):
        """Waits for it to exit and returns the status, which is then the test's to judge."""
        status = self.process.wait(PATIENCE)
        self.process = None
        return status

    def kill(self):
        """Ends it with no chance to finish anything."""
        self.signal(signal.SIGKILL)
        assert self.wait() == -signal.SIGKILL

    def restart(self):
        self.stop()
        self.start()

    def hang_up(self):
        """Closes the test's connections."""
        for connection in (*self._connections, *self._quic_connections):
            connection.close()

    def stop(self):
        """Hangs up and sends SIGTERM. Fails unless it exits with status 0."""
        self.hang_up()
        if process := self.process:
            try:
                process.terminate()
                status = self.wait()
            finally:
                process.kill()
            assert status == 0, f"twostep exited {status}:\n{self.log[-4000:]}"
        assert not SANITIZER_REPORT.search(self.log), self.log[-8000:]

    @property
    def log(self):
        """Standard output and error so far."""
        return self.log_path.read_text(errors="replace") if self.log_path.exists() else ""

    def wait_for_log(self, pattern, count=1):
        """Waits until the regular expression has matched `count` times, and returns the matches."""
        __tracebackhide__ = True
        wait_until(lambda: len(re.findall(pattern, self.log)) >= count, f"{pattern!r} in the log")
        return re.findall(pattern, self.log)

    def admin(self, target):
        """The response of the metrics address."""
        with self.connect_plain(self.metrics_port) as connection:
            return connection.fetch(target)

    def metrics(self):
        return Metrics(self.admin("/metrics").body.decode())

    def wait_for_metric(self, name, value, /, **labels):
        """Waits until the matching samples add up to exactly `value`."""
        __tracebackhide__ = True
        try:
            wait_until(lambda: self.metrics()(name, **labels) == value)
        except pytest.fail.Exception:
            pytest.fail(f"{name}{labels} is not {value}: {self.metrics().select(name)}", pytrace=False)

    def clients(self, handshakes=0):
        """The document /clients.json, once it has counted that many handshakes."""
        __tracebackhide__ = True

        def document():
            found = json.loads(self.admin("/clients.json").body)
            return found["handshakes"] >= handshakes and found

        return wait_until(document, f"{handshakes} handshakes in the table of clients")

    def acme_status(self, name):
        """That name's entry in /acme.json, or None."""
        entries = json.loads(self.admin("/acme.json").body)["certificates"]
        return next((entry for entry in entries if entry["name"] == name), None)

    def wait_for_acme_failure(self, name, count=1):
        """Waits until /acme.json shows that many failures in a row, and returns the last."""
        __tracebackhide__ = True

        def failure():
            found = (self.acme_status(name) or {}).get("failure")
            return found and found["count"] >= count and found

        return wait_until(failure, f"failure {count} for {name}")

    def memory(self):
        """Resident bytes."""
        return psutil.Process(self.pid).memory_info().rss

    def assert_memory_below(self, limit):
        """Not under a sanitizer, whose quarantine and shadow memory dwarf twostep's own."""
        assert SANITIZED or self.memory() < limit

    def descriptors(self):
        return psutil.Process(self.pid).num_fds()

    @contextlib.contextmanager
    def without_descriptors(self):
        """Meanwhile it can open no file or socket at all, as when the whole system has run out."""
        process = psutil.Process(self.pid)
        usual = process.rlimit(psutil.RLIMIT_NOFILE)
        process.rlimit(psutil.RLIMIT_NOFILE, (8, usual[1]))
        try:
            yield
        finally:
            process.rlimit(psutil.RLIMIT_NOFILE, usual)

    def connect_plain(self, port=None, host="127.0.0.1", source=None):
        """A TCP connection to the first listener, or to `port`. `source` is our own loopback address."""
        connection = Connection(
            socket.create_connection((host, port or self.port), PATIENCE, source and (source, 0))
        )
        self._connections.append(connection)
        return connection

    def crowd(self, count):
        """That many plain connections, less any that were reset before they were known to be made."""
        connections = []
        for _ in range(count):
            with contextlib.suppress(ConnectionResetError):
                connections.append(self.connect_plain())
        return connections

    def connect(
        self, port=None, sni="localhost", context=None, session=None, preface=b"", source=None, **options
    ):
        """A TlsConnection, made after sending `preface` in the clear. `options` go to `client_context`."""
        plain = self.connect_plain(port, source=source)
        plain.send(preface)
        context = context or client_context(**{"ca": self.ca.cert if sni else None} | options)
        return TlsConnection(plain.socket, context, sni, session)

    def connect_quic(self, port=None, sni="localhost", host="127.0.0.1", **options):
        """A QuicConnection to the first listener, or to `port`."""
        from .quic import QuicConnection  # What speaks only TCP runs without aioquic.

        options = {"ca": self.ca.cert if sni else None} | options
        connection = QuicConnection((host, port or self.port), sni=sni, **options)
        self._quic_connections.add(connection)
        return connection

    def client(self, protocol, *arguments, **options):
        """A client for the ALPN name `protocol` or None, on a new `connect(...)` or `connect_quic(...)`."""
        if protocol == "h3":
            from .http3 import Http3

            assert options.pop("version", "1.3") == "1.3"
            return Http3(self.connect_quic(*arguments, **options))
        connection = self.connect(*arguments, alpn=protocol and [protocol], **options)
        assert connection.tls.selected_alpn_protocol() == protocol
        return Http2(connection) if protocol == "h2" else Http1(connection)

    def fetch(self, target="/", method="GET", **options):
        """The response to one `request(...)` on a new connection."""
        with self.connect() as connection:
            return connection.fetch(target, method, **options)

    def curl(self, *arguments, **options):
        """Runs curl, trusting the test CA, and returns the CompletedProcess."""
        return run("curl", "-qsS", "--noproxy", "*", "--cacert", self.ca.cert, *arguments, **options)

    def _serves(self, ports):
        if (status := self.process.poll()) is not None:
            self.process = None
            pytest.fail(f"twostep exited {status} at start-up:\n{self.log}", pytrace=False)
        # A trial connection to a listener would show in the metrics and the log.
        if not self.metrics_port:
            return set(ports) <= {c.laddr.port for c in psutil.net_connections("tcp") if c.status == "LISTEN"}
        with contextlib.suppress(ConnectionError):
            return self.admin("/healthz").status == 200

    def _fill(self, text):
        template = string.Template(text)
        values = self.ca.default.config | {"ca": self.ca.cert, "backend": _plain(self._to)}
        ports = {name: self.ports[name] for name in template.get_identifiers() if name.endswith("port")}
        return template.safe_substitute(values | ports)

    def _dump(self, overrides):
        defaults = {
            "workers": 1,
            "listeners": [{"upstream": "app"}],
            "tls": {"certificates": [self.ca.default.config]},
            "metrics": {"address": f"127.0.0.1:{self.ports['metrics']}"},
        }
        if self._to or "upstreams" not in overrides:
            servers = self._to or f"127.0.0.1:{self.ports['nobody']}"
            defaults["upstreams"] = {"app": {"servers": servers if isinstance(servers, list) else [servers]}}
        config = _plain(_merge(defaults, overrides))
        for index, listener in enumerate(config["listeners"]):
            listener.setdefault("address", f"127.0.0.1:{self.ports[index]}")
            if listener["address"].startswith("unix:"):
                continue
            if "name" in listener:
                self.ports[listener["name"]] = _port(listener["address"])
            if self._http3 and listener.get("mode", "http") == "http":
                listener.setdefault("http3", True)
        return yaml.safe_dump(config, sort_keys=False)


def _port(address):
    return int(address.rpartition(":")[2])


def _merge(base, overrides):
    if not (isinstance(base, dict) and isinstance(overrides, dict)):
        return overrides
    return base | {key: _merge(base.get(key), value) for key, value in overrides.items()}


def _plain(value):
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items() if item is not None}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return str(value) if isinstance(value, os.PathLike) else getattr(value, "address", value)
