"""The scheduler's verdict on a pod stands for its equivalents, so that a large overflow spills at once."""

from collections.abc import Callable, Hashable

from webhook.fit import shape
from webhook.fit.claims import claims_of
from webhook.model.pod import Pod
from webhook.placement.state.waiting import Verdict


class Verdicts:
    def __init__(self, uncovered: Callable[[Pod], object]) -> None:
        self._uncovered = uncovered
        self._by_owner: dict[str, dict[Hashable, Verdict]] = {}

    def add(self, pod: Pod, verdict: Verdict) -> bool:
        """Whether it is the first for such pods."""
        owner = pod.metadata.controller
        if owner is None or pod.status.nominated_node_name or not self._has_equivalents(pod):
            return False
        return self._by_owner.setdefault(owner.uid, {}).setdefault(shape(pod), verdict) is verdict

    def of_equivalent(self, pod: Pod) -> Verdict | None:
        """The verdict of a pod with the same owner and shape."""
        owner = pod.metadata.controller
        verdicts = self._by_owner.get(owner.uid) if owner else None
        return verdicts.get(shape(pod)) if verdicts and self._has_equivalents(pod) else None

    def clear(self) -> None:
        """Verdicts stand only until room is freed or a node changes."""
        self._by_owner.clear()

    def _has_equivalents(self, pod: Pod) -> bool:
        """A volume, or the arrival of a partner that it needs, could set one pod apart from the rest."""
        affinity = pod.spec.affinity
        needs_a_partner = affinity and affinity.pod_affinity and affinity.pod_affinity.required
        return not (needs_a_partner or any(claims_of(pod)) or self._uncovered(pod))
