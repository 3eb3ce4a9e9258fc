"""`status`, `explain` of an owner, and what else an operator asks of a running cluster."""

import json
import os
import subprocess

import pytest

import webhook
from sandbox import picture
from sandbox.objects import custom, deployment, hybrid_node, local_nodes, pod, virtual_node, wait_for_spread
from sandbox.product import PODPLACER
from sandbox.waiting import wait_until
from tests.live.support.builders import BURST, HYBRID, LOCAL_PREFER, job, policy
from tests.live.support.commands import account, lines, run
from tests.live.support.growing import apply_pools, placeholders
from tests.live.support.readers import refusal

CAPPED = policy({"pool": "local", "max": 2}, {"pool": "burst", "max": 1})


def status(cluster, *flags):
    result = run(cluster, "status", "-o", "json", *flags)
    assert (result.exit_code, result.stderr) == (0, "")
    return json.loads(result.stdout)


def test_the_readmes_picture_is_the_output_of_today(cluster):
    drawn = picture.words(picture.draw_status(cluster))
    assert drawn == picture.words(picture.STATUS_PICTURE.read_text(encoding="utf-8"))

    found = status(cluster)
    assert [(each["name"], each["nodes"], each["pods"]) for each in found["pools"]] == [
        ("local", 3, 24),
        ("hybrid", 1, 16),
        ("burst", 1, 15),
    ]
    assert {
        each["name"]: [(tier["name"], tier["pods"], tier["max"]) for tier in each["tiers"]]
        for each in found["policies"]
    } == {
        "web": [("hybrid", 16, None), ("local", 20, 20), ("burst", 10, 10)],
        f"{BURST}=localPrefer": [("local", 4, None), ("burst", 5, None)],
    }
    reason = "hybrid: no room; local: at its cap of 20; burst: at its cap of 10"
    assert found["waiting"] == [{"reason": reason, "pods": 2, "workloads": ["Deployment default/web"]}]
    assert status(cluster, "-n", "default") == found
    assert status(cluster, "-n", cluster.namespace) == found | {"policies": [], "waiting": []}


def test_pods_ask_for_nodes_by_themselves_or_by_a_placeholder(cluster, api):
    apply_pools(cluster)
    cluster.apply_policy(policy("spot", "on-demand"))
    api.create(deployment("web", 2))
    api.create(pod("bare", labels={"app": "web"}))
    wait_for_spread(api, {"pending": 2, "gated": 1})
    wait_until(lambda: placeholders(api))

    def asking():
        return {each["name"]: each["asking"] for each in status(cluster)["pools"] if each["autoscaled"]}

    wait_until(lambda: asking() == {"spot": 3, "on-demand": 0})
    (waiting,) = status(cluster)["waiting"]
    assert (waiting["reason"], waiting["pods"]) == ("spot: no room yet, so the pod asks for a node", 3)


@pytest.mark.parametrize("may_list_storage", [True, False])
def test_watch_prints_again_when_something_changes(cluster, api, tmp_path, may_list_storage):
    groups = ["", "apps", "batch", "podplacer.io", "scheduling.cci.io", "scheduling.alibabacloud.com"]
    groups += ["storage.k8s.io", "resource.k8s.io"] * may_list_storage
    user = account(cluster, {"apiGroups": groups, "resources": ["*"], "verbs": ["get", "list", "watch"]})
    env, out = os.environ | {"KUBECONFIG": str(cluster.plane.kubeconfig(user))}, tmp_path / "out"
    with (
        out.open("w") as file,
        subprocess.Popen([*PODPLACER, "status", "-w"], env=env, stdout=file) as process,
    ):
        try:
            wait_until(lambda: "No pod waits." in out.read_text())
            api.create(pod())
            wait_until(lambda: "there are no nodes" in out.read_text())
            cluster.add_nodes(*local_nodes(1, holds=2))
            wait_until(lambda: "50% cpu" in out.read_text().rpartition("POOL")[2])
        finally:
            process.kill()


def test_explain_groups_an_owners_pods_by_what_happened_to_them(cluster, api):
    def explain(*target):
        return run(cluster, "explain", *target, "-n", cluster.namespace)

    cluster.add_nodes(*local_nodes(1), virtual_node())
    cluster.apply_policy(CAPPED)
    api.create(deployment("web", 5))
    api.create(job(2, "batch"))
    wait_for_spread(api, {"local": 4, "virtual": 1, "gated": 2})

    result = explain("deploy/web")
    title, *rest = lines(result)
    assert (result.exit_code, title) == (1, f"Deployment {cluster.namespace}/web: 3 of 5 pods have a node")
    assert [
        line.partition(": web-")[0] for line in rest if line.startswith(("1", "2", "node", "reason"))
    ] == [
        *("2 pods", "node local-1, in tier local", "reason local: has room"),
        *("1 pod", "node virtual-1, in tier burst", "reason local: at its cap of 2; burst: has room"),
        *("2 pods", "node none: the pod is gated"),
    ]
    for spelling in "Deployment/web", "deployments.apps/web", "deployment.v1.apps/web", "deployments web":
        assert lines(explain(*spelling.split()))[0] == title
    assert (explain("job/batch").exit_code, lines(explain("job/batch"))[2]) == (0, "node local-1")
    name = api.list("Pod", "app=batch")[0]["metadata"]["name"]
    assert explain(f"po/{name}").stdout == explain(name).stdout


def test_explain_says_why_an_owner_has_no_pods(cluster, api):
    api.create(deployment("web", runtimeClassName="absent"))
    wait_until(lambda: "ReplicaFailure" in str(api.get("Deployment", "web")["status"]))
    result = run(cluster, "explain", "deploy/web", "-n", cluster.namespace)
    assert result.exit_code == 1
    assert 'RuntimeClass "absent" not found' in lines(result)[1]


@pytest.mark.parametrize(
    ("arguments", "error"),
    [
        ("explain deplyo/web", 'the cluster has no kind "deplyo"'),
        ("explain sts/ghost", 'there is no StatefulSet "ghost" in the namespace "default"'),
        ("explain deploy/a/b", 'there is no Deployment "a/b"'),
        ("explain svc/kubernetes", "Service default/kubernetes owns no pods"),
        ("status -n ghost", 'there is no namespace "ghost"'),
    ],
)
def test_an_unknown_kind_or_name_gets_one_line(cluster, arguments, error):
    result = run(cluster, *arguments.split())
    assert (result.exit_code, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    assert error in result.stderr


def test_missing_rights_get_one_line(cluster):
    user = account(cluster)
    for arguments in "status", "status --watch", "diff -f -", "explain deploy/web":
        result = run(cluster, *arguments.split(), manifests=[CAPPED], user=user)
        assert (result.exit_code, result.stdout, result.stderr.count("\n")) == (2, "", 1)
        assert "the API server answered 403" in result.stderr


def test_pods_outside_a_new_fence_or_policy_get_a_finding(cluster, api):
    def findings():
        return [line for line in lines(run(cluster, "doctor")) if not line.startswith("fix")]

    cluster.add_nodes(*local_nodes(1, holds=1), virtual_node())
    api.create(pod("web"))
    wait_for_spread(api, {"local": 1})
    api.create(pod("away", labels=LOCAL_PREFER))
    wait_for_spread(api, {"local": 1, "virtual": 1})
    api.patch("Namespace", cluster.namespace, {"metadata": {"labels": {BURST: "off"}}})
    cluster.add_nodes(hybrid_node())
    api.create(policy("hybrid"))
    assert findings() == [
        f"pod-outside: in {cluster.namespace}, pods run outside its fence ({BURST}=off): away",
        f"pod-outside: in {cluster.namespace}, pods run outside the tiers of PlacementPolicy/web: web",
    ]


def test_preview_adds_what_the_api_server_adds(cluster, api):
    name = cluster.namespace
    scheduling = {
        "nodeSelector": {"runtime": "gvisor"},
        "tolerations": [{"key": "gvisor", "operator": "Exists"}],
    }
    named = {"metadata": {"name": name}}
    limits = [{"type": "Container", "default": {"cpu": "2"}, "min": {"memory": "1Mi"}}]
    others = [
        {"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "handler": "runsc", **named}
        | {"scheduling": scheduling, "overhead": {"podFixed": {"cpu": "100m"}}},
        {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "value": 7, **named},
        custom("v1", "LimitRange", name, {"limits": limits})
        | {"metadata": {"name": name, "namespace": name}},
    ]
    for each in others:
        api.create(each)
        cluster.cleanup.callback(api.delete, each["kind"], name)
    bare = pod(labels={HYBRID: "require"}, runtimeClassName=name, priorityClassName=name)
    bare["metadata"]["namespace"], bare["spec"]["containers"][0]["resources"] = name, {}

    def scheduling_of(manifest):
        spec = manifest["spec"]
        own = [each for each in spec["tolerations"] if not each["key"].startswith("node.kubernetes.io/")]
        fields = ("nodeSelector", "affinity", "overhead", "priority")
        return own, spec["containers"][0]["resources"], *map(spec.get, fields)

    expected = scheduling_of(webhook.preview([*others, bare])[0]["pod"])
    admitted = cluster.wait_until_admitted(bare, lambda each: each["spec"]["containers"][0]["resources"])
    assert scheduling_of(admitted) == expected
    bare["spec"]["nodeSelector"] = {"runtime": "runc"}
    assert "conflict" in refusal(api.create, bare, dry_run=True)
    assert "the API server refuses such a pod" in webhook.preview([*others, bare])[0]["denial"]


def test_simulate_reads_the_clusters_pod_autoscalers(cluster, api):
    cluster.add_nodes(*local_nodes(1))
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}
    spec = {"scaleTargetRef": target, "minReplicas": 3, "maxReplicas": 9}
    api.create(custom("autoscaling/v2", "HorizontalPodAutoscaler", "web", spec))
    cluster.cleanup.callback(api.delete, "autoscaling/v2/HorizontalPodAutoscaler", "web")
    result = run(
        cluster, "simulate", "--cluster", "-f", "-", "-n", cluster.namespace, manifests=[deployment()]
    )
    assert lines(result)[-1] == "3 of 3 pods have a node."
