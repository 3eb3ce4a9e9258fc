"""The built-in kinds that make pods from a template."""

from dataclasses import dataclass
from typing import Any

from msgspec.structs import replace

from webhook.model.base import NO_METADATA, ObjectMeta, Value
from webhook.model.decode import convert
from webhook.model.pod import Pod
from webhook.model.resource import Resource

WORKLOAD_KINDS = {
    resource.kind: resource
    for resource in (
        Resource("apps/v1", "Deployment", "deployments"),
        Resource("apps/v1", "ReplicaSet", "replicasets"),
        Resource("apps/v1", "StatefulSet", "statefulsets"),
        Resource("apps/v1", "DaemonSet", "daemonsets"),
        Resource("batch/v1", "Job", "jobs"),
        Resource("batch/v1", "CronJob", "cronjobs"),
        Resource("v1", "ReplicationController", "replicationcontrollers"),
    )
}


class _Spec(Value, frozen=True):
    template: Pod = Pod()
    replicas: int = 1
    parallelism: int = 1
    job_template: "_Manifest | None" = None


class _Manifest(Value, frozen=True):
    metadata: ObjectMeta = NO_METADATA
    spec: _Spec = _Spec()


@dataclass(frozen=True, slots=True)
class Workload:
    kind: str
    metadata: ObjectMeta
    template: Pod
    job_metadata: ObjectMeta | None = None  # what a CronJob puts on its Jobs
    pods: int = 1  # how many it runs at once

    @property
    def owners(self) -> tuple[ObjectMeta, ...]:
        """The objects from which the workload's pods inherit labels, the nearest first."""
        return (self.job_metadata, self.metadata) if self.job_metadata else (self.metadata,)


def parse_workload(kind: str, manifest: Any, namespace: str) -> Workload:
    parsed = convert(manifest, _Manifest)
    job = parsed.spec.job_template if kind == "CronJob" else None
    template = (job or parsed).spec.template
    return Workload(
        kind,
        replace(parsed.metadata, namespace=namespace),
        replace(template, metadata=replace(template.metadata, namespace=namespace)),
        job.metadata if job else None,
        (job or parsed).spec.parallelism if kind in ("Job", "CronJob") else parsed.spec.replicas,
    )
