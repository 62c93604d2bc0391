"""A TLS 1.2 and 1.3 client, written from the RFCs, that sends whatever a test tells it to.

It shares no code with twostep or BoringSSL. It checks the server's Finished but not its certificate.
"""

import hashlib
import hmac
import os
import struct
from dataclasses import dataclass

from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.ciphers.aead import AESGCM, ChaCha20Poly1305
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

CHANGE_CIPHER_SPEC, ALERT, HANDSHAKE, DATA = 20, 21, 22, 23
WARNING, FATAL = 1, 2
CLOSE_NOTIFY, UNEXPECTED_MESSAGE, BAD_RECORD_MAC, RECORD_OVERFLOW, HANDSHAKE_FAILURE = 0, 10, 20, 22, 40
ILLEGAL_PARAMETER, DECODE_ERROR, DECRYPT_ERROR, PROTOCOL_VERSION = 47, 50, 51, 70
INTERNAL_ERROR, USER_CANCELED, NO_RENEGOTIATION = 80, 90, 100

CLIENT_HELLO, SERVER_HELLO, NEW_SESSION_TICKET = 1, 2, 4
SERVER_KEY_EXCHANGE, SERVER_HELLO_DONE, CLIENT_KEY_EXCHANGE, FINISHED, KEY_UPDATE = 12, 14, 16, 20, 24

X25519 = b"\x00\x1d"


@dataclass(frozen=True)
class Suite:
    version: str
    cipher: str
    code: int

    @property
    def hash(self):
        return "sha384" if self.cipher == "aes-256-gcm" else "sha256"

    @property
    def key_size(self):
        return 16 if self.cipher == "aes-128-gcm" else 32

    @property
    def explicit_nonce(self):
        return self.version == "1.2" and self.cipher != "chacha20-poly1305"

    def __str__(self):
        return f"{self.version}-{self.cipher}"


SUITES = [
    Suite("1.3", "aes-128-gcm", 0x1301),
    Suite("1.3", "aes-256-gcm", 0x1302),
    Suite("1.3", "chacha20-poly1305", 0x1303),
    Suite("1.2", "aes-128-gcm", 0xC02B),
    Suite("1.2", "aes-256-gcm", 0xC02C),
    Suite("1.2", "chacha20-poly1305", 0xCCA9),
]


def vector(length_bytes, data):
    return len(data).to_bytes(length_bytes) + data


def message(kind, body):
    return bytes([kind]) + vector(3, body)


def header(kind, length, version=0x0303):
    return struct.pack("!BHH", kind, version, length)


def plain_record(kind, content):
    return header(kind, len(content)) + content


def expand_label(suite, secret, label, context=b"", size=None):
    """RFC 8446 §7.1. Nothing here needs more than one block."""
    size = size or len(secret)
    info = size.to_bytes(2) + vector(1, b"tls13 " + label) + vector(1, context)
    return hmac.digest(secret, info + b"\x01", suite.hash)[:size]


def prf(suite, secret, seed, size):
    """RFC 5246 §5, with the label at the start of `seed`."""
    output, chain = b"", seed
    while len(output) < size:
        chain = hmac.digest(secret, chain, suite.hash)
        output += hmac.digest(secret, chain + seed, suite.hash)
    return output[:size]


class Keys:
    """One direction's protection under one key. Opening a record whose nonce was seen before fails."""

    def __init__(self, suite, secret=None, key=None, iv=None):
        self.suite, self.secret = suite, secret
        self.key = key or expand_label(suite, secret, b"key", size=suite.key_size)
        self.iv = iv or expand_label(suite, secret, b"iv", size=12)
        self.aead = (AESGCM if "gcm" in suite.cipher else ChaCha20Poly1305)(self.key)
        self.sequence = 0
        self._nonces = set()

    def updated(self):
        return Keys(self.suite, expand_label(self.suite, self.secret, b"traffic upd"))

    def seal(self, kind, content, padding=0, outer_kind=DATA, version=0x0303):
        explicit = os.urandom(8) if self.suite.explicit_nonce else b""
        if self.secret:
            content += bytes([kind]) + bytes(padding)
            head = additional = header(outer_kind, len(content) + 16, version)
        else:
            head = header(kind, len(explicit) + len(content) + 16, version)
            additional = self.sequence.to_bytes(8) + header(kind, len(content), version)
        return head + explicit + self.aead.encrypt(self._next_nonce(explicit), content, additional)

    def open(self, head, body):
        if self.secret:
            assert head[:3] == header(DATA, 0)[:3]
            inner = self.aead.decrypt(self._next_nonce(), body, head).rstrip(b"\0")
            return inner[-1], inner[:-1]
        explicit, sealed = (body[:8], body[8:]) if self.suite.explicit_nonce else (b"", body)
        additional = self.sequence.to_bytes(8) + head[:3] + (len(sealed) - 16).to_bytes(2)
        return head[0], self.aead.decrypt(self._next_nonce(explicit), sealed, additional)

    def _next_nonce(self, explicit=b""):
        nonce = self.iv + explicit if explicit else (int.from_bytes(self.iv) ^ self.sequence).to_bytes(12)
        assert nonce not in self._nonces, "a nonce was used twice"
        self._nonces.add(nonce)
        self.sequence += 1
        return nonce


class RawTls:
    """A client on a plain `Connection`. Methods that return bytes leave the sending to the test."""

    def __init__(self, connection, suite):
        self.connection, self.suite = connection, suite
        self.send = connection.send
        self.reader = self.writer = None
        self.retired_readers = []  # The server's keys that a KeyUpdate replaced.
        self.alerts = []  # Each is (level, description).
        self._random = os.urandom(32)
        self._share = X25519PrivateKey.generate()
        self._public = self._share.public_key().public_bytes(Encoding.Raw, PublicFormat.Raw)
        self._transcript = self._messages = b""
        self._next_reader = self._master = None

    def handshake(self):
        self.send(self.hello())
        self.send(self.finished())
        self.confirm()
        return self

    def hello(self, early_data=False):
        """The ClientHello. With `early_data` it offers 0-RTT under a ticket that no server issued."""
        extensions = {
            0: vector(2, b"\0" + vector(2, b"localhost")),  # server_name
            10: vector(2, X25519),  # supported_groups
            13: vector(2, b"\x04\x03"),  # signature_algorithms: ECDSA with P-256
            0xFF01: vector(1, b""),  # renegotiation_info
        }
        if self.suite.version == "1.3":
            extensions[43] = vector(1, b"\x03\x04")  # supported_versions
            extensions[45] = vector(1, b"\x01")  # psk_key_exchange_modes
            extensions[51] = vector(2, X25519 + vector(2, self._public))  # key_share
        else:
            extensions[10] = vector(2, X25519 + b"\x00\x17")  # Here they must include the certificate's.
        if early_data:
            extensions[42] = b""
            identity, binder = vector(2, os.urandom(100)) + bytes(4), vector(1, os.urandom(32))
            extensions[41] = vector(2, identity) + vector(2, binder)  # pre_shared_key
        body = b"\x03\x03" + self._random + vector(1, b"") + vector(2, self.suite.code.to_bytes(2))
        body += vector(1, b"\0")
        body += vector(2, b"".join(code.to_bytes(2) + vector(2, data) for code, data in extensions.items()))
        return plain_record(HANDSHAKE, self._note(CLIENT_HELLO, body))

    def finished(self, trailing=b""):
        """Reads the server's flight and returns ours. `trailing` follows Finished inside its record."""
        hello = self._read_up_to(SERVER_HELLO)
        assert hello[34] == 0 or self.suite.version == "1.2"
        assert hello[35 + hello[34] :][:2] == self.suite.code.to_bytes(2)
        finish = self._finish_tls13 if self.suite.version == "1.3" else self._finish_tls12
        return finish(hello, trailing)

    def confirm(self):
        """Reads the Finished that a TLS 1.2 server sends last."""
        if self.suite.version == "1.2":
            expected = prf(self.suite, self._master, b"server finished" + self._digest(), 12)
            assert self._read_up_to(FINISHED) == expected

    def seal(self, content, kind=DATA, **options):
        return self.writer.seal(kind, content, **options)

    def alert(self, level, description):
        return self.seal(bytes([level, description]), ALERT)

    def key_update(self, request=0, cuts=()):
        """A KeyUpdate, cut into records at the offsets `cuts`. Later records use the next key."""
        update = message(KEY_UPDATE, bytes([request]))
        pieces = [update[start:end] for start, end in zip((0, *cuts), (*cuts, None), strict=True)]
        records = b"".join(self.seal(piece, HANDSHAKE) for piece in pieces)
        self.writer = self.writer.updated()
        return records

    def data_records(self):
        """The content of each record of application data, until the server closes the connection."""
        while record := self._read_record():
            kind, content = record
            if kind == DATA:
                yield content
            elif kind == ALERT:
                self.alerts.append(tuple(content))
            elif content[0] != NEW_SESSION_TICKET:
                assert (kind, content) == (HANDSHAKE, message(KEY_UPDATE, b"\0"))
                self.retired_readers.append(self.reader)
                self.reader = self.reader.updated()

    def read_records(self, size):
        """The next records, which hold `size` bytes of application data."""
        records, source = [], self.data_records()
        while size > 0:
            records.append(next(source, None))
            assert records[-1] is not None, f"closed with {size} bytes to come, after alerts {self.alerts}"
            size -= len(records[-1])
        return records

    def read(self, size):
        return b"".join(self.read_records(size))

    def read_to_end(self):
        return b"".join(self.data_records())

    def _finish_tls13(self, hello, trailing):
        suite = self.suite
        share = hello.partition(b"\x00\x33\x00\x24" + X25519 + b"\x00\x20")[2][:32]
        empty = hashlib.new(suite.hash).digest()
        zeros = bytes(len(empty))

        def next_stage(secret, material):
            return hmac.digest(expand_label(suite, secret, b"derived", empty), material, suite.hash)

        def keys(secret, label):
            return Keys(suite, expand_label(suite, secret, label, self._digest()))

        def verify_data(sender):
            return hmac.digest(expand_label(suite, sender.secret, b"finished"), self._digest(), suite.hash)

        secret = next_stage(hmac.digest(zeros, zeros, suite.hash), self._agree(share))
        self.reader, client = keys(secret, b"s hs traffic"), keys(secret, b"c hs traffic")
        self._read_up_to(15)  # CertificateVerify.
        expected = verify_data(self.reader)
        assert self._read_up_to(FINISHED) == expected
        master = next_stage(secret, zeros)
        self.reader, self.writer = keys(master, b"s ap traffic"), keys(master, b"c ap traffic")
        return client.seal(HANDSHAKE, message(FINISHED, verify_data(client)) + trailing)

    def _finish_tls12(self, hello, trailing):
        suite, server_random = self.suite, hello[2:34]
        premaster = self._agree(self._read_up_to(SERVER_KEY_EXCHANGE)[4:36])
        self._read_up_to(SERVER_HELLO_DONE)
        self._master = prf(suite, premaster, b"master secret" + self._random + server_random, 48)
        block = prf(suite, self._master, b"key expansion" + server_random + self._random, 88)
        size, iv_size = suite.key_size, 4 if suite.explicit_nonce else 12
        ivs = block[2 * size :]
        self.writer = Keys(suite, key=block[:size], iv=ivs[:iv_size])
        self._next_reader = Keys(suite, key=block[size : 2 * size], iv=ivs[iv_size : 2 * iv_size])

        flight = plain_record(HANDSHAKE, self._note(CLIENT_KEY_EXCHANGE, vector(1, self._public)))
        flight += plain_record(CHANGE_CIPHER_SPEC, b"\x01")
        verify_data = prf(suite, self._master, b"client finished" + self._digest(), 12)
        return flight + self.seal(self._note(FINISHED, verify_data) + trailing, HANDSHAKE)

    def _agree(self, share):
        return self._share.exchange(X25519PublicKey.from_public_bytes(share))

    def _digest(self):
        return hashlib.new(self.suite.hash, self._transcript).digest()

    def _note(self, kind, body):
        self._transcript += message(kind, body)
        return message(kind, body)

    def _read_up_to(self, wanted):
        """Adds handshake messages to the transcript, up to one of the kind `wanted`, and returns its body."""
        while True:
            while len(self._messages) < (end := 4 + int.from_bytes(self._messages[1:4])):
                record = self._read_record()
                assert record and record[0] == HANDSHAKE, f"the handshake ended with {record}"
                self._messages += record[1]
            kind, body, self._messages = self._messages[0], self._messages[4:end], self._messages[end:]
            self._note(kind, body)
            if kind == wanted:
                return body

    def _read_record(self):
        """The next record's type and content, or None when the connection has ended."""
        try:
            head = self.connection.read_exactly(5)
        except ConnectionError:
            return None
        body = self.connection.read_exactly(int.from_bytes(head[3:]))
        if head[0] == CHANGE_CIPHER_SPEC:
            self.reader = self._next_reader or self.reader
            return self._read_record()
        return self.reader.open(head, body) if self.reader else (head[0], body)
