"""What the compilers share: turning a list of pools into tiers that do not overlap."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import cast, get_args

from webhook.model import names
from webhook.model.base import ObjectMeta
from webhook.model.nodeset import ANYWHERE, NodeSet, intersection, without
from webhook.model.plan import Plan, Scope, Tier
from webhook.model.pools import Pool, Pools
from webhook.model.selectors import Term
from webhook.rules.syntax import check_choice

STRATEGIES = ("enforce", "auto", "localPrefer")


def tier_of(pool: Pool, *, cap: int | None = None, wait: float | None = None, cost: int = 0) -> Tier:
    return Tier(pool.name, pool, pool.nodes, cap, wait, cost)


def arranged(tiers: Iterable[Tier]) -> tuple[Tier, ...]:
    """Gives each node to the first tier that has it. A repeated pool takes the pods beyond its cap."""
    done: list[Tier] = []
    for index, tier in enumerate(tiers):
        same = [earlier for earlier in done if earlier.pool.nodes == tier.pool.nodes]
        if same:
            done.append(_listed_again(replace(tier, index=index), same[-1]))
        else:
            nodes = outside(tier.nodes, (earlier.pool for earlier in done))
            done.append(replace(tier, index=index, nodes=nodes))
    return tuple(done)


def _listed_again(tier: Tier, before: Tier) -> Tier:
    """A repeated pool's tier. Its limits add to the earlier tier's, or else cover the whole pool."""
    amounts = {
        name: amount + before.max_resources.get(name, 0) for name, amount in tier.max_resources.items()
    }
    places = 0 if before.pool_cap is None and before.max_resources else before.pool_cap
    return replace(tier, nodes=before.nodes, places_before=places, max_resources=amounts)


def outside(nodes: NodeSet, pools: Iterable[Pool]) -> NodeSet:
    return without(nodes, tuple(term for pool in pools for term in pool.nodes))


def local_beside(others: Iterable[Pool], pools: Pools) -> Pool:
    return replace(pools.local, nodes=outside(ANYWHERE, (Pool("virtual", pools.virtual), *others)))


def narrowed(pool: Pool, term: Term) -> Pool:
    return replace(pool, nodes=intersection(pool.nodes, (term,)))


def burst_plan(source: str, strategy: str, local: Tier, burst: Tier) -> Plan:
    """The plan of CCE's three strategies, whether a label or a profile names them."""
    tiers = (burst,) if strategy == "enforce" else (local, replace(burst, index=1))
    return Plan(source, tiers, ordered=strategy != "auto")


def covered_warnings(tiers: Sequence[Tier]) -> tuple[str, ...]:
    warnings = []
    for index, tier in enumerate(tiers):
        earlier = [other for other in tiers[:index] if other.nodes == tier.nodes]
        is_covered = not tier.minimum and any(not other.caps for other in earlier)
        if tier.pool.nodes and (not tier.nodes or is_covered):
            warnings.append(
                f"tier {index + 1} ({tier.name}) never gets a pod: earlier tiers cover all its nodes; "
                "list the narrower one first"
            )
    return tuple(warnings)


def count_per(metadata: ObjectMeta) -> Scope:
    value = metadata.annotations.get(names.COUNT_PER, "Policy")
    return scope_of(value, f"metadata.annotations[{names.COUNT_PER}]")


def scope_of(value: str, path: str) -> Scope:
    check_choice(value, get_args(Scope), path)
    return cast(Scope, value)
