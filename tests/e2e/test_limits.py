"""Past each limit comes a quick, counted refusal, from a process that has little memory to spend."""

import contextlib

import pytest

from harness import BINARY, named, request, run, wait_until
from harness.server import CAPPED, MEMORY_CAP

FLOOD = 2 * MEMORY_CAP


def flood(connection, start, filler):
    """Sends twice the memory cap, or as much as is taken."""
    with contextlib.suppress(ConnectionError):
        connection.send(start)
        block = filler * ((1 << 20) // len(filler))
        for _ in range(FLOOD >> 20):
            connection.send(block)


@pytest.mark.parametrize("limit", ["connections", "handshakes"])
def test_a_connection_past_the_limit_is_closed_until_there_is_room(twostep, backend, limit):
    proxy = twostep({"workers": 2, "limits": {limit: 20}}, to=backend(named("served")), prefix=CAPPED)
    at_rest, connections = proxy.descriptors(), proxy.crowd(100)
    proxy.wait_for_metric("twostep_limit_refusals_total", 80, limit=limit)
    proxy.wait_for_metric("twostep_descriptors_used", 20)

    for connection in connections:
        connection.close()
    wait_until(lambda: proxy.descriptors() < at_rest + 5, "the connections to be closed")
    assert proxy.fetch().body == b"served"


@pytest.mark.parametrize(
    ("start", "filler", "status"),
    [
        (b"GET /", b"a", 414),
        (request()[:-2] + b"Name: ", b"v", 431),
        (request()[:-2], b"Name: value\r\n", 431),
        (request("/", "POST", {"Transfer-Encoding": "chunked"}) + b"0\r\n", b"Name: value\r\n", 431),
    ],
    ids=["target", "field", "fields", "trailers"],
)
def test_an_endless_head_is_refused(twostep, backend, start, filler, status):
    proxy = twostep(to=backend(), prefix=CAPPED)
    connection = proxy.connect()
    flood(connection, start, filler)
    assert connection.read_response().status == status
    proxy.wait_for_metric("twostep_limit_refusals_total", 1, limit="header_bytes")


def test_an_endless_hello_is_refused(twostep, backend):
    proxy = twostep(to=backend(named("served")), prefix=CAPPED)
    record = b"\x16\x03\x01\x40\x00" + b"\x01\xff\xff\xff" + bytes(16380)
    flood(proxy.connect_plain(), b"", record)
    proxy.wait_for_metric("twostep_handshake_failures_total", 1, reason="message_too_large")
    assert proxy.fetch().body == b"served"


ALIASES = "".join(f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 10)}]\n" for n in range(12))


@pytest.mark.parametrize(
    ("text", "limit"),
    [("# " + "x" * (17 << 20), "limit"), ("a: " + "[" * 100_000, "nest"), ("a0: &a0 x\n" + ALIASES, "alias")],
    ids=["size", "nesting", "aliases"],
)
def test_an_outsized_configuration_is_refused(tmp_path, text, limit):
    (tmp_path / "twostep.yaml").write_text(text)
    result = run(*CAPPED, BINARY, "check", "-c", tmp_path / "twostep.yaml", check=False)
    assert result.returncode == 2
    assert limit in result.stderr


def test_buffers_are_counted_while_a_reader_stalls_and_given_back_after(twostep, nginx, protocol):
    site = nginx()
    with (site.root / "huge").open("wb") as file:
        file.truncate(1 << 30)
    proxy = twostep(to=site, prefix=CAPPED)
    client = proxy.client(protocol)
    client.start("/huge").read_head()
    wait_until(lambda: 0 < proxy.metrics()("twostep_buffer_bytes") <= 1 << 20, "a bounded buffer")
    client.connection.reset()
    proxy.wait_for_metric("twostep_buffer_bytes", 0)
