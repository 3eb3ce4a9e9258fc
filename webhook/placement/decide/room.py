"""Whether one tier has room for one pod, as the nodes stand."""

from collections.abc import Callable

from msgspec.structs import replace

from webhook.model.names import HOSTNAME
from webhook.model.plan import Tier
from webhook.placement.decide.assessment import AwaitsBinds, AwaitsSpread, Full, HasRoom, Preempts, Unfit
from webhook.placement.decide.context import PodContext
from webhook.placement.decide.growth import no_new_node_helps
from webhook.placement.decide.spread import Horizon, PlanSpread
from webhook.placement.state.records import ANY_DOMAIN, Domains
from webhook.placement.state.waiting import Gated

Room = HasRoom | AwaitsBinds | AwaitsSpread | Full | Unfit

LONGEST_IN_LINE = 60.0  # so that no stream of others' pods holds one up for good


def room_in(context: PodContext, tier: Tier, spread: PlanSpread | None) -> Room:
    """The fit model answers, unless the scheduler has tried the pod or its placeholder there."""
    full = Full(tier, has_nodes=bool(context.state.view.nodes.members(tier.nodes).names))
    if context.is_open(tier) and context.mark and not spread:
        return full
    if not full.has_nodes or _has_no_placeholder_room(context, tier):
        return _unfit(context, full) or full
    options = spread.among_nodes(tier, "released") if spread else [ANY_DOMAIN]
    found = _first(context, tier, options, context.state.capacity.find_node)
    if awaiting := _awaits_binds(context, tier, [found[1]] if found else options, has_room=bool(found)):
        return awaiting
    if found:
        return HasRoom(tier, *found)
    return _unfit(context, full) or (_beyond_the_spread(context, full, spread) if spread else full)


def room_by_preemption(
    context: PodContext, tier: Tier, spread: PlanSpread | None
) -> Preempts | AwaitsBinds | None:
    options = spread.among_nodes(tier, "released") if spread else [ANY_DOMAIN]
    found = _first(context, tier, options, context.state.capacity.find_victims_node)
    return found and (_awaits_binds(context, tier, [found[1]], has_room=True) or Preempts(tier, *found))


def needs_no_new_node(context: PodContext, tier: Tier, domains: Domains, spread: PlanSpread) -> bool:
    """Whether a node there would take the pod, once its spreads over zones and the like allow that."""
    return spread.hosts_admit(tier, domains) != "no" and _has_room(context, tier, domains, HOSTNAME)


def _has_room(context: PodContext, tier: Tier, domains: Domains, *spread_keys: str) -> bool:
    """Only the pod's spreads over these keys count."""
    pod = context.confined_to(tier, domains)
    kept = tuple(each for each in pod.spec.topology_spread_constraints if each.topology_key in spread_keys)
    pod = replace(pod, spec=replace(pod.spec, topology_spread_constraints=kept))
    return context.state.capacity.find_node(pod, instead_of=context.own_uids) is not None


def _first(
    context: PodContext, tier: Tier, options: list[Domains], find: Callable[..., str | None]
) -> tuple[str, Domains] | None:
    for domains in options:
        if node := find(context.confined_to(tier, domains), instead_of=context.own_uids):
            return node, domains
    return None


def _has_no_placeholder_room(context: PodContext, tier: Tier) -> bool:
    """A placeholder that asks for one domain says nothing of the others."""
    placeholder = context.placeholder_in(tier)
    if placeholder is None or context.spreads_over_tiers:
        return False
    return not placeholder.spec.node_name or context.state.capacity.is_preemptible(placeholder)


def _awaits_binds(
    context: PodContext, tier: Tier, options: list[Domains], *, has_room: bool
) -> AwaitsBinds | None:
    state = context.wait_state
    if not isinstance(state, Gated) or context.why_unmodelled:
        return None
    if context.now >= (gives_up_at := (state.in_line_since or context.now) + LONGEST_IN_LINE):
        return None
    for pod in (context.confined_to(tier, each) for each in options):
        until = context.state.capacity.uncertain_until(
            pod, context.record.turn, has_room=has_room, instead_of=context.own_uids, now=context.now
        )
        if until is not None:
            return AwaitsBinds(tier, min(until, gives_up_at), pod)
    return None


def _beyond_the_spread(context: PodContext, full: Full, spread: PlanSpread) -> AwaitsSpread | Full:
    """Room that the spread will allow once other pods have their nodes is better than a later tier."""
    horizon: Horizon = "asking"
    if isinstance(context.wait_state, Gated):
        options = spread.among_nodes(full.tier, horizon)
        if found := _first(context, full.tier, options, context.state.capacity.find_node):
            return AwaitsSpread(full.tier, found[1])
    return Full(full.tier, has_nodes=True, by_spread=_has_room(context, full.tier, ANY_DOMAIN))


def _unfit(context: PodContext, full: Full) -> Unfit | None:
    """A pod takes no place under a cap where it cannot run, and waits in no tier that lacks its volume."""
    tier = full.tier
    if context.why_unmodelled or context.is_open(tier):
        return None
    is_virtual = context.state.view.catalog.pools.is_virtual(tier.nodes)
    is_fixed = full.has_nodes and (is_virtual or not (tier.pool.autoscaled or tier.wait))
    for_any_cause = (is_fixed and context.is_limited(tier)) or no_new_node_helps(context, full)
    if not (for_any_cause or (is_fixed and (context.volumes.reach or context.volumes.drivers))):
        return None
    pod = context.confined_to(tier)
    objection = context.state.capacity.objection_when_empty(pod, instead_of=context.own_uids)
    return Unfit(tier, objection) if objection and (for_any_cause or objection.kind == "volume") else None
