"""Which pods of lower priority the scheduler would remove to make room. PodDisruptionBudgets are not read."""

from itertools import islice
from typing import NamedTuple

from webhook.fit.node_info import NodeInfo
from webhook.fit.shapes import needs_of
from webhook.fit.snapshot import Snapshot
from webhook.model.pod import Pod

_NODES_COMPARED = 8


class Preemption(NamedTuple):
    node: str
    victims: tuple[Pod, ...]  # the most important first


def preemption(snapshot: Snapshot, pod: Pod) -> Preemption | None:
    """Finds a node and victims for a pod that fits nowhere. The snapshot is left as it was."""
    if pod.spec.preemption_policy == "Never" or not snapshot.population.has_below(pod.spec.priority):
        return None
    options = filter(None, (_on(host, snapshot, pod) for host in hosts_with_lesser_pods(snapshot, pod)))
    return min(islice(options, _NODES_COMPARED), key=_harm, default=None)


def hosts_with_lesser_pods(snapshot: Snapshot, pod: Pod) -> list[NodeInfo]:
    """The pod's possible nodes that hold pods of lower priority, the lowest priority first."""
    needs = needs_of(pod)
    hosts = (
        host for host in snapshot.layout.members(needs.nodes) if host.lowest_priority < pod.spec.priority
    )
    return sorted(
        (host for host in hosts if not host.closed_to(needs.tolerations)),
        key=lambda host: host.lowest_priority,
    )


def fits_by_preemption(snapshot: Snapshot, pod: Pod, host: NodeInfo) -> bool:
    with snapshot.without(
        [uid for uid, pod_info in host.pods.items() if pod_info.pod.spec.priority < pod.spec.priority]
    ):
        return snapshot.objection(pod, host.name) is None


def _on(host: NodeInfo, snapshot: Snapshot, pod: Pod) -> Preemption | None:
    """Picks victims on one node: it removes all pods of lower priority, and puts back those that fit."""
    lesser = [
        pod_info.pod for pod_info in host.pods.values() if pod_info.pod.spec.priority < pod.spec.priority
    ]
    lesser.sort(key=lambda other: (-other.spec.priority, other.metadata.created, other.metadata.name))
    for pod_info in lesser:
        snapshot.remove_pod(pod_info.metadata.uid)
    fits = snapshot.objection(pod, host.name) is None
    victims = []
    for pod_info in lesser:
        snapshot.add_pod(pod_info, host.name)
        if fits and snapshot.objection(pod, host.name):
            snapshot.remove_pod(pod_info.metadata.uid)
            victims.append(pod_info)
    for pod_info in victims:
        snapshot.add_pod(pod_info, host.name)
    return Preemption(host.name, tuple(victims)) if victims else None


def _harm(option: Preemption) -> tuple[int, int, int]:
    priorities = [victim.spec.priority for victim in option.victims]
    return priorities[0], len(priorities), sum(priorities)
