"""No signal that twostep handles kills it, however late it comes."""

import signal
import time

import pytest

from harness import PATIENCE, request, response


@pytest.mark.parametrize("name", ["SIGTERM", "SIGINT", "SIGHUP", "SIGUSR1", "SIGUSR2"])
def test_signals_up_to_the_last_moment_leave_the_exit_status_0(twostep, backend, name):
    app = backend()
    for _ in range(3):
        proxy = twostep(to=app)
        client = proxy.connect()
        client.send(request())
        server = app.accept()
        server.read_request()
        proxy.signal(signal.SIGTERM)
        proxy.wait_for_log("stopping")

        server.send(response(b"last"))
        assert client.read_response().body == b"last"
        client.close()
        deadline = time.monotonic() + PATIENCE
        while proxy.process.poll() is None and time.monotonic() < deadline:
            proxy.signal(signal.Signals[name])
            time.sleep(0.00005)
        assert proxy.wait() == 0
