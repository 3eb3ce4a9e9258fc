"""Pods whose volumes need a CSI driver, on nodes that attach only a few or lack the driver."""

import json
from collections import Counter

import pytest

from sandbox.objects import deployment, is_gated, is_unschedulable, node, pod, spread
from sandbox.waiting import wait_until
from tests.fit.storage import (
    DRIVER,
    HOST,
    SELECTED_NODE,
    attachment,
    csi_node,
    ephemeral,
    storage_class,
    volume,
)
from tests.live.support.builders import job, policy, pool
from tests.live.support.readers import wait_for_event
from tests.live.support.simulating import place, simulated


class Driver:
    """Plays a CSI driver, which makes a volume only for a node that it runs on."""

    def __init__(self, cluster):
        self._cluster, self._api = cluster, cluster.api
        self.volumes = [ephemeral(class_name=cluster.namespace)]
        self._nodes, self._served = set(), set()
        self.create(storage_class(cluster.namespace, DRIVER))

    def runs_on(self, limits):
        """Every node gets a CSINode, as from its kubelet. Only those in `limits` list the driver."""
        self._nodes = set(limits)
        for name in "a-1", "b-1":
            self.create(csi_node(name, {DRIVER: limits[name]} if name in limits else {}))

    def create(self, manifest):
        self._api.create(manifest)
        self._cluster.cleanup.callback(self._api.delete, manifest["kind"], manifest["metadata"]["name"])

    def chosen_nodes(self):
        claims = self._api.list("PersistentVolumeClaim")
        return [claim["metadata"].get("annotations", {}).get(SELECTED_NODE) for claim in claims]

    def serve_until(self, expected):
        def is_reached():
            for claim in self._api.list("PersistentVolumeClaim"):
                self._serve(claim["metadata"])
            return spread(self._api) == expected

        try:
            wait_until(is_reached, timeout=40)
        except TimeoutError:
            pytest.fail(f"the pods are at {spread(self._api)}, not {expected}")

    def _serve(self, claim):
        if (
            claim.get("annotations", {}).get(SELECTED_NODE) in self._nodes
            and claim["uid"] not in self._served
        ):
            self._served.add(claim["uid"])
            reference = {key: claim[key] for key in ("namespace", "name", "uid")}
            self.create(volume(f"made-{claim['uid']}", claim["namespace"], claimRef=reference))


@pytest.fixture
def driver(cluster):
    for name in "ab":
        cluster.api.create(pool(name, {"pool": name}))
    cluster.add_nodes(*(node(f"{name}-1", labels={"pool": name}) for name in "ab"))
    return Driver(cluster)


def lands_as_simulated(cluster, driver, workload, expected):
    forecast = Counter(place(each["node"]) for each in simulated(cluster, workload))
    cluster.api.create(workload)
    driver.serve_until(expected)
    assert forecast == expected


def said_by(cluster, *command, **options):
    return cluster.podplacer.run(*command, "-n", cluster.namespace, **options).stdout


@pytest.mark.parametrize("kind", ["Job", "Deployment"])
def test_the_first_tier_gets_only_as_many_pods_as_its_node_attaches_volumes(cluster, api, driver, kind):
    driver.runs_on({"a-1": 2, "b-1": 20})
    cluster.apply_policy(policy("a", "b"))
    record = cluster.record()
    workload = (
        job(5, volumes=driver.volumes) if kind == "Job" else deployment("web", 5, volumes=driver.volumes)
    )
    lands_as_simulated(cluster, driver, workload, {"a": 2, "b": 3})
    assert record.deleted() == []

    [later, *_] = api.list("Pod", fields="spec.nodeName=b-1")
    explained = " ".join(said_by(cluster, "explain", later["metadata"]["name"]).split())
    assert f"a-1: would pass its limit of 2 volumes of {DRIVER}" in explained


def test_the_scheduler_chooses_a_node_that_lacks_the_driver_and_the_pod_is_not_called_unschedulable(
    api, driver
):
    driver.runs_on({"b-1": 20})
    api.create(pod(volumes=driver.volumes, nodeSelector={HOST: "a-1"}))
    wait_until(lambda: driver.chosen_nodes() == ["a-1"], "the scheduler's choice")
    assert "nodeName" not in api.get("Pod", "web")["spec"]
    api.create(pod("plain", nodeSelector={HOST: "a-1"}, cpu="100"))
    wait_until(lambda: is_unschedulable(api.get("Pod", "plain")), "a verdict on a later pod")
    assert driver.chosen_nodes() == ["a-1"]


def test_a_job_passes_over_a_tier_that_lacks_the_driver(cluster, driver):
    driver.runs_on({"b-1": 20})
    cluster.apply_policy(policy("a", "b"))
    lands_as_simulated(cluster, driver, job(3, volumes=driver.volumes), {"b": 3})


def test_a_pod_waits_for_the_full_tier_and_not_in_one_that_lacks_the_driver(cluster, api, driver):
    driver.runs_on({"b-1": 1})
    cluster.apply_policy(policy("a", "b"))
    api.create(job(2, volumes=driver.volumes))
    driver.serve_until({"b": 1, "gated": 1})
    [running] = api.list("Pod", fields="spec.nodeName=b-1")
    api.patch("Pod", running["metadata"]["name"], {"status": {"phase": "Succeeded"}}, subresource="status")
    wait_until(lambda: driver.chosen_nodes() == ["b-1", "b-1"], "the second pod to get the node")


def test_a_gated_pod_is_woken_when_a_node_gets_the_driver(cluster, api, driver):
    driver.runs_on({"b-1": 20})
    cluster.apply_policy(policy("a", {"pool": "b", "max": 1}))
    api.create(job(2, volumes=driver.volumes))
    driver.serve_until({"b": 1, "gated": 1})
    wait_for_event(api, "NoRoom")
    assert f"lacks the CSI driver {DRIVER}" in " ".join(said_by(cluster, "explain", "job/web").split())

    api.patch("CSINode", "a-1", {"spec": csi_node("a-1", {DRIVER: 1})["spec"]})
    wait_until(lambda: not any(map(is_gated, api.list("Pod"))), "the release", timeout=10)
    wait_until(lambda: sorted(driver.chosen_nodes(), key=str) == ["a-1", "b-1"], "the scheduler's choice")


def test_a_volume_that_is_still_attached_counts_though_no_pod_uses_it(cluster, driver):
    driver.create(volume(f"{cluster.namespace}-left", ""))
    driver.create(attachment(f"{cluster.namespace}-left", "a-1"))
    driver.runs_on({"a-1": 2, "b-1": 20})
    cluster.apply_policy(policy("a", "b"))
    lands_as_simulated(cluster, driver, job(3, volumes=driver.volumes), {"a": 1, "b": 2})


def test_diff_and_simulate_free_the_attachments_of_the_pods_that_they_place_afresh(cluster, api, driver):
    driver.runs_on({"a-1": 2, "b-1": 3})
    cluster.apply_policy(policy("a", "b"))
    workload = deployment("web", 4, volumes=driver.volumes)
    lands_as_simulated(cluster, driver, workload, {"a": 2, "b": 2})
    for claim in api.list("PersistentVolumeClaim"):
        driver.create(
            attachment(claim["spec"]["volumeName"], claim["metadata"]["annotations"][SELECTED_NODE])
        )

    assert Counter(place(each["node"]) for each in simulated(cluster, workload)) == {"a": 2, "b": 2}
    reversed_order = json.dumps(policy("b", "a"))
    [change] = json.loads(said_by(cluster, "diff", "-f", "-", "-o", "json", stdin=reversed_order))[
        "workloads"
    ]
    assert change["then"] == {"b": 3, "a": 1}
