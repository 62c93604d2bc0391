"""Fixtures. Whatever one starts is stopped when the test ends.

def test_a_request_reaches_the_backend(twostep, backend):
    app = backend(echo_http)
    proxy = twostep({"tls": {"min_version": "1.3"}}, to=app)
    assert proxy.fetch("/path", "POST", body=b"hello").body == b"hello"
    assert app.requests[0]["X-TLS-Version"]
    proxy.wait_for_metric("twostep_handshakes_total", 1, version="1.3")
"""

import contextlib
import os
import re
import resource
import signal
import socket
import sys
import tempfile
from pathlib import Path

import psutil
import pytest

pytest.register_assert_rewrite("harness")

from harness import Authority, Backend, Nginx, Twostep, free_port, named, run, run_twostep  # noqa: E402
from harness.names import NameServer  # noqa: E402
from harness.pebble import Ask, Pebble  # noqa: E402
from harness.relay import Relay  # noqa: E402

UPGRADE_OUTCOME = r"upgraded;.* pid=(\d+)|upgrade failed"


def pytest_addoption(parser):
    parser.addoption("--soak", type=float, default=12, metavar="SECONDS", help="how long the soak test runs")


def pytest_configure():
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


@pytest.fixture(scope="session")
def ca(tmp_path_factory):
    """The Authority that the clients trust."""
    return Authority(tmp_path_factory.mktemp("pki"))


@pytest.fixture(params=["native", "boringssl"])
def engine(request):
    """Runs a test once for each `tls.record_engine`."""
    return request.param


@pytest.fixture(
    params=["http/1.1", "h2", pytest.param("h3", marks=pytest.mark.http3)], ids=["http1", "http2", "http3"]
)
def protocol(request):
    """Runs a test once for each protocol of `Twostep.client`."""
    return request.param


@pytest.fixture(scope="session")
def has_http3(ca, tmp_path_factory):
    """Whether the binary was built with HTTP/3. With TWOSTEP_HTTP3=ON, it must have been."""
    proxy = Twostep(tmp_path_factory.mktemp("probe"), ca, http3=True)
    built = "built without HTTP/3" not in run_twostep("check", "-c", proxy.config_path, check=True).stderr
    assert built or os.environ.get("TWOSTEP_HTTP3") != "ON", "twostep was built without HTTP/3"
    return built


@pytest.fixture(autouse=True)
def http3(request):
    """Whether the test has the mark `http3`. If so, it is skipped for a binary without HTTP/3."""
    marked = request.node.get_closest_marker("http3") is not None
    if marked and not request.getfixturevalue("has_http3"):
        pytest.skip("twostep was built without HTTP/3")
    return marked


@pytest.fixture
def twostep(ca, tmp_path, http3):
    """`twostep(config=None, to=None, start=True, **start_options)` gives a running Twostep.

    `to` is the backend, or list of them, for the upstream `app`. A crash or an unclean exit fails the test.
    """
    with contextlib.ExitStack() as stack:

        def create(config=None, to=None, start=True, **start_options):
            proxy = Twostep(Path(tempfile.mkdtemp(prefix="twostep-", dir=tmp_path)), ca, config, to, http3)
            stack.callback(lambda: print(proxy.log[-4000:]))  # Shown if the test failed.
            stack.callback(proxy.stop)
            return proxy.start(**start_options) if start else proxy

        yield create


# Depending on `twostep` stops the backends first, so that no proxy waits for one as it drains.
@pytest.fixture
def backend(twostep):
    """`backend(script=None, **options)` gives a listening Backend. An error in its script fails the test."""
    backends = []

    def create(script=None, **options):
        backends.append(Backend(script, **options))
        return backends[-1]

    yield create
    errors = [error for server in backends for error in server.errors]
    for server in backends:
        server.stop()
    if errors:
        raise errors[0]


@pytest.fixture
def nginx(tmp_path):
    """`nginx(directives="", listen="")` gives a running Nginx."""
    with contextlib.ExitStack() as stack:

        def create(directives="", listen=""):
            server = Nginx(Path(tempfile.mkdtemp(prefix="nginx-", dir=tmp_path)), directives, listen)
            stack.callback(server.stop)
            return server

        yield create


@pytest.fixture
def pebble(ca, tmp_path):
    """`pebble(**options)` gives a running Pebble, the ACME authority."""
    with contextlib.ExitStack() as stack:

        def create(**options):
            authority = Pebble(Path(tempfile.mkdtemp(prefix="pebble-", dir=tmp_path)), ca, **options)
            stack.callback(lambda: print(*authority.calls[-40:], sep="\n"))  # Shown if the test failed.
            stack.callback(authority.stop)
            return authority.start()

        yield create


@pytest.fixture
def ask(backend):
    """An Ask, for `on_demand`."""
    return Ask(backend)


@pytest.fixture
def relay(twostep):
    """`relay(proxy, **options)` gives a Relay in front of the first listener."""
    with contextlib.ExitStack() as stack:

        def create(proxy, **options):
            network = Relay(proxy.port, **options)
            stack.callback(network.stop)
            stack.callback(proxy.hang_up)  # While the way is still open.
            return network

        yield create


@pytest.fixture
def stranger():
    """`stranger(proxy, source="127.0.0.1")` gives a Stranger to the first listener."""
    from harness.datagrams import Stranger

    with contextlib.ExitStack() as stack:
        yield lambda proxy, *source: stack.enter_context(contextlib.closing(Stranger(proxy.port, *source)))


@pytest.fixture
def own_network(request):
    """`own_network(setup)` is True in a network namespace that has only loopback and has run that command.

    Outside, it runs the test there and gives False.
    """

    def enter(setup="true"):
        if os.environ.get("TWOSTEP_OWN_NETWORK"):
            return True
        isolated = ["unshare", "--net", "sh", "-c", f'ip link set lo up && {setup} && exec "$@"', "-"]
        if run(*isolated, "true", check=False).returncode != 0:
            pytest.skip("a network of the test's own needs root and a network namespace")
        command = [sys.executable, "-m", "pytest", "-q", f"{request.path}::{request.node.name}"]
        assert "1 passed" in run(*isolated, *command, env={"TWOSTEP_OWN_NETWORK": "1"}).stdout
        return False

    return enter


@pytest.fixture
def socket_folder():
    """A folder for Unix sockets, whose paths must be shorter than those under `tmp_path` may be."""
    with tempfile.TemporaryDirectory() as name:
        yield Path(name)


@pytest.fixture
def upgrade(twostep):
    """`upgrade(proxy)` sends SIGUSR2 and returns whether it worked. `proxy.pid` follows the new process."""
    successors = []

    def send(proxy):
        count = len(re.findall(UPGRADE_OUTCOME, proxy.log))
        os.kill(proxy.pid, signal.SIGUSR2)
        if pid := proxy.wait_for_log(UPGRADE_OUTCOME, count + 1)[count]:
            proxy.pid = int(pid)
            successors.append(psutil.Process(proxy.pid))
        return bool(pid)

    yield send
    for process in successors:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()


@pytest.fixture
def resolving(twostep, backend, tmp_path):
    """A proxy whose upstream is a name, and its own name server. 127.0.0.2 and .3 answer "2" and "3"."""
    port = free_port()
    address = f"127.53.{port >> 8}.{port & 255}"
    resolver = tmp_path / "resolv.conf"
    resolver.write_text(f"nameserver {address}\noptions timeout:2 attempts:1\n")
    prefix = ["unshare", "--mount", "sh", "-c", 'mount --bind "$0" /etc/resolv.conf && exec "$@"', resolver]
    if run(*prefix, "true", check=False).returncode != 0:
        pytest.skip("a name server of the test's own needs root and a mount namespace")

    with socket.socket(type=socket.SOCK_DGRAM) as sock:
        sock.bind((address, 53))
        names = NameServer(sock)
        names.addresses = ["127.0.0.2"]
        for last in "23":
            backend(named(last), port=port, host=f"127.0.0.{last}")
        config = {"upstreams": {"app": {"resolve_interval": "100ms"}}}
        proxy = twostep(config, to=f"app.twostep.test:{port}", prefix=prefix)
        yield proxy, names
        names.silent = False
        proxy.stop()
        sock.sendto(b"", (address, 53))
