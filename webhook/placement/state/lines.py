"""For each limit in resources, the first pod that it keeps out. Smaller pods could pass that one for ever."""

from collections import Counter
from dataclasses import dataclass
from functools import partial

from webhook.model.plan import Amounts
from webhook.placement.state.queue import WorkQueue
from webhook.placement.state.records import InLine, Slot
from webhook.placement.state.triggers import place_freed
from webhook.placement.timing import JOBS_MUST_END_WITHIN, STALLED_USE_STAYS_FOR, USE_MUST_FALL_WITHIN


@dataclass(slots=True)
class _Line:
    first: InLine
    lowest_use: Counter[str] | None = None  # since something was first freed
    timer: int | None = None


class Lines:
    def __init__(self, queue: WorkQueue) -> None:
        self._queue, self._timers = queue, queue.timers
        self._lines: dict[Slot, _Line] = {}
        self._slot_of: dict[str, Slot] = {}  # by uid, of each pod that is first in a line
        self._stalled_at: dict[Slot, Counter[str]] = {}

    def __len__(self) -> int:
        return len(self._lines) + len(self._stalled_at)

    def kept_for(self, slot: Slot) -> InLine | None:
        """Smaller pods may fill what was free when the first pod came. What is freed later is kept for it."""
        line = self._lines.get(slot)
        return line.first if line and line.lowest_use is not None else None

    def stalled_at(self, slot: Slot) -> Amounts:
        """The use that did not end while a pod waited for it to, lately."""
        return self._stalled_at.get(slot, {})

    def set(self, uid: str, in_line: InLine | None, now: float) -> None:
        """The pod waits for this limit, or for none. Only the first of each line is remembered."""
        slot = self._slot_of.get(uid)
        if slot and (in_line is None or in_line.slot != slot):
            self._close(slot, now)
        if in_line is None:
            return
        line = self._lines.setdefault(in_line.slot, _Line(in_line))
        if in_line.order <= line.first.order:
            self._slot_of.pop(line.first.uid, None)
            self._slot_of[uid], line.first = in_line.slot, in_line

    def use_fell(self, slot: Slot, used: Counter[str], now: float) -> None:
        line = self._lines.get(slot)
        if line is None or (line.lowest_use is not None and line.lowest_use <= used):
            return
        line.lowest_use = used.copy() if line.lowest_use is None else line.lowest_use & used
        self._stop_timer(line)
        patience = JOBS_MUST_END_WITHIN if line.first.awaits_jobs else USE_MUST_FALL_WITHIN
        line.timer = self._timers.add(now + patience, partial(self._give_up, slot, line.lowest_use))

    def _give_up(self, slot: Slot, lowest_use: Counter[str], now: float) -> None:
        self._close(slot, now)
        self._stalled_at[slot] = lowest_use
        self._timers.add(now + STALLED_USE_STAYS_FOR, partial(self._try_again, slot, lowest_use))

    def _try_again(self, slot: Slot, stalled_at: Counter[str], now: float) -> None:
        if self._stalled_at.get(slot) is stalled_at:
            del self._stalled_at[slot]
            self._queue.notify(place_freed(slot), now)

    def _close(self, slot: Slot, now: float) -> None:
        line = self._lines.pop(slot)
        del self._slot_of[line.first.uid]
        self._stop_timer(line)
        self._queue.notify(place_freed(slot), now)

    def _stop_timer(self, line: _Line) -> None:
        if line.timer is not None:
            self._timers.cancel(line.timer)
