"""Certificates: making them, keeping them in a folder, and deciding when to replace them."""

from webhook.pki.certificates import CertificateError
from webhook.pki.folder import ca_bundle, ensure_certificates

__all__ = ["CertificateError", "ca_bundle", "ensure_certificates"]
