"""What a pod's volumes require of a node's CSI drivers: that they run there, and can attach that many."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping

from webhook.fit.claims import VolumeNeeds, claims_of
from webhook.fit.node_info import NodeInfo
from webhook.fit.objection import Objection
from webhook.model.csi import MIGRATED_TO, CsiVolume
from webhook.model.pod import Pod
from webhook.model.storage import SELECTED_NODE, Claim, Storage


def volume_of(claim: Claim, storage: Storage) -> CsiVolume | None:
    """The claim's CSI volume. An unbound claim stands for the one that will be provisioned."""
    if volume := storage.volumes.get(claim.spec.volume_name):
        return volume.csi_volume
    if storage_class := storage.classes.get(claim.class_name):
        provisioner = storage_class.provisioner
        return CsiVolume(MIGRATED_TO.get(provisioner, provisioner), "/".join(claim.key))
    return None


def claimed_volumes(pod: Pod, storage: Storage) -> Iterator[tuple[Claim, CsiVolume]]:
    for _, key in claims_of(pod):
        if (claim := storage.claims.get(key)) and (volume := volume_of(claim, storage)):
            yield claim, volume


def required_drivers(pod: Pod, storage: Storage) -> tuple[str, ...]:
    """The CSI drivers that the pod needs to start. The scheduler does not check for them.

    Once the scheduler has chosen a claim's node, the pod holds room there, with or without the driver.
    """
    inline = {volume.csi.driver for volume in pod.spec.volumes if volume.csi}
    claimed = {
        volume.driver
        for claim, volume in claimed_volumes(pod, storage)
        if claim.is_bound or SELECTED_NODE not in claim.metadata.annotations
    }
    return tuple(sorted(filter(storage.is_csi_driver, inline | claimed)))


def missing_driver(needs: VolumeNeeds, host: NodeInfo, storage: Storage) -> Objection | None:
    """Finds a needed driver that the node lacks. A node with no CSINode is taken to have all."""
    csi_node = storage.csi_nodes.get(host.name)
    for driver in needs.drivers:
        if csi_node and driver not in csi_node.limits:
            return Objection("volume", f"lacks the CSI driver {driver}")
    return None


def limit_objection_when_empty(needs: VolumeNeeds, host: NodeInfo, storage: Storage) -> Objection | None:
    for driver, limit in _limits_on(host, needs, storage).items():
        if needs.attached_by_driver[driver] > limit:
            return _over_the_limit(driver, limit)
    return None


def limit_objection(needs: VolumeNeeds, host: NodeInfo, storage: Storage) -> Objection | None:
    limits = _limits_on(host, needs, storage)
    if not limits:
        return None
    in_use = _in_use_on(host, storage)
    # The scheduler charges again for a volume that is attached to the node while no pod there uses it.
    new = Counter(volume.driver for volume in needs.attached if volume not in in_use)
    attached = _count_with_attachments(in_use, host, storage)
    for driver, limit in limits.items():
        if new[driver] and attached[driver] + new[driver] > limit:
            return _over_the_limit(driver, limit)
    return None


def places_on(host: NodeInfo, needs: VolumeNeeds, per_pod: Mapping[str, int], storage: Storage) -> float:
    """How many more pods the node's limits allow, if each attaches `per_pod` new volumes of a driver."""
    limits = _limits_on(host, needs, storage)
    if not limits:
        return math.inf
    attached = _count_with_attachments(_in_use_on(host, storage), host, storage)
    return min(max(0, limit - attached[driver]) // per_pod[driver] for driver, limit in limits.items())


def _limits_on(host: NodeInfo, needs: VolumeNeeds, storage: Storage) -> dict[str, int]:
    """The node's attach limits for the drivers that the pod uses."""
    csi_node = storage.csi_nodes.get(host.name)
    limits = csi_node.limits if csi_node else {}
    return {driver: limit for driver, _ in needs.attached if (limit := limits.get(driver)) is not None}


def _in_use_on(host: NodeInfo, storage: Storage) -> set[CsiVolume]:
    in_use: set[CsiVolume] = set()
    for pod in (pod_info.pod for pod_info in host.pods.values() if pod_info.pod.spec.volumes):
        in_use.update(volume for _, volume in claimed_volumes(pod, storage))
        in_use.update(filter(None, (volume.migrated_disk for volume in pod.spec.volumes)))
    return in_use


def _count_with_attachments(in_use: set[CsiVolume], host: NodeInfo, storage: Storage) -> Counter[str]:
    """Counts the volumes in use, and those still attached after their last pod has gone."""
    return Counter(volume.driver for volume in in_use.union(storage.attached_to(host.name)))


def _over_the_limit(driver: str, limit: int) -> Objection:
    return Objection(
        "attach-limit", f"would pass its limit of {limit} volume{'s' * (limit != 1)} of {driver}"
    )
