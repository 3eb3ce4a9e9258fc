"""All the pods on nodes, and the counts of them that affinity and spread ask for."""

from collections import Counter
from collections.abc import Hashable, Iterable
from typing import TypeVar

from webhook.fit.domain_counts import Announce, CounterIndex, DomainCounter, SpreadDomains
from webhook.fit.node_info import PodInfo
from webhook.fit.peers import NamespaceLabels, Peers, PeerTerm
from webhook.model.base import ObjectMeta

T = TypeVar("T")


class Population:
    def __init__(self, namespace_labels: NamespaceLabels, announce: Announce) -> None:
        self.pods: dict[str, PodInfo] = {}
        self._namespace_labels = namespace_labels
        self._announce = announce
        self._namespaces: Counter[str] = Counter()
        self._priorities: Counter[int] = Counter()
        # By key and value, for the keys that a selector has asked about.
        self._by_label: dict[str, dict[str, set[PodInfo]]] = {}
        # Where the pods are that hold each anti-affinity term.
        self._holders: dict[PeerTerm, DomainCounter] = {}
        self._holder_index = CounterIndex()
        self.forget_counts()

    def forget_counts(self) -> None:
        self.size_of_counts = 0
        self._counters: dict[Hashable, DomainCounter] = {}
        self._counter_index = CounterIndex()

    def add(self, pod_info: PodInfo) -> None:
        metadata = pod_info.pod.metadata
        self.pods[metadata.uid] = pod_info
        for key in self._by_label.keys() & metadata.labels.keys():
            self._by_label[key].setdefault(metadata.labels[key], set()).add(pod_info)
        self._count(pod_info, 1)

    def remove(self, pod_info: PodInfo) -> None:
        metadata = pod_info.pod.metadata
        del self.pods[metadata.uid]
        for key in self._by_label.keys() & metadata.labels.keys():
            alike = self._by_label[key][metadata.labels[key]]
            alike.remove(pod_info)
            if not alike:
                del self._by_label[key][metadata.labels[key]]
        self._count(pod_info, -1)

    def has_below(self, priority: int) -> bool:
        return any(other < priority for other in self._priorities)

    def includes(self, peers: Iterable[Peers], pod: ObjectMeta) -> bool:
        return all(selected.include(pod, self._namespace_labels) for selected in peers)

    def counter(self, key: str, peers: Iterable[Peers], scope: SpreadDomains | None = None) -> DomainCounter:
        """Counts the pods that are among all of `peers`."""
        fixed = tuple(selected.among(self._namespaces, self._namespace_labels) for selected in peers)
        counter = self._counters.get((key, fixed, scope))
        if counter is None:
            counter = self._counters[key, fixed, scope] = DomainCounter(key, fixed, scope)
            self._counter_index.add(counter)
            for pod_info in self._candidates(fixed[0]):
                if self.includes(fixed, pod_info.pod.metadata):
                    counter.count(pod_info, 1, self._announce)
            self.size_of_counts += len(counter.counts) + len(fixed[0].namespaces) + 50
        return counter

    def repelling(self, pod: ObjectMeta) -> list[DomainCounter]:
        """For each anti-affinity term of other pods that selects this pod, the counter of those pods."""
        found = [
            counter
            for counter in self._holder_index.candidates(pod.labels)
            if self.includes(counter.peers, pod)
        ]
        return (
            sorted(found, key=lambda counter: (counter.key, str(counter.peers[0])))
            if len(found) > 1
            else found
        )

    def _count(self, pod_info: PodInfo, change: int) -> None:
        metadata = pod_info.pod.metadata
        _tally(self._namespaces, metadata.namespace, change)
        _tally(self._priorities, pod_info.pod.spec.priority, change)
        for counter in self._counter_index.candidates(metadata.labels):
            if self.includes(counter.peers, metadata):
                counter.count(pod_info, change, self._announce)
        for term in pod_info.footprint.apart:
            if term.topology_key in pod_info.host.labels:
                self._count_holder(term, pod_info, change)

    def _count_holder(self, term: PeerTerm, pod_info: PodInfo, change: int) -> None:
        counter = self._holders.get(term)
        if counter is None:
            counter = self._holders[term] = DomainCounter(term.topology_key, (term.peers,))
            self._holder_index.add(counter)
        counter.count(pod_info, change, self._announce)
        if not counter.counts:
            self._holder_index.remove(self._holders.pop(term))

    def _candidates(self, peers: Peers) -> Iterable[PodInfo]:
        anchor = peers.anchor
        if anchor is None:
            return self.pods.values()
        if anchor.key not in self._by_label:
            by_value = self._by_label[anchor.key] = {}
            for pod_info in self.pods.values():
                if (value := pod_info.pod.metadata.labels.get(anchor.key)) is not None:
                    by_value.setdefault(value, set()).add(pod_info)
        return (
            pod_info for value in set(anchor.values) for pod_info in self._by_label[anchor.key].get(value, ())
        )


def _tally(counts: Counter[T], key: T, change: int) -> None:
    counts[key] += change
    if not counts[key]:
        del counts[key]
