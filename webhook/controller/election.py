"""One active controller, by a Lease. Its count of transitions is the leader's epoch."""

import logging
import socket
import threading
import time
import uuid
from collections.abc import Callable
from datetime import UTC, datetime

from webhook.cluster.client import Client
from webhook.cluster.errors import ApiError, ClusterError
from webhook.model import names
from webhook.model.decode import Json
from webhook.model.resource import LEASES

log = logging.getLogger(__name__)

LEASE_SECONDS = 15
_RENEW_EVERY, _POLL_EVERY, _TIMEOUT = 2.0, 0.5, 4.0
# Writes stop well before anyone else may lead.
_MAY_WRITE_FOR = 10.0
# A renewal is a compare-and-swap, so one that succeeds late proves that nobody else led meanwhile.
# That lets a leader sit out a restart of the API server.
_GIVE_UP_AFTER = 30.0


class Election:
    def __init__(self, client: Client) -> None:
        self.identity = f"{socket.gethostname()}_{uuid.uuid4().hex[:8]}"
        self.epoch = 0
        self._client = client
        self._lease: Json | None = None  # as we last wrote it
        self._renewed = 0.0
        self._prompt = threading.Event()
        self._writing = threading.Lock()

    @property
    def may_write(self) -> bool:
        return self._lease is not None and time.monotonic() - self._renewed < _MAY_WRITE_FOR

    def campaign(self, stop: threading.Event) -> bool:
        """Blocks until we lead, or are stopped."""
        seen, seen_at, complaint = None, 0.0, ""
        while not stop.is_set():
            try:
                lease = self._get()
                spec = (lease or {}).get("spec") or {}
                if spec != seen:  # by our own clock, because the holder's may differ
                    seen, seen_at = spec, time.monotonic()
                is_over = time.monotonic() - seen_at > spec.get("leaseDurationSeconds", LEASE_SECONDS)
                if spec.get("holderIdentity") in (None, "", self.identity) or is_over:
                    self._acquire(lease)
                    return True
            except ClusterError as error:
                if str(error) != complaint and not (isinstance(error, ApiError) and error.status == 409):
                    complaint = str(error)
                    log.warning("cannot take the Lease", extra={"error": complaint})
            stop.wait(_POLL_EVERY)
        return False

    def keep(self, on_lost: Callable[[str], None]) -> None:
        """Renews until the Lease is lost or given up. For a thread of its own."""
        pause = _RENEW_EVERY
        while True:
            self._prompt.wait(pause)
            self._prompt.clear()
            with self._writing:
                if self._lease is None:
                    return
                try:
                    reason, pause = self._renew(self._lease), _RENEW_EVERY
                except ClusterError as error:
                    is_too_late = time.monotonic() - self._renewed > _GIVE_UP_AFTER
                    reason, pause = f"cannot renew the Lease: {error}" if is_too_late else "", _POLL_EVERY
                if reason:
                    self._lease = None
                    on_lost(reason)
            time.sleep(0.1)  # however often we are prompted

    def check_now(self) -> None:
        """A pod shows a later epoch. Anyone can write that, so the Lease decides."""
        self._prompt.set()

    def resign(self) -> None:
        """Lets a standby take over at once."""
        with self._writing:
            lease, self._lease = self._lease, None
            try:
                if lease:
                    vacant = lease | {"spec": lease["spec"] | {"holderIdentity": ""}}
                    self._client.replace(LEASES, vacant, timeout=_TIMEOUT)
            except ClusterError as error:
                log.warning("cannot give up the Lease; it will expire", extra={"error": str(error)})

    def _get(self) -> Json | None:
        return self._client.get(LEASES, names.LEASE, names.NAMESPACE, timeout=_TIMEOUT)

    def _acquire(self, lease: Json | None) -> None:
        started = time.monotonic()
        self.epoch = (lease.get("spec") or {}).get("leaseTransitions", 0) + 1 if lease else 0
        spec = {
            "holderIdentity": self.identity,
            "leaseDurationSeconds": LEASE_SECONDS,
            "leaseTransitions": self.epoch,
            "acquireTime": _timestamp(),
            "renewTime": _timestamp(),
        }
        if lease:
            self._lease = self._client.replace(LEASES, lease | {"spec": spec}, timeout=_TIMEOUT)
        else:
            metadata = {"name": names.LEASE, "namespace": names.NAMESPACE}
            body = {"apiVersion": LEASES.api_version, "kind": LEASES.kind, "metadata": metadata, "spec": spec}
            self._lease = self._client.create(LEASES, body)
        self._renewed = started

    def _renew(self, lease: Json) -> str:
        """Why we no longer lead, or nothing."""
        started = time.monotonic()
        try:
            renewed = lease | {"spec": lease["spec"] | {"renewTime": _timestamp()}}
            self._lease, self._renewed = self._client.replace(LEASES, renewed, timeout=_TIMEOUT), started
        except ApiError as error:
            if error.status not in (404, 409):
                raise
            current = self._get()
            spec = (current or {}).get("spec") or {}
            if (spec.get("holderIdentity"), spec.get("leaseTransitions", 0)) != (self.identity, self.epoch):
                return f"the Lease is now held by {spec.get('holderIdentity') or 'nobody'}"
            self._lease = current  # a renewal that timed out had landed after all
            self._prompt.set()
        return ""


def _timestamp() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
