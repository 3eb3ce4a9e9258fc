"""The certificate that the server presents. A new one is swapped in only once it loads."""

import logging
import ssl
from pathlib import Path

from webhook.pki import CertificateError
from webhook.pki.folder import CERTIFICATE, KEY, read_certificate

log = logging.getLogger(__name__)


class ServingCertificate:
    def __init__(self, cert_dir: Path) -> None:
        self._certificate, self._key = cert_dir / CERTIFICATE, cert_dir / KEY
        self._tried = self._contents()
        self.context, self.expiry = self._load()

    def reload(self) -> None:
        """Loads the files if their content changed. A mounted Secret changes through a link, not in place."""
        contents = self._contents()
        if contents == self._tried:
            return
        self._tried = contents
        try:
            self.context, self.expiry = self._load()
        except CertificateError as error:
            log.warning("kept the old certificate", extra={"error": str(error)})
        else:
            log.info("loaded a new certificate")

    def _contents(self) -> tuple[bytes, bytes] | None:
        try:
            return self._certificate.read_bytes(), self._key.read_bytes()
        except OSError:
            return None

    def _load(self) -> tuple[ssl.SSLContext, float]:
        expiry = read_certificate(self._certificate).not_valid_after_utc.timestamp()
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.minimum_version = ssl.TLSVersion.TLSv1_2
        try:
            context.load_cert_chain(self._certificate, self._key, password="")  # never prompt for one
        except OSError as error:
            raise CertificateError(
                f"cannot use {self._key} with {CERTIFICATE}: {error.strerror}; "
                "it must be that certificate's key, readable, in PEM and with no password"
            ) from None
        return context, expiry
