"""How many of certain pods each topology domain holds, kept current as pods come and go."""

from collections import Counter
from collections.abc import Callable, Container, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass

from webhook.fit.node_info import NodeInfo, PodInfo
from webhook.fit.peers import Peers

Announce = Callable[[Hashable], None]


@dataclass(frozen=True, slots=True, eq=False)
class SpreadDomains:
    """The nodes over which a pod spreads, and the domains that they make up."""

    hosts: Container[NodeInfo]
    values: frozenset[str]


class DomainCounter:
    """Counts certain pods in each domain of one topology key.

    It announces `(self, domain)` when a count changes, and `self` when the lowest count rises or all are 0.
    """

    __slots__ = ("_levels", "counts", "floor", "key", "peers", "scope")

    def __init__(self, key: str, peers: tuple[Peers, ...], scope: SpreadDomains | None = None) -> None:
        self.key = key
        self.peers = peers
        self.scope = scope
        self.counts: dict[str, int] = {}
        self.floor = 0  # the count of the emptiest domain in `scope`
        self._levels = Counter({0: len(scope.values)} if scope else {})

    def count(self, pod_info: PodInfo, change: int, announce: Announce) -> None:
        """Counts a pod in, if `change` is 1, or out, if it is -1."""
        domain = pod_info.host.labels.get(self.key)
        if domain is None or not self._covers(pod_info):
            return
        before = self.counts.pop(domain, 0)
        if before + change:
            self.counts[domain] = before + change
        announce((self, domain))
        if (self.scope and self._floor_rises(before, before + change)) or not self.counts:
            announce(self)

    def _covers(self, pod_info: PodInfo) -> bool:
        scope = self.scope
        return scope is None or (pod_info.host in scope.hosts and not pod_info.pod.is_terminating)

    def _floor_rises(self, before: int, after: int) -> bool:
        self._levels[before] -= 1
        self._levels[after] += 1
        rises = after > before == self.floor and not self._levels[before]
        if rises or after < self.floor:
            self.floor = after
        return rises


class CounterIndex:
    """Finds the counters whose selector may match a pod's labels, without trying them all."""

    def __init__(self) -> None:
        self._by_label: dict[tuple[str, str] | None, dict[DomainCounter, None]] = {}

    def add(self, counter: DomainCounter) -> None:
        for label in _anchors(counter):
            self._by_label.setdefault(label, {})[counter] = None

    def remove(self, counter: DomainCounter) -> None:
        for label in _anchors(counter):
            del self._by_label[label][counter]
            if not self._by_label[label]:
                del self._by_label[label]

    def candidates(self, labels: Mapping[str, str]) -> Iterator[DomainCounter]:
        if self._by_label:
            for label in (None, *labels.items()):
                yield from self._by_label.get(label, ())


def _anchors(counter: DomainCounter) -> Iterable[tuple[str, str] | None]:
    anchor = counter.peers[0].anchor
    return {(anchor.key, value) for value in anchor.values} if anchor else [None]
