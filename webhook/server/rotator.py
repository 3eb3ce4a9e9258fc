"""Self-managed certificates. The Secret is the truth; the folder and each caBundle follow it."""

import base64
import logging
import threading
import time
from collections.abc import Collection
from datetime import UTC, datetime, timedelta
from pathlib import Path

from webhook.cluster.client import Client
from webhook.cluster.configurations import OURS, installed
from webhook.cluster.errors import ApiError, ClusterError
from webhook.cluster.watch import Watch
from webhook.model import names
from webhook.model.base import Object
from webhook.model.decode import Json
from webhook.model.resource import SECRETS, Resource
from webhook.pki import CertificateError
from webhook.pki.folder import write_files
from webhook.pki.keyring import Keyring

log = logging.getLogger(__name__)

_ATTEMPTS = 8
_SHORTEST_PAUSE, _RETRY, _LONGEST_PAUSE = 1.0, 3.0, 30.0


class _Alarm(threading.Event):
    """A watch's sink that only wakes the rotator."""

    def put(self, _: object) -> None:
        self.set()

    delete = listed = put


class Rotator:
    """Renews the certificates. Any number may run at once: each write names the version that it read."""

    def __init__(self, client: Client, secret: str, cert_dir: Path, hosts: Collection[str]) -> None:
        self._client, self._secret, self._cert_dir, self._hosts = client, secret, cert_dir, hosts
        self._ring: Keyring | None = None
        self._trusted_since: dict[bytes, float] = {}  # for the one bundle that the webhooks carry
        self._alarm = _Alarm()

    def reconcile(self) -> None:
        for attempts_left in reversed(range(_ATTEMPTS)):
            try:
                return self._reconcile()
            except ApiError as error:
                if error.status != 409 or not attempts_left:
                    raise
        return None

    def start(self) -> None:
        for resource, name in OURS.items():
            fields = f"metadata.name={name}"
            Watch(self._client, resource, Object, self._alarm, fields=fields, metadata_only=True).start()
        threading.Thread(target=self._run, name="certificates", daemon=True).start()

    def _run(self) -> None:
        pause = 0.0
        while True:
            self._alarm.wait(pause)
            self._alarm.clear()
            try:
                self.reconcile()
                pause = self._pause()
            except Exception as error:
                expected = isinstance(error, ClusterError | CertificateError)
                log.error("cannot keep the certificates", extra={"error": str(error)}, exc_info=not expected)
                pause = _RETRY
            time.sleep(0.1)  # bounds a fight with another writer of caBundle

    def _pause(self) -> float:
        assert self._ring
        certificates = self._ring.leaf.certificate, *self._ring.retired
        left = min(certificate.not_valid_after_utc for certificate in certificates) - datetime.now(UTC)
        return min(max(left.total_seconds() / 10, _SHORTEST_PAUSE), _LONGEST_PAUSE)

    def _reconcile(self) -> None:
        # These are read before the Secret, so that we never put an older bundle over a newer one.
        configurations = installed(self._client)
        ring = self._ring = self._advance_secret(configurations.values())
        write_files(self._cert_dir, ring.files)
        for resource, configuration in configurations.items():
            self._publish(resource, configuration, ring.bundle)
        self._trusted_since = {ring.bundle: self._trusted_since.get(ring.bundle, time.monotonic())}

    def _advance_secret(self, configurations: Collection[Json]) -> Keyring:
        secret, now = self._client.get(SECRETS, self._secret, names.NAMESPACE), datetime.now(UTC)
        if secret and secret.get("data"):
            stored = self._parse(secret["data"])
            if any(_stale_webhooks(configuration, stored.bundle) for configuration in configurations):
                self._trusted_since = {}
            waited = time.monotonic() - self._trusted_since.get(stored.bundle, time.monotonic())
            ring = stored.advanced(self._hosts, now, timedelta(seconds=max(waited, 0)))
            if ring is stored:
                return ring
        else:
            # Emptying the Secret asks for a new CA. What we serve stays trusted meanwhile.
            ring = self._ring.with_new_authority(now) if self._ring else Keyring.new(self._hosts, now)
        self._store(secret, ring)
        return ring

    def _parse(self, data: dict[str, str]) -> Keyring:
        try:
            return Keyring.from_data({key: base64.b64decode(value) for key, value in data.items()})
        except ValueError as error:
            raise CertificateError(
                f"cannot use the Secret {names.NAMESPACE}/{self._secret}: {error}; "
                "empty it to have new certificates made, or name another with --cert-secret"
            ) from None

    def _store(self, secret: Json | None, ring: Keyring) -> None:
        data = {key: base64.b64encode(value).decode() for key, value in ring.data.items()}
        if secret:
            self._client.replace(SECRETS, secret | {"data": data})
        else:
            labels = dict([names.OWNED_LABEL])
            metadata = {"name": self._secret, "namespace": names.NAMESPACE, "labels": labels}
            self._client.create(SECRETS, {"metadata": metadata, "data": data})
        log.info("stored new certificates", extra={"expires": ring.leaf.certificate.not_valid_after_utc})

    def _publish(self, resource: Resource, configuration: Json, bundle: bytes) -> None:
        metadata, encoded = configuration["metadata"], base64.b64encode(bundle).decode()
        patch = [
            {"op": "add", "path": f"/webhooks/{index}/clientConfig/caBundle", "value": encoded}
            for index in _stale_webhooks(configuration, bundle)
        ]
        if patch:
            guard = {"op": "add", "path": "/metadata/resourceVersion", "value": metadata["resourceVersion"]}
            self._client.json_patch(resource, metadata["name"], "", [guard, *patch])
            log.info("wrote caBundle", extra={"kind": resource.kind})


def _stale_webhooks(configuration: Json, bundle: bytes) -> list[int]:
    return [
        index
        for index, webhook in enumerate(configuration.get("webhooks") or ())
        if base64.b64decode(webhook["clientConfig"].get("caBundle", "")) != bundle
    ]
