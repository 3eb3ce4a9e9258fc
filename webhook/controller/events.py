"""Events, without a flood: only a few pods of each workload get one for the same reason."""

import logging
import time
import uuid
from collections.abc import Hashable
from datetime import UTC, datetime
from functools import partial

from webhook.cluster.client import Client
from webhook.cluster.errors import one_line
from webhook.controller.writer import Writer
from webhook.model.base import ObjectMeta
from webhook.model.resource import EVENTS, Resource
from webhook.placement.decision import Event

log = logging.getLogger(__name__)

PER_SUBJECT, _WINDOW = 5, 600.0
_MAX_BACKLOG, _MAX_MESSAGE = 1000, 1024


class Events:
    def __init__(self, client: Client, writer: Writer, identity: str) -> None:
        self._client, self._writer, self._identity = client, writer, identity
        self._recorded: dict[Hashable, set[tuple[str, str]]] = {}
        self._window_ends = 0.0
        self._backlog = 0

    def record(self, resource: Resource, metadata: ObjectMeta, event: Event) -> None:
        if time.monotonic() > self._window_ends:
            self._recorded, self._window_ends = {}, time.monotonic() + _WINDOW
        subject = metadata.controller or metadata
        recorded = self._recorded.setdefault((subject.uid, event.reason), set())
        this = metadata.uid, event.message
        if this in recorded or len(recorded) >= PER_SUBJECT or self._backlog >= _MAX_BACKLOG:
            return
        recorded.add(this)
        self._backlog += 1
        create = partial(self._client.create, EVENTS, self._manifest(resource, metadata, event))
        self._writer.submit(create, self._sent, self._failed)

    def _sent(self, _: object) -> None:
        self._backlog -= 1

    def _failed(self, error: Exception) -> None:
        self._backlog -= 1
        log.warning("cannot write an Event", extra={"error": str(error)})

    def _manifest(self, resource: Resource, metadata: ObjectMeta, event: Event) -> dict[str, object]:
        now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        return {
            "metadata": {
                "name": f"podplacer.{uuid.uuid4().hex}",
                "namespace": metadata.namespace or "default",
            },
            "involvedObject": {
                "apiVersion": resource.api_version,
                "kind": resource.kind,
                "namespace": metadata.namespace,
                "name": metadata.name,
                "uid": metadata.uid,
            },
            "type": "Warning" if event.is_warning else "Normal",
            "reason": event.reason,
            "message": one_line(event.message)[:_MAX_MESSAGE],
            "source": {"component": "podplacer"},
            "reportingComponent": "podplacer",
            "reportingInstance": self._identity,
            "firstTimestamp": now,
            "lastTimestamp": now,
            "count": 1,
        }
