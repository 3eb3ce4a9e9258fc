"""The nodes and their pods at one moment, and the questions that the scheduler's filters answer."""

from collections.abc import Hashable, Iterable, Iterator
from contextlib import contextmanager

from webhook.fit.domain_counts import DomainCounter
from webhook.fit.layout import Hosts, Layout
from webhook.fit.node_info import NodeInfo, PodInfo
from webhook.fit.objection import Objection
from webhook.fit.peers import NamespaceLabels
from webhook.fit.population import Population
from webhook.fit.search import Branch, Search, Waiting
from webhook.fit.shapes import Needs, Spread, footprint_of, lesser_needs, needs_of
from webhook.fit.topology import AffinityFilter, AntiAffinityFilter, SpreadFilter, TopologyFilter
from webhook.fit.volumes import VOLUMES_CHANGED, Volumes
from webhook.model.base import ObjectMeta
from webhook.model.node import Node
from webhook.model.nodeset import ANYWHERE
from webhook.model.pod import Pod
from webhook.model.storage import Storage

# How many references to nodes and domains the caches may hold. Past that they start afresh.
MAX_CACHED = 300_000

_UNKNOWN = Objection("node", "no such node")
_NO_MATCH = Objection("node-affinity", "none matches the pod's nodeSelector and node affinity")


class Snapshot:
    """Says where a pod fits. It ignores the pod's `nodeName`, and an added pod competes with itself."""

    def __init__(self, namespace_labels: NamespaceLabels, storage: Storage | None = None) -> None:
        self.volumes = Volumes(storage or Storage())
        self._waiting = Waiting()
        self._searches: dict[Hashable, Search] = {}
        self._size_of_searches = 0
        self._found = 0
        self._until_a_change: dict[Hashable, Objection | None] = {}
        self.layout = Layout()
        self.population = Population(namespace_labels, self._waiting.announce)

    def put_node(self, node: Node) -> None:
        host = self.layout.host(node.metadata.name)
        if not (host.exists and host.node.schedules_like(node)):
            self._describe(host, node)

    def remove_node(self, name: str) -> None:
        if host := self.layout.hosts.get(name):
            self._describe(host, None)
            self.layout.prune(host)

    def storage_changed(self) -> None:
        self._until_a_change.clear()
        self._waiting.announce(VOLUMES_CHANGED)

    def add_pod(self, pod: Pod, node_name: str) -> None:
        """Puts a pod on a node, in place of any with the same uid. A finished pod takes no room."""
        self.remove_pod(pod.metadata.uid)
        if not pod.is_finished:
            pod_info = PodInfo(pod, self.layout.host(node_name), footprint_of(pod))
            self._until_a_change.clear()
            pod_info.host.add(pod_info)
            self.population.add(pod_info)
            if pod.spec.volumes:
                self.volumes.add(pod, pod_info.host)
                # A node at its attach limit now takes the pods that share this pod's volumes.
                self._waiting.announce(pod_info.host)

    def remove_pod(self, uid: str) -> None:
        if pod_info := self.population.pods.get(uid):
            self.population.remove(pod_info)
            self._until_a_change.clear()
            pod_info.host.remove(pod_info)
            self._waiting.announce(pod_info.host)
            self.layout.prune(pod_info.host)
            if pod_info.pod.spec.volumes:
                self.volumes.remove(pod_info.pod)
                self.storage_changed()

    def needs(self, pod: Pod) -> Needs:
        return needs_of(pod, self.volumes.needs(pod))

    def objection(self, pod: Pod, node_name: str) -> Objection | None:
        host = self.layout.hosts.get(node_name)
        if host is None or not host.exists:
            return _UNKNOWN
        needs = self.needs(pod)
        return self._objection(host, needs, self._rules(needs, pod.metadata))

    def objections(self, pod: Pod) -> dict[str, Objection]:
        """The reason of each node that refuses the pod, by the node's name."""
        needs = self.needs(pod)
        rules = self._rules(needs, pod.metadata)
        answers = ((host.name, self._objection(host, needs, rules)) for host in self.layout.members(ANYWHERE))
        return {name: objection for name, objection in answers if objection}

    def objection_when_empty(self, pod: Pod) -> Objection | None:
        """Why no node would take the pod, even if it had that node to itself."""
        needs = self.needs(pod)
        hosts, objection = self.layout.capable(needs)
        if not hosts:
            return objection or _NO_MATCH
        if not (needs.near or needs.volumes.unbound or needs.volumes.drivers):
            return None
        question = needs, tuple(self._near(needs, pod.metadata))
        if question not in self._until_a_change:
            self._until_a_change[question] = self._lasting_objection(hosts, *question)
        return self._until_a_change[question]

    def capable(self, needs: Needs) -> Hosts:
        return self.layout.capable(needs)[0]

    def spread_counter(self, needs: Needs, spread: Spread) -> DomainCounter:
        scope = self.layout.spread_domains(needs, spread)
        return self.population.counter(spread.term.topology_key, [spread.term.peers], scope)

    @contextmanager
    def without(self, uids: Iterable[str]) -> Iterator[None]:
        removed = [pod_info for uid in uids if (pod_info := self.population.pods.get(uid))]
        for pod_info in removed:
            self.remove_pod(pod_info.pod.metadata.uid)
        try:
            yield
        finally:
            for pod_info in removed:
                self.add_pod(pod_info.pod, pod_info.host.name)

    def find_node(self, pod: Pod) -> str | None:
        """Any node that accepts the pod. Successive calls take such nodes in turn."""
        found = self.accepting(self.needs(pod), pod.metadata, 1)
        return found[0].name if found else None

    def question(self, pod: Pod) -> Hashable:
        """A key that is equal for pods that get the same answers, until the snapshot changes."""
        needs = self.needs(pod)
        return needs, self._rules(needs, pod.metadata)

    def accepting(self, needs: Needs, pod: ObjectMeta, limit: int) -> list[NodeInfo]:
        rules = self._rules(needs, pod)
        if (needs, rules) not in self._searches and self._is_plainly_full(needs):
            return []
        found = self._search(needs, rules).take(limit)
        self._found += len(found)
        return found

    def _lasting_objection(
        self, hosts: Hosts, needs: Needs, near: tuple[AffinityFilter, ...]
    ) -> Objection | None:
        """Why none of the nodes will do, if each lacks a volume, a driver or a pod to be near."""
        objection = None
        for host in (member for member in self.layout.members(needs.nodes) if member.name in hosts):
            objection = self.volumes.lasting_objection(needs.volumes, host) or _by_topology(host, near)
            if objection is None:
                break
        return objection

    def _is_plainly_full(self, needs: Needs) -> bool:
        """Whether no node has room for one resource alone. Pods of many sizes share this check."""
        return not all(self._search(lesser, ()).take(1) for lesser in lesser_needs(needs))

    def _search(self, needs: Needs, rules: tuple[TopologyFilter, ...]) -> Search:
        search = self._searches.get((needs, rules))
        if search is None:
            keys, tree = self.layout.tree(needs.nodes, frozenset(rule.counter.key for rule in rules))
            search = Search(needs, rules, keys, Branch(tree, self._found), self._waiting, self.volumes)
            self._searches[needs, rules] = search
            self._size_of_searches += len(self.layout.members(needs.nodes)) + 50
        return search

    def _describe(self, host: NodeInfo, node: Node | None) -> None:
        self._forget()
        repelling = [pod_info for pod_info in host.pods.values() if pod_info.footprint.apart]
        for pod_info in repelling:
            self.population.remove(pod_info)
        self.layout.describe(host, node)
        for pod_info in repelling:
            self.population.add(pod_info)

    def _forget(self) -> None:
        self._searches.clear()
        self._until_a_change.clear()
        self._size_of_searches = 0
        self._waiting.clear()
        self.layout.forget_groupings()
        self.population.forget_counts()

    def _rules(self, needs: Needs, pod: ObjectMeta) -> tuple[TopologyFilter, ...]:
        if (
            self._size_of_searches + self.layout.size_of_groupings + self.population.size_of_counts
            > MAX_CACHED
        ):
            self._forget()
        return (*self._spread(needs, pod), *self._near(needs, pod), *self._apart(needs, pod))

    def _spread(self, needs: Needs, pod: ObjectMeta) -> Iterator[SpreadFilter]:
        for spread in needs.spread:
            domains = len(self.layout.spread_domains(needs, spread).values)
            slack = spread.max_skew - self.population.includes([spread.term.peers], pod)
            yield SpreadFilter(self.spread_counter(needs, spread), slack, domains >= spread.min_domains)

    def _near(self, needs: Needs, pod: ObjectMeta) -> Iterator[AffinityFilter]:
        """The filters for required pod affinity. Only a pod that matches all the terms counts for any."""
        peers = [term.peers for term in needs.near]
        counters = tuple(self.population.counter(term.topology_key, peers) for term in needs.near)
        for counter in counters:
            yield AffinityFilter(counter, counters if self.population.includes(peers, pod) else ())

    def _apart(self, needs: Needs, pod: ObjectMeta) -> Iterator[AntiAffinityFilter]:
        for term in needs.footprint.apart:
            yield AntiAffinityFilter(self.population.counter(term.topology_key, [term.peers]), own=True)
        for counter in self.population.repelling(pod):
            yield AntiAffinityFilter(counter, own=False)

    def _objection(self, host: NodeInfo, needs: Needs, rules: tuple[TopologyFilter, ...]) -> Objection | None:
        return (
            host.objection(needs) or self.volumes.objection(needs.volumes, host) or _by_topology(host, rules)
        )


def _by_topology(host: NodeInfo, rules: Iterable[TopologyFilter]) -> Objection | None:
    for rule in rules:
        if not rule.allows(domain := host.labels.get(rule.counter.key)):
            return rule.objection(domain)
    return None
