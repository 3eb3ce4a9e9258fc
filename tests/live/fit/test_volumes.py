"""Pods with volume claims, beside the real scheduler and volume controllers."""

import json
from collections import Counter

import pytest

from sandbox.autoscalers import Karpenter, NodeGroup
from sandbox.objects import deployment, is_gated, node, pod, spread, wait_for_spread
from sandbox.waiting import wait_until
from tests.fit.storage import (
    HOST,
    REGION,
    ZONE,
    ephemeral,
    stateful_set,
    uses,
    where,
)
from tests.live.support import growing
from tests.live.support.builders import job, policy, pool
from tests.live.support.disks import Disks
from tests.live.support.growing import CAPACITY_TYPE, placeholders
from tests.live.support.readers import wait_for_event, wait_for_place
from tests.live.support.simulating import place, simulated
from webhook.model.affinity import REQUIRED


@pytest.fixture
def disks(cluster):
    return Disks(cluster)


@pytest.fixture
def pools(cluster):
    for name in "ab":
        cluster.api.create(pool(name, {"pool": name}))
    cluster.add_nodes(*(node(f"{name}-1", labels={"pool": name}) for name in "ab"))


def lands_as_simulated(cluster, workload, expected):
    assert (
        Counter(place(each["node"]) if each["node"] else "gated" for each in simulated(cluster, workload))
        == expected
    )
    cluster.api.create(workload)
    wait_for_spread(cluster.api, expected)


@pytest.mark.usefixtures("pools")
@pytest.mark.parametrize("kind", ["StatefulSet", "Job"])
def test_pods_go_in_order_until_the_first_tier_has_no_free_volume(cluster, disks, kind):
    for number, host in enumerate(["a-1"] * 2 + ["b-1"] * 4):
        disks.add(number, where(HOST, host))
    cluster.apply_policy(policy("a", "b"))
    batch = job(4, volumes=[ephemeral(class_name=disks.name)])
    lands_as_simulated(cluster, batch if kind == "Job" else stateful_set(4, disks.name), {"a": 2, "b": 2})


@pytest.mark.usefixtures("pools")
def test_a_pod_goes_straight_to_its_volume_past_a_wait_and_explain_says_where_that_is(cluster, api, disks):
    disks.bind("data", where(HOST, "b-1"))
    cluster.apply_policy(policy({"pool": "a", "waitFor": "1h"}, "b"))
    lands_as_simulated(cluster, pod(volumes=uses("data")), {"b": 1})
    explained = cluster.podplacer.run("explain", "web", "-n", api.namespace).stdout
    assert f"has the volume {disks.name}-data, tied to {HOST}=b-1" in " ".join(explained.split())


@pytest.mark.usefixtures("pools")
def test_a_pod_waits_for_a_place_in_the_tier_of_its_volume(cluster, api, disks):
    disks.bind("data", where(HOST, "a-1"))
    cluster.apply_policy(policy({"pool": "a", "max": 1}, "b"))
    api.create(pod("first", labels={"app": "web"}))
    wait_for_place(api, "first", "a")
    tied = pod(volumes=uses("data"))
    api.create(tied)
    assert simulated(cluster, tied)[0]["node"] is None
    wait_until(lambda: api.list("Event", fields="source=podplacer,involvedObject.name=web"))
    assert is_gated(api.get("Pod", "web"))
    api.delete("Pod", "first", now=True)
    wait_for_place(api, "web", "a")


@pytest.mark.usefixtures("pools")
def test_a_pod_whose_claim_is_missing_waits_at_the_gate_until_it_exists(cluster, api, disks):
    cluster.apply_policy(policy("a", "b"))
    lands_as_simulated(cluster, pod(volumes=uses("data")), {"gated": 1})
    assert 'its volume claim "data" does not exist' in wait_for_event(api, "CannotRun")["message"]
    disks.bind("data", where(HOST, "b-1"))
    wait_for_place(api, "web", "b")


@pytest.mark.usefixtures("pools")
def test_a_pod_is_not_evicted_to_return_from_its_local_volume(cluster, api, disks):
    """Pods with no volume return meanwhile, one after the other, which shows that its time had come."""
    disks.bind("data-web-0", where(HOST, "b-1"))
    api.patch("Node", "a-1", {"spec": {"unschedulable": True}})
    cluster.apply_policy(policy("a", "b", returnAfter="1s"))
    lands_as_simulated(cluster, stateful_set(1, disks.name), {"b": 1})
    api.create(deployment("free", 2, pod_labels={"app": "web"}))
    wait_for_spread(api, {"b": 3})
    record = cluster.record()
    api.patch("Node", "a-1", {"spec": {"unschedulable": False}})
    wait_until(lambda: spread(api) == {"a": 2, "b": 1} and len(record.deleted()) >= 2)
    assert [each["metadata"]["name"].split("-")[0] for each in record.deleted()] == ["free"] * 2

    edited = policy("a", "b", returnAfter="2s")
    result = cluster.podplacer.run(
        "diff", "-f", "-", "-n", api.namespace, "-o", "json", stdin=json.dumps(edited)
    )
    changes = {
        each["name"]: (each["then"], each["evictions"]) for each in json.loads(result.stdout)["workloads"]
    }
    assert changes["web"] == ({"b": 1}, 0)


def test_a_placeholder_asks_for_a_node_in_the_zone_of_the_volume(cluster, api, disks):
    """The spread keeps the pod at the gate. Without one, a StatefulSet's pod asks for itself."""
    disks.bind("data-web-0", where(ZONE, "z2"))
    cluster.add_nodes(node("on-demand-9", labels={CAPACITY_TYPE: "on-demand", ZONE: "z2", REGION: "r1"}))
    growing.apply_pools(cluster)
    cluster.apply_policy(policy("spot", "on-demand"))
    even = {"topologyKey": REGION, "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule", "labelSelector": {}}
    workload = stateful_set(1, disks.name, topologySpreadConstraints=[even])
    assert [each["tier"] for each in simulated(cluster, workload)] == ["spot"]
    api.create(workload)

    [asking] = wait_until(lambda: placeholders(api), "a placeholder")
    required = asking["spec"]["affinity"]["nodeAffinity"][REQUIRED]
    [in_zone] = where(ZONE, "z2")[0]["matchExpressions"]
    assert all(in_zone in term["matchExpressions"] for term in required["nodeSelectorTerms"])
    groups = [
        NodeGroup(
            f"spot-{zone}", labels={CAPACITY_TYPE: "spot", ZONE: zone, REGION: "r1"}, holds=4, price=price
        )
        for zone, price in (("z1", 1), ("z2", 2))
    ]
    cluster.cleanup.enter_context(Karpenter(api, groups))
    wait_for_spread(api, {"spot-z2": 1})
    assert len(api.list("Node")) == 2


@pytest.mark.no_controller
@pytest.mark.usefixtures("pools")
def test_a_controller_that_may_not_list_storage_says_so_and_starts_once_it_may(cluster, api, disks):
    rules = api.get("ClusterRole", "podplacer-controller")["rules"]
    cluster.cleanup.callback(api.patch, "ClusterRole", "podplacer-controller", {"rules": rules})
    fewer = [rule for rule in rules if "storageclasses" not in rule["resources"]]
    api.patch("ClusterRole", "podplacer-controller", {"rules": fewer})
    disks.bind("data", where(HOST, "b-1"))
    cluster.apply_policy(policy("a", "b"))
    api.create(pod(volumes=uses("data")))
    controller = cluster.podplacer.controller().launch()
    controller.wait_for(lambda: controller.log().count("storageclasses.storage.k8s.io is forbidden") > 2)
    assert is_gated(api.get("Pod", "web"))

    api.patch("ClusterRole", "podplacer-controller", {"rules": rules})
    wait_for_place(api, "web", "b")
