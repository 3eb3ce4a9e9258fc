"""The watches on storage and on DeviceClasses, which only the fit model reads."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from msgspec.structs import replace

from webhook.cluster.client import Client
from webhook.cluster.stores import Dispatch, Dispatched
from webhook.cluster.watch import Watch
from webhook.model.base import ObjectMeta
from webhook.model.devices import DEVICE_CLASSES, DeviceClass
from webhook.model.storage import (
    BETA_CLASS,
    BIND_COMPLETED,
    DEFAULT_CLASS,
    SELECTED_NODE,
    STORED_KINDS,
    PersistentVolume,
    Storage,
    StorageClass,
    Stored,
)

_READ = BETA_CLASS, BIND_COMPLETED, SELECTED_NODE, *DEFAULT_CLASS


class StorageWatches:
    """A command's user may lack the right to list these. Then the fit model covers less."""

    def __init__(self, client: Client, dispatch: Dispatch, changed: Callable[[], None]) -> None:
        self.storage = Storage()
        self.device_classes: dict[str, DeviceClass] = {}
        self._changed = changed
        self._unlisted: set[type] = set(STORED_KINDS.values())
        devices = Dispatched(_DeviceClassStore(self.device_classes, changed), dispatch, _without_metadata)
        self.watches: list[Watch[Any]] = [
            Watch(client, resource, shape, Dispatched(_StorageStore(self, shape), dispatch, _trimmed))
            for resource, shape in STORED_KINDS.items()
        ]
        self.watches.append(Watch(client, DEVICE_CLASSES, DeviceClass, devices, versions=("v1",)))

    def put(self, item: Stored) -> None:
        if self.storage.put(item):
            self._changed()

    def delete(self, item: Stored) -> None:
        self.storage.remove(item)
        self._changed()

    def listed(self, shape: type, uids: set[str]) -> None:
        for item in [known for known in self.storage if isinstance(known, shape)]:
            if item.metadata.uid not in uids:
                self.storage.remove(item)
        self._unlisted.discard(shape)
        self.storage.is_complete = not self._unlisted
        self._changed()


@dataclass(frozen=True)
class _StorageStore:
    watched: StorageWatches
    shape: type

    def put(self, item: Stored) -> None:
        self.watched.put(item)

    def delete(self, item: Stored) -> None:
        self.watched.delete(item)

    def listed(self, uids: set[str]) -> None:
        self.watched.listed(self.shape, uids)


@dataclass(frozen=True)
class _DeviceClassStore:
    items: dict[str, DeviceClass]
    changed: Callable[[], None]

    def put(self, item: DeviceClass) -> None:
        self.items[item.metadata.name] = item
        self.changed()

    def delete(self, item: DeviceClass) -> None:
        self.items.pop(item.metadata.name, None)
        self.changed()

    def listed(self, uids: set[str]) -> None:
        for item in [known for known in self.items.values() if known.metadata.uid not in uids]:
            self.delete(item)


def _trimmed(item: Stored) -> Stored:
    old = item.metadata
    metadata = ObjectMeta(
        old.name,
        namespace=old.namespace,
        uid=old.uid,
        creation_timestamp=old.creation_timestamp if isinstance(item, StorageClass) else None,
        deletion_timestamp=old.deletion_timestamp,
        labels=old.labels if isinstance(item, PersistentVolume) else {},
        annotations={key: old.annotations[key] for key in _READ if key in old.annotations},
        owner_references=(old.controller,) if old.controller else (),
    )
    return replace(item, metadata=metadata)


def _without_metadata(item: DeviceClass) -> DeviceClass:
    return replace(item, metadata=ObjectMeta(item.metadata.name, uid=item.metadata.uid))
