"""Labels on pods and their owners: where the pods land, and what the person who applies them is told."""

import json

import pytest

from sandbox.objects import (
    VIRTUAL_TAINT,
    custom,
    deployment,
    hybrid_node,
    local_nodes,
    pod,
    pod_spec,
    virtual_node,
    wait_for_spread,
)
from sandbox.waiting import wait_until
from tests.live.support.actions import create_rollout, fills_only, remove_workloads
from tests.live.support.builders import BURST, HYBRID, POOL, TIER, TOLERATE_ALL, mixed_nodes, profile
from tests.live.support.readers import placed_by, refusal, wait_for_nodes

BURSTING = "bursting.cci.io/burst-to-cci"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"

CHOICES = {
    "no label": ({}, {}, ["local-1"]),
    "enforce": ({BURST: "enforce"}, {}, ["virtual-1"]),
    "the other spelling": ({BURSTING: "enforce"}, {}, ["virtual-1"]),
    "auto": ({BURST: "auto"}, {}, ["local-1", "virtual-1"]),
    "localPrefer": ({BURST: "localPrefer"}, {}, ["local-1", "virtual-1"]),
    "off": ({BURST: "off"}, {"tolerations": TOLERATE_ALL}, ["local-1", "hybrid-1", "hybrid-2"]),
    "allow hybrid": ({HYBRID: "allow"}, {}, ["local-1", "hybrid-1", "hybrid-2"]),
    "one hybrid pool": ({POOL: "np-2"}, {}, ["hybrid-2"]),
    "any hybrid pool": ({HYBRID: "require"}, {}, ["hybrid-1", "hybrid-2"]),
}


@pytest.fixture(params=["strict", "soft"])
def either_ordering(request, cluster):
    if request.param == "soft":
        cluster.stop_controllers()
        cluster.restart_server("--ordering=soft")


def test_a_label_on_the_deployment_opens_exactly_its_nodes(cluster, api, either_ordering):
    cluster.add_nodes(*mixed_nodes())
    for choice, (labels, spec, nodes) in CHOICES.items():
        print("trying", choice)
        fills_only(api, deployment("web", 7, labels=labels, **spec), *nodes)
        remove_workloads(api)


def test_the_first_pods_of_thirty_new_deployments_follow_their_labels(cluster, api, either_ordering):
    cluster.add_nodes(*local_nodes(1), hybrid_node(), hybrid_node("hybrid-2", pool="np-2"), virtual_node())
    record = cluster.record()
    for number in range(30):
        labels = [{BURST: "enforce"}, {POOL: "np-1"}, {POOL: "np-2"}][number % 3]
        api.create(deployment(f"web-{number}", labels=labels, pod_labels={"group": str(number % 3)}))
    for group, node in enumerate(["virtual-1", "hybrid-1", "hybrid-2"]):
        wait_for_nodes(api, {node: 10}, f"group={group}")
    assert record.deleted() == []


def test_a_label_counts_on_every_kind_of_workload(cluster, api):
    cluster.add_nodes(*local_nodes(1), virtual_node())
    job = {"template": {"spec": pod_spec(restartPolicy="Never")}}
    workloads = [
        deployment("replicas") | {"kind": "ReplicaSet"},
        deployment("stateful") | {"kind": "StatefulSet"},
        custom("batch/v1", "Job", "once", job),
        custom("batch/v1", "CronJob", "yearly", {"schedule": "@yearly", "jobTemplate": {"spec": job}}),
    ]
    for workload in workloads:
        workload["metadata"]["labels"] = {BURST: "enforce"}
        api.create(workload)
    cluster.plane.kubectl("create", "job", "now", "--from=cronjob/yearly", "-n", cluster.namespace)
    wait_for_spread(api, {"virtual": 4})


def test_the_nearest_label_wins(cluster, api):
    cluster.add_nodes(*mixed_nodes())
    fills_only(api, deployment("web", 3, labels={BURST: "enforce"}, pod_labels={BURST: "off"}), "local-1")


def test_a_new_label_moves_no_pod_and_places_the_next_ones(cluster, api):
    cluster.add_nodes(*local_nodes(1), virtual_node())
    record = cluster.record()
    api.create(deployment("web", 2))
    wait_for_spread(api, {"local": 2})
    api.patch("Deployment", "web", {"metadata": {"labels": {BURST: "enforce"}}})
    probe = pod("probe")
    probe["metadata"]["ownerReferences"] = api.list("Pod")[0]["metadata"]["ownerReferences"]
    cluster.wait_until_admitted(probe, placed_by)
    api.scale("web", 3)
    wait_for_spread(api, {"local": 2, "virtual": 1})
    assert record.deleted() == []


def test_our_restriction_holds_in_each_of_the_pods_own_terms(cluster, api):
    cluster.add_nodes(*mixed_nodes())
    by_label = {"key": "kubernetes.io/hostname", "operator": "In", "values": ["local-1", "hybrid-1"]}
    by_name = {"key": "metadata.name", "operator": "In", "values": ["virtual-1"]}
    terms = [{"matchExpressions": [by_label]}, {"matchFields": [by_name]}]
    own = {
        "affinity": {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": terms}}},
        "tolerations": TOLERATE_ALL,
    }
    fills_only(api, deployment("web", 3, labels={HYBRID: "require"}, **own), "hybrid-1")


def test_a_pods_own_tolerations_stay_and_none_is_added_twice(api):
    other_value = {"key": "nodepool-type", "operator": "Equal", "value": "edge", "effect": "NoSchedule"}
    no_operator = {"key": "nodepool-type", "value": "hybridcloud", "effect": "NoSchedule"}

    def values_after(own):
        admitted = api.create(pod(labels={HYBRID: "allow"}, tolerations=[own]), dry_run=True)
        return [each["value"] for each in admitted["spec"]["tolerations"] if each["key"] == "nodepool-type"]

    assert values_after(other_value) == ["edge", "hybridcloud"]
    assert values_after(no_operator) == ["hybridcloud"]


def test_a_pod_that_is_updated_is_not_reviewed(cluster, api):
    before = api.create(pod())
    reviews = cluster.server.metric("podplacer_reviews_total", kind="Pod")
    after = api.patch("Pod", "web", {"metadata": {"labels": {BURST: "enforce"}}})
    assert after["spec"] == before["spec"]
    assert cluster.server.metric("podplacer_reviews_total", kind="Pod") == reviews


def test_a_daemon_sets_pods_are_left_alone_with_a_warning(cluster, api):
    cluster.add_nodes(*local_nodes(2), virtual_node())
    agent = deployment("agent", pod_labels={BURST: "enforce"}) | {"kind": "DaemonSet"}
    del agent["spec"]["replicas"]
    assert "DaemonSet" in " ".join(api.create(agent).warnings)
    wait_for_nodes(api, {"local-1": 1, "local-2": 1})
    assert not any(map(placed_by, api.list("Pod")))


def test_an_owner_of_a_custom_kind_stops_no_policy_and_its_label_counts_once_readable(cluster, api):
    cluster.add_nodes(*local_nodes(1), hybrid_node(), virtual_node())
    rollout = create_rollout(cluster, {HYBRID: "require"})
    cluster.apply_policy(profile(strategy="enforce"))
    api.create(replica_set_of(rollout, "first"))
    wait_for_spread(api, {"virtual": 2})

    let_us_read_rollouts(cluster)
    other = api.create({**rollout, "metadata": {"name": "other", "labels": {HYBRID: "require"}}})
    api.create(replica_set_of(other, "second"))
    wait_for_spread(api, {"virtual": 2, "hybrid": 2})


def replica_set_of(owner, name):
    replicas = deployment(name, 2, pod_labels={"app": "web", "set": name}) | {"kind": "ReplicaSet"}
    replicas["spec"]["selector"]["matchLabels"]["set"] = name
    reference = {"apiVersion": owner["apiVersion"], "kind": owner["kind"], "controller": True}
    replicas["metadata"]["ownerReferences"] = [
        reference | {key: owner["metadata"][key] for key in ("name", "uid")}
    ]
    return replicas


def let_us_read_rollouts(cluster):
    kubectl, here = cluster.plane.kubectl, f"--namespace={cluster.namespace}"
    kubectl("create", "role", "rollouts", "--verb=get", "--resource=rollouts.labels.example.com", here)
    account = "--serviceaccount=podplacer-system:podplacer-server"
    kubectl("create", "rolebinding", "rollouts", "--role=rollouts", account, here)
    server = cluster.plane.api_as("podplacer-system/podplacer-server").within(cluster.namespace)
    wait_until(lambda: not refusal(server.get, "labels.example.com/v1/Rollout", "web"))


@pytest.mark.parametrize(
    ("labels", "spec", "words"),
    [
        ({BURST: "enforced"}, {}, ["enforced", "enforce", "auto", "localPrefer", "off"]),
        ({HYBRID: "yes"}, {}, ["yes", "allow", "require"]),
        ({BURST: "auto", BURSTING: "off"}, {}, [BURST, BURSTING]),
        ({BURST: "enforce"}, {"hostNetwork": True}, ["enforce", "hostNetwork"]),
        ({BURST: "auto", HYBRID: "require"}, {}, ["auto", "require"]),
        ({BURST: "localPrefer", POOL: "np-1"}, {}, ["localPrefer", "np-1"]),
        ({BURST: "enforce"}, {"nodeSelector": {"type": "metal"}}, ["enforce", "nodeSelector", "metal"]),
    ],
)
def test_what_can_never_work_is_denied_when_it_is_applied(api, labels, spec, words):
    for manifest in (
        pod(labels=labels, **spec),
        deployment(labels=labels, **spec),
        deployment(pod_labels=labels, **spec),
    ):
        message = refusal(api.create, manifest)
        assert [word for word in ("denied the request", *words) if word not in message] == [], message


def test_a_workload_that_a_later_policy_rules_out_can_be_scaled_but_not_changed(cluster, api):
    api.create(deployment("web", 0, hostNetwork=True))
    cluster.apply_policy(profile(strategy="enforce"))
    assert refusal(api.patch, "Deployment", "web", {"spec": {"replicas": 1}}) == ""
    change = {"spec": {"template": {"spec": {"hostname": "other"}}}}
    message = refusal(api.patch, "Deployment", "web", change)
    assert "hostNetwork" in message
    assert "ScheduleProfile" in message


@pytest.mark.parametrize(
    ("workload", "word"),
    [
        (deployment(pod_labels={BURST: "LOCALPREFER"}), "localPrefer"),
        (deployment(annotations={BURST: "auto"}), "annotation"),
        (deployment(labels={BURST: "off"}), "pod template"),
        (deployment(pod_labels={POOL: "np-9"}), "matches no node"),
        (deployment(pod_labels={BURST: "localPrefer"}, hostNetwork=True), "hostNetwork"),
    ],
)
def test_kubectl_prints_a_warning_for_what_is_likely_a_mistake(cluster, workload, word):
    cluster.add_nodes(*mixed_nodes())
    apply = "apply", "--dry-run=server", "--validate=false", "-n", cluster.namespace, "-f-"
    wait_until(lambda: word in cluster.plane.kubectl(*apply, stdin=json.dumps(workload)).stderr)


def test_a_sound_workload_is_stored_unchanged_and_with_no_warning(cluster, api):
    cluster.add_nodes(*mixed_nodes())
    sound = deployment(pod_labels={BURST: "enforce"})
    wait_until(lambda: not api.create(sound, dry_run=True).warnings)
    assert api.create(sound)["spec"]["template"]["spec"].keys().isdisjoint({"tolerations", "nodeSelector"})
    wait_for_spread(api, {"virtual": 1})
    (placed,) = api.list("Pod")
    assert (placed_by(placed), placed["metadata"]["labels"][TIER]) == (f"label/{BURST}", "burst")


def test_a_pod_that_cannot_run_on_a_virtual_node_never_goes_there(cluster, api):
    cluster.add_nodes(*mixed_nodes())
    volumes = [{"name": "logs", "hostPath": {"path": "/var/log"}}]
    own = {"volumes": volumes, "tolerations": [VIRTUAL_TAINT]}
    fills_only(api, deployment("web", 3, labels={BURST: "localPrefer"}, **own), "local-1")
