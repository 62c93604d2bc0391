"""A slow reader slows the sender down, instead of filling twostep's memory."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import payload, request, response, wait_until_steady

MIB = 1 << 20
BLOCK = payload(MIB)
BLOCKS = 64  # Far more than the sockets' buffers hold.


def blocks_over(protocol):
    """QUIC fills one socket's buffers fewer, and aioquic is slow."""
    return 24 if protocol == "h3" else BLOCKS


def assert_stalls_then_completes(
    proxy, sender, receiver, read_head=lambda: None, blocks=BLOCKS, allowance=4 * MIB
):
    sent = []

    def send():
        for index in range(blocks):
            sender.send(BLOCK)
            sent.append(index)

    before = proxy.memory()
    with ThreadPoolExecutor() as pool:
        sending = pool.submit(send)
        stalled_at = wait_until_steady(lambda: len(sent))
        proxy.assert_memory_below(before + allowance)
        read_head()
        assert all(receiver.read_exactly(MIB) == BLOCK for _ in range(blocks))
        sending.result()
    assert stalled_at < blocks * 3 // 4


def test_a_download(twostep, backend, protocol, engine):
    app, blocks = backend(), blocks_over(protocol)
    proxy = twostep({"tls": {"record_engine": engine}}, to=app)
    exchange = proxy.client(protocol).start()
    server = app.accept()
    server.read_request()
    server.send(response(None, headers={"Content-Length": blocks * MIB}))
    assert_stalls_then_completes(proxy, server, exchange, exchange.read_head, blocks)


def test_an_upload(twostep, backend, protocol, engine):
    app, blocks = backend(), blocks_over(protocol)
    proxy = twostep({"tls": {"record_engine": engine}}, to=app)
    exchange = proxy.client(protocol).start("/", "PUT", {"Content-Length": blocks * MIB}, upload=True)
    server = app.accept()
    allowance = 20 * MIB if protocol != "http/1.1" else 4 * MIB  # A brisk stream is given a window of 6 MiB.
    assert_stalls_then_completes(proxy, exchange, server, server.read_head, blocks, allowance)


@pytest.mark.parametrize("direction", ["up", "down"])
def test_a_tunnel(twostep, backend, engine, direction):
    app = backend()
    proxy = twostep(
        {"listeners": [{"mode": "tcp", "upstream": "app"}], "tls": {"record_engine": engine}}, to=app
    )
    ends = proxy.connect(), app.accept()
    assert_stalls_then_completes(proxy, *(ends if direction == "up" else reversed(ends)))


@pytest.mark.parametrize("upstream", ["app", None], ids=["behind a slow request", "answered by twostep"])
def test_pipelined_requests_whose_answers_are_not_read(twostep, backend, upstream):
    proxy = twostep({"listeners": [{"upstream": upstream}]}, to=backend())
    client = proxy.connect()
    client.socket.settimeout(1)
    batch = request() * 10_000
    before = proxy.memory()
    with pytest.raises((TimeoutError, ConnectionError)):
        for _ in range(BLOCKS * MIB // len(batch)):
            client.send(batch)
    proxy.assert_memory_below(before + 12 * MIB)
