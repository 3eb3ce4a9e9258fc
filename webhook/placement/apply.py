"""The only code that changes the state after a decision, or after the cluster's answer to one."""

from dataclasses import replace

from webhook.model.backoff import Backoff
from webhook.model.plan import Key
from webhook.placement.decide.decision import (
    Action,
    CreatePlaceholder,
    Decision,
    DeletePlaceholder,
    EndAsk,
    GetInLine,
    Patch,
    Removal,
    Rerank,
    StartAsks,
    Unassume,
    Write,
)
from webhook.placement.state.cache import PodCache
from webhook.placement.state.queue import Item
from webhook.placement.state.records import OwnerStatus
from webhook.placement.state.waiting import CAPACITY_FREED, POLICY_GRACE, AskOutcome, Gated

_REFUSED_WRITES = Backoff(0.5, 60.0)
_EVICTION_RETRY = 5.0
_REFUSED_PLACEHOLDER_RETRY = 30.0


def apply(cache: PodCache, item: Item, decision: Decision, now: float) -> None:
    """A write counts as done from here on, so that the next decision sees it."""
    _next_states(cache, item, decision, now)
    match decision.action:
        case Patch(old=old, new=new, placeholder=placeholder):
            cache.assume(old.metadata.uid, new, now)
            if placeholder:
                cache.asks.deleting(placeholder, now)
        case Removal(old=old, reservation=reservation):
            if reservation:
                cache.reservations.reserve(reservation, now)
            cache.assume(old.metadata.uid, old, now)
        case Rerank() as rerank:
            _rerank(cache, item.uid, rerank, now)
        case EndAsk(outcome):
            _end_ask(cache, item.uid, outcome, now)
        case action:
            _prepare(cache, item, action, now)
            cache.queue.add_at(item, decision.requeue_at, decision.triggers)


def _next_states(cache: PodCache, item: Item, decision: Decision, now: float) -> None:
    if decision.owner_state:
        owner = item.uid if item.kind == "owner" else cache.records[item.uid].owner
        cache.set_owner_state(owner, decision.owner_state)
    if decision.waiting:
        cache.set_waiting(item.uid, decision.waiting, now)
    if item.kind == "pod":
        cache.lines.set(item.uid, decision.in_line, now)
        if not isinstance(decision.action, GetInLine):
            cache.reservations.end_claimed(item.uid, now)


def _prepare(cache: PodCache, item: Item, action: Action | None, now: float) -> None:
    """For the actions after which the item goes on waiting."""
    match action:
        case Unassume():
            cache.capacity.unassume(item.uid)
            cache.queue.notify(CAPACITY_FREED, now)
        case GetInLine(pod, until):
            cache.capacity.get_in_line(pod, cache.records[item.uid].turn, until)
        case StartAsks(asks):
            for ask in asks:
                cache.asks.start(ask, now)
        case CreatePlaceholder():
            cache.asks.give_turn(item.uid)
        case DeletePlaceholder(pod):
            cache.asks.deleting(pod, now)


def _rerank(cache: PodCache, group: str, rerank: Rerank, now: float) -> None:
    cache.ranks.tidied(group, rerank.rewrites)
    for patch in rerank.patches:
        cache.assume(patch.old.metadata.uid, patch.new, now)


def _end_ask(cache: PodCache, uid: str, outcome: AskOutcome, now: float) -> None:
    ask, waiting = cache.asks.end(uid, outcome, now), cache.records[uid].waiting
    if ask is None:
        return
    cache.asks.wake_asker(ask, now)
    if waiting and outcome != "abandoned" and not ask.is_return:
        # The next tier's wait starts here.
        state = replace(waiting.state, since=now) if isinstance(waiting.state, Gated) else waiting.state
        failed = (*waiting.failed_asks, (ask.wanted, outcome))
        cache.set_waiting(uid, waiting._replace(state=state, failed_asks=failed), now)


def placeholder_was_sent(cache: PodCache, name: str, result: str, now: float) -> None:
    """A conflict means that one of that name exists, and the watch will show it."""
    if result != "unknown":
        cache.asks.placeholders_are_refused = result == "refused"
    if result in ("refused", "unknown"):
        cache.asks.create_again(name, now + (_REFUSED_PLACEHOLDER_RETRY if result == "refused" else 1.0), now)


def write_conflicted(cache: PodCache, write: Write, now: float) -> None:
    """The write did not happen, and the pod's newer state is on its way."""
    if isinstance(write, Removal):
        _cancel_removal(cache, write, now, now)


def write_refused(cache: PodCache, write: Write, now: float) -> None:
    """The write did not happen: the pod gives up its place, and is decided on again later."""
    if isinstance(write, Removal):
        _cancel_removal(cache, write, now, now + _EVICTION_RETRY)
    record = cache.records.get(write.old.metadata.uid)
    if record is None or record.assumed is not (write.new if isinstance(write, Patch) else write.old):
        return
    if waiting := record.waiting:
        failures = _REFUSED_WRITES.failed(waiting.failed_writes, now)
        cache.set_waiting(record.uid, waiting._replace(failed_writes=failures), now)
    cache.assume(record.uid, None, now)


def policy_is_gone(cache: PodCache, uid: str, key: Key, asked_at: float, now: float) -> None:
    record = cache.records.get(uid)
    if record and record.rule and record.rule.missing_policy == key and record.waiting:
        check = record.waiting.policy_check
        if check and check.since + POLICY_GRACE <= asked_at:
            cache.set_waiting(
                uid, record.waiting._replace(policy_check=check._replace(is_confirmed=True)), now
            )
            cache.queue.add(Item("pod", uid), now)


def owner_was_read(cache: PodCache, owner: str, status: OwnerStatus, now: float) -> None:
    cache.reservations.end_unwanted(owner, status, cache.pods_of(owner), now)


def first_ordinal_was_read(cache: PodCache, owner: str, status: OwnerStatus | None, now: float) -> None:
    first = status.first_ordinal if status else -1
    has_one_pod = status is not None and status.replicas == 1
    cache.set_owner_state(
        owner, cache.owner_state(owner)._replace(first_ordinal=first, has_one_pod=has_one_pod)
    )
    cache.queue.add(Item("owner", owner), now)
    for record in cache.pods_of(owner):
        if record.waiting:
            cache.refresh(record.uid, now)


def owner_changed(cache: PodCache, owner: str) -> None:
    cache.set_owner_state(owner, cache.owner_state(owner)._replace(first_ordinal=None, has_one_pod=False))


def _cancel_removal(cache: PodCache, removal: Removal, now: float, evict_again_at: float) -> None:
    if removal.reservation is None:
        return
    owner = removal.reservation.owner
    cache.reservations.cancel(removal.reservation, now)
    if removal.verb == "evict":
        state = cache.owner_state(owner)
        failures = state.failed_returns._replace(until=max(state.failed_returns.until, evict_again_at))
        cache.set_owner_state(owner, state._replace(depth_before=None, failed_returns=failures))
        cache.queue.add(Item("owner", owner), now)
