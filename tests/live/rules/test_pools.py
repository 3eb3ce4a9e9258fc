"""PlacementPools: what they put on nodes, what they protect, and where they send pods."""

import shlex
from datetime import UTC, datetime

import pytest

from sandbox.control_plane import POOL_ADMIN
from sandbox.objects import HYBRID_TAINT, deployment, hybrid_node, local_nodes, node, pod, virtual_node
from sandbox.waiting import wait_until
from tests.live.support.actions import fills_only
from tests.live.support.builders import BURST, HYBRID, POOL, TOLERATE_ALL, mixed_nodes, pool
from tests.live.support.readers import columns, events, readiness, refusal, taints_of, wait_for_nodes

GPU = {"gpu": "yes"}
TEAM = "example.com/team"
DEDICATED = {"key": "example.com/dedicated", "value": "gpu", "effect": "NoSchedule"}
UNTAINT = "taint", "node", "gpu-1", "example.com/dedicated-"
UNLABEL = "label", "node", "gpu-1", f"{TEAM}-"


def gpu_pool(name="gpu", **spec):
    return pool(name, GPU, **{"labels": {TEAM: "ml"}, "taints": [DEDICATED], **spec})


def gpu_node(name="gpu-1", labels=None, **fields):
    return node(name, labels=GPU | (labels or {}), holds=2, **fields)


def add_pool(cluster, manifest):
    """Creates it, and waits until the server and the controller know it."""
    name, selector = manifest["metadata"]["name"], manifest["spec"]["nodeSelector"]
    created = cluster.api.create(manifest)
    probe = pod(labels={POOL: name})
    cluster.wait_until_admitted(probe, lambda admitted: admitted["spec"].get("nodeSelector") == selector)
    wait_until(lambda: readiness(cluster.api, "PlacementPool", name))
    return created


def edit_pool(api, name="gpu", **spec):
    api.patch("PlacementPool", name, {"spec": spec})


def keys(stored):
    return stored["metadata"]["labels"].get(TEAM), taints_of(stored)


def wait_for_keys(api, name, team, taints):
    wait_until(lambda: keys(api.get("Node", name)) == (team, taints), f"{name} to have {team} and {taints}")


def wait_until_the_controller_has_looked(api):
    """It sees pools in order, and nodes too, so it has seen all that came before the ones made here."""
    name = f"sentinel-{len(api.list('Node'))}"
    api.create(node(name, labels={"sentinel": name}))
    api.create(pool(name, {"sentinel": name}, labels={TEAM: "seen"}, updateExistingNodes=True))
    wait_for_keys(api, name, "seen", [])


def wait_for_a_later_second(stored):
    created = datetime.fromisoformat(stored["metadata"]["creationTimestamp"])
    wait_until(lambda: (datetime.now(UTC) - created).total_seconds() > 1)


def test_a_joining_node_has_its_pools_keys_in_the_reply_and_an_older_one_only_on_request(cluster, api):
    cluster.add_nodes(gpu_node("older"))
    add_pool(cluster, gpu_pool())
    assert keys(api.create(gpu_node())) == ("ml", [DEDICATED])
    assert keys(api.create(node("stranger"))) == (None, [])
    wait_until_the_controller_has_looked(api)
    assert keys(api.get("Node", "older")) == (None, [])

    edit_pool(api, updateExistingNodes=True)
    wait_for_keys(api, "older", "ml", [DEDICATED])
    expected = {"READY": "True", "NODES": "2"}
    wait_until(lambda: expected.items() <= columns(cluster, "ppool", "gpu").items())


def test_a_newer_node_that_gains_the_label_later_gets_the_keys_from_the_controller(cluster, api):
    wait_for_a_later_second(add_pool(cluster, gpu_pool()))
    cluster.add_nodes(node("late"))
    api.patch("Node", "late", {"metadata": {"labels": GPU}})
    wait_for_keys(api, "late", "ml", [DEDICATED])


def test_protected_keys_hold_with_the_server_up_or_down_and_heartbeats_never_reach_it(cluster, api):
    kubectl = cluster.plane.kubectl
    add_pool(cluster, gpu_pool(protect=True))
    cluster.add_nodes(gpu_node())
    reviews = cluster.server.metric("podplacer_reviews_total", kind="Node")
    for second in range(5):
        beat = {"type": "Ready", "status": "True", "lastHeartbeatTime": f"2030-01-01T00:00:0{second}Z"}
        api.patch("Node", "gpu-1", {"status": {"conditions": [beat]}}, subresource="status")
    assert cluster.server.metric("podplacer_reviews_total", kind="Node") == reviews > 0

    message = refusal(kubectl, *UNTAINT)
    assert "example.com/dedicated" in message
    assert TEAM in refusal(kubectl, *UNLABEL)
    cluster.server.kill()
    assert "node-guard" in refusal(kubectl, *UNTAINT)
    assert "node-guard" in refusal(kubectl, *UNLABEL)
    kubectl("cordon", "gpu-1")
    kubectl(*shlex.split(message.partition("kubectl")[2]))
    wait_until_the_controller_has_looked(api)
    team, taints = keys(api.get("Node", "gpu-1"))
    assert (team, DEDICATED in taints) == ("ml", False)


def test_protection_follows_the_pool_and_deleting_it_leaves_the_keys(cluster, api):
    def is_guarded():
        return bool(refusal(cluster.plane.kubectl, *UNTAINT, "--dry-run=server"))

    add_pool(cluster, gpu_pool())
    cluster.add_nodes(gpu_node())
    assert not is_guarded()
    edit_pool(api, protect=True)
    wait_until(is_guarded)

    cluster.server.kill()
    api.delete("PlacementPool", "gpu")
    wait_until(lambda: not is_guarded())
    assert keys(api.get("Node", "gpu-1")) == ("ml", [DEDICATED])


def test_a_dropped_key_leaves_only_the_nodes_where_we_put_it(cluster, api):
    add_pool(cluster, gpu_pool(protect=True))
    cluster.add_nodes(gpu_node("ours"), gpu_node("theirs", {TEAM: "ml"}, taints=[DEDICATED]))
    edit_pool(api, labels={TEAM: None, "stage": "two"}, taints=None)
    wait_until(lambda: all("stage" in each["metadata"]["labels"] for each in api.list("Node")))
    assert keys(api.get("Node", "ours")) == (None, [])
    assert keys(api.get("Node", "theirs")) == ("ml", [DEDICATED])


def test_a_dropped_key_leaves_an_older_node_only_while_existing_nodes_are_updated(cluster, api):
    cluster.add_nodes(gpu_node())
    add_pool(cluster, gpu_pool(updateExistingNodes=True))
    wait_for_keys(api, "gpu-1", "ml", [DEDICATED])
    edit_pool(api, updateExistingNodes=False, taints=None)
    wait_until_the_controller_has_looked(api)
    assert keys(api.get("Node", "gpu-1")) == ("ml", [DEDICATED])
    edit_pool(api, updateExistingNodes=True)
    wait_for_keys(api, "gpu-1", "ml", [])


def test_an_admins_removal_stands_through_an_edit_of_the_pool(cluster, api):
    add_pool(cluster, gpu_pool(protect=True, updateExistingNodes=True))
    cluster.add_nodes(gpu_node())
    cluster.plane.kubectl(*UNLABEL, user=POOL_ADMIN)
    edit_pool(api, taints=[DEDICATED | {"value": "training"}])
    wait_for_keys(api, "gpu-1", None, [DEDICATED | {"value": "training"}])


def test_two_pools_that_disagree_are_reported_and_never_fight(cluster, api):
    add_pool(cluster, gpu_pool("second", updateExistingNodes=True))
    cluster.add_nodes(gpu_node())
    add_pool(cluster, gpu_pool("first", labels={TEAM: "web"}, updateExistingNodes=True))
    for name in "first", "second":
        wait_until(lambda name=name: readiness(api, "PlacementPool", name)["status"] == "False")
        message = readiness(api, "PlacementPool", name)["message"]
        assert all(word in message for word in ("first", "second", TEAM, "gpu-1")), message
    uid = api.get("Node", "gpu-1")["metadata"]["uid"]
    told = api.within("default")
    wait_until(lambda: any(each["involvedObject"]["uid"] == uid for each in events(told, "PoolConflict")))
    wait_until_the_controller_has_looked(api)
    # The controller manager writes this on every new node, and nothing more.
    wait_until(lambda: "node.alpha.kubernetes.io/ttl" in api.get("Node", "gpu-1")["metadata"]["annotations"])
    settled = api.get("Node", "gpu-1")
    wait_until_the_controller_has_looked(api)
    assert api.get("Node", "gpu-1") == settled
    assert keys(settled) == ("ml", [DEDICATED])

    edit_pool(api, "second", labels=None)
    wait_for_keys(api, "gpu-1", "web", [DEDICATED])
    wait_until(lambda: readiness(api, "PlacementPool", "first")["status"] == "True")


def test_the_pool_label_brings_the_pools_selector_and_all_its_tolerations(cluster, api):
    foreign = {"key": "example.com/driver", "effect": "NoSchedule"}
    add_pool(cluster, gpu_pool(tolerations=[{"key": "example.com/driver", "operator": "Exists"}]))
    cluster.add_nodes(*mixed_nodes(), gpu_node(taints=[foreign]))
    fills_only(api, deployment("web", 3, labels={POOL: "gpu"}), "gpu-1")


def test_a_pod_that_its_only_pool_cannot_run_is_denied(cluster, api):
    add_pool(cluster, gpu_pool(cannotRun=["volumeClaims"]))
    claim = [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]
    message = refusal(api.create, deployment(labels={POOL: "gpu"}, volumes=claim))
    assert "gpu" in message
    assert "claim" in message.lower()
    assert refusal(api.create, deployment(labels={POOL: "gpu"}, hostNetwork=True)) == ""


def test_a_pool_named_burst_replaces_the_built_in_one(cluster, api):
    taint = {"key": "example.com/remote", "value": "yes", "effect": "NoExecute"}
    add_pool(cluster, pool("burst", {"remote": "yes"}, taints=[taint]))
    cluster.add_nodes(
        *local_nodes(1, holds=2), virtual_node(), node("remote-1", holds=2, labels={"remote": "yes"})
    )
    api.create(deployment("web", 5, labels={BURST: "localPrefer"}))
    wait_for_nodes(api, {"local-1": 2, "remote-1": 2, "unschedulable": 1})

    api.scale("web", 0)
    wait_for_nodes(api, {})
    fills_only(api, deployment("off", 3, labels={BURST: "off"}, tolerations=TOLERATE_ALL), "local-1")


def test_a_pool_named_burst_keeps_each_built_in_check_that_it_does_not_lift(cluster, api):
    add_pool(cluster, pool("burst", {"type": "virtual-kubelet"}, cannotRun=["volumeClaims"]))
    cluster.add_nodes(virtual_node(taints=[]))
    container = {"name": "app", "image": "app", "securityContext": {"privileged": True}}
    claim = {"name": "data", "persistentVolumeClaim": {"claimName": "data"}}

    def denial(**spec):
        return refusal(api.create, pod(labels={BURST: "enforce"}, **spec))

    assert "cannot run privileged" in denial(containers=[container])
    assert "cannot run volumeClaims" in denial(volumes=[claim])

    api.patch("PlacementPool", "burst", {"spec": {"canRun": ["privileged"]}})
    wait_until(lambda: not denial(containers=[container]))
    wait_for_nodes(api, {"virtual-1": 1})
    assert "cannot run hostNetwork" in denial(hostNetwork=True)
    assert "cannot run volumeClaims" in denial(volumes=[claim])


def test_a_pool_named_hybrid_replaces_the_built_in_one(cluster, api):
    add_pool(cluster, gpu_pool("hybrid", protect=True))
    cluster.add_nodes(*mixed_nodes(), gpu_node())
    fills_only(api, deployment("web", 3, labels={HYBRID: "require"}), "gpu-1")
    assert "pool hybrid" in refusal(cluster.plane.kubectl, *UNTAINT)
    assert taints_of(api.create(hybrid_node("hybrid-3", taints=[]))) == []


def test_deleting_a_pool_named_hybrid_leaves_its_keys_and_brings_back_the_built_in_one(cluster, api):
    selector = {"alibabacloud.com/nodepool-type": "hybridcloud"}
    add_pool(cluster, pool("hybrid", selector, labels={TEAM: "ml"}, taints=[DEDICATED]))
    cluster.add_nodes(hybrid_node(taints=[]))
    api.delete("PlacementPool", "hybrid")
    wait_until(lambda: HYBRID_TAINT in taints_of(api.get("Node", "hybrid-1")))
    assert keys(api.get("Node", "hybrid-1")) == ("ml", [DEDICATED, HYBRID_TAINT])


@pytest.mark.parametrize(
    ("spec", "word"),
    [
        ({"labels": {"kubernetes.io/role": "gpu"}}, "reserved"),
        ({"labels": {"team": "-ml"}}, "team"),
        ({"labels": {"team": "m" * 64}}, "63"),
        ({"labels": {"a') || true || ('": "b"}}, "labels"),
        ({"labels": {"a,label:b": "c"}}, "labels"),
        ({"labels": {"gpu": "no"}}, "nodeSelector"),
        ({"taints": [{"key": "a~1b", "effect": "NoSchedule"}]}, "taints"),
        ({"taints": [{"key": "a", "effect": "Never"}]}, "NoSchedule"),
        ({"cannotRun": ["windows"]}, "hostPath"),
    ],
)
def test_a_bad_pool_is_denied(api, spec, word):
    assert word in refusal(api.create, gpu_pool(**spec))


def test_the_open_prefixes_and_an_empty_value_reach_the_node_and_are_guarded(cluster, api):
    labels = {"node.kubernetes.io/role": "gpu", "kubelet.kubernetes.io/flag": ""}
    add_pool(cluster, gpu_pool(labels=labels, protect=True))
    assert labels.items() <= api.create(gpu_node())["metadata"]["labels"].items()
    for key in labels:
        assert key in refusal(api.patch, "Node", "gpu-1", {"metadata": {"labels": {key: None}}})


def test_a_pool_that_matches_no_node_gets_a_warning(cluster, api):
    cluster.add_nodes(*local_nodes(1))
    wait_until(lambda: "matches no node" in " ".join(api.create(gpu_pool(), dry_run=True).warnings))
