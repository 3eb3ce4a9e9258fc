"""An ask for a node, from its start to its answer, and the placeholders that nobody needs."""

from webhook.placement.decide.assessment import MayGrow
from webhook.placement.decide.context import PodContext
from webhook.placement.decide.decision import CreatePlaceholder, Decision, DeletePlaceholder, EndAsk
from webhook.placement.decide.growth import wanted_in
from webhook.placement.decide.spread import per_host
from webhook.placement.state.reader import State
from webhook.placement.state.records import Ask
from webhook.placement.state.waiting import NEVER, placeholder_freed, scheduled_at, time_of
from webhook.podspec.placeholder import placeholder_for

_AFTER_UNUSED_NODES = 900.0  # a return that was blocked for a whole wait asks again only this much later
_BOUND_STANDBY_STAYS = 1.0  # so that its pod is released before the next standby takes the room


def own_ask(context: PodContext, choice: MayGrow, since: float) -> Ask:
    """For a Pending pod, which the autoscaler sees."""
    tier, wanted = choice.tier, wanted_in(context, choice.tier, choice.domains)
    return Ask(context.pod.metadata, tier, wanted, context.hold_in(tier), since)


def placeholder_ask(context: PodContext, choice: MayGrow) -> Ask:
    """For a pod that is gated, or runs elsewhere. It carries on with a placeholder that exists already."""
    state, ask = context.state, own_ask(context, choice, context.now)
    node = state.view.nodes.get(context.pod.spec.node_name)
    placeholder = placeholder_for(
        context.confined_to(choice.tier),
        ask.wanted,
        state.view.catalog.pools,
        node,
        per_host=per_host(context),
    )
    if existing := state.asks.placeholder(placeholder.metadata.name):
        ask = ask._replace(since=time_of(existing.metadata.creation_timestamp, context.now))
    is_return = bool(context.pod.spec.node_name)
    # A pod that runs counts in its domain already.
    domains = choice.domains._replace(counted=()) if is_return else choice.domains
    return ask._replace(placeholder=placeholder, domains=domains, is_return=is_return)


def decide_ask(state: State, ask: Ask, now: float) -> Decision:
    if ask.is_standby:
        return _decide_standby(state, ask, now)
    placeholder, deadline = state.asks.placeholder(ask.placeholder_name), state.asks.deadline(ask)
    asker = placeholder.metadata if placeholder else None if ask.placeholder else ask.pod
    has_a_node = state.asks.has_a_node(ask)
    if asker and not has_a_node and state.refusals.was_told_no(asker):
        return Decision(EndAsk("refused"))
    if now < deadline:
        return Decision(requeue_at=deadline) if asker else _create(state, ask, deadline, now)
    if has_a_node and ask.is_return and ask.pod.controller:
        # The pool did grow, so this must not keep the workload's new pods from asking.
        owner = state.owner_state(ask.pod.controller.uid)._replace(asks_again_at=now + _AFTER_UNUSED_NODES)
        return Decision(EndAsk("abandoned"), owner_state=owner)
    return Decision(EndAsk("timed-out"))


def decide_placeholder(state: State, name: str, now: float) -> Decision:
    unwanted = state.asks.unwanted_placeholder(name)
    if unwanted is None or unwanted.is_terminating:
        return Decision()
    due = state.asks.delete_at(unwanted)
    return Decision(requeue_at=due) if now < due else Decision(DeletePlaceholder(unwanted))


def _decide_standby(state: State, ask: Ask, now: float) -> Decision:
    """The fit model does not see its placeholder, so one that has a node is only in the way."""
    placeholder = state.asks.placeholder(ask.placeholder_name)
    if placeholder is None:
        return _create(state, ask, NEVER, now) if ask.placeholder else Decision()
    if not placeholder.spec.node_name:
        return Decision()
    due = scheduled_at(placeholder, now) + _BOUND_STANDBY_STAYS
    return Decision(requeue_at=due) if now < due else Decision(DeletePlaceholder(placeholder))


def _create(state: State, ask: Ask, deadline: float, now: float) -> Decision:
    namespace = ask.pod.namespace
    if not ask.has_turn:
        # Its workload's refusal is as good as its own, since it has not asked yet.
        if not ask.is_standby and (refusal := state.refusals.in_force(ask.pod, ask.wanted, now)):
            return Decision(EndAsk(refusal.outcome))
        # Standbys never end, so they leave half to the asks.
        limit = state.settings.placeholder_limit
        if state.asks.placeholders_for(namespace) >= (limit // 2 if ask.is_standby else limit):
            return Decision(requeue_at=deadline, triggers=(placeholder_freed(namespace),))
    if now < ask.create_at or ask.placeholder is None:
        return Decision(requeue_at=min(deadline, ask.create_at))
    return Decision(CreatePlaceholder(ask.placeholder), requeue_at=deadline)
