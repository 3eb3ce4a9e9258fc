"""The cluster's storage, less the free volumes that pods on nodes are about to take."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from webhook.fit import drivers
from webhook.fit.claims import (
    NO_VOLUMES,
    Unbound,
    VolumeNeeds,
    affinity_of,
    claims_of,
    is_described,
    provisioned_in,
    reach_of,
    size_of,
    unbound,
    why_unusable,
)
from webhook.fit.node_info import NodeInfo
from webhook.fit.objection import Objection
from webhook.model.csi import CsiVolume
from webhook.model.errors import quote
from webhook.model.names import HOSTNAME
from webhook.model.nodeset import NodeSet
from webhook.model.pod import Pod
from webhook.model.selectors import Requirement, Term
from webhook.model.storage import SELECTED_NODE, Claim, ClaimKey, PersistentVolume, Storage

VOLUMES_CHANGED = "a volume may have become free"  # an announcement, for searches

_ONE_POD_ONLY = "ReadWriteOncePod"


class _Assumed(NamedTuple):
    """What the scheduler will give an unbound claim: this volume, or a new one on this node."""

    node: str
    volume: str


class Volumes:
    def __init__(self, storage: Storage) -> None:
        self._storage = storage
        self._users: dict[ClaimKey, set[str]] = {}  # the uids of the pods on nodes
        self._assumed: dict[ClaimKey, _Assumed] = {}
        self._taken: dict[str, ClaimKey] = {}  # by the name of the volume

    def needs(self, pod: Pod) -> VolumeNeeds:
        """What the pod's volumes require of a node. A claim that we know too little of requires nothing.

        A pod that has a node is asked about as its replacement, whose ephemeral volumes are new.
        """
        if not pod.spec.volumes:
            return NO_VOLUMES
        if blocked := next(filter(None, self._blocks(pod)), ""):
            return VolumeNeeds(blocked)
        named = {key for volume, key in claims_of(pod) if not volume.ephemeral}
        claims, classes = self._claims(pod), self._storage.classes
        renewed = [claim for claim in claims if pod.spec.node_name and claim.key not in named]
        kept = (claim for claim in claims if claim not in renewed)
        reach = (nodes for claim in kept for nodes in self._reach(claim, by_labels=claim.key in named) or ())
        fresh = [
            unbound(claim, classes[claim.class_name])
            for claim in renewed
            if claim.is_bound and claim.class_name in classes
        ]
        waiting = sorted((*fresh, *(claim for _, claim in self._unbound(pod))), key=lambda claim: claim.size)
        required = drivers.required_drivers(pod, self._storage)
        return VolumeNeeds(
            "", tuple(dict.fromkeys(reach)), tuple(waiting), required, self._attached(pod, named)
        )

    def _attached(self, pod: Pod, named: set[ClaimKey]) -> tuple[CsiVolume, ...]:
        """The CSI volumes that the pod attaches. `named` are its claims that other pods may use too."""
        disks = set(filter(None, (volume.migrated_disk for volume in pod.spec.volumes)))
        claimed = list(drivers.claimed_volumes(pod, self._storage))
        shared = disks | {
            volume
            for claim, volume in claimed
            if claim.key in named and (claim.key in self._users or self._storage.has_aliases(volume))
        }
        own = {volume for _, volume in claimed} - shared
        return tuple(sorted((*shared, *(CsiVolume(volume.driver, "") for volume in own))))

    def _reach(self, claim: Claim, *, by_labels: bool = True) -> list[NodeSet] | None:
        """The sets that a node must be in to use the claim. None while it has neither volume nor node.

        The scheduler does not go `by_labels` for an ephemeral volume.
        """
        assumed, volumes = self._assumed.get(claim.key), self._storage.volumes
        if claim.is_bound:
            return reach_of(volumes[claim.spec.volume_name], by_labels=by_labels)
        if node := claim.metadata.annotations.get(SELECTED_NODE):
            return [_only(node), provisioned_in(self._storage.classes[claim.class_name])]
        if reserved := self._reserved(claim) or self.assumed_for(claim.key):
            return [affinity_of(reserved)]
        return [_only(assumed.node)] if assumed else None

    def objection(self, needs: VolumeNeeds, host: NodeInfo) -> Objection | None:
        return self._cannot_mount(needs, host) or drivers.limit_objection(needs, host, self._storage)

    def lasting_objection(self, needs: VolumeNeeds, host: NodeInfo) -> Objection | None:
        """Why the node could not serve these volumes, even with no others attached."""
        return self._cannot_mount(needs, host) or drivers.limit_objection_when_empty(
            needs, host, self._storage
        )

    def _cannot_mount(self, needs: VolumeNeeds, host: NodeInfo) -> Objection | None:
        if needs.blocked:
            return Objection("volume", needs.blocked)
        if objection := host.out_of(needs.reach):
            return objection
        for claim, volume in zip(needs.unbound, self._matches(needs.unbound, host), strict=True):
            if volume is None and not host.node.is_in(claim.provisioned_in):
                return Objection("volume", f"no volume of class {quote(claim.class_name)} can be had")
        return drivers.missing_driver(needs, host, self._storage)

    def places_on(self, host: NodeInfo, needs: VolumeNeeds, per_pod: Mapping[str, int]) -> float:
        return drivers.places_on(host, needs, per_pod, self._storage)

    def free_ones_needed(self, needs: VolumeNeeds, host: NodeInfo) -> list[PersistentVolume]:
        """The free volumes that the pod would take on the node. It takes none if new ones can be made."""
        if all(host.node.is_in(claim.provisioned_in) for claim in needs.unbound):
            return []
        return list(filter(None, self._matches(needs.unbound, host)))

    def assumed_for(self, key: ClaimKey) -> PersistentVolume | None:
        """The free volume that the claim of a pod on a node is taken to get."""
        assumed = self._assumed.get(key)
        return self._storage.volumes.get(assumed.volume) if assumed else None

    def add(self, pod: Pod, host: NodeInfo) -> None:
        uid, waiting = pod.metadata.uid, self._unbound(pod)
        volumes = list(self._matches([claim for _, claim in waiting], host))
        for (key, _), volume in zip(waiting, volumes, strict=True):
            self._assumed[key] = _Assumed(host.name, volume.metadata.name if volume else "")
            if volume:
                self._taken[volume.metadata.name] = key
        for _, key in claims_of(pod):
            self._users.setdefault(key, set()).add(uid)

    def remove(self, pod: Pod) -> None:
        """Forgets a pod. A claim keeps its assumed volume until the last pod that uses it has gone."""
        for key in {key for _, key in claims_of(pod)}:
            self._users[key].remove(pod.metadata.uid)
            if not self._users[key]:
                del self._users[key]
                assumed = self._assumed.pop(key, None)
                if assumed and self._taken.get(assumed.volume) == key:
                    del self._taken[assumed.volume]

    def _claims(self, pod: Pod) -> list[Claim]:
        keys = dict.fromkeys(key for _, key in claims_of(pod) if is_described(key, self._storage))
        claims = filter(None, map(self._storage.claims.get, keys))
        return [claim for claim in claims if not why_unusable(claim, self._storage)]

    def _blocks(self, pod: Pod) -> Iterator[str]:
        for volume, key in claims_of(pod):
            claim, subject = self._storage.claims.get(key), f"its volume claim {quote(key[1])}"
            if not is_described(key, self._storage):
                continue
            if claim is None:
                yield f"{subject} does not exist"
            elif volume.ephemeral and not _is_owned_by(claim, pod):
                yield f"{subject} was not made for this pod"
            elif _ONE_POD_ONLY in claim.spec.access_modes and self._has_another_user(key, pod):
                yield f"{subject} is {_ONE_POD_ONLY}, and another pod uses it"
            else:
                yield why_unusable(claim, self._storage)

    def _has_another_user(self, key: ClaimKey, pod: Pod) -> bool:
        return any(uid != pod.metadata.uid for uid in self._users.get(key, ()))

    def _unbound(self, pod: Pod) -> list[tuple[ClaimKey, Unbound]]:
        claims = (claim for claim in self._claims(pod) if self._reach(claim) is None)
        found = ((claim.key, unbound(claim, self._storage.classes[claim.class_name])) for claim in claims)
        return sorted(found, key=lambda pair: pair[1].size)

    def _reserved(self, claim: Claim) -> PersistentVolume | None:
        storage_class = self._storage.classes.get(claim.class_name)
        volumes = self._storage.reserved_for(claim)
        return next(filter(unbound(claim, storage_class).could_use, volumes), None) if storage_class else None

    def _matches(self, claims: Sequence[Unbound], host: NodeInfo) -> Iterator[PersistentVolume | None]:
        """For each claim in turn, the smallest free volume that the node can reach."""
        chosen: list[PersistentVolume | None] = []
        for claim in claims:
            fitting = (
                volume
                for volume in self._storage.unclaimed(claim.class_name, host.labels.get(HOSTNAME, ""))
                if claim.is_met_by(volume)
                and volume not in chosen
                and not self._is_taken(volume)
                and host.node.is_in(affinity_of(volume))
            )
            chosen.append(min(fitting, key=lambda free: (size_of(free), free.metadata.name), default=None))
            yield chosen[-1]

    def _is_taken(self, volume: PersistentVolume) -> bool:
        """Whether a claim is assumed to get this free volume, and has not been bound to another since."""
        claim = self._storage.claims.get(self._taken.get(volume.metadata.name, ("", "")))
        return bool(claim and not claim.spec.volume_name and not self._reserved(claim))


def _only(node: str) -> NodeSet:
    return (Term((), (Requirement("metadata.name", "In", (node,)),)),)


def _is_owned_by(claim: Claim, pod: Pod) -> bool:
    owner = claim.metadata.controller
    return owner is not None and owner.uid == pod.metadata.uid
