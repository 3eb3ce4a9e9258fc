"""A policy's `zones`, `nodes` or `nodeSelector` is edited while pods wait at the gate."""

import pytest

from sandbox.objects import deployment, pod, wait_for_spread
from tests.live.support.actions import add_pools
from tests.live.support.builders import ZONE, job, member, policy
from tests.live.support.readers import pods_in, told
from tests.live.support.simulating import explained, places, simulated

SHOP = {"team": "shop"}
CONFINEMENTS = {
    "zones": lambda zone: {"zones": {"in": [zone]}},
    "nodes": lambda zone: {"nodes": {"in": [f"main-{zone}-1"]}},
    "nodeSelector": lambda zone: {"nodeSelector": {ZONE: zone}},
}


def rules(cap, **fields):
    return policy({"pool": "main", "max": cap}, selector={"matchLabels": SHOP}, **fields)


@pytest.fixture(autouse=True)
def two_zones(cluster):
    cluster.add_nodes(member("main", "a", holds=2), member("main", "b"))
    add_pools(cluster, "main")


@pytest.mark.parametrize("within", CONFINEMENTS.values(), ids=CONFINEMENTS)
def test_a_pod_left_with_no_tier_is_replaced_if_it_can_be_and_else_told_the_truth(cluster, api, within):
    cluster.apply_policy(rules(0, **within("a")), SHOP)
    web, record = deployment("web", 2, pod_labels=SHOP), cluster.record()
    api.create(web)
    api.create(job(1, "batch", pod_labels=SHOP))
    wait_for_spread(api, {"gated": 3})
    [stays] = pods_in(api, "gated", "app=batch")
    foreseen = [
        each for each in simulated(cluster, web, rules(9, **within("b"))) if each["workload"] == "web"
    ]

    api.apply(rules(9, **within("b")))

    wait_for_spread(api, {"main-b": 2, "gated": 1})
    assert places(foreseen) == {"main-b": 2}
    for said in told(api, stays, "NoTier"), explained(cluster, stays):
        assert "PlacementPolicy/web changed after this pod was created" in said
        assert "pod's own" not in said
    api.apply(rules(9, **within("a")))  # the Event says that undoing the change helps
    wait_for_spread(api, {"main-a": 1}, "app=batch")
    assert {each["metadata"]["labels"]["app"] for each in record.deleted()} == {"web"}


def test_a_pod_is_replaced_for_room_that_the_edit_has_opened(cluster, api):
    cluster.apply_policy(rules(2, zones={"in": ["a"]}), SHOP)
    api.create(deployment("web", 4, pod_labels=SHOP))
    wait_for_spread(api, {"main-a": 2, "gated": 2})
    api.apply(rules(9, zones={"in": ["a", "b"]}))
    wait_for_spread(api, {"main-a": 2, "main-b": 2})


def test_a_pod_whose_own_selector_contradicts_the_edit_is_told_so_and_kept(cluster, api):
    cluster.apply_policy(rules(0), SHOP)
    own, record = {"nodeSelector": {ZONE: "a"}}, cluster.record()
    api.create(deployment("web", 1, pod_labels=SHOP, **own))
    api.create(pod("bare", labels=SHOP, **own))
    wait_for_spread(api, {"gated": 2})
    api.apply(rules(9, zones={"in": ["b"]}))
    for each in api.list("Pod"):
        assert "pod's own" in told(api, each, "NoTier")
    assert record.deleted() == []
