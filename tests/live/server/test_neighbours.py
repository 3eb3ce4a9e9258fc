"""Beside another webhook, a queue, a kubelet under NodeRestriction, and the API server's own checks."""

import json

import pytest
from click.testing import CliRunner

from sandbox.objects import deployment, is_gated, node, pod, virtual_node, wait_for_spread
from sandbox.waiting import wait_until
from tests.live.support.builders import LOCAL_PREFER, job, policy, pool
from tests.live.support.other_webhook import other_webhook
from tests.live.support.readers import placed_by, refusal, wait_for_event, wait_for_nodes
from webhook.cli import main
from webhook.model import names

ZONE = "topology.kubernetes.io/zone"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
FLAVOR = {"type": "virtual-kubelet"}


def require_zone_a(arrived):
    """In the pod's last required term, as a Kyverno rule with the index -1 does."""
    zone = {"key": ZONE, "operator": "In", "values": ["a"]}
    affinity = arrived["spec"].get("affinity", {}).get("nodeAffinity", {})
    terms = affinity.setdefault(REQUIRED, {"nodeSelectorTerms": [{"matchExpressions": []}]})
    terms["nodeSelectorTerms"][-1]["matchExpressions"].append(zone)
    return [{"op": "add", "path": "/spec/affinity", "value": {"nodeAffinity": affinity}}]


def test_a_zone_that_another_webhook_adds_to_the_last_term_holds_in_every_tier(cluster, api, tmp_path):
    cluster.add_nodes(
        node("local-1", holds=4, labels={ZONE: "a"}),
        node("local-2", labels={ZONE: "b"}),
        virtual_node("virtual-1", labels={ZONE: "a"}),
        virtual_node("virtual-2", labels={ZONE: "b"}),
    )
    with other_webhook(api, tmp_path, require_zone_a):
        api.create(deployment("web", 6, labels=LOCAL_PREFER))
        wait_for_nodes(api, {"local-1": 4, "virtual-1": 2})


def test_a_policy_matches_the_labels_that_a_pod_came_with(cluster, api, tmp_path):
    cluster.apply_policy(policy("local"))
    added = {"matchLabels": {"app": "web", "added": "yes"}}
    cluster.apply_policy(policy("burst", name="added", selector=added), added["matchLabels"])
    add_label = [{"op": "add", "path": "/metadata/labels/added", "value": "yes"}]
    with other_webhook(api, tmp_path, lambda _: add_label):
        admitted = api.create(pod())
    assert (placed_by(admitted), admitted["metadata"]["labels"]["added"]) == ("PlacementPolicy/web", "yes")


def unsuspend_as_kueue_does(api):
    patch = {"spec": {"suspend": False, "template": {"spec": {"nodeSelector": FLAVOR}}}}
    return api.patch("Job", "web", patch)


def suspended_job():
    made = job(2)
    made["spec"]["suspend"] = True
    return made


def test_a_flavor_outside_the_tiers_is_allowed_and_the_pods_say_why_they_wait(cluster, api):
    cluster.add_nodes(node("local-1"), virtual_node())
    cluster.apply_policy(policy("local"))
    assert "contradict" in refusal(api.create, job(1, nodeSelector=FLAVOR))
    assert "contradict" in refusal(api.create, pod(nodeSelector=FLAVOR))

    api.create(suspended_job())
    [warning] = unsuspend_as_kueue_does(api).warnings
    assert "pods will not run" in warning
    wait_for_spread(api, {"gated": 2})
    assert "type" in wait_for_event(api, "NoTier")["message"]

    api.apply(policy("local", "burst"))
    wait_for_spread(api, {"virtual": 2})


def test_a_flavor_does_not_take_a_job_past_a_fence(cluster):
    fenced = cluster.new_namespace({names.BURST_LABELS[0]: "off"})
    fenced.create(suspended_job())
    unsuspend_as_kueue_does(fenced)
    assert "fence" in wait_for_event(fenced, "FailedCreate")["message"]
    assert not fenced.list("Pod")


def store_unchecked(cluster, *manifests):
    """As an earlier release stored them."""
    cluster.server.kill()
    for manifest in manifests:
        cluster.api.create(manifest)
    cluster.podplacer.wait_until_called(cluster.server.start())


def register_as_a_kubelet(cluster, name, labels):
    identity = f"--as=system:node:{name}", "--as-group=system:nodes"
    manifest = json.dumps(node(name, labels=labels))
    arguments = "create", "--dry-run=server", "--validate=false", "-f-", *identity
    return cluster.plane.kubectl(*arguments, stdin=manifest, check=False).stderr


def spread_by(selector, keys):
    fields = {"maxSkew": 1, "topologyKey": ZONE, "whenUnsatisfiable": "ScheduleAnyway"}
    return {"topologySpreadConstraints": [fields | {"labelSelector": selector, "matchLabelKeys": keys}]}


def apart_by(selector, keys):
    term = {"topologyKey": ZONE, "labelSelector": selector, "matchLabelKeys": keys}
    return {"affinity": {"podAntiAffinity": {REQUIRED: [term]}}}


APP_IN_WEB = {"matchExpressions": [{"key": "app", "operator": "In", "values": ["web"]}]}


@pytest.mark.parametrize("key", ["k8s.io/team", "example.k8s.io/team"])
def test_a_pools_label_under_k8s_io_is_denied(api, key):
    assert "could not register" in refusal(api.create, pool("gpu", {"gpu": "yes"}, labels={key: "ml"}))
    assert refusal(api.create, pool("gpu", {"gpu": "yes"}, labels={"notk8s.io/team": "ml"})) == ""


def test_a_key_that_matchlabelkeys_repeats_is_denied_when_the_policy_is_applied(api):
    for fields in spread_by, apart_by:
        assert "in the labelSelector too" in refusal(api.create, policy(**fields(APP_IN_WEB, ["app"])))
        assert "listed twice" in refusal(api.create, policy(**fields({}, ["app", "app"])))
        assert refusal(api.create, policy(**fields(APP_IN_WEB, ["rev"])), dry_run=True) == ""


def test_what_is_denied_today_stays_in_force_where_it_is_stored_and_doctor_finds_it(cluster, api):
    harmful = pool("gpu", {"gpu": "yes"}, labels={"k8s.io/team": "ml"})
    repeating = policy(name="spread", selector={}, **spread_by(APP_IN_WEB, ["app"]))
    allowed = pool("arm", {"arm": "yes"}, labels={"node.kubernetes.io/team": "ml"})
    store_unchecked(cluster, harmful, allowed, repeating, policy({"pool": "gpu", "max": 1}))

    # Why the two are denied: each makes the API server refuse something else.
    assert "not allowed to set the following labels" in register_as_a_kubelet(cluster, "a", {"gpu": "yes"})
    assert register_as_a_kubelet(cluster, "b", {"arm": "yes"}) == ""
    assert "both matchLabelKeys and labelSelector" in refusal(api.create, pod("other"))

    cluster.add_nodes(node("gpu-1", labels={"gpu": "yes"}))
    assert is_gated(api.create(pod()))
    wait_until(lambda: api.get("Pod", "web")["spec"].get("nodeName") == "gpu-1")
    env = {"KUBECONFIG": str(cluster.plane.kubeconfig())}
    assert CliRunner().invoke(main, ["doctor"], env=env).stdout.count("would be denied today") == 2
