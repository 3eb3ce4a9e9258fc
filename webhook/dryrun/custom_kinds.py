"""Which objects of custom kinds make pods. Their shape is all that there is to go by."""

from collections.abc import Iterator

from webhook.model.base import Value
from webhook.model.decode import convert
from webhook.model.document import Document
from webhook.model.errors import InvalidError
from webhook.model.pod import Pod
from webhook.model.resource import group_of
from webhook.rules.kinds import KINDS

_SIGNS_OF_PODS = frozenset(
    {"container", "containers", "podTemplate", "workloadRef", "image", "replicas", "instances", "chart"}
)
# Kinds whose names end like this describe pods that others make.
_MAKE_NONE = ("Policy", "Template", "Class")


class _Spec(Value, frozen=True):
    replicas: int = 1
    template: Pod = Pod()


class _Workload(Value, frozen=True):
    spec: _Spec = _Spec()


def custom_replicas(document: Document) -> int | None:
    """How many pods a custom workload has, or None unless it is shaped like a Deployment."""
    if not (_may_make_pods(document) and document.name):
        return None
    try:
        spec = convert(document.manifest, _Workload).spec
    except InvalidError:
        return None  # its own CRD says what is valid
    return spec.replicas if spec.template.spec.containers else None


def makes_unreadable_pods(document: Document) -> bool:
    if not _may_make_pods(document) or custom_replicas(document) is not None:
        return False
    return any(key in _SIGNS_OF_PODS for key, _ in keys_within(document.manifest.get("spec")))


def keys_within(value: object) -> Iterator[tuple[str, object]]:
    """Every key in a JSON value, at any depth, with its value."""
    pending = [value]
    while pending:
        item = pending.pop()
        if isinstance(item, dict):
            yield from item.items()
            pending += item.values()
        elif isinstance(item, list):
            pending += item


def _may_make_pods(document: Document) -> bool:
    group = group_of(document.api_version)
    is_custom = "." in group and not group.endswith(".k8s.io") and document.kind not in KINDS
    return is_custom and not document.kind.endswith(_MAKE_NONE)
