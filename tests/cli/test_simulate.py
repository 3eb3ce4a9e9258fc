import json
from collections import Counter
from pathlib import Path

import pytest

from sandbox import objects
from sandbox.objects import deployment, hybrid_node, local_nodes, node, pod, virtual_node
from sandbox.process import free_port
from tests.cli.builders import HOST, WEB, policy, workload
from tests.world import BURST, HYBRID, REQUIRED, manifest, namespace, pool
from webhook.dryrun.simulation.queue import CROWD
from webhook.model.names import WAIT_FOR

EXAMPLES = Path(__file__).parents[2] / "examples" / "scheduling"
POOLS = [node(f"{name}-{n}", labels={"pool": name}) for name in "abc" for n in range(3)]
UNITS = [{"resource": "ecs", "nodeSelector": {"pool": name}} for name in "abc"]
LOCAL_FIRST = {BURST: "localPrefer"}


def resource_policy(units, **spec):
    spec = {"selector": {"app": "web"}, "units": units} | spec
    return manifest("scheduling.alibabacloud.com/v1alpha1", "ResourcePolicy", "web", spec)


def within(name, item):
    return item | {"metadata": item["metadata"] | {"namespace": name}}


@pytest.fixture
def land(run):
    def land(*manifests, flags=()):
        result = run("simulate", "-f", "-", "-o", "json", *flags, stdin=list(manifests))
        assert result.exit_code in (0, 1), result.stderr
        pods = json.loads(result.stdout)["pods"]
        assert result.exit_code == any(each["node"] is None for each in pods)
        return pods

    return land


def tiers(pods):
    return Counter(each["tier"] for each in pods)


def places(pods):
    return Counter(each["node"] and each["node"].rsplit("-", 1)[0] for each in pods)


def test_json_has_one_entry_for_each_pod(land):
    assert land(*local_nodes(1, holds=1), deployment("web", 2, labels={BURST: "off"})) == [
        {
            "namespace": "default",
            "name": "web-0",
            "workload": "web",
            "node": "local-1",
            "tier": "local",
            "reasons": [],
        },
        {
            "namespace": "default",
            "name": "web-1",
            "workload": "web",
            "node": None,
            "tier": None,
            "reasons": ["1 node: not enough cpu"],
        },
    ]


@pytest.mark.parametrize(
    ("replicas", "expected"),
    [(96, {"a": 96}), (240, {"a": 96, "b": 96, "c": 48}), (290, {"a": 96, "b": 96, "c": 96, None: 2})],
)
def test_pools_fill_in_order_and_no_pod_leaves_them(land, replicas, expected):
    assert (
        places(land(*POOLS, node("other-1"), resource_policy(UNITS), deployment("web", replicas))) == expected
    )


def test_one_to_a_node_fills_the_pools_in_order(land):
    web = deployment("web", 7, affinity={"podAntiAffinity": {REQUIRED: [WEB]}})
    assert places(land(*POOLS, resource_policy(UNITS), web)) == {"a": 3, "b": 3, "c": 1}


@pytest.mark.parametrize("taints", [(), [objects.VIRTUAL_TAINT]])
def test_a_burst_cap_holds_and_the_rest_are_told_why(land, taints):
    spec = {"objectLabels": {"matchLabels": {"app": "web"}}, "strategy": "localPrefer"}
    profile = manifest(
        "scheduling.cci.io/v1", "ScheduleProfile", "web", spec | {"location": {"cci": {"maxNum": 20}}}
    )
    pods = land(*local_nodes(), virtual_node(taints=taints), profile, deployment("web", 130))
    assert tiers(pods) == {"local": 96, "burst": 20, None: 14}
    assert "at their cap (burst: 20)" in pods[-1]["reasons"][0]
    assert "3 nodes: not enough cpu" in pods[-1]["reasons"]


def test_a_hard_spread_stays_local_while_there_is_room(land):
    spread = [{"maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule", **WEB}]
    web = deployment("web", 12, labels=LOCAL_FIRST, topologySpreadConstraints=spread)
    assert Counter(each["node"] for each in land(*local_nodes(), virtual_node(), web)) == {
        f"local-{n}": 4 for n in (1, 2, 3)
    }


@pytest.mark.parametrize("wait", ["2m", "100h"])
@pytest.mark.parametrize("kind", ["ReplicaSet", "Job"])
@pytest.mark.parametrize("last", ["burst", "hybrid"])
def test_a_wait_is_sat_out_and_mentioned(land, wait, kind, last):
    nodes = *local_nodes(1, holds=2), hybrid_node(), virtual_node()
    rule = policy({"pool": "local", "max": 9, "waitFor": wait}, {"pool": last}, {"pool": "burst"})
    pods = land(*nodes, rule, workload(kind, replicas=5, parallelism=5))
    assert tiers(pods) == {"local": 2, last: 3}
    assert [bool(each["reasons"]) for each in pods] == [each["tier"] == last for each in pods]


def test_in_a_crowd_the_shortest_waits_get_the_last_places(land):
    rule = policy({"pool": "local"}, {"pool": "burst", "max": 6})
    waits = [deployment(f"w{n}", 3, pod_annotations={WAIT_FOR: f"{CROWD - n}s"}) for n in range(CROWD // 2)]
    pods = land(*local_nodes(1, holds=0), virtual_node(), rule, *waits)
    assert {each["workload"] for each in pods if each["node"]} == {
        each["metadata"]["name"] for each in waits[-2:]
    }


def test_a_crowd_gets_the_place_that_another_pod_leaves_after_its_wait(land):
    rule = policy({"pool": "local", "max": 1, "waitFor": "1m"}, {"pool": "hybrid", "max": 1})
    crowd = deployment("small", CROWD + 9, nodeSelector={HOST: "local-1"})
    pods = land(*local_nodes(1, holds=2), hybrid_node(holds=99), rule, deployment("large", cpu="2"), crowd)
    assert [(each["workload"], each["tier"]) for each in pods if each["node"]] == [
        ("large", "hybrid"),
        ("small", "local"),
    ]


def test_a_unit_that_waits_for_its_max_never_lets_go(land):
    rule = resource_policy([UNITS[0] | {"max": 100}, UNITS[1]], whenTryNextUnits={"policy": "ExceedMax"})
    pods = land(*POOLS, rule, deployment("web", 103))
    assert places(pods) == {"a": 96, "b": 3, None: 4}
    assert (
        "tier unit-1 keeps its pods waiting" in next(each for each in pods if not each["node"])["reasons"][0]
    )


@pytest.mark.parametrize(("scope", "bursting"), [("Policy", 5), ("Namespace", 8)])
def test_a_cluster_policy_shares_its_cap_as_it_says(land, scope, bursting):
    rule = policy({"pool": "burst", "max": 5}, kind="ClusterPlacementPolicy", countPer=scope)
    pods = land(virtual_node(), rule, *(within(name, deployment("web", 4)) for name in "ab"))
    assert tiers(pods)["burst"] == bursting


def test_a_fence_holds_against_tolerations_a_label_and_a_node_name(land):
    pods = land(
        *local_nodes(1),
        hybrid_node(holds=1),
        virtual_node(),
        namespace({HYBRID: "require"}, "default"),
        deployment("tolerant", 2, tolerations=[{"operator": "Exists"}]),
        pod("bursting", labels={BURST: "enforce"}),
        pod("named", nodeName="local-1"),
        workload("DaemonSet", "agent"),
    )
    assert [each["node"] for each in pods] == ["hybrid-1", None, None, None, "local-1"]
    assert [each["reasons"][0].startswith("denied: ") for each in pods[1:4]] == [False, True, True]


def test_a_node_in_the_files_gets_its_pools_taints(land):
    gpu = pool("gpu", {"pool": "a"}, taints=[{"key": "gpu", "effect": "NoSchedule"}])
    pods = land(POOLS[0], gpu, pod("plain"), pod("member", labels={"podplacer.io/pool": "gpu"}))
    assert [each["reasons"] for each in pods] == [["1 node: untolerated taint gpu:NoSchedule"], []]


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ((), {"virtual": 1, None: 2}),
        (("--ordering", "soft"), {"virtual": 3}),
        (("--mode", "audit"), {None: 3}),
    ],
)
def test_the_installs_settings_count(land, flags, expected):
    assert (
        places(land(virtual_node(), policy({"pool": "burst", "max": 1}), deployment("web", 3), flags=flags))
        == expected
    )


@pytest.mark.parametrize(
    ("item", "names"),
    [
        (workload("Deployment"), ["web-0"]),
        (workload("Deployment", replicas=0), []),
        (workload("ReplicaSet", replicas=2), ["web-0", "web-1"]),
        (workload("StatefulSet", replicas=2, ordinals={"start": 5}), ["web-5", "web-6"]),
        (workload("Job", parallelism=9, completions=2), ["web-0", "web-1"]),
        (workload("Job", suspend=True), []),
        (workload("CronJob", parallelism=2), ["web-0", "web-1"]),
        (workload("DaemonSet"), ["web-local-1", "web-cordoned"]),
        (pod(), ["web"]),
        (pod() | {"status": {"phase": "Succeeded"}}, []),
    ],
)
def test_each_kind_makes_the_pods_that_its_controller_would(land, item, names):
    cordoned = node("cordoned") | {"spec": {"unschedulable": True}}
    assert [each["name"] for each in land(*local_nodes(1), cordoned, virtual_node(), item)] == names


def test_a_dump_of_a_deployment_and_what_it_owns_counts_once(land):
    def owned(item, kind, name):
        owner = {"apiVersion": "apps/v1", "kind": kind, "name": name, "controller": True}
        return item | {"metadata": item["metadata"] | {"ownerReferences": [owner]}}

    replica_set = owned(workload("ReplicaSet", "web-1"), "Deployment", "web")
    pods = land(*local_nodes(1), deployment("web"), replica_set, owned(pod("web-1-x"), "ReplicaSet", "web-1"))
    assert [each["name"] for each in pods] == ["web-0"]


def test_a_daemon_gets_its_room_first_or_names_its_node(land):
    pods = land(node("one", holds=1), node("none", holds=0), deployment("api"), workload("DaemonSet"))
    assert [(each["node"], each["reasons"]) for each in pods] == [
        (None, ["2 nodes: not enough cpu"]),
        ("one", []),
        (None, ["none: not enough cpu"]),
    ]


def test_limit_ranges_and_runtime_classes_add_to_a_request(land):
    limits = manifest(
        "v1", "LimitRange", "all", {"limits": [{"type": "Container", "default": {"cpu": "500m"}}]}
    )
    runtime = manifest("node.k8s.io/v1", "RuntimeClass", "vm") | {"overhead": {"podFixed": {"cpu": "500m"}}}
    web = deployment("web", 9, containers=[{"name": "app"}], runtimeClassName="vm")
    assert places(land(*local_nodes(1, holds=12), limits, runtime, web)) == {"local": 3, None: 6}


@pytest.mark.parametrize(
    ("spec", "reason"),
    [
        ({"nodeName": "gone"}, "its nodeName is gone, and there is no such node"),
        ({"nodeName": "local-1", "cpu": "99"}, "the kubelet of local-1 would refuse it: not enough cpu"),
        ({"schedulingGates": [{"name": "a.io/quota"}]}, "held by the scheduling gate a.io/quota"),
    ],
)
def test_a_pod_that_the_scheduler_never_sees_says_why(land, spec, reason):
    assert land(*local_nodes(1), pod(**spec))[0]["reasons"] == [reason]


def test_what_the_model_cannot_know_is_a_warning(run):
    volumes = [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]
    result = run("simulate", "-f", "-", stdin=[node("a"), pod(volumes=volumes, priorityClassName="vip")])
    assert result.exit_code == 0
    assert 'no PriorityClass "vip"' in result.stderr
    assert 'does not cover its use of the volume claim "data"' in result.stderr


def test_a_missing_pool_is_a_warning_and_its_tier_is_passed_over(run):
    result = run(
        "simulate", "-f", "-", stdin=[node("a"), policy({"pool": "ghost"}, {"pool": "local"}), pod()]
    )
    assert (result.exit_code, result.stderr.count("ghost")) == (0, 1)


def test_people_get_a_table_a_bar_and_grouped_objections(run):
    nodes = *local_nodes(4, holds=1), virtual_node(holds=4)
    result = run(
        "simulate",
        "-f",
        "-",
        stdin=[*nodes, deployment("web", 6, labels=LOCAL_FIRST), pod("[b]\x1b", cpu="9")],
    )
    assert [" ".join(line.split()) for line in result.stdout.splitlines() if line] == [
        "WORKLOAD TIER PODS NODES (ESTIMATE)",
        "Deployment default/web local 4 local-1 and 3 more",
        "burst 2 virtual-1",
        r"Pod default/[b]\x1b no node 1",
        "POOL NODES PODS REQUESTED",
        "local 4 4 ████████████████████ 100% cpu",
        "burst 1 2 ██████████░░░░░░░░░░ 50% cpu",
        r"Pod default/[b]\x1b: 1 without a node",
        "4 nodes: not enough cpu",
        "1 node: untolerated taint virtual-kubelet.io/provider=sandbox:NoSchedule",
        "6 of 7 pods have a node.",
    ]


@pytest.mark.parametrize(
    ("example", "expected"),
    [
        ("contradiction", "alpha beta -"),
        ("control-plane", "worker worker control control worker worker"),
        ("dedicated-node", "dedicated dedicated - shared"),
        ("node-affinity", "north north"),
        ("node-selector", "fast fast -"),
        ("operators", "large small large small large small"),
        ("priority", "only - - only only"),
        ("taints", "plain reluctant - reserved - failing"),
    ],
)
def test_an_example_lands_as_its_comments_say(run, example, expected):
    pods = json.loads(run("simulate", "-f", EXAMPLES / f"{example}.yaml", "-o", "json").stdout)["pods"]
    assert " ".join(each["node"] or "-" for each in pods) == expected


BAD_SELECTOR = {"topologyKey": HOST, "labelSelector": {"matchExpressions": [{"key": "a", "operator": "Is"}]}}


@pytest.mark.parametrize(
    ("manifests", "text"),
    [
        ([pod()], "there are no Nodes in the input"),
        (
            [node("a"), pod(cpu="2 cores")],
            'web: spec.containers[0].resources.requests[cpu]: "2 cores" is not a',
        ),
        ([node("a"), deployment(cpu="-1")], "spec.template.spec.containers[0].resources.requests[cpu]"),
        (
            [
                node("a"),
                workload("CronJob", pod_spec={"affinity": {"podAffinity": {REQUIRED: [BAD_SELECTOR]}}}),
            ],
            f"spec.jobTemplate.spec.template.spec.affinity.podAffinity.{REQUIRED}[0].labelSelector",
        ),
        (
            [node("a") | {"status": {"allocatable": {"pods": 9, "memory": "4GB"}}}],
            "status.allocatable[memory]",
        ),
        ([node("a") | {"status": {}}], "Node a: status.allocatable.pods: is missing"),
        ([node("a"), resource_policy([{"resource": "ecs", "max": -1}])], "spec.units[0].max"),
        ([node("a"), deployment(replicas=2**31)], "spec.replicas: 2,147,483,648 pods take the input past"),
        ([node("a"), deployment("a", 100_000), deployment("b", 50_001)], "the limit of 150,000"),
        ([node("a"), workload("Job", parallelism=-1)], "spec.parallelism: -1 is negative"),
        ([node("a"), deployment(replicas="3")], "spec.replicas: expected int"),
    ],
)
def test_bad_input_gets_one_line_with_its_path(run, manifests, text):
    result = run("simulate", "-f", "-", stdin=manifests)
    assert (result.exit_code, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    assert text in result.stderr


@pytest.mark.parametrize("arguments", [("simulate", "--cluster", "-f", "-"), ("explain", "web")])
def test_a_cluster_that_does_not_answer_gets_one_line(run, tmp_path, monkeypatch, arguments):
    address = f"127.0.0.1:{free_port()}"
    config = {
        "clusters": [{"name": "down", "cluster": {"server": f"https://{address}"}}],
        "users": [{"name": "me", "user": {"token": "none"}}],
        "contexts": [{"name": "down", "context": {"cluster": "down", "user": "me"}}],
        "current-context": "down",
    }
    (tmp_path / "config").write_text(json.dumps(config))
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "config"))
    result = run(*arguments, stdin=[pod()])
    assert (result.exit_code, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    assert address in result.stderr


@pytest.mark.parametrize("kind", ["Deployment", "StatefulSet", "Job", "CronJob"])
@pytest.mark.parametrize(
    ("first", "second", "rows"),
    [
        ({}, {"min": "30%"}, ["local 7", "hybrid (min 30%) 3"]),
        ({}, {"min": 4}, ["local 6", "hybrid (min 4) 4"]),
        ({"max": "25%"}, {}, ["local (max 25%) 2", "hybrid 8"]),
    ],
)
def test_the_table_shows_each_tiers_share_beside_its_pods(run, kind, first, second, rows):
    shares = policy({"pool": "local"} | first, {"pool": "hybrid"} | second)
    ten = workload(kind, **{"parallelism" if "Job" in kind else "replicas": 10})
    result = run("simulate", "-f", "-", stdin=[*local_nodes(1), hybrid_node(), shares, ten])
    table = " ".join(result.stdout.split())
    assert [row for row in rows if f" {row} " in table] == rows, table
