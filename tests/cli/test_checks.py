"""A check of manifests accounts for all that decides placement, or says what it left out."""

import json

import pytest

from sandbox import objects
from sandbox.objects import custom, deployment, local_nodes, node, virtual_node
from sandbox.process import free_port
from tests.live.support.builders import policy, pool
from tests.world import BURST, POOL

NODES = [*local_nodes(1), virtual_node()]
TEMPLATE = deployment()["spec"]["template"]
GPU = "example.com/gpu"
UNREACHABLE = "node.kubernetes.io/unreachable"


def rollout(**options):
    return deployment(**options) | {"apiVersion": "argoproj.io/v1alpha1", "kind": "Rollout"}


def in_namespace(name, manifest):
    return manifest | {"metadata": manifest["metadata"] | {"namespace": name}}


def runtime_class(**selector):
    return custom("node.k8s.io/v1", "RuntimeClass", "sandbox", {}) | {
        "scheduling": {"nodeSelector": selector}
    }


def autoscaler(kind="Deployment", name="web", **spec):
    spec = {"scaleTargetRef": {"kind": kind, "name": name}} | spec
    return custom("autoscaling/v2", "HorizontalPodAutoscaler", "web", spec)


def with_a_gpu(**spec):
    return deployment(containers=[{"name": "app", "resources": {"limits": {GPU: 1}}}], **spec)


@pytest.fixture(params=["preview", "simulate"])
def check(run, request):
    return lambda *manifests, flags="": run(
        request.param, "-f", "-", *flags.split(), stdin=[*NODES, *manifests]
    )


@pytest.fixture
def land(run):
    return lambda *manifests: json.loads(
        run("simulate", "-f", "-", "-o", "json", stdin=[*NODES, *manifests]).stdout
    )["pods"]


@pytest.mark.parametrize("where", ["labels", "pod_labels"])
def test_a_custom_kind_with_a_pod_template_is_judged(check, where):
    result = check(rollout(replicas=50, hostNetwork=True, **{where: {BURST: "enforce"}}))
    assert result.exit_code == 1
    assert "cannot run hostNetwork" in result.stdout
    assert ("ownerKinds" in result.output) == (where == "labels")


def test_a_rollouts_pods_are_counted_once_in_a_dump(land):
    owner = {"apiVersion": "argoproj.io/v1alpha1", "kind": "Rollout", "name": "web", "controller": True}
    replica_set = deployment("web-1", 3) | {"kind": "ReplicaSet"}
    replica_set["metadata"]["ownerReferences"] = [owner]
    assert [each["name"] for each in land(rollout(replicas=2), replica_set)] == ["web-0", "web-1"]


@pytest.mark.parametrize(
    ("api_version", "kind", "spec", "is_named"),
    [
        ("batch.volcano.sh/v1alpha1", "Job", {"tasks": [{"template": TEMPLATE}]}, True),
        ("argoproj.io/v1alpha1", "Rollout", {"workloadRef": {"name": "web"}}, True),
        ("monitoring.coreos.com/v1", "Prometheus", {"replicas": 2}, True),
        ("example.com/v1", "Fleet", {"replicas": "50%", "template": TEMPLATE}, True),
        ("example.com/v1", "CronJob", {"jobTemplate": {"spec": {"template": TEMPLATE}}}, True),
        ("karpenter.sh/v1", "NodePool", {"template": {"spec": {"requirements": []}}}, False),
        ("kyverno.io/v1", "ClusterPolicy", {"rules": [{"pattern": TEMPLATE}]}, False),
        ("apiextensions.k8s.io/v1", "CustomResourceDefinition", {"properties": {"replicas": {}}}, False),
        ("example.com/v1", "Odd", "text", False),
    ],
)
def test_one_that_makes_pods_in_another_way_gets_a_line(check, api_version, kind, spec, is_named):
    result = check(custom(api_version, kind, "odd", spec), deployment())
    assert (result.exit_code, "seems to make pods" in result.output) == (0, is_named)


def test_a_runtime_classs_selector_can_contradict_a_label(check):
    web = deployment(pod_labels={POOL: "spot"}, runtimeClassName="sandbox")
    result = check(pool("spot", {"capacity": "spot"}), runtime_class(capacity="on-demand"), web)
    assert (result.exit_code, "contradict" in result.stdout) == (1, True)


def test_a_pod_whose_selector_conflicts_with_its_runtime_class_is_denied(check):
    web = deployment(runtimeClassName="sandbox", nodeSelector={"kubernetes.io/os": "linux"})
    result = check(runtime_class(**{"kubernetes.io/os": "windows"}), web)
    assert (result.exit_code, "the API server refuses such a pod" in result.stdout) == (1, True)


@pytest.mark.parametrize(
    ("tolerations", "lands"), [([], True), ([{"key": UNREACHABLE, "value": "x"}], False)]
)
def test_the_default_tolerations_count_unless_the_pod_has_its_own(land, tolerations, lands):
    taints = [{"key": UNREACHABLE, "effect": "NoExecute"}]
    web = deployment(nodeSelector={"kubernetes.io/hostname": "lost"}, tolerations=tolerations)
    assert bool(land(node("lost", taints=taints), web)[0]["node"]) == lands


def annotated(key):
    return custom("v1", "Namespace", "default", {}, annotations={f"scheduler.alpha.kubernetes.io/{key}": ""})


GPU_NODE = node("gpu", taints=[{"key": GPU, "effect": "NoSchedule"}])
ON_PODS = {"matchConstraints": {"resourceRules": [{"resources": ["pods"]}]}}


@pytest.mark.parametrize(
    ("manifests", "warning"),
    [
        ([annotated("node-selector"), deployment()], "enables PodNodeSelector"),
        ([annotated("defaultTolerations"), deployment()], "enables PodTolerationRestriction"),
        ([annotated("tolerationsWhitelist"), deployment()], "enables PodTolerationRestriction"),
        ([GPU_NODE, with_a_gpu()], "enables ExtendedResourceToleration"),
        ([deployment(runtimeClassName="absent")], 'no RuntimeClass "absent"'),
        ([deployment(priorityClassName="absent")], 'no PriorityClass "absent"'),
        (
            [custom("admissionregistration.k8s.io/v1beta1", "MutatingAdmissionPolicy", "m", ON_PODS)],
            "may change pods before podplacer",
        ),
    ],
)
def test_what_cannot_be_applied_gets_a_warning(check, manifests, warning):
    assert warning in check(*manifests).output


def test_a_device_gets_no_warning_where_no_taint_keeps_the_pod_from_it(check):
    assert "warning" not in check(with_a_gpu()).output
    assert (
        "warning" not in check(GPU_NODE, with_a_gpu(tolerations=[{"key": GPU, "operator": "Exists"}])).output
    )


@pytest.mark.parametrize(
    ("manifests", "pods"),
    [
        ([deployment(replicas=2), autoscaler(minReplicas=5)], 5),
        ([deployment(replicas=7), autoscaler(minReplicas=5)], 7),
        ([deployment(replicas=0), autoscaler(minReplicas=5)], 0),
        ([deployment(replicas=2), autoscaler()], 2),
        ([deployment(), autoscaler(name="other", minReplicas=5)], 1),
        ([deployment(), autoscaler("StatefulSet", minReplicas=5)], 1),
        ([deployment(), in_namespace("other", autoscaler(minReplicas=5))], 1),
        ([rollout(), autoscaler("Rollout", minReplicas=3)], 3),
    ],
)
def test_a_workload_starts_at_its_autoscalers_minimum_where_that_is_larger(land, manifests, pods):
    assert len(land(*manifests)) == pods


def test_the_namespace_is_for_objects_that_have_none(check):
    items = [deployment(), in_namespace("other", deployment())]
    manifests = in_namespace("shop", policy("burst")), {"apiVersion": "v1", "kind": "List", "items": items}
    result = check(*manifests, flags="-n shop --strict")
    assert result.exit_code == 0
    assert all(f"Deployment {each}/web" in result.stdout for each in ("shop", "other"))


def test_review_takes_the_namespace_too(run, tmp_path):
    request = {
        "uid": "1",
        "kind": {"version": "v1", "kind": "Pod"},
        "operation": "CREATE",
        "namespace": "shop",
    }
    (tmp_path / "review.json").write_text(json.dumps(request | {"object": objects.pod()}))
    answers = (
        run("review", tmp_path / "review.json", "-f", "-", *flags, stdin=[policy("burst")])
        for flags in ((), ("-n", "shop"))
    )
    assert ["patch" in json.loads(each.stdout)["response"] for each in answers] == [False, True]


@pytest.mark.parametrize("name", ["Shop", "a/b", "x" * 64, "shop\n"])
def test_a_name_that_no_namespace_can_have_is_bad_input(run, name):
    result = run("preview", "-f", "-", "-n", name, stdin=[deployment()])
    assert (result.exit_code, "is no namespace" in result.stderr) == (2, True)


@pytest.mark.parametrize(
    ("manifests", "line"),
    [
        ([], "there is no workload or pod in these files"),
        ([policy("local")], "there is no workload or pod in these files"),
        ([deployment(priorityClassName="absent")], "1 warning"),
        ([deployment(), deployment() | {"kind": "Deploymnet"}], "1 warning"),
        ([deployment("api"), policy("local")], "matches none of the workloads; check its selector"),
        ([deployment() | {"kind": "DaemonSet"}, policy("local")], "matches none of the workloads"),
        ([deployment(), in_namespace("shop", policy("local"))], "none is in shop, so give -n"),
    ],
)
def test_strict_fails_what_would_otherwise_pass(check, manifests, line):
    result = check(*manifests, flags="--strict")
    assert (check(*manifests).exit_code, result.exit_code) == (0, 1)
    assert line in result.stderr.splitlines()[-1]


def test_strict_passes_a_policy_that_matches_and_loses(check):
    result = check(deployment(), policy("local", name="a"), policy("burst", name="b"), flags="--strict")
    assert (result.exit_code, result.stderr) == (0, "")


@pytest.mark.parametrize("arguments", ["status", "status --watch", "diff -f -", "explain deploy/web"])
@pytest.mark.parametrize("has_kubeconfig", [False, True])
def test_no_cluster_is_one_line(run, tmp_path, monkeypatch, arguments, has_kubeconfig):
    if has_kubeconfig:
        config = {
            "clusters": [{"name": "a", "cluster": {"server": f"http://127.0.0.1:{free_port()}"}}],
            "contexts": [{"name": "a", "context": {"cluster": "a"}}],
            "current-context": "a",
        }
        (tmp_path / "config").write_text(json.dumps(config))
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "config"))
    result = run(*arguments.split(), stdin=[policy("local")])
    assert (result.exit_code, result.stdout, result.stderr.count("\n")) == (2, "", 1)


def test_the_shell_completes_commands_and_flags(run, monkeypatch):
    monkeypatch.setenv("_MAIN_COMPLETE", "bash_complete")
    for words, expected in ("main st", "plain,status\n"), ("main preview --str", "plain,--strict\n"):
        monkeypatch.setenv("COMP_WORDS", words)
        monkeypatch.setenv("COMP_CWORD", str(words.count(" ")))
        assert run().stdout == expected
