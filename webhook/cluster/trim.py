"""Cuts objects down to what decisions read, so that a cache of the largest cluster stays small."""

import functools
from collections.abc import Mapping

import msgspec
from msgspec.structs import replace

from webhook.cluster.parts import Parts
from webhook.model import names
from webhook.model.base import ObjectMeta
from webhook.model.node import Node, NodeSpec
from webhook.model.pod import Condition, Pod, PodSpec, PodStatus
from webhook.podspec.notes import Notes, read_notes

_MAX_SHARED_TEXTS, _LONGEST_SHARED_TEXT = 32_768, 256
_OURS = "podplacer.io/"
_READ_ON_PODS = frozenset({names.DELETION_COST, names.DO_NOT_DISRUPT, names.SAFE_TO_EVICT})
_CONDITIONS = ("PodScheduled", "Ready", "PodResizePending")

_parts = Parts()
_known, _shared = _parts.known, _parts.shared


def trimmed(pod: Pod) -> Pod:
    """Patches by index or key stay valid for tolerations, gates, affinity, labels and annotations."""
    return Pod(_metadata(pod.metadata, _READ_ON_PODS), _spec(pod.spec), _status(pod.status))


def trimmed_node(node: Node) -> Node:
    spec = NodeSpec(_shared(node.spec.taints), node.spec.unschedulable)
    return Node(_metadata(node.metadata), spec, _shared(node.status))


def trimmed_namespace(metadata: ObjectMeta) -> ObjectMeta:
    return _metadata(metadata)


def trimmed_owner(metadata: ObjectMeta) -> ObjectMeta:
    controller = metadata.controller
    return ObjectMeta(
        name=metadata.name,
        namespace=_text(metadata.namespace),
        uid=metadata.uid,
        generation=metadata.generation,
        deletion_timestamp=metadata.deletion_timestamp,
        labels=_shared(
            {key: value for key, value in metadata.labels.items() if key in names.PLACEMENT_LABELS}
        ),
        annotations=_shared(
            {key: value for key, value in metadata.annotations.items() if key.startswith(_OURS)}
        ),
        owner_references=_shared((controller,)) if controller else (),
    )


def _metadata(metadata: ObjectMeta, also_read: frozenset[str] = frozenset()) -> ObjectMeta:
    notes = read_notes(metadata)
    # A patch is built by comparing a tier's annotations with these, so their values must be true too.
    kept = also_read.union(notes.annotations) if notes and notes.annotations else also_read
    annotations = {
        key: value if key.startswith(_OURS) or key in kept else ""
        for key, value in metadata.annotations.items()
        if key != names.REASON  # only ever written
    }
    return replace(
        metadata,
        generate_name=_text(metadata.generate_name),
        namespace=_text(metadata.namespace),
        labels=_shared_map(metadata.labels),
        annotations=_shared_annotations(annotations, notes),
        owner_references=_shared(metadata.owner_references),
    )


def _spec(spec: PodSpec) -> PodSpec:
    """The pods of one owner differ in their node alone, so one lookup shares all the rest."""
    volumes = tuple(
        each for each in spec.volumes if each.host_path or each.is_claim or each.csi or each.is_disk
    )
    unbound = replace(spec, node_name="", volumes=())
    common = _known(unbound) or _shared(PodSpec(*map(_shared, msgspec.structs.astuple(unbound))))
    return replace(common, node_name=_text(spec.node_name), volumes=_shared(volumes))


def _status(status: PodStatus) -> PodStatus:
    conditions = tuple(_condition(each) for each in status.conditions if each.type in _CONDITIONS)
    return PodStatus(
        _text(status.phase),
        conditions,
        _text(status.nominated_node_name),
        _shared(status.container_statuses),
        _shared(status.init_container_statuses),
        status.resources and _shared(status.resources),
        status.allocated_resources and _shared(status.allocated_resources),
    )


def _condition(condition: Condition) -> Condition:
    """Only the scheduler's time is read."""
    common = _timeless(condition.type, condition.status, condition.reason)
    is_timed = condition.type == "PodScheduled"
    return replace(common, last_transition_time=condition.last_transition_time) if is_timed else common


_timeless = functools.lru_cache(256)(Condition)


def _shared_annotations(entries: dict[str, str], notes: Notes | None) -> dict[str, str]:
    """A released pod's notes are its alone. Kept, they would outlive it and crowd out what pods do share."""
    if not (notes and notes.released):
        return _shared_map(entries)
    return {
        _text(key): value if key == names.NOTES else _text_if_short(value) for key, value in entries.items()
    }


def _shared_map(entries: dict[str, str]) -> dict[str, str]:
    """A StatefulSet's pods each have their own labels, and can still share the text in them."""
    return _known(entries) or _shared(_with_shared_text(entries))


def _with_shared_text(entries: Mapping[str, str]) -> dict[str, str]:
    return {_text(key): _text_if_short(value) for key, value in entries.items()}


@functools.lru_cache(_MAX_SHARED_TEXTS)
def _text(text: str) -> str:
    return text


def _text_if_short(text: str) -> str:
    return _text(text) if len(text) <= _LONGEST_SHARED_TEXT else text
