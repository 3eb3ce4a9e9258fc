"""A pod at our gate: it is released to one tier or to several, or it stays."""

from collections.abc import Sequence
from dataclasses import replace

from webhook.model import names
from webhook.model.plan import Tier
from webhook.placement.decide import holding, writes
from webhook.placement.decide.asking import placeholder_ask
from webhook.placement.decide.assess import assess
from webhook.placement.decide.assessment import (
    Assessment,
    AwaitsBinds,
    AwaitsSpread,
    AwaitsTermination,
    HasRoom,
    MayGrow,
    Unfit,
)
from webhook.placement.decide.caps import pools_left_out
from webhook.placement.decide.context import ANY_NODE, PodContext
from webhook.placement.decide.decision import Decision, EndAsk, Event, GetInLine, Patch, StartAsks
from webhook.placement.decide.ordinals import look_up_first_ordinal
from webhook.placement.decide.outdated import replace_outdated, replace_outgrown, without_a_tier
from webhook.placement.decide.reach import can_leave, may_stay_gated, must_have_room, spill_tier
from webhook.placement.decide.reasons import left_out_event, reason_for, waiting_for_node
from webhook.placement.decide.select import candidates, following, has_nowhere_to_go, select
from webhook.placement.decide.share import PodShare
from webhook.placement.decide.standby import awaiting_domain
from webhook.placement.state.records import ANY_DOMAIN, Domains
from webhook.placement.state.waiting import BINDS_DONE, NEVER, Gated, Waiting
from webhook.podspec import edits
from webhook.podspec.ownership import without_our_preferences
from webhook.podspec.quotas import has_quota_mark

_LONG_HELD = 60.0
_HAS_A_PLACE = "its quotas have a place for it, so the scheduler chooses"
# Not every change that lets a pod have its placeholder's room is a trigger.
_RECHECK_BOUND = 2.0


def decide_gated(context: PodContext, state: Gated) -> Decision:
    if replacement := replace_outgrown(context):
        return replacement
    if context.denial:
        return Decision(EndAsk("abandoned")) if context.ask else without_a_tier(context)
    if lookup := look_up_first_ordinal(context):
        return lookup
    assessments = assess(context, until_room=not context.why_unordered)
    decision, waiting = _choose(context, state, assessments), context.record.waiting
    if waiting and state.in_line_since and not (decision.waiting or isinstance(decision.action, GetInLine)):
        decision = replace(decision, waiting=waiting._replace(state=replace(state, in_line_since=None)))
    if context.share and waiting and not isinstance(decision.action, Patch):
        decision = replace(decision, waiting=_ranked(decision.waiting or waiting, context.share, assessments))
    return replace(decision, assessments=assessments)


def lift_gate(context: PodContext) -> Decision:
    """For a pod that no rule governs any more."""
    if has_quota_mark(context.pod.metadata) and names.PLACED_BY not in context.pod.metadata.annotations:
        return Decision(writes.lift_gate(context, "no quota holds it any more, so the scheduler chooses"))
    message = (
        "No rule names this pod any more, so podplacer lifted its gate and left the choice to the scheduler."
    )
    patch = writes.lift_gate(context, "no rule names it any more, so the scheduler chooses")
    return Decision(patch, Event("PolicyGone", message, is_warning=False))


def _ranked(waiting: Waiting, share: PodShare, assessments: Sequence[Assessment]) -> Waiting:
    """A pod that stays holds its rank, and its part of the share of the tier that it waits for."""
    choice = None if has_nowhere_to_go(assessments) else select(assessments)
    return waiting._replace(rank=share.rank, awaited_tier=choice.tier.id if choice else None)


def _choose(context: PodContext, state: Gated, assessments: Sequence[Assessment]) -> Decision:
    choice = select(assessments)
    if isinstance(choice, MayGrow) and choice.tier.can_be_asked:
        return _ask(context, state, assessments, choice)
    if isinstance(choice, AwaitsSpread):
        return awaiting_domain(context, choice) or Decision(triggers=context.room_triggers)
    if isinstance(choice, AwaitsTermination):
        return Decision(requeue_at=choice.until, triggers=context.room_triggers)
    return _release_or_hold(context, state, assessments)


def _release_or_hold(context: PodContext, state: Gated, assessments: Sequence[Assessment]) -> Decision:
    below_cap, choice = [each.tier for each in candidates(assessments)], select(assessments)
    is_left_to_the_scheduler = len(below_cap) > 1 and context.why_unordered
    if isinstance(choice, AwaitsBinds) and not is_left_to_the_scheduler:
        return _get_in_line(context, state, choice)
    if context.ask and not context.ask.is_standby and not isinstance(choice, HasRoom):
        return Decision(EndAsk("abandoned"))
    if is_left_to_the_scheduler and not must_have_room(context, below_cap):
        return _release(context, assessments, below_cap, f"{context.why_unordered}, so the scheduler chooses")
    if not isinstance(choice, HasRoom | MayGrow) or has_nowhere_to_go(assessments):
        return _without_room(context, state, assessments)
    if isinstance(choice, MayGrow) and choice.until is not None:
        return holding.for_a_wait(context, state, choice.tier, choice.until)
    is_reserved = context.record.waiting and context.record.waiting.reserved_tier == choice.tier.id
    remark = "it replaces a pod that was moved" if is_reserved else ""
    return _release(context, assessments, [choice.tier], remark, choice.domains)


def _get_in_line(context: PodContext, state: Gated, choice: AwaitsBinds) -> Decision:
    waiting, in_line = (
        context.record.waiting,
        replace(state, in_line_since=state.in_line_since or context.now),
    )
    return Decision(
        GetInLine(choice.pod, choice.until),
        requeue_at=choice.until,
        triggers=(BINDS_DONE, *context.room_triggers),
        waiting=waiting and waiting._replace(state=in_line),
    )


def _ask(context: PodContext, state: Gated, assessments: Sequence[Assessment], choice: MayGrow) -> Decision:
    """A pod asks for itself if it can move on after a refusal. Otherwise a placeholder asks for it."""
    tier = choice.tier
    if choice.until is not None:
        # The deadline moves while the ask waits for its turn.
        event = waiting_for_node(tier, choice.until if context.ask and context.ask.has_turn else NEVER)
        placeholder = context.placeholder_in(tier)
        recheck_at = context.now + _RECHECK_BOUND if placeholder and placeholder.spec.node_name else NEVER
        return Decision(event=event, requeue_at=recheck_at, triggers=context.room_triggers)
    if can_leave(context, tier, following(assessments, tier)) and not _has_asked_before(context, state, tier):
        return _release(context, assessments, [tier])
    return Decision(StartAsks((placeholder_ask(context, choice),)), requeue_at=context.now)


def _has_asked_before(context: PodContext, state: Gated, tier: Tier) -> bool:
    """To ask for itself again would cost it another deletion. A new leader can go only by its age."""
    waiting = context.record.waiting
    if state.asks_again or context.placeholder_in(tier):
        return True
    is_old = context.now - state.since > _LONG_HELD or bool(waiting and waiting.failed_asks)
    return is_old and context.record.is_replaceable and may_stay_gated(context)


def _without_room(context: PodContext, state: Gated, assessments: Sequence[Assessment]) -> Decision:
    if not assessments:
        return _release(context, assessments, [], "its rule has no tiers")
    below_cap = [each.tier for each in candidates(assessments)]
    unfit = [each.tier for each in assessments if isinstance(each, Unfit)]
    if (below_cap or unfit or len(context.usable_tiers) < len(assessments)) and (
        replacement := replace_outdated(context)
    ):
        return replacement
    if not (below_cap or unfit):
        return holding.at_caps(context, state, assessments)
    if _stays_gated(context, below_cap, unfit):
        return holding.until_room(context, state, assessments)
    remark = "so it takes the first room that comes" if len(below_cap) > 1 else ""
    return _release(context, assessments, below_cap, remark)


def _stays_gated(context: PodContext, below_cap: Sequence[Tier], unfit: Sequence[Tier]) -> bool:
    """A released pod could not take a node that an autoscaler adds to a tier which is unfit for it now."""
    pools = context.state.view.catalog.pools
    if not below_cap or any(context.is_limited(tier) and not pools.is_virtual(tier.nodes) for tier in unfit):
        return True
    # Once every pool has said that it cannot grow, a pod holds no place under a cap. A last tier that is not
    # marked may have an autoscaler all the same, which must see the pod.
    return must_have_room(context, below_cap) or (below_cap[-1].can_be_asked and may_stay_gated(context))


def _release(
    context: PodContext,
    assessments: Sequence[Assessment],
    chosen: Sequence[Tier],
    remark: str = "",
    domains: Domains = ANY_DOMAIN,
) -> Decision:
    remark = "; ".join(filter(None, (remark, pools_left_out(context, chosen))))
    if context.rule.plan is None:
        return Decision(writes.lift_gate(context, reason_for((), None, remark or _HAS_A_PLACE), domains))
    chosen = [tier for tier in chosen if tier is not ANY_NODE]
    later = spill_tier(context, chosen)
    opened = [tier for tier in chosen if tier is not later]
    reachable = [*opened, later] if later else opened
    own = without_our_preferences(context.pod.spec, context.rule.notes)
    spec, count = edits.released_to(own, context.plan, opened, reachable)
    if context.share and len(chosen) == 1 and chosen[0] in context.share.due:
        remark = "; ".join(filter(None, (f"it was below its minimum of {chosen[0].minimum}", remark)))
    reason = reason_for(assessments, chosen[-1] if chosen else None, remark) or _HAS_A_PLACE
    event = left_out_event(context.plan, reachable[count:]) if count < len(reachable) else None
    return Decision(writes.release(context, edits.within(spec, domains.term), opened[:count], reason), event)
