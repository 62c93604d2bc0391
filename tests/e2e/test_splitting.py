"""However a stream of requests is split or damaged, an independent parser sees what twostep saw."""

import contextlib
import itertools
import json
import random
import subprocess
import time
from pathlib import Path

import pytest

from harness import free_port, quick_context, request, wait_until

# Bodies are made of what would matter if a parser lost its place.
PHRASES = [
    request("/smuggled"),
    b"0\r\n\r\n",
    b"\r\n",
    b"\n",
    b"5\r\n",
    b"Content-Length: 9\r\n",
    b"\0\xff",
    b"x" * 300,
]
DAMAGE = [
    b"",
    b"\r",
    b"\n",
    b"\r\n",
    b" ",
    b"\t",
    b"\0",
    b",",
    b";",
    b":",
    b"0",
    b"9",
    b'"',
    b"\r\n ",
    *PHRASES[:2],
]
DAMAGE += [b"Transfer-Encoding: chunked\r\n", b"Content-Length: 3\r\n"]


def random_request(chance, target):
    """A valid request as bytes, and as the method, target and body that a backend should see."""
    method, framing = chance.choice(["GET", "POST", "PUT"]), chance.choice(["none", "length", "chunked"])
    pieces = chance.choices(PHRASES, k=0 if framing == "none" else chance.randint(0, 4))
    body = b"".join(pieces)
    if framing == "chunked":
        wire = request(target, method, {chance.choice(["Transfer-Encoding", "transfer-encoding"]): "chunked"})
        for piece in pieces:
            size = chance.choice([b"%x", b"%X", b"%04x", b"%x;name=value", b'%x;name="0;"']) % len(piece)
            wire += b"%s\r\n%s\r\n" % (size, piece)
        wire += chance.choice([b"0\r\n\r\n", b"00\r\n\r\n", b"0\r\nChecksum: 1\r\n\r\n"])
    else:
        wire = request(target, method, body=body if framing == "length" else None)
    return wire, [method, target, body.decode("latin-1")]


def random_stream(chance):
    wires, requests = zip(
        *(random_request(chance, f"/{n}") for n in range(chance.randint(1, 5))), strict=True
    )
    return b"".join(wires), list(requests)


def delicate_positions(wire):
    return [n + shift for n, byte in enumerate(wire) if byte in b"\r\n:;" for shift in (0, 1)]


def damage(chance, wire):
    position = chance.choice(delicate_positions(wire))
    return wire[:position] + chance.choice(DAMAGE) + wire[position + chance.randint(0, 2) :]


def split(chance, wire):
    positions = chance.choice([delicate_positions(wire), range(len(wire))])
    cuts = sorted({0, *chance.choices(positions, k=chance.randint(1, 12)), len(wire)})
    return [wire[start:end] for start, end in itertools.pairwise(cuts)]


class Witness:
    """twostep in front of Node."""

    def __init__(self, proxy, output):
        self.proxy, self.output, self.context = proxy, output, quick_context()

    def deliver(self, pieces):
        """The requests that were served. Fails unless they are all that Node saw."""
        answers = []
        with self.proxy.connect(context=self.context) as client:
            with contextlib.suppress(ConnectionError):
                for piece in pieces:
                    client.send(piece)
                    time.sleep(0.0002)  # Usually enough for it to be read alone.
                client.half_close()
            with contextlib.suppress(ConnectionError):
                while True:
                    if (answer := client.read_response()).status == 200:
                        answers.append(json.loads(answer.body))
        assert [json.loads(line) for line in self.output] == answers, pieces
        assert all("id" in answer for answer in answers), pieces  # So twostep wrote each head.
        return [answer["request"] for answer in answers]


@pytest.fixture
def witness(twostep, tmp_path):
    port, path = free_port(), tmp_path / "requests"
    with path.open("w") as sink, path.open() as output:
        node = subprocess.Popen(["node", Path(__file__).with_name("witness.js"), str(port)], stdout=sink)
        try:
            wait_until(output.readline, "Node to listen")
            yield Witness(twostep(to=f"127.0.0.1:{port}"), output)
        finally:
            node.kill()
            node.wait()


def test_valid_requests_arrive_exactly(witness):
    for seed in range(200):
        chance = random.Random(seed)
        wire, requests = random_stream(chance)
        assert witness.deliver(split(chance, wire)) == requests, seed


def test_damaged_requests_mean_the_same_however_they_are_split(witness):
    unharmed = 0
    for seed in range(300):
        chance = random.Random(seed)
        wire, requests = random_stream(chance)
        wire = damage(chance, wire)
        served = witness.deliver([wire])
        assert witness.deliver(split(chance, wire)) == served, (seed, wire)
        unharmed += served == requests
    assert 10 < unharmed < 290  # Both sides of the parser's judgement were tried.
