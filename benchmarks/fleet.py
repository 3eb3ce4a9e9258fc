"""A large cluster as the API server would send it: 30 pods to a node and to a workload, each with a policy.

A quota counts every pod, so all came through the gate. Half the policies have a cap, and a tenth of their
pods still wait there. The others keep a share, beside an autoscaled pool.
Every tenth workload is a StatefulSet, whose pods each have their own labels.
"""

import itertools
import json
import uuid
from collections.abc import Iterator
from datetime import UTC, datetime

import jsonpatch

from benchmarks import shop
from sandbox import objects
from sandbox.api import Json
from webhook.admission.additions import admit
from webhook.files import FileView
from webhook.files.documents import documents_in
from webhook.model import names
from webhook.model.decode import convert
from webhook.model.pod import Pod
from webhook.model.settings import Settings
from webhook.placement.choose import decide_pod
from webhook.placement.decision import Patch
from webhook.placement.state.pods import PodCache
from webhook.podspec.patch import patch_between, plain
from webhook.rules.owners import owners_of

REPLICAS, WAITING = 30, 3
_OTHERS_GATE = {"name": "example.com/quota"}  # keeps them waiting
_RELEASED = 1_700_000_000.123456


def waiting(workloads: int) -> int:
    return workloads // 2 * WAITING


def namespace(index: int) -> str:
    return f"team-{index % 10}"


def node(index: int) -> Json:
    labels = {"topology.kubernetes.io/zone": f"zone-{index % 3}", "kubernetes.io/arch": "amd64"}
    labels |= {f"example.com/feature-{number}": "true" for number in range(12)}
    manifest = objects.node(f"local-{index}", holds=110, labels=labels)
    manifest["metadata"]["annotations"] = {"example.com/instance": uuid.uuid4().hex, "example.com/ttl": "0"}
    return manifest


def budget() -> list[Json]:
    return shop.budget("local")


def policy(index: int) -> Json:
    return _policy(f"app-{index}", namespace(index), is_capped=bool(index % 2))


def owners(index: int) -> list[Json]:
    deployment = shop.deployment(f"app-{index}", namespace(index))
    return [deployment, shop.replica_set(deployment)]


def pods(workloads: range, *, only_waiting: bool = False) -> Iterator[bytes]:
    """Real decisions make the templates, and the rest is substitution."""
    (_, ranked), (gated, released) = _templates(is_capped=False), _templates(is_capped=True)
    held = gated | {"spec": gated["spec"] | {"schedulingGates": [{"name": names.GATE}, _OTHERS_GATE]}}
    texts = [json.dumps(each) for each in (_running(ranked), _running(released), held)]
    for index, replica in itertools.product(workloads, range(REPLICAS)):
        is_waiting = index % 2 and replica < WAITING
        if is_waiting or not only_waiting:
            text, node_index = texts[2 if is_waiting else index % 2], (index + replica) % workloads.stop
            yield _personal(text, index, replica, node_index).encode()


def _personal(text: str, index: int, replica: int, node_index: int) -> str:
    number = index * REPLICAS + replica
    substitutions = {
        "checkout": f"app-{index}",
        '"namespace": "shop"': f'"namespace": "{namespace(index)}"',
        '"250m"': f'"{50 + index % 200}m"',
        r"\"rank\":1": rf"\"rank\":{replica + 1}",
        r"\"cost\":\"-1\"": rf"\"cost\":\"-{replica + 1}\"",
        'cost": "-1"': f'cost": "-{replica + 1}"',
        "$REPLICA": str(replica),
        "$UID": str(uuid.uuid4()),
        "$VERSION": str(10**8 + number),
        "$NODE": f"local-{node_index}",
        "$TIME": datetime.fromtimestamp(int(_RELEASED) + number, UTC).isoformat(),
        repr(_RELEASED): repr(_RELEASED + number * 1.001),
    }
    if index % 10 == 9:
        substitutions['"kind": "ReplicaSet"'] = '"kind": "StatefulSet"'
        substitutions['"labels": {'] = f'"labels": {{"statefulset.kubernetes.io/pod-name": "app-{number}", '
    for old, new in substitutions.items():
        text = text.replace(old, new)
    return text


def _policy(name: str, namespace: str, *, is_capped: bool) -> Json:
    if is_capped:
        return shop.profile(name, namespace, location={"local": {"maxNum": 1000}})
    return shop.shares(name, namespace)


def _templates(*, is_capped: bool) -> list[Json]:
    """The pod as the webhook leaves it, and then as the controller does."""
    (*chain, _), manifest = shop.manifests()
    world = [*chain, *shop.nodes(), *budget(), _policy("checkout", shop.NAMESPACE, is_capped=is_capped)]
    view = FileView([each for value in world for each in documents_in(value, str)], Settings())
    pod = convert(manifest, Pod)
    admitted = admit(pod, owners_of(pod.metadata, shop.NAMESPACE, view).owners, view, Settings()).pod
    cache = PodCache(view, Settings())
    cache.observe(admitted, _RELEASED)
    (record,) = cache.records.values()
    assert record.rule
    assert record.waiting
    action = decide_pod(record, record.rule, record.waiting, cache, _RELEASED).action
    assert isinstance(action, Patch)
    identity = {"name": f"checkout-{shop.HASH}-$REPLICA", "uid": "$UID", "resourceVersion": "$VERSION"}
    manifest["metadata"] |= identity | {"creationTimestamp": "$TIME"}
    return [
        jsonpatch.apply_patch(manifest, plain(patch_between(pod, state))) for state in (admitted, action.new)
    ]


def _running(pod: Json) -> Json:
    kinds = ("PodReadyToStartContainers", "Initialized", "Ready", "ContainersReady", "PodScheduled")
    containers = [
        {key: each[key] for key in ("name", "image", "resources", "volumeMounts")}
        | {"allocatedResources": each["resources"]["requests"], "containerID": "containerd://$UID"}
        for each in pod["spec"]["containers"]
    ]
    status = {
        "phase": "Running",
        "conditions": [{"type": kind, "status": "True", "lastTransitionTime": "$TIME"} for kind in kinds],
        "containerStatuses": containers,
    }
    return pod | {"spec": pod["spec"] | {"nodeName": "$NODE"}, "status": status}
