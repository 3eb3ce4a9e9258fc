"""What a quota's status tells the API server, so that it can refuse pods while our server is down.

The chart's outage-guard.yaml reads it in CEL, and `selects` and `stops` must agree with that.
"""

from collections.abc import Iterable, Iterator

from webhook.model.base import ObjectMeta, Value
from webhook.model.names import NAMESPACE_NAME_LABEL
from webhook.model.node import NodeIndex
from webhook.model.pod import PodSpec
from webhook.model.pools import Pool
from webhook.model.quota import Quota
from webhook.model.selectors import Requirement, term_of
from webhook.model.taints import Taint, Toleration, tolerated

# An expression that runs out of its CEL budget fails open, and its cost is the product of these two.
MAX_TAINTS, MAX_TOLERATIONS = 16, 256
# The status of a larger pool names none of its nodes, since it would change with each of them.
MAX_NODE_NAMES = 64
# The server and the API server each follow quotas and namespaces by a watch, and either may be this late.
WATCH_LAG = 5.0
# These come and go with a node's health, and every pod tolerates some of them.
_NODE_CONDITIONS = "node.kubernetes.io/"


class PoolTaint(Value, frozen=True, order=True):
    key: str
    effect: str
    value: str | None = None  # None stands for any value

    def may_be_tolerated_by(self, toleration: Toleration) -> bool:
        """Whether the toleration could match this taint. `Lt` and `Gt` are assumed to match."""
        if toleration.key not in ("", self.key) or toleration.effect not in ("", self.effect):
            return False
        return toleration.operator not in ("", "Equal") or self.value in (None, toleration.value)


TaintSet = tuple[PoolTaint, ...]


class OutageGuard(Value, frozen=True):
    namespace_expressions: tuple[Requirement, ...]
    taint_sets: tuple[TaintSet, ...]  # a pod that tolerates all of one set could enter the pool
    node_names: tuple[str, ...] = ()  # and so could one that names one of these

    def selects(self, namespace: ObjectMeta) -> bool:
        labels = namespace.labels | {NAMESPACE_NAME_LABEL: namespace.name}
        return all(wanted.accepts(labels.get(wanted.key)) for wanted in self.namespace_expressions)

    def stops(self, spec: PodSpec) -> bool:
        if spec.node_name in self.node_names or len(spec.tolerations) > MAX_TOLERATIONS:
            return True
        return any(
            all(any(map(taint.may_be_tolerated_by, spec.tolerations)) for taint in taints)
            for taints in self.taint_sets
        )


def outage_guard_for(quota: Quota, pool: Pool, nodes: NodeIndex) -> OutageGuard | None:
    """The guard for a quota's status, or None if no taint keeps pods out of its pool."""
    taint_sets = sorted(set(filter(None, _taint_sets(pool, nodes))))
    if sum(map(len, taint_sets)) > MAX_TAINTS:
        # To tolerate a whole set, a pod must tolerate the key of its first taint.
        keys: set[TaintSet] = {(PoolTaint(first.key, first.effect),) for first, *_ in taint_sets}
        taint_sets = sorted(keys)[:MAX_TAINTS]
    selector = quota.namespace_selector
    expressions = term_of(selector.match_labels).match_expressions + selector.match_expressions
    members = nodes.members(pool.nodes).names
    node_names = tuple(sorted(members)) if len(members) <= MAX_NODE_NAMES else ()
    return OutageGuard(expressions, tuple(taint_sets), node_names) if taint_sets else None


def _taint_sets(pool: Pool, nodes: NodeIndex) -> Iterator[TaintSet]:
    """The combinations of taints on the pool's nodes. A future node may have any one taint."""
    on_nodes: Iterable[tuple[Taint, ...]] = nodes.members(pool.nodes).taints
    for taints in on_nodes or ((taint,) for taint in pool.taints):
        own = (taint for taint in taints if taint.is_hard and tolerated(taint, pool.tolerations))
        lasting = (taint for taint in own if not taint.key.startswith(_NODE_CONDITIONS))
        yield tuple(sorted(PoolTaint(taint.key, taint.effect, taint.value) for taint in lasting))
