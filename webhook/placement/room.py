"""The room on the nodes, less what unbound pods of ours are about to take."""

from collections import defaultdict
from collections.abc import Callable, Mapping

from webhook.fit import Snapshot
from webhook.model.node import Node
from webhook.model.pod import Pod


class Room:
    """An expected pod is seated on some node that fits it. The scheduler will choose another, so a bind
    unseats whoever sat on that node. Seating is put off until someone asks, and is often never needed.
    """

    def __init__(self, namespace_labels: Callable[[str], Mapping[str, str]]) -> None:
        self.snapshot = Snapshot(namespace_labels)
        self.generation = 0  # moves whenever a pod that did not fit might fit now
        self._nodes: dict[str, Node] = {}
        self._seats: dict[str, str] = {}  # node by uid
        self._seated: defaultdict[str, dict[str, Pod]] = defaultdict(dict)
        self._to_seat: dict[str, Pod] = {}
        self._homeless: dict[str, Pod] = {}
        self._homeless_since = 0

    def set_node(self, name: str, node: Node | None) -> bool:
        """Whether that changes anything for the scheduler."""
        old = self._nodes.pop(name, None)
        if node:
            self._nodes[name] = node
        if old is node or (old and node and old.schedules_like(node)):
            return False
        self._unseat_all(name)
        if node:
            self.snapshot.put_node(node)
        else:
            self.snapshot.remove_node(name)
        self.generation += 1
        return True

    def occupy(self, pod: Pod, *, is_new: bool) -> None:
        if is_new:
            self.withdraw(pod.metadata.uid)
            self._unseat_all(pod.spec.node_name)
        self.snapshot.add_pod(pod, pod.spec.node_name)

    def free(self, uid: str) -> None:
        self.withdraw(uid)
        self.snapshot.remove_pod(uid)
        self.generation += 1

    def expect(self, pod: Pod) -> None:
        """Puts the pod at the end of the line for a seat."""
        self.withdraw(pod.metadata.uid)
        self._to_seat[pod.metadata.uid] = pod

    def withdraw(self, uid: str) -> None:
        self._to_seat.pop(uid, None)
        self._homeless.pop(uid, None)
        if node := self._seats.pop(uid, None):
            del self._seated[node][uid]
            self.snapshot.remove_pod(uid)

    def is_seated(self, uid: str) -> bool:
        self._settle()
        return uid in self._seats

    def fits(self, pod: Pod, *, instead_of: Pod) -> bool:
        """A running pod that would make way must not count against its own successor."""
        self._settle()
        if not instead_of.spec.node_name:
            return self.snapshot.find_node(pod) is not None
        self.snapshot.remove_pod(instead_of.metadata.uid)
        found = self.snapshot.find_node(pod)
        self.snapshot.add_pod(instead_of, instead_of.spec.node_name)
        return found is not None

    def _unseat_all(self, node: str) -> None:
        for uid, pod in self._seated.pop(node, {}).items():
            del self._seats[uid]
            self.snapshot.remove_pod(uid)
            self._to_seat[uid] = pod

    def _settle(self) -> None:
        line, self._to_seat = self._to_seat, {}
        if self._homeless_since != self.generation:
            line, self._homeless, self._homeless_since = line | self._homeless, {}, self.generation
        for uid, pod in line.items():
            if node := self.snapshot.find_node(pod):
                self.snapshot.add_pod(pod, node)
                self._seats[uid], self._seated[node][uid] = node, pod
            else:
                self._homeless[uid] = pod
