"""A cap that is never reached changes nothing about preemption."""

import pytest

from sandbox.objects import deployment, local_nodes, pod, spread, virtual_node, wait_for_spread
from sandbox.waiting import wait_until
from tests.live.support.actions import add_pools
from tests.live.support.builders import job, member, policy, pool_nodes, resource_policy, unit
from tests.live.support.readers import refusal
from tests.live.support.simulating import lands

HEADROOM = {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": "headroom"}}


@pytest.fixture
def fill(cluster, api):
    """Fills a node that holds two pods with pods of priority -1."""
    api.create(HEADROOM | {"value": -1})
    cluster.cleanup.callback(api.delete, "PriorityClass", "headroom")
    wait_until(lambda: not refusal(api.create, pod(priorityClassName="headroom"), dry_run=True))

    def fill(node_name):
        for name in "one", "two":
            api.create(
                pod(name, labels={"app": "headroom"}, priorityClassName="headroom", nodeName=node_name)
            )

    return fill


@pytest.mark.parametrize(
    ("cap", "workload", "expected"),
    [
        ({}, deployment("web", 2), {"local": 2}),
        ({"max": 10}, deployment("web", 2), {"local": 2}),
        ({"max": 10}, job(3), {"local": 2, "virtual": 1}),
        ({"max": 1}, deployment("web", 2), {"local": 1, "virtual": 1}),
    ],
    ids=["no cap", "a cap that is not reached", "a Job that overflows", "a cap that is reached"],
)
def test_a_pod_preempts_in_the_first_tier_before_it_bursts(cluster, api, fill, cap, workload, expected):
    cluster.add_nodes(*local_nodes(1, holds=2), virtual_node())
    fill("local-1")
    cluster.apply_policy(policy({"pool": "local", **cap}, "burst"))
    lands(cluster, workload, expected)
    assert sum(spread(api, "app=headroom").values()) == 2 - expected["local"]


def test_where_the_plan_would_not_spill_free_room_in_a_later_tier_comes_first(cluster, api, fill):
    cluster.add_nodes(member("a", holds=2), member("b"))
    fill("a-1")
    add_pools(cluster, "a", "b")
    cluster.apply_policy(policy({"pool": "a", "max": 10}, "b"))
    lands(cluster, deployment("web", 2), {"b": 2})
    wait_for_spread(api, {"a": 2}, "app=headroom")


def test_under_before_next_unit_a_pod_preempts_before_it_takes_free_room_in_the_next(cluster, api, fill):
    cluster.add_nodes(*pool_nodes("a", 1, holds=2), *pool_nodes("b", 1))
    fill("a-1")
    cluster.apply_policy(resource_policy(unit("a"), unit("b"), preemptPolicy="BeforeNextUnit"))
    lands(cluster, deployment("web", 3), {"a": 2, "b": 1})
    assert spread(api, "app=headroom") == {}
