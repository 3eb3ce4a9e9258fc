"""Which rule applies to a pod, and why the others do not."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from webhook.model import names
from webhook.model.base import ObjectMeta
from webhook.model.errors import InvalidError
from webhook.model.plan import Plan, Policy
from webhook.model.pod import Pod
from webhook.model.settings import Settings
from webhook.model.view import View
from webhook.rules.compose import Composer, composer_for
from webhook.rules.labels import NO_ASKS, Asks, read_fence, read_labels, read_timings


class Ruling(NamedTuple):
    plan: Plan | None = None
    asks: Asks = NO_ASKS
    candidates: Sequence[Policy] = ()  # the policies that match, the best first
    warnings: tuple[str, ...] = ()
    exemption: str = ""  # why no rule may touch the pod

    @property
    def source(self) -> str:
        return self.plan.source if self.plan else ""

    @property
    def passed_over(self) -> tuple[tuple[str, str], ...]:
        """Each policy that matches and lost, with the reason."""
        return tuple(
            (policy.source, self._why_lost(policy))
            for policy in self.candidates
            if policy.source != self.source
        )

    def _why_lost(self, policy: Policy) -> str:
        best = self.candidates[0]
        if policy is best:
            kept = "" if policy.voided_by_off else "; its affinity rules, if any, still hold"
            return f"the label {self.asks} beats a policy{kept}"
        if best.key.namespace and not policy.key.namespace:
            return f"{best.source} is in the pod's namespace"
        if best.selector.size > policy.selector.size:
            return f"{best.source} has more selector labels"
        tie_break = "kind" if best.key.name == policy.key.name else "name"
        return f"{best.source} has as many selector labels, and its {tie_break} comes first"


def exemption(pod: Pod) -> str:
    if pod.metadata.namespace in names.EXCLUDED_NAMESPACES:
        return f"the namespace {pod.metadata.namespace} is left out"
    if pod.belongs_to_a_node:
        return "DaemonSet pods and mirror pods are not placed"
    return "it has a nodeName" if pod.spec.node_name else ""


def rule(metadata: ObjectMeta, owners: Sequence[ObjectMeta], view: View, settings: Settings) -> Ruling:
    """The ruling for a pod with this metadata, as it arrived."""
    chain = (metadata, *owners)
    composer = composer_for(view.catalog.pools, settings)
    asks, warnings = read_labels(chain, settings)
    fence = read_fence(view.namespace(metadata.namespace), settings)
    candidates = list(matching(metadata.namespace, metadata.labels, view, composer))
    if not candidates and asks is NO_ASKS and fence is None:
        return Ruling()
    policy = candidates[0] if candidates else None
    if policy and policy.voided_by_off and asks.burst == "off":
        policy = None
    # A label's plan outlives the policy that it beat, so it takes that policy's timings along.
    asks = read_timings(asks, (*chain, policy.metadata) if policy and asks.replaces_tiers else chain)
    plan = composer.compose(asks, policy, fence)
    return Ruling(plan, asks, candidates, warnings)


def matching(namespace: str, labels: Mapping[str, str], view: View, composer: Composer) -> Iterator[Policy]:
    """The valid policies that match a pod, the best first."""
    policies = view.catalog.matching(namespace, labels)
    if cluster_wide := view.catalog.matching("", labels):
        known = view.namespace(namespace)
        namespace_labels = {names.NAMESPACE_NAME_LABEL: namespace} | (known.labels if known else {})
        policies += [
            policy
            for policy in cluster_wide
            if policy.namespace_selector is None or policy.namespace_selector.matches(namespace_labels)
        ]
    return (policy for policy in policies if not isinstance(composer.compiled(policy), InvalidError))
