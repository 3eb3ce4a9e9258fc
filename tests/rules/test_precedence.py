import pytest

from tests.world import (
    BURST,
    HYBRID,
    POOL,
    REQUIRED,
    WEB,
    ZONE,
    World,
    cluster_policy,
    expression,
    namespace,
    pod,
    policy,
    pool,
    profile,
    required,
    resource_policy,
    workload,
)

PROD = WEB | {"env": "prod"}
ECS, ECI = {"resource": "ecs"}, {"resource": "eci"}
BY_EXPRESSION = {"matchLabels": WEB, "matchExpressions": [expression("env", "Exists")]}
CANNOT_BURST = {
    "hostNetwork": {"hostNetwork": True},
    "privileged": {"initContainers": [{"name": "init", "securityContext": {"privileged": True}}]},
    "resource": {"resourceClaims": [{"name": "gpu"}]},
    "hostPath": {"volumes": [{"name": "logs", "hostPath": {"path": "/var/log"}}]},
}


@pytest.mark.parametrize(
    ("policies", "winner"),
    [
        ([profile(name="a"), profile(name="b", labels=PROD)], "ScheduleProfile/b"),
        ([profile(name="a"), policy("local", name="b", selector=BY_EXPRESSION)], "PlacementPolicy/b"),
        ([profile(name="p10"), profile(name="p9")], "ScheduleProfile/p10"),
        ([profile(name="a"), policy("local", name="b")], "ScheduleProfile/a"),
        ([profile(), resource_policy(ECS), policy("local")], "PlacementPolicy/p"),
        ([profile(name="a", labels={}), profile(name="b")], "ScheduleProfile/b"),
        ([profile(labels={})], "ScheduleProfile/p"),
        ([profile(labels={}), cluster_policy("local", selector={"matchLabels": PROD})], "ScheduleProfile/p"),
        ([profile(labels={"app": "other"}), cluster_policy("local")], "ClusterPlacementPolicy/p"),
        ([profile(labels=PROD | {"more": "labels"})], None),
    ],
)
def test_one_policy_wins_by_labels_then_name_then_kind(policies, winner):
    for order in (policies, reversed(policies)):
        assert World(*order).mutate(pod(PROD)).source == winner


def test_each_policy_that_lost_has_a_reason():
    world = World(profile(name="a"), profile(name="b", labels=PROD), profile(name="c", labels=PROD))
    reasons = dict(world.admission(pod(PROD)).choice.passed_over)
    assert reasons.keys() == {"ScheduleProfile/a", "ScheduleProfile/c"}
    assert "more selector labels" in reasons["ScheduleProfile/a"]
    assert "name" in reasons["ScheduleProfile/c"]


def test_a_policy_stays_in_its_namespace():
    assert World(profile()).mutate(pod(namespace="other")).patch == []


def test_a_policy_matches_the_pods_labels_and_not_its_owners():
    owner = workload("StatefulSet", PROD)
    assert World(profile(labels=PROD), owner).mutate(pod(owner=owner)).patch == []


@pytest.mark.parametrize(("team", "winner"), [("ml", "ClusterPlacementPolicy/p"), ("web", None)])
def test_a_cluster_policy_picks_namespaces_by_their_labels(team, winner):
    budget = cluster_policy("burst", namespaceSelector={"matchLabels": {"team": "ml"}})
    assert World(budget, namespace({"team": team})).mutate(pod()).source == winner


@pytest.mark.parametrize(
    ("label", "open_now"),
    [
        ({BURST: "enforce"}, "v"),
        ({BURST: "auto"}, "a b c v"),
        ({BURST: "localPrefer"}, "a b c"),
        ({HYBRID: "require"}, "h1 h2"),
        ({POOL: "np-1"}, "h1"),
    ],
)
def test_a_label_replaces_the_policys_tiers_and_caps(label, open_now):
    answer = World(profile(location={"local": {"maxNum": 1}})).mutate(pod(WEB | label))
    assert (answer.open, answer.gated, answer.source) == (open_now, False, f"label/{next(iter(label))}")


@pytest.mark.parametrize("voided", [profile("enforce"), profile(location={"local": {"maxNum": 1}})])
def test_off_voids_a_schedule_profile(voided):
    answer = World(voided).mutate(pod(WEB | {BURST: "off"}))
    assert (answer.open, answer.gated, answer.source) == ("a b c", False, f"label/{BURST}")


@pytest.mark.parametrize(
    "kept", [policy({"pool": "local", "max": 3}, "burst"), resource_policy(ECS | {"max": 3}, ECI)]
)
def test_off_strikes_only_the_burst_tiers_of_other_kinds(kept):
    off = pod(WEB | {BURST: "off"})
    assert World(kept).tiers(off, "cap") == [3]
    assert World(kept).mutate(off).source == f"{kept['kind']}/p"


def test_off_beats_a_policy_that_has_only_burst_tiers():
    assert World(policy("burst")).mutate(pod(WEB | {BURST: "off"})).open == "a b c"


def test_allow_only_adds_to_a_policy():
    answer = World(profile()).mutate(pod(WEB | {HYBRID: "allow"}))
    assert (answer.open, answer.source) == ("a b c h1 h2", "ScheduleProfile/p")


@pytest.mark.parametrize("value", ["auto", "localPrefer", "off"])
def test_a_policys_affinity_rules_hold_under_any_label(value):
    rules = policy("hybrid", "local", zones={"in": ["z1"]}, workloads=[{"apart": WEB}])
    answer = World(rules).mutate(pod(WEB | {BURST: value}))
    assert answer.open == "a"
    assert answer.spec["affinity"]["podAntiAffinity"][REQUIRED][0]["labelSelector"] == {"matchLabels": WEB}


@pytest.mark.parametrize(
    "unplaced",
    [
        {"owner": workload("DaemonSet")},
        {"annotations": {"kubernetes.io/config.mirror": "1"}},
        {"nodeName": "a"},
        {"namespace": "kube-system"},
        {"namespace": "podplacer-system"},
    ],
)
@pytest.mark.parametrize("labels", [WEB, {BURST: "enforce"}])
def test_pods_that_are_not_ours_to_place_are_not_mutated(unplaced, labels):
    capped = cluster_policy({"pool": "local", "max": 1}, "burst")
    assert World(capped).mutate(pod(labels, **unplaced)).outcome == "allowed"


@pytest.mark.parametrize("feature", CANNOT_BURST)
@pytest.mark.parametrize("value", ["auto", "localPrefer"])
def test_a_pod_that_a_pool_cannot_run_loses_that_tier_with_a_warning(feature, value):
    answer = World().mutate(pod({BURST: value}, **CANNOT_BURST[feature]))
    assert (answer.selected, answer.gated) == ("a b c h1 h2", False)
    assert feature in answer.warned


def test_the_hosts_time_zone_can_be_mounted_on_a_virtual_node():
    volumes = [{"name": "tz", "hostPath": {"path": "/etc/localtime"}}]
    assert World().mutate(pod({BURST: "enforce"}, volumes=volumes)).open == "v"


def test_a_placement_pool_says_what_it_cannot_run():
    world = World(pool("edge", {ZONE: "z1"}, cannotRun=["volumeClaims"]), policy("edge", "hybrid"))
    claim = {"name": "data", "persistentVolumeClaim": {"claimName": "data"}}
    assert world.mutate(pod(volumes=[claim])).open == "h1 h2"


@pytest.mark.parametrize(
    ("name", "spec", "refused"),
    [
        ("burst", {}, "hostNetwork privileged resource hostPath"),
        ("burst", {"cannotRun": ["volumeClaims"]}, "hostNetwork privileged resource hostPath claim"),
        ("burst", {"cannotRun": ["hostPath"]}, "hostNetwork privileged resource hostPath"),
        ("burst", {"canRun": ["hostPath"]}, "hostNetwork privileged resource"),
        (
            "burst",
            {"canRun": ["hostNetwork", "privileged"], "cannotRun": ["volumeClaims"]},
            "resource hostPath claim",
        ),
        ("serverless", {"cannotRun": ["volumeClaims"]}, "claim"),
    ],
)
def test_only_a_pool_named_burst_starts_from_the_built_in_checks(name, spec, refused):
    world = World(pool(name, {"type": "virtual-kubelet"}, **spec), policy(name))
    claim = {"name": "data", "persistentVolumeClaim": {"claimName": "data"}}
    uses = CANNOT_BURST | {"claim": {"volumes": [claim]}}
    assert [feature for feature, use in uses.items() if world.mutate(pod(**use)).denial] == refused.split()


NOT_VIRTUAL = required({"matchExpressions": [expression("type", "NotIn", "virtual-kubelet")]})
IMPOSSIBLE = [
    ([], pod({BURST: "enforce"}, hostNetwork=True), ["enforce", "hostNetwork"]),
    ([profile("enforce")], pod(hostNetwork=True), ["ScheduleProfile", "hostNetwork"]),
    ([], pod({BURST: "enforce"}, nodeSelector={"type": "metal"}), ["enforce", "type=metal"]),
    ([], pod({BURST: "enforce"}, affinity=NOT_VIRTUAL), ["enforce", "NotIn"]),
    ([], pod({BURST: "off"}, nodeSelector={"type": "virtual-kubelet"}), ["off", "type=virtual-kubelet"]),
    ([policy(zones={"in": ["z1"]})], pod(nodeSelector={ZONE: "z2"}), ["PlacementPolicy", "z1", "z2"]),
    (
        [resource_policy(*(ECS | {"nodeSelector": {ZONE: zone}} for zone in ("z1", "z2")))],
        pod(nodeSelector={ZONE: "z3"}),
        ["ResourcePolicy", "z3"],
    ),
]


@pytest.mark.parametrize(("policies", "impossible", "named"), IMPOSSIBLE)
def test_what_can_never_be_scheduled_is_denied_naming_both_sides(policies, impossible, named):
    world = World(*policies)
    applied = [
        workload(kind, template=impossible) for kind in ("Deployment", "StatefulSet", "Job", "CronJob")
    ]
    for answer in (world.mutate(impossible), *map(world.validate, applied)):
        assert [word for word in named if word not in answer.denial] == []


def test_a_pod_is_not_denied_for_nodes_that_may_yet_come():
    assert World(nodes=[]).mutate(pod({BURST: "enforce"}, nodeSelector={"gpu": "yes"})).outcome == "patched"


def test_an_update_that_leaves_labels_and_template_alone_is_never_denied():
    old = workload("Deployment", {BURST: "enforce"}, pod(hostNetwork=True))
    assert not World().validate(old | {"spec": old["spec"] | {"replicas": 0}}, old).denial
    assert World().validate(old, workload("Deployment", {}, pod(hostNetwork=True))).denial
    assert World().validate(old, workload("Deployment", {BURST: "enforce"})).denial


def test_a_disabled_kind_leaves_the_pod_to_the_next_policy():
    world = World(profile(name="a"), policy("hybrid", name="b"), disabled=frozenset({"ScheduleProfile"}))
    assert world.mutate(pod()).source == "PlacementPolicy/b"
    assert not world.validate(profile("wrong")).denial
