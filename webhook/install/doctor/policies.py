"""Policies that are invalid, or that name a pool with no nodes."""

from collections.abc import Callable, Iterator
from typing import TypeVar

from webhook.install.doctor.finding import CheckContext, Finding
from webhook.model.errors import InvalidError
from webhook.model.nodeset import describe
from webhook.model.plan import Key, Plan
from webhook.rules.placement_pool import check_registration
from webhook.rules.pod_fields import check_unmerged_keys
from webhook.rules.pod_metadata import check_annotations

T = TypeVar("T")


def check(context: CheckContext) -> Iterator[Finding]:
    catalog = context.view.catalog
    for key, problem in sorted(catalog.invalid.items()):
        yield _invalid(key, problem)
    for policy in sorted(catalog.policies(), key=lambda policy: policy.key):
        try:
            plan = policy.compile(catalog.pools)
        except InvalidError as error:
            yield _invalid(policy.key, str(error))
        else:
            yield from _would_be_denied(str(policy.key), check_unmerged_keys, plan.rules)
            yield from _would_be_denied(str(policy.key), check_annotations, plan)
            yield from _empty_pools(policy.key, plan, context)
    for pool in catalog.pools:
        yield from _would_be_denied(f"PlacementPool {pool.name}", check_registration, pool)


def _would_be_denied(name: str, check: Callable[[T], None], subject: T) -> Iterator[Finding]:
    try:
        check(subject)
    except InvalidError as error:
        yield Finding(
            "invalid-policy", f"{name} is in force, and would be denied today: {error}", "correct it"
        )


def _invalid(key: Key, problem: str) -> Finding:
    return Finding("invalid-policy", f"{key} is skipped: {problem}", "correct it, or delete it")


def _empty_pools(key: Key, plan: Plan, context: CheckContext) -> Iterator[Finding]:
    for name, pool in {
        tier.name: tier.pool for tier in plan.tiers if 0 not in (tier.cap, tier.max_percent)
    }.items():
        if name in plan.missing_pools:
            problem = f"{key} names the pool {name}, which does not exist"
            yield Finding("empty-pool", problem, "create that PlacementPool, or correct the name")
        elif not (pool.autoscaled or context.view.nodes.members(pool.nodes).names):
            problem = f"{key}: no node matches its tier {name} ({describe(pool.nodes)})"
            yield Finding("empty-pool", problem, "add or label nodes, or correct the pool's selector")
