"""What the replicas share through a Secret, and its next state at a given time.

A new CA first joins the bundle. It signs the server's certificate only once the API server has had time to
load that bundle, and the old CA leaves only once every replica has had time to load that certificate.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Self

from cryptography import x509

from webhook.pki.certificates import (
    BACKDATING,
    KeyPair,
    covers,
    hosts_of,
    is_due,
    new_authority,
    new_leaf,
    pem,
)
from webhook.pki.folder import CA, CA_KEY, CERTIFICATE, KEY

OVERLAP = timedelta(minutes=10)
_VERSION_KEY, _VERSION = "version", b"1"


@dataclass(frozen=True, slots=True)
class Keyring:
    authority: KeyPair
    leaf: KeyPair
    retired: tuple[x509.Certificate, ...] = ()

    @classmethod
    def new(cls, hosts: Collection[str], now: datetime) -> Self:
        authority = new_authority(now)
        return cls(authority, new_leaf(authority, hosts, now))

    @classmethod
    def from_data(cls, data: Mapping[str, bytes]) -> Self:
        """Reads a Secret's data. Raises ValueError for data in any other format."""
        if data.get(_VERSION_KEY) != _VERSION:
            raise ValueError(f"its key {_VERSION_KEY} is not {_VERSION.decode()}")
        try:
            authority = KeyPair.parse(data[CA], data[CA_KEY])
            leaf = KeyPair.parse(data[CERTIFICATE], data[KEY])
            return cls(authority, leaf, tuple(x509.load_pem_x509_certificates(data[CA])[1:]))
        except (KeyError, ValueError):
            raise ValueError("a certificate or key in it is missing or damaged") from None

    @property
    def bundle(self) -> bytes:
        return pem(self.authority.certificate, *self.retired)

    @property
    def files(self) -> dict[str, bytes]:
        """What a replica keeps on disk. The CA's key is not among it."""
        return {CA: self.bundle, KEY: self.leaf.key_pem, CERTIFICATE: pem(self.leaf.certificate)}

    @property
    def data(self) -> dict[str, bytes]:
        return {_VERSION_KEY: _VERSION, CA_KEY: self.authority.key_pem, **self.files}

    def with_new_authority(self, now: datetime) -> Self:
        retired = (self.authority.certificate, *self.retired)
        return replace(self, authority=new_authority(now), retired=retired)

    def advanced(self, hosts: Collection[str], now: datetime, trusted_for: timedelta) -> Self:
        """The keyring with whatever is due renewed, or this one if nothing is.

        `trusted_for` is how long the webhook configurations have carried this keyring's CAs.
        """
        ring = self
        if is_due(ring.authority.certificate, now):
            ring, trusted_for = ring.with_new_authority(now), timedelta()
        if ring._needs_leaf(hosts, now, trusted_for):
            leaf = new_leaf(ring.authority, {*hosts, *hosts_of(ring.leaf.certificate)}, now)
            ring = replace(ring, leaf=leaf)
        needed = tuple(old for old in ring.retired if ring._still_needs(old, now))
        return ring if needed == ring.retired else replace(ring, retired=needed)

    @property
    def _leaf_is_current(self) -> bool:
        return self.leaf.certificate.issuer == self.authority.certificate.subject

    def _needs_leaf(self, hosts: Collection[str], now: datetime, trusted_for: timedelta) -> bool:
        leaf = self.leaf.certificate
        if not covers(leaf, hosts):
            return True
        if self._leaf_is_current:
            return is_due(leaf, now)
        return trusted_for >= min(OVERLAP, leaf.not_valid_after_utc - now)

    def _still_needs(self, retired: x509.Certificate, now: datetime) -> bool:
        issued = self.leaf.certificate.not_valid_before_utc + BACKDATING
        return retired.not_valid_after_utc > now and (not self._leaf_is_current or now - issued < OVERLAP)
