"""The claims that a StatefulSet's templates and a pod's ephemeral volumes would get."""

from collections.abc import Iterator

from msgspec.structs import replace

from webhook.dryrun.checks import check_claim
from webhook.fit.claims import claims_of
from webhook.model.base import ObjectMeta, OwnerReference, Value
from webhook.model.decode import convert
from webhook.model.document import Document
from webhook.model.pod import ClaimReference, Pod
from webhook.model.storage import Claim, ClaimKey


class _Ephemeral(Value, frozen=True):
    volume_claim_template: Claim = Claim()


class _Volume(Value, frozen=True):
    name: str = ""
    ephemeral: _Ephemeral | None = None


class _Spec(Value, frozen=True):
    volumes: tuple[_Volume, ...] = ()
    volume_claim_templates: tuple[Claim, ...] = ()
    template: "_Manifest | None" = None
    job_template: "_Manifest | None" = None


class _Manifest(Value, frozen=True):
    spec: _Spec = _Spec()


class ClaimTemplates:
    """The claim templates of one workload or pod, by the name of the volume."""

    def __init__(self, document: Document) -> None:
        spec = convert(document.manifest, _Manifest).spec
        stateful = spec.volume_claim_templates if document.kind == "StatefulSet" else ()
        for index, template in enumerate(stateful):
            check_claim(template.spec, f"spec.volumeClaimTemplates[{index}].spec")
        self._stateful = {claim.metadata.name: claim for claim in stateful}
        self._ephemeral = dict(_ephemeral_in(spec, "spec"))
        self._other_names = {name: f"{name}-of-{document.kind.lower()}" for name in self._ephemeral}
        self._ephemeral |= {other: self._ephemeral[name] for name, other in self._other_names.items()}

    def mounted_by(self, pod: Pod) -> Pod:
        """A StatefulSet's pod with the claims of its own ordinal, in place of those of the first pod."""
        if not self._stateful:
            return pod
        volumes = (
            replace(volume, persistent_volume_claim=ClaimReference(f"{volume.name}-{pod.metadata.name}"))
            if volume.name in self._stateful
            else volume
            for volume in pod.spec.volumes
        )
        return replace(pod, spec=replace(pod.spec, volumes=tuple(volumes)))

    def apart_from(self, taken: set[ClaimKey], pod: Pod) -> Pod:
        """Renames the pod's ephemeral volumes if their claims are taken.

        Workloads of two kinds with one name get pods of the same names here, which must not share claims.
        """
        if taken.isdisjoint(key for volume, key in claims_of(pod) if volume.ephemeral):
            return pod
        volumes = (
            replace(volume, name=self._other_names.get(volume.name, volume.name))
            for volume in pod.spec.volumes
        )
        return replace(pod, spec=replace(pod.spec, volumes=tuple(volumes)))

    def claims_for(self, pod: Pod) -> Iterator[Claim]:
        for volume, (namespace, name) in claims_of(pod):
            if template := (self._ephemeral if volume.ephemeral else self._stateful).get(volume.name):
                metadata = ObjectMeta(name, namespace=namespace, annotations=template.metadata.annotations)
                claim = Claim(metadata, template.spec)
                yield owned_by(pod, claim) if volume.ephemeral else claim


def owned_by(pod: Pod, claim: Claim) -> Claim:
    owner = OwnerReference("v1", "Pod", pod.metadata.name, pod.metadata.uid, controller=True)
    return replace(claim, metadata=replace(claim.metadata, owner_references=(owner,)))


def _ephemeral_in(spec: _Spec, path: str) -> Iterator[tuple[str, Claim]]:
    for index, volume in enumerate(spec.volumes):
        if volume.ephemeral:
            template = volume.ephemeral.volume_claim_template
            check_claim(template.spec, f"{path}.volumes[{index}].ephemeral.volumeClaimTemplate.spec")
            yield volume.name, template
    for field, inner in ("template", spec.template), ("jobTemplate", spec.job_template):
        if inner:
            yield from _ephemeral_in(inner.spec, f"{path}.{field}.spec")
