"""What the scheduler weighs and this model does not."""

from webhook.model.affinity import Affinity
from webhook.model.errors import quote
from webhook.model.pod import Pod

_GANG_KEYS = frozenset(
    {
        "scheduling.x-k8s.io/pod-group",
        "pod-group.scheduling.sigs.k8s.io",
        "pod-group.scheduling.sigs.k8s.io/name",
        "scheduling.k8s.io/group-name",
    }
)


def uncovered(pod: Pod) -> str | None:
    """What the pod uses that the model does not cover, worded to follow "uses"."""
    spec, metadata = pod.spec, pod.metadata
    if spec.scheduler_name not in ("", "default-scheduler"):
        return f"the scheduler {quote(spec.scheduler_name)}"
    if spec.resource_claims:
        return "a resource claim"
    for volume in spec.volumes:
        if volume.is_claim or volume.is_disk:
            return f"the {'volume claim' if volume.is_claim else 'disk'} {quote(volume.name)}"
    in_group = spec.workload_ref is not None or spec.scheduling_group is not None
    if in_group or not (
        _GANG_KEYS.isdisjoint(metadata.labels) and _GANG_KEYS.isdisjoint(metadata.annotations)
    ):
        return "gang scheduling"
    if spec.affinity and _only_excludes_namespaces(spec.affinity):
        return "a namespaceSelector of only NotIn or DoesNotExist, on which Kubernetes versions disagree"
    return None


def _only_excludes_namespaces(affinity: Affinity) -> bool:
    """The scheduler of 1.34 takes such a selector to match every namespace, and that of 1.30 does not."""
    sides = filter(None, (affinity.pod_affinity, affinity.pod_anti_affinity))
    selectors = filter(None, (term.namespace_selector for side in sides for term in side.required))
    return any(selector.size and selector.matches({}) for selector in selectors)
