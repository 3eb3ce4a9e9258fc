"""A stand-in for the controllers that bind claims and make volumes."""

from functools import partial

from msgspec.structs import replace

from webhook.dryrun.simulation.claims import owned_by
from webhook.fit.claims import claims_of, provisioned_in, size_of, unbound
from webhook.fit.drivers import volume_of
from webhook.fit.volumes import Volumes
from webhook.model.affinity import NodeSelector
from webhook.model.base import ObjectMeta
from webhook.model.csi import CsiSource
from webhook.model.names import ZONE
from webhook.model.node import Node
from webhook.model.nodeset import ANYWHERE, NOWHERE, NodeSet
from webhook.model.pod import Pod
from webhook.model.selectors import term_of
from webhook.model.storage import (
    AVAILABLE,
    BETA_CLASS,
    BIND_COMPLETED,
    SELECTED_NODE,
    Claim,
    ClaimRef,
    PersistentVolume,
    Phase,
    Storage,
    StorageClass,
    VolumeNodeAffinity,
    VolumeSpec,
)

_BOUND = Phase("Bound")
_NO_CLASS = StorageClass()


def bind_at_once(storage: Storage) -> None:
    """Gives claims their default class, and binds those that do not wait for a pod."""
    _apply_the_default_class(storage)
    for claim in list(storage.claims.values()):
        if claim.spec.volume_name:
            _bind_by_name(claim, storage)
        elif reserved := next(filter(partial(_suits, claim), storage.reserved_for(claim)), None):
            _bind(claim, reserved, storage)
    free: dict[str, list[PersistentVolume]] = {}
    by_size = sorted(storage.volumes.values(), key=lambda volume: (size_of(volume), volume.metadata.name))
    for volume in by_size:
        if volume.spec.claim_ref is None:
            free.setdefault(volume.class_name, []).append(volume)
    for claim in [claim for claim in storage.claims.values() if _is_immediate(claim, storage)]:
        _find_or_make(claim, free.get(claim.class_name, []), storage)


def bind_on(node: Node, pod: Pod, chosen: Volumes, storage: Storage) -> bool:
    """Binds the claims that waited for this pod's node, and returns whether there were any."""
    claims = filter(None, map(storage.claims.get, sorted({key for _, key in claims_of(pod)})))
    waiting = [
        claim for claim in claims if not claim.spec.volume_name and _class_of(claim, storage).waits_for_a_pod
    ]
    for claim in waiting:
        volume = chosen.assumed_for(claim.key) or _new_volume(claim, _reach(node, claim, storage), storage)
        _bind(claim, volume, storage)
    return bool(waiting)


def renew_ephemeral(pod: Pod, storage: Storage) -> bool:
    """Gives a new pod the ephemeral claims of the old one of its name, and returns whether there were any."""
    claims = filter(None, (storage.claims.get(key) for volume, key in claims_of(pod) if volume.ephemeral))
    own = [
        claim for claim in claims if (owner := claim.metadata.controller) and owner.name == pod.metadata.name
    ]
    for claim in own:
        follows_its_pod = _class_of(claim, storage).waits_for_a_pod and not pod.spec.node_name
        storage.put(owned_by(pod, _released(claim, storage) if follows_its_pod else claim))
    return bool(own)


def _apply_the_default_class(storage: Storage) -> None:
    """Gives the newest default class to claims that name none. One from the files counts as the newest."""
    defaults = (known.metadata for known in storage.classes.values() if known.is_default)
    newest = min(defaults, key=lambda meta: (bool(meta.created), -meta.created, meta.name), default=None)
    for claim in list(storage.claims.values()):
        if newest and _names_no_class(claim) and not claim.is_bound:
            storage.put(replace(claim, spec=replace(claim.spec, storage_class_name=newest.name)))


def _names_no_class(claim: Claim) -> bool:
    return claim.spec.storage_class_name is None and BETA_CLASS not in claim.metadata.annotations


def _bind_by_name(claim: Claim, storage: Storage) -> None:
    """Binds a claim to the volume that it names.

    If we cannot see all volumes, an unknown one is taken to exist, and the fit model does not cover the
    claim's pods.
    """
    volume = storage.volumes.get(claim.spec.volume_name)
    if volume is None:
        if not storage.is_complete:
            storage.put(_bound(claim, claim.spec.volume_name))
    elif volume.spec.claim_ref is None:
        if _suits(claim, volume) and claim.class_name == volume.class_name:
            _bind(claim, volume, storage)
    elif not claim.is_bound and volume in storage.reserved_for(claim):
        _bind(claim, volume, storage)


def _suits(claim: Claim, volume: PersistentVolume) -> bool:
    """Whether a volume could serve the claim, leaving aside its class and its labels."""
    wanted = replace(unbound(claim, _NO_CLASS), class_name=volume.class_name)
    return wanted.could_use(volume) and wanted.access_modes <= set(volume.spec.access_modes)


def _is_immediate(claim: Claim, storage: Storage) -> bool:
    """Whether the claim is bound without waiting for a pod. False if we may not be able to see its class."""
    is_known = (
        storage.is_complete or claim.class_name in storage.classes or claim.spec.storage_class_name == ""
    )
    return is_known and not (claim.spec.volume_name or _class_of(claim, storage).waits_for_a_pod)


def _find_or_make(claim: Claim, free: list[PersistentVolume], storage: Storage) -> None:
    """Binds the claim to the first volume in `free` that suits it, or else to a new one."""
    wanted = unbound(claim, _class_of(claim, storage))
    index = next((index for index, volume in enumerate(free) if wanted.is_met_by(volume)), None)
    if index is not None:
        _bind(claim, free.pop(index), storage)
    elif wanted.provisioned_in != NOWHERE:
        _bind(claim, _new_volume(claim, wanted.provisioned_in, storage), storage)


def _reach(node: Node, claim: Claim, storage: Storage) -> NodeSet:
    """The nodes that could use a volume which is made for this node.

    Only the driver knows, so this assumes that a volume is zonal unless it is ReadWriteMany.
    """
    allowed, labels = provisioned_in(_class_of(claim, storage)), node.metadata.labels
    keys = {expression.key for term in allowed for expression in term.match_expressions}
    keys |= set() if "ReadWriteMany" in claim.spec.access_modes else {ZONE}
    return (term_of({key: labels[key] for key in keys & labels.keys()}),)


def _new_volume(claim: Claim, reach: NodeSet, storage: Storage) -> PersistentVolume:
    made = volume_of(claim, storage)
    spec = VolumeSpec(
        claim.spec.resources.requests,
        claim.spec.access_modes,
        storage_class_name=claim.class_name,
        node_affinity=VolumeNodeAffinity(None if reach == ANYWHERE else NodeSelector(reach)),
        csi=CsiSource(*made) if made else None,
    )
    return PersistentVolume(ObjectMeta("/".join(claim.key)), spec)


def _bind(claim: Claim, volume: PersistentVolume, storage: Storage) -> None:
    spec = replace(volume.spec, claim_ref=ClaimRef(*claim.key, claim.metadata.uid))
    storage.put(PersistentVolume(volume.metadata, spec, _BOUND))
    storage.put(_bound(claim, volume.metadata.name))


def _bound(claim: Claim, volume_name: str) -> Claim:
    metadata = replace(claim.metadata, annotations=claim.metadata.annotations | {BIND_COMPLETED: "yes"})
    return replace(claim, metadata=metadata, spec=replace(claim.spec, volume_name=volume_name))


def _released(claim: Claim, storage: Storage) -> Claim:
    """The claim without its binding. Its volume becomes available again."""
    if volume := storage.volumes.get(claim.spec.volume_name):
        storage.put(PersistentVolume(volume.metadata, replace(volume.spec, claim_ref=None), AVAILABLE))
    annotations = claim.metadata.annotations.items()
    kept = {key: value for key, value in annotations if key not in (BIND_COMPLETED, SELECTED_NODE)}
    return Claim(replace(claim.metadata, annotations=kept), replace(claim.spec, volume_name=""))


def _class_of(claim: Claim, storage: Storage) -> StorageClass:
    return storage.classes.get(claim.class_name, _NO_CLASS)
