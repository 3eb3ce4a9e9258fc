"""Every removal of a pod: what is reserved for it, what holds it back, and how it is tried again."""

from itertools import pairwise

import pytest

from tests import world
from tests.placement.scenery import node
from tests.placement.simulator import STREAMS, Cluster
from tests.placement.test_decisions import spread, told


def away_from_home(*more, replicas=2, **spec):
    """The pods run on b, and a has just come."""
    cluster = Cluster(node("b-1", 9), world.policy("a", "b", returnAfter="5s"), *more)
    cluster.scale(replicas, **spec)
    cluster.run(1)
    cluster.put_node(node("a-1", 9))
    return cluster


def next_write(cluster, within=3600):
    """Runs the controller alone, until it has sent a write. Returns when that was, or None."""
    end = cluster.now + within
    while not cluster.in_flight:
        cluster.leader.hear(*STREAMS * cluster.leader.backlog)
        cluster.leader.act()
        if not (cluster.in_flight or cluster.leader.backlog):
            if cluster.leader.reconciler.next_at > end:
                return None
            cluster.now = max(cluster.now, cluster.leader.reconciler.next_at)
    return cluster.now


@pytest.mark.parametrize("stops_in", [3, 200])
def test_an_evicted_pods_place_under_a_quota_is_kept_until_its_replacement_is_released(stops_in):
    everywhere = world.pool("all", {world.ZONE: "z1"}), world.quota("all", hard={"pods": 2})
    cluster = away_from_home(*everywhere, terminationGracePeriodSeconds=stops_in)
    cluster.scale(1, "batch", "Job")
    cluster.run(4)
    assert (told(cluster, "AtCap"), told(cluster, "CannotRun")) == (
        [cluster.active("batch")[0].metadata.uid],
        [],
    )
    cluster.run(1 + stops_in, tend=False)
    assert spread(cluster, "web") == {"b": 1, "gated": 1}
    cluster.run(1)
    assert (spread(cluster, "web"), spread(cluster, "batch")) == ({"a": 1, "b": 1}, {"gated": 1})


def test_a_pod_that_is_stuck_terminating_holds_no_return_back():
    cluster = away_from_home(replicas=3)
    stuck, tend = cluster.active()[0], cluster.tend
    cluster.tend = lambda pod: pod.metadata.uid == stuck.metadata.uid or tend(pod)
    cluster.delete(stuck)
    cluster.run(50)
    assert cluster.removed == []
    cluster.run(50)
    assert (spread(cluster), len(cluster.on_node("b-1"))) == ({"a": 3}, 1)


@pytest.mark.parametrize("fault", ["webhook_is_up", "workloads_are_available"])
def test_an_eviction_that_got_no_answer_is_checked_again_before_its_next_try(fault):
    cluster = away_from_home()
    next_write(cluster)
    cluster.land(fate="lost")
    setattr(cluster, fault, False)
    assert next_write(cluster, within=600) is None


def test_an_eviction_that_a_budget_blocks_is_tried_ever_more_rarely():
    cluster, tries = away_from_home(), []
    for _ in range(9):
        tries.append(next_write(cluster))
        cluster.land(fate="refused")
    assert [round(later - earlier) for earlier, later in pairwise(tries)] == [
        5,
        10,
        20,
        40,
        80,
        160,
        300,
        300,
    ]


@pytest.mark.parametrize("fate", ["refused", "lost"])
def test_no_try_comes_before_the_time_that_the_api_server_names(fate):
    cluster = away_from_home()
    first = next_write(cluster)
    cluster.land(fate=fate, retry_after=42)
    assert round(next_write(cluster) - first) == 42


def test_no_pending_pod_is_deleted_while_the_webhook_would_miss_its_replacement():
    cluster = Cluster(node("b-1", 9), world.policy({"pool": "a", "waitFor": "5s"}, "b"))
    cluster.scale(1)
    cluster.run(1)
    cluster.webhook_is_up = False
    cluster.run(600)
    assert (cluster.removed, bool(told(cluster, "WriteRefused"))) == ([], True)
    cluster.webhook_is_up = True
    cluster.run(61)
    assert spread(cluster) == {"b": 1}
