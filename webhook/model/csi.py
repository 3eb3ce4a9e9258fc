"""CSI drivers: which nodes run them, and which volumes they have attached there."""

from typing import Annotated, NamedTuple

from msgspec import Meta, field

from webhook.model.base import NO_METADATA, ObjectMeta, Value
from webhook.model.resource import Resource

CSI_NODES = Resource("storage.k8s.io/v1", "CSINode", "csinodes", namespaced=False)
CSI_DRIVERS = Resource("storage.k8s.io/v1", "CSIDriver", "csidrivers", namespaced=False)
VOLUME_ATTACHMENTS = Resource("storage.k8s.io/v1", "VolumeAttachment", "volumeattachments", namespaced=False)

_EBS, _AZURE_DISK, _CINDER = "ebs.csi.aws.com", "disk.csi.azure.com", "cinder.csi.openstack.org"
_GCE_PD, _PORTWORX = "pd.csi.storage.gke.io", "pxd.portworx.com"
# The scheduler counts the volumes of these in-tree plugins under the drivers that replaced them.
MIGRATED_TO = {
    "kubernetes.io/aws-ebs": _EBS,
    "kubernetes.io/azure-disk": _AZURE_DISK,
    "kubernetes.io/cinder": _CINDER,
    "kubernetes.io/gce-pd": _GCE_PD,
    "kubernetes.io/portworx-volume": _PORTWORX,
}


class CsiVolume(NamedTuple):
    """A volume as its driver knows it. A node attaches it once, however many pods use it."""

    driver: str
    handle: str


class CsiSource(Value, frozen=True):
    driver: str = ""
    volume_handle: str = ""


class InTreeDisk(Value, frozen=True):
    """A disk of an in-tree volume plugin. Each plugin names its disk in one of these fields."""

    volume_id: str = field(default="", name="volumeID")
    disk_uri: str = field(default="", name="diskURI")
    pd_name: str = ""


class VolumeSource(Value, frozen=True, kw_only=True):
    """The fields that a pod's volume and a PersistentVolume's spec have in common."""

    csi: CsiSource | None = None
    aws_elastic_block_store: InTreeDisk | None = None
    azure_disk: InTreeDisk | None = None
    cinder: InTreeDisk | None = None
    gce_persistent_disk: InTreeDisk | None = None
    portworx_volume: InTreeDisk | None = None

    @property
    def migrated_disk(self) -> CsiVolume | None:
        for driver, disk in (
            (_EBS, self.aws_elastic_block_store),
            (_AZURE_DISK, self.azure_disk),
            (_CINDER, self.cinder),
            (_GCE_PD, self.gce_persistent_disk),
            (_PORTWORX, self.portworx_volume),
        ):
            if disk:
                # An EBS volume is named either by its id or as aws://ZONE/ID.
                return CsiVolume(driver, disk.volume_id.rpartition("/")[2] or disk.disk_uri or disk.pd_name)
        return None


class _Allocatable(Value, frozen=True):
    count: Annotated[int, Meta(ge=0)] | None = None


class _NodeDriver(Value, frozen=True):
    name: str
    allocatable: _Allocatable = _Allocatable()


class _NodeSpec(Value, frozen=True):
    drivers: tuple[_NodeDriver, ...] = ()


class CsiNode(Value, frozen=True):
    """The CSI drivers that run on the node of the same name."""

    metadata: ObjectMeta = NO_METADATA
    spec: _NodeSpec = _NodeSpec()

    @property
    def limits(self) -> dict[str, int | None]:
        """For each driver on the node, the most volumes that it attaches, or None if it has no limit."""
        return {driver.name: driver.allocatable.count for driver in self.spec.drivers}


class _DriverSpec(Value, frozen=True):
    storage_capacity: bool = False
    prevent_pod_scheduling_if_missing: bool = False


class CsiDriver(Value, frozen=True):
    metadata: ObjectMeta = NO_METADATA
    spec: _DriverSpec = _DriverSpec()


class _AttachmentSource(Value, frozen=True):
    persistent_volume_name: str = ""


class _AttachmentSpec(Value, frozen=True):
    attacher: str = ""
    node_name: str = ""
    source: _AttachmentSource = _AttachmentSource()


class VolumeAttachment(Value, frozen=True):
    metadata: ObjectMeta = NO_METADATA
    spec: _AttachmentSpec = _AttachmentSpec()
