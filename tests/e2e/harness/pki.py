"""Certificate authorities and the certificates that they issue."""

import functools
import ipaddress
import itertools
import tempfile
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

KEY_TYPES = {
    "ecdsa": lambda: ec.generate_private_key(ec.SECP256R1()),
    "p384": lambda: ec.generate_private_key(ec.SECP384R1()),
    "ed25519": ed25519.Ed25519PrivateKey.generate,
    "rsa": lambda: rsa.generate_private_key(65537, 2048),
}
DEFAULT_NAMES = ("localhost", "example.test", "*.example.test", "127.0.0.1", "::1")


@dataclass
class Identity:
    """A certificate and its key. The file `cert` holds the chain without the root."""

    cert: Path
    key: Path
    certificate: x509.Certificate
    private_key: object

    @property
    def config(self):
        """An entry for `tls.certificates`."""
        return {"cert": str(self.cert), "key": str(self.key)}


class Authority:
    """A root, or with `parent` an intermediate. Its files are `cert` and `key`."""

    def __init__(self, folder, name="twostep test CA", parent=None, key_type="ecdsa", days=(-1, 365)):
        self.folder = Path(tempfile.mkdtemp(prefix="ca-", dir=folder))
        self.private_key = KEY_TYPES[key_type]()
        self._list_numbers = itertools.count(255)
        self.name = _name(name)
        builder = _builder(self.name, self.private_key, days)
        builder = builder.add_extension(x509.BasicConstraints(ca=True, path_length=None), critical=True)
        self.certificate = (parent or self)._sign(builder)
        self.cert = self.folder / "ca.pem"
        self.cert.write_bytes(_pem(self.certificate))
        self.key = self.folder / "ca.key"
        _write_key(self.key, self.private_key)
        self._intermediates = _pem(self.certificate) + parent._intermediates if parent else b""

    @functools.cached_property
    def default(self):
        """The ECDSA identity for DEFAULT_NAMES that servers get unless a test says otherwise."""
        return self.issue()

    def issue(self, *names, key_type="ecdsa", client=False, days=(-1, 90), extensions=(), subject=None):
        """A new identity for host names or addresses, valid from `days[0]` to `days[1]` days from now.

        With a `subject`, written as in RFC 4514, it has no alternative names.
        """
        names = names or DEFAULT_NAMES
        key = KEY_TYPES[key_type]()
        builder = _builder(
            x509.Name.from_rfc4514_string(subject) if subject else _name(names[0][:64]), key, days
        )
        usage = ExtendedKeyUsageOID.CLIENT_AUTH if client else ExtendedKeyUsageOID.SERVER_AUTH
        alternative_names = [] if subject else [x509.SubjectAlternativeName(map(_general_name, names))]
        for extension in (*alternative_names, x509.ExtendedKeyUsage([usage]), *extensions):
            builder = builder.add_extension(extension, critical=False)
        certificate = self._sign(builder)

        folder = Path(tempfile.mkdtemp(dir=self.folder))
        identity = Identity(folder / "cert.pem", folder / "key.pem", certificate, key)
        identity.cert.write_bytes(_pem(certificate) + self._intermediates)
        _write_key(identity.key, key)
        return identity

    def revoke(self, *revoked, days=(-1, 7), critical=()):
        """The next revocation list, in PEM, of these identities, authorities or serial numbers."""
        start, end = _dates(days)
        serials = (each if isinstance(each, int) else each.certificate.serial_number for each in revoked)
        entries = [x509.RevokedCertificateBuilder(serial, start).build() for serial in serials]
        builder = x509.CertificateRevocationListBuilder(revoked_certificates=entries)
        builder = builder.add_extension(x509.CRLNumber(next(self._list_numbers)), critical=False)
        key_id = x509.AuthorityKeyIdentifier.from_issuer_public_key(self.private_key.public_key())
        builder = builder.add_extension(key_id, critical=False)
        for extension in critical:
            builder = builder.add_extension(extension, critical=True)
        return _pem(self._sign(builder.last_update(start).next_update(end)))

    def _sign(self, builder):
        digest = None if isinstance(self.private_key, ed25519.Ed25519PrivateKey) else hashes.SHA256()
        return builder.issuer_name(self.name).sign(self.private_key, digest)


def _dates(days):
    return (datetime.now(UTC) + timedelta(days=offset) for offset in days)


def _builder(subject, key, days):
    start, end = _dates(days)
    builder = x509.CertificateBuilder().subject_name(subject).public_key(key.public_key())
    return builder.serial_number(x509.random_serial_number()).not_valid_before(start).not_valid_after(end)


def _name(common_name):
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, common_name)])


def _general_name(name):
    try:
        return x509.IPAddress(ipaddress.ip_address(name))
    except ValueError:
        return x509.DNSName(name)


def _pem(certificate):
    return certificate.public_bytes(serialization.Encoding.PEM)


def _write_key(path, key):
    path.touch(0o600)
    path.write_bytes(
        key.private_bytes(
            serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        )
    )
