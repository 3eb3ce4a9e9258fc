"""A hard topology spread holds over the whole workload, and beats the order of the tiers."""

from collections import Counter

import pytest

from sandbox.autoscalers import ClusterAutoscaler, Karpenter, NodeGroup
from sandbox.objects import deployment, node, spread, virtual_node, wait_for_spread
from sandbox.waiting import wait_until
from tests.live.support.actions import add_pools, apply_quota
from tests.live.support.builders import MEMBER, ZONE, job, member, policy, quota
from tests.live.support.growing import placeholders
from tests.live.support.readers import pods_in, told
from tests.live.support.simulating import lands, places, simulated

ZONES = "a", "b", "c"


def over_zones(**fields):
    constraint = {"maxSkew": 1, "topologyKey": ZONE, "whenUnsatisfiable": "DoNotSchedule"}
    return [constraint | {"labelSelector": {"matchLabels": {"app": "web"}}} | fields]


def spread_deployment(replicas, **fields):
    return deployment("web", replicas, topologySpreadConstraints=over_zones(**fields))


def spread_job(replicas):
    return job(replicas, topologySpreadConstraints=over_zones())


def by_zone(found):
    return Counter(place.rpartition("-")[2] for place in Counter(found).elements())


def local_in_each_zone(holds):
    return [node(f"local-{zone}-1", holds=holds, labels={ZONE: zone}) for zone in ZONES]


each_kind = pytest.mark.parametrize("workload", [spread_deployment, spread_job], ids=["Deployment", "Job"])


@pytest.fixture
def spot_in_one_zone(cluster):
    cluster.add_nodes(member("spot", "a"), *(member("on-demand", zone) for zone in ZONES))
    add_pools(cluster, "spot", "on-demand")


@each_kind
@pytest.mark.usefixtures("spot_in_one_zone")
def test_the_first_tier_serves_its_one_zone_and_the_second_the_others(cluster, workload):
    record = cluster.record()
    cluster.apply_policy(policy("spot", "on-demand"))
    lands(cluster, workload(9), {"spot-a": 3, "on-demand-b": 3, "on-demand-c": 3})
    assert record.deleted() == []


@pytest.mark.parametrize("on_demand_in_a", [32, 2], ids=["with room to spare", "with just enough"])
@pytest.mark.parametrize("has_a_policy", [True, False], ids=["a policy", "no rule"])
def test_the_pods_in_a_pool_whose_quota_is_used_up_count(cluster, api, has_a_policy, on_demand_in_a):
    others = (member("on-demand", zone) for zone in "bc")
    cluster.add_nodes(member("spot", "a"), member("on-demand", "a", holds=on_demand_in_a), *others)
    add_pools(cluster, "spot", "on-demand")
    apply_quota(cluster, quota("spot", "spot", hard={"pods": "3"}))
    if has_a_policy:
        cluster.apply_policy(policy("spot", "on-demand"))
    api.create(spread_deployment(15))
    wait_until(lambda: by_zone(spread(api)) == dict.fromkeys(ZONES, 5), "five pods in each zone")
    assert spread(api).get("spot-a", 0) in ([3] if has_a_policy else range(4))


@pytest.mark.usefixtures("spot_in_one_zone")
def test_spread_within_tier_spreads_each_tier_by_itself(cluster):
    cluster.apply_policy(policy("spot", "on-demand", spreadWithin="Tier"))
    lands(cluster, spread_deployment(9), {"spot-a": 9})


@pytest.mark.usefixtures("spot_in_one_zone")
def test_a_spread_with_min_domains_is_even_and_leaves_no_pod_pending(cluster, api):
    cluster.apply_policy(policy("spot", "on-demand"))
    workload, even = spread_deployment(6, minDomains=3), dict.fromkeys(ZONES, 2)
    assert by_zone(places(simulated(cluster, workload))) == even
    api.create(workload)
    wait_until(lambda: by_zone(spread(api)) == even)


def test_the_pod_in_a_capped_tier_counts_in_the_spread_of_the_others(cluster, api):
    """The largest nodes are in one zone, where the scheduler would like to put every pod."""
    sizes = {"a": 200, "b": 40, "c": 4}
    pools = "on-demand", "spot"
    cluster.add_nodes(*(member(name, zone, holds=sizes[zone]) for name in pools for zone in ZONES))
    add_pools(cluster, *pools)
    cluster.apply_policy(policy({"pool": "on-demand", "max": 1}, "spot"))
    foreseen = places(simulated(cluster, spread_deployment(3)))
    api.create(spread_deployment(3))
    wait_for_spread(api, foreseen)
    assert by_zone(foreseen) == dict.fromkeys(ZONES, 1)
    assert sum(foreseen[f"on-demand-{zone}"] for zone in ZONES) == 1


def test_a_capped_tier_in_one_zone_takes_only_that_zones_share(cluster):
    cluster.add_nodes(member("on-demand", "a"), *(member("spot", zone) for zone in ZONES))
    add_pools(cluster, "on-demand", "spot")
    cluster.apply_policy(policy({"pool": "on-demand", "max": 3}, "spot"))
    lands(cluster, spread_deployment(3), {"on-demand-a": 1, "spot-b": 1, "spot-c": 1})


def test_a_full_zone_holds_the_others_back_until_it_has_room(cluster, api):
    cluster.add_nodes(member("spot", "a"), member("on-demand", "b", holds=1))
    add_pools(cluster, "spot", "on-demand")
    cluster.apply_policy(policy("spot", "on-demand"))
    lands(cluster, spread_job(6), {"spot-a": 2, "on-demand-b": 1, "gated": 3})
    assert "no room where its spread allows" in told(api, pods_in(api, "gated")[0], "NoRoom")
    cluster.add_nodes(member("spot", "b"))
    wait_for_spread(api, {"spot-a": 3, "on-demand-b": 1, "spot-b": 2})


@pytest.mark.parametrize(
    ("labels", "holds", "expected"),
    [
        ({}, 2, {"local-a": 2, "local-b": 2, "local-c": 2}),
        ({ZONE: "cloud"}, 2, {"local-a": 2, "local-b": 2, "local-c": 2}),
        ({ZONE: "cloud"}, 1, {"local-a": 1, "local-b": 1, "local-c": 1, "virtual": 3}),
    ],
    ids=["in no zone", "in a zone of its own", "taking the overflow"],
)
def test_a_virtual_node_holds_nobody_back(cluster, labels, holds, expected):
    cluster.add_nodes(*local_in_each_zone(holds), virtual_node(labels=labels))
    cluster.apply_policy(policy("local", "burst"))
    lands(cluster, spread_deployment(6), expected)


def test_the_zone_of_a_closed_tier_holds_nobody_back(cluster):
    cluster.add_nodes(member("spot", "a"), member("on-demand", "b"), member("reserved", "c"))
    add_pools(cluster, "spot", "on-demand", "reserved")
    cluster.apply_policy(policy("spot", {"pool": "reserved", "max": 0}, "on-demand"))
    lands(cluster, spread_deployment(6), {"spot-a": 3, "on-demand-b": 3})


@pytest.fixture
def groups(cluster):
    """Those of two autoscaled pools that have no nodes yet, one in each zone."""
    add_pools(cluster, "spot", "on-demand", autoscaled=True)
    cluster.apply_policy(policy("spot", "on-demand", zones={"in": ZONES}))
    return [
        NodeGroup(f"{name}-{zone}", labels={MEMBER: name, ZONE: zone}, price=price)
        for name, price in (("spot", 1), ("on-demand", 3))
        for zone in ZONES
    ]


@pytest.mark.parametrize(
    ("stand_in", "workload"),
    [(ClusterAutoscaler, spread_deployment), (Karpenter, spread_job)],
    ids=["cluster-autoscaler and a Deployment", "Karpenter and a Job"],
)
def test_pools_grow_from_zero_in_every_zone_and_spot_where_it_is_in_stock(
    cluster, api, groups, stand_in, workload
):
    autoscaler, record = cluster.cleanup.enter_context(stand_in(api, groups)), cluster.record()
    for zone in "b", "c":
        autoscaler.set_stock(f"spot-{zone}", False)
    api.create(workload(9))
    wait_for_spread(api, {"spot-a": 3, "on-demand-b": 3, "on-demand-c": 3})
    wait_until(lambda: not placeholders(api), "the placeholders to go")
    assert autoscaler.launched == {"spot-a": 1, "on-demand-b": 1, "on-demand-c": 1}
    assert record.deleted() == []


def test_with_spot_in_stock_everywhere_only_spot_grows(cluster, api, groups):
    foreseen = simulated(cluster, spread_deployment(6))
    autoscaler = cluster.cleanup.enter_context(Karpenter(api, groups))
    api.create(spread_deployment(6))
    wait_for_spread(api, {"spot-a": 2, "spot-b": 2, "spot-c": 2})
    assert autoscaler.launched == {"spot-a": 1, "spot-b": 1, "spot-c": 1}
    assert [each["tier"] for each in foreseen] == ["spot"] * 6
    assert list(Counter(each["node"] for each in foreseen).values()) == [2, 2, 2]
