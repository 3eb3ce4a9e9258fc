"""Released pods that the scheduler has yet to bind. It may pack them otherwise than the fit model has."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field

from webhook.fit import Snapshot
from webhook.fit.layout import Hosts
from webhook.fit.packing import fit_in_any_order
from webhook.fit.shapes import Needs
from webhook.model.base import ObjectMeta
from webhook.model.pod import Pod
from webhook.placement.state.waiting import QueueOrder
from webhook.placement.timing import BIND_PATIENCE


@dataclass(slots=True)
class _Group:
    """Pods of one shape."""

    needs: Needs
    metadata: ObjectMeta
    moved_at: float = 0.0  # when the scheduler last bound one
    nodes: dict[str, str] = field(default_factory=dict)  # where the model has each, by uid; the oldest first


class PodsOnTheirWay:
    def __init__(self, snapshot: Snapshot, drained: Callable[[], None]) -> None:
        """`drained` is told when the last pod of a shape has left."""
        self._snapshot, self._drained = snapshot, drained
        self._groups: dict[Needs, _Group] = {}
        self._pods: dict[str, tuple[_Group, float]] = {}  # by uid, each with its own time
        self._first_in_line: dict[
            Hosts, tuple[QueueOrder, float]
        ] = {}  # who waits for binds there, and until when
        self._would_fit: dict[Needs, bool] = {}  # without the other shapes; until room is freed
        self._last_bound_since = self._last_bound_at = 0.0

    def __len__(self) -> int:
        return len(self._pods)

    def add(self, pod: Pod, needs: Needs, node: str, since: float) -> None:
        group = self._groups.get(needs) or self._groups.setdefault(needs, _Group(needs, pod.metadata))
        group.nodes[pod.metadata.uid] = node
        self._pods[pod.metadata.uid] = group, since

    def remove(self, uid: str) -> None:
        if found := self._pods.pop(uid, None):
            group = found[0]
            del group.nodes[uid]
            self.room_was_freed()
            if not group.nodes:
                del self._groups[group.needs]
                self._first_in_line.clear()
                self._drained()

    def was_bound(self, uid: str, now: float) -> None:
        if found := self._pods.get(uid):
            self._last_bound_since, self._last_bound_at = found[1], now
            found[0].moved_at = now

    def room_was_freed(self) -> None:
        self._would_fit.clear()

    def get_in_line(self, pod: Pod, order: QueueOrder, until: float) -> None:
        """Later pods in the queue then leave it the room, also those of the shape that is on its way."""
        hosts = self._snapshot.capable(self._snapshot.needs(pod))
        first = self._first_in_line.get(hosts)
        if first is None or order <= first[0] or first[1] < until - BIND_PATIENCE:
            self._first_in_line[hosts] = order, until

    def uncertain_until(self, pod: Pod, order: QueueOrder, *, has_room: bool, now: float) -> float | None:
        """How long to wait for binds before the model's answer on the pod's room can be trusted."""
        if not self._groups:
            return None
        needs = self._snapshot.needs(pod)
        hosts = self._snapshot.capable(needs)
        rivals = [
            group for group in self._groups.values() if now < self._due(group) and self._meet(group, hosts)
        ]
        others = [group for group in rivals if self._shape(group.needs) != self._shape(needs)]
        if not has_room:
            if others and needs not in self._would_fit:
                self._would_fit[needs] = self._fits_without(pod, hosts, others)
            is_uncertain = bool(others) and self._would_fit[needs]
        else:
            is_uncertain = self._is_behind(hosts, order, now) or bool(
                others and not self._all_fit(pod, needs, rivals)
            )
        return min(map(self._due, rivals)) if rivals and is_uncertain else None

    def _due(self, group: _Group) -> float:
        since = self._pods[next(iter(group.nodes))][1]
        line_moved_at = self._last_bound_at if self._last_bound_since <= since else 0.0
        return max(since, group.moved_at, line_moved_at) + BIND_PATIENCE

    def _meet(self, group: _Group, hosts: Hosts) -> bool:
        return self._snapshot.layout.overlap(self._snapshot.capable(group.needs), hosts)

    def _shape(self, needs: Needs) -> Hashable:
        """A release may add terms and tolerations that open no further node."""
        return id(self._snapshot.capable(needs)), needs.footprint, needs.near, needs.spread, needs.volumes

    def _is_behind(self, hosts: Hosts, order: QueueOrder, now: float) -> bool:
        ahead = (
            wanted for wanted, (first, until) in self._first_in_line.items() if first < order and now < until
        )
        return any(not wanted.isdisjoint(hosts) for wanted in ahead)

    def _all_fit(self, pod: Pod, needs: Needs, rivals: list[_Group]) -> bool:
        kinds = [(needs, pod.metadata), *((group.needs, group.metadata) for group in rivals)]
        return fit_in_any_order(self._snapshot, kinds, 1 + sum(len(group.nodes) for group in rivals))

    def _fits_without(self, pod: Pod, hosts: Hosts, others: list[_Group]) -> bool:
        on_node: dict[str, list[str]] = {}
        for group in others:
            for uid, node in group.nodes.items():
                if node in hosts:
                    on_node.setdefault(node, []).append(uid)
        for node, uids in on_node.items():
            with self._snapshot.without(uids):
                if self._snapshot.objection(pod, node) is None:
                    return True
        return False
