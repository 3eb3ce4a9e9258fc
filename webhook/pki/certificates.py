"""Makes a CA and the server's certificate. Whether one is due is a function of it and a time."""

import ipaddress
import secrets
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Self

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from webhook.model.errors import quote

CA_LIFE = timedelta(days=3650)
LEAF_LIFE = timedelta(days=365)
# Certificates start this much in the past, for an API server whose clock is behind.
BACKDATING = timedelta(hours=1)
_CA_NAME = "podplacer CA"


class CertificateError(OSError):
    """A certificate or key cannot be read, written or made. The message says what to do."""


@dataclass(frozen=True, slots=True)
class KeyPair:
    certificate: x509.Certificate
    key: ec.EllipticCurvePrivateKey

    @classmethod
    def parse(cls, certificate_pem: bytes, key_pem: bytes) -> Self:
        """Reads the first certificate and its key from PEM. Raises ValueError for anything else."""
        certificate = x509.load_pem_x509_certificate(certificate_pem)
        try:
            key = serialization.load_pem_private_key(key_pem, None)
        except (TypeError, UnsupportedAlgorithm) as error:
            raise ValueError(str(error)) from None
        if not isinstance(key, ec.EllipticCurvePrivateKey) or key.public_key() != certificate.public_key():
            raise ValueError("the key is not the certificate's")
        return cls(certificate, key)

    @property
    def key_pem(self) -> bytes:
        return self.key.private_bytes(
            serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        )


def pem(*certificates: x509.Certificate) -> bytes:
    return b"".join(certificate.public_bytes(serialization.Encoding.PEM) for certificate in certificates)


def new_authority(now: datetime) -> KeyPair:
    key = ec.generate_private_key(ec.SECP256R1())
    name = _name(f"{_CA_NAME} {secrets.token_hex(8)}")
    signs_certificates = x509.KeyUsage(False, False, False, False, False, True, True, False, False)
    builder = (
        _builder(name, name, key, now, now + CA_LIFE)
        .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
        .add_extension(signs_certificates, critical=True)
    )
    return KeyPair(builder.sign(key, hashes.SHA256()), key)


def new_leaf(authority: KeyPair, hosts: Iterable[str], now: datetime) -> KeyPair:
    key = ec.generate_private_key(ec.SECP256R1())
    end = min(now + LEAF_LIFE, authority.certificate.not_valid_after_utc)
    issuer = x509.AuthorityKeyIdentifier.from_issuer_public_key(authority.key.public_key())
    builder = (
        _builder(_name("podplacer"), authority.certificate.subject, key, now, end)
        .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
        .add_extension(x509.SubjectAlternativeName(map(_address, sorted(set(hosts)))), critical=False)
        .add_extension(issuer, critical=False)
    )
    return KeyPair(builder.sign(authority.key, hashes.SHA256()), key)


def is_due(certificate: x509.Certificate, now: datetime) -> bool:
    """Whether less than a third of the certificate's life is left."""
    end = certificate.not_valid_after_utc
    return end - now < (end - certificate.not_valid_before_utc) / 3


def is_ours(certificate: x509.Certificate) -> bool:
    return certificate.issuer.rfc4514_string().startswith(f"CN={_CA_NAME} ")


def hosts_of(certificate: x509.Certificate) -> set[str]:
    return {
        str(name.value)
        for extension in certificate.extensions
        if isinstance(extension.value, x509.SubjectAlternativeName)
        for name in extension.value
    }


def covers(certificate: x509.Certificate, hosts: Iterable[str]) -> bool:
    return {str(_address(host).value) for host in hosts} <= hosts_of(certificate)


def _address(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        pass
    try:
        return x509.DNSName(host.encode("idna").decode().lower())
    except ValueError:
        raise CertificateError(f"{quote(host)} is neither a host name nor an IP address") from None


def _name(common_name: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, common_name)])


def _builder(
    subject: x509.Name, issuer: x509.Name, key: ec.EllipticCurvePrivateKey, start: datetime, end: datetime
) -> x509.CertificateBuilder:
    return x509.CertificateBuilder(
        issuer, subject, key.public_key(), x509.random_serial_number(), start - BACKDATING, end
    ).add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
