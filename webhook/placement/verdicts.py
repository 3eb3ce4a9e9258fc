"""The scheduler's `Unschedulable`, for a pod and for its twins."""

from collections.abc import Hashable
from datetime import datetime

from webhook.fit import shape, uncovered
from webhook.model.pod import Pod
from webhook.placement.records import Group, Progress, Verdict
from webhook.placement.room import Room


def time_of(stamp: datetime | None, now: float) -> float:
    """Timestamps are cut to whole seconds, and a wait must never end early."""
    return min(stamp.timestamp() + 1, now) if stamp else now


def note_verdict(
    group: Group, room: Room, pod: Pod, progress: Progress, now: float, *, is_news: bool
) -> None:
    scheduled = pod.condition("PodScheduled")
    if progress.verdict or not (pod.is_unschedulable and scheduled):
        return
    if not is_news:  # we cannot tell what has been freed since
        progress.verdict = Verdict(time_of(scheduled.last_transition_time, now), generation=-1)
        return
    progress.verdict = Verdict(now, room.generation)
    # The scheduler may have given its room to a later pod, whose bind we have yet to see.
    room.expect(pod)
    if not pod.status.nominated_node_name and (twins := _twins_of(pod)):
        current = {key: each for key, each in group.verdicts.items() if each.generation == room.generation}
        group.verdicts = {twins: progress.verdict} | current


def twins_verdict(group: Group, room: Room, pod: Pod) -> Verdict | None:
    """It stands until room is freed or a node changes."""
    verdict = group.verdicts.get(_twins_of(pod)) if group.verdicts else None
    return verdict if verdict and verdict.generation == room.generation else None


def _twins_of(pod: Pod) -> Hashable | None:
    """Equal for pods that one verdict covers. A partner's arrival, or a volume, could set one apart."""
    owner, affinity = pod.metadata.controller, pod.spec.affinity
    needs_a_partner = affinity and affinity.pod_affinity and affinity.pod_affinity.required
    if owner is None or needs_a_partner or uncovered(pod):
        return None
    return owner.uid, shape(pod)
