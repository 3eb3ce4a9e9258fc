"""What the API server's own admission plugins do to a pod, before any webhook sees it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

import msgspec

from webhook.dryrun.checks import check_quantities
from webhook.model.base import Value
from webhook.model.decode import Json, convert
from webhook.model.document import Document
from webhook.model.errors import quote
from webhook.model.pod import PodSpec, Quantities
from webhook.model.resource import Resource
from webhook.model.taints import Toleration

LIMIT_RANGES = Resource("v1", "LimitRange", "limitranges")
RUNTIME_CLASSES = Resource("node.k8s.io/v1", "RuntimeClass", "runtimeclasses", namespaced=False)
PRIORITY_CLASSES = Resource("scheduling.k8s.io/v1", "PriorityClass", "priorityclasses", namespaced=False)

_NODE_TROUBLES = ("node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable")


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


class _PriorityClass(Value, frozen=True):
    value: int = 0
    global_default: bool = False
    preemption_policy: str = ""


class Plugins:
    """The plugins that are on by default. `spec` is a pod's spec as JSON, and `written` is it parsed."""

    def __init__(self, documents: Iterable[Document]) -> None:
        self._requests: defaultdict[str, Quantities] = defaultdict(dict)  # by namespace
        self._limits: defaultdict[str, Quantities] = defaultdict(dict)
        self._runtimes: dict[str, _RuntimeClass] = {}
        self._priorities = {  # with the cluster's default under the empty name
            "system-cluster-critical": _PriorityClass(2_000_000_000),
            "system-node-critical": _PriorityClass(2_000_001_000),
        }
        for document in documents:
            with document.blame():
                self._add(document)

    def apply(self, spec: Json, written: PodSpec, namespace: str) -> None:
        """Changes `spec` in place as the plugins LimitRanger, Priority and RuntimeClass would."""
        for container in (*(spec.get("containers") or ()), *(spec.get("initContainers") or ())):
            _default_resources(container, self._requests[namespace], self._limits[namespace])
        if priority := self._priorities.get(written.priority_class_name):
            spec.setdefault("priority", priority.value)
            if priority.preemption_policy:
                spec.setdefault("preemptionPolicy", priority.preemption_policy)
        if runtime := self._runtimes.get(written.runtime_class_name):
            _add_runtime(spec, written, runtime)

    def refusal(self, written: PodSpec) -> str:
        """Why the API server would refuse the pod before it calls us."""
        name = written.runtime_class_name
        for key, value in self._runtimes.get(name, _RuntimeClass()).scheduling.node_selector.items():
            if (own := written.node_selector.get(key, value)) != value:
                return (
                    f"spec.nodeSelector has {key}={own}, and the RuntimeClass {name} has {key}={value}; "
                    "the API server refuses such a pod, so change one of them"
                )
        return ""

    def missing(self, written: PodSpec) -> Iterator[str]:
        """Warnings for the classes that a pod names and the input lacks."""
        priority, runtime = written.priority_class_name, written.runtime_class_name
        if priority and not (written.priority or priority in self._priorities):
            yield f"there is no PriorityClass {quote(priority)}, so its priority is 0 here"
        if runtime and runtime not in self._runtimes:
            yield f"there is no RuntimeClass {quote(runtime)}, so nothing is added for it"

    def _add(self, document: Document) -> None:
        if document.is_a(PRIORITY_CLASSES):
            priority = self._priorities[document.name] = convert(document.manifest, _PriorityClass)
            if priority.global_default:
                self._priorities[""] = priority
        elif document.is_a(RUNTIME_CLASSES) and document.name:
            runtime = self._runtimes[document.name] = convert(document.manifest, _RuntimeClass)
            check_quantities(runtime.overhead.pod_fixed, "overhead.podFixed")
        elif document.is_a(LIMIT_RANGES):
            for index, limit in enumerate(convert(document.manifest, _LimitRange).spec.limits):
                requests = limit.min | limit.max | limit.default | limit.default_request
                check_quantities(requests, f"spec.limits[{index}]")
                if limit.type == "Container":
                    self._requests[document.namespace] |= requests
                    self._limits[document.namespace] |= limit.max | limit.default


def default_tolerations(written: PodSpec) -> list[Json]:
    """The tolerations that DefaultTolerationSeconds adds, for the taints that the pod does not mention."""
    own = {toleration.key for toleration in written.tolerations if toleration.effect in ("", "NoExecute")}
    return [
        {"key": key, "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 300}
        for key in _NODE_TROUBLES
        if own.isdisjoint((key, ""))
    ]


def _default_resources(container: Json, requests: Quantities, limits: Quantities) -> None:
    """Fills in a LimitRange's defaults. A container's own limit stands in for its request before they do."""
    if not requests:
        return
    resources = container.get("resources") or {}
    own_limits, own_requests = (_set(resources.get(field)) for field in ("limits", "requests"))
    amounts = {"limits": limits | own_limits, "requests": requests | own_limits | own_requests}
    container["resources"] = resources | {field: amount for field, amount in amounts.items() if amount}


def _set(amounts: Json | None) -> Json:
    return {name: amount for name, amount in (amounts or {}).items() if amount is not None}


def _add_runtime(spec: Json, written: PodSpec, runtime: _RuntimeClass) -> None:
    scheduling = runtime.scheduling
    if runtime.overhead.pod_fixed:
        spec["overhead"] = dict(runtime.overhead.pod_fixed)
    if scheduling.node_selector:
        spec["nodeSelector"] = scheduling.node_selector | written.node_selector
    new = [
        toleration
        for toleration in scheduling.tolerations
        if not any(own.covers(toleration) for own in written.tolerations)
    ]
    if new:
        spec["tolerations"] = [*(spec.get("tolerations") or ()), *msgspec.to_builtins(new)]
