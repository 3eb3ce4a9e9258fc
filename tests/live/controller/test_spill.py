"""localPrefer: a pod bursts only once the scheduler has found the local nodes full."""

import time

from sandbox.objects import (
    custom,
    deployment,
    is_unschedulable,
    local_nodes,
    node,
    pod,
    virtual_node,
    wait_for_spread,
)
from sandbox.waiting import wait_until
from tests.live.support.builders import LOCAL_PREFER, job, small_nodes, usual_nodes
from tests.live.support.other_webhook import other_webhook
from tests.live.support.readers import on, wait_for_event, wait_for_place, wait_until_settled

COST = "controller.kubernetes.io/pod-deletion-cost"
WAIT = "podplacer.io/wait-for"


def fill_local(cluster):
    cluster.add_nodes(*small_nodes(holds=1))
    cluster.api.create(pod("filler"))
    wait_for_place(cluster.api, "filler", "local")


def spill_a_later_pod(api):
    """Pods are served by age, so the controller has then seen every earlier verdict."""
    api.create(pod("later", labels=LOCAL_PREFER))
    wait_for_place(api, "later", "virtual")


def create_unschedulable(api, manifest):
    name = api.create(manifest)["metadata"]["name"]
    wait_until(lambda: is_unschedulable(api.get("Pod", name)))


def test_only_the_overflow_bursts_and_it_is_the_first_to_go(cluster, api):
    cluster.add_nodes(*usual_nodes())
    record = cluster.record()
    api.create(deployment("web", 96, labels=LOCAL_PREFER))
    wait_for_spread(api, {"local": 96})
    assert record.peak(on("virtual")) == 0

    api.scale("web", 120)
    wait_for_spread(api, {"local": 96, "virtual": 24})
    assert record.deleted() == []

    wait_until_settled(api)
    api.scale("web", 100)
    wait_for_spread(api, {"local": 96, "virtual": 4})
    assert len(record.deleted()) == 20


def test_a_burst_from_nothing_fills_the_local_nodes_too(cluster, api):
    cluster.add_nodes(*usual_nodes())
    api.create(deployment("web", 130, labels=LOCAL_PREFER))
    wait_for_spread(api, {"local": 96, "virtual": 34})


def test_a_bare_pod_and_a_job_spill_and_a_host_network_pod_never_does(cluster, api):
    fill_local(cluster)
    create_unschedulable(api, pod("host", labels=LOCAL_PREFER, hostNetwork=True))
    api.create(pod("bare", labels=LOCAL_PREFER))
    api.create(job(2, pod_labels=LOCAL_PREFER))
    wait_for_spread(api, {"local": 1, "virtual": 3, "pending": 1})
    assert "virtual-kubelet.io/provider" not in str(api.get("Pod", "host")["spec"]["tolerations"])
    assert api.get("Pod", "bare")["metadata"]["labels"]["podplacer.io/tier"] == "burst"
    assert "tier burst" in wait_for_event(api, "Spilled")["message"]


def test_nothing_bursts_before_the_wait_ends(cluster, api):
    fill_local(cluster)
    started = time.monotonic()
    api.create(deployment("web", 3, labels=LOCAL_PREFER, annotations={WAIT: "4s"}))
    wait_until(lambda: any(map(on("virtual"), api.list("Pod"))))
    assert time.monotonic() - started >= 4
    wait_for_spread(api, {"local": 1, "virtual": 3})


def test_a_node_that_an_autoscaler_adds_within_the_wait_takes_the_pods(cluster, api):
    fill_local(cluster)
    create_unschedulable(api, pod("patient", labels=LOCAL_PREFER, annotations={WAIT: "2m"}))
    spill_a_later_pod(api)
    cluster.add_nodes(node("local-2"))
    placed = wait_for_place(api, "patient", "local")
    assert "virtual-kubelet.io/provider" not in str(placed["spec"]["tolerations"])


def test_a_pod_to_which_a_later_webhook_adds_a_host_path_does_not_spill(cluster, api, tmp_path):
    fill_local(cluster)
    mount = [
        {"op": "add", "path": "/spec/volumes", "value": [{"name": "logs", "hostPath": {"path": "/var/log"}}]}
    ]
    with other_webhook(
        api, tmp_path, lambda each: mount if each["metadata"]["name"] == "mounted" else [], name="zzzz"
    ):
        create_unschedulable(api, pod("mounted", labels=LOCAL_PREFER))
        spill_a_later_pod(api)
    assert "virtual-kubelet.io/provider" not in str(api.get("Pod", "mounted")["spec"]["tolerations"])


def test_a_spill_waits_for_a_claim_that_binds_immediately(cluster, api):
    fill_local(cluster)
    shape = {"accessModes": ["ReadWriteOnce"], "storageClassName": api.namespace}
    api.create(
        custom("v1", "PersistentVolumeClaim", "data", shape | {"resources": {"requests": {"storage": "1Gi"}}})
    )
    volumes = [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]
    create_unschedulable(api, pod("claimant", labels=LOCAL_PREFER, volumes=volumes))
    spill_a_later_pod(api)
    assert "virtual-kubelet.io/provider" not in str(api.get("Pod", "claimant")["spec"]["tolerations"])

    claim = {"namespace": api.namespace, "name": "data"}
    volume = {
        "capacity": {"storage": "1Gi"},
        "nfs": {"server": "nfs.invalid", "path": "/"},
        "claimRef": claim,
    }
    api.create(custom("v1", "PersistentVolume", api.namespace, shape | volume))
    wait_for_place(api, "claimant", "virtual")


def test_a_deletion_cost_that_the_user_set_stays(cluster, api):
    fill_local(cluster)
    api.create(pod("priced", labels=LOCAL_PREFER, annotations={COST: "7"}))
    metadata = wait_for_place(api, "priced", "virtual")["metadata"]
    assert (metadata["annotations"][COST], metadata["labels"]["podplacer.io/tier"]) == ("7", "burst")


def test_pods_with_a_hard_spread_stay_local_while_there_is_room(cluster, api):
    cluster.add_nodes(*local_nodes(holds=4), virtual_node())
    record = cluster.record()
    spread = {
        "maxSkew": 1,
        "topologyKey": "kubernetes.io/hostname",
        "whenUnsatisfiable": "DoNotSchedule",
        "labelSelector": {"matchLabels": {"app": "web"}},
    }
    api.create(deployment("web", 12, labels=LOCAL_PREFER, topologySpreadConstraints=[spread]))
    wait_for_spread(api, {"local": 12})
    api.scale("web", 14)
    wait_for_spread(api, {"local": 12, "virtual": 2})
    assert record.deleted() == []
