"""Pebble, the test authority of Let's Encrypt, behind a relay that records requests and can interfere.

authority = pebble()
proxy = twostep(authority.config("a.test"))
certificate = authority.wait_until_served(proxy, "a.test")
assert authority.count("new_order") == 1
"""

import base64
import contextlib
import json
import os
import re
import socket
import ssl
import subprocess
import threading
import time
from datetime import UTC, datetime
from urllib.parse import parse_qs, urlsplit

from cryptography import x509

from . import names
from .backends import Backend, reply
from .connection import TlsConnection, client_context, request, response, server_context
from .support import PATIENCE, build_go, free_port, is_refused, wait_until

# By the first segment of Pebble's paths.
STEPS = {
    "dir": "directory",
    "nonce-plz": "nonce",
    "sign-me-up": "new_account",
    "my-account": "account",
    "order-plz": "new_order",
    "authZ": "authorization",
    "chalZ": "challenge",
    "finalize-order": "finalize",
    "my-order": "order",
    "certZ": "certificate",
    "draft-ietf-acme-ari-03": "renewal_info",
}
SIGNED_STEPS = ["new_account", "new_order", "authorization", "challenge", "finalize", "order", "certificate"]
DAY = 86400


def base64url(data):
    return base64.urlsafe_b64encode(data).rstrip(b"=").decode()


def problem(kind, detail, status=400, headers=None):
    """An error reply, as in RFC 8555 §6.7."""
    body = json.dumps({"type": f"urn:ietf:params:acme:error:{kind}", "detail": detail, "status": status})
    return response(body.encode(), status, {"Content-Type": "application/problem+json"} | (headers or {}))


def window(start, end, retry_after=DAY):
    """A reply that suggests renewal between those Unix times, as in RFC 9773 §4.2."""
    start, end = (datetime.fromtimestamp(moment, UTC).isoformat() for moment in (start, end))
    body = json.dumps({"suggestedWindow": {"start": start, "end": end}}).encode()
    return response(body, headers={"Content-Type": "application/json", "Retry-After": retry_after})


def renew_now(_):
    return window(time.time() - 7200, time.time() - 3600)


class Call:
    """One request to the authority. `payload` is that of its JWS, and `reply` is Pebble's, if it saw it."""

    def __init__(self, message, connect):
        self.time = time.time()
        self.request = message
        self.step = STEPS.get(message.target.split("/")[1], message.target)
        encoded = json.loads(message.body)["payload"] if message.body else ""
        self.payload = json.loads(base64.urlsafe_b64decode(encoded + "==")) if encoded else None
        self.reply = None
        self._connect = connect

    def __repr__(self):
        status = self.reply.status if self.reply else "not passed on"
        return f"{self.time % 1000:.2f} {self.step} {self.request.target}: {status}"

    def forward(self, edit=None, headers=None):
        """Pebble's reply as bytes, after `edit` has changed its JSON in place, and with these `headers`."""
        sent = self.request
        with self._connect() as connection:
            # Pebble builds its URLs from Host, so they all lead back to the relay.
            connection.send(request(sent.target, sent.method, _fields(sent), sent.body, sent["Host"]))
            self.reply = connection.read_response(sent.method)
        body = self.reply.body
        if edit:
            document = json.loads(body)
            edit(document)
            body = json.dumps(document).encode()
        status = self.reply.status
        return response(None if status == 204 else body, status, _fields(self.reply) | (headers or {}))


class Hold:
    """Keeps a request waiting until `release`: before Pebble has seen it, or with `acted` after."""

    def __init__(self, acted, answer):
        self._acted = acted
        self._answer = answer
        self._reached = threading.Event()
        self._released = threading.Event()
        self._dropped = False

    def __call__(self, call):
        answer = self._answer(call) if self._acted else None
        self._reached.set()
        self._released.wait()
        return None if self._dropped else answer or self._answer(call)

    def wait(self):
        assert self._reached.wait(PATIENCE), "the request to hold never came"

    def release(self):
        self._released.set()

    def drop(self):
        """Closes the connection instead."""
        self._dropped = True
        self.release()


class Pebble:
    """An authority at the URL `directory`, whose certificates lead to the file `root`.

    Every name resolves to 127.0.0.1, where it validates on `tls_port` and `http_port`. `profiles` maps names
    to lifetimes in seconds; an order that names none gets any of them. `external_accounts` maps ids to keys,
    and makes one required. `bad_nonces` is the percentage of good ones that it rejects, and it refuses to
    issue for the names in `blocked`. With `reuse`, an account need not validate a name twice.
    """

    def __init__(
        self, folder, ca, profiles=None, external_accounts=None, bad_nonces=0, blocked=(), reuse=False
    ):
        self.root = folder / "root.pem"
        self.storage = folder / "acme-state"  # For twostep, which creates it.
        self.calls = []
        self.tls_port, self.http_port = free_port(), free_port()
        self._relay_port, self._port, self._management_port = free_port(), free_port(), free_port()
        self.directory = f"https://127.0.0.1:{self._relay_port}/dir"
        self._folder = folder
        self._ca = ca
        self._context = client_context(ca.cert)
        self._handlers = {}
        self._holds = []
        self._lock = threading.Lock()
        self._process = self._relay = None
        self._names = Backend(_resolve_to_loopback)
        self._environment = {
            "PEBBLE_VA_NOSLEEP": "1",
            "PEBBLE_WFE_NONCEREJECT": str(bad_nonces),
            "PEBBLE_AUTHZREUSE": "100" if reuse else "0",
        }
        settings = {
            "listenAddress": f"127.0.0.1:{self._port}",
            "managementListenAddress": f"127.0.0.1:{self._management_port}",
            "certificate": str(ca.default.cert),
            "privateKey": str(ca.default.key),
            "tlsPort": self.tls_port,
            "httpPort": self.http_port,
            "keyAlgorithm": "ecdsa",
            "domainBlocklist": list(blocked),
            "externalAccountBindingRequired": bool(external_accounts),
            "externalAccountMACKeys": {kid: base64url(key) for kid, key in (external_accounts or {}).items()},
            "profiles": {
                name: {"description": name, "validityPeriod": lifetime}
                for name, lifetime in (profiles or {"default": 90 * DAY}).items()
            },
        }
        (folder / "pebble.json").write_text(json.dumps({"pebble": settings}))

    def start(self):
        self._launch()
        self.come_up()
        return self

    def stop(self):
        for hold in self._holds:
            hold.drop()
        self._names.stop()
        errors = self._relay.errors if self._relay else []
        self.go_down()
        self._kill()
        if errors:
            raise errors[0]

    def go_down(self):
        """Refuses connections until `come_up`, and forgets nothing."""
        if self._relay:
            self._relay.stop()

    def come_up(self):
        self._relay = Backend(self._serve, self._relay_port, tls=server_context(self._ca.default))

    def forget_everything(self):
        """Restarts Pebble, which keeps accounts and orders only in memory. `root` gains its new root."""
        self._kill()
        self._launch()

    def acme(self, *names, **settings):
        """A value for `tls.acme`."""
        usual = {"accept_terms": True, "directory": self.directory, "ca": self._ca.cert}
        return usual | {"names": list(names) or None, "storage": self.storage} | settings

    def config(self, *names, challenges=("tls-alpn-01", "http-01"), **settings):
        """A Twostep's configuration, with no certificate file and listeners where `challenges` arrive.

        The TLS listener is always there, but without "tls-alpn-01" it is on a port that Pebble does not try.
        """
        listeners = [{"upstream": "app"}]
        if "tls-alpn-01" in challenges:
            listeners[0]["address"] = f"127.0.0.1:{self.tls_port}"
        if "http-01" in challenges:
            listeners.append({"address": f"127.0.0.1:{self.http_port}", "mode": "redirect"})
        return {"listeners": listeners, "tls": {"certificates": None, "acme": self.acme(*names, **settings)}}

    def served(self, proxy, name, **options):
        """The certificate that `proxy` has for `name`, which must lead to `root`, or None."""
        try:
            with proxy.connect(sni=name, **{"ca": self.root} | options) as connection:
                return x509.load_der_x509_certificate(connection.tls.getpeercert(binary_form=True))
        except ssl.SSLCertVerificationError:
            raise
        except (ssl.SSLError, ConnectionError):
            return None

    def wait_until_served(self, proxy, name, replacing=None, **options):
        """Waits for a certificate other than `replacing`, and returns it."""
        __tracebackhide__ = True

        def new():
            certificate = self.served(proxy, name, **options)
            return certificate != replacing and certificate

        return wait_until(new, f"a new certificate for {name}")

    def stored(self, path):
        """That path in the folder where twostep keeps what it has from this authority."""
        [folder] = (entry for entry in self.storage.iterdir() if entry.is_dir())
        return folder / path

    def plant(self, name, identity):
        """Makes `identity` the stored certificate for `name`. That gives it an age without waiting."""
        self.stored(f"certificates/{name}.pem").write_bytes(
            identity.cert.read_bytes() + identity.key.read_bytes()
        )

    def intercept(self, step, answer, times=None):
        """Answers that step, or with "*" any, the next `times` times or until `restore`.

        `answer` is bytes, None to close the connection, or a function from the Call to either.
        """
        with self._lock:
            self._handlers[step] = [answer, times]

    def restore(self, step):
        with self._lock:
            self._handlers.pop(step, None)

    def hold(self, step, acted=False, times=1, answer=Call.forward):
        """A Hold on the next requests of that step, which `answer` gets in the end."""
        self._holds.append(hold := Hold(acted, answer))
        self.intercept(step, hold, times)
        return hold

    def offer_only(self, *kinds):
        """Hides every other type of challenge."""

        def edit(authorization):
            authorization["challenges"] = [
                each for each in authorization["challenges"] if each["type"] in kinds
            ]

        self.intercept("authorization", lambda call: call.forward(edit))

    def hold_renewal(self):
        """A Hold whose release tells the next certificate's owner to renew it at once."""
        return self.hold("renewal_info", answer=renew_now)

    def seen(self, step):
        """The Calls of that step so far, whoever answered them."""
        return [call for call in self.calls if call.step == step]

    def count(self, step):
        return len(self.seen(step))

    def wait_for(self, step, count=1):
        __tracebackhide__ = True
        wait_until(lambda: self.count(step) >= count, f"request {count} for {step}")
        return self.seen(step)

    @property
    def log(self):
        return (self._folder / "pebble.log").read_text()

    @property
    def accounts(self):
        """How many Pebble has created."""
        return len(re.findall(r"There are now \d+ accounts", self.log))

    @property
    def ordered(self):
        """The names of each order that was asked for, joined by commas."""
        orders = (call.payload["identifiers"] for call in self.seen("new_order"))
        return [",".join(identifier["value"] for identifier in order) for order in orders]

    @property
    def issued(self):
        """The serial numbers of the certificates that Pebble has signed, fetched or not."""
        return [int(serial, 16) for serial in re.findall(r"Issued certificate serial (\w+)", self.log)]

    @property
    def challenges(self):
        """The types of the challenges that Pebble was told to validate, in order."""
        accepted = [call.reply for call in self.seen("challenge") if call.payload is not None and call.reply]
        return [json.loads(answer.body)["type"] for answer in accepted if answer.status == 200]

    def _launch(self):
        program = build_go("pebble", "github.com/letsencrypt/pebble/v2/cmd/pebble")
        with (self._folder / "pebble.log").open("ab") as log:
            self._process = subprocess.Popen(
                [program, "-strict", "-config", "pebble.json", "-dnsserver", self._names.address],
                cwd=self._folder,
                env=os.environ | self._environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )

        def listens():
            assert self._process.poll() is None, self.log
            return not is_refused(self._port) and not is_refused(self._management_port)

        wait_until(listens, "Pebble to listen")
        with self._connect(self._management_port) as connection, self.root.open("ab") as roots:
            roots.write(connection.fetch("/roots/0").body)

    def _kill(self):
        if self._process:
            self._process.kill()
            self._process.wait()

    def _connect(self, port=None):
        sock = socket.create_connection(("127.0.0.1", port or self._port), PATIENCE)
        return TlsConnection(sock, self._context, "localhost")

    def _serve(self, connection):
        while True:
            call = Call(connection.read_request(), self._connect)
            answer = self._choose_answer(call)
            if (data := answer(call) if callable(answer) else answer) is None:
                return
            connection.send(data)
            if (call.request["Connection"] or "").lower() == "close":
                with contextlib.suppress(OSError):
                    connection.half_close()
                return

    def _choose_answer(self, call):
        with self._lock:
            self.calls.append(call)
            step = call.step if call.step in self._handlers else "*"
            if step not in self._handlers:
                return Call.forward
            answer, times = self._handlers.pop(step)
            if times != 1:
                self._handlers[step] = [answer, times and times - 1]
            return answer


class Ask:
    """The operator's server at `url`. It approves the names in `approved`, and lists all in `questions`.

    `answer`, if set, decides instead: bytes, or a function from the name to bytes.
    """

    def __init__(self, backend):
        self.approved = set()
        self.questions = []
        self.answer = None
        self.server = backend(reply(self._decide))
        self.url = f"http://{self.server.address}/allowed"

    def _decide(self, message):
        [name] = parse_qs(urlsplit(message.target).query)["domain"]
        self.questions.append(name)
        if self.answer:
            return self.answer(name) if callable(self.answer) else self.answer
        return response(status=200 if name in self.approved else 403)


def _fields(message):
    framing = ("connection", "content-length", "transfer-encoding")
    return {name.title(): value for name, value in message.headers if name.lower() not in framing}


def _resolve_to_loopback(connection):
    """DNS over TCP, which is all that Pebble speaks."""
    query = connection.read_exactly(int.from_bytes(connection.read_exactly(2)))
    found = names.answer(query, ["127.0.0.1"])
    connection.send(len(found).to_bytes(2) + found)
