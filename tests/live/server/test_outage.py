"""Without the server, only pods that ask for us and edits to protected node keys are refused."""

from sandbox.control_plane import POOL_ADMIN
from sandbox.objects import deployment, hybrid_node, local_nodes, pod, virtual_node, wait_for_spread
from tests.live.support.builders import BURST, HYBRID, POOL, POOL_TYPE, profile
from tests.live.support.readers import events, placed_by, refusal, taints_of, wait_for_event

LABELS = {BURST: "auto", "bursting.cci.io/burst-to-cci": "off", HYBRID: "allow", POOL: "np-1"}


def test_with_the_server_killed_plain_pods_start_and_labelled_ones_wait_for_its_return(cluster, api):
    cluster.add_nodes(*local_nodes(1), virtual_node())
    cluster.server.kill()
    for key, value in LABELS.items():
        assert "failed calling webhook" in refusal(api.create, pod(labels={key: value}))
    api.create(pod("bare"))
    api.create(deployment("plain", 2))
    api.create(deployment("labelled", 2, pod_labels={BURST: "enforce"}))
    assert "podplacer" in wait_for_event(api, "FailedCreate")["message"]
    wait_for_spread(api, {"local": 3})

    cluster.server.start()
    api.scale("labelled", 3)  # the ReplicaSet controller would otherwise sit out its backoff
    wait_for_spread(api, {"local": 3, "virtual": 3})


def test_with_the_server_killed_nodes_can_be_run_and_the_guard_and_its_way_out_hold(cluster, api):
    kubectl = cluster.plane.kubectl
    cluster.add_nodes(hybrid_node())
    cluster.server.kill()
    cluster.add_nodes(hybrid_node("hybrid-2"), *local_nodes(1))
    kubectl("cordon", "hybrid-1")
    kubectl("taint", "node", "hybrid-1", "node.kubernetes.io/unreachable:NoExecute")
    kubectl("taint", "node", "hybrid-1", "node.kubernetes.io/unreachable-")
    heartbeat = {"status": {"conditions": [{"type": "Ready", "status": "False"}]}}
    api.patch("Node", "hybrid-1", heartbeat, subresource="status")
    api.delete("Node", "hybrid-2")

    untaint, unlabel = (
        ("taint", "node", "hybrid-1", "nodepool-type-"),
        ("label", "node", "hybrid-1", f"{POOL_TYPE}-"),
    )
    through_status = {"metadata": {"labels": {POOL_TYPE: None}}}
    assert "node-guard" in refusal(kubectl, *untaint)
    assert "node-guard" in refusal(kubectl, *unlabel)
    assert "node-guard" in refusal(api.patch, "Node", "hybrid-1", through_status, subresource="status")
    kubectl(*untaint, user=POOL_ADMIN)
    kubectl(*unlabel, user=POOL_ADMIN)
    freed = api.get("Node", "hybrid-1")
    assert (taints_of(freed), freed["metadata"]["labels"].get(POOL_TYPE)) == ([], None)


def test_a_pod_that_only_a_policy_names_passes_unplaced_and_is_reported(cluster, api):
    cluster.add_nodes(*local_nodes(1), virtual_node())
    cluster.apply_policy(profile(strategy="enforce"))
    cluster.server.kill()
    api.create(pod("bystander"))
    assert placed_by(api.create(pod("web"))) is None
    wait_for_spread(api, {"local": 2})
    assert "ScheduleProfile/web" in wait_for_event(api, "NotPlaced")["message"]
    assert {each["involvedObject"]["name"] for each in events(api, "NotPlaced")} == {"web"}


def test_when_the_server_hangs_a_plain_pod_is_created_after_a_short_timeout(cluster, api):
    cluster.server.freeze()
    # The API server itself gives up at this limit, which is that of the webhooks that fail closed.
    created = api.request("POST", api.path("Pod"), pod(), {"timeout": "10s"})
    assert created["metadata"]["uid"]
