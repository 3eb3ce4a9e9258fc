"""What a pod's volume claims require of a node."""

from collections import Counter
from collections.abc import Iterator

from webhook.fit.peers import Requirements, requirements_of
from webhook.model.base import Value
from webhook.model.csi import CsiVolume
from webhook.model.errors import quote
from webhook.model.names import HOSTNAME
from webhook.model.nodeset import ANYWHERE, NOWHERE, NodeSet, describe, intersection, named_values
from webhook.model.pod import Pod, Volume
from webhook.model.quantity import thousandths
from webhook.model.selectors import LabelSelector, Requirement, Term
from webhook.model.storage import (
    AVAILABLE,
    NO_PROVISIONER,
    SELECTED_NODE,
    Claim,
    ClaimKey,
    PersistentVolume,
    Storage,
    StorageClass,
)

# The labels by which old volumes name their zone and region, each with the node's label to fall back on.
_ZONE_LABELS = {
    "failure-domain.beta.kubernetes.io/zone": "topology.kubernetes.io/zone",
    "failure-domain.beta.kubernetes.io/region": "topology.kubernetes.io/region",
    "topology.kubernetes.io/zone": "",
    "topology.kubernetes.io/region": "",
}
_IN_NO_ZONE = Term(tuple(Requirement(key, "DoesNotExist") for key in _ZONE_LABELS))


class Unbound(Value, frozen=True, cache_hash=True):
    """A claim that gets its volume once the pod has a node. The claims of replicas compare equal."""

    size: int
    class_name: str
    access_modes: frozenset[str]
    volume_mode: str
    attributes_class: str
    selector: Requirements
    provisioned_in: NodeSet  # where its class can make a volume

    def is_met_by(self, volume: PersistentVolume) -> bool:
        spec, labels = volume.spec, volume.metadata.labels
        return (
            self.could_use(volume)
            and volume.status == AVAILABLE
            and self.access_modes <= set(spec.access_modes)
            and all(requirement.accepts(labels.get(requirement.key)) for requirement in self.selector)
        )

    def could_use(self, volume: PersistentVolume) -> bool:
        """Whether the claim could bind to a volume that is already reserved for it."""
        spec = volume.spec
        return (
            size_of(volume) >= self.size
            and (volume.class_name, spec.volume_mode) == (self.class_name, self.volume_mode)
            and spec.volume_attributes_class_name == self.attributes_class
            and volume.metadata.deletion_timestamp is None
        )


class VolumeNeeds(Value, frozen=True, cache_hash=True):
    blocked: str = ""  # why every node refuses the pod
    reach: tuple[NodeSet, ...] = ()  # a node must be in each of these
    unbound: tuple[Unbound, ...] = ()  # the smallest first, as the scheduler takes them
    drivers: tuple[str, ...] = ()  # a node must run each of these
    # A volume that is on no node has no handle here, so that replicas with a volume each have equal needs.
    attached: tuple[CsiVolume, ...] = ()

    @property
    def attached_by_driver(self) -> Counter[str]:
        return Counter(volume.driver for volume in self.attached)

    @property
    def for_a_new_node(self) -> tuple[NodeSet, ...]:
        """The node sets that a new node must be in for these claims. It would have no free volumes."""
        made_in = (claim.provisioned_in for claim in self.unbound)
        return *self.reach, *(nodes for nodes in made_in if nodes not in (ANYWHERE, NOWHERE))


NO_VOLUMES = VolumeNeeds()


def claims_of(pod: Pod) -> Iterator[tuple[Volume, ClaimKey]]:
    for volume in pod.spec.volumes:
        if volume.is_claim:
            named = volume.persistent_volume_claim
            name = named.claim_name if named else f"{pod.metadata.name}-{volume.name}"
            yield volume, (pod.metadata.namespace, name)


def is_described(key: ClaimKey, storage: Storage) -> bool:
    """Whether we know enough of the claim to say where it can be used."""
    claim = storage.claims.get(key)
    if storage.is_complete or claim is None:
        return storage.is_complete
    return (
        claim.spec.volume_name in storage.volumes if claim.is_bound else claim.class_name in storage.classes
    )


def is_being_provisioned(pod: Pod, storage: Storage) -> bool:
    """Whether the scheduler has chosen the pod's node, and waits for a volume there before it binds."""
    claims = filter(None, (storage.claims.get(key) for _, key in claims_of(pod)))
    return any(SELECTED_NODE in claim.metadata.annotations and not claim.is_bound for claim in claims)


def is_tied_to_hosts(reach: NodeSet) -> bool:
    """Whether a volume's node set names its hosts, so that no new node can be in it."""
    return all(term.match_fields or named_values((term,), HOSTNAME) for term in reach)


def why_unusable(claim: Claim, storage: Storage) -> str:
    subject = f"its volume claim {quote(claim.metadata.name)}"
    if claim.metadata.deletion_timestamp:
        return f"{subject} is being deleted"
    if claim.status.phase == "Lost" or (claim.is_bound and claim.spec.volume_name not in storage.volumes):
        return f"{subject} has lost its volume"
    storage_class = storage.classes.get(claim.class_name)
    waits = storage_class and storage_class.waits_for_a_pod and not claim.spec.volume_name
    return "" if claim.is_bound or waits else f"{subject} is not bound yet"


def unbound(claim: Claim, storage_class: StorageClass) -> Unbound:
    spec = claim.spec
    return Unbound(
        thousandths(spec.resources.requests.get("storage", 0)) or 0,
        claim.class_name,
        frozenset(spec.access_modes),
        spec.volume_mode,
        spec.volume_attributes_class_name,
        requirements_of(spec.selector or LabelSelector()),
        provisioned_in(storage_class),
    )


def provisioned_in(storage_class: StorageClass) -> NodeSet:
    if storage_class.provisioner in ("", NO_PROVISIONER):
        return NOWHERE
    terms = (term.match_label_expressions for term in storage_class.allowed_topologies)
    allowed = (
        Term(tuple(Requirement(requirement.key, "In", requirement.values) for requirement in term))
        for term in terms
        if term
    )
    return tuple(allowed) if storage_class.allowed_topologies else ANYWHERE


def size_of(volume: PersistentVolume) -> int:
    return thousandths(volume.spec.capacity.get("storage", 0)) or 0


def reach_of(volume: PersistentVolume, *, by_labels: bool = True) -> list[NodeSet]:
    """The sets that a node must be in to use a bound volume."""
    zones = _zones_of(volume) if by_labels else ANYWHERE
    return [nodes for nodes in (affinity_of(volume), zones) if nodes != ANYWHERE]


def describe_reach(nodes: NodeSet) -> str:
    """Describes where a volume can be used, leaving out the terms for nodes with no zone label."""
    return describe(nodes[:1] if _IN_NO_ZONE in nodes[1:] else nodes)


def affinity_of(volume: PersistentVolume) -> NodeSet:
    """The nodes that a volume's affinity allows. The scheduler matches it against labels alone."""
    required = volume.spec.node_affinity.required
    if required is None:
        return ANYWHERE
    return tuple(Term(term.match_expressions) for term in required.node_selector_terms if not term.is_empty)


def _zones_of(volume: PersistentVolume) -> NodeSet:
    """The nodes that a volume's zone labels allow. A node with no such label is always allowed."""
    nodes = ANYWHERE
    for key, newer in _ZONE_LABELS.items():
        values = tuple(zone.strip() for zone in volume.metadata.labels.get(key, "").split("__"))
        if all(values):
            fallback = Term((Requirement(key, "DoesNotExist"), Requirement(newer, "In", values)))
            nodes = intersection(nodes, (Term((Requirement(key, "In", values),)), *[fallback] * bool(newer)))
    if nodes == ANYWHERE:
        return nodes
    return *nodes, _IN_NO_ZONE
