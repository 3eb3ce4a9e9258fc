"""A pod, cut down to what the filters read."""

from collections.abc import Hashable

from webhook.fit.claims import NO_VOLUMES, VolumeNeeds
from webhook.fit.peers import PeerTerm, peer_term, spread_term
from webhook.fit.resources import HostPort, host_ports, requests
from webhook.model.affinity import PodAffinity, SpreadConstraint
from webhook.model.base import ObjectMeta, Value
from webhook.model.interning import intern
from webhook.model.names import HOSTNAME
from webhook.model.nodeset import NodeSet
from webhook.model.pod import Pod
from webhook.model.taints import Toleration

_Used = tuple[tuple[tuple[str, int], ...], tuple[HostPort, ...]]


class Footprint(Value, frozen=True, cache_hash=True):
    """What a pod takes from other pods, once it is on a node."""

    requests: tuple[tuple[str, int], ...]
    ports: tuple[HostPort, ...]
    apart: tuple[PeerTerm, ...]


class Spread(Value, frozen=True):
    term: PeerTerm
    max_skew: int
    min_domains: int
    honours_affinity: bool
    honours_taints: bool


class Needs(Value, frozen=True, cache_hash=True):
    """What a pod requires of a node."""

    footprint: Footprint
    nodes: NodeSet
    tolerations: tuple[Toleration, ...]
    near: tuple[PeerTerm, ...]
    spread: tuple[Spread, ...]
    volumes: VolumeNeeds = NO_VOLUMES


def shape(pod: Pod) -> Hashable:
    """A key that is equal for pods which the scheduler's filters cannot tell apart."""
    return needs_of(pod), pod.metadata.namespace, frozenset(pod.metadata.labels.items())


def footprint_of(pod: Pod) -> Footprint:
    affinity = pod.spec.affinity
    apart = _required(affinity.pod_anti_affinity, pod.metadata) if affinity else ()
    return intern(Footprint(*_of_containers(pod), apart))


def needs_of(pod: Pod, volumes: VolumeNeeds = NO_VOLUMES) -> Needs:
    spec = pod.spec
    near = _required(spec.affinity.pod_affinity, pod.metadata) if spec.affinity else ()
    spread = tuple(
        _spread_of(constraint, pod.metadata)
        for constraint in spec.topology_spread_constraints
        if constraint.is_hard
    )
    return Needs(footprint_of(pod), spec.allowed_nodes, spec.tolerations, near, spread, volumes)


def wide_spreads(pod: Pod) -> list[Spread]:
    """The pod's hard spreads over zones and the like, which a narrower node affinity would weaken."""
    return [spread for spread in _within_affinity(pod) if spread.term.topology_key != HOSTNAME]


def host_spread(pod: Pod) -> Spread | None:
    """The pod's hard spread over hosts, if it counts any pod and a narrower affinity would weaken it."""
    over_hosts = (spread for spread in _within_affinity(pod) if spread.term.topology_key == HOSTNAME)
    return next((spread for spread in over_hosts if spread.term.peers.labels), None)


def _within_affinity(pod: Pod) -> list[Spread]:
    hard = (constraint for constraint in pod.spec.topology_spread_constraints if constraint.is_hard)
    spreads = (_spread_of(constraint, pod.metadata) for constraint in hard)
    return [spread for spread in spreads if spread.honours_affinity]


def lesser_needs(needs: Needs) -> tuple[Needs, ...]:
    """For each resource, the needs of a pod that asks for it alone, in a round amount that is no larger."""
    footprints = (Footprint(((name, _round(amount)),), (), ()) for name, amount in needs.footprint.requests)
    return tuple(Needs(footprint, needs.nodes, needs.tolerations, (), ()) for footprint in footprints)


class _OfContainers:
    """Works out a pod's requests and ports. It keeps the last result, which each tier asks for again."""

    def __init__(self) -> None:
        self._last: tuple[object, _Used] = None, ((), ())

    def __call__(self, pod: Pod) -> _Used:
        spec, (known, used) = pod.spec, self._last
        read = (
            spec.containers,
            spec.init_containers,
            spec.resources,
            spec.overhead,
            spec.host_network,
            pod.status,
        )
        if read != known:
            used = tuple(sorted(requests(pod).items())), host_ports(spec)
            self._last = read, used
        return used


_of_containers = _OfContainers()


def _round(amount: int) -> int:
    """Rounds down to three significant bits."""
    dropped = max(0, amount.bit_length() - 3)
    return amount >> dropped << dropped


def _spread_of(constraint: SpreadConstraint, owner: ObjectMeta) -> Spread:
    return Spread(
        spread_term(constraint, owner),
        constraint.max_skew,
        constraint.min_domains or 1,
        honours_affinity=constraint.node_affinity_policy != "Ignore",
        honours_taints=constraint.node_taints_policy == "Honor",
    )


def _required(affinity: PodAffinity | None, owner: ObjectMeta) -> tuple[PeerTerm, ...]:
    return tuple(peer_term(term, owner) for term in affinity.required) if affinity else ()
