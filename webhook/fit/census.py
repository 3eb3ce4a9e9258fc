"""How many of certain pods each topology domain holds, kept current as pods come and go."""

from collections import Counter
from collections.abc import Callable, Container, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass

from webhook.fit.host import Host, Resident
from webhook.fit.peers import Peers

Announce = Callable[[Hashable], None]


@dataclass(frozen=True, slots=True, eq=False)
class Territory:
    """The nodes over which a pod spreads, and the number of domains that they make up."""

    hosts: Container[Host]
    domains: int


class Census:
    """Announces `(self, domain)` when a count changes, and `self` when the floor rises or all is empty."""

    __slots__ = ("_levels", "counts", "floor", "key", "peers", "territory")

    def __init__(self, key: str, peers: tuple[Peers, ...], territory: Territory | None = None) -> None:
        self.key = key
        self.peers = peers
        self.territory = territory
        self.counts: dict[str, int] = {}
        self.floor = 0  # the count of the territory's emptiest domain
        self._levels = Counter({0: territory.domains} if territory else {})

    def count(self, resident: Resident, change: int, announce: Announce) -> None:
        """`change` is 1 or -1."""
        domain = resident.host.labels.get(self.key)
        if domain is None or not self._covers(resident):
            return
        before = self.counts.pop(domain, 0)
        if before + change:
            self.counts[domain] = before + change
        announce((self, domain))
        if (self.territory and self._floor_rises(before, before + change)) or not self.counts:
            announce(self)

    def _covers(self, resident: Resident) -> bool:
        territory = self.territory
        return territory is None or (resident.host in territory.hosts and not resident.pod.is_terminating)

    def _floor_rises(self, before: int, after: int) -> bool:
        self._levels[before] -= 1
        self._levels[after] += 1
        rises = after > before == self.floor and not self._levels[before]
        if rises or after < self.floor:
            self.floor = after
        return rises


class CensusIndex:
    """Finds the censuses whose selector may match a pod's labels, without trying them all."""

    def __init__(self) -> None:
        self._by_label: dict[tuple[str, str] | None, dict[Census, None]] = {}

    def add(self, census: Census) -> None:
        for label in _anchors(census):
            self._by_label.setdefault(label, {})[census] = None

    def remove(self, census: Census) -> None:
        for label in _anchors(census):
            del self._by_label[label][census]
            if not self._by_label[label]:
                del self._by_label[label]

    def candidates(self, labels: Mapping[str, str]) -> Iterator[Census]:
        if self._by_label:
            for label in (None, *labels.items()):
                yield from self._by_label.get(label, ())


def _anchors(census: Census) -> Iterable[tuple[str, str] | None]:
    anchor = census.peers[0].anchor
    return {(anchor.key, value) for value in anchor.values} if anchor else [None]
