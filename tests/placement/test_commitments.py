"""A pod leaves the gate only for where it can run. These run on a virtual clock."""

import pytest
from msgspec.structs import replace

from tests import world
from tests.placement.disks import CLAIM
from tests.placement.scenery import node, sized
from tests.placement.simulator import Cluster
from tests.placement.test_decisions import A, B, spread, told
from webhook.model import names
from webhook.placement.timing import BIND_PATIENCE
from webhook.podspec.placeholder import is_standby

CAPPED_A = {"pool": "a", "max": 2}
OTHER = {"app": "other"}


def message(cluster, reason):
    return next(event.message for _, event in reversed(cluster.events) if event.reason == reason)


def released(cluster):
    return [pod.metadata.name for pod in cluster.active() if not (pod.is_gated or pod.spec.node_name)]


def unusable(manifest, **changes):
    return manifest | {"spec": manifest["spec"] | changes}


@pytest.mark.parametrize(
    "second",
    [
        [],
        [node("b-1", 0)],
        [node("b-1", 1)],
        [unusable(node("b-1", 9), unschedulable=True)],
        [unusable(node("b-1", 9), taints=[{"key": "gpu", "effect": "NoSchedule"}])],
    ],
    ids=["no nodes", "full", "too small", "cordoned", "tainted"],
)
def test_a_jobs_pod_stands_by_at_the_gate_and_takes_the_next_free_place(second):
    cluster = Cluster(node("a-1", 9), *second, world.policy(CAPPED_A, "b"))
    cluster.scale(4, kind="Job", **sized(2))
    cluster.run(600)
    assert spread(cluster) == {"a": 2, "gated": 2}
    assert [is_standby(each.metadata) for each in cluster.placeholders()] == [True, True]
    for pod in cluster.on_node("a-1"):
        cluster.purge(pod)
    cluster.scale(2)
    cluster.run(1)
    assert (spread(cluster), cluster.placeholders()) == ({"a": 2}, [])


def test_an_autoscaler_that_nobody_has_marked_sees_a_standby():
    cluster = Cluster(node("a-1", 9), world.policy(CAPPED_A, "b"))
    cluster.autoscaler.start(boot_seconds=30, b=9)
    cluster.scale(5, kind="Job")
    cluster.run(60)
    assert (spread(cluster), cluster.placeholders()) == ({"a": 2, "b": 3}, [])


def test_a_workload_stands_by_for_no_more_places_than_a_cap_has():
    cluster = Cluster(node("a-1", 9), world.policy(CAPPED_A, {"pool": "b", "max": 3}))
    cluster.scale(40, kind="Job")
    cluster.run(60)
    assert len(cluster.placeholders()) == 3


def test_a_gated_pod_preempts_where_no_tier_has_free_room():
    cluster = Cluster(node("a-1", 9), node("b-1", 1), world.policy(CAPPED_A, "b"))
    cluster.scheduler.preempts = True
    cluster.scale(3, "low", "Job")
    cluster.run()
    cluster.scale(2, "high", "Job", priority=100)
    cluster.run(60)
    assert spread(cluster, "high") == {"b": 1, "gated": 1}


@pytest.mark.parametrize(
    ("tiers", "expected"),
    [
        (["a", "burst"], {"a": 2, "virtual": 1}),
        ([{"pool": "a", "max": 10}, "burst"], {"a": 2, "virtual": 1}),
        (["a", "b"], {"b": 3}),
        ([{"pool": "a", "max": 10}, "b"], {"b": 3}),
    ],
)
def test_a_cap_that_is_never_reached_changes_nothing_about_preemption(tiers, expected):
    cluster = Cluster(node("a-1", 2), node("b-1", 9), node("virtual-1", 9), world.policy(*tiers))
    cluster.scheduler.preempts = True
    cluster.scale(2, "headroom", labels=OTHER, priority=-1, nodeSelector={world.POOL_ID: "a"})
    cluster.run()
    cluster.scale(3)
    cluster.run(30)
    assert (spread(cluster, "web"), cluster.removed) == (expected, [])


@pytest.mark.parametrize("tiers", [["burst"], ["a", "burst"], [CAPPED_A, "burst"]])
@pytest.mark.parametrize(
    "spec",
    [
        {"nodeSelector": {"disk": "sdd"}},
        {"volumes": CLAIM},
        sized(99),
        {
            "affinity": {
                "podAffinity": {
                    world.REQUIRED: [{"topologyKey": world.ZONE, "labelSelector": {"matchLabels": OTHER}}]
                }
            }
        },
    ],
    ids=["a mistyped selector", "a missing claim", "too large", "a missing partner"],
)
def test_pods_that_cannot_run_hold_no_place(tiers, spec):
    policy = world.policy(*tiers[:-1], {"pool": "burst", "max": 2})
    cluster = Cluster(node("a-1", 1), node("virtual-1", 9), policy)
    cluster.scale(2, "broken", **spec)
    cluster.run(60)
    cluster.scale(4)
    cluster.run(60)
    assert spread(cluster, "web")["virtual"] == 2


def test_a_pod_whose_claim_is_missing_is_told_so_and_released_once_it_is_there():
    cluster = Cluster(node("a-1", 2), node("b-1", 2), world.policy("a", "b"))
    cluster.scale(1, volumes=CLAIM)
    cluster.run(60)
    assert 'its volume claim "data" does not exist' in message(cluster, "CannotRun")
    cluster.disks.bind("data")
    cluster.run(1)
    assert spread(cluster) == {"a": 1}


@pytest.mark.parametrize(
    "limit",
    [
        [world.cluster_policy({"pool": "a", "max": 4})],
        [world.cluster_policy("a"), world.quota("a", hard={"pods": 4})],
    ],
    ids=["a cap", "a quota"],
)
@pytest.mark.parametrize(
    ("own", "holders"), [(0, "3 in other namespaces"), (1, "shop/web-4, and 2 in other namespaces")]
)
def test_the_event_only_counts_the_pods_of_other_namespaces(limit, own, holders):
    cluster = Cluster(node("a-1", 1), *limit)
    cluster.scale(4 - own, "secret", namespace="bank")
    cluster.run(1)
    cluster.scale(own + 1)
    cluster.run(60)
    assert message(cluster, "AtCap").endswith(f"In a, Pending pods hold places: {holders}.")


def test_the_event_names_the_pending_pods_that_hold_places():
    cluster = Cluster(node("a-1", 1), world.policy({"pool": "a", "max": 8}))
    cluster.scale(9)
    cluster.run(60)
    holders = "shop/web-2, shop/web-3, shop/web-4, shop/web-5, shop/web-6 and 2 more"
    assert message(cluster, "AtCap").endswith(f"In a, Pending pods hold places: {holders}.")


@pytest.mark.parametrize("first", ["a", {"pool": "a", "waitFor": "1h"}])
def test_a_pod_is_never_sent_away_from_its_volume(first):
    cluster = Cluster(node("a-1", 9), node("b-1", 9), world.policy(first, {"pool": "b", "max": 0}))
    cluster.disks.bind("data", (world.HOSTNAME, "b-1"))
    cluster.scale(1, volumes=CLAIM)
    cluster.run(60)
    assert spread(cluster) == {"gated": 1}
    cluster.put_policy(world.policy(first, {"pool": "b", "max": 1}))
    cluster.run(1)
    assert spread(cluster) == {"b": 1}


def test_pods_move_on_once_the_free_local_volumes_are_taken():
    cluster = Cluster(node("a-1", 9), node("b-1", 9), world.policy("a", "b"))
    for name in "a-1", "a-1", "b-1", "b-1":
        cluster.disks.add_local_volume(name)
    cluster.scale(3, kind="Job")
    cluster.workloads["web"].claims = "local"
    cluster.run(5)
    assert spread(cluster) == {"a": 2, "b": 1}


def test_only_the_pods_whose_volumes_can_follow_them_return():
    cluster = Cluster(
        *(node(f"b-{n}", 9, zone=f"z{n}") for n in (1, 2, 3)), world.policy("a", "b", returnAfter="5s")
    )
    cluster.scale(3)
    cluster.workloads["web"].claims = "zonal"
    cluster.run(10)
    cluster.put_node(node("a-1", 9, zone="z2"))
    cluster.workloads["web"].is_paused = True
    cluster.run(3600)
    assert [each.old.spec.node_name for each in cluster.removed] == ["b-2"]


def with_a_small_pod_on_its_way(room):
    cluster = Cluster(node("a-1", room), node("a-2", 1), node("b-1", 99), world.policy("a", "b"))
    cluster.scale(1, "small", "Job", **sized(1))
    cluster.run(schedule=False)
    cluster.scale(1, "large", "Job", **sized(3))
    cluster.run(1, schedule=False)
    return cluster


@pytest.mark.parametrize(("choice", "expected"), [(0, "b"), (1, "a")])
def test_a_pod_waits_to_see_where_one_of_another_size_is_bound(choice, expected):
    cluster = with_a_small_pod_on_its_way(3)
    assert released(cluster) == ["small-1"]
    cluster.schedule(cluster.active("small")[0], choice)
    cluster.run()
    assert spread(cluster, "large") == {expected: 1}


def test_it_does_not_wait_where_both_fit_however_they_are_packed():
    assert released(with_a_small_pod_on_its_way(9)) == ["small-1", "large-2"]


def test_it_does_not_wait_for_ever_on_a_scheduler_that_says_nothing():
    cluster = with_a_small_pod_on_its_way(3)
    cluster.run(BIND_PATIENCE, schedule=False)
    assert released(cluster) == ["small-1", "large-2"]


def test_younger_pods_leave_the_room_to_one_that_waits():
    cluster = with_a_small_pod_on_its_way(3)
    cluster.scale(3, "small")
    cluster.run(1, schedule=False)
    cluster.schedule(cluster.active("small")[0], 1)
    cluster.run()
    assert spread(cluster, "large") == {"a": 1}


@pytest.mark.parametrize("kind", ["ReplicaSet", "Job"])
@pytest.mark.parametrize(
    ("before", "after"),
    [
        ({"zones": {"in": ["z1"]}}, {"zones": {"in": ["z2"]}}),
        ({"nodes": {"in": ["a-1"]}}, {"nodes": {"in": ["a-2"]}}),
        ({"nodeSelector": {world.ZONE: "z1"}}, {"nodeSelector": {world.ZONE: "z2"}}),
    ],
)
def test_a_gated_pod_that_an_edit_leaves_no_tier_is_replaced_or_told_the_truth(before, after, kind):
    nodes = node("a-1", 9), node("a-2", 9, zone="z2")
    cluster = Cluster(*nodes, world.policy({"pool": "a", "max": 0}, {"pool": "b", "max": 0}, **before))
    cluster.scale(2, kind=kind)
    cluster.run(5)
    cluster.put_policy(world.policy(CAPPED_A, "b", **after))
    cluster.run(60)
    if kind == "Job":
        assert "What podplacer added to it under the earlier rules" in message(cluster, "NoTier")
    else:
        assert (len(cluster.on_node("a-2")), len(cluster.removed)) == (2, 2)


def test_a_pod_that_an_earlier_rule_keeps_from_the_room_is_replaced():
    nodes = node("a-1", 0), node("a-2", 9, zone="z2")
    cluster = Cluster(*nodes, world.policy({"pool": "a", "max": 0}, zones={"in": ["z1"]}))
    cluster.scale(1)
    cluster.run(5)
    cluster.put_policy(world.policy(CAPPED_A))
    cluster.run(60)
    assert (spread(cluster), len(cluster.removed)) == ({"a": 1}, 1)


def test_a_pod_whose_own_selector_contradicts_the_edit_is_not_replaced():
    cluster = Cluster(node("a-1", 9), world.policy({"pool": "a", "max": 0}, zones={"in": ["z1", "z2"]}))
    cluster.scale(1, nodeSelector={world.ZONE: "z1"})
    cluster.run(5)
    cluster.put_policy(world.policy(CAPPED_A, zones={"in": ["z2"]}))
    cluster.run(60)
    assert cluster.removed == []
    assert f"the pod's own nodeSelector and node affinity ({world.ZONE}=z1) " in message(cluster, "NoTier")


@pytest.mark.parametrize(("name", "waits"), [("bin-packing-scheduler", True), ("volcano", False)])
def test_waits_hold_under_the_known_names_of_the_stock_scheduler(name, waits):
    cluster = Cluster(node("b-1", 9), world.policy({"pool": "a", "waitFor": "1m"}, "b"))
    cluster.scale(1, schedulerName=name)
    cluster.run(50)
    assert spread(cluster) == {"pending" if waits else "b": 1}


def test_another_schedulers_mark_counts_only_once_the_tier_is_full():
    cluster = Cluster(node("a-1", 1), node("virtual-1", 9), world.policy("a", "burst"))
    cluster.broken.add("a-1")
    cluster.scale(1, schedulerName="volcano")
    cluster.run(3600)
    assert told(cluster, "Spilled") == []
    cluster.scale(1, "other", labels=OTHER, nodeName="a-1")
    cluster.run(1)
    assert spread(cluster, "web") == {"virtual": 1}


@pytest.mark.parametrize(
    ("last", "seconds", "fails_over"), [("b", 2, False), ("b", 3600, True), ("local", 2, False)]
)
def test_a_pod_keeps_its_place_while_its_node_has_lost_the_pools_label(last, seconds, fails_over):
    cluster = Cluster(node("a-1", 2), world.policy(CAPPED_A, {"pool": last, "max": 0 if last == "b" else 2}))
    cluster.scale(2)
    cluster.run()
    unlabelled = node("a-1", 2)
    del unlabelled["metadata"]["labels"][world.POOL_ID]
    for manifest in unlabelled, node("a-2", 9):
        cluster.put_node(manifest)
    if fails_over:
        cluster.fail_over()
    cluster.scale(4)
    cluster.run(seconds)
    assert cluster.on_node("a-2") == []


def test_the_place_is_free_once_the_node_has_stayed_in_another_tier():
    cluster = Cluster(node("a-1", 2), world.policy(CAPPED_A, {"pool": "b", "max": 2}))
    cluster.scale(2)
    cluster.run()
    moved = node("a-1", 2)
    moved["metadata"]["labels"][world.POOL_ID] = "b"
    for manifest in moved, node("a-2", 9):
        cluster.put_node(manifest)
    cluster.scale(4)
    cluster.run(31)
    assert len(cluster.on_node("a-2")) == 2


def test_a_pod_stays_under_the_policy_that_admitted_it_when_its_labels_change():
    cluster = Cluster(node("a-1", 9), world.policy(CAPPED_A))
    cluster.scale(3)
    cluster.run()
    for pod in cluster.on_node("a-1"):
        labels = {names.TIER_LABEL: "a"} | OTHER
        cluster.save(replace(pod, metadata=replace(pod.metadata, labels=labels)))
    cluster.run(60)
    assert spread(cluster) == {"a": 2, "gated": 1}


def test_a_wait_that_leads_nowhere_keeps_no_pod_from_preempting():
    policy = world.policy({"pool": "a", "waitFor": "1m"}, {"pool": "b", "max": 1})
    cluster = Cluster(node("a-1", 1), node("b-1", 9), policy)
    cluster.scheduler.preempts = True
    cluster.scale(2, "low", "Job")
    cluster.run(200)
    cluster.scale(1, "high", "Job", priority=100)
    cluster.run(5)
    assert spread(cluster, "high") == {"a": 1}


@pytest.mark.parametrize(("policy", "place"), [("AfterAllUnits", "b"), ("BeforeNextUnit", "a")])
def test_a_resource_policy_says_when_its_pods_preempt(policy, place):
    cluster = Cluster(node("a-1", 1), node("b-1", 9), world.resource_policy(A, B, preemptPolicy=policy))
    cluster.scheduler.preempts = True
    cluster.scale(1, "low", labels=OTHER, nodeSelector={world.POOL_ID: "a"})
    cluster.run()
    cluster.scale(1, priority=100)
    cluster.run(5)
    assert spread(cluster, "web") == {place: 1}


def test_pods_of_two_sizes_do_not_count_on_the_same_victims():
    cluster = Cluster(node("a-1", 3), node("a-2", 1), world.policy("a", {"pool": "b", "max": 1}))
    cluster.scheduler.preempts = True
    cluster.scale(1, "holder", nodeSelector={world.POOL_ID: "b"})
    for name, count, priority in ("a-2", 1, -5), ("a-1", 3, -2):
        cluster.scale(count, f"on{name[-1]}", labels=OTHER, priority=priority, nodeName=name, **sized(1))
    cluster.run(1)
    cluster.scale(1, "small", "Job", **sized(1))
    cluster.scale(1, "large", "Job", **sized(3))
    cluster.run(60)
    assert (spread(cluster, "small"), spread(cluster, "large")) == ({"a": 1}, {"gated": 1})


def test_a_stream_of_pods_that_never_bind_holds_nobody_up_for_long():
    cluster = Cluster(node("a-1", 99), node("b-1", 99), world.policy("a", "b"))
    for number in range(1, 8):
        cluster.scale(1, f"odd{number}", labels={names.POOL_LABEL: "a"}, **sized(number))
        cluster.scale(1, kind="Job", **sized(60))
        cluster.run(10, schedule=False)
    assert not cluster.active("web")[0].is_gated


def test_a_pod_that_has_left_the_line_holds_nobody_up():
    cluster = with_a_small_pod_on_its_way(3)
    cluster.scale(0, "large")
    cluster.run(60, schedule=False)
    cluster.scale(4, "small")
    cluster.run(1, schedule=False)
    assert len(released(cluster)) == 4


def test_no_pod_is_replaced_for_an_edit_that_never_was():
    cluster = Cluster(node("a-1", 9), world.policy({"pool": "a", "max": 5}))
    cluster.broken.add("a-1")
    cluster.scale(2)
    cluster.run(600)
    cluster.fail_over()
    cluster.run(600)
    assert cluster.removed == []


def test_a_pod_that_needs_a_partner_only_by_an_earlier_rule_is_replaced():
    cluster = Cluster(
        node("a-1", 9), node("b-1", 9), world.policy(CAPPED_A, "b", workloads=[{"near": OTHER}])
    )
    cluster.scale(2)
    cluster.run(60)
    cluster.put_policy(world.policy(CAPPED_A, "b"))
    cluster.run(5)
    assert spread(cluster) == {"a": 2}


@pytest.mark.parametrize("change", ["labels", "requests"])
def test_a_change_to_a_bound_pod_wakes_those_that_it_makes_room_for(change):
    policy = world.policy({"pool": "burst", "max": 2}, "b", workloads=[{"near": OTHER}])
    cluster = Cluster(node("virtual-1", 4), policy)
    before = {"labels": {}} | sized(1) if change == "labels" else {"labels": OTHER} | sized(4)
    cluster.scale(1, "db", nodeName="virtual-1", **before)
    cluster.scale(1, kind="Job", **sized(1))
    cluster.run(5)
    [pod] = cluster.active("db")
    small = replace(pod.spec, containers=cluster.active("web")[0].spec.containers)
    cluster.save(replace(pod, metadata=replace(pod.metadata, labels=OTHER), spec=small))
    cluster.run(20)
    assert spread(cluster, "web") == {"virtual": 1}
