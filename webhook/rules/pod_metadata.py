"""Checks of a tier's `podLabels` and `podAnnotations`. One that a pod may not get would keep it gated."""

from collections.abc import Mapping

from webhook.model import names
from webhook.model.decode import decode
from webhook.model.errors import InvalidError, quote
from webhook.model.plan import Plan
from webhook.model.pod import MIRROR_ANNOTATION
from webhook.model.taints import Toleration
from webhook.rules import syntax

# The API server lets no update add these annotations to a pod.
_FIXED_AT_CREATION = ("container.apparmor.security.beta.kubernetes.io/", MIRROR_ANNOTATION)
# The API server checks the values of these annotations.
_POD_SECCOMP = "seccomp.security.alpha.kubernetes.io/pod"
_CONTAINER_SECCOMP = "container.seccomp.security.alpha.kubernetes.io/"
_TOLERATIONS = "scheduler.alpha.kubernetes.io/tolerations"
_SECCOMP_PROFILES = ("runtime/default", "docker/default", "unconfined")
_MAX_ANNOTATION_BYTES = 256 << 10  # for all of a pod's together


def check_pod_metadata(labels: Mapping[str, str], annotations: Mapping[str, str], path: str) -> None:
    syntax.check_labels(labels, f"{path}.podLabels")
    for field, keys in ("podLabels", labels), ("podAnnotations", annotations):
        for key in keys:
            syntax.check_key(key, f"{path}.{field}")
            if key.startswith("podplacer.io/") or key in (*names.BURST_LABELS, names.DELETION_COST):
                raise InvalidError(f"{path}.{field}[{key}]", "podplacer reads or writes this key; remove it")
            if key.startswith(_FIXED_AT_CREATION):
                raise InvalidError(
                    f"{path}.{field}[{key}]", "cannot be added later; put it on the pod template"
                )


def check_annotations(plan: Plan) -> None:
    """Checks the `podAnnotations` of a policy being applied. A stored policy is not checked."""
    field = "units" if plan.source.startswith("ResourcePolicy/") else "tiers"
    for tier in plan.tiers:
        path = f"spec.{field}[{tier.index}].podAnnotations"
        size = sum(len(f"{key}{value}".encode(errors="replace")) for key, value in tier.annotations.items())
        if size >= _MAX_ANNOTATION_BYTES:
            raise InvalidError(path, f"has {size:,} bytes, and a pod may have 256 KiB; shorten it")
        for key, value in tier.annotations.items():
            if key == _POD_SECCOMP or key.startswith(_CONTAINER_SECCOMP):
                _check_seccomp(value, f"{path}[{key}]")
            elif key == _TOLERATIONS and value:
                _check_tolerations(value, f"{path}[{key}]")


def _check_seccomp(profile: str, path: str) -> None:
    kind, slash, file = profile.partition("/")
    is_local = kind == "localhost" and slash and not file.startswith("/") and ".." not in file.split("/")
    if not (is_local or profile in _SECCOMP_PROFILES):
        raise InvalidError(
            path,
            f"{quote(profile)} is no seccomp profile; use runtime/default, unconfined, "
            "or localhost/ and a relative path",
        )


def _check_tolerations(text: str, path: str) -> None:
    try:
        tolerations = decode(text.encode(errors="replace"), tuple[Toleration, ...])
    except InvalidError:
        raise InvalidError(path, "is no JSON list of tolerations; correct it, or remove it") from None
    syntax.check_tolerations(tolerations, path)
