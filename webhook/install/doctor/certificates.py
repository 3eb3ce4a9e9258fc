"""Checks the server's certificate, and the CAs that the API server trusts for it."""

import base64
import ssl
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from urllib.parse import urlsplit

from cryptography import x509
from cryptography.exceptions import InvalidSignature

from webhook.install.doctor.finding import CheckContext, Finding
from webhook.install.in_cluster import certificate_secret
from webhook.model import names
from webhook.model.resource import SECRETS

_NOTICE = timedelta(days=30)
_CONNECT_SECONDS = 3


def check_expiry(context: CheckContext) -> Iterator[Finding]:
    now = datetime.fromtimestamp(context.now, UTC)
    newest = [
        max(bundle, key=lambda authority: authority.not_valid_after_utc)
        for bundle in _bundles(context)
        if bundle
    ]
    for what, certificates in (
        ("the CA in caBundle", newest),
        ("the server's certificate", _served(context)[:1]),
    ):
        overdue = (certificate for certificate in certificates if is_near_its_end(certificate, now))
        if ends := [certificate.not_valid_after_utc for certificate in overdue]:
            verb = "ends" if min(ends) > now else "ended"
            yield Finding(
                "certificate-expiring",
                f"{what} {verb} at {min(ends):%Y-%m-%d %H:%M} UTC",
                "renew it; if the server or cert-manager should have, its log says why it did not",
            )


def is_near_its_end(certificate: x509.Certificate, now: datetime) -> bool:
    """Whether a certificate's renewal is overdue. It is due when a third of the life is left."""
    end = certificate.not_valid_after_utc
    return end - now < min(_NOTICE, (end - certificate.not_valid_before_utc) / 4)


def is_distrusted(context: CheckContext) -> bool:
    """Whether some caBundle lacks the server's CA. The API server does not say so if a webhook fails open."""
    served = _served(context)
    return bool(served) and not all(
        any(_is_issuer(authority, certificate) for authority in bundle for certificate in served)
        for bundle in _bundles(context)
    )


def _is_issuer(authority: x509.Certificate, certificate: x509.Certificate) -> bool:
    try:
        certificate.verify_directly_issued_by(authority)
    except (InvalidSignature, TypeError, ValueError):
        return authority == certificate
    return True


def _bundles(context: CheckContext) -> list[list[x509.Certificate]]:
    encoded = {webhook["clientConfig"].get("caBundle", "") for webhook in context.webhooks}
    return [_parsed(base64.b64decode(bundle)) for bundle in encoded]


def _served(context: CheckContext) -> list[x509.Certificate]:
    """The server's certificate chain, with the leaf first, or [] if it cannot be read from here."""
    if not context.webhooks:
        return []
    if url := context.webhooks[0]["clientConfig"].get("url"):
        parts = urlsplit(url)
        try:
            address = parts.hostname, parts.port or 443
            return _parsed(ssl.get_server_certificate(address, timeout=_CONNECT_SECONDS).encode())
        except OSError:
            return []
    name = certificate_secret(context.client)
    secret = context.client.get(SECRETS, name, names.NAMESPACE) if name else None
    return _parsed(base64.b64decode((secret or {}).get("data", {}).get("tls.crt", "")))


def _parsed(pem: bytes) -> list[x509.Certificate]:
    try:
        return x509.load_pem_x509_certificates(pem)
    except ValueError:
        return []
