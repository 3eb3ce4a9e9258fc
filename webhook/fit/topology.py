"""The filters that judge a node by its topology domain: spread, pod affinity and anti-affinity."""

from collections.abc import Hashable
from dataclasses import dataclass

from webhook.fit.census import Census
from webhook.fit.objection import Objection


@dataclass(frozen=True, slots=True)
class Even:
    census: Census
    slack: int  # how many more than the emptiest domain a domain may hold already
    has_floor: bool  # with fewer domains than minDomains, the emptiest counts as holding none

    def allows(self, domain: str | None) -> bool:
        floor = self.census.floor if self.has_floor else 0
        return domain is not None and self.census.counts.get(domain, 0) - floor <= self.slack

    def objection(self, domain: str | None) -> Objection:
        if domain is None:
            return Objection("spread", f"no label {self.census.key}, over which the pod spreads")
        return Objection("spread", f"would exceed maxSkew over {self.census.key}")


@dataclass(frozen=True, slots=True)
class Near:
    census: Census
    # The first of a group of pods that need each other may go anywhere, while all of these are empty.
    first_of: tuple[Census, ...]

    def allows(self, domain: str | None) -> bool:
        if domain is None or domain in self.census.counts:
            return domain is not None
        return bool(self.first_of) and not any(census.counts for census in self.first_of)

    def objection(self, domain: str | None) -> Objection:
        if domain is None:
            return Objection("pod-affinity", f"no label {self.census.key}, which the pod's affinity needs")
        wanted = " and ".join(dict.fromkeys(map(str, self.census.peers)))
        return Objection("pod-affinity", f"no pod {wanted} in the same {self.census.key}")


@dataclass(frozen=True, slots=True)
class Apart:
    census: Census
    own: bool  # whether the term is this pod's, or is held by the pods that the census counts

    def allows(self, domain: str | None) -> bool:
        return domain not in self.census.counts

    def objection(self, domain: str | None) -> Objection:
        peers, key = self.census.peers[0], self.census.key
        if self.own:
            return Objection("pod-anti-affinity", f"a pod {peers} is in the same {key}")
        return Objection("pod-anti-affinity", f"a pod in the same {key} keeps away pods {peers}")


Rule = Even | Near | Apart


def signals(rule: Rule, domain: str | None) -> list[Hashable]:
    """The announcements after which a rule may allow a domain that it refuses now."""
    if domain is None:
        return []
    others = rule.first_of if isinstance(rule, Near) else [rule.census] if isinstance(rule, Even) else []
    return [(rule.census, domain), *others]
