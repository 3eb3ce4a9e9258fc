"""Which rule governs a pod that exists already."""

from typing import NamedTuple

from msgspec.structs import replace

from webhook.model import names
from webhook.model.base import ObjectMeta
from webhook.model.errors import InvalidError
from webhook.model.plan import Key, Plan, Policy
from webhook.model.pod import Pod, PodSpec
from webhook.model.settings import Settings
from webhook.model.view import View
from webhook.placement.notes import NO_NOTES, Notes, read_notes, unmarked, workload_of
from webhook.placement.spec import requiring
from webhook.placement.terms import cut_back
from webhook.rules.compose import Composer, composer_for
from webhook.rules.errors import DeniedError
from webhook.rules.kinds import KINDS
from webhook.rules.labels import NO_ASKS, read_fence, read_labels, read_timings
from webhook.rules.owners import owners_of
from webhook.rules.precedence import matching


class Governance(NamedTuple):
    key: Key  # what its pods are counted and served under
    notes: Notes  # the pod's, or what its labels and owners say where it has none that we can read
    plan: Plan | None = None
    policy: Policy | None = None
    counted: Plan | None = None  # the plan before a label or a fence struck tiers from it
    denial: str = ""  # why a fence or a label leaves it no plan now
    lost: Key | None = None  # the policy that placed it, if that is gone or invalid


def govern(pod: Pod, view: View, settings: Settings) -> Governance | None:
    """None for a pod that is none of our business."""
    metadata = pod.metadata
    unruled = Key("", metadata.namespace, "")
    if metadata.namespace in names.EXCLUDED_NAMESPACES or pod.belongs_to_a_node:
        return Governance(unruled, NO_NOTES) if pod.is_gated else None
    composer = composer_for(view.catalog.pools, settings)
    notes = read_notes(metadata) or _inferred(metadata, view, settings)
    named = named_policy(metadata, settings)
    policy = named and view.catalog.policy(named)
    if policy and not isinstance(composer.compiled(policy), InvalidError):
        named = None
        if notes.asks.replaces_tiers:  # they would have beaten the policy, so they are not what placed it
            notes = replace(notes, asks=replace(notes.asks, burst="", hybrid="", pool=""))
    else:
        policy = next(matching(metadata.namespace, unmarked(metadata).labels, view, composer), None)
    if policy and policy.voided_by_off and notes.asks.burst == "off":
        policy = None
    if policy is None and not notes.asks.labels:
        return Governance(unruled, notes, lost=named) if pod.is_gated else None
    return _composed(Governance(unruled, notes, policy=policy, lost=named), view, composer, settings)


def own_spec(spec: PodSpec, notes: Notes) -> PodSpec:
    """A pinned pod's affinity includes ours. This is the one that it had at the gate."""
    return spec if notes.own is None else requiring(spec, cut_back(spec.node_affinity.required, notes.own))


def _composed(draft: Governance, view: View, composer: Composer, settings: Settings) -> Governance:
    policy, namespace = draft.policy, draft.key.namespace
    compiled = composer.compiled(policy) if policy else None
    counted = compiled if isinstance(compiled, Plan) else None
    try:
        plan = composer.compose(draft.notes.asks, policy, read_fence(view.namespace(namespace), settings))
    except DeniedError as error:
        return draft._replace(key=policy.key if policy else draft.key, counted=counted, denial=str(error))
    if policy and plan.source == policy.source:
        return draft._replace(key=policy.key, plan=plan, counted=counted)
    kind, _, name = plan.source.partition("/")
    return draft._replace(key=Key(kind, namespace, name), plan=plan, policy=None, counted=plan)


def named_policy(metadata: ObjectMeta, settings: Settings) -> Key | None:
    kind, _, name = metadata.annotations.get(names.PLACED_BY, "").partition("/")
    if kind not in KINDS or kind in settings.disabled or not name:
        return None
    return Key(kind, metadata.namespace if KINDS[kind].resource.namespaced else "", name)


def _inferred(metadata: ObjectMeta, view: View, settings: Settings) -> Notes:
    owners = owners_of(metadata, metadata.namespace, view).owners
    try:
        asks = read_timings(read_labels((metadata, *owners), settings)[0], (metadata, *owners))
    except DeniedError:
        asks = NO_ASKS
    return Notes(1, asks, workload_of(metadata, owners))
