"""All the pods on nodes, and the counts of them that affinity and spread ask for."""

from collections import Counter
from collections.abc import Hashable, Iterable
from typing import TypeVar

from webhook.fit.census import Announce, Census, CensusIndex, Territory
from webhook.fit.host import Resident
from webhook.fit.peers import NamespaceLabels, Peers, PeerTerm
from webhook.model.base import ObjectMeta

T = TypeVar("T")


class Population:
    def __init__(self, namespace_labels: NamespaceLabels, announce: Announce) -> None:
        self.residents: dict[str, Resident] = {}
        self._namespace_labels = namespace_labels
        self._announce = announce
        self._namespaces: Counter[str] = Counter()
        self._priorities: Counter[int] = Counter()
        # By key and value, for the keys that a selector has asked about.
        self._by_label: dict[str, dict[str, set[Resident]]] = {}
        # Where the pods are that hold each anti-affinity term.
        self._holders: dict[PeerTerm, Census] = {}
        self._holder_index = CensusIndex()
        self.forget_counts()

    def forget_counts(self) -> None:
        self.size_of_counts = 0
        self._censuses: dict[Hashable, Census] = {}
        self._census_index = CensusIndex()

    def add(self, resident: Resident) -> None:
        metadata = resident.pod.metadata
        self.residents[metadata.uid] = resident
        for key in self._by_label.keys() & metadata.labels.keys():
            self._by_label[key].setdefault(metadata.labels[key], set()).add(resident)
        self._count(resident, 1)

    def remove(self, resident: Resident) -> None:
        metadata = resident.pod.metadata
        del self.residents[metadata.uid]
        for key in self._by_label.keys() & metadata.labels.keys():
            alike = self._by_label[key][metadata.labels[key]]
            alike.remove(resident)
            if not alike:
                del self._by_label[key][metadata.labels[key]]
        self._count(resident, -1)

    def has_below(self, priority: int) -> bool:
        return any(each < priority for each in self._priorities)

    def includes(self, peers: Iterable[Peers], pod: ObjectMeta) -> bool:
        return all(each.include(pod, self._namespace_labels) for each in peers)

    def census(self, key: str, peers: Iterable[Peers], territory: Territory | None = None) -> Census:
        """Counts the pods that are among all of `peers`."""
        fixed = tuple(each.among(self._namespaces, self._namespace_labels) for each in peers)
        census = self._censuses.get((key, fixed, territory))
        if census is None:
            census = self._censuses[key, fixed, territory] = Census(key, fixed, territory)
            self._census_index.add(census)
            for resident in self._candidates(fixed[0]):
                if self.includes(fixed, resident.pod.metadata):
                    census.count(resident, 1, self._announce)
            self.size_of_counts += len(census.counts) + len(fixed[0].namespaces) + 50
        return census

    def repelling(self, pod: ObjectMeta) -> list[Census]:
        """For each anti-affinity term that is about the pod, where its holders are."""
        found = [each for each in self._holder_index.candidates(pod.labels) if self.includes(each.peers, pod)]
        return sorted(found, key=lambda each: (each.key, str(each.peers[0]))) if len(found) > 1 else found

    def _count(self, resident: Resident, change: int) -> None:
        metadata = resident.pod.metadata
        _tally(self._namespaces, metadata.namespace, change)
        _tally(self._priorities, resident.pod.spec.priority, change)
        for census in self._census_index.candidates(metadata.labels):
            if self.includes(census.peers, metadata):
                census.count(resident, change, self._announce)
        for term in resident.footprint.apart:
            if term.topology_key in resident.host.labels:
                self._count_holder(term, resident, change)

    def _count_holder(self, term: PeerTerm, resident: Resident, change: int) -> None:
        census = self._holders.get(term)
        if census is None:
            census = self._holders[term] = Census(term.topology_key, (term.peers,))
            self._holder_index.add(census)
        census.count(resident, change, self._announce)
        if not census.counts:
            self._holder_index.remove(self._holders.pop(term))

    def _candidates(self, peers: Peers) -> Iterable[Resident]:
        anchor = peers.anchor
        if anchor is None:
            return self.residents.values()
        if anchor.key not in self._by_label:
            by_value = self._by_label[anchor.key] = {}
            for resident in self.residents.values():
                if (value := resident.pod.metadata.labels.get(anchor.key)) is not None:
                    by_value.setdefault(value, set()).add(resident)
        return (each for value in set(anchor.values) for each in self._by_label[anchor.key].get(value, ()))


def _tally(counts: Counter[T], key: T, change: int) -> None:
    counts[key] += change
    if not counts[key]:
        del counts[key]
