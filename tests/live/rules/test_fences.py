"""A fence on a Namespace holds, whatever its pods, its policies and other webhooks say."""

import pytest

from sandbox.objects import deployment, pod
from sandbox.waiting import wait_until
from tests.live.support.actions import fills_only
from tests.live.support.builders import BURST, HYBRID, POOL, TOLERATE_ALL, mixed_nodes, policy, profile
from tests.live.support.other_webhook import other_webhook
from tests.live.support.readers import placed_by, refusal, wait_for_nodes

ON_PREMISES = "hybrid-1", "hybrid-2"


def fence(cluster, labels):
    cluster.api.patch("Namespace", cluster.namespace, {"metadata": {"labels": labels}})
    cluster.wait_until_admitted(
        pod("probe"), lambda admitted: {"affinity", "nodeSelector"} & admitted["spec"].keys()
    )
    # The API server reads a namespace's labels from a cache of its own.
    wait_until(lambda: refusal(cluster.api.create, pod("probe", nodeName="virtual-1"), dry_run=True))


@pytest.fixture
def fenced(cluster):
    cluster.add_nodes(*mixed_nodes())
    fence(cluster, {HYBRID: "require"})
    return cluster.api


def daemon_set():
    agent = deployment("agent", tolerations=TOLERATE_ALL, cpu="0") | {"kind": "DaemonSet"}
    del agent["spec"]["replicas"]
    return agent


@pytest.mark.parametrize(
    ("labels", "nodes"),
    [
        ({HYBRID: "require"}, ON_PREMISES),
        ({POOL: "np-2"}, ["hybrid-2"]),
        ({BURST: "off"}, ["local-1", *ON_PREMISES]),
    ],
)
def test_a_fence_holds_against_a_pod_that_tolerates_everything(cluster, api, labels, nodes):
    cluster.add_nodes(*mixed_nodes())
    fence(cluster, labels)
    fills_only(api, deployment("web", 7, tolerations=TOLERATE_ALL), *nodes)


def test_the_first_pod_of_a_new_fenced_namespace_is_confined(cluster):
    cluster.add_nodes(*mixed_nodes())
    fills_only(cluster.new_namespace({POOL: "np-1"}), deployment("web", 3), "hybrid-1")


@pytest.mark.parametrize(
    "rule",
    [profile(), profile(strategy="auto"), profile(local={"maxNum": 9}), policy("burst", "local", "hybrid")],
    ids=["localPrefer", "auto", "capped", "tiers"],
)
def test_a_fence_strikes_a_policys_tiers_outside_it(cluster, fenced, rule):
    cluster.apply_policy(rule)
    fills_only(fenced, deployment("web", 5, tolerations=TOLERATE_ALL), *ON_PREMISES)


def test_a_pod_that_a_profile_leaves_no_tier_inside_is_denied(fenced):
    fenced.create(profile(strategy="enforce"))
    message = wait_until(lambda: refusal(fenced.create, pod(), dry_run=True))
    assert f"ScheduleProfile {fenced.namespace}/web" in message
    assert HYBRID in message


@pytest.mark.parametrize("labels", [{BURST: "auto"}, {BURST: "localPrefer"}, {HYBRID: "allow"}])
def test_no_label_widens_a_fence(fenced, labels):
    fills_only(fenced, deployment("web", 5, pod_labels=labels), *ON_PREMISES)


def test_a_label_that_leaves_no_tier_inside_is_denied(fenced):
    for manifest in pod(labels={BURST: "enforce"}), deployment(labels={BURST: "enforce"}):
        message = refusal(fenced.create, manifest)
        assert "enforce" in message
        assert HYBRID in message


def test_a_node_name_must_be_inside(fenced):
    for name in "local-1", "virtual-1", "not-yet":
        assert name in refusal(fenced.create, pod(nodeName=name))
        assert name in refusal(fenced.create, deployment(nodeName=name))
    assert refusal(fenced.create, pod(nodeName="hybrid-1")) == ""


def test_only_the_daemon_set_controllers_own_pods_are_exempt(fenced):
    fenced.create(daemon_set())
    wait_for_nodes(fenced, dict.fromkeys(["local-1", "virtual-1", *ON_PREMISES], 1))
    forged = pod(tolerations=TOLERATE_ALL)
    forged["metadata"]["ownerReferences"] = fenced.list("Pod")[0]["metadata"]["ownerReferences"]
    assert HYBRID in refusal(fenced.create, forged)


def test_a_pod_whose_affinity_a_later_webhook_strips_is_denied(fenced, tmp_path):
    with other_webhook(fenced, tmp_path, lambda _: [{"op": "remove", "path": "/spec/affinity"}], name="zzzz"):
        message = refusal(fenced.create, pod())
    assert 'fence.podplacer.io" denied the request' in message
    assert HYBRID in message


def test_in_an_outage_a_fenced_namespace_takes_no_pod_but_a_daemon_sets(cluster, fenced):
    cluster.server.kill()
    assert "failed calling webhook" in refusal(fenced.create, pod())
    assert "failed calling webhook" in refusal(fenced.create, pod(nodeName="local-1"))
    assert refusal(cluster.new_namespace().create, pod()) == ""
    fenced.create(daemon_set())
    wait_for_nodes(fenced, dict.fromkeys(["local-1", "virtual-1", *ON_PREMISES], 1))


def test_another_value_on_a_namespace_does_nothing_and_gets_a_warning(cluster, api):
    answer = api.patch("Namespace", cluster.namespace, {"metadata": {"labels": {BURST: "enforce"}}})
    assert "does nothing" in " ".join(answer.warnings)
    cluster.apply_policy(policy("local", selector={"matchLabels": {"app": "later"}}), {"app": "later"})
    admitted = api.create(pod())
    assert (placed_by(admitted), admitted["spec"].get("nodeSelector")) == (None, None)
