"""A released pod that has no node: it spills, or is replaced, or waits."""

from collections.abc import Sequence
from dataclasses import replace

import msgspec

from webhook.fit import has_stock_scheduler
from webhook.fit.claims import claims_of, is_being_provisioned
from webhook.fit.shapes import wide_spreads
from webhook.model.backoff import Backoff
from webhook.model.nodeset import only_value
from webhook.model.plan import Tier
from webhook.placement.decide import writes
from webhook.placement.decide.asking import own_ask
from webhook.placement.decide.assess import assess
from webhook.placement.decide.assessment import Assessment, AwaitsTermination, Full, HasRoom, MayGrow
from webhook.placement.decide.context import PodContext
from webhook.placement.decide.decision import Decision, Event, StartAsks, Unassume
from webhook.placement.decide.growth import refusals_end_at
from webhook.placement.decide.outdated import replace_outdated
from webhook.placement.decide.reach import may_stay_gated
from webhook.placement.decide.reasons import caps_in_words, holders_in_words, reason_for, waiting_for_node
from webhook.placement.decide.select import candidates, select
from webhook.placement.state.records import ANY_DOMAIN, Domains
from webhook.placement.state.waiting import (
    CAPACITY_FREED,
    NEVER,
    Unschedulable,
    Waiting,
    node_filled,
    sibling_unschedulable,
)
from webhook.podspec import edits
from webhook.podspec.reachability import affinity_allows, is_kept_out

# How long the scheduler gets to use room that the fit model sees. Its own backoff reaches ten seconds.
SHORT_GRACE, LONG_GRACE = 2.0, 12.0
_WRONG_FITS = Backoff(60.0, 3600.0)


def decide_pending(context: PodContext, waiting: Waiting) -> Decision:
    if context.pod.status.nominated_node_name:
        return Decision()
    if is_being_provisioned(context.pod, context.state.view.storage):
        return Decision(triggers=(CAPACITY_FREED,))
    if isinstance(waiting.state, Unschedulable):
        return _decide_unschedulable(context, waiting, waiting.state)
    sibling = sibling_unschedulable(context.record.owner)
    decision = _move(context) if context.mark else Decision()
    return replace(decision, triggers=(sibling, *decision.triggers))


def _decide_unschedulable(context: PodContext, waiting: Waiting, state: Unschedulable) -> Decision:
    """A pod that the scheduler goes on refusing gives up its room, or others would pass empty nodes by."""
    now, fits_since = context.now, None
    if context.state.capacity.assumed_node(context.record.uid):
        fits_since = now if state.fits_since is None else state.fits_since
    gives_up_at = NEVER if fits_since is None else fits_since + LONG_GRACE
    if now >= gives_up_at:
        refuted = replace(state, fits_since=None, model_was_wrong=True)
        return Decision(Unassume(), waiting=waiting._replace(state=refuted), requeue_at=now)
    waiting = waiting._replace(state=replace(state, fits_since=fits_since))
    decision = _move(replace(context, record=msgspec.structs.replace(context.record, waiting=waiting)))
    return replace(
        decision,
        waiting=decision.waiting or waiting,
        requeue_at=min(decision.requeue_at, gives_up_at),
    )


def _move(context: PodContext) -> Decision:
    if node := _room_for_another_scheduler(context):
        return Decision(triggers=(CAPACITY_FREED, node_filled(node)))
    state = context.wait_state
    is_refused = isinstance(state, Unschedulable) and state.fits_since is None
    if is_refused and (replacement := replace_outdated(context)):
        return replacement
    if context.spreads_over_tiers and _is_in_one_domain(context):
        return _leave_its_domain(context)
    if all(map(context.is_open, context.usable_tiers)):
        return Decision(triggers=(CAPACITY_FREED,))
    assessments = assess(context)
    wait = select(each for each in assessments if context.is_open(each.tier))
    # An earlier tier can be taken at once, a later one only after the wait.
    options = [
        each
        for each in assessments
        if not context.is_open(each.tier)
        and (wait is None or context.position(each.tier) < context.position(wait.tier))
    ]
    decision = _start_ask(context, wait) or _choose(context, assessments, options)
    if isinstance(wait, MayGrow) and not decision.action:
        decision = replace(decision, event=waiting_for_node(wait.tier, wait.until) if wait.until else None)
    return replace(
        decision,
        assessments=assessments,
        requeue_at=min(
            decision.requeue_at,
            refusals_end_at(assessments),
            (isinstance(wait, MayGrow | AwaitsTermination) and wait.until) or NEVER,
        ),
        triggers=context.room_triggers,
    )


def _room_for_another_scheduler(context: PodContext) -> str | None:
    """Such a scheduler may mark a pod that is only queued, so its mark counts where the fit model agrees."""
    if has_stock_scheduler(context.pod.spec, context.state.settings):
        return None
    return context.state.capacity.find_node(context.pod, instead_of=context.own_uids)


def _is_in_one_domain(context: PodContext) -> bool:
    keys = (spread.term.topology_key for spread in wide_spreads(context.pod))
    is_pinned = any(only_value(context.pod.spec.allowed_nodes, key) is not None for key in keys)
    return context.rule.notes.own is not None and is_pinned


def _leave_its_domain(context: PodContext) -> Decision:
    """It was released to room that is gone. Its replacement waits at the gate, for any tier and domain."""
    state, assessments = context.wait_state, assess(context)
    choice = select(assessments)
    decision = Decision()
    if isinstance(state, Unschedulable) and choice:
        reason = reason_for(assessments, choice.tier)
        decision = _replace(
            context, state, choice.tier, reason, choice.domains if isinstance(choice, HasRoom) else ANY_DOMAIN
        )
    return replace(decision, assessments=assessments, triggers=context.room_triggers)


def _start_ask(context: PodContext, wait: Assessment | None) -> Decision | None:
    """The scheduler has marked the pod in an autoscaled tier, so the autoscaler sees it from now on."""
    state, waiting = context.wait_state, context.record.waiting
    if not (isinstance(wait, MayGrow) and wait.until is None and isinstance(state, Unschedulable)):
        return None
    since = context.now if waiting and waiting.failed_asks else state.since
    return Decision(StartAsks((own_ask(context, wait, since),)), requeue_at=context.now)


def _choose(
    context: PodContext, assessments: Sequence[Assessment], options: Sequence[Assessment]
) -> Decision:
    """A toleration opens a tier that the pod's affinity allows. Any other tier takes a new pod."""
    below_cap = candidates(options)
    spill = next((each.tier for each in below_cap if _can_spill_to(context, each.tier)), None)
    was_gated = context.rule.notes.own is not None
    better = select(
        each
        for each in options
        if was_gated and (spill is None or context.position(each.tier) < context.position(spill))
    )
    if spill and not (better and context.record.is_replaceable):
        remark = f"it cannot be moved to {better.tier.name}" if better else ""
        return _spill(context, spill, reason_for(assessments, spill, remark))
    state = context.wait_state
    if not isinstance(state, Unschedulable):  # an equivalent pod's mark is enough for a toleration only
        return Decision()
    target = (
        better.tier if better else _after_the_wait(context, assessments, below_cap) if was_gated else None
    )
    if target:
        return _replace(context, state, target, reason_for(assessments, target))
    return Decision(event=_why_stuck(context, options))


def _can_spill_to(context: PodContext, tier: Tier) -> bool:
    """Where the pod's affinity takes in only a part of the tier, a toleration must open a node there."""
    spec, nodes = context.pod.spec, context.state.view.nodes
    if not affinity_allows(spec, tier) or context.budget.used_up(edits.opening(spec, [tier])):
        return False
    if context.takes_in(tier):
        return True
    shares_a_node = not nodes.members(spec.allowed_nodes).names.isdisjoint(nodes.members(tier.nodes).names)
    return shares_a_node and is_kept_out(tier, spec.tolerations, nodes)


def _after_the_wait(
    context: PodContext, assessments: Sequence[Assessment], others: Sequence[Assessment]
) -> Tier | None:
    """Where a replacement goes although no tier has room, so that other autoscalers see it."""
    own = [each for each in assessments if each.tier in context.open_tiers]
    if not context.record.is_replaceable or any(isinstance(each, MayGrow) for each in own):
        return None
    if not any(isinstance(each, Full) and each.gave_up for each in own):
        return None
    last = own[-1].tier
    if len(own) > 1:  # it has had its release to several tiers, so only one that is yet to answer is worth it
        others = [each for each in others if not (isinstance(each, Full) and each.gave_up)]
    if later := [each.tier for each in others if context.position(each.tier) > context.position(last)]:
        return later[0]
    # It was the last to be asked. The gate will open every tier, or hold the replacement without a place.
    # It holds a pod only while the fit model is trusted.
    state = context.wait_state
    is_trusted = not (isinstance(state, Unschedulable) and state.model_was_wrong)
    is_worth_it = others or (is_trusted and context.is_limited(last) and may_stay_gated(context))
    return last if len(own) == 1 and last.can_be_asked and is_worth_it else None


def _spill(context: PodContext, tier: Tier, reason: str) -> Decision:
    if context.state.settings.mode == "audit" and not context.record.was_admitted:
        return Decision()
    if held := _wait_for_scheduler(context):
        return held
    spec = edits.only_needed(
        context.pod.spec, edits.opening(context.pod.spec, [tier]), context.state.view.nodes
    )
    if spec == context.pod.spec:
        return Decision()
    message = f"This pod found no room, so tier {tier.name} of {context.plan.source} is open to it."
    return Decision(writes.spill(context, spec, tier, reason), Event("Spilled", message, is_warning=False))


def _replace(
    context: PodContext, state: Unschedulable, tier: Tier, reason: str, domains: Domains = ANY_DOMAIN
) -> Decision:
    record, now = context.record, context.now
    if state.fits_since is not None:
        return Decision()
    to = "others" if tier in context.open_tiers else f"tier {tier.name}"
    stuck = f"This pod is pinned to tiers where it does not fit, and cannot be widened to {to}."
    if not record.is_replaceable:
        return Decision(event=Event("StuckInTier", f"{stuck} Recreate it, or add nodes."))
    owner = context.state.owner_state(record.owner)
    # A replacement that was sent to a tier with a wait was not expected to find room there.
    was_reserved = record.waiting is not None and record.waiting.reserved_tier is not None
    is_stuck_again = was_reserved and not any(each.wait for each in context.open_tiers)
    if now < owner.wrong_fits.until:
        if is_stuck_again:
            return Decision(requeue_at=owner.wrong_fits.until)
    elif is_stuck_again or state.model_was_wrong:
        owner = owner._replace(wrong_fits=_WRONG_FITS.failed(owner.wrong_fits, now))
    event = Event("Replaced", f"{stuck} podplacer deleted it, so that its replacement can go there.", False)
    return Decision(writes.removal(context, "delete", tier, reason, domains), event, owner_state=owner)


def _why_stuck(context: PodContext, options: Sequence[Assessment]) -> Event | None:
    source = context.source
    if below_cap := candidates(options):
        names = ", ".join(each.tier.name for each in below_cap)
        return Event(
            "StuckInTier",
            f"This pod is pinned to tiers that are full, and {names} of {source} cannot take it as things "
            "stand. Add nodes, or recreate it.",
        )
    caps = caps_in_words(options)
    message = (
        f"The tiers open to this pod are full, and the others of {source} are at their cap ({caps}). "
        f"Add nodes, raise a cap or lower the replicas.{holders_in_words(options)}"
    )
    return Event("AtCap", message) if caps else None


def _wait_for_scheduler(context: PodContext) -> Decision | None:
    """While the fit model sees room in the pod's open tiers, the scheduler may still use it."""
    state, capacity = context.wait_state, context.state.capacity
    if not isinstance(state, Unschedulable):
        return Decision() if capacity.assumed_node(context.record.uid) else None
    if state.fits_since is None:
        return None
    # The mark may have been about a claim that was not ready.
    is_fresh = state.mark.generation == capacity.generation and not any(claims_of(context.pod))
    grace = SHORT_GRACE if is_fresh else LONG_GRACE
    return Decision(requeue_at=state.fits_since + grace) if context.now < state.fits_since + grace else None
