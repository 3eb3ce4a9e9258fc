"""The work queue: when each group is next looked at."""

import heapq
import itertools

from webhook.placement.records import NEVER, Group

# Room is freed all the time in a large cluster, and each look costs a group's waiting pods.
_ROOM_DELAY = 0.25
_LONGEST_REST = 1.0


class Agenda:
    def __init__(self) -> None:
        self._heap: list[tuple[float, int, Group]] = []
        self._order = itertools.count()
        self._watching_room: dict[Group, None] = {}

    @property
    def next_at(self) -> float:
        while self._heap and self._heap[0][0] != self._heap[0][2].wake_at:
            heapq.heappop(self._heap)
        return self._heap[0][0] if self._heap else NEVER

    def wake(self, group: Group, at: float) -> None:
        at = max(at, min(group.rests_until, at + _LONGEST_REST))
        if at >= group.wake_at:
            return
        group.wake_at = at
        order = next(self._order)
        heapq.heappush(self._heap, (at, order, group))
        if order % 4096 == 0:  # a distant entry that was superseded would stay until its time
            live = {entry[2]: entry for entry in self._heap if entry[0] == entry[2].wake_at}
            self._heap = sorted(live.values())

    def watch_room(self, group: Group) -> None:
        """Wakes the group once, when room is next freed or a node changes."""
        self._watching_room[group] = None

    def room_changed(self, now: float) -> None:
        for group in self._watching_room:
            self.wake(group, now + _ROOM_DELAY)
        self._watching_room.clear()

    def pop_due(self, now: float, rest: float = 0.0) -> Group | None:
        """The group then rests for `rest` seconds a waiting pod, so that many events share its next look."""
        if self.next_at > now:
            return None
        group = heapq.heappop(self._heap)[2]
        group.wake_at, group.rests_until = NEVER, now + rest * len(group.attention)
        return group
