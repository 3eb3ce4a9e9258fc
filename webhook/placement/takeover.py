"""What a new leader writes on a waiting pod. Any write to a pod voids an old leader's patches for it."""

from msgspec.structs import replace

from webhook.model import names
from webhook.model.pod import Pod
from webhook.model.settings import Settings
from webhook.model.view import View
from webhook.placement.resolve import admitting_policy, resolve_existing
from webhook.podspec.notes import NO_NOTES, read_notes, with_notes
from webhook.podspec.quotas import quotas_in


def stamped(pod: Pod, view: View, settings: Settings, epoch: int, leader: str) -> Pod | None:
    """The unbound pod with this leader's epoch; None where no late patch could overrun a cap or a quota."""
    rule = resolve_existing(pod, view, settings)
    notes = rule.notes if rule else read_notes(pod.metadata) or NO_NOTES
    if pod.is_terminating or pod.is_finished or notes.leader == leader:
        return None
    if settings.mode == "audit" and names.PLACED_BY not in pod.metadata.annotations:
        return None
    # A policy that is gone may be in the middle of a replace, and may have had a cap.
    missing_policy = rule.missing_policy if rule else admitting_policy(pod.metadata, settings)
    is_limited = rule and (
        (rule.counted and rule.counted.is_capped) or quotas_in(pod.metadata.namespace, view)
    )
    if not (missing_policy or is_limited):
        return None
    return replace(pod, metadata=with_notes(pod.metadata, replace(notes, epoch=epoch, leader=leader)))
