"""Assesses each tier of a pod's plan. A new reason to pass over a tier goes here."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from webhook.fit import Objection
from webhook.model.plan import Tier
from webhook.placement.decide.assessment import (
    Assessment,
    AtCap,
    AwaitsTermination,
    Closed,
    Full,
    HasRoom,
    MayGrow,
)
from webhook.placement.decide.caps import at_cap
from webhook.placement.decide.context import PodContext
from webhook.placement.decide.growth import growth
from webhook.placement.decide.reach import can_leave, must_have_room, preempts_first
from webhook.placement.decide.room import room_by_preemption, room_in
from webhook.placement.decide.select import candidates, following, has_nowhere_to_go
from webhook.placement.decide.spread import PlanSpread, spread_of
from webhook.placement.state.waiting import NEVER, Gated, Scheduling, Unschedulable

_OVERDUE_AFTER = 60.0  # a pod on a lost node stays terminating for good


def assess(context: PodContext, *, until_room: bool = False) -> tuple[Assessment, ...]:
    """One for each tier, in the order in which the pod tries them; or only up to the first that has room."""
    spread, standing = spread_of(context), list[Assessment]()
    for tier in context.tiers:
        standing.append(_ruled_out(context, tier) or _room(context, tier, spread))
        if until_room and isinstance(standing[-1], HasRoom):
            break
    if context.plan.waits_for_terminating and not context.why_unordered:
        standing = [_or_termination(context, each) for each in standing]
    assessments = tuple(_with_waits(context, standing, spread))
    if has_nowhere_to_go(assessments) and must_have_room(
        context, [each.tier for each in candidates(assessments)]
    ):
        # It stays gated, so the scheduler will not preempt for it.
        return tuple(_or_preemption(context, each, spread) for each in assessments)
    return assessments


def objections(context: PodContext, tier: Tier) -> dict[str, Objection]:
    """Why each of the tier's nodes would refuse the pod. It asks every node, so only `explain` does this."""
    members = context.state.view.nodes.members(tier.nodes).names
    found = context.state.capacity.objections(context.confined_to(tier), instead_of=[context.record.uid])
    return {name: objection for name, objection in found.items() if name in members}


def _ruled_out(context: PodContext, tier: Tier) -> Closed | AtCap | None:
    if tier not in context.usable_tiers:
        if tier.name in context.plan.missing_pools:
            return Closed(tier, "there is no such PlacementPool")
        if tier in context.usable_if_made_today:
            return Closed(tier, "ruled out by what earlier rules added to the pod")
        return Closed(tier, "ruled out by the pod's own selectors, or by what the pool cannot run")
    if context.volumes.blocked and not context.uncovered:
        return Closed(tier, context.volumes.blocked)
    return None if tier in context.open_tiers else at_cap(context, tier)


def _room(context: PodContext, tier: Tier, spread: PlanSpread | None) -> Assessment:
    room = room_in(context, tier, spread)
    return (
        _or_preemption(context, room, spread)
        if isinstance(room, Full) and preempts_first(context, tier)
        else room
    )


def _or_preemption(context: PodContext, assessment: Assessment, spread: PlanSpread | None) -> Assessment:
    if isinstance(assessment, Full | MayGrow) and isinstance(context.wait_state, Gated):
        return room_by_preemption(context, assessment.tier, spread) or assessment
    return assessment


def _or_termination(context: PodContext, assessment: Assessment) -> Assessment:
    tier = assessment.tier
    is_its_own = isinstance(context.wait_state, Gated) or tier in context.open_tiers
    if not (isinstance(assessment, Full | AtCap) and is_its_own) or tier is context.usable_tiers[-1]:
        return assessment
    until = context.state.leaving_until(context.rule.key, tier) + _OVERDUE_AFTER
    return AwaitsTermination(tier, until) if context.now < until else assessment


def _with_waits(
    context: PodContext, standing: Sequence[Assessment], spread: PlanSpread | None
) -> Iterator[Assessment]:
    """The waits of full tiers run one after another."""
    deadline = _start_of_waits(context)
    for each in standing:
        tier = each.tier
        if isinstance(each, Full) and tier.can_be_asked:
            yield growth(context, each, spread, may_wait=_may_wait_in(context, tier))
        elif not (isinstance(each, Full) and _has_wait(context, each)):
            yield each
        elif _wait_is_running(context, tier, standing):
            deadline += tier.wait or 0
            yield replace(each, gave_up="waited") if context.now >= deadline else MayGrow(tier, deadline)
        else:
            yield MayGrow(tier, None)


def _has_wait(context: PodContext, full: Full) -> bool:
    state, tier = context.wait_state, full.tier
    if not tier.wait or context.pod.spec.node_name or (isinstance(state, Gated) and state.asks_again):
        return False
    if full.by_spread and tier.wait == NEVER:  # the spread beats the order
        return False
    return tier is not context.usable_tiers[-1] and _may_wait_in(context, tier)


def _may_wait_in(context: PodContext, tier: Tier) -> bool:
    if not context.plan.ordered or (isinstance(context.wait_state, Gated) and context.why_unordered):
        return False
    if context.is_open(tier):
        return tier in context.open_tiers  # and not another listing of its pool
    return context.position(tier) >= context.reached


def _wait_is_running(context: PodContext, tier: Tier, standing: Sequence[Assessment]) -> bool:
    """A pod waits Pending, where an autoscaler sees it. If it could not leave again, it waits gated."""
    if not isinstance(context.wait_state, Gated):
        return tier in context.open_tiers
    later = following(standing, tier)
    return later is not None and not can_leave(context, tier, later)


def _start_of_waits(context: PodContext) -> float:
    state = context.wait_state
    if isinstance(state, Scheduling):
        return max(state.since, context.mark.at) if context.mark else context.now
    return state.since if isinstance(state, Gated | Unschedulable) else context.now
