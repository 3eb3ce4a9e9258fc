"""Which running pods a fresh placement would put elsewhere, and which of them returns first."""

from collections.abc import Hashable, Iterator, Sequence

from webhook.fit.claims import claims_of
from webhook.model import names
from webhook.model.plan import Tier, TierId
from webhook.placement.decide.assess import assess
from webhook.placement.decide.assessment import Assessment, HasRoom, MayGrow
from webhook.placement.decide.caps import is_below_cap
from webhook.placement.decide.context import PodContext
from webhook.placement.decide.select import select
from webhook.placement.state.needs_reconcile import is_away
from webhook.placement.state.reader import State
from webhook.placement.state.records import Record
from webhook.placement.state.waiting import scheduled_at

_IN_NO_TIER = 1000  # deeper than any tier


def next_to_go(movable: Sequence[PodContext]) -> PodContext | None:
    """Only volumes, domains and ranks set an owner's pods apart, so one of each sort is tried."""
    in_order = sorted(movable, key=readiness_to_go, reverse=True)
    sorts: dict[Hashable, PodContext] = {}
    for context in in_order:
        sorts.setdefault(sort_of(context), context)
        if not (context.pod.spec.volumes or context.spreads_over_tiers or context.share):
            break
    choices = (
        [(each, select(earlier(assess(each), each))) for each in sorts.values()] if len(sorts) > 1 else []
    )
    movers = (each for kind in (HasRoom, MayGrow) for each, choice in choices if isinstance(choice, kind))
    return next(movers, next(iter(in_order), None))


def sort_of(context: PodContext) -> Hashable:
    node = context.state.view.nodes.get(context.pod.spec.node_name)
    keys = (each.topology_key for each in context.pod.spec.topology_spread_constraints if each.is_hard)
    domains = tuple(node.metadata.labels.get(key) for key in keys if key != names.HOSTNAME) if node else ()
    return context.volumes, domains, tuple(_open_to(context)), context.ask is None


def readiness_to_go(context: PodContext) -> tuple[bool, bool, int, int, float]:
    """One whose node has come goes first, or else the furthest away."""
    ask, record = context.ask, context.record
    has_a_node = ask is not None and context.state.asks.has_a_node(ask)
    index, rank = (
        record.tier.index if record.tier else _IN_NO_TIER,
        context.share.rank if context.share else 0,
    )
    return has_a_node, ask is not None, index, rank, -scheduled_at(record.pod, context.now)


def may_return(context: PodContext) -> bool:
    is_misplaced = is_away(context.record) and (context.share is None or any(_open_to(context)))
    return is_misplaced and not _must_stay(context.state, context.record)


def _open_to(context: PodContext) -> Iterator[TierId]:
    """The earlier tiers, less those that are at their percentage."""
    for tier in context.tiers:
        if is_earlier(tier, context) and (tier.max_percent is None or is_below_cap(context, tier)):
            yield tier.id


def earlier(assessments: Sequence[Assessment], context: PodContext) -> list[Assessment]:
    return [each for each in assessments if is_earlier(each.tier, context)]


def is_earlier(tier: Tier, context: PodContext) -> bool:
    """A pod that makes up a minimum stays."""
    own = context.record.tier
    if own is None:
        return True
    return (
        context.position(tier) < context.position(own) and tier.nodes != own.nodes and not _is_needed(context)
    )


def _is_needed(context: PodContext) -> bool:
    own = context.record.tier
    return bool(own and context.share and any(each.id == own.id for each in context.share.due))


def _must_stay(state: State, record: Record) -> bool:
    """Also one whose volumes we cannot see, since they may tie it to its node."""
    marks = record.pod.metadata.labels | record.pod.metadata.annotations
    is_marked = (
        marks.get(names.DO_NOT_DISRUPT, "false") != "false" or marks.get(names.SAFE_TO_EVICT) == "false"
    )
    return is_marked or (any(claims_of(record.pod)) and not state.view.storage.is_complete)


def total_depth(pods: Sequence[PodContext]) -> int:
    """It falls with each return that succeeds."""
    return sum(_IN_NO_TIER if each.record.tier is None else sum(1 for _ in _open_to(each)) for each in pods)
