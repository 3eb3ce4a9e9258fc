"""A scheduler for the cluster in memory. It shares no code with the fit model, and packs as it is told."""

from collections import Counter

from msgspec.structs import replace

from tests import world
from tests.placement import scenery
from webhook.model.pod import Condition, Pod, PodStatus
from webhook.podspec.placeholder import is_placeholder


def cpus_of(pod):
    asked = str(pod.spec.containers[0].resources.requests.get("cpu", 0)) if pod.spec.containers else "0"
    return int(asked[:-1]) // 1000 if asked.endswith("m") else int(asked)


def zone_of(node):
    return node["metadata"]["labels"].get(world.ZONE)


def hard_spreads(pod):
    return [each for each in pod.spec.topology_spread_constraints if each.is_hard]


class Scheduler:
    def __init__(self, cluster):
        self.preempts = False  # placeholders it always does
        self._cluster = cluster

    def schedule(self, pod, choice=0):
        """Any node that fits will do: preferences promise nothing."""
        cluster, spec = self._cluster, scenery.plain(pod.spec)
        if pod.spec.node_name or pod.spec.scheduling_gates or pod.is_finished:
            return
        admitting = [name for name in cluster.nodes if self.admits(name, pod, spec)]
        fitting = [name for name in admitting if self.has_room(name, pod)] or self._preempt(pod, admitting)
        if fitting:
            name = fitting[choice % len(fitting)]
            cluster.disks.give(pod, name)
            status = PodStatus("Pending", (Condition("PodScheduled", "True", "", cluster.stamp),))
            cluster.save(Pod(pod.metadata, replace(pod.spec, node_name=name), status))
        elif not pod.is_unschedulable:
            verdict = Condition("PodScheduled", "False", "Unschedulable", cluster.stamp)
            cluster.save(replace(pod, status=replace(pod.status, conditions=(verdict,))))

    def has_room(self, name, pod, without=()):
        room = self._cluster.nodes[name]["status"]["allocatable"]
        pods = [pod, *(each for each in self._cluster.on_node(name) if each not in without)]
        has_room = len(pods) <= int(room["pods"]) and sum(map(cpus_of, pods)) <= int(room["cpu"])
        return has_room and name not in self._cluster.broken

    def room_for(self, name, pods):
        """How many of these pods the node surely takes, whichever come."""
        room, there = self._cluster.nodes[name]["status"]["allocatable"], self._cluster.on_node(name)
        free_cpus, largest = int(room["cpu"]) - sum(map(cpus_of, there)), max(1, *map(cpus_of, pods))
        return min(int(room["pods"]) - len(there), free_cpus // largest)

    def by_domain(self, pod, spread, names):
        """The pods on these nodes that one of the pod's spreads counts, with a zero for each empty domain."""
        counts = Counter()
        for name in names:
            alike = (each.metadata for each in self._cluster.on_node(name) if not each.is_terminating)
            counts[self.domain_of(name, spread)] += sum(
                each.namespace == pod.metadata.namespace and spread.label_selector.matches(each.labels)
                for each in alike
            )
        del counts[None]
        return counts

    def domain_of(self, name, spread):
        return self._cluster.nodes[name]["metadata"]["labels"].get(spread.topology_key)

    def admits(self, name, pod, spec=None):
        nodes, spec = self._cluster.nodes, spec or scenery.plain(pod.spec)
        if not (scenery.admits(nodes[name], spec) and self._cluster.disks.allow(pod, nodes[name])):
            return False
        near = pod.spec.affinity and pod.spec.affinity.pod_affinity
        if nodes[name]["spec"].get("unschedulable") or (
            near and not self._has_partner(name, near.required[0])
        ):
            return False
        apart = pod.spec.affinity and pod.spec.affinity.pod_anti_affinity
        if apart and any(self._has_partner(name, term) for term in apart.required):
            return False
        return all(self._keeps(each, name, pod, spec) for each in hard_spreads(pod))

    def _keeps(self, spread, name, pod, spec):
        selected = [
            each for each, node in self._cluster.nodes.items() if world.selects(spec, node["metadata"])
        ]
        counts, domain = self.by_domain(pod, spread, selected), self.domain_of(name, spread)
        fewest = min(counts.values()) if len(counts) >= (spread.min_domains or 1) else 0
        return domain in counts and counts[domain] + 1 - fewest <= spread.max_skew

    def _has_partner(self, name, term):
        return any(term.label_selector.matches(each.metadata.labels) for each in self._cluster.on_node(name))

    def _preempt(self, pod, admitting):
        for name in admitting if pod.spec.preemption_policy != "Never" else ():
            lesser = [
                each
                for each in self._cluster.on_node(name)
                if each.spec.priority < pod.spec.priority and (self.preempts or is_placeholder(each.metadata))
            ]
            if self.has_room(name, pod, without=lesser):
                for victim in sorted(lesser, key=lambda each: each.spec.priority):
                    if not self.has_room(name, pod):
                        self._cluster.purge(victim)
                return [name]
        return []
