"""The tiers of a plan that one pod can use, whatever the cluster's state."""

import posixpath
from typing import NamedTuple

from webhook.model.memo import WeakMemo
from webhook.model.nodeset import ANYWHERE, NodeSet, describe, intersection, is_inside, overlap, satisfiable
from webhook.model.plan import Plan, Tier
from webhook.model.pod import PodSpec
from webhook.rules.errors import DeniedError
from webhook.rules.neighbours import contradiction

FEATURES = ("hostNetwork", "privileged", "resourceClaims", "hostPath", "volumeClaims")
# Virtual nodes provide this one host path.
_HARMLESS_HOST_PATH = "/etc/localtime"


class Eligible(NamedTuple):
    tiers: tuple[Tier, ...]
    warnings: tuple[str, ...] = ()


def features_of(spec: PodSpec) -> frozenset[str]:
    """What the pod uses that a pool may be unable to run."""
    found = []
    if spec.host_network:
        found.append("hostNetwork")
    if spec.resource_claims:
        found.append("resourceClaims")
    for container in spec.containers + spec.init_containers:
        if container.security_context.privileged:
            found.append("privileged")
    for volume in spec.volumes:
        if volume.host_path and posixpath.normpath(volume.host_path.path) != _HARMLESS_HOST_PATH:
            found.append("hostPath")
        if volume.is_claim:
            found.append("volumeClaims")
    return frozenset(found)


def eligible(spec: PodSpec, plan: Plan) -> Eligible:
    """The plan's tiers that the pod can use. Raises a DeniedError if the pod rules them all out.

    The result has no tiers if the plan has none, or if its pools do not exist yet.
    """
    if spec.affinity and (plan.rules.near or plan.rules.apart):
        clash = contradiction(spec.affinity.pod_affinity, plan.rules.apart) or contradiction(
            plan.rules.near, spec.affinity.pod_anti_affinity
        )
        if clash:
            raise DeniedError(f"the pod's own affinity conflicts with {plan.origin}: {clash}; remove one")
    return _remembered(plan, spec.allowed_nodes, features_of(spec))


def _eligible(plan: Plan, own: NodeSet, features: frozenset[str]) -> Eligible:
    # A pod that rules out every node by itself is not our conflict to name.
    self_defeating = not any(map(satisfiable, own))
    if not self_defeating and not overlap(own, plan.rules.required):
        raise _contradiction(own, plan, plan.rules.required)
    possible = [tier for tier in plan.tiers if overlap(tier.nodes, plan.rules.required)]
    further = ANYWHERE if is_inside(own, plan.rules.required) else plan.rules.required
    allowed = [tier for tier in possible if self_defeating or overlap(own, _within(tier, further))]
    lost = {tier: " and ".join(sorted(features & tier.pool.cannot_run)) for tier in allowed}
    tiers = tuple(tier for tier in allowed if not lost[tier])
    if plan.tiers and not tiers and not plan.missing_pools:
        raise _nothing_left(own, plan, possible, lost)
    warnings = tuple(
        f"{plan.origin}: the pod uses {feature}, which {tier.pool.name} nodes cannot run; it stays off them"
        for tier, feature in lost.items()
        if feature
    )
    return Eligible(tiers, warnings)


def _within(tier: Tier, required: NodeSet) -> NodeSet:
    return tier.nodes if required == ANYWHERE else intersection(tier.nodes, required)


_remembered = WeakMemo[Plan, Eligible](_eligible, 1024)


def _nothing_left(own: NodeSet, plan: Plan, possible: list[Tier], lost: dict[Tier, str]) -> DeniedError:
    if lost:
        tier, feature = next(iter(lost.items()))
        return DeniedError(
            f"{plan.origin} sends the pod to {tier.pool.name} nodes, which cannot run {feature}; "
            f"remove {feature}, or allow other nodes"
        )
    if possible:
        return _contradiction(own, plan, tuple(term for tier in possible for term in tier.nodes))
    return DeniedError(
        f"{plan.origin} requires {describe(plan.rules.required)}, which rules out every one of its tiers "
        f"({', '.join(tier.name for tier in plan.tiers)}); change one of them"
    )


def _contradiction(own: NodeSet, plan: Plan, ours: NodeSet) -> DeniedError:
    return DeniedError(
        f"the pod's own nodeSelector and node affinity ({describe(own[:4])}) contradict "
        f"{plan.origin} ({describe(ours[:4])}); change one of them"
    )
