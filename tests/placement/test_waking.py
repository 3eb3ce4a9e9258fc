"""What wakes a waiting pod, and what a failure holds back."""

import pytest

from tests import world
from tests.placement.scenery import autoscaled_pools, node, zone_spread
from tests.placement.simulator import Cluster
from tests.placement.test_decisions import spread
from webhook.placement import reconciler
from webhook.placement.state.queue import WorkQueue

TAINT = {"key": "dear", "effect": "NoSchedule"}


@pytest.mark.parametrize("replicas", range(4, 11))
@pytest.mark.parametrize("kind", ["ReplicaSet", "StatefulSet"])
def test_a_pool_that_refused_once_is_asked_again_under_a_minimum_and_a_spread(kind, replicas):
    on_demand = (node(f"b-{zone}", 9, zone=f"z{zone}") for zone in (1, 2, 3))
    policy = world.policy("a", {"pool": "b", "min": "30%"}, returnAfter="10s")
    cluster = Cluster(*on_demand, *autoscaled_pools("a"), policy)
    cluster.autoscaler.zones = {"a": ["z1", "z2", "z3"]}
    cluster.autoscaler.start()
    cluster.scale(replicas, kind=kind, **zone_spread())
    cluster.run(20)
    cluster.autoscaler.start(a=99)
    cluster.run(250)
    assert (spread(cluster)["b"], cluster.leader.reconciler.lost_wake_ups) == (-(-3 * replicas // 10), 0)


def test_the_periodic_look_makes_good_a_lost_wake_up_and_counts_it(monkeypatch):
    monkeypatch.setattr(WorkQueue, "notify", lambda *_: None)
    cluster = Cluster(node("a-1", 9), world.policy({"pool": "a", "max": 2}))
    for name in "first", "second":
        cluster.scale(2, name)
        cluster.run(5)
    cluster.scale(0, "first")
    cluster.run(280)
    assert spread(cluster) == {"gated": 2}
    cluster.run(20)
    assert (spread(cluster), cluster.leader.reconciler.lost_wake_ups) == ({"a": 2}, 1)


@pytest.mark.parametrize("kind", ["ReplicaSet", "Job"])
def test_the_decisions_grow_in_step_with_pods_that_each_have_their_own_shape_and_wait(monkeypatch, kind):
    decided, decide = [], reconciler.decide_pod
    monkeypatch.setattr(reconciler, "decide_pod", lambda *all: decided.append(1) or decide(*all))

    def decisions(workloads):
        tiers = {"pool": "a", "max": 100_000}, "burst"
        cluster = Cluster(node("a-1", 0), node("virtual-1", 999), world.policy(*tiers))
        for number in range(workloads):
            containers = [{"name": "app", "resources": {"requests": {"cpu": f"{number + 1}m"}}}]
            annotations = {"podplacer.io/wait-for": f"{number + 10}s"}
            cluster.scale(2, f"web{number}", kind, annotations=annotations, containers=containers)
        decided.clear()
        cluster.run(workloads + 20)
        assert spread(cluster) == {"virtual": 2 * workloads}
        return len(decided)

    assert decisions(50) <= 12 * decisions(5)


@pytest.mark.parametrize("changes_leader", [False, True])
def test_a_pools_refusal_is_not_charged_to_the_pool_that_the_pod_spills_to(changes_leader):
    dear = world.pool("b", {world.POOL_ID: "b"}, taints=[TAINT], autoscaled=True)
    # A pod that has every tier open asks for nothing, so one tier stays closed.
    closed = world.pool("c", {world.POOL_ID: "c"})
    cluster = Cluster(*autoscaled_pools("a"), dear, closed, world.policy({"pool": "c", "max": 0}, "a", "b"))
    cluster.scale(1)
    cluster.run(5)
    cluster.autoscaler.say(cluster.active()[0], is_refusal=True)
    cluster.now += 2
    cluster.run(1)
    if changes_leader:
        cluster.fail_over()
    cluster.run(5)
    cache = cluster.leader.cache
    assert [tolerated.key for tolerated in cluster.active()[0].spec.tolerations] == ["dear"]
    # A new leader knows of no refusal, and starts with the first of the pod's open tiers.
    assert [ask.tier.name for ask in cache.reservations.active] == ["a" if changes_leader else "b"]
    assert "b" not in [ask.pool for ask in cache.reservations.ended_asks]


def test_one_tenants_refused_placeholder_changes_nothing_for_another():
    tiers = {"pool": "a", "max": 5}, "b"
    cluster = Cluster(*autoscaled_pools("a", "b"), world.cluster_policy(*tiers))
    cluster.autoscaler.start()
    cluster.bars_placeholders_of = {"bank"}
    cluster.scale(1, "other", "Job", namespace="bank")
    cluster.scale(1)
    for _ in range(120):
        cluster.run(5)
        assert cluster.now < cluster.active("web")[0].metadata.created + 2 or spread(cluster, "web") == {
            "gated": 1
        }
    assert len([move for move in cluster.removed if move.old.metadata.namespace == "shop"]) <= 2
