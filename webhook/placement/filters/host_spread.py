"""A hard spread over hosts, for a pod that is confined to some of them.

No host is named in a pod's affinity, since Karpenter adds no node for such a pod. The scheduler then compares
only the hosts inside the pod's tier and domain, and may pick any that its own count allows. So a pod is
released there only if no such pick, for it or for those on their way, could pass the skew over all hosts.
"""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

Admits = Literal["yes", "not-before-binds", "no"]


@dataclass(frozen=True)
class HostCounts:
    slack: int  # how many more than the emptiest host a host may hold already
    hosts: frozenset[str]  # those of all the tiers where the pod has a place, less the virtual ones
    bound: Mapping[str, int]  # by host, with no zeros
    on_their_way: Mapping[str, int]  # where the fit model has them; the scheduler may choose otherwise

    @staticmethod
    def of(
        slack: int, hosts: frozenset[str], placed: Mapping[str, int], assumed: Counter[str]
    ) -> "HostCounts":
        """With no slack the scheduler must take an emptiest host, so its binds are as good as known."""
        if not slack:
            return HostCounts(slack, hosts, placed, {})
        return HostCounts(slack, hosts, Counter(placed) - assumed, assumed)

    @property
    def most_on_a_new_host(self) -> int | None:
        """How many pods are sure to be admitted for it. None where there is no host to compare it with."""
        return self._fewest(self.hosts) + 1 if self.hosts else None

    def admits(self, inside: frozenset[str]) -> Admits:
        """Whether one more pod may be confined to these hosts."""
        outside = self.hosts - inside
        if not outside:
            return "yes"
        fewest = self._fewest(outside)
        coming = sum(count for host, count in self.on_their_way.items() if host in inside)
        if coming < self._safe_binds(inside, fewest):
            return "yes"
        coming_outside = sum(count for host, count in self.on_their_way.items() if host in outside)
        could_rise = coming_outside >= sum(self.bound.get(host, 0) == fewest for host in outside)
        return "not-before-binds" if coming or could_rise else "no"

    def _safe_binds(self, inside: frozenset[str], fewest: int) -> int:
        """The scheduler errs only once every host inside is above `fewest`, and one is past the slack too."""
        counts = [count for host, count in self.bound.items() if host in inside]
        above = fewest + 1
        to_lift_all = above * len(inside) - sum(min(count, above) for count in counts)
        return to_lift_all + max(0, above + self.slack - max(above, *counts, 0))

    def _fewest(self, hosts: frozenset[str]) -> int:
        return min(self.bound.get(host, 0) for host in hosts) if len(hosts) <= len(self.bound) else 0
