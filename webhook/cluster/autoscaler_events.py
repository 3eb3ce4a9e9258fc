"""The Events by which node autoscalers answer. They are told by source and reason, never by their message."""

from collections.abc import Iterator
from datetime import datetime

from webhook.model.base import NO_METADATA, ObjectMeta, Value
from webhook.placement.state.records import AutoscalerEvent

# By source and reason: whether the Event says that no node can be added.
_IS_REFUSAL = {
    ("cluster-autoscaler", "TriggeredScaleUp"): False,
    ("cluster-autoscaler", "NotTriggerScaleUp"): True,
    ("karpenter", "Nominated"): False,
    ("karpenter", "FailedScheduling"): True,
}


class _Reference(Value, frozen=True):
    namespace: str = ""
    name: str = ""
    uid: str = ""


class CoreEvent(Value, frozen=True):
    metadata: ObjectMeta = NO_METADATA
    involved_object: _Reference = _Reference()
    last_timestamp: datetime | None = None

    def as_answer(self, is_refusal: bool) -> AutoscalerEvent:
        """Reads the Event as an answer about a pod in the Event's own namespace, whichever it names."""
        pod, at = (
            self.involved_object,
            self.last_timestamp.timestamp() if self.last_timestamp else self.metadata.created,
        )
        return AutoscalerEvent(self.metadata.namespace, pod.name, pod.uid, is_refusal, at)


def field_selectors() -> Iterator[tuple[str, bool]]:
    """One narrow selector for each sort of answer, and whether that is a refusal."""
    for (source, reason), is_refusal in _IS_REFUSAL.items():
        yield f"source={source},reason={reason},involvedObject.kind=Pod", is_refusal
