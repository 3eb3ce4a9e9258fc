"""Moving pods back to an earlier tier, one of an owner at a time, where a plan has `returnAfter`."""

from collections.abc import Iterator

from webhook.fit import uncovered
from webhook.model import names
from webhook.model.durations import format_duration
from webhook.model.plan import Plan, Tier
from webhook.placement.attention import is_away
from webhook.placement.case import Case
from webhook.placement.ledger import Ledger
from webhook.placement.records import Group, Owner, Record
from webhook.placement.steps import Notice, Removal
from webhook.rules.errors import DeniedError

# Each look costs the owner's pods, not only the waiting ones.
_LOOK_EVERY = 0.5
# Nothing wakes a group when others take the room, which must start the wait again.
_LOOKS_PER_WAIT, _SHORTEST_RECHECK = 20, 5.0
# For a pod that the fit model does not cover, whose volume may tie it to its tier for good.
_BLIND_TRIES = 3
_FIRST_BACKOFF, _LONGEST_BACKOFF = 10.0, 3600.0


def returns(ledger: Ledger, group: Group, now: float) -> Iterator[Removal]:
    if not group.away or ledger.settings.mode == "audit":
        return
    if now < group.returned_at + _LOOK_EVERY:
        ledger.agenda.wake(group, group.returned_at + _LOOK_EVERY)
        return
    group.returned_at = now
    ledger.agenda.watch_room(group)
    for uid in list(group.away):
        if removal := _return_one(ledger, group, group.owners[uid], now):
            yield removal


def _is_at_rest(owner: Owner) -> bool:
    records = owner.pods.values()
    all_ready = all(each.pod.is_ready and not (each.assumed or each.pod.is_terminating) for each in records)
    return all_ready and len(records) >= 2 and not any(each.holds_place for each in owner.promises)


def _judge_last_return(owner: Owner, depth_before: int, now: float) -> None:
    owner.depth_before = None
    if _total_depth(owner) < depth_before:
        owner.returning.strikes = 0
    else:
        owner.returning.strike(now, _FIRST_BACKOFF, _LONGEST_BACKOFF)


def _return_one(ledger: Ledger, group: Group, owner: Owner, now: float) -> Removal | None:
    is_at_rest = _is_at_rest(owner)
    if owner.depth_before is not None:
        if not is_at_rest:
            return None
        _judge_last_return(owner, owner.depth_before, now)
    move = _find_move(ledger, group, owner, now) if len(owner.pods) >= 2 else None
    if move is None:
        owner.room_since = None
        return None
    case, wait, tier = move
    if owner.returning.strikes >= _BLIND_TRIES and uncovered(case.pod):
        return None
    if owner.room_since is None:
        owner.room_since = now
    if not is_at_rest or case.is_before(max(owner.room_since + wait, owner.returning.until)):
        case.wake_at(now + max(wait / _LOOKS_PER_WAIT, _SHORTEST_RECHECK))
        return None
    owner.depth_before = _total_depth(owner)
    message = f"Tier {tier.name} has had room for {format_duration(wait)}, so this pod was evicted."
    return case.remove(tier, "evict", Notice("Returning", message, is_warning=False))


def _find_move(ledger: Ledger, group: Group, owner: Owner, now: float) -> tuple[Case, float, Tier] | None:
    """An owner's pods are alike, so only the one in the latest tier is tried."""
    movable = (each for each in owner.pods.values() if is_away(each) and not _must_stay(each))
    record = max(movable, key=_depth, default=None)
    if record is None or record.governance is None or record.tier is None:
        return None
    case, plan = Case(ledger, group, record, record.governance, now), record.governance.plan
    if plan is None or plan.return_after is None:
        return None
    try:
        earlier = [tier for tier in case.usable_tiers(plan) if _number(plan, tier) < _depth(record)]
    except DeniedError:
        return None
    tier = next((each for each in earlier if _is_a_gain(case, each, record.tier)), None)
    return (case, plan.return_after, tier) if tier else None


def _is_a_gain(case: Case, tier: Tier, current: Tier) -> bool:
    return tier.nodes != current.nodes and case.has_slot(tier) and case.has_room(tier)


def _must_stay(record: Record) -> bool:
    marks = record.pod.metadata.labels | record.pod.metadata.annotations
    return marks.get(names.DO_NOT_DISRUPT, "false") != "false" or marks.get(names.SAFE_TO_EVICT) == "false"


def _total_depth(owner: Owner) -> int:
    return sum(map(_depth, owner.pods.values()))


def _depth(record: Record) -> int:
    plan = record.governance.plan if record.governance else None
    return _number(plan, record.tier) if plan and record.tier else 0


def _number(plan: Plan, tier: Tier) -> int:
    same = (
        index for index, each in enumerate(plan.tiers) if (each.name, each.cost) == (tier.name, tier.cost)
    )
    return next(same, 0)
