"""Refuses manifests that an API server would refuse, where they would make a simulation wrong."""

from webhook.model.affinity import Affinity
from webhook.model.decode import convert
from webhook.model.document import Document
from webhook.model.errors import InvalidError, quote
from webhook.model.node import Node
from webhook.model.pod import PodSpec, Quantities, Resources
from webhook.model.quantity import thousandths
from webhook.model.storage import (
    CLAIMS,
    STORAGE_CLASSES,
    VOLUMES,
    Claim,
    ClaimSpec,
    PersistentVolume,
    StorageClass,
    VolumeSpec,
)
from webhook.rules import syntax
from webhook.rules.pod_fields import check_pod_fields

_ACCESS_MODES = "ReadWriteOnce", "ReadOnlyMany", "ReadWriteMany", "ReadWriteOncePod"
_SPEC_PATHS = {"Pod": "", "CronJob": "spec.jobTemplate.spec.template."}


def check_node(node: Node) -> None:
    if not node.metadata.name:
        raise InvalidError("metadata.name", "is missing")
    if not (node.status.allocatable or node.status.capacity).get("pods"):
        raise InvalidError(
            "status.allocatable.pods",
            'is missing, so no pod would fit; write, say, allocatable: {cpu: "8", memory: 32Gi, pods: "110"}',
        )
    check_quantities(node.status.allocatable, "status.allocatable")
    check_quantities(node.status.capacity, "status.capacity")
    for index, taint in enumerate(node.spec.taints):
        syntax.check_taint(taint, f"spec.taints[{index}]")


def check_template(spec: PodSpec, kind: str) -> None:
    """Checks a pod's spec. `kind` is that of the object which holds it, and gives an error its path."""
    try:
        _check_amounts(spec)
        check_pod_fields(
            spec.node_selector,
            spec.tolerations,
            spec.affinity or Affinity(),
            spec.topology_spread_constraints,
        )
    except InvalidError as error:
        raise InvalidError(_SPEC_PATHS.get(kind, "spec.template.") + error.path, error.problem) from None


def check_storage(document: Document) -> None:
    """Checks a claim, a volume or a StorageClass, and ignores any other kind."""
    if document.is_a(CLAIMS):
        check_claim(convert(document.manifest, Claim).spec, "spec")
    elif document.is_a(VOLUMES):
        _check_volume(convert(document.manifest, PersistentVolume).spec)
    elif document.is_a(STORAGE_CLASSES):
        mode = convert(document.manifest, StorageClass).volume_binding_mode
        syntax.check_choice(mode, ("Immediate", "WaitForFirstConsumer"), "volumeBindingMode")


def check_claim(spec: ClaimSpec, path: str) -> None:
    check_quantities(spec.resources.requests, f"{path}.resources.requests")
    _check_modes(spec, path)
    syntax.check_selector(spec.selector, f"{path}.selector")


def check_quantities(quantities: Quantities, path: str) -> None:
    for name, quantity in quantities.items():
        if thousandths(quantity) is None:
            raise InvalidError(
                f"{path}[{name}]",
                f"{quote(str(quantity))} is not a quantity; write a number of 0 or more, like 2, 500m or 4Gi",
            )


def _check_volume(spec: VolumeSpec) -> None:
    if "storage" not in spec.capacity:
        raise InvalidError("spec.capacity.storage", "is missing, so no claim would fit; write, say, 10Gi")
    check_quantities(spec.capacity, "spec.capacity")
    _check_modes(spec, "spec")
    required = spec.node_affinity.required
    for index, term in enumerate(required.node_selector_terms if required else ()):
        syntax.check_term(term, f"spec.nodeAffinity.required.nodeSelectorTerms[{index}]")


def _check_modes(spec: ClaimSpec | VolumeSpec, path: str) -> None:
    syntax.check_choice(spec.volume_mode, ("Filesystem", "Block"), f"{path}.volumeMode")
    for index, mode in enumerate(spec.access_modes):
        syntax.check_choice(mode, _ACCESS_MODES, f"{path}.accessModes[{index}]")


def _check_amounts(spec: PodSpec) -> None:
    parts = {"spec.resources": spec.resources or Resources()}
    for field, containers in ("containers", spec.containers), ("initContainers", spec.init_containers):
        for index, container in enumerate(containers):
            parts[f"spec.{field}[{index}].resources"] = container.resources
    for path, resources in parts.items():
        check_quantities(resources.requests, f"{path}.requests")
        check_quantities(resources.limits, f"{path}.limits")
    check_quantities(spec.overhead or {}, "spec.overhead")
