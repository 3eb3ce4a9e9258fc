"""The longest decision about a large ReplicaSet's pods: to rank them, or to move them back."""

import gc
import itertools
import time
from collections import Counter
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from functools import partial
from typing import NamedTuple, cast

from msgspec.structs import replace

from benchmarks import shop
from benchmarks.harness import Effort, Row, at_most, check, interleaved, ratios, versus
from sandbox import objects
from sandbox.api import Json
from webhook.admission.additions import admit
from webhook.files import FileView
from webhook.files.documents import documents_of
from webhook.model.decode import convert
from webhook.model.node import Node
from webhook.model.plan import Key
from webhook.model.pod import Condition, Pod, PodStatus
from webhook.model.settings import Settings
from webhook.placement.cluster import Cluster, Outcome
from webhook.placement.decision import Decision, Patch, Write
from webhook.placement.reconciler import Reconciler
from webhook.placement.state.queue import Item
from webhook.rules.kinds import KINDS, store

_PODS, _PODS_PER_NODE = 1000, 10
_SECONDS = 6
_SETTINGS = Settings()
_SCHEDULED = Condition("PodScheduled", "True", last_transition_time=datetime(2020, 1, 1, tzinfo=UTC))
_READY = PodStatus("Running", (Condition("Ready", "True"), _SCHEDULED))
_OWNER = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "web", "uid": "web", "controller": True}
_POLICY = Key("PlacementPolicy", "default", "web")


class _Edit(NamedTuple):
    """Of a policy whose pods all run in `second`."""

    spec: Json
    leads_to: str  # a request


def _tiers(first: str, **fields: object) -> list[Json]:
    return [{"pool": first}, {"pool": "second", **fields}]


_EDITS = {
    "a new share ranks them": _Edit({"tiers": _tiers("fixed", min="30%")}, "relabel"),
    "one returns to a fixed pool": _Edit({"tiers": _tiers("fixed"), "returnAfter": "1s"}, "webhook_answers"),
    "all ask a pool to grow": _Edit({"tiers": _tiers("grows"), "returnAfter": "1s"}, "create_placeholder"),
}


def run(effort: Effort) -> Iterator[Row]:
    small = effort.size(_PODS)
    for name, edit in _EDITS.items():
        contenders = {str(pods): partial(_longest, edit, pods) for pods in (small, 10 * small)}
        results = interleaved(contenders, min(effort.repeats, 3))
        pair = results[str(10 * small)], results[str(small)]
        yield Row(f"The longest decision for {small:,} replicas, as {name}", pair[1], at_most(100), "ms")
        work = f"The longest decision for {10 * small:,} replicas, as {name}, against a tenth"
        yield Row(work, ratios(*pair), at_most(12), detail=versus(*pair, "ms"))


class _Timed(Reconciler):
    longest = 0.0

    def _serve(self, item: Item, now: float) -> Decision:
        started = time.process_time()
        decision = super()._serve(item, now)
        self.longest = max(self.longest, time.process_time() - started)
        return decision


class _Requests:
    """A cluster that stores patches, and only counts all else."""

    def __init__(self) -> None:
        self.made = Counter[str]()
        self.patched: list[Pod] = []

    def write(self, write: Write, done: Callable[[Outcome], None]) -> None:
        self.made[write.verb] += 1
        if isinstance(write, Patch):
            self.patched.append(write.new)

    def __getattr__(self, name: str) -> Callable[..., None]:
        return lambda *_: self.made.update([name])


def _longest(edit: _Edit, pods: int) -> float:
    view, requests, now = _view(edit, pods), _Requests(), [time.time()]
    reconciler = _Timed(view, _SETTINGS, cast(Cluster, requests), lambda: now[0])
    reconciler.pods_listed(())
    versions = map(str, itertools.count())

    def show(pod: Pod) -> None:
        reconciler.pod_changed(replace(pod, metadata=replace(pod.metadata, resource_version=next(versions))))

    def settle() -> None:
        for _ in range(_SECONDS):
            now[0] += 1
            reconciler.reconcile()
            while requests.patched:
                show(requests.patched.pop())

    for number in range(pods):
        pod = admit(_pod(number), (), view, _SETTINGS).pod
        spec = replace(pod.spec, node_name=f"second-{number // _PODS_PER_NODE}", scheduling_gates=())
        show(Pod(pod.metadata, spec, _READY))
    settle()  # they get their tier's label
    store(view.catalog, KINDS[_POLICY.kind], _policy(edit.spec))
    reconciler.rules_changed(_POLICY.namespace)
    reconciler.longest, requests.made = 0.0, Counter()
    gc.disable()  # the controller collects far less often than Python does by default
    try:
        settle()
    finally:
        gc.enable()
    check(requests.made[edit.leads_to], f"no {edit.leads_to} among {dict(requests.made)}")
    return reconciler.longest * 1000


def _view(edit: _Edit, pods: int) -> FileView:
    pools = (
        objects.custom(
            shop.OURS, "PlacementPool", name, {"nodeSelector": {"pool": name}, "autoscaled": name == "grows"}
        )
        for name in ("fixed", "grows", "second")
    )
    before = _policy({"tiers": _tiers(edit.spec["tiers"][0]["pool"])})
    view = FileView(documents_of([*pools, before]), _SETTINGS)
    for pool, number in itertools.product(("fixed", "second"), range(pods // _PODS_PER_NODE)):
        view.nodes.put(
            convert(objects.node(f"{pool}-{number}", holds=_PODS_PER_NODE, labels={"pool": pool}), Node)
        )
    return view


def _policy(spec: Json) -> Json:
    manifest = objects.custom(shop.OURS, _POLICY.kind, _POLICY.name, spec)
    manifest["metadata"]["namespace"] = _POLICY.namespace
    return manifest


def _pod(number: int) -> Pod:
    manifest = objects.pod(f"web-{number}")
    manifest["metadata"] |= {"namespace": _POLICY.namespace, "uid": str(number), "ownerReferences": [_OWNER]}
    return convert(manifest, Pod)
