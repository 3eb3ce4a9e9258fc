"""A pod that stays gated for want of room stands by: a placeholder keeps it in the autoscalers' sight.

Unlike an ask, that has no end and holds neither room nor a place.
"""

from collections.abc import Sequence

from webhook.model.plan import Tier, merged
from webhook.placement.decide.assessment import AwaitsSpread
from webhook.placement.decide.caps import free_places
from webhook.placement.decide.context import PodContext
from webhook.placement.decide.decision import Decision, EndAsk, StartAsks
from webhook.placement.decide.growth import possible, wanted_in
from webhook.placement.decide.room import needs_no_new_node
from webhook.placement.decide.spread import per_host, spread_of
from webhook.placement.state.records import ANY_DOMAIN, Ask
from webhook.placement.state.slots import slot_in
from webhook.podspec.placeholder import placeholder_for


def standing_by(context: PodContext, tiers: Sequence[Tier]) -> Decision | None:
    """What brings the pod's standby in line with these tiers; None once it is."""
    covered, ask = [tier for tier in tiers if _may_stand_by_for(context, tier)], context.ask
    if not covered:
        return Decision(EndAsk("abandoned")) if ask else None
    everywhere, spread = merged(covered), spread_of(context)
    options = possible(context, everywhere, spread.to_ask_for("standing-by")) if spread else [ANY_DOMAIN]
    if not options:
        return standing_by(context, ())
    wanted = wanted_in(context, everywhere, domains := options[0])
    # Where only the spread keeps the pod from a domain's room, no node is needed.
    needs_a_node = not (spread and needs_no_new_node(context, everywhere, domains, spread))
    if (
        ask
        and not ask.is_firm
        and (ask.wanted, ask.domains, bool(ask.placeholder)) == (wanted, domains, needs_a_node)
    ):
        return None
    pod, pools = context.confined_to(everywhere), context.state.view.catalog.pools
    placeholder = (
        placeholder_for(pod, wanted, pools, per_host=per_host(context), is_standby=True)
        if needs_a_node
        else None
    )
    # A pool's listings share one slot, where the pod must count once.
    slots = dict.fromkeys(slot_in(tier, pod, context.rule) for tier in covered if context.is_limited(tier))
    standby = Ask(
        pod.metadata,
        everywhere,
        wanted,
        None,
        context.now,
        placeholder,
        domains,
        standby_in=tuple(slots),
        is_firm=False,
    )
    return Decision(StartAsks((standby,)), requeue_at=context.now)


def awaiting_domain(context: PodContext, choice: AwaitsSpread) -> Decision | None:
    """The pod counts in that domain meanwhile, so that its siblings ask for the others."""
    wanted, ask = wanted_in(context, choice.tier, choice.domains), context.ask
    if ask and (ask.wanted == wanted or (not ask.is_standby and ask.tier.nodes == choice.tier.nodes)):
        return None
    standby = Ask(context.pod.metadata, choice.tier, wanted, None, context.now, domains=choice.domains)
    return Decision(StartAsks((standby,)), requeue_at=context.now)


def _may_stand_by_for(context: PodContext, tier: Tier) -> bool:
    """An autoscaled tier is asked instead. In a capped one, a workload wants only nodes it can use."""
    if tier.can_be_asked or context.state.view.catalog.pools.is_virtual(tier.nodes):
        return False
    if not context.is_limited(tier):
        return True
    slot, ask = slot_in(tier, context.pod, context.rule), context.ask
    others = context.state.asks.standing_by(context.pod.metadata, slot) - bool(ask and slot in ask.standby_in)
    return others < free_places(context, tier)
