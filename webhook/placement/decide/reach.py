"""Where a pod can still go once it has left the gate. Its affinity is fixed then; its tolerations are not."""

import math
from collections.abc import Sequence

from webhook.model.plan import Tier
from webhook.placement.decide.assessment import Assessment, HasRoom
from webhook.placement.decide.context import PodContext
from webhook.placement.decide.spread import spread_of
from webhook.podspec import edits
from webhook.podspec.reachability import is_kept_out, trusts_unschedulable


def spill_tier(context: PodContext, chosen: Sequence[Tier]) -> Tier | None:
    """The last tier, if a pod released to `chosen` can get its affinity now and its tolerations later."""
    tiers, spec, plan = context.usable_tiers, context.pod.spec, context.plan
    if len(tiers) < 2 or not trusts_unschedulable(spec, plan):
        return None
    last = tiers[-1]
    others = [tier for tier in chosen if tier is not last]
    if not others or any(tier.nodes == last.nodes for tier in tiers[:-1]):
        return None
    if last in chosen and not plan.ordered:
        return None
    tolerations = edits.opening(spec, others).tolerations
    return last if is_kept_out(last, tolerations, context.state.view.nodes) else None


def must_have_room(context: PodContext, chosen: Sequence[Tier]) -> bool:
    """Whether a release to these tiers, if they have no room, could strand the pod or weaken its spread.

    Or leave it to be bound before we know which tier's labels it needs.
    """
    spread = spread_of(context)
    # We cannot steer a pod to one host, so the scheduler alone may find one that a spread over hosts allows.
    if spread and not (spread.hosts and spread.is_whole_in(chosen)):
        return True
    if context.why_unmodelled:
        return False
    if _is_narrowed_by_a_quota(context, chosen):
        return True
    later = spill_tier(context, chosen)
    opened = [tier for tier in chosen if tier is not later]
    if len(opened) > 1 and any(tier.labels or tier.annotations for tier in opened):
        return True
    if context.record.is_replaceable:
        return False
    reachable = {tier.nodes for tier in (*chosen, later) if tier}
    return any(tier.nodes not in reachable and not tier.is_closed for tier in context.usable_tiers)


def can_leave(context: PodContext, tier: Tier, following: Assessment | None) -> bool:
    """Whether a pod that is released to a full tier can get to the following one, or never has to."""
    if context.spreads_over_tiers or _is_narrowed_by_a_quota(context, [tier]):
        return False
    if context.record.is_replaceable or tier.wait == math.inf:
        return True
    if following is None or spill_tier(context, [tier]) is not following.tier:
        return False
    is_sure = isinstance(following, HasRoom) and not context.is_limited(following.tier)
    return is_sure or not must_have_room(context, [tier])


def preempts_first(context: PodContext, tier: Tier) -> bool:
    """Whether the pod would preempt in the tier before it moved on, were there no caps and so no gate."""
    if context.plan.preempts_first:
        return not context.why_unordered
    tiers = context.usable_tiers
    if len(tiers) != 2 or tier is not tiers[0] or context.why_unordered:
        return False
    return spill_tier(context, [tier]) is not None


def may_stay_gated(context: PodContext) -> bool:
    """Whether a pod that no tier can take waits at the gate, where only a placeholder can ask for it."""
    tiers = context.usable_tiers
    if len(tiers) < 2 or context.why_unordered or context.state.asks.placeholders_are_refused:
        return False
    return any(map(context.is_limited, tiers))


def _is_narrowed_by_a_quota(context: PodContext, tiers: Sequence[Tier]) -> bool:
    return bool(context.budget.quotas) and any(context.kept_out_of(context.opened_to(tier)) for tier in tiers)
