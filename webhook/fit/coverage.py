"""What the scheduler weighs and this model does not."""

from collections.abc import Iterator

from webhook.fit.claims import claims_of, is_described
from webhook.fit.drivers import claimed_volumes
from webhook.model.affinity import Affinity
from webhook.model.devices import DEVICE_CLASS_PREFIX
from webhook.model.errors import quote
from webhook.model.pod import Pod, PodSpec
from webhook.model.settings import Settings
from webhook.model.storage import Storage
from webhook.model.view import View

# The stock scheduler goes by these names too: on GKE, and on Gardener.
STOCK_SCHEDULERS = ("default-scheduler", "gke.io/optimize-utilization-scheduler", "bin-packing-scheduler")
_GANG_KEYS = frozenset(
    {
        "scheduling.x-k8s.io/pod-group",
        "pod-group.scheduling.sigs.k8s.io",
        "pod-group.scheduling.sigs.k8s.io/name",
        "scheduling.k8s.io/group-name",
    }
)


def uncovered(pod: Pod, view: View, settings: Settings) -> str | None:
    """The first feature of the pod that the fit model does not cover, such as "a resource claim"."""
    spec, metadata = pod.spec, pod.metadata
    if not has_stock_scheduler(spec, settings):
        return f"the scheduler {quote(spec.scheduler_name)}"
    if spec.resource_claims:
        return "a resource claim"
    if resource := next(_served_through_dra(spec, view), None):
        return f"the resource {quote(resource)}, which a DeviceClass serves"
    if spec.volumes and (volume := next(_unknown_volumes(pod, view), None)):
        return volume
    if feature := _declared_feature(spec):
        return f"{feature}, which needs a feature that only some nodes declare"
    in_group = spec.workload_ref is not None or spec.scheduling_group is not None
    if in_group or not (
        _GANG_KEYS.isdisjoint(metadata.labels) and _GANG_KEYS.isdisjoint(metadata.annotations)
    ):
        return "gang scheduling"
    if spec.affinity and _only_excludes_namespaces(spec.affinity):
        return "a namespaceSelector of only NotIn or DoesNotExist, on which Kubernetes versions disagree"
    return None


def has_stock_scheduler(spec: PodSpec, settings: Settings) -> bool:
    name = spec.scheduler_name
    return not name or name in STOCK_SCHEDULERS or name in settings.schedulers


def _served_through_dra(spec: PodSpec, view: View) -> Iterator[str]:
    for container in spec.containers + spec.init_containers:
        for name in *container.resources.limits, *container.resources.requests:
            served = (
                device_class.spec.extended_resource_name for device_class in view.device_classes.values()
            )
            if "/" in name and (name.startswith(DEVICE_CLASS_PREFIX) or name in served):
                yield name


def _unknown_volumes(pod: Pod, view: View) -> Iterator[str]:
    yield from (f"the disk {quote(volume.name)}" for volume in pod.spec.volumes if volume.is_disk)
    for volume, key in claims_of(pod):
        if not is_described(key, view.storage):
            yield f"the volume claim {quote(volume.name)}, whose storage it cannot see"
    for driver, field in _filters_of_drivers(pod, view.storage):
        yield f"the CSI driver {quote(driver)}, which sets {field}"


def _filters_of_drivers(pod: Pod, storage: Storage) -> Iterator[tuple[str, str]]:
    """The CSIDriver fields that turn on another of the scheduler's filters for this pod."""
    ephemeral = {key for volume, key in claims_of(pod) if volume.ephemeral}
    for claim, volume in claimed_volumes(pod, storage):
        driver, storage_class = storage.csi_drivers.get(volume.driver), storage.classes.get(claim.class_name)
        if driver and driver.spec.prevent_pod_scheduling_if_missing:
            yield volume.driver, "preventPodSchedulingIfMissing"
        # A pod's replacement gets new ephemeral volumes.
        is_to_be_made = claim.key in ephemeral or not claim.is_bound
        if (
            driver
            and driver.spec.storage_capacity
            and is_to_be_made
            and storage_class
            and storage_class.waits_for_a_pod
        ):
            yield volume.driver, "storageCapacity"


def _declared_feature(spec: PodSpec) -> str | None:
    """The pod's feature, if any, that from 1.36 a node must list in its status to get the pod."""
    if spec.host_network and not spec.host_users:
        return "hostNetwork with hostUsers: false"
    for container in spec.containers + spec.init_containers:
        if any(rule.action == "RestartAllContainers" for rule in container.restart_policy_rules):
            return "a RestartAllContainers rule"
    return None


def _only_excludes_namespaces(affinity: Affinity) -> bool:
    """Whether a namespace selector only excludes. To 1.34's scheduler it matches all, to 1.30's not."""
    sides = filter(None, (affinity.pod_affinity, affinity.pod_anti_affinity))
    selectors = filter(None, (term.namespace_selector for side in sides for term in side.required))
    return any(selector.size and selector.matches({}) for selector in selectors)
