"""`--mode audit` and `--disable`, given alike to register, the server and the controller."""

from sandbox.objects import deployment, hybrid_node, local_nodes, pod, virtual_node, wait_for_spread
from sandbox.waiting import wait_until
from tests.live.support.actions import fills_only, install
from tests.live.support.builders import BURST, HYBRID, LOCAL_PREFER, mixed_nodes, policy, pool, profile
from tests.live.support.readers import placed_by, readiness, refusal, taints_of, wait_for_nodes


def told(answer):
    return " ".join(answer.warnings)


def test_audit_mode_changes_and_denies_nothing_and_says_what_it_would_do(cluster, api):
    install(cluster, "--mode=audit")
    cluster.add_nodes(*local_nodes(1, holds=1), virtual_node(), hybrid_node("hybrid-2"))
    admitted = api.create(pod(labels={BURST: "enforce"}), dry_run=True)
    assert admitted["spec"] == api.create(pod(), dry_run=True)["spec"]
    assert f"would patch: label/{BURST}" in told(admitted)
    assert "would deny" in told(api.create(deployment(labels={BURST: "typo"}), dry_run=True))
    assert "would deny" in told(api.patch("Node", "hybrid-2", {"spec": {"taints": None}}))
    api.delete("Node", "hybrid-2")
    fenced = cluster.new_namespace({HYBRID: "require"})
    wait_until(lambda: "would deny" in told(fenced.create(pod(nodeName="local-1"), dry_run=True)))
    for outcome in "would-patch", "would-deny":
        assert cluster.server.metric("podplacer_reviews_total", outcome=outcome)
    for outcome in "patched", "denied":
        assert not cluster.server.metric("podplacer_reviews_total", outcome=outcome)

    joined = api.create(hybrid_node(taints=[], holds=0))
    assert (taints_of(joined), "would patch" in told(joined)) == ([], True)
    api.create(pool("all", {"kubernetes.io/os": "linux"}, labels={"team": "ml"}, updateExistingNodes=True))
    api.create(policy("local", "burst"))
    api.create(deployment("web", 3))
    wait_for_nodes(api, {"local-1": 1, "unschedulable": 2})
    wait_until(lambda: api.get("PlacementPolicy", "web").get("status", {}).get("waiting") == 2)
    wait_until(lambda: readiness(api, "PlacementPool", "all"))
    later = api.get("Node", "hybrid-1")
    assert (later["metadata"]["labels"], taints_of(later)) == (joined["metadata"]["labels"], [])
    assert not any(map(placed_by, api.list("Pod")))
    assert not cluster.controller.metric("podplacer_writes_total")

    cluster.server.kill()
    assert refusal(api.create, pod("labelled", labels={BURST: "enforce"})) == ""
    assert refusal(fenced.create, pod()) == ""


def test_a_disabled_input_is_left_to_the_vendor_and_the_others_still_work(cluster, api):
    install(cluster, "--disable=burst-label", "--disable=ScheduleProfile")
    cluster.add_nodes(*mixed_nodes())
    assert (
        refusal(api.create, profile(strategy="enforce", annotations={"podplacer.io/wait-for": "soon"})) == ""
    )
    api.create(profile("valid", "enforce"))
    assert placed_by(api.create(pod(labels={BURST: "typo"}), dry_run=True)) is None
    fills_only(api, deployment("web", 3, pod_labels=LOCAL_PREFER), "local-1")

    cluster.apply_policy(
        policy("hybrid", "burst", name="ours", selector={"matchLabels": {"app": "api"}}), {"app": "api"}
    )
    api.create(deployment("api", 5, pod_labels={BURST: "off"}))
    wait_for_spread(api, {"hybrid": 4, "virtual": 1}, "app=api")
    wait_until(lambda: readiness(api, "PlacementPolicy", "ours"))
    wait_for_nodes(api, {"local-1": 2, "unschedulable": 1}, "app=web")
    assert not any("status" in each for each in api.list("ScheduleProfile"))

    cluster.server.kill()
    assert refusal(api.create, pod("theirs", labels={BURST: "enforce"})) == ""
    assert refusal(cluster.new_namespace({BURST: "off"}).create, pod()) == ""
    assert "failed calling webhook" in refusal(api.create, pod("ours", labels={HYBRID: "allow"}))
