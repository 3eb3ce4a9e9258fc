"""Other schedulers' names, and devices that DRA serves. Both need a control plane of their own."""

import pytest

from sandbox.cluster import Cluster
from sandbox.control_plane import ControlPlane
from sandbox.kubelet import Kubelet
from sandbox.objects import VIRTUAL_TAINT, custom, deployment, local_nodes, pod, virtual_node, wait_for_spread
from sandbox.product import Podplacer
from sandbox.tools import kubernetes_version
from sandbox.waiting import wait_until
from tests.live.support.actions import add_pools
from tests.live.support.builders import member, policy
from tests.live.support.growing import REASON
from tests.live.support.readers import pods_in, told
from tests.live.support.simulating import command, explained, lands

GKE, GARDENER = "gke.io/optimize-utilization-scheduler", "bin-packing-scheduler"
OWN, UNKNOWN = "in-house", "volcano"
HAS_DRA = kubernetes_version() != "1.30"
GPU, DRIVER = "example.com/gpu", "gpu.example.com"
WEB = {"app": "web"}


@pytest.fixture(scope="module")
def shared_cluster():
    """No scheduler answers to GARDENER or UNKNOWN here, so a test can play one."""
    gates = ["DRAExtendedResource"] if HAS_DRA else []
    with (
        ControlPlane(qps=500, scheduler_names=[GKE, OWN], feature_gates=gates) as plane,
        Kubelet(plane.api) as kubelet,
        Podplacer(plane) as podplacer,
    ):
        yield Cluster(podplacer, kubelet)


@pytest.mark.parametrize(
    ("name", "flags", "warns"),
    [(UNKNOWN, (), True), (OWN, (), True), (OWN, ("--scheduler", OWN), False), (GARDENER, (), False)],
)
def test_preview_warns_of_a_name_that_is_not_known(cluster, name, flags, warns):
    manifests = policy({"pool": "local", "waitFor": "1m"}, "burst"), deployment("web", schedulerName=name)
    output = command(cluster, "preview", "-f", "-", *flags, manifests=manifests).output
    assert "PlacementPolicy/web" in output
    assert (f'scheduler "{name}"' in output) == warns, output


def mark_unschedulable(api, name):
    condition = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}
    api.patch("Pod", name, {"status": {"conditions": [condition]}}, subresource="status")


def may_burst(api, name):
    return any(
        each.get("key") == VIRTUAL_TAINT["key"] for each in api.get("Pod", name)["spec"]["tolerations"]
    )


def test_an_unknown_schedulers_mark_counts_only_where_the_tier_is_full(cluster, api):
    cluster.add_nodes(*local_nodes(1, holds=4), virtual_node())
    cluster.apply_policy(policy("local", "burst"))
    for name, scheduler in ("queued", UNKNOWN), ("sentinel", GARDENER):
        api.create(pod(name, labels=WEB, schedulerName=scheduler))
        mark_unschedulable(api, name)
    wait_until(lambda: may_burst(api, "sentinel"), "the stock scheduler's later mark to be believed")
    assert not may_burst(api, "queued")
    api.create(pod("stranger", cpu="1", nodeName="local-1"))
    wait_until(lambda: may_burst(api, "queued"))


def serve_gpus_through_dra(cluster, node_name):
    selectors = [{"cel": {"expression": f"device.driver == '{DRIVER}'"}}]
    pool = {"name": node_name, "generation": 1, "resourceSliceCount": 1}
    specs = {
        "DeviceClass": {"extendedResourceName": GPU, "selectors": selectors},
        "ResourceSlice": {
            "driver": DRIVER,
            "nodeName": node_name,
            "pool": pool,
            "devices": [{"name": "gpu"}],
        },
    }
    for kind, spec in specs.items():
        cluster.api.create(custom("resource.k8s.io/v1", kind, "gpus", spec))
        cluster.cleanup.callback(cluster.api.delete, kind, "gpus")


@pytest.mark.skipif(not HAS_DRA, reason="a DeviceClass has no extendedResourceName before Kubernetes 1.34")
def test_a_gpu_that_dra_serves_is_said_to_be_uncovered_and_its_tier_is_not_skipped(cluster, api):
    with_plugin = member("b")
    with_plugin["status"]["allocatable"][GPU] = "1"
    cluster.add_nodes(member("a"), with_plugin)
    serve_gpus_through_dra(cluster, "a-1")
    add_pools(cluster, "a", "b")
    cluster.apply_policy(policy("a", "b"))
    trainer = pod(containers=[{"name": "app", "image": "app", "resources": {"limits": {GPU: "1"}}}])

    warned = command(cluster, "simulate", "--cluster", "-f", "-", manifests=[trainer]).stderr
    api.create(trainer)

    wait_for_spread(api, {"a": 1})
    bound = api.get("Pod", "web")
    for said in bound["metadata"]["annotations"][REASON], explained(cluster, bound), warned:
        assert f'"{GPU}", which a DeviceClass serves' in said


# Last, so that no test has to start the usual server and controller again.
@pytest.mark.parametrize(
    ("name", "flags"), [(GKE, ()), (OWN, ("--scheduler", OWN))], ids=["built in", "named"]
)
def test_the_order_and_the_waits_hold_for_a_known_name(cluster, api, name, flags):
    if flags:
        cluster.stop_controllers()
        controller = cluster.start_controller(*flags)
        cluster.restart_server(*flags)
        cluster.wait_for_leader(controller)
    cluster.add_nodes(member("a", holds=4), member("b", holds=1000))
    add_pools(cluster, "a", "b")
    cluster.apply_policy(policy("a", "b"))
    lands(cluster, deployment("web", 6, schedulerName=name), {"a": 4, "b": 2}, flags)
    assert {each["metadata"]["annotations"][REASON] for each in pods_in(api, "b")} == {
        "a: no room; b: has room"
    }

    waits = {"app": "waits"}
    waiting = policy({"pool": "a", "waitFor": "1h"}, "b", name="waits", selector={"matchLabels": waits})
    cluster.apply_policy(waiting, waits)
    api.create(deployment("waits", 1, schedulerName=name))
    wait_for_spread(api, {"pending": 1}, "app=waits")
    assert "Tier a has no room" in told(api, pods_in(api, "pending")[0], "WaitingForNode")
    cluster.add_nodes(member("a", number=2))
    wait_for_spread(api, {"a": 1}, "app=waits")
