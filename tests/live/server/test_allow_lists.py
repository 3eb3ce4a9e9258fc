"""A namespace that allows only some tolerations, and a pod that is created again from a backup."""

import json

import pytest

from sandbox.objects import deployment, local_nodes, pod, virtual_node, wait_for_spread
from sandbox.waiting import wait_until
from tests.live.support.builders import LOCAL_PREFER, policy, small_nodes
from tests.live.support.readers import refusal, wait_for_event, wait_for_place

ALLOW_LIST = "scheduler.alpha.kubernetes.io/tolerationsWhitelist"
USUAL = [f"node.kubernetes.io/{name}" for name in ("not-ready", "unreachable", "memory-pressure")]


def allow_only(api, *keys):
    allowed = json.dumps([{"key": key, "operator": "Exists"} for key in (*USUAL, *keys)])
    api.patch("Namespace", api.namespace, {"metadata": {"annotations": {ALLOW_LIST: allowed}}})
    probe = pod("probe", tolerations=[{"key": "other", "operator": "Exists"}])
    wait_until(lambda: "whitelist" in refusal(api.create, probe, dry_run=True))


def test_a_spill_needs_only_the_virtual_nodes_own_taint_to_be_allowed(cluster, api):
    cluster.add_nodes(*small_nodes(holds=4))
    allow_only(api, "virtual-kubelet.io/provider")
    api.create(deployment("web", 6, labels=LOCAL_PREFER))
    wait_for_spread(api, {"local": 4, "virtual": 2})


def test_a_spill_that_admission_refuses_gets_an_event_and_holds_no_place(cluster, api):
    cluster.add_nodes(virtual_node())
    cluster.apply_policy(policy("local", {"pool": "burst", "max": 2}, kind="ClusterPlacementPolicy"))
    allow_only(api)
    api.create(deployment("web", 2))
    assert "whitelist" in wait_for_event(api, "WriteRefused")["message"]
    other = cluster.new_namespace()
    other.create(deployment("web", 2))
    wait_for_spread(other, {"virtual": 2})


@pytest.mark.parametrize(
    "tiers", [[{"pool": "local", "max": 1}, "burst"], ["local"]], ids=["the same policy", "local only"]
)
def test_a_restored_pod_is_placed_by_todays_rules(cluster, api, tiers):
    cluster.add_nodes(*local_nodes(1), virtual_node())
    cluster.apply_policy(policy({"pool": "local", "max": 1}, "burst"))
    for name, place in ("first", "local"), ("second", "virtual"):
        api.create(pod(name, labels={"app": "web"}))
        saved = wait_for_place(api, name, place)
    api.delete_all("Pod")
    api.delete("PlacementPolicy", "web")
    cluster.apply_policy(policy(*tiers, name="today"))
    del saved["spec"]["nodeName"], saved["status"]
    saved["metadata"] = {key: saved["metadata"][key] for key in ("name", "labels", "annotations")}
    api.create(saved)
    restored = wait_for_place(api, "second", "local")
    assert restored["metadata"]["labels"]["podplacer.io/tier"] == "local"
