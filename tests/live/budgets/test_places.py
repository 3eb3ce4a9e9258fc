"""Who holds a place under a cap: no pod that cannot run, and every pod whose node has lost its label."""

import pytest

from sandbox.objects import deployment, is_unschedulable, local_nodes, pod, virtual_node, wait_for_spread
from sandbox.waiting import wait_until
from tests.live.support.actions import add_pools
from tests.live.support.builders import MEMBER, job, member, policy
from tests.live.support.readers import on, pods_in, told
from tests.live.support.simulating import explained, lands

SHOP = {"team": "shop"}
BURST_OF_TWO = {"pool": "burst", "max": 2}
MISTAKES = {
    "selector": {"nodeSelector": {"kubernetes.io/os": "linnux"}},
    "claim": {"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "missing"}}]},
    "size": {"cpu": "9000"},
}


def share(cluster, *tiers):
    cluster.apply_policy(policy(*tiers, selector={"matchLabels": SHOP}), SHOP)


@pytest.mark.parametrize(
    ("tiers", "expected"),
    [
        ([BURST_OF_TWO], {"virtual": 2, "gated": 2}),
        ([{"pool": "local", "max": 1}, BURST_OF_TWO], {"local": 1, "virtual": 2, "gated": 1}),
    ],
    ids=["one tier", "two capped tiers"],
)
def test_pods_that_can_never_run_are_told_so_and_hold_no_place(cluster, api, tiers, expected):
    cluster.add_nodes(*local_nodes(1), virtual_node())
    share(cluster, *tiers)
    for name, spec in MISTAKES.items():
        foreseen = lands(cluster, deployment(name, 2, pod_labels=SHOP, **spec), {"gated": 2})
        assert all("cannot run in any tier" in " ".join(each["reasons"]) for each in foreseen)
        api.create(job(1, f"{name}-job", pod_labels=SHOP, **spec))
    wait_for_spread(api, {"gated": 9})
    causes = {"selector": "selector", "claim": "missing", "size": "cpu"}
    for each in api.list("Pod"):
        cause = causes[each["metadata"]["labels"]["app"].removesuffix("-job")]
        assert cause in told(api, each, "CannotRun").lower()
    lands(cluster, deployment("web", 4, pod_labels=SHOP), expected)


def test_pods_that_can_never_run_do_not_spill_into_a_capped_tier(cluster, api):
    cluster.add_nodes(*local_nodes(1, holds=1), virtual_node())
    share(cluster, "local", BURST_OF_TWO)
    for name, spec in MISTAKES.items():
        api.create(deployment(name, 2, pod_labels=SHOP, **spec))
    wait_until(lambda: len(api.list("Pod")) == 6)
    wait_until(lambda: all(map(is_unschedulable, api.list("Pod"))))
    lands(cluster, deployment("web", 3, pod_labels=SHOP), {"local": 1, "virtual": 2})


def test_the_event_and_explain_name_the_pending_pods_that_hold_places(cluster, api):
    cluster.add_nodes(virtual_node(holds=1))
    share(cluster, {"pool": "burst", "max": 3})
    for name, place in ("running", "virtual"), ("early", "pending"), ("later", "pending"):
        api.create(pod(name, labels=SHOP))
        wait_for_spread(api, {place: 1}, f"app={name}")
    [foreseen] = lands(cluster, pod("blocked", labels=SHOP), {"gated": 1})
    blocked = api.get("Pod", "blocked")
    for said in told(api, blocked, "AtCap"), explained(cluster, blocked), " ".join(foreseen["reasons"]):
        holders = said.partition("Pending pods hold places: ")[2]
        assert ("early" in holders, "later" in holders, "running" in holders) == (True, True, False), said


def test_the_event_only_counts_those_of_other_namespaces(cluster, api):
    cluster.add_nodes(virtual_node(holds=1))
    cluster.apply_policy(policy({"pool": "burst", "max": 3}, kind="ClusterPlacementPolicy"))
    other = cluster.new_namespace()
    other.create(deployment("secret", 3, pod_labels={"app": "web"}))
    wait_until(lambda: sum(map(is_unschedulable, other.list("Pod"))) == 2)
    said = told(api, api.create(pod()), "AtCap")
    assert said.endswith("Pending pods hold places: 2 in other namespaces.")
    assert ("secret" in said, other.namespace in said) == (False, False)


def set_membership(api, value, members):
    api.patch("Node", "a-1", {"metadata": {"labels": {MEMBER: value}}})
    wait_until(lambda: api.get("PlacementPool", "a")["status"]["nodes"] == members)


@pytest.mark.parametrize("changes_leader", [False, True], ids=["one leader", "a new leader"])
@pytest.mark.parametrize("later", [[], ["local"]], ids=["into no tier", "into local"])
def test_a_bound_pod_keeps_its_place_while_its_node_lacks_the_pools_label(
    cluster, api, later, changes_leader
):
    cluster.add_nodes(member("a", holds=4))
    add_pools(cluster, "a")
    cluster.apply_policy(policy({"pool": "a", "max": 4}, *later))
    record = cluster.record()
    api.create(deployment("web", 4))
    wait_for_spread(api, {"a": 4})
    cluster.add_nodes(member("a", number=2), *local_nodes(1))
    wait_until(lambda: api.get("PlacementPool", "a")["status"]["nodes"] == 2)

    set_membership(api, None, 1)
    if changes_leader:
        cluster.stop_controllers()
        cluster.wait_for_leader(cluster.controller.launch())
    api.scale("web", 8)

    wait_until(lambda: len(api.list("Pod")) == 8)
    wait_until(lambda: len(pods_in(api, "gated")) == (0 if later else 4) and not pods_in(api, "pending"))
    for each in pods_in(api, "gated"):
        told(api, each, "AtCap")
    set_membership(api, "a", 2)
    assert record.peak(on("a")) == 4
