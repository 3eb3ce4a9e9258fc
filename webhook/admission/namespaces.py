"""Warnings about a Namespace's labels as it is applied. A Namespace is never denied."""

from collections.abc import Iterable, Iterator

from webhook.admission import advice
from webhook.admission.response import Response
from webhook.admission.review import Request
from webhook.model import names
from webhook.model.base import Object, ObjectMeta
from webhook.model.decode import decode
from webhook.model.errors import quote
from webhook.model.pod import Pod
from webhook.model.settings import Settings
from webhook.model.view import View
from webhook.rules.compose import fence_pool
from webhook.rules.labels import Fence, burst_keys, read_fence


def check(request: Request, view: View, settings: Settings) -> Response:
    metadata = decode(request.object, Object).metadata
    warnings = [*advice.labels_as_annotations(metadata), *_label_warnings(metadata, settings)]
    if fence := read_fence(metadata, settings):
        inside = fence_pool(fence, view.catalog.pools).nodes
        warnings += advice.empty_pool("the fence", inside, view)
        if metadata.name in names.EXCLUDED_NAMESPACES:
            warnings.append(f"podplacer leaves {metadata.name} out, so this fence does nothing")
        elif not inside:
            warnings.append(
                f"no node can be inside {fence}, so every new pod here is denied; remove one label"
            )
        elif fence != _former_fence(request, settings) and (
            outside := about_pods_outside(view.pods_in(fence.namespace), fence, view)
        ):
            warnings.append(outside)
    return Response(warnings=warnings)


def runs_outside(pod: Pod, fence: Fence, view: View) -> bool:
    """Whether a pod runs on a node outside the fence. DaemonSets' pods and ending pods do not count."""
    node = view.nodes.get(pod.spec.node_name)
    if node is None or pod.belongs_to_a_node or pod.is_finished or pod.is_terminating:
        return False
    return not node.is_in(fence_pool(fence, view.catalog.pools).nodes)


def about_pods_outside(pods: Iterable[Pod], fence: Fence, view: View) -> str:
    """A warning that counts the pods which run outside the fence, or "" if none does."""
    count = sum(runs_outside(pod, fence, view) for pod in pods)
    if not count:
        return ""
    return (
        f"{count:,} of the pods here {'runs' if count == 1 else 'run'} outside this fence, and a fence "
        "moves no pod; `podplacer doctor` lists them"
    )


def _former_fence(request: Request, settings: Settings) -> Fence | None:
    is_update = request.operation == "UPDATE"
    return read_fence(decode(request.old_object, Object).metadata, settings) if is_update else None


def _label_warnings(metadata: ObjectMeta, settings: Settings) -> Iterator[str]:
    fences = dict.fromkeys(burst_keys(settings), "off") | {names.HYBRID_LABEL: "require"}
    for key, fence in fences.items():
        value = metadata.labels.get(key, fence)
        if value.lower() != fence:
            yield f"{key}={quote(value)} does nothing on a Namespace, where only {fence} counts"
        elif value != fence:
            yield f"the label {key}={value} is read as {fence}; write it that way"
    if metadata.labels.get(names.POOL_LABEL) == "":
        yield f"the label {names.POOL_LABEL} is empty, and does nothing; give it a pool's name"
