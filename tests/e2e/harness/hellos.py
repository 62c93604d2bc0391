"""ClientHellos to replay: captured ones, ones made to order, and seeded random ones."""

import json
import os
import random

from .raw_tls import CLIENT_HELLO, HANDSHAKE, SERVER_HELLO, message, plain_record, vector
from .support import shared_data

SUITE_NAMES = {
    "1301": "TLS_AES_128_GCM_SHA256",
    "1302": "TLS_AES_256_GCM_SHA384",
    "1303": "TLS_CHACHA20_POLY1305_SHA256",
    "c02b": "TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256",
    "c02c": "TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384",
    "cca9": "TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256",
    "c009": "TLS_ECDHE_ECDSA_WITH_AES_128_CBC_SHA",
    "c00a": "TLS_ECDHE_ECDSA_WITH_AES_256_CBC_SHA",
    "c02f": "TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256",
    "c030": "TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384",
    "cca8": "TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305_SHA256",
    "c013": "TLS_ECDHE_RSA_WITH_AES_128_CBC_SHA",
    "c014": "TLS_ECDHE_RSA_WITH_AES_256_CBC_SHA",
    "009c": "TLS_RSA_WITH_AES_128_GCM_SHA256",
    "009d": "TLS_RSA_WITH_AES_256_GCM_SHA384",
    "002f": "TLS_RSA_WITH_AES_128_CBC_SHA",
    "0035": "TLS_RSA_WITH_AES_256_CBC_SHA",
}
AES_128, AES_256, CHACHA = (SUITE_NAMES[code] for code in ("1301", "1302", "1303"))
X25519, GREASE = "001d", "1a1a"


def make_hello(
    suites="1301 1303",
    versions="0304",
    groups="001d 0017",
    signature_algorithms="0403 0804",
    protocols="",
    sni="localhost",
    legacy_version="0303",
    more=None,
):
    """A hello in one record. Lists are words, in hex but for `protocols`; an empty one has no extension.

    `more` adds extensions by number. Its random value and key share are new each time.
    """
    names = b"".join(vector(1, name.encode("latin-1")) for name in protocols.split())
    extensions = {
        0: sni and vector(2, b"\0" + vector(2, sni.encode())),
        10: groups and vector(2, bytes.fromhex(groups)),
        13: signature_algorithms and vector(2, bytes.fromhex(signature_algorithms)),
        16: protocols and vector(2, names),
        43: versions and vector(1, bytes.fromhex(versions)),
    }
    if "0304" in versions:  # Without a share, the server asks for one, and names its suite as it does.
        share = bytes.fromhex(X25519) + vector(2, os.urandom(32)) if X25519 in groups else b""
        extensions[51] = vector(2, share)
    extensions = {number: data for number, data in extensions.items() if data} | (more or {})
    body = bytes.fromhex(legacy_version) + os.urandom(32) + vector(1, b"")
    body += vector(2, bytes.fromhex(suites)) + vector(1, b"\0")
    body += vector(2, b"".join(number.to_bytes(2) + vector(2, data) for number, data in extensions.items()))
    return plain_record(HANDSHAKE, message(CLIENT_HELLO, body))


def captured_hellos():
    """Those of real clients. Skips the test when they are absent."""
    return [bytes.fromhex(each["hello_hex"]) for each in json.loads(shared_data("hellos.json").read_text())]


def random_hellos(count, seed=0):
    """Well-formed hellos that vary in all that a policy reads."""
    chance = random.Random(seed)

    def some(words, share):
        chosen = [word for word in words.split() if chance.random() < share]
        return " ".join(chance.sample(chosen, len(chosen)))

    def one():
        versions = chance.choice(["", "", "0303", "0304", "0304 0303", f"{GREASE} 0303 0304", "7f1c 0303"])
        suites = some(f"{' '.join(SUITE_NAMES)} {GREASE} cc14 009e 000a 00ff", chance.choice([0.3, 0.6, 0.9]))
        return make_hello(
            suites=suites or "0005",
            versions=versions,
            groups=some(f"001d 0017 0018 0019 0100 {GREASE}", 0.7),
            signature_algorithms=some("0403 0503 0807 0804 0805 0401 0201 0203", chance.choice([0.4, 0.9])),
            protocols=chance.choice(["", "", "h2 http/1.1", "h2 http/1.1", "http/1.1", "h2", "imap"]),
            sni=chance.choice([None, "localhost", "www.example.test"]),
            legacy_version="0303" if versions else chance.choice(["0301", "0303", "0303", "0303"]),
        )

    return [one() for _ in range(count)]


def unframed(wire):
    """What the records hold."""
    content = b""
    while wire:
        end = 5 + int.from_bytes(wire[3:5])
        content, wire = content + wire[5:end], wire[end:]
    return content


def ja4(hello):
    """The fingerprint by ja4plus, which shares no code with twostep."""
    from ja4plus import generate_ja4  # It takes a second to load.
    from ja4plus.utils.tls_utils import parse_tls_handshake

    return generate_ja4(parse_tls_handshake(plain_record(HANDSHAKE, unframed(hello))))


def suite_for(proxy, hello, port=None, source=None):
    """The suite of the ServerHello or HelloRetryRequest in hex, or None for a refusal."""
    with proxy.connect_plain(port, source=source) as connection:
        connection.send(hello)
        try:
            header = connection.read_exactly(5)
        except ConnectionError:
            return None
        answer = connection.read_exactly(int.from_bytes(header[3:]))
    if header[0] != HANDSHAKE:
        return None
    assert answer[0] == SERVER_HELLO
    session_id = 4 + 2 + 32
    return answer[session_id + 1 + answer[session_id] :][:2].hex()
