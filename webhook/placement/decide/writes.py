"""Builds the patches and removals that decisions name."""

from collections.abc import Sequence
from typing import Literal

from msgspec.structs import replace

from webhook.model import names
from webhook.model.plan import Tier
from webhook.model.pod import Pod, PodSpec
from webhook.placement.decide.context import PodContext
from webhook.placement.decide.decision import Patch, Removal
from webhook.placement.state.ranking import MAX_RANK, group_of
from webhook.placement.state.records import ANY_DOMAIN, Domains, Reservation
from webhook.podspec import edits
from webhook.podspec.notes import Notes, Ranking, marked, unmarked, with_notes, with_reason
from webhook.podspec.ownership import noting
from webhook.podspec.terms import lengths

# A StatefulSet replaces a running pod only once it has stopped.
_RESERVED_FOR = {"delete": 20.0, "evict": 120.0}


def release(context: PodContext, spec: PodSpec, opened: Sequence[Tier], reason: str) -> Patch:
    spec = edits.only_needed(context.pod.spec, _within_quotas(context, spec), context.state.view.nodes)
    own = lengths(context.pod.spec.node_affinity.required)
    notes = replace(context.rule.notes, own=own, released=context.now)
    return Patch(
        "release",
        context.pod,
        _marked(context, spec, context.plan.source, notes, opened, reason),
        context.own_placeholder,
    )


def lift_gate(context: PodContext, reason: str, domains: Domains = ANY_DOMAIN) -> Patch:
    pod = context.pod
    metadata = with_reason(unmarked(pod.metadata), reason)
    if domains.counted:
        own = lengths(pod.spec.node_affinity.required)
        metadata = with_notes(metadata, replace(context.rule.notes, own=own, released=context.now))
    spec = _within_quotas(context, edits.within(edits.gated(pod.spec, False), domains.term))
    return Patch("release", pod, Pod(metadata, spec, pod.status), context.own_placeholder)


def spill(context: PodContext, spec: PodSpec, tier: Tier, reason: str) -> Patch:
    notes = replace(context.rule.notes, released=context.now)
    return Patch("spill", context.pod, _marked(context, spec, context.plan.source, notes, [tier], reason))


def relabel(context: PodContext) -> Patch:
    """For a bound pod."""
    return _remarked(context, [context.record.tier] if context.record.tier else [], 0)


def rerank(context: PodContext, rank: int) -> Patch:
    standing, plan = context.record.standing, context.rule.counted
    tiers = [each for each in (plan.tiers if plan else ()) if standing and each.id == standing.tier]
    return _remarked(context, tiers, rank)


def removal(
    context: PodContext,
    verb: Literal["delete", "evict"],
    tier: Tier,
    reason: str,
    domains: Domains = ANY_DOMAIN,
) -> Removal:
    """Reserves a place in `tier` for the replacement."""
    pod, expires = context.pod, context.now + _RESERVED_FOR[verb]
    return Removal(
        verb,
        pod,
        reason,
        Reservation(context.confined_to(tier, domains), context.hold_in(tier), tier.id, expires),
    )


def _within_quotas(context: PodContext, spec: PodSpec) -> PodSpec:
    """Every lift of the gate passes here, whatever the pod's notes have claimed."""
    pools = (each.tier.nodes for each in context.kept_out_of(spec))
    return edits.excluding(spec, pools, may_add_terms=context.pod.spec.node_affinity.required is None)


def _remarked(context: PodContext, tiers: Sequence[Tier], rank: int) -> Patch:
    pod = context.pod
    source, reason = pod.metadata.annotations[names.PLACED_BY], pod.metadata.annotations.get(names.REASON, "")
    return Patch("relabel", pod, _marked(context, pod.spec, source, context.rule.notes, tiers, reason, rank))


def _marked(
    context: PodContext,
    spec: PodSpec,
    source: str,
    notes: Notes,
    tiers: Sequence[Tier],
    reason: str,
    rank: int = 0,
) -> Pod:
    """The pod with this spec, labelled for its tier if only one is open to it."""
    own, notes = unmarked(context.pod.metadata, context.rule.counted), noting(notes, context.pod.spec, spec)
    ranking = _ranking(context, spec, tiers[0] if len(tiers) == 1 else None, rank)
    return Pod(with_reason(marked(own, source, notes, tiers, ranking), reason), spec, context.pod.status)


def _ranking(context: PodContext, spec: PodSpec, tier: Tier | None, rank: int) -> Ranking | None:
    """Without `rank`, the pod keeps its own or gets the lowest that is free."""
    if context.share:
        rank = rank or context.share.rank
        return Ranking(rank, -rank)
    state, standing = context.state, context.record.standing
    group = (
        group_of(replace(context.pod, spec=spec), context.rule, tier, state.view.nodes)
        if spec.topology_spread_constraints
        else None
    )
    if group is None:
        return None
    rank = (
        rank
        or (standing.rank if standing and standing.group == group else 0)
        or state.ranks.lowest_free(group)
    )
    # A tier's ranks lie between those of the next ones. A pod with no rank yet goes before the first tier's.
    return Ranking(rank, (2 * (tier.cost if tier else 0) + 1) * MAX_RANK - rank)
