"""Keeps a sink in step with one kind: a list, then a watch, for as long as it takes."""

import contextlib
import itertools
import logging
import random
import threading
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Generic, Protocol, Self, TypeVar

import msgspec
import urllib3

from webhook.cluster.client import METADATA, Client, collection_path
from webhook.cluster.errors import ApiError, ClusterError
from webhook.cluster.nesting import decode_at_any_depth, without_deep_values
from webhook.cluster.transport import JSON
from webhook.model.backoff import Backoff
from webhook.model.base import ObjectMeta, Value
from webhook.model.decode import convert, decode
from webhook.model.errors import InvalidError
from webhook.model.resource import Resource

T = TypeVar("T")
T_contra = TypeVar("T_contra", contravariant=True)

log = logging.getLogger(__name__)

_FAILED_WATCHES = Backoff(0.1, 5.0)
_INSTALL_CHECK = 1.0
_WATCH_SECONDS = 50, 70
_SILENCE = 15
_TURN = 50
# These say that the kind is gone, or that our version is too old, or too new after a restore of etcd.
_LIST_AGAIN = (404, 410, 504)


class Sink(Protocol[T_contra]):
    """Receives a watch's objects, on the watch's thread."""

    def put(self, item: T_contra, /) -> None: ...

    def delete(self, item: T_contra, /) -> None: ...

    def listed(self, uids: set[str], /) -> None:
        """A list is complete: whatever else the sink holds was deleted unseen."""


class _Identity(Value, frozen=True):
    name: str = ""
    namespace: str = ""
    uid: str = ""
    resource_version: str = ""


class _Header(Value, frozen=True):
    """The identity of an object, which can be read even where the rest of it cannot."""

    metadata: _Identity = _Identity()


class _Failure(Value, frozen=True):
    code: int = 500
    message: str = ""


class _Event(Value, frozen=True):
    type: str
    object: msgspec.Raw


def _identity(raw: msgspec.Raw) -> _Identity:
    return decode_at_any_depth(raw, _Header).metadata


class Watch(Generic[T]):
    """Lists and watches one kind, and gives each object to the sink, decoded as `shape`.

    Give `versions`, the preferred first, for a custom kind: while none is served, it counts as empty.
    """

    def __init__(
        self,
        client: Client,
        resource: Resource,
        shape: type[T],
        sink: Sink[T],
        *,
        versions: Sequence[str] = (),
        namespace: str = "",
        fields: str = "",
        metadata_only: bool = False,
    ) -> None:
        self.synced = threading.Event()  # the sink has had its first full list
        self.failing = False
        self._client, self._resource, self._shape, self._sink = client, resource, shape, sink
        self._choices = [replace(resource, api_version=f"{resource.group}/{version}") for version in versions]
        self._namespace, self._fields = namespace, fields
        self._metadata_only = metadata_only
        self._version = ""
        self._absent = False
        self._handed_over = itertools.count(1)
        self._heard = time.monotonic()
        self._stopped = threading.Event()
        self._stream: urllib3.BaseHTTPResponse | None = None

    @property
    def age(self) -> float:
        """Seconds since the API server last showed that we are in step. A quiet watch reaches about 70."""
        return time.monotonic() - self._heard

    def start(self) -> Self:
        threading.Thread(target=self._run, name=f"watch {self._resource.plural}", daemon=True).start()
        return self

    def stop(self) -> None:
        self._stopped.set()
        if stream := self._stream:
            with contextlib.suppress(OSError, RuntimeError, ValueError):  # it has just ended by itself
                stream.shutdown()

    def wait_synced(self, timeout: float) -> bool:
        """Waits for the first list. It looks first, since gevent can hang on an Event that was just set."""
        return self.synced.is_set() or self.synced.wait(timeout)

    def list_once(self) -> None:
        """Fills the sink on this thread."""
        was_absent, uids = self._absent, self._list_served_version()
        self._absent = uids is None
        if not (was_absent and self._absent):
            self._sink.listed(uids or set())
        self._hear()
        self.synced.set()

    def _run(self) -> None:
        failures = 0
        while not self._stopped.is_set():
            if self._step():
                failures = 0
            else:
                self._stopped.wait(_FAILED_WATCHES.delay(failures) * random.uniform(0.5, 1))
                failures += 1

    def _step(self) -> bool:
        """Lists or watches once. Returns whether that made progress, so that no backoff is needed."""
        started, version = time.monotonic(), self._version
        try:
            if not self._version:
                self.list_once()
                version = self._version
            if self._absent:
                self._stopped.wait(_INSTALL_CHECK)
                return True
            self._follow()
        except Exception as error:
            self._failed(error)
        return self._version not in ("", version) or (not self.failing and time.monotonic() - started > 1)

    def _failed(self, error: Exception) -> None:
        if isinstance(error, ApiError) and error.status in _LIST_AGAIN and self._version:
            self._version = ""
        elif not self._stopped.is_set():
            self.failing = True
            fields = {"kind": self._resource.kind, "error": str(error)}
            log.warning("a watch failed", extra=fields, exc_info=not isinstance(error, ClusterError))
            self._stopped.wait(error.retry_after if isinstance(error, ApiError) else 0)

    def _list_served_version(self) -> set[str] | None:
        for resource in self._choices or [self._resource]:
            try:
                return self._list(resource)
            except ApiError as error:
                if not (self._choices and error.status == 404):
                    raise
        return None

    def _list(self, resource: Resource) -> set[str]:
        uids, version = set(), ""
        for page in self._client.pages(
            resource,
            self._namespace,
            fields=self._fields,
            metadata_only=self._metadata_only,
        ):
            version = page.metadata.resource_version
            uids.update([self._hand_over("ADDED", item).uid for item in page.items or ()])
        self._resource, self._version = resource, version
        return uids

    def _follow(self) -> None:
        stream = self._stream = self._open()
        try:
            with self._client.transport.reaching():
                for line in () if self._stopped.is_set() else stream:
                    self._handle(decode_at_any_depth(line, _Event))
            if not self._stopped.is_set():
                self._hear()
        finally:
            self._stream = None
            stream.close()
            stream.release_conn()

    def _open(self) -> urllib3.BaseHTTPResponse:
        seconds = random.randint(*_WATCH_SECONDS)
        query = {
            "watch": "true",
            "allowWatchBookmarks": "true",
            "resourceVersion": self._version,
            "timeoutSeconds": str(seconds),
            "fieldSelector": self._fields,
        }
        path = collection_path(self._resource, self._namespace)
        accept = METADATA if self._metadata_only else JSON
        stream = self._client.transport.send(
            "GET", path, query, accept=accept, timeout=seconds + _SILENCE, stream=True
        )
        self.failing = False
        return stream

    def _handle(self, event: _Event) -> None:
        if event.type == "ERROR":
            failure = decode(event.object, _Failure)
            raise ApiError(failure.code, failure.message)
        if event.type == "BOOKMARK":
            self._version = _identity(event.object).resource_version
        else:
            self._version = self._hand_over(event.type, event.object).resource_version
        self._hear()

    def _hand_over(self, change: str, raw: msgspec.Raw) -> ObjectMeta | _Identity:
        """Gives an object to the sink. Returns its own metadata, so that a list holds no second uid."""
        if next(self._handed_over) % _TURN == 0:
            time.sleep(0)  # under gevent, a long list or a burst would otherwise hold up every review
        item = None
        try:
            if change == "DELETED":
                self._sink.delete(item := self._last_state(raw))
            else:
                self._sink.put(item := self._decoded(raw))
        except Exception as error:
            identity = _identity(raw)
            fields = {"kind": self._resource.kind, "object": f"{identity.namespace}/{identity.name}"}
            log.error("skipped an object", extra=fields | {"error": f"{type(error).__name__}: {error}"})
        metadata = getattr(item, "metadata", None)
        return metadata if isinstance(metadata, ObjectMeta) else _identity(raw)

    def _last_state(self, raw: msgspec.Raw) -> T:
        """Decodes a deleted object, or just its identity if it is unreadable, so that the sink drops it."""
        try:
            return self._decoded(raw)
        except InvalidError:
            return convert(msgspec.to_builtins(_Header(_identity(raw))), self._shape)

    def _decoded(self, raw: msgspec.Raw) -> T:
        """Decodes an object, which may be too deep to read here though its event was just shallow enough."""
        try:
            return decode(raw, self._shape)
        except InvalidError:
            return decode(without_deep_values(bytes(raw)), self._shape)

    def _hear(self) -> None:
        self._heard, self.failing = time.monotonic(), False
