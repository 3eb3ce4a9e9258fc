"""A hard spread over hosts holds over all the tiers, on the real scheduler."""

import json
from collections import Counter

import pytest

from sandbox.autoscalers import ClusterAutoscaler, Karpenter, NodeGroup
from sandbox.objects import deployment, is_unschedulable, virtual_node, wait_for_spread
from sandbox.waiting import wait_until
from tests.live.support.actions import add_pools
from tests.live.support.builders import MEMBER, job, member, policy
from tests.live.support.growing import placeholders
from tests.live.support.simulating import lands

HOSTS = "spot-1", "on-demand-1", "on-demand-2"


def over_hosts(max_skew=1):
    constraint = {"maxSkew": max_skew, "topologyKey": "kubernetes.io/hostname"}
    counted = {"whenUnsatisfiable": "DoNotSchedule", "labelSelector": {"matchLabels": {"app": "web"}}}
    return {"topologySpreadConstraints": [constraint | counted]}


def by_host(api):
    return Counter(pod["spec"].get("nodeName") for pod in api.list("Pod"))


def add_hosts(cluster, *, holds=32, **spot):
    on_demand = (member("on-demand", number=number, holds=holds) for number in (1, 2))
    cluster.add_nodes(member("spot"), *on_demand)
    add_pools(cluster, "spot", **spot)
    add_pools(cluster, "on-demand")


@pytest.mark.parametrize(
    ("workload", "expected"),
    [
        (deployment("web", 3, **over_hosts()), [1, 1, 1]),
        (job(3, **over_hosts()), [1, 1, 1]),
        (deployment("web", 10, **over_hosts()), [4, 3, 3]),
        (deployment("web", 3, **over_hosts(2)), [2, 1, 0]),
    ],
    ids=["a Deployment", "a Job", "several rounds", "a skew of two"],
)
def test_the_first_tier_gets_as_many_as_the_skew_allows_and_no_host_is_named(
    cluster, api, workload, expected
):
    add_hosts(cluster)
    cluster.apply_policy(policy("spot", "on-demand"))
    record = cluster.record()
    lands(cluster, workload, {"spot": expected[0], "on-demand": sum(expected[1:])})
    counts = by_host(api)
    assert sorted((counts[host] for host in HOSTS), reverse=True) == expected
    affinities = json.dumps([pod["spec"]["affinity"] for pod in api.list("Pod")])
    assert ("hostname" in affinities, "matchFields" in affinities, record.deleted()) == (False, False, [])


def test_a_virtual_node_takes_all_that_the_real_hosts_cannot(cluster, api):
    add_hosts(cluster, holds=1)
    cluster.add_nodes(virtual_node())
    cluster.apply_policy(policy("spot", "on-demand", "burst"))
    lands(cluster, deployment("web", 12, **over_hosts()), {"spot": 2, "on-demand": 2, "virtual": 8})


@pytest.fixture(params=[ClusterAutoscaler, Karpenter])
def start_autoscaler(cluster, request):
    group = NodeGroup("spot-new", labels={MEMBER: "spot"})
    return lambda: cluster.cleanup.enter_context(request.param(cluster.api, [group]))


def test_a_pool_that_grows_gets_a_host_for_each_pod(cluster, api, start_autoscaler):
    add_hosts(cluster, autoscaled=True)
    cluster.apply_policy(policy("spot", "on-demand"))
    autoscaler = start_autoscaler()
    api.create(deployment("web", 3, **over_hosts()))
    wait_for_spread(api, {"spot": 1, "spot-new": 2})
    assert (set(by_host(api).values()), autoscaler.launched) == ({1}, {"spot-new": 2})


def test_one_new_host_takes_several_where_the_others_have_some(cluster, api, start_autoscaler):
    cluster.add_nodes(member("spot", holds=2), member("on-demand", holds=2))
    add_pools(cluster, "spot", autoscaled=True)
    add_pools(cluster, "on-demand")
    api.create(deployment("web", 4, **over_hosts()))
    wait_for_spread(api, {"spot": 2, "on-demand": 2})
    cluster.apply_policy(policy("spot", "on-demand"))
    api.scale("web", 7)
    wait_until(lambda: sum(map(is_unschedulable, placeholders(api))) == 3, "every pod to ask")
    autoscaler = start_autoscaler()
    wait_for_spread(api, {"spot": 2, "on-demand": 2, "spot-new": 3})
    assert autoscaler.launched == {"spot-new": 1}
