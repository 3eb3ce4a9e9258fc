"""Whether a controller holds the Lease, as seen from outside."""

import time
from datetime import datetime

from webhook.model.base import Value

_DEFAULT_DURATION = 15


class _LeaseSpec(Value, frozen=True):
    holder_identity: str = ""
    lease_duration_seconds: int = _DEFAULT_DURATION
    renew_time: datetime | None = None


class Lease(Value, frozen=True):
    spec: _LeaseSpec = _LeaseSpec()


class Leadership:
    """Follows the controller's Lease, as the sink of a watch on it."""

    def __init__(self) -> None:
        self._spec = _LeaseSpec()
        self._renewed = 0.0

    def put(self, lease: Lease) -> None:
        if lease.spec != self._spec:
            self._spec, self._renewed = lease.spec, time.monotonic()

    def delete(self, _: Lease) -> None:
        self._spec = _LeaseSpec()

    def listed(self, uids: set[str]) -> None:
        if not uids:
            self._spec = _LeaseSpec()

    def is_vacant(self) -> bool:
        """Whether no controller holds the Lease, by our own clock, since the holder's may differ."""
        spec = self._spec
        return not spec.holder_identity or time.monotonic() - self._renewed > spec.lease_duration_seconds

    def trust_the_holders_clock(self) -> None:
        """Goes by the Lease's own renewal time, for a single read that sees no renewal."""
        renewed = self._spec.renew_time
        self._renewed = time.monotonic() - (time.time() - (renewed.timestamp() if renewed else 0))
