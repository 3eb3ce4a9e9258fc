"""Whether a tier has a place for a pod, under its cap and under the quotas on its nodes."""

import sys
from collections.abc import Iterable
from functools import partial

from webhook.model.nodeset import satisfiable
from webhook.model.plan import Tier
from webhook.placement.decide.assessment import AtCap
from webhook.placement.decide.budget import Limit, Shortfall
from webhook.placement.decide.context import PodContext
from webhook.placement.state.records import InLine
from webhook.placement.state.slots import slot_in


def is_below_cap(context: PodContext, tier: Tier) -> bool:
    return at_cap(context, tier) is None


def at_cap(context: PodContext, tier: Tier) -> AtCap | None:
    """A quota that is used up closes a tier only if that has no node outside the quota's pool."""
    budget = context.budget
    holders = partial(context.state.pending_holders, namespace=context.pod.metadata.namespace)
    if tier.is_capped:
        slot, share = slot_in(tier, context.pod, context.rule), context.share
        if (
            tier.max_percent is not None
            and share
            and not share.is_below_percentage(tier, context.usable_tiers)
        ):
            return AtCap(tier, holders(slot))
        if shortfall := next(filter(None, map(budget.shortfall, budget.of_tier(tier))), None):
            return AtCap(tier, holders(slot), shortfall)
    used_up = budget.used_up(context.opened_to(tier)) if budget.quotas else ()
    if not used_up or any(map(satisfiable, context.confined_to(tier).spec.allowed_nodes)):
        return None
    return AtCap(tier, holders(used_up[0].limit.slot), used_up[0])


def pools_left_out(context: PodContext, tiers: Iterable[Tier]) -> str:
    """In words, the quotas that keep the pod off some of these tiers' nodes."""
    used_up = (
        (each for tier in tiers for each in context.budget.used_up(context.opened_to(tier)))
        if context.budget.quotas
        else ()
    )
    return "; ".join(
        dict.fromkeys(f"not in {each.limit.quota.quota.pool}: {each}" for each in used_up if each.limit.quota)
    )


def free_places(context: PodContext, tier: Tier, returning: int = 0) -> int:
    """How many more such pods the tier admits. Those `returning` hold their places, but count in no share."""
    places = list(map(context.budget.free_places, _limits(context, tier)))
    if tier.max_percent is not None and context.share:
        most = tier.max_percent * context.share.pods // 100
        places.append(max(0, most - context.share.others_in(tier) - returning))
    return min(places, default=sys.maxsize)


def place_in_line(context: PodContext) -> InLine | None:
    """For a pod that no tier takes: the first limit that alone keeps it from nodes where it could run."""
    for tier in context.usable_tiers:
        if not (tier.max_resources or context.budget.quotas):
            continue
        limits = *context.budget.of_tier(tier), *context.budget.of_quotas(context.opened_to(tier))
        shortfalls = list(filter(None, map(context.budget.shortfall, limits)))
        in_line = context.budget.in_line_for(shortfalls[0].limit) if len(shortfalls) == 1 else None
        if in_line and _could_run(context, tier, shortfalls[0]):
            return in_line
    return None


def _could_run(context: PodContext, tier: Tier, shortfall: Shortfall) -> bool:
    quota = shortfall.limit.quota
    pod = context.within(tier, quota.tier.nodes if quota else tier.nodes)
    if context.volumes.blocked:
        return False
    if context.why_unmodelled or (quota.tier if quota else tier).pool.autoscaled:
        return True
    return context.state.capacity.objection_when_empty(pod, instead_of=context.own_uids) is None


def _limits(context: PodContext, tier: Tier) -> list[Limit]:
    quotas = context.budget.of_quotas(context.unbound_spec(tier)) if context.budget.quotas else ()
    return [*context.budget.of_tier(tier), *quotas]
