"""The nodes, and the groupings of them that hold until one changes."""

from collections import Counter
from collections.abc import Hashable, Iterable

from webhook.fit.domain_counts import SpreadDomains
from webhook.fit.node_info import NodeInfo
from webhook.fit.objection import Objection
from webhook.fit.shapes import Needs, Spread
from webhook.model.node import Node, NodeIndex
from webhook.model.nodeset import ANYWHERE, NodeSet

# Nodes, or those of each domain of one topology key.
Tree = list[NodeInfo] | dict[str | None, "Tree"]
Hosts = frozenset[str]  # by name

_NODES_PER_DOMAIN = 4
_FEW_HOSTS = 64


class Layout:
    def __init__(self) -> None:
        self.hosts: dict[str, NodeInfo] = {}
        self._index = NodeIndex()
        self.forget_groupings()

    def forget_groupings(self) -> None:
        self.size_of_groupings = 0
        self._members: dict[NodeSet, list[NodeInfo]] = {}
        self._trees: dict[Hashable, tuple[tuple[str, ...], Tree]] = {}
        self._scopes: dict[Hashable, SpreadDomains] = {}
        self._values: dict[Hashable, frozenset[tuple[str, ...]]] = {}
        self._capable: dict[Hashable, tuple[Hosts, Objection | None]] = {}
        self._lots: dict[Hashable, list[tuple[NodeInfo, Hosts]]] = {}
        self._unions: dict[tuple[Hosts, ...], Hosts] = {}
        self._overlaps: dict[tuple[Hosts, Hosts], bool] = {}
        self._host_sets: dict[Hosts, Hosts] = {}

    def host(self, name: str) -> NodeInfo:
        if name not in self.hosts:
            self.hosts[name] = NodeInfo(name)
        return self.hosts[name]

    def describe(self, host: NodeInfo, node: Node | None) -> None:
        host.describe(node)
        if node:
            self._index.put(node)
        else:
            self._index.remove(host.name)

    def prune(self, host: NodeInfo) -> None:
        if not (host.exists or host.pods):
            del self.hosts[host.name]

    def members(self, nodes: NodeSet) -> list[NodeInfo]:
        """The nodes of a set, sorted by name so that the same input gives the same answer."""
        members = self._members.get(nodes)
        if members is None:
            members = self._members[nodes] = [self.hosts[n] for n in sorted(self._index.members(nodes).names)]
            self.size_of_groupings += len(members) + 50
        return members

    def tree(self, nodes: NodeSet, keys: frozenset[str]) -> tuple[tuple[str, ...], Tree]:
        """Groups the nodes by the topology keys with large domains. Returns those keys and the groups."""
        if (nodes, keys) not in self._trees:
            hosts = self.members(nodes)
            domains = sorted((len({host.labels.get(key) for host in hosts}), key) for key in keys)
            wide = tuple(key for count, key in domains if count * _NODES_PER_DOMAIN <= len(hosts))
            self._trees[nodes, keys] = wide, _split(hosts, wide)
        return self._trees[nodes, keys]

    def label_values(self, nodes: NodeSet, keys: tuple[str, ...]) -> frozenset[tuple[str, ...]]:
        """The combinations of values that these label keys have, on the nodes that have them all."""
        if (nodes, keys) not in self._values:
            labelled = (
                host.labels for host in self.members(nodes) if all(key in host.labels for key in keys)
            )
            self._values[nodes, keys] = frozenset(tuple(labels[key] for key in keys) for labels in labelled)
            self.size_of_groupings += len(self._values[nodes, keys]) + 50
        return self._values[nodes, keys]

    def capable(self, needs: Needs) -> tuple[Hosts, Objection | None]:
        """The nodes that would take the pod if they were empty, and the commonest objection of the others.

        Equal sets are one object.
        """
        keys = tuple(constraint.term.topology_key for constraint in needs.spread)
        question = needs.nodes, needs.tolerations, needs.footprint.requests, keys, needs.volumes.reach
        if question not in self._capable:
            counted: Counter[Objection] = Counter()
            accepting = []
            for host, names in self._alike(needs, keys):
                if objection := host.objection_when_empty(needs):
                    counted[objection] += len(names)
                else:
                    accepting.append(names)
            # An objection about a volume comes first, since that node would otherwise do.
            objection = max(
                counted, key=lambda reason: (reason.kind == "volume", counted[reason]), default=None
            )
            self._capable[question] = self._union(tuple(accepting)), objection
            self.size_of_groupings += 50
        return self._capable[question]

    def overlap(self, first: Hosts, second: Hosts) -> bool:
        if min(len(first), len(second)) <= _FEW_HOSTS:
            return not first.isdisjoint(second)
        if (first, second) not in self._overlaps:
            self._overlaps[first, second] = not first.isdisjoint(second)
            self.size_of_groupings += 10
        return self._overlaps[first, second]

    def spread_domains(self, needs: Needs, spread: Spread) -> SpreadDomains:
        """The nodes and domains that a spread counts. A node must have the keys of all the spreads."""
        nodes = needs.nodes if spread.honours_affinity else ANYWHERE
        tolerations = needs.tolerations if spread.honours_taints else None
        key, keys = (
            spread.term.topology_key,
            frozenset(constraint.term.topology_key for constraint in needs.spread),
        )
        scope = self._scopes.get((nodes, tolerations, key, keys))
        if scope is None:
            hosts = {
                host
                for host in self.members(nodes)
                if keys <= host.labels.keys() and (tolerations is None or not host.untolerated(tolerations))
            }
            scope = SpreadDomains(hosts, frozenset(host.labels[key] for host in hosts))
            self._scopes[nodes, tolerations, key, keys] = scope
            self.size_of_groupings += len(hosts) + 50
        return scope

    def _alike(self, needs: Needs, keys: tuple[str, ...]) -> list[tuple[NodeInfo, Hosts]]:
        """Groups the nodes that would give the same answer if empty, with one example of each group."""
        nodes = needs.nodes
        if needs.volumes.reach:  # each pod may have a volume of its own, so lots would not be used again
            return [(host, frozenset((host.name,))) for host in self.members(nodes)]
        if (nodes, keys) not in self._lots:
            lots: dict[Hashable, list[NodeInfo]] = {}
            for host in self.members(nodes):
                lots.setdefault(host.traits_when_empty(keys), []).append(host)
            self._lots[nodes, keys] = [
                (lot[0], self._shared(frozenset(host.name for host in lot))) for lot in lots.values()
            ]
            self.size_of_groupings += 10 * len(lots) + 50
        return self._lots[nodes, keys]

    def _union(self, lots: tuple[Hosts, ...]) -> Hosts:
        if lots not in self._unions:
            self._unions[lots] = self._shared(Hosts().union(*lots))
            self.size_of_groupings += len(lots)
        return self._unions[lots]

    def _shared(self, hosts: Hosts) -> Hosts:
        self.size_of_groupings += 0 if hosts in self._host_sets else len(hosts)
        return self._host_sets.setdefault(hosts, hosts)


def _split(hosts: Iterable[NodeInfo], keys: tuple[str, ...]) -> Tree:
    if not keys:
        return list(hosts)
    by_domain: dict[str | None, list[NodeInfo]] = {}
    for host in hosts:
        by_domain.setdefault(host.labels.get(keys[0]), []).append(host)
    return {domain: _split(members, keys[1:]) for domain, members in by_domain.items()}
