"""Reservations, from start to end. One keeps a free place from costing two pods their deletion."""

from collections.abc import Callable, Collection, Sequence
from functools import partial

from msgspec.structs import replace

from webhook.model.plan import TierId
from webhook.model.pod import Pod
from webhook.placement.state.capacity import Capacity
from webhook.placement.state.queue import Timers, WorkQueue
from webhook.placement.state.records import OwnerStatus, Record, Reservation
from webhook.placement.state.usage import Usage
from webhook.placement.state.waiting import CAPACITY_FREED

# A replacement that comes after its reservation has ended must still skip the wait that its predecessor
# sat out, or it would be pinned and deleted in its turn.
_EXPECTED_FOR = 3600.0


class Reservations:
    def __init__(
        self,
        usage: Usage,
        capacity: Capacity,
        queue: WorkQueue,
        timers: Timers,
        cancelled: Callable[[str], None],
    ) -> None:
        """`cancelled` is told of an owner from which one replacement less is expected."""
        self._cancelled = cancelled
        self._usage, self._capacity, self._queue, self._timers = usage, capacity, queue, timers
        self._active: dict[str, Reservation] = {}  # by uid
        # By owner, then uid: those that no pod has claimed yet, active or ended.
        self._expected: dict[str, dict[str, Reservation]] = {}
        self._expected_timers: dict[tuple[str, str], int] = {}  # by owner and uid
        self._claimed: dict[str, Reservation] = {}  # by the uid of the replacement

    def __len__(self) -> int:
        return len(self._active)

    @property
    def active(self) -> Sequence[Reservation]:
        return list(self._active.values())

    def reserve(self, reservation: Reservation, now: float) -> None:
        if earlier := self._active.get(reservation.uid):  # we never learnt what came of that removal
            self.end(earlier, now)
        self._active[reservation.uid] = reservation
        self._expected.setdefault(reservation.owner, {})[reservation.uid] = reservation
        self._usage.add(reservation.hold, 1, now)
        metadata, spec = replace(reservation.removed, uid=reservation.uid), reservation.replacement.spec
        lasting = tuple(each for each in spec.volumes if not each.ephemeral)
        self._capacity.assume(Pod(metadata, replace(spec, node_name="", volumes=lasting)))
        self._timers.add(reservation.expires, partial(self.end, reservation))
        self._stop_timer(reservation)
        self._expected_timers[reservation.owner, reservation.uid] = self._timers.add(
            reservation.expires + _EXPECTED_FOR, partial(self.cancel, reservation)
        )

    def end(self, reservation: Reservation, now: float) -> None:
        """The one way to give up the room and the place. It wakes whoever waits, and is safe to repeat."""
        if self._is_active(reservation):
            del self._active[reservation.uid]
            self._usage.add(reservation.hold, -1, now)
            self._capacity.unassume(reservation.uid)
            self._queue.notify(CAPACITY_FREED, now)

    def cancel(self, reservation: Reservation, now: float) -> None:
        """No replacement is coming, unless a new pod has claimed it already."""
        if self._stop_expecting(reservation):
            self.end(reservation, now)
            self._cancelled(reservation.owner)

    def end_unwanted(self, owner: str, status: OwnerStatus, pods: Sequence[Record], now: float) -> None:
        """Cancels those that the owner, with these pods, will make no replacement for."""
        reservations = sorted(self.expected(owner), key=self._is_active, reverse=True)
        staying = sum(not (each.assumed is each.observed or each.pod.is_terminating) for each in pods)
        for position, reservation in enumerate(reservations):
            ordinal = _ordinal(reservation)
            number = staying + position if ordinal is None else ordinal - status.first_ordinal
            if not 0 <= number < status.replicas:
                self.cancel(reservation, now)

    def claim(self, record: Record) -> TierId | None:
        """A new pod of the owner takes a reservation over, an active one first. Returns its tier."""
        expected = self.expected(record.owner)
        if not expected:
            return None
        self._claimed[record.uid] = reservation = next(
            filter(self._is_active, expected), next(iter(expected))
        )
        self._stop_expecting(reservation)
        return reservation.tier

    def end_claimed(self, uid: str, now: float) -> None:
        """The replacement has had its turn at the gate, or will get none."""
        if reservation := self._claimed.pop(uid, None):
            self.end(reservation, now)

    def claimed_by(self, uid: str) -> Reservation | None:
        reservation = self._claimed.get(uid)
        return reservation if reservation and self._is_active(reservation) else None

    def expected(self, owner: str) -> Collection[Reservation]:
        """Those whose replacement has yet to come, active or ended."""
        return self._expected.get(owner, {}).values()

    def holds_room_for(self, owner: str) -> bool:
        return any(map(self._is_active, self.expected(owner)))

    def _is_active(self, reservation: Reservation) -> bool:
        return self._active.get(reservation.uid) is reservation

    def _stop_expecting(self, reservation: Reservation) -> bool:
        expected = self._expected.get(reservation.owner, {})
        if expected.get(reservation.uid) is not reservation:
            return False
        del expected[reservation.uid]
        if not expected:
            del self._expected[reservation.owner]
        self._stop_timer(reservation)
        return True

    def _stop_timer(self, reservation: Reservation) -> None:
        """Or it would keep the removed pod in memory for an hour."""
        if (key := (reservation.owner, reservation.uid)) in self._expected_timers:
            self._timers.cancel(self._expected_timers.pop(key))


def _ordinal(reservation: Reservation) -> int | None:
    """A StatefulSet makes a pod again only while its ordinal is in range."""
    owner, number = reservation.removed.controller, reservation.removed.name.rpartition("-")[2]
    return int(number) if owner and owner.kind == "StatefulSet" and number.isdecimal() else None
