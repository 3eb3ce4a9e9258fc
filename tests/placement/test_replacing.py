"""Pods that a change, or the scheduler, leaves with nowhere to go, and their successors."""

import pytest
from msgspec.structs import replace

from tests import world
from tests.placement.disks import CLAIM
from tests.placement.scenery import OTHERS_GATE, UNCOVERED, autoscaled_pools, node
from tests.placement.simulator import SETTINGS, STREAMS, Cluster
from tests.placement.test_decisions import spread, told
from webhook.model.pod import OUR_GATE
from webhook.placement.force_release import force_release

WAIT_THEN_B = {"pool": "a", "waitFor": "1m"}, "b"


def run_until_a_removal(cluster):
    """Stops before the pod's owner has made another."""
    cluster.run()
    while not cluster.removed:
        cluster.now += 0.5
        cluster.leader.hear(*STREAMS * 20)
        cluster.leader.act()
        while cluster.in_flight:
            cluster.land()


def lift_other_gates(cluster):
    for pod in cluster.active():
        if pod.is_gated:
            cluster.save(replace(pod, spec=replace(pod.spec, scheduling_gates=(OUR_GATE,))))


def test_a_replacement_that_comes_late_does_not_wait_again():
    cluster = Cluster(node("b-1", 5), world.policy(*WAIT_THEN_B))
    cluster.scale(1)
    run_until_a_removal(cluster)
    cluster.workloads["web"].is_paused = True
    cluster.run(300)
    cluster.workloads["web"].is_paused = False
    cluster.run()
    assert (spread(cluster), len(cluster.removed)) == ({"b": 1}, 1)


@pytest.mark.parametrize("fate", ["deleted at our gate", "held by another gate"])
def test_a_replacement_that_cannot_use_its_place_gives_it_up(fate):
    cluster = Cluster(node("virtual-1", 9), world.policy({"pool": "a", "max": 1}, "burst", returnAfter="2s"))
    cluster.scale(2)
    cluster.run(1)
    cluster.put_node(node("a-1", 1))
    run_until_a_removal(cluster)
    web = cluster.workloads["web"]
    web.is_paused = True
    if fate == "held by another gate":
        web.template["spec"]["schedulingGates"] = [OTHERS_GATE]
    replacement = cluster.create(web)
    if fate == "deleted at our gate":
        cluster.delete(replacement)
    cluster.scale(1, "later")
    cluster.run()
    assert spread(cluster, "later") == {"a": 1}


@pytest.mark.parametrize(
    ("tiers", "expected"),
    [
        ([{"pool": "a", "max": 1}, "b"], {"a": 1, "b": 2}),
        (["b"], {"a": 1, "b": 2}),
        (["burst"], {"a": 1, "virtual": 2}),
    ],
    ids=["a tier is added", "the pool is swapped", "for one with another key"],
)
def test_pods_gated_under_one_tier_are_replaced_once_their_policy_has_others(tiers, expected):
    cluster = Cluster(
        node("a-1", 9), node("b-1", 9), node("virtual-1", 9), world.policy({"pool": "a", "max": 1})
    )
    cluster.scale(3)
    cluster.run(5)
    cluster.put_policy(world.policy(*tiers))
    cluster.run(600)
    assert (spread(cluster), len(cluster.removed)) == (expected, 2)


def test_such_a_pod_that_nothing_would_recreate_is_told():
    cluster = Cluster(node("a-1", 9), node("b-1", 9), world.policy({"pool": "a", "max": 1}))
    cluster.scale(2, kind="Job")
    cluster.run(5)
    cluster.put_policy(world.policy({"pool": "a", "max": 1}, "b"))
    cluster.run(5)
    assert (spread(cluster), len(told(cluster, "TiersLeftOut"))) == ({"a": 1, "gated": 1}, 1)


@pytest.mark.parametrize("by", ["a fence", "a rule"])
def test_a_restriction_that_comes_while_a_pod_is_gated_holds_at_its_release(by):
    cluster = Cluster(node("a-1", 9), node("hybrid-1", 9), world.policy({"pool": "local", "max": 0}))
    cluster.scale(1, kind="Job", tolerations=world.EVERYTHING)
    cluster.run(5)
    if by == "a fence":
        cluster.label_namespace({world.HYBRID: "require"})
    cluster.put_policy(world.policy("local", **({"nodes": {"notIn": ["a-1"]}} if by == "a rule" else {})))
    cluster.run(5)
    assert spread(cluster) == {"hybrid": 1}


def test_a_release_by_hand_lets_no_pod_out_of_a_fence():
    cluster = Cluster(node("virtual-1", 9), world.profile("enforce", location={"cci": {"maxNum": 0}}))
    cluster.scale(1, kind="Job")
    cluster.run()
    [pod] = cluster.active()
    cluster.label_namespace({world.BURST: "off"})
    cluster.save(force_release(pod, cluster.view, SETTINGS))
    cluster.run(5)
    assert spread(cluster) == {"pending": 1}


def test_pods_that_can_never_bind_do_not_make_others_burst():
    cluster = Cluster(node("a-1", 2), node("virtual-1", 9), world.policy({"pool": "a", "max": 9}, "burst"))
    cluster.scale(2, "db", labels={world.BURST: "off"}, volumes=CLAIM)
    cluster.run(60)
    cluster.scale(2)
    cluster.run()
    assert spread(cluster, "web") == {"a": 2}


def test_after_its_wait_a_pod_moves_on_once_though_no_tier_has_room():
    cluster = Cluster(node("a-1", 0), node("b-1", 0), world.policy(*WAIT_THEN_B))
    cluster.scale(1)
    cluster.run(6000)
    cluster.put_node(node("b-1", 1))
    cluster.run()
    assert (len(cluster.removed), told(cluster, "StuckInTier"), spread(cluster)) == (1, [], {"b": 1})


def test_time_behind_another_gate_is_no_part_of_a_wait():
    cluster = Cluster(node("b-1", 5), world.policy(*WAIT_THEN_B))
    cluster.scale(1, kind="Job", schedulingGates=[OTHERS_GATE])
    cluster.run(200)
    lift_other_gates(cluster)
    cluster.run(59)
    assert spread(cluster) == {"gated": 1}
    cluster.run(2)
    assert spread(cluster) == {"b": 1}


@pytest.mark.parametrize(("mark", "evicted"), [("4h", 0), ("false", 2)])
def test_any_mark_of_karpenters_but_false_keeps_a_pod_from_returning(mark, evicted):
    cluster = Cluster(node("virtual-1", 9), world.policy("a", "burst", returnAfter="2s"))
    cluster.scale(2, annotations={"karpenter.sh/do-not-disrupt": mark})
    cluster.run(30)
    cluster.put_node(node("a-1", 2))
    cluster.run(60)
    assert len(cluster.removed) == evicted


def test_pods_beyond_the_model_that_never_land_earlier_are_evicted_three_times_and_no_more():
    cluster = Cluster(node("virtual-1", 9), node("a-1", 2), world.policy("a", "burst", returnAfter="2s"))
    cluster.broken.add("a-1")
    cluster.scale(2, **UNCOVERED)
    cluster.run(6 * 3600)
    assert (spread(cluster), len(cluster.removed)) == ({"virtual": 2}, 3)


def test_two_pods_do_not_replace_each_other_for_a_place_in_a_pool_that_has_refused():
    tiers = {"pool": "c", "max": 0}, "b", {"pool": "a", "max": 1}, {"pool": "c", "max": 1}
    cluster = Cluster(*autoscaled_pools("a", "b"), world.policy(*tiers))
    cluster.autoscaler.start()
    cluster.scale(2)
    cluster.run(600)
    assert len(cluster.removed) <= 3


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        (["a"], ["a", "b"], "b"),
        (["a"], [{"pool": "a", "waitFor": "20s"}, "b"], "b"),
        ([{"pool": "a", "waitFor": "1h"}, "b"], ["local"], "b"),
        ([{"pool": "a", "waitFor": "1h"}, "b"], ["burst"], "virtual"),
    ],
    ids=["it took no gate", "a wait comes first", "its tier is a part of the new one", "or of none"],
)
def test_a_pending_pod_is_replaced_when_an_edit_leaves_room_only_where_we_kept_it_out(
    before, after, expected
):
    cluster = Cluster(node("a-1", 1), node("b-1", 1), node("virtual-1", 9), world.policy(*before))
    cluster.scale(2)
    cluster.run(5)
    assert spread(cluster) == {"a": 1, "pending": 1}
    cluster.put_policy(world.policy(*after))
    cluster.run(60)
    assert spread(cluster) == {"a": 1, expected: 1}


@pytest.mark.parametrize("kind", ["ReplicaSet", "Job"])
def test_a_pod_still_spills_to_a_tier_that_has_gained_nodes_outside_its_affinity(kind):
    taint = {"key": "dear", "effect": "NoSchedule"}
    dear = [node(name, 1) | {"spec": {"taints": [taint]}} for name in ("b-1", "c-1")]
    policy = world.policy({"pool": "a", "max": 5, "waitFor": "60s"}, "x")
    cluster = Cluster(node("a-1", 1), *dear, world.pool("x", {world.POOL_ID: "b"}, taints=[taint]), policy)
    cluster.scale(2, kind=kind)
    cluster.run(5)
    for each in dear:
        cluster.put_node(
            each | {"metadata": each["metadata"] | {"labels": each["metadata"]["labels"] | {"x": "1"}}}
        )
    cluster.put_policy(world.pool("x", {"x": "1"}, taints=[taint]))
    cluster.run(120)
    assert (spread(cluster), cluster.removed) == ({"a": 1, "b": 1}, [])


def test_a_tier_that_cannot_run_the_pod_does_not_make_it_look_outdated():
    cluster = Cluster(node("a-1", 9), node("virtual-1", 9), world.policy("a", "burst"))
    cluster.broken.add("a-1")
    cluster.scale(3, hostNetwork=True)
    cluster.run(600)
    assert (spread(cluster), cluster.removed) == ({"pending": 3}, [])
