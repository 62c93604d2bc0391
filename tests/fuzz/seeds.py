"""Writes the fuzzers' first inputs, and the certificates that they need, into the folder given."""

import contextlib
import datetime
import json
import ssl
import sys
from pathlib import Path

import h2.config
import h2.connection
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from cryptography.x509 import ocsp

NOW, YEAR = datetime.datetime.now(datetime.UTC).replace(tzinfo=None), datetime.timedelta(days=365)
SMALLEST = """listeners: [{address: "127.0.0.1:443", upstream: app}]
tls: {certificates: [{cert: site.pem}]}
upstreams: {app: {servers: ["127.0.0.1:80"]}}
"""
RICH = """timeouts: &slow {idle: 1m30s}
listeners:
  - address: "[::1]:443"
    timeouts: {<<: *slow}
    proxy_protocol: {from: [10.0.0.0/8]}
    routes:
      - {host: "*.a.test", path_prefix: /a, upstream: app, max_body: 1MiB, response_headers: {set: {A: b}}}
      - {host: b.test, redirect: "https://a.test"}
tls:
  certificates: [{cert: site.pem}]
  ciphers: [[ECDHE+AESGCM, ECDHE+CHACHA20]]
  record_size: 4096
  hosts: [{names: [c.test], min_version: "1.3"}]
  leanings: [{leaning: chacha, networks: [10.8.0.0/16], names: ["*.b.test"]}]
upstreams: {app: {servers: [{address: "a.test:80", weight: 2}], protocol: http2, health: {type: tcp}}}
"""
SPLIT = """include: ["*.site"]
listeners: [{address: "127.0.0.1:443", name: web,
  routes: [{request_headers: {set: {A: !env SECRET}}, upstream: app}]}]
tls: {certificates: [{cert: !env CERT}], hosts: [{names: !env WORDS}]}
upstreams: {app: {servers: ["127.0.0.1:80"], affinity: {cookie: !env SECRET}}}
"""
INCLUDED = """listeners: [{name: web, routes: [{host: b.test, upstream: b}]}]
tls: {certificates: [{cert: site.pem}]}
upstreams: {b: {servers: ["127.0.0.1:81"], affinity: address}}
"""


def issue(name, key, issuer, issuer_key):
    def named(text):
        return x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, text)])

    builder = x509.CertificateBuilder(named(issuer), named(name), key.public_key(), 1, NOW - YEAR, NOW + YEAR)
    builder = builder.add_extension(x509.BasicConstraints(name == issuer, None), True)
    builder = builder.add_extension(x509.SubjectAlternativeName([x509.DNSName(name)]), False)
    return builder.sign(issuer_key, hashes.SHA256())


def write_material(folder):
    """Returns a good OCSP response for the site."""
    ca_key, key = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))
    ca, leaf = issue("ca", ca_key, "ca", ca_key), issue("localhost", key, "ca", ca_key)
    chain = leaf.public_bytes(Encoding.PEM) + ca.public_bytes(Encoding.PEM)
    (folder / "site.pem").write_bytes(
        chain + key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    )
    (folder / "twostep.yaml").write_text(SMALLEST)
    (folder / "rich.yaml").write_text(RICH)
    (folder / "b.site").write_text(INCLUDED)
    response = (
        ocsp.OCSPResponseBuilder()
        .add_response(leaf, ca, hashes.SHA1(), ocsp.OCSPCertStatus.GOOD, NOW, NOW + YEAR / 100, None, None)
        .responder_id(ocsp.OCSPResponderEncoding.HASH, ca)
        .certificates([ca])
        .sign(ca_key, hashes.SHA256())
    )
    (folder / "ocsp-signed-part").write_bytes(response.tbs_response_bytes)
    return response.public_bytes(Encoding.DER)


def revocation_lists():
    key = ec.generate_private_key(ec.SECP256R1())
    entry = x509.RevokedCertificateBuilder(128, NOW)
    entry = entry.add_extension(x509.CRLReason(x509.ReasonFlags.key_compromise), critical=False)
    builder = x509.CertificateRevocationListBuilder(x509.Name.from_rfc4514_string("CN=ca"), NOW, NOW + YEAR)
    for extension in (
        x509.CRLNumber(1),
        x509.AuthorityKeyIdentifier.from_issuer_public_key(key.public_key()),
        x509.IssuingDistributionPoint(None, None, True, False, None, False, False),
    ):
        builder = builder.add_extension(extension, critical=False)
    signed = builder.add_revoked_certificate(entry.build()).sign(key, hashes.SHA256())
    return [signed.public_bytes(encoding) for encoding in (Encoding.DER, Encoding.PEM)]


def hello(version):
    context, out = ssl.create_default_context(), ssl.MemoryBIO()
    context.maximum_version = version
    context.set_alpn_protocols(["h2", "http/1.1"])
    with contextlib.suppress(ssl.SSLWantReadError):
        context.wrap_bio(ssl.MemoryBIO(), out, server_hostname="localhost").do_handshake()
    return out.read()


def unchecked_http2(client_side):
    config = h2.config.H2Configuration(
        client_side, validate_outbound_headers=False, normalize_outbound_headers=False
    )
    return h2.connection.H2Connection(config)


def http2(method, *fields, trailers=(("sum", "1"),)):
    client = unchecked_http2(client_side=True)
    client.initiate_connection()
    client.send_headers(
        1, [(":method", method), (":scheme", "https"), (":authority", "a"), (":path", "/"), *fields]
    )
    client.send_data(1, b"body", pad_length=3)
    if trailers:
        client.send_headers(1, trailers, end_stream=True)
    else:
        client.end_stream(1)
    client.ping(bytes(8))
    return client.data_to_send()


def http2_response(*fields):
    server = unchecked_http2(client_side=False)
    server.initiate_connection()
    server.receive_data(http2("POST"))
    server.send_headers(1, [(":status", "200"), *fields])
    server.send_data(1, b"body")
    server.send_headers(1, fields, end_stream=True)
    return server.data_to_send()


def datagrams():
    """Scripts for datagrams.cc, in which a step is an action, an argument and some bytes."""
    frames, write, answer, lose, wait, move, rekey, raw, respond, control, explain = range(11)
    unserved, ends, late = 0x80, 0x80, 0x40
    interim, head, body, end, reset, stop_upload = (n << 2 for n in range(6))

    def script(*steps, options=0, parameters=b""):
        parts = [bytes([options]) + parameters, *(bytes(step[:2]) + b"".join(step[2:]) for step in steps)]
        return b"\\ ".join(part.replace(b"\\", b"\\\\") for part in parts)

    def headers(fields):
        return bytes([1, len(fields) + 2, 0, 0]) + fields

    # From QPACK's static table: the method, then https://a/.
    get, post = (method + b"\xd7\xc1\x50\x01a" for method in (b"\xd1", b"\xd4"))
    data, trailers = b"\0\4body", headers(b"\x23sum\x011")
    trip = [(wait, 5), (answer, 0)]
    opening = [*trip * 4, (write, 2, b"\0\4\0"), (write, 6, b"\2\x20"), (write, 10, b"\3")]
    download = [
        *opening,
        (write, ends, headers(get)),
        (respond, head, b"\0"),
        (respond, body, b"\xff"),
        *trip,
    ]
    upload = [
        *opening,
        (write, 0, headers(post + b"\x54\x018")),
        (write, late, data),
        (write, 0, data),
        *trip,
    ]
    finish = [(respond, end, b"\1"), *trip * 6]
    narrow = b"\4\1\x3f\5\1\x20\7\1\x3f\x09\1\3"  # Transport parameters with windows of a few bytes.
    new_id = b"\x18\1\0\4next" + bytes(16)
    return [
        script(*download, (lose, 0), *trip * 3, (rekey, 0), *finish),
        script(*download, (frames, 0, new_id), (move, 2), (frames, 0, b"\1"), (move, 1), *finish, options=5),
        script(*download, (frames, 0, b"\5\0\0"), (frames, 0, b"\x19\1"), *trip * 2, options=2),
        script(*download, (respond | unserved, reset), (lose, 0), (wait, 10), *trip, (wait, 16)),
        script(*download, (frames, 0, b"\x11\0\x7f\xff\x10\x7f\xff"), *finish, parameters=narrow),
        script(*upload, (write, ends, trailers), (respond, interim), (respond, head, b"\1"), *trip),
        script(*upload, (respond, head, b"\0"), (frames, 0, b"\4\0\0\x30"), (respond, stop_upload), *finish),
        script(*opening, (write, 4, headers(get)), (write, 0, headers(get + b"\xc5")), (write, 4 | ends)),
        script(*opening, (write, 0, b"\1\x20\0\0"), (frames, 0, b"\4\0\0\4"), *trip, (write, 14, b"\x21")),
        script(*download, (control, 0), (control, 1), (write, 4, headers(get)), *trip, (control, 2)),
        script((raw, 1, b"\xc0\0\0\0\2\0\0"), (raw, 0, b"@" * 30), (frames, 1, b"\6\5\1x"), (answer, 0)),
        script((explain, 0, b"\xc0\0\0\0\1\x08a server"), (explain, 1, b"\6\5\1x")),
        script((answer, 0), (frames, 2, b"\x1c\x41\x30\0\0")),
    ]


def acme_dialogues(chain):
    """An authority's replies, as acme.cc takes them, and then a stored record."""
    url = "https://a/b"
    problem = {"type": "urn:ietf:params:acme:error:badNonce", "detail": "a", "subproblems": [{"detail": "b"}]}

    def reply(body, status=200, retry_after="1"):
        text = body if isinstance(body, str) else json.dumps(body)
        return f"{status}\n{url}\nnonce\n{retry_after}\n{text}"

    def order(status):
        return reply({"status": status, "authorizations": [url], "finalize": url, "certificate": url})

    def authorization(status, kind):
        challenge = {"type": kind, "status": status, "url": url, "token": "t", "error": problem}
        return reply({"status": status, "identifier": {"value": "a.test"}, "challenges": [challenge]})

    addresses = dict.fromkeys(["newNonce", "newAccount", "newOrder", "renewalInfo"], url)
    directory = reply(addresses | {"meta": {"profiles": {"a": "b"}}})
    ordered = [directory, reply(problem, 400), reply({}), reply({}), order("pending")]
    answered = [authorization("pending", "http-01"), reply({}), authorization("valid", "http-01")]
    window = {"start": "2030-01-02T00:00:00.5Z", "end": "2030-01-03T00:00:00+01:00"}
    record = {
        "certificate": 1,
        "renewal": {"start": 1, "end": 2, "asked": 3},
        "order": {"url": url, "key": "k", "placed": 4},
        "failure": {"error": "e", "outages": 1, "settings": 5},
        "recent": [6],
    }
    dialogues = [
        [*ordered, *answered, order("ready"), order("processing"), order("valid"), reply(chain)],
        [*ordered, authorization("pending", "tls-alpn-01"), reply({}), authorization("invalid", "http-01")],
        [directory, reply(problem, 429, "Tue, 01 Jan 2030 03:00:00 GMT")],
        [directory, reply({"suggestedWindow": window})],
        [json.dumps(record)],
    ]
    return ["\0".join(replies).encode() for replies in dialogues]


def table_of_clients():
    offer = {
        "versions": ["0303"],
        "suites": ["c02b", "cca9"],
        "groups": ["0017"],
        "signature_algorithms": ["0403"],
        "extensions": ["0000", "0010"],
        "protocols": ["h2", "%00"],
    }
    digests = dict.fromkeys(["host_entry", "leaning_entry", "hosts", "leanings", "certificates"], "1f")
    served = {
        "listener": "web",
        "user_agent": "curl/8",
        "handshakes": 2,
        "suite": "TLS_AES_128_GCM_SHA256",
        "failure": None,
        "client_certificates": {"good": 1, "none": 0, "bad": 1},
        "running": {"suite": "TLS_AES_128_GCM_SHA256", "client_auth": "optional"},
        "offer": offer,
        "rules": {**digests, "keys": [["P-256", "RSA"]]},
    }
    refused = {**served, "suite": None, "failure": "old_version"}
    return json.dumps(
        {"version": 1, "handshakes": 5, "tls_listeners": 1, "clients": [served, refused]}
    ).encode()


def main():
    folder = Path(sys.argv[1])
    chunks = b'Transfer-Encoding: chunked\r\n\r\n2;a="b"\r\nhi\r\n0\r\nSum: 1\r\n\r\n'
    seeds = {
        "hello": [hello(ssl.TLSVersion.TLSv1_2), hello(ssl.TLSVersion.TLSv1_3)],
        "records": [b"data\\ \x18\0\0\x01\x01\\ more" + bytes(range(16))],
        "ocsp": [write_material(folder)],
        "crl": revocation_lists(),
        "acme": acme_dialogues((folder / "site.pem").read_text()),
        "cipher_list": [
            b"ECDHE+AESGCM:!aNULL, -SHA1 +RSA @STRENGTH",
            b"[TLS_AES_128_GCM_SHA256|CHACHA20]:HIGH",
        ],
        "kernels": [bytes(range(256)) * 8],
        "http1_request": [
            b"POST /a/%2e./b;c%2f?d HTTP/1.1\r\nHost: a:1\r\nTE: trailers\r\n" + chunks,
            b"GET //A/%2562./x%5c%252e%252e;y/%u0063%c5%bf HTTP/1.0\r\n\r\n",
            b"PUT http://[::1]/a/b/../c HTTP/1.0\r\nContent-Length: 1\r\nConnection: keep-alive, x\r\n\r\nx",
            b"GET / HTTP/1.1\r\nHost: a\r\nConnection: upgrade\r\nUpgrade: websocket\r\n\r\n",
        ],
        "http1_response": [
            b"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 200 OK\r\n" + chunks,
            b"HTTP/1.0 404\nContent-Length: 1\nConnection: close\n\nx",
            b"\r\nHTTP/1.1  200\tO\x01K\r\nA : b\x7f\r\n\tc\r\nContent-Length: 1, 1\r\n\r\nx",
            b"HTTP/1.1 200 OK\r\nTransfer-Encoding: identity\r\nContent-Length: 1\r\n\r\nx",
            b"HTTP/1.1 200 OK\nTransfer-Encoding: identity, chunked\n\n 2 \nhi\n1\t\r\n!\n0\nSum : 1\n 2\n\n",
        ],
        "http2": [
            http2("POST", ("content-length", "4"), ("cookie", "a=1"), ("cookie", "b=2"), ("te", "trailers")),
            http2("CONNECT", (":protocol", "websocket")),
            http2("POST", ("name", " a\t"), ("cookie", "a=1 "), trailers=[("sum", "1 ")]),
            http2("PUT", ("content-length", "9"), trailers=None),
            http2_response(("name", " a "), ("other", "a\x01b")),
        ],
        "datagrams": datagrams(),
        "proxy_header": [
            b"PROXY TCP4 192.0.2.1 192.0.2.2 1 2\r\n",
            b"PROXY TCP6 ::1 2001:db8::1 1 2\r\n",
            b"\r\n\r\n\0\r\nQUIT\n\x21\x21\0\x24" + bytes(36),
        ],
        "configuration": [SMALLEST.encode(), RICH.encode(), SPLIT.encode()],
        "clients": [table_of_clients(), b"Mozilla/5.0 (a (b) \\)) curl/8"],
    }
    for target, inputs in seeds.items():
        (folder / "corpus" / target).mkdir(parents=True, exist_ok=True)
        for number, data in enumerate(inputs):
            (folder / "corpus" / target / f"seed-{number}").write_bytes(data)


if __name__ == "__main__":
    main()
