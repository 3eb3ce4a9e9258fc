"""The pod that a workload's controller would create, as the webhook would receive it."""

import json
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from webhook.model.base import ObjectMeta, OwnerReference, Value
from webhook.model.decode import Json, convert
from webhook.model.document import Document
from webhook.model.errors import InvalidError
from webhook.model.pod import Pod
from webhook.model.resource import PODS
from webhook.model.view import View
from webhook.model.workload import WORKLOAD_KINDS
from webhook.rules.owners import owners_of

_ANY_RUN = "30000000"  # a CronJob names each Job after the minute of its run


@dataclass(frozen=True, slots=True)
class Subject:
    document: Document  # the workload, or a bare pod
    manifest: Json  # its first pod
    pod: Pod
    owners: Sequence[ObjectMeta]  # the nearest first
    missing_owner: OwnerReference | None
    invented_labels: frozenset[str] = frozenset()  # those whose real value only a cluster knows

    @property
    def kind(self) -> str:
        return self.document.kind

    @property
    def name(self) -> str:
        return self.document.name

    @property
    def namespace(self) -> str:
        return self.document.namespace


class _PriorityClass(Value, frozen=True):
    value: int = 0
    global_default: bool = False
    preemption_policy: str = ""


class _Claim(Value, frozen=True):
    metadata: ObjectMeta = ObjectMeta()


class _StatefulSpec(Value, frozen=True):
    volume_claim_templates: tuple[_Claim, ...] = ()


class _StatefulSet(Value, frozen=True):
    spec: _StatefulSpec = _StatefulSpec()


def subjects(documents: Sequence[Document], view: View) -> list[Subject]:
    """One for each workload and each pod among the documents, which `view` must hold too."""
    classes = _priority_classes(documents)
    return [_subject(document, classes, view) for document in documents if makes_pods(document)]


def makes_pods(document: Document) -> bool:
    return document.is_a(WORKLOAD_KINDS.get(document.kind, PODS))


def _subject(document: Document, classes: dict[str, _PriorityClass], view: View) -> Subject:
    with document.blame():
        if not document.name:
            raise InvalidError("metadata.name", "is missing")
        manifest = _template(document)
        invented = frozenset() if document.is_a(PODS) else _adopt(manifest, document)
        _resolve_priority(manifest["spec"], classes)
        pod = convert(manifest, Pod)
    chain = owners_of(pod.metadata, document.namespace, view)
    return Subject(document, manifest, pod, chain.owners, chain.missing, invented)


def _template(document: Document) -> Json:
    steps = {"Pod": (), "CronJob": ("spec", "jobTemplate", "spec", "template")}
    path = steps.get(document.kind, ("spec", "template"))
    template: Any = document.manifest
    for step in path:
        template = template.get(step) or {}
    if not template.get("spec"):
        raise InvalidError(".".join((*path, "spec")), "is missing")
    # Through JSON, so that the parts which YAML aliases share come apart.
    template = json.loads(json.dumps(template))
    metadata = (template.get("metadata") or {}) | {"name": document.name, "namespace": document.namespace}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": template["spec"]}


def _adopt(pod: Json, workload: Document) -> frozenset[str]:
    """Adds what the workload's controller adds, and returns the keys of the labels among that."""
    revision = f"{zlib.crc32(json.dumps(pod, sort_keys=True).encode()):08x}"
    api_version, kind, name = workload.api_version, workload.kind, workload.name
    labels = {}
    if kind == "Deployment":
        kind, name, labels = "ReplicaSet", f"{name}-{revision}", {"pod-template-hash": revision}
    elif kind in ("Job", "CronJob"):
        kind, name = "Job", name if kind == "Job" else f"{name}-{_ANY_RUN}"
        labels = {"batch.kubernetes.io/job-name": name, "job-name": name}
    elif kind == "StatefulSet":
        labels = {"controller-revision-hash": f"{name}-{revision}"}
        _mount_claims(pod["spec"], workload)
    uid = f"{kind}/{workload.namespace}/{name}"
    owner = {"apiVersion": api_version, "kind": kind, "name": name, "uid": uid, "controller": True}
    own = pod["metadata"].get("labels") or {}
    pod["metadata"] |= {"labels": own | labels, "ownerReferences": [owner]}
    return frozenset(labels.keys() - own.keys())


def _mount_claims(spec: Json, stateful_set: Document) -> None:
    claims = convert(stateful_set.manifest, _StatefulSet).spec.volume_claim_templates
    names = [claim.metadata.name for claim in claims]
    if names:
        spec["volumes"] = [
            *(
                {"name": name, "persistentVolumeClaim": {"claimName": f"{name}-{stateful_set.name}-0"}}
                for name in names
            ),
            *(volume for volume in spec.get("volumes") or () if volume.get("name") not in names),
        ]


def _priority_classes(documents: Sequence[Document]) -> dict[str, _PriorityClass]:
    """By name, with the cluster's default under the empty name."""
    classes = {}
    for document in documents:
        if (document.api_version, document.kind) == ("scheduling.k8s.io/v1", "PriorityClass"):
            with document.blame():
                classes[document.name] = found = convert(document.manifest, _PriorityClass)
            if found.global_default:
                classes[""] = found
    return classes


def _resolve_priority(spec: Json, classes: dict[str, _PriorityClass]) -> None:
    """The API server does this before it calls any webhook."""
    if found := classes.get(spec.get("priorityClassName") or ""):
        spec.setdefault("priority", found.value)
        if found.preemption_policy:
            spec.setdefault("preemptionPolicy", found.preemption_policy)
