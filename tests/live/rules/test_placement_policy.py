"""PlacementPolicies and ClusterPlacementPolicies."""

import pytest

from sandbox.objects import (
    deployment,
    hybrid_node,
    local_nodes,
    node,
    pod,
    spread,
    virtual_node,
    wait_for_spread,
)
from sandbox.waiting import wait_until
from sandbox.watch import PodRecorder
from tests.live.support.actions import fills_only
from tests.live.support.builders import BURST, HYBRID, mixed_nodes, policy, pool
from tests.live.support.readers import (
    by_node,
    columns,
    on,
    placed_by,
    readiness,
    refusal,
    wait_for_event,
    wait_for_nodes,
    wait_until_settled,
)

ZONE = "topology.kubernetes.io/zone"


def three_zones(holds=2):
    return [node(name, holds=holds, labels={ZONE: f"zone-{name}"}) for name in "abc"]


def cluster_policy(*tiers, **spec):
    return policy(*tiers, kind="ClusterPlacementPolicy", **spec)


@pytest.mark.parametrize(
    ("rules", "nodes"),
    [
        ({"nodes": {"in": ["a"], "notIn": ["b"]}}, "ac"),
        ({"nodes": {"in": ["a", "b"]}}, "ab"),
        ({"nodes": {"notIn": ["a", "b"]}}, "c"),
        ({"zones": {"in": ["zone-a"], "notIn": ["zone-b"]}}, "ac"),
        ({"zones": {"in": ["zone-a", "zone-b"]}, "nodes": {"notIn": ["a"]}}, "b"),
        ({"nodeSelector": {ZONE: "zone-c"}}, "c"),
    ],
)
def test_the_simple_rules_allow_exactly_their_nodes(cluster, api, rules, nodes):
    cluster.add_nodes(*three_zones())
    warnings = cluster.apply_policy(policy(**rules)).warnings
    assert any("notIn" in each for each in warnings) == any(len(each) == 2 for each in rules.values())
    fills_only(api, deployment("web", 5), *nodes)


def test_the_simple_rules_hold_in_every_tier(cluster, api):
    cluster.add_nodes(*mixed_nodes())
    cluster.apply_policy(policy("hybrid", "local", "burst", nodes={"in": ["local-1"], "notIn": ["hybrid-1"]}))
    fills_only(api, deployment("web", 7), "hybrid-2", "local-1", "virtual-1")


def test_near_puts_pods_on_the_other_workloads_node_and_nowhere_else(cluster, api):
    cluster.add_nodes(*three_zones(holds=3))
    api.create(pod("cache", nodeName="b"))
    cluster.apply_policy(policy(workloads=[{"near": {"app": "cache"}}]))
    api.create(deployment("web", 3))
    wait_for_nodes(api, {"b": 2, "unschedulable": 1}, "app=web")


@pytest.mark.parametrize(
    ("weight", "left_over"), [({}, 1), ({"weight": 50}, 0)], ids=["a rule", "a preference"]
)
def test_apart_gives_each_pod_a_node_of_its_own(cluster, api, weight, left_over):
    cluster.add_nodes(*three_zones(holds=8))
    cluster.apply_policy(policy(workloads=[{"apart": {"app": "web"}, **weight}]))
    api.create(deployment("web", 4))
    found = wait_until(lambda: sum((now := by_node(api)).values()) == 4 and "undecided" not in now and now)
    assert found.pop("unschedulable", 0) == left_over
    assert found.keys() == set("abc")


def test_apart_sends_a_pod_to_the_next_tier_though_the_first_has_room(cluster, api):
    cluster.add_nodes(*local_nodes(1), hybrid_node(), hybrid_node("hybrid-2"), virtual_node())
    record = cluster.record()
    cluster.apply_policy(policy("hybrid", "local", "burst", workloads=[{"apart": {"app": "web"}}]))
    api.create(deployment("web", 3))
    wait_for_nodes(api, {"hybrid-1": 1, "hybrid-2": 1, "local-1": 1})
    assert record.deleted() == []


def test_tiers_fill_in_order_and_empty_in_reverse(cluster, api):
    cluster.add_nodes(*local_nodes(2, holds=3), hybrid_node(holds=4), virtual_node())
    cluster.apply_policy(policy("local", "hybrid", "burst"))
    api.create(deployment("web", 0))
    stages = [{"local": 6}, {"local": 6, "hybrid": 4}, {"local": 6, "hybrid": 4, "virtual": 3}]
    for expected in (*stages, *reversed(stages[:-1])):
        api.scale("web", sum(expected.values()))
        wait_for_spread(api, expected)
        wait_until_settled(api)


def test_the_plain_pod_fields_reach_the_pod(cluster, api):
    taint = {"key": "dedicated", "value": "web", "effect": "NoSchedule"}
    cluster.add_nodes(*(node(name, labels={ZONE: name}, taints=[taint]) for name in "abc"))
    even = {
        "maxSkew": 1,
        "topologyKey": ZONE,
        "whenUnsatisfiable": "DoNotSchedule",
        "labelSelector": {"matchLabels": {"app": "web"}},
    }
    terms = [{"matchExpressions": [{"key": ZONE, "operator": "NotIn", "values": ["c"]}]}]
    affinity = {
        "nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}
    }
    cluster.apply_policy(policy(tolerations=[taint], topologySpreadConstraints=[even], affinity=affinity))
    api.create(deployment("web", 6))
    wait_for_nodes(api, {"a": 3, "b": 3})
    assert all(each["spec"]["topologySpreadConstraints"] == [even] for each in api.list("Pod"))


def test_a_label_replaces_the_tiers_and_leaves_the_rules(cluster, api):
    cluster.add_nodes(*mixed_nodes())
    cluster.apply_policy(policy("local", "burst", nodes={"notIn": ["hybrid-1"]}))
    fills_only(api, deployment("web", 3, labels={HYBRID: "require"}), "hybrid-2")


def test_a_pod_loses_the_tier_that_cannot_run_it(cluster, api):
    cluster.add_nodes(node("sealed-1", labels={"sealed": "yes"}), *local_nodes(1))
    api.create(pool("sealed", {"sealed": "yes"}, cannotRun=["hostPath"]))
    cluster.apply_policy(policy("sealed", "local"))
    logs = [{"name": "logs", "hostPath": {"path": "/var/log"}}]
    cluster.wait_until_admitted(pod(volumes=logs), lambda answer: "hostPath" in " ".join(answer.warnings))
    api.create(pod("with", labels={"app": "web", "logs": "yes"}, volumes=logs))
    api.create(pod("without", labels={"app": "web"}))
    wait_for_nodes(api, {"local-1": 1}, "logs")
    wait_for_nodes(api, {"sealed-1": 1}, "!logs")


@pytest.mark.parametrize(("count_per", "most"), [("Policy", 5), ("Namespace", 10)])
def test_a_cluster_policys_cap_holds_across_namespaces_at_its_peak(cluster, api, count_per, most):
    cluster.add_nodes(*local_nodes(1, holds=2), virtual_node())
    teams = [cluster.new_namespace({"budget": "shared"}) for _ in range(2)]
    everywhere = api.within("*")
    record = cluster.cleanup.enter_context(PodRecorder(everywhere))
    selector = {"matchLabels": {"budget": "shared"}}
    api.create(
        cluster_policy("local", {"pool": "burst", "max": 5}, namespaceSelector=selector, countPer=count_per)
    )
    wait_until(lambda: all(placed_by(team.create(pod(), dry_run=True)) for team in teams))
    assert placed_by(api.create(pod(), dry_run=True)) is None
    for team in teams:
        team.create(deployment("web", 12))
    full = {"local": 2, "virtual": most, "pending": 22 - most}
    wait_for_spread(everywhere, full)

    gone = next(filter(on("virtual"), everywhere.list("Pod")))["metadata"]
    api.within(gone["namespace"]).delete("Pod", gone["name"])
    wait_for_spread(everywhere, full)
    wait_until(lambda: api.get("ClusterPlacementPolicy", "web").get("status", {}).get("waiting") == 22 - most)
    assert record.peak(on("virtual")) == most


def test_a_namespaces_own_policy_beats_a_narrower_cluster_policy(cluster):
    labels = {"app": "web", "env": "prod"}
    cluster.apply_policy(cluster_policy("burst", selector={"matchLabels": labels}), labels)
    cluster.apply_policy(policy("local", selector={}), labels)
    assert placed_by(cluster.new_namespace().create(pod(labels=labels))) == "ClusterPlacementPolicy/web"


def test_counting_per_revision_keeps_a_rollout_local(cluster, api):
    cluster.add_nodes(*local_nodes(2, holds=20), virtual_node())
    record = cluster.record()
    cluster.apply_policy(policy({"pool": "local", "max": 20}, "burst", countPer="Revision"))
    api.create(deployment("web", 20))
    wait_for_spread(api, {"local": 20})
    api.patch("Deployment", "web", {"spec": {"template": {"metadata": {"labels": {"version": "2"}}}}})
    wait_for_spread(api, {}, "!version")
    wait_for_spread(api, {"local": 20})
    assert record.peak(on("virtual")) == 0
    api.scale("web", 21)
    wait_for_spread(api, {"local": 20, "virtual": 1})


def test_counting_per_workload_gives_each_its_own_cap(cluster, api):
    cluster.add_nodes(*local_nodes(1), virtual_node())
    cluster.apply_policy(policy({"pool": "local", "max": 2}, "burst", selector={}, countPer="Workload"))
    for name in "web", "api":
        api.create(deployment(name, 3))
    for name in "web", "api":
        wait_for_spread(api, {"local": 2, "virtual": 1}, f"app={name}")


def test_a_pod_waits_in_its_tier_and_takes_the_node_that_comes(cluster, api):
    cluster.add_nodes(*local_nodes(1, holds=1), hybrid_node(), virtual_node())
    cluster.apply_policy(policy({"pool": "local", "waitFor": "10m"}, "hybrid", "burst"))
    api.create(deployment("web", 2))
    wait_for_nodes(api, {"local-1": 1, "unschedulable": 1})
    wait_until(lambda: api.get("PlacementPolicy", "web").get("status", {}).get("waiting") == 1)
    cluster.add_nodes(node("local-2"))
    wait_for_spread(api, {"local": 2})


def test_a_missing_pool_is_a_tier_with_no_nodes_until_it_appears(cluster, api):
    cluster.add_nodes(node("spot-1", labels={"spot": "yes"}), virtual_node())
    assert "spot" in " ".join(cluster.apply_policy(policy("spot", "burst")).warnings)
    ready = wait_until(lambda: readiness(api, "PlacementPolicy", "web"))
    assert (ready["status"], "spot" in ready["message"]) == ("False", True)
    api.create(deployment("web", 2))
    wait_for_spread(api, {"virtual": 2})

    api.create(pool("spot", {"spot": "yes"}))
    wait_until(lambda: readiness(api, "PlacementPolicy", "web")["status"] == "True")
    wait_until(lambda: not api.create(policy("spot", name="probe"), dry_run=True).warnings)
    api.scale("web", 4)
    wait_for_spread(api, {"virtual": 2, "spot": 2})

    api.delete("PlacementPool", "spot")
    wait_until(lambda: readiness(api, "PlacementPolicy", "web")["status"] == "False")


def test_pods_whose_only_pool_is_missing_wait_for_it(cluster, api):
    cluster.add_nodes(node("spot-1", labels={"spot": "yes"}), *local_nodes(1))
    cluster.apply_policy(policy("spot"))
    api.create(deployment("web", 2))
    assert "spot" in wait_for_event(api, "PoolMissing")["message"]
    assert spread(api).keys() == {"gated"}
    api.create(pool("spot", {"spot": "yes"}))
    wait_for_spread(api, {"spot": 2})


def test_the_status_and_kubectl_get_show_each_tiers_use_and_the_pods_waiting(cluster, api):
    cluster.add_nodes(*local_nodes(1), virtual_node())
    cluster.apply_policy(policy({"pool": "local", "max": 2}, {"pool": "burst", "max": 1}))
    api.create(deployment("web", 5))
    wait_for_spread(api, {"local": 2, "virtual": 1, "gated": 2})
    expected = {"READY": "True", "USAGE": "local 2/2, burst 1/1", "WAITING": "2"}
    wait_until(lambda: expected.items() <= columns(cluster, "placementpolicy", "web").items())

    api.scale("web", 0)
    idle = [{"name": "local", "used": 0, "max": 2}, {"name": "burst", "used": 0, "max": 1}]
    wait_until(
        lambda: {"tiers": idle, "waiting": 0}.items() <= api.get("PlacementPolicy", "web")["status"].items()
    )


@pytest.mark.parametrize(
    ("rules", "words"),
    [
        ({"workloads": [{"near": {"app": "db"}}, {"apart": {"app": "db"}}]}, ["near", "apart"]),
        ({"zones": {"in": ["z1"]}, "nodeSelector": {ZONE: "z2"}}, ["zones", "nodeSelector"]),
        ({"tiers": [{"pool": "burst"}], "nodeSelector": {"type": "metal"}}, ["burst", "type=metal"]),
    ],
)
def test_rules_that_contradict_each_other_are_denied_naming_both(api, rules, words):
    message = refusal(api.create, policy(**rules))
    assert [word for word in words if word not in message] == [], message


def test_a_workload_that_contradicts_its_policy_is_denied_naming_both(cluster, api):
    cluster.apply_policy(policy(zones={"in": ["z1"]}))
    message = refusal(api.create, deployment(nodeSelector={ZONE: "z2"}))
    assert [
        word
        for word in (f"PlacementPolicy {api.namespace}/web", "z1", "nodeSelector", "z2")
        if word not in message
    ] == [], message


def test_a_tier_that_an_earlier_one_covers_gets_a_warning(api):
    assert "tier 2 (local) never gets a pod" in " ".join(api.create(policy("local", "local")).warnings)


def test_off_strikes_the_burst_tier(cluster, api):
    cluster.add_nodes(*mixed_nodes())
    cluster.apply_policy(policy("burst", "hybrid"))
    fills_only(api, deployment("web", 5, labels={BURST: "off"}), "hybrid-1", "hybrid-2")
