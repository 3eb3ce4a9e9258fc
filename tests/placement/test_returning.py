"""When pods return, on a virtual clock."""

import itertools

import pytest

from tests import world
from tests.placement.scenery import node, place_of
from tests.placement.simulator import Cluster


def two_burst_pods():
    cluster = Cluster(node("virtual-1", 100), world.policy("local", "burst", returnAfter="5m"))
    cluster.scale(2)
    cluster.run(1)
    cluster.put_node(node("a-1", 2))
    return cluster


def places(cluster):
    return [place_of(pod.spec.node_name) for pod in cluster.active("web")]


def test_the_wait_is_sat_out_once_and_not_for_each_pod():
    cluster = two_burst_pods()
    cluster.run(299)
    assert cluster.removed == []
    cluster.run(5)
    assert places(cluster) == ["a", "a"]


@pytest.mark.parametrize("is_ready", [True, False], ids=["at rest", "while a pod starts"])
def test_the_wait_starts_again_when_others_take_the_room_for_a_while(is_ready):
    cluster = two_burst_pods()
    cluster.run(10)
    cluster.scale(2, "batch", labels={"app": "batch"})
    cluster.run(1)
    if not is_ready:
        cluster.delete(cluster.active("web")[0])
        cluster.run(tend=False)
    cluster.run(200, tend=is_ready)
    cluster.scale(0, "batch")
    cluster.run(299)
    assert cluster.removed == []
    cluster.run(5)
    assert places(cluster) == ["a", "a"]


def test_each_pause_is_about_twice_the_last_where_the_replacement_keeps_bursting():
    cluster = two_burst_pods()
    cluster.broken.add("a-1")
    times = []
    while len(times) < 7:
        cluster.run(1)
        times += [cluster.now] * (len(cluster.removed) - len(times))
    pauses = [later - earlier for earlier, later in itertools.pairwise(times)]
    growth = [later - earlier for earlier, later in itertools.pairwise(pauses)]
    assert growth == pytest.approx([10, 20, 40, 80, 160], abs=2)
