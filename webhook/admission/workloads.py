"""A workload gets the check that its pods will get, while a person is there to read the answer."""

from collections.abc import Iterator

from webhook.admission import advice
from webhook.admission.additions import admit
from webhook.admission.pods import require_inside
from webhook.admission.quotas import require_the_gate
from webhook.admission.response import Response
from webhook.admission.review import Request, decode_object
from webhook.model import names
from webhook.model.decode import Json
from webhook.model.settings import Settings
from webhook.model.view import View
from webhook.model.workload import Workload, parse_workload
from webhook.rules.errors import DeniedError
from webhook.rules.labels import NO_REQUEST, LabelRequest, burst_keys, read_fence, read_labels, read_timings
from webhook.rules.owners import owners_of

# Owners of these kinds were checked when applied, and refusing what they make would stall them in silence.
_CHECKED_OWNERS = ("Deployment", "CronJob")


def check(request: Request, view: View, settings: Settings) -> Response:
    namespace = request.namespace or "default"
    manifest = decode_object(request.object)
    workload = parse_workload(request.kind.kind, manifest, namespace)
    owner = workload.metadata.controller
    if namespace in names.EXCLUDED_NAMESPACES or (owner and owner.kind in _CHECKED_OWNERS):
        return Response()
    if request.operation == "UPDATE":
        old = decode_object(request.old_object)
        before = _placement_fields(parse_workload(workload.kind, old, namespace), old)
        if before == _placement_fields(workload, manifest):
            return Response()
    levels = (workload.template.metadata, *workload.owners)
    warnings = [warning for metadata in levels for warning in advice.labels_as_annotations(metadata)]
    if workload.kind == "DaemonSet":
        keys = (*burst_keys(settings), names.HYBRID_LABEL, names.POOL_LABEL)
        warnings += [
            f"the label {key} does nothing on a DaemonSet, whose pods are not placed; use a nodeSelector"
            for key in keys
            if any(key in metadata.labels for metadata in levels)
        ]
        return Response(warnings=warnings)
    # Each level is read alone, so that a wrong label is found even where a nearer one hides it.
    for metadata in levels:
        warnings += read_labels([metadata], settings)[1]
        read_timings(NO_REQUEST, [metadata])
    try:
        warnings += _check_template(workload, view, settings)
    except DeniedError as error:
        if not _may_be_from_a_queue(workload, request):
            raise
        warnings.append(f"the Job's pods will not run: {error}")
    return Response(warnings=warnings)


def _may_be_from_a_queue(workload: Workload, request: Request) -> bool:
    """Whether a queue such as Kueue may have written the nodeSelector, of a suspended Job or its owner."""
    if workload.kind != "Job":
        return False
    if request.operation == "UPDATE":
        return bool((decode_object(request.old_object).get("spec") or {}).get("suspend"))
    return workload.metadata.controller is not None


def _placement_fields(workload: Workload, manifest: Json) -> object:
    """The fields of a workload that decide where its pods go."""
    spec = manifest.get("spec") or {}
    timings = [workload.metadata.annotations.get(key) for key in (names.WAIT_FOR, names.RETURN_AFTER)]
    return workload.metadata.labels, timings, spec.get("template"), spec.get("jobTemplate")


def _check_template(workload: Workload, view: View, settings: Settings) -> Iterator[str]:
    pod, namespace = workload.template, workload.metadata.namespace
    owners = workload.owners + owners_of(workload.metadata, namespace, view).owners
    admission = admit(pod, owners, view, settings)
    if pod.spec.node_name:
        if fence := read_fence(view.namespace(namespace), settings):
            require_inside(pod.spec, fence, view)
        require_the_gate(pod, view, settings)
    yield from admission.warnings
    yield from advice.about_placement(admission, view)
    yield from advice.about_a_single_pod(admission) if workload.pods == 1 else ()
    yield from _warn_if_not_on_template(admission.choice.requested, read_labels([pod.metadata], settings)[0])


def _warn_if_not_on_template(requested: LabelRequest, on_template: LabelRequest) -> Iterator[str]:
    if on_template.labels:
        return
    for key, value in requested.labels.items():
        if key == names.POOL_LABEL or value in ("off", "enforce", "require"):
            yield (
                f"{key}={value} is not on the pod template, so an outage of podplacer would let these pods "
                "run anywhere; put the label there too"
            )
