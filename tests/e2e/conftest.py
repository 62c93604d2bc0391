"""Fixtures. Whatever one starts is stopped when the test ends.

def test_a_request_reaches_the_backend(twostep, backend):
    app = backend(echo_http)
    proxy = twostep({"tls": {"min_version": "1.3"}}, to=app)
    assert proxy.fetch("/path", "POST", body=b"hello").body == b"hello"
    assert app.requests[0]["X-TLS-Version"]
    proxy.wait_for_metric("twostep_handshakes_total", 1, version="1.3")
"""

import contextlib
import resource
import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness")

from harness import Authority, Backend, Nginx, Twostep  # noqa: E402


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


@pytest.fixture(params=["http/1.1", "h2"], ids=["http1", "http2"])
def protocol(request):
    """Runs a test once for each protocol of `Twostep.client`."""
    return request.param


@pytest.fixture
def twostep(ca, tmp_path):
    """`twostep(config=None, to=None, start=True, **start_options)` gives a running Twostep.

    `to` is the backend, or list of them, for the upstream `app`. A crash or an unclean exit fails the test.
    """
    with contextlib.ExitStack() as stack:

        def create(config=None, to=None, start=True, **start_options):
            proxy = Twostep(Path(tempfile.mkdtemp(prefix="twostep-", dir=tmp_path)), ca, config, to)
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
def socket_folder():
    """A folder for Unix sockets, whose paths must be shorter than those under `tmp_path` may be."""
    with tempfile.TemporaryDirectory() as name:
        yield Path(name)
