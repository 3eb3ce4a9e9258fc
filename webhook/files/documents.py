"""From a file's values to the objects in them."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import msgspec

from webhook.files.limits import TOO_DEEP, is_too_deep
from webhook.model.csi import CSI_DRIVERS, CSI_NODES
from webhook.model.decode import Json
from webhook.model.devices import DEVICE_CLASSES
from webhook.model.document import Document, InputError
from webhook.model.resource import NAMESPACES, NODES
from webhook.model.storage import STORAGE_CLASSES, VOLUMES
from webhook.rules.kinds import KINDS

Locate = Callable[[str], str]

_CLUSTER_WIDE = frozenset(
    {NODES.kind, NAMESPACES.kind, "PriorityClass", "RuntimeClass", "MutatingAdmissionPolicy"}
    | {VOLUMES.kind, STORAGE_CLASSES.kind, CSI_NODES.kind, CSI_DRIVERS.kind, DEVICE_CLASSES.kind}
    | {name for name, kind in KINDS.items() if not kind.resource.namespaced}
)


def documents_of(manifests: Iterable[object]) -> Iterator[Document]:
    """The objects in manifests that come from a program and not from a file."""
    for index, manifest in enumerate(manifests):
        place = f"manifests[{index}]"
        yield from documents_in(as_json(manifest, place), _always(place))


def as_json(value: object, place: str) -> Any:
    """Copies a value, and refuses anything that JSON cannot hold."""
    if is_too_deep(value):
        raise InputError(place, TOO_DEEP)
    try:
        return msgspec.json.decode(msgspec.json.encode(value))
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(place, f"not JSON: {error}") from None


def documents_in(value: Any, locate: Locate, namespace: str = "default") -> Iterator[Document]:
    """Yields the object, or each item of a List. `namespace` is for objects that name none."""
    if value is None or value == {}:
        return
    if not isinstance(value, dict):
        raise InputError(locate(""), "not a Kubernetes object: expected a mapping with apiVersion and kind")
    kind = _required(value, "kind", locate)
    if kind.endswith("List") and "items" in value:
        yield from _items(value, locate, namespace)
        return
    metadata = value.get("metadata")
    namespace = "" if kind in _CLUSTER_WIDE else _text(metadata, "namespace") or namespace
    name = _text(metadata, "name") or _text(metadata, "generateName")
    yield Document(value, _required(value, "apiVersion", locate), kind, namespace, name, locate)


def _items(manifest: Json, locate: Locate, namespace: str) -> Iterator[Document]:
    items = manifest["items"] or []
    if not isinstance(items, list):
        raise InputError(locate("items"), "items: expected a list")
    # The API server leaves the kind off the items of a typed list, such as a PodList.
    implied = {"apiVersion": manifest.get("apiVersion"), "kind": manifest["kind"].removesuffix("List")}
    for index, item in enumerate(items):
        typed = implied | item if isinstance(item, dict) and item and "kind" not in item else item
        yield from documents_in(typed, _within(f"items[{index}]", locate), namespace)


def _always(place: str) -> Locate:
    return lambda _: place


def _within(prefix: str, locate: Locate) -> Locate:
    return lambda path: locate(f"{prefix}.{path}")


def _required(manifest: Json, field: str, locate: Locate) -> str:
    if not (text := _text(manifest, field)):
        raise InputError(locate(field), f"not a Kubernetes object: {field} is missing, or is not text")
    return text


def _text(mapping: object, field: str) -> str:
    value = mapping.get(field) if isinstance(mapping, dict) else None
    return value if isinstance(value, str) else ""
