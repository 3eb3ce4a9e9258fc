"""All that a decision may ask of the state."""

from collections.abc import Collection, Mapping, Sequence
from typing import Protocol

from webhook.fit import Objection
from webhook.fit.claims import VolumeNeeds
from webhook.fit.peers import PeerTerm
from webhook.fit.shapes import Spread
from webhook.model.base import ObjectMeta
from webhook.model.nodeset import NodeSet, Wanted
from webhook.model.plan import Key, Tier, TierId
from webhook.model.pod import Pod
from webhook.model.settings import Settings
from webhook.model.view import View
from webhook.placement.state.records import (
    Ask,
    Holders,
    InLine,
    OwnerState,
    Record,
    Refusal,
    Reservation,
    Slot,
    SpreadCounts,
    Standing,
    Tally,
    Tidiness,
)
from webhook.placement.state.waiting import Turn, UnschedulableMark


class UsageReader(Protocol):
    def of(self, slot: Slot) -> Mapping[str, int]:
        """By resource, with reservations and the writes that are on their way."""

    def of_daemons(self, slot: Slot) -> Mapping[str, int]: ...

    def without_jobs(self, slot: Slot) -> Mapping[str, int]: ...


class LinesReader(Protocol):
    def kept_for(self, slot: Slot) -> InLine | None: ...

    def stalled_at(self, slot: Slot) -> Mapping[str, int]: ...


class CapacityReader(Protocol):
    @property
    def generation(self) -> int:
        """Rises whenever a pod that did not fit might fit now."""

    def assumed_node(self, uid: str) -> str | None:
        """Where the fit model expects the scheduler to put a released pod."""

    def find_node(self, pod: Pod, *, instead_of: Sequence[str]) -> str | None:
        """A node with room for the pod, were the pods or reservations with these uids not there."""

    def find_victims_node(self, pod: Pod, *, instead_of: Sequence[str]) -> str | None:
        """A node on which the pod could preempt others."""

    def uncertain_until(
        self, pod: Pod, turn: Turn, *, has_room: bool, instead_of: Sequence[str], now: float
    ) -> float | None:
        """How long to wait for binds, if `has_room` could turn out wrong by how the scheduler packs."""

    def objection_when_empty(self, pod: Pod, *, instead_of: Sequence[str]) -> Objection | None:
        """Why no node could take the pod, even with no other on it."""

    def volume_needs(self, pod: Pod, *, instead_of: Sequence[str]) -> VolumeNeeds: ...

    def spread_counts(self, pod: Pod, spread: Spread, *, instead_of: Sequence[str]) -> SpreadCounts:
        """Over the nodes that the pod's affinity allows."""

    def spread_domains(self, pod: Pod, spread: Spread) -> frozenset[str]: ...

    def label_values(self, nodes: NodeSet, keys: tuple[str, ...]) -> frozenset[tuple[str, ...]]:
        """The combinations that these nodes have."""

    def is_preemptible(self, bound: Pod) -> bool:
        """Whether a released pod that has no room is about to take this one's."""

    def objections(self, pod: Pod, *, instead_of: Sequence[str]) -> dict[str, Objection]:
        """Why each node that refuses the pod does so. It asks every node."""


class MarksReader(Protocol):
    def of_equivalent(self, pod: Pod) -> UnschedulableMark | None: ...


class ReservationsReader(Protocol):
    def claimed_by(self, uid: str) -> Reservation | None: ...

    def holds_room_for(self, owner: str) -> bool: ...


class AsksReader(Protocol):
    @property
    def placeholders_are_refused(self) -> bool: ...

    def of(self, uid: str) -> Ask | None: ...

    def deadline(self, ask: Ask) -> float: ...

    def placeholder(self, name: str) -> Pod | None: ...

    def has_a_node(self, ask: Ask) -> bool: ...

    def unwanted_placeholder(self, name: str) -> Pod | None: ...

    def delete_at(self, placeholder: Pod) -> float: ...

    def placeholders_for(self, namespace: str) -> int: ...

    def in_domains(self, term: PeerTerm, is_firm: bool) -> Mapping[str, int]:
        """How many pods of this spread ask or stand by in each domain."""

    def standing_by(self, pod: ObjectMeta, slot: Slot) -> int:
        """How many pods of its workload stand by for a place in the slot."""


class RefusalsReader(Protocol):
    def was_told_no(self, pod: ObjectMeta) -> bool:
        """Whether an autoscaler's latest Event on this very pod says that it cannot add a node."""

    def in_force(self, pod: ObjectMeta, wanted: Wanted, now: float) -> Refusal | None:
        """What keeps the pod's workload from asking for this now."""


class RanksReader(Protocol):
    def members(self, name: str) -> Collection[str]: ...

    def tidiness(self, name: str) -> Tidiness: ...

    def lowest_free(self, name: str) -> int: ...

    def extent(self, name: str) -> tuple[int, int]: ...

    def reach(self, name: str, tiers: Collection[TierId]) -> int: ...

    def tally(self, name: str, tiers: Collection[TierId], below: float, own: Standing | None) -> Tally: ...


class State(Protocol):
    @property
    def view(self) -> View: ...

    @property
    def settings(self) -> Settings: ...

    @property
    def usage(self) -> UsageReader: ...

    @property
    def lines(self) -> LinesReader: ...

    @property
    def capacity(self) -> CapacityReader: ...

    @property
    def marks(self) -> MarksReader: ...

    @property
    def reservations(self) -> ReservationsReader: ...

    @property
    def asks(self) -> AsksReader: ...

    @property
    def refusals(self) -> RefusalsReader: ...

    @property
    def ranks(self) -> RanksReader: ...

    def record(self, uid: str) -> Record | None: ...

    def pending_holders(self, slot: Slot, namespace: str) -> Holders:
        """Only this namespace's pods are named, since its users read the Event."""

    def leaving_until(self, key: Key, tier: Tier) -> float:
        """When the last of the policy's terminating pods in the tier is due to be gone; 0 if none is."""

    def owner_state(self, owner: str) -> OwnerState: ...

    def pods_of(self, owner: str) -> Sequence[Record]:
        """The governed pods of a ReplicaSet or StatefulSet that have not finished."""
