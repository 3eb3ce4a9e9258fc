"""Moving pods back to an earlier tier, one of an owner at a time, where a plan has `returnAfter`."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice

from webhook.model.backoff import Backoff
from webhook.model.durations import format_duration
from webhook.model.plan import Tier
from webhook.placement.decide import writes
from webhook.placement.decide.asking import placeholder_ask
from webhook.placement.decide.assess import assess
from webhook.placement.decide.assessment import HasRoom, MayGrow
from webhook.placement.decide.away import (
    earlier,
    is_earlier,
    may_return,
    next_to_go,
    readiness_to_go,
    sort_of,
    total_depth,
)
from webhook.placement.decide.caps import free_places
from webhook.placement.decide.context import PodContext
from webhook.placement.decide.decision import Decision, Event, StartAsks
from webhook.placement.decide.growth import refusals_end_at
from webhook.placement.decide.ordinals import look_up_first_ordinal
from webhook.placement.decide.reasons import reason_for
from webhook.placement.decide.select import select
from webhook.placement.state.needs_reconcile import is_away
from webhook.placement.state.reader import State
from webhook.placement.state.records import Ask, OwnerState, Record
from webhook.placement.state.waiting import CAPACITY_FREED, node_filled, scheduled_at

# To go through all of an owner's pods is done at most this often. The room is watched without a pause.
_SURVEY_EVERY, _SURVEY_EVERY_PER_POD = 0.5, 0.0002
_MOST_NEW_ASKS = 100  # in one decision, which all other pods wait for
_MOST_ASKING = 1000  # of one owner, for one tier; more would only wait for a placeholder
# For a pod that the fit model does not cover.
_UNCOVERED_TRIES = 3
_FAILED_RETURNS = Backoff(10.0, 3600.0)


def decide_return(state: State, owner: str, now: float) -> Decision:
    if state.settings.mode == "audit":
        return Decision()
    history = state.owner_state(owner)
    if now < history.next_survey_at:
        decision = _watch_room(state, state.record(history.next_pod), history, now)
        return replace(decision, requeue_at=history.next_survey_at)
    pods = [PodContext(state, each, each.rule, now) for each in state.pods_of(owner) if each.rule]
    if held := pods and (look_up_first_ordinal(pods[0]) or _wait_for_ranks(pods[0])):
        return held
    is_steady = _all_are_ready(pods) and not state.reservations.holds_room_for(owner)
    if is_steady and history.depth_before is not None:
        history = _after_a_return(history, total_depth(pods) < history.depth_before, now)
    movable = [each for each in pods if may_return(each)]
    context = next_to_go(movable)
    history = history._replace(
        next_survey_at=now + max(_SURVEY_EVERY, _SURVEY_EVERY_PER_POD * len(pods)),
        next_pod=context.record.uid if context else "",
    )
    decision = _watch_room(state, context.record if context else None, history, now)
    return _move(context, decision, movable, total_depth(pods)) if is_steady and context else decision


def _wait_for_ranks(context: PodContext) -> Decision | None:
    """Under shares, which pods are away goes by their ranks."""
    standing = context.record.standing
    tidiness = context.state.ranks.tidiness(standing.group) if context.share and standing else None
    if tidiness is None or tidiness.changed_at is None:
        return None
    return Decision(requeue_at=max(tidiness.due, context.now + _SURVEY_EVERY))


def _watch_room(state: State, record: Record | None, history: OwnerState, now: float) -> Decision:
    """Keeps each earlier tier's clock, and wakes at any change that could stop one."""
    if record is None or record.rule is None or not is_away(record):
        is_between_pods = bool(history.next_pod) and record is None
        return Decision(
            owner_state=history if is_between_pods else history._replace(room_since={}, away_since=None)
        )
    context = PodContext(state, record, record.rule, now)
    assessments = assess(context)
    with_room = [each for each in earlier(assessments, context) if isinstance(each, HasRoom)]
    history = history._replace(
        room_since={each.tier.id: history.room_since.get(each.tier.id, now) for each in with_room},
        away_since=now if history.away_since is None else history.away_since,
    )
    triggers = CAPACITY_FREED, *context.place_triggers, *(node_filled(each.node) for each in with_room)
    return Decision(assessments=assessments, owner_state=history, triggers=triggers)


def _move(context: PodContext, watch: Decision, movable: Sequence[PodContext], depth: int) -> Decision:
    history = watch.owner_state or OwnerState()
    choice = select(earlier(watch.assessments, context))
    watch = replace(watch, requeue_at=refusals_end_at(watch.assessments))
    has_given_up = history.failed_returns.in_a_row >= _UNCOVERED_TRIES and context.uncovered
    if not isinstance(choice, HasRoom | MayGrow) or has_given_up:
        return watch
    due = _due(context, choice.tier, history)
    if context.now < due:
        return replace(watch, requeue_at=min(watch.requeue_at, due))
    if isinstance(choice, MayGrow):
        return _ask(context, watch, choice.tier, movable, history)
    return Decision(
        writes.removal(
            context, "evict", choice.tier, reason_for(watch.assessments, choice.tier), choice.domains
        ),
        Event("Returning", _why_evicted(context, choice.tier), is_warning=False),
        watch.assessments,
        owner_state=history._replace(depth_before=depth),
    )


def _due(context: PodContext, tier: Tier, history: OwnerState) -> float:
    """A fixed pool must have had room all through the wait. One that grows has none until it is asked."""
    if tier.can_be_asked:
        since = max(history.away_since or context.now, scheduled_at(context.pod, context.now))
    else:
        since = history.room_since[tier.id]
    return max(since + (context.plan.return_after or 0.0), history.failed_returns.until)


def _ask(
    context: PodContext, watch: Decision, tier: Tier, movable: Sequence[PodContext], history: OwnerState
) -> Decision:
    """The pods that are due ask together, so that the autoscaler can size its nodes for them."""
    now = context.now
    if now < history.asks_again_at:
        return replace(watch, requeue_at=min(watch.requeue_at, history.asks_again_at))
    due = (
        each
        for each in sorted(movable, key=readiness_to_go, reverse=True)
        if is_earlier(tier, each) and not each.ask and _due(each, tier, history) <= now
    )
    wanted = _asks_of(_beyond_minimums(due, movable), tier)
    asks = tuple(islice(wanted, min(_places_to_ask_for(context, tier, movable), _MOST_NEW_ASKS)))
    if len(asks) == _MOST_NEW_ASKS:
        watch = replace(watch, requeue_at=min(watch.requeue_at, history.next_survey_at))
    return replace(watch, action=StartAsks(asks)) if asks else watch


def _places_to_ask_for(context: PodContext, tier: Tier, movable: Sequence[PodContext]) -> int:
    asking = sum(1 for each in movable if each.ask and each.ask.tier.id == tier.id)
    share, own, places = context.share, context.record.tier, free_places(context, tier, asking)
    if share and tier.minimum and own and tier.index > own.index:
        places = min(places, tier.minimum.of(share.pods) - share.others_in(tier) - asking)
    return max(0, min(places, max(_MOST_ASKING, context.state.settings.placeholder_limit) - asking))


def _beyond_minimums(due: Iterable[PodContext], movable: Sequence[PodContext]) -> Iterator[PodContext]:
    """As many as can leave their tiers together."""
    leaving = Counter(each.record.tier for each in movable if each.ask)
    for each in due:
        own, share = each.record.tier, each.share
        if not (share and own and own.minimum) or share.others_in(own) - leaving[own] >= own.minimum.of(
            share.pods
        ):
            leaving[own] += 1
            yield each


def _asks_of(pods: Iterable[PodContext], tier: Tier) -> Iterator[Ask]:
    """Each pod has its own volumes and its own domain. Where one cannot ask, none of its sort can."""
    in_vain: set[Hashable] = set()
    for context in pods:
        if (sort := sort_of(context)) in in_vain:
            continue
        choices = (each for each in assess(context) if isinstance(each, MayGrow) and each.tier.id == tier.id)
        if choice := next(choices, None):
            yield placeholder_ask(context, choice)
        else:
            in_vain.add(sort)


def _why_evicted(context: PodContext, tier: Tier) -> str:
    wait = format_duration(context.plan.return_after or 0.0)
    if context.record.tier is None:
        return (
            f"This pod's node is in no tier of {context.plan.source}, so it was evicted to tier {tier.name}."
        )
    if context.share and tier in context.share.due:
        return (
            f"Tier {tier.name} is below its minimum of {tier.minimum} and has room, so this pod was evicted."
        )
    if tier.can_be_asked:
        return f"This pod has been away for {wait}, and tier {tier.name} has room, so it was evicted."
    return f"Tier {tier.name} has had room for {wait}, so this pod was evicted."


def _after_a_return(history: OwnerState, has_landed_earlier: bool, now: float) -> OwnerState:
    failures = history.failed_returns
    failures = failures._replace(in_a_row=0) if has_landed_earlier else _FAILED_RETURNS.failed(failures, now)
    return history._replace(depth_before=None, failed_returns=failures)


def _all_are_ready(pods: Sequence[PodContext]) -> bool:
    ready = (each.pod.is_ready and not (each.record.assumed or each.pod.is_terminating) for each in pods)
    return len(pods) >= 2 and all(ready)
