"""The pod that a live pod's owner would make in its place."""

from collections.abc import Sequence
from typing import TypeVar

from msgspec.structs import replace

from webhook.dryrun.pods import Subject
from webhook.dryrun.simulation.scenario import Batch
from webhook.model.affinity import Affinity, PodAffinity, PodAffinityTerm, SpreadConstraint
from webhook.model.document import Document
from webhook.model.plan import Key, Plan, Rules
from webhook.model.pod import Pod, PodSpec
from webhook.model.view import View
from webhook.podspec import edits
from webhook.podspec.notes import read_notes, unmarked
from webhook.podspec.ownership import stripped
from webhook.rules.owners import owners_of

Selecting = TypeVar("Selecting", PodAffinityTerm, SpreadConstraint)


def fresh(pod: Pod, plan: Plan | None) -> Pod:
    """`plan` governs it now. A template would not do, because it lacks what other webhooks add."""
    spec = replace(edits.gated(pod.spec, False), node_name="")
    if notes := read_notes(pod.metadata):
        keys = {each.key for term in spec.allowed_nodes for each in term.match_expressions}
        spec = stripped(spec, notes, keys).spec
        spec = _without_rules(spec, plan.rules) if plan else spec
    return Pod(unmarked(pod.metadata, plan), spec)


def batches(workload: Key, pods: Sequence[Pod], view: View) -> list[Batch]:
    """Of fresh pods, one for each owner, so that the revisions of a rollout stay apart."""
    by_owner: dict[str, list[Pod]] = {}
    for pod in pods:
        siblings = by_owner.setdefault((pod.metadata.controller or pod.metadata).uid, [])
        siblings.append(_sharing(pod, siblings[-1]) if siblings else pod)
    document = Document({}, "", *workload, lambda _: "the cluster")
    return [
        Batch(Subject(document, {}, each[0], *owners_of(each[0].metadata, workload.namespace, view)), each)
        for each in by_owner.values()
    ]


def _sharing(pod: Pod, other: Pod) -> Pod:
    """Pods that share their parts share one admission."""
    if pod.spec != other.spec or pod.metadata.labels != other.metadata.labels:
        return pod
    return Pod(replace(pod.metadata, labels=other.metadata.labels), other.spec)


def _without_rules(spec: PodSpec, rules: Rules) -> PodSpec:
    """The notes do not say which pod affinity and spread are ours."""
    spread = tuple(each for each in spec.topology_spread_constraints if _unmerged(each) not in rules.spread)
    affinity = spec.affinity and Affinity(
        spec.affinity.node_affinity,
        _own(spec.affinity.pod_affinity, rules.near),
        _own(spec.affinity.pod_anti_affinity, rules.apart),
    )
    return replace(spec, affinity=affinity, topology_spread_constraints=spread)


def _own(affinity: PodAffinity | None, ours: PodAffinity | None) -> PodAffinity | None:
    if affinity is None or ours is None:
        return affinity
    stored = [_unmerged(term) for _, term in _weighted(affinity)]
    # Before Kubernetes 1.31 the API server drops a term's keys.
    added = [
        (weight, term if term in stored else replace(term, match_label_keys=(), mismatch_label_keys=()))
        for weight, term in _weighted(ours)
    ]
    return PodAffinity(
        tuple(each for each in affinity.required if (None, _unmerged(each)) not in added),
        tuple(
            each
            for each in affinity.preferred
            if (each.weight, _unmerged(each.pod_affinity_term)) not in added
        ),
    )


def _weighted(affinity: PodAffinity) -> list[tuple[int | None, PodAffinityTerm]]:
    """A required term has no weight."""
    preferred = ((each.weight, each.pod_affinity_term) for each in affinity.preferred)
    return [*((None, term) for term in affinity.required), *preferred]


def _unmerged(stored: Selecting) -> Selecting:
    """The API server merges `matchLabelKeys` and `mismatchLabelKeys` into the selector that it stores."""
    merged = {*stored.match_label_keys, *getattr(stored, "mismatch_label_keys", ())}
    if selector := stored.label_selector:
        own = tuple(each for each in selector.match_expressions if each.key not in merged)
        return replace(stored, label_selector=replace(selector, match_expressions=own))
    return stored
