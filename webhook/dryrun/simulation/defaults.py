"""What the API server adds to a pod from LimitRanges and RuntimeClasses, before any webhook sees it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from webhook.dryrun.simulation.checks import check_quantities
from webhook.model.base import Value
from webhook.model.decode import convert
from webhook.model.document import Document
from webhook.model.errors import quote
from webhook.model.pod import Container, Pod, PodSpec, Quantities
from webhook.model.resource import Resource
from webhook.model.taints import Toleration

LIMIT_RANGES = Resource("v1", "LimitRange", "limitranges")
RUNTIME_CLASSES = Resource("node.k8s.io/v1", "RuntimeClass", "runtimeclasses", namespaced=False)
PRIORITY_CLASSES = Resource("scheduling.k8s.io/v1", "PriorityClass", "priorityclasses", namespaced=False)

_BUILT_IN_PRIORITIES = {"system-cluster-critical": 2_000_000_000, "system-node-critical": 2_000_001_000}


class _Limit(Value, frozen=True):
    type: str = ""
    min: Quantities = {}
    max: Quantities = {}
    default: Quantities = {}
    default_request: Quantities = {}


class _Limits(Value, frozen=True):
    limits: tuple[_Limit, ...] = ()


class _LimitRange(Value, frozen=True):
    spec: _Limits = _Limits()


class _Overhead(Value, frozen=True):
    pod_fixed: Quantities = {}


class _Scheduling(Value, frozen=True):
    node_selector: dict[str, str] = {}
    tolerations: tuple[Toleration, ...] = ()


class _RuntimeClass(Value, frozen=True):
    overhead: _Overhead = _Overhead()
    scheduling: _Scheduling = _Scheduling()


class Defaults:
    def __init__(self, documents: Iterable[Document]) -> None:
        self._requests: defaultdict[str, Quantities] = defaultdict(dict)
        self._runtimes: dict[str, _RuntimeClass] = {}
        self._priorities = set(_BUILT_IN_PRIORITIES)
        for document in documents:
            with document.blame():
                self._add(document)

    def applied(self, pod: Pod) -> Pod:
        spec = pod.spec
        if requests := self._requests.get(pod.metadata.namespace):
            spec = replace(
                spec,
                containers=_with_requests(spec.containers, requests),
                init_containers=_with_requests(spec.init_containers, requests),
            )
        if runtime := self._runtimes.get(spec.runtime_class_name):
            spec = replace(
                spec,
                overhead=runtime.overhead.pod_fixed,
                node_selector=runtime.scheduling.node_selector | spec.node_selector,
                tolerations=spec.tolerations + runtime.scheduling.tolerations,
            )
        priority = _BUILT_IN_PRIORITIES.get(spec.priority_class_name, spec.priority)
        return replace(pod, spec=replace(spec, priority=priority))

    def missing(self, spec: PodSpec) -> Iterator[str]:
        """Warnings for the classes that a pod names and the input lacks."""
        if spec.priority_class_name and not (spec.priority or spec.priority_class_name in self._priorities):
            yield f"there is no PriorityClass {quote(spec.priority_class_name)}, so its priority is 0 here"
        if spec.runtime_class_name and spec.runtime_class_name not in self._runtimes:
            yield f"there is no RuntimeClass {quote(spec.runtime_class_name)}, so nothing is added for it"

    def _add(self, document: Document) -> None:
        if document.is_a(PRIORITY_CLASSES):
            self._priorities.add(document.name)
        elif document.is_a(RUNTIME_CLASSES):
            runtime = self._runtimes[document.name] = convert(document.manifest, _RuntimeClass)
            check_quantities(runtime.overhead.pod_fixed, "overhead.podFixed")
        elif document.is_a(LIMIT_RANGES):
            for index, limit in enumerate(convert(document.manifest, _LimitRange).spec.limits):
                requests = limit.min | limit.max | limit.default | limit.default_request
                check_quantities(requests, f"spec.limits[{index}]")
                self._requests[document.namespace] |= requests if limit.type == "Container" else {}


def _with_requests(containers: tuple[Container, ...], defaults: Quantities) -> tuple[Container, ...]:
    """A container's own limit stands in for its request before a default does."""
    return tuple(
        replace(
            each,
            resources=replace(
                each.resources, requests=defaults | each.resources.limits | each.resources.requests
            ),
        )
        for each in containers
    )
