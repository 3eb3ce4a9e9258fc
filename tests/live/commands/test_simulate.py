"""`simulate` against what the real scheduler and controller then do."""

import json
from collections import Counter
from pathlib import Path

import pytest
import yaml

from sandbox import objects
from sandbox.api import ApiError
from sandbox.objects import custom, deployment, hybrid_node, local_nodes, virtual_node, wait_for_spread
from sandbox.waiting import wait_until
from sandbox.watch import is_active
from tests.live.support.simulating import place

EXAMPLES = sorted((Path(__file__).parents[3] / "examples" / "scheduling").glob("*.yaml"))


def simulated(cluster, *manifests, flags=("--cluster",)):
    for manifest in manifests:
        manifest["metadata"]["namespace"] = cluster.namespace
    result = cluster.podplacer.run(
        "simulate", "-f", "-", "-o", "json", *flags, stdin=yaml.safe_dump_all(manifests)
    )
    assert result.returncode in (0, 1), result.stderr
    return json.loads(result.stdout)["pods"]


def settled(api):
    """By workload and place, once each pod is bound or has been refused."""
    pods = [pod for pod in api.list("Pod") if is_active(pod)]
    if all(pod["spec"].get("nodeName") or objects.is_unschedulable(pod) for pod in pods):
        return Counter((pod["metadata"]["labels"]["app"], objects.where(pod)) for pod in pods)
    return None


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.stem)
def test_an_example_lands_on_the_real_cluster_as_simulated(cluster, api, example):
    manifests = list(yaml.safe_load_all(example.read_text()))
    pods = simulated(cluster, *yaml.safe_load_all(example.read_text()), flags=())
    survivors = [pod for pod in pods if not any(reason.startswith("preempted") for reason in pod["reasons"])]
    expected = Counter((pod["workload"], place(pod["node"])) for pod in survivors)
    others = [each for each in manifests if each["kind"] != "Node"]
    add_nodes_and_wait(cluster, [each for each in manifests if each["kind"] == "Node"])
    for manifest in others:
        created = create_once_admitted(api, manifest)
        if created["kind"] == "PriorityClass":
            cluster.cleanup.callback(api.delete, "PriorityClass", created["metadata"]["name"])
    try:
        wait_until(lambda: settled(api) == expected, timeout=40)
    except TimeoutError:
        assert settled(api) == expected


def create_once_admitted(api, manifest):
    """The API server takes a moment to see a new PriorityClass."""

    def created():
        try:
            return api.create(manifest)
        except ApiError as error:
            if "no PriorityClass" not in error.message:
                raise

    return wait_until(created)


def add_nodes_and_wait(cluster, nodes):
    """Preferences compare all nodes, so the scheduler must have seen the last."""
    cluster.add_nodes(*nodes)
    last = {"kubernetes.io/hostname": nodes[-1]["metadata"]["name"]}
    cluster.api.create(objects.pod("probe", cpu="0", nodeSelector=last, tolerations=[{"operator": "Exists"}]))
    wait_until(lambda: cluster.api.get("Pod", "probe")["spec"].get("nodeName"))
    cluster.api.delete("Pod", "probe", now=True)


def three_tiers(**caps):
    tiers = [{"pool": pool, "max": caps.get(pool)} for pool in ("hybrid", "local", "burst")]
    tiers = [{key: value for key, value in tier.items() if value is not None} for tier in tiers]
    return custom(
        "podplacer.io/v1alpha1",
        "PlacementPolicy",
        "shop",
        {"selector": {"matchLabels": {"team": "shop"}}, "tiers": tiers},
    )


def test_with_cluster_the_live_pods_hold_their_room_and_their_slots(cluster, api):
    cluster.add_nodes(hybrid_node(holds=8), *local_nodes(2, holds=4), virtual_node())
    cluster.apply_policy(three_tiers(hybrid=5, burst=3), {"team": "shop"})
    api.create(deployment("old", 7, pod_labels={"team": "shop"}))
    wait_for_spread(api, {"hybrid": 5, "local": 2})
    new = deployment("new", 11, pod_labels={"team": "shop"})

    pods = simulated(cluster, new)

    assert Counter(pod["tier"] for pod in pods) == {"local": 6, "burst": 3, None: 2}
    assert len(api.list("Pod")) == 7
    api.create(new)
    wait_for_spread(api, Counter(place(pod["node"]) for pod in pods), "app=new")


def test_with_cluster_a_workload_and_a_policy_in_the_files_replace_the_live_ones(cluster, api):
    cluster.add_nodes(hybrid_node(holds=8), *local_nodes(1, holds=4))
    cluster.apply_policy(three_tiers(hybrid=2), {"team": "shop"})
    api.create(deployment("web", 6, pod_labels={"team": "shop"}))
    wait_for_spread(api, {"hybrid": 2, "local": 4})

    pods = simulated(cluster, deployment("web", 9, pod_labels={"team": "shop"}), three_tiers(hybrid=6))

    assert Counter(pod["tier"] for pod in pods) == {"hybrid": 6, "local": 3}


def test_with_cluster_a_live_priority_class_preempts_a_live_pod(cluster, api):
    cluster.add_nodes(*local_nodes(1, holds=1))
    api.apply(
        {
            "apiVersion": "scheduling.k8s.io/v1",
            "kind": "PriorityClass",
            "metadata": {"name": "urgent"},
            "value": 9,
        }
    )
    cluster.cleanup.callback(api.delete, "PriorityClass", "urgent")
    api.create(objects.pod("idle", nodeName="local-1"))

    pods = simulated(cluster, objects.pod("rush", priorityClassName="urgent"))

    assert [(pod["name"], pod["node"]) for pod in pods] == [("rush", "local-1"), ("idle", None)]
    assert pods[1]["reasons"] == [f"preempted by Pod {cluster.namespace}/rush"]
