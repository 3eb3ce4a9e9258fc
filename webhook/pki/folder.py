"""The folder that `--cert-dir` names."""

import contextlib
import fcntl
import os
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from datetime import UTC, datetime
from pathlib import Path

from cryptography import x509

from webhook.pki.certificates import (
    CertificateError,
    KeyPair,
    covers,
    hosts_of,
    is_due,
    is_ours,
    new_authority,
    new_leaf,
    pem,
)

CERTIFICATE, KEY, CA, CA_KEY = "tls.crt", "tls.key", "ca.crt", "ca.key"
LOOPBACK = ("localhost", "127.0.0.1", "::1")


def ensure_certificates(cert_dir: Path, hosts: Iterable[str]) -> None:
    """Fills an empty folder, and leaves alone one that someone else filled.

    The CA's key stays in the folder, so that a later call can add a host or renew under the same CA.
    """
    with _locked(cert_dir):
        present = {name for name in (CERTIFICATE, KEY, CA, CA_KEY) if (cert_dir / name).exists()}
        now = datetime.now(UTC)
        if not present:
            authority = new_authority(now)
            _write(cert_dir, {CA_KEY: authority.key_pem, CA: pem(authority.certificate)})
            _renew(cert_dir, authority, {*hosts, *LOOPBACK}, now)
        elif {CA, CA_KEY} <= present and is_ours(read_certificate(cert_dir / CA)):
            _renew(cert_dir, _authority(cert_dir, now), {*hosts, *LOOPBACK}, now)
        elif missing := sorted({CERTIFICATE, KEY} - present):
            raise CertificateError(
                f"{cert_dir} lacks {' and '.join(missing)}; complete it, or give an empty folder to have "
                "certificates made"
            )


def ca_bundle(cert_dir: Path) -> bytes:
    """The PEM certificates that a client of the server must trust."""
    return pem(*_read_certificates(cert_dir / CA))


def read_certificate(path: Path) -> x509.Certificate:
    return _read_certificates(path)[0]


def write_files(cert_dir: Path, files: Mapping[str, bytes]) -> None:
    """Replaces each file that differs, in one step."""
    with _locked(cert_dir):
        _write(cert_dir, files)


def _read_certificates(path: Path) -> list[x509.Certificate]:
    try:
        return x509.load_pem_x509_certificates(path.read_bytes())
    except OSError as error:
        raise CertificateError(f"cannot read {path}: {error.strerror}") from None
    except ValueError:
        raise CertificateError(f"{path} is not a PEM certificate; replace it, or empty the folder") from None


def _authority(cert_dir: Path, now: datetime) -> KeyPair:
    again = "empty the folder, and run `podplacer register` again"
    try:
        authority = KeyPair.parse((cert_dir / CA).read_bytes(), (cert_dir / CA_KEY).read_bytes())
    except ValueError:
        raise CertificateError(f"{cert_dir / CA_KEY} is not the key of {CA}; {again}") from None
    if authority.certificate.not_valid_after_utc <= now:
        raise CertificateError(f"{cert_dir / CA} has expired; {again}")
    return authority


def _renew(cert_dir: Path, authority: KeyPair, hosts: set[str], now: datetime) -> None:
    if (cert_dir / CERTIFICATE).exists() and (cert_dir / KEY).exists():
        current = read_certificate(cert_dir / CERTIFICATE)
        if not is_ours(current) or (covers(current, hosts) and not is_due(current, now)):
            return
        hosts |= hosts_of(current)
    leaf = new_leaf(authority, hosts, now)
    _write(cert_dir, {KEY: leaf.key_pem, CERTIFICATE: pem(leaf.certificate)})


def _write(cert_dir: Path, files: Mapping[str, bytes]) -> None:
    for name, content in files.items():
        path = cert_dir / name
        if not path.exists() or path.read_bytes() != content:
            with tempfile.NamedTemporaryFile(dir=cert_dir, prefix=f".{name}.", delete=False) as file:
                file.write(content)
                os.fchmod(file.fileno(), 0o600 if name.endswith(".key") else 0o644)
            Path(file.name).replace(path)


@contextlib.contextmanager
def _locked(cert_dir: Path) -> Iterator[None]:
    """Locks the folder, since `register` and `serve` may start at the same moment."""
    try:
        cert_dir.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(cert_dir, os.O_RDONLY)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            yield
        finally:
            os.close(descriptor)
    except CertificateError:
        raise
    except OSError as error:
        raise CertificateError(
            f"cannot keep certificates in {cert_dir}: {error.strerror}; give a writable folder"
        ) from None
