"""Volume claims, volumes and storage classes, and an index of them and of their drivers."""

from collections.abc import Iterator
from itertools import chain
from typing import Any

from webhook.model.affinity import NodeSelector
from webhook.model.base import NO_METADATA, ObjectMeta, Value
from webhook.model.csi import (
    CSI_DRIVERS,
    CSI_NODES,
    VOLUME_ATTACHMENTS,
    CsiDriver,
    CsiNode,
    CsiVolume,
    VolumeAttachment,
    VolumeSource,
)
from webhook.model.names import HOSTNAME
from webhook.model.pod import Quantities, Resources
from webhook.model.resource import Resource
from webhook.model.selectors import LabelSelector

CLAIMS = Resource("v1", "PersistentVolumeClaim", "persistentvolumeclaims")
VOLUMES = Resource("v1", "PersistentVolume", "persistentvolumes", namespaced=False)
STORAGE_CLASSES = Resource("storage.k8s.io/v1", "StorageClass", "storageclasses", namespaced=False)

BIND_COMPLETED = "pv.kubernetes.io/bind-completed"
SELECTED_NODE = "volume.kubernetes.io/selected-node"
BETA_CLASS = "volume.beta.kubernetes.io/storage-class"
DEFAULT_CLASS = (
    "storageclass.kubernetes.io/is-default-class",
    "storageclass.beta.kubernetes.io/is-default-class",
)
NO_PROVISIONER = "kubernetes.io/no-provisioner"

ClaimKey = tuple[str, str]  # namespace and name


class ClaimSpec(Value, frozen=True):
    access_modes: tuple[str, ...] = ()
    selector: LabelSelector | None = None
    resources: Resources = Resources()
    volume_name: str = ""
    storage_class_name: str | None = None
    volume_mode: str = "Filesystem"
    volume_attributes_class_name: str = ""


class Phase(Value, frozen=True):
    phase: str = ""


AVAILABLE = Phase("Available")


class Claim(Value, frozen=True):
    metadata: ObjectMeta = NO_METADATA
    spec: ClaimSpec = ClaimSpec()
    status: Phase = Phase()

    @property
    def key(self) -> ClaimKey:
        return self.metadata.namespace, self.metadata.name

    @property
    def class_name(self) -> str:
        return self.metadata.annotations.get(BETA_CLASS, self.spec.storage_class_name or "")

    @property
    def is_bound(self) -> bool:
        return bool(self.spec.volume_name) and BIND_COMPLETED in self.metadata.annotations


class ClaimRef(Value, frozen=True):
    namespace: str = ""
    name: str = ""
    uid: str = ""


class VolumeNodeAffinity(Value, frozen=True):
    required: NodeSelector | None = None


class VolumeSpec(VolumeSource, frozen=True):
    capacity: Quantities = {}
    access_modes: tuple[str, ...] = ()
    claim_ref: ClaimRef | None = None
    storage_class_name: str = ""
    volume_mode: str = "Filesystem"
    volume_attributes_class_name: str = ""
    node_affinity: VolumeNodeAffinity = VolumeNodeAffinity()


class PersistentVolume(Value, frozen=True):
    metadata: ObjectMeta = NO_METADATA
    spec: VolumeSpec = VolumeSpec()
    status: Phase = Phase()

    @property
    def class_name(self) -> str:
        return self.metadata.annotations.get(BETA_CLASS, self.spec.storage_class_name)

    @property
    def csi_volume(self) -> CsiVolume | None:
        csi = self.spec.csi
        return CsiVolume(csi.driver, csi.volume_handle) if csi else self.spec.migrated_disk


class TopologyLabel(Value, frozen=True):
    key: str = ""
    values: tuple[str, ...] = ()


class TopologyTerm(Value, frozen=True):
    match_label_expressions: tuple[TopologyLabel, ...] = ()


class StorageClass(Value, frozen=True):
    metadata: ObjectMeta = NO_METADATA
    provisioner: str = ""
    volume_binding_mode: str = "Immediate"
    allowed_topologies: tuple[TopologyTerm, ...] = ()

    @property
    def waits_for_a_pod(self) -> bool:
        return self.volume_binding_mode == "WaitForFirstConsumer"

    @property
    def is_default(self) -> bool:
        return any(self.metadata.annotations.get(key) == "true" for key in DEFAULT_CLASS)


Stored = Claim | PersistentVolume | StorageClass | CsiNode | CsiDriver | VolumeAttachment
STORED_KINDS: dict[Resource, type[Stored]] = {
    CLAIMS: Claim,
    VOLUMES: PersistentVolume,
    STORAGE_CLASSES: StorageClass,
    CSI_NODES: CsiNode,
    CSI_DRIVERS: CsiDriver,
    VOLUME_ATTACHMENTS: VolumeAttachment,
}


class Storage:
    def __init__(self, *, is_complete: bool = False) -> None:
        self.is_complete = is_complete  # whether an object that is not here does not exist
        self._by_kind: dict[type[Stored], dict[Any, Any]] = {kind: {} for kind in STORED_KINDS.values()}
        self.claims: dict[ClaimKey, Claim] = self._by_kind[Claim]
        self.volumes: dict[str, PersistentVolume] = self._by_kind[PersistentVolume]
        self.classes: dict[str, StorageClass] = self._by_kind[StorageClass]
        self.csi_nodes: dict[str, CsiNode] = self._by_kind[CsiNode]
        self.csi_drivers: dict[str, CsiDriver] = self._by_kind[CsiDriver]
        # The objects under each key of `_index_keys`, by name.
        self._indexed: dict[tuple[str, ...], dict[str, Any]] = {}

    def __iter__(self) -> Iterator[Stored]:
        return chain.from_iterable(items.values() for items in self._by_kind.values())

    def put(self, item: Stored) -> bool:
        """Stores the object, and returns whether that changed anything."""
        old = self.named_like(item)
        if old:
            self._unindex(old)
        self._by_kind[type(item)][_key_of(item)] = item
        for key in _index_keys(item):
            self._indexed.setdefault(key, {})[item.metadata.name] = item
        return old != item

    def remove(self, item: Stored) -> None:
        if old := self._by_kind[type(item)].pop(_key_of(item), None):
            self._unindex(old)

    def reserved_for(self, claim: Claim) -> Iterator[PersistentVolume]:
        """The volumes whose `claimRef` names the claim."""
        for volume in self._indexed.get(("claim", *claim.key), {}).values():
            if volume.spec.claim_ref and volume.spec.claim_ref.uid in ("", claim.metadata.uid):
                yield volume

    def unclaimed(self, class_name: str, hostname: str) -> Iterator[PersistentVolume]:
        """The free volumes of a storage class, without the local volumes of other hosts."""
        for host in {hostname, ""}:
            yield from self._indexed.get(("class", class_name, host), {}).values()

    def has_aliases(self, volume: CsiVolume) -> bool:
        """Whether several PersistentVolumes name this disk, as they do to share it among namespaces."""
        return len(self._indexed.get(("handle", *volume), ())) > 1

    def is_csi_driver(self, name: str) -> bool:
        """Whether a provisioner is a CSI driver. No node needs to run any other provisioner."""
        return name in self.csi_drivers or ("driver", name) in self._indexed

    def attached_to(self, node: str) -> Iterator[CsiVolume]:
        """The volumes that VolumeAttachments put on the node, less in-tree ones as in the scheduler."""
        for attachment in self._indexed.get(("node", node), {}).values():
            volume = self.volumes.get(attachment.spec.source.persistent_volume_name)
            if volume and volume.spec.csi:
                yield CsiVolume(attachment.spec.attacher, volume.spec.csi.volume_handle)

    def named_like(self, item: Stored) -> Stored | None:
        return self._by_kind[type(item)].get(_key_of(item))

    def _unindex(self, item: Stored) -> None:
        for key in _index_keys(item):
            del self._indexed[key][item.metadata.name]
            if not self._indexed[key]:
                del self._indexed[key]


def _key_of(item: Stored) -> ClaimKey | str:
    return item.key if isinstance(item, Claim) else item.metadata.name


def _index_keys(item: Stored) -> Iterator[tuple[str, ...]]:
    if isinstance(item, PersistentVolume):
        claim = item.spec.claim_ref
        yield ("claim", claim.namespace, claim.name) if claim else ("class", item.class_name, only_host(item))
        if volume := item.csi_volume:
            yield "handle", *volume
    elif isinstance(item, CsiNode):
        yield from (("driver", name) for name in item.limits)
    elif isinstance(item, VolumeAttachment):
        yield "node", item.spec.node_name


def only_host(volume: PersistentVolume) -> str:
    """The hostname of a local volume, or empty for any other volume."""
    required = volume.spec.node_affinity.required
    terms = required.node_selector_terms if required else ()
    hosts = (
        requirement.values[0]
        for requirement in (terms[0].match_expressions if len(terms) == 1 else ())
        if (requirement.key, requirement.operator, len(requirement.values)) == (HOSTNAME, "In", 1)
    )
    return next(hosts, "")
