"""Without the server, the API server itself refuses a pod that could pass a quota."""

import json
import time

import pytest

from sandbox.control_plane import POOL_ADMIN
from sandbox.objects import VIRTUAL_TAINT, node, pod, where
from sandbox.waiting import wait_until
from tests.live.support.builders import MARK, TOLERATE_ALL, policy, pool, quota, small_nodes
from tests.live.support.commands import run
from tests.live.support.readers import is_marked, placed_by, refusal, wait_for_place
from tests.live.support.server_rights import freeze
from webhook.model import names
from webhook.model.outage_guard import MAX_TAINTS, MAX_TOLERATIONS, WATCH_LAG

KEY, VALUE = VIRTUAL_TAINT["key"], VIRTUAL_TAINT["value"]
KINDS = "ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding"
TOLERANT = pod(tolerations=TOLERATE_ALL)
RESEARCH = {"department": "research"}
FOR_RESEARCH = {"matchLabels": RESEARCH}
OPENING = [
    {"key": "", "operator": "Exists", "effect": ""},
    {"key": KEY, "operator": "", "value": VALUE},
    {"operator": "Exists"},
    {"operator": "Exists", "effect": "NoSchedule"},
    {"key": KEY, "operator": "Exists"},
    {"key": KEY, "operator": "Exists", "effect": "NoSchedule"},
    {"key": KEY, "value": VALUE},
    {"key": KEY, "operator": "Equal", "value": VALUE, "effect": "NoSchedule"},
]
HARMLESS = [
    {"operator": "Exists", "effect": "NoExecute"},
    {"key": KEY, "operator": "Exists", "effect": "PreferNoSchedule"},
    {"key": KEY},
    {"key": KEY, "value": "other"},
    {"key": "other", "operator": "Exists"},
]


def is_stopped(api, manifest):
    """Whether our admission policy refuses the pod. Any other refusal fails the test."""
    message = refusal(api.create, manifest, dry_run=True)
    assert not message or "ValidatingAdmissionPolicy 'podplacer-quotas'" in message
    return bool(message)


def guard_of(api, name="serverless"):
    return api.get("PlacementQuota", name).get("status", {}).get("outageGuard")


def guarded(cluster, manifest):
    cluster.api.apply(manifest)
    wait_until(lambda: guard_of(cluster.api, manifest["metadata"]["name"]))


def kill_server(cluster, api=None, stopped=TOLERANT):
    """An API server takes up to 30 s to learn of the kind that is a policy's parameter."""
    cluster.server.kill()
    wait_until(lambda: is_stopped(api or cluster.api, stopped))


@pytest.fixture
def limited(cluster):
    cluster.add_nodes(*small_nodes())
    guarded(cluster, quota(hard={"cpu": "1"}))


def test_in_an_outage_only_a_pod_that_could_enter_the_pool_is_refused(cluster, api, limited):
    kill_server(cluster)
    assert [each for each in OPENING if not is_stopped(api, pod(tolerations=[*HARMLESS, each]))] == []
    assert not is_stopped(api, pod(tolerations=HARMLESS))
    assert is_stopped(api, pod(nodeName="virtual-1"))
    assert not is_stopped(api, pod(nodeName="local-1"))
    assert "PlacementQuota serverless limits the pool burst" in refusal(api.create, TOLERANT)
    assert "quota-entry" in refusal(api.create, pod(labels={MARK: "unfenced"}, tolerations=TOLERATE_ALL))
    api.create(pod("plain"))
    wait_for_place(api, "plain", "local")


def test_it_has_the_exemptions_of_the_webhook(cluster, api, limited):
    def passes(user, *groups):
        identity = f"--as={user}", *(f"--as-group={each}" for each in (*groups, "system:masters"))
        create = "create", "--dry-run=server", "-n", api.namespace, "-f-", *identity
        return not refusal(cluster.plane.kubectl, *create, stdin=json.dumps(TOLERANT))

    cluster.register("--guard-user=ann", "--guard-group=platform")
    kill_server(cluster)
    wait_until(lambda: passes("ann"))
    assert not passes("bob")
    assert passes("bob", "platform")
    assert passes("a-kubelet", "system:nodes")
    assert passes(names.DAEMON_SET_CONTROLLER)
    assert not is_stopped(cluster.plane.api_as(POOL_ADMIN).within(api.namespace), TOLERANT)
    assert not is_stopped(api, pod(tolerations=TOLERATE_ALL, schedulingGates=[{"name": names.GATE}]))
    assert not is_stopped(api.within("kube-system"), TOLERANT)


def test_it_covers_the_namespaces_that_the_quota_selects(cluster):
    expressions = [
        {"key": "tier", "operator": "In", "values": ["a", "b"]},
        {"key": "stage", "operator": "NotIn", "values": ["prod"]},
        {"key": "billed", "operator": "Exists"},
        {"key": "free", "operator": "DoesNotExist"},
    ]
    selector = FOR_RESEARCH | {"matchExpressions": expressions}
    selected = RESEARCH | {"tier": "b", "billed": ""}
    changes = {"department": "shop"}, {"tier": "c"}, {"stage": "prod"}, {"free": ""}
    others = {}, RESEARCH | {"tier": "b"}, RESEARCH | {"billed": ""}, *(selected | each for each in changes)
    guarded(cluster, quota(hard={"cpu": "1"}, namespaceSelector=selector))
    kill_server(cluster, cluster.new_namespace(selected))
    assert is_stopped(cluster.new_namespace(selected | {"stage": "test"}), TOLERANT)
    assert [each for each in others if is_stopped(cluster.new_namespace(each), TOLERANT)] == []


def test_it_follows_the_pools_taints_and_leaves_out_a_pool_with_none(cluster, api):
    taints = [{"key": "gpu", "effect": "NoSchedule"}, {"key": "team", "value": "ml", "effect": "NoExecute"}]
    api.apply(pool("gpu", {"gpu": "yes"}, taints=taints))
    cluster.add_nodes(node("gpu-1", labels={"gpu": "yes"}, taints=taints))
    guarded(cluster, quota(pool="gpu", hard={"cpu": "1"}))
    kill_server(cluster, stopped=pod(tolerations=taints))
    assert [is_stopped(api, pod(tolerations=[each])) for each in taints] == [False, False]

    api.patch("Node", "gpu-1", {"spec": {"taints": taints[:1]}})
    api.apply(pool("gpu", {"gpu": "yes"}, taints=taints[:1]))
    wait_until(lambda: is_stopped(api, pod(tolerations=taints[:1])))
    api.apply(pool("gpu", {"gpu": "yes"}))
    wait_until(lambda: not is_stopped(api, TOLERANT))
    assert guard_of(api) is None


def test_no_number_or_length_of_tolerations_uses_up_its_budget(cluster, api):
    """An expression that runs out of budget fails open."""
    prefix = ".".join(["a" * 61] * 4)
    taints = [
        {"key": f"{prefix}/{number:063}", "value": "v" * 63, "effect": "NoSchedule"}
        for number in range(MAX_TAINTS)
    ]
    filler = [
        taints[-1] | {"operator": "Equal", "value": f"{number:063}"} for number in range(4 * MAX_TOLERATIONS)
    ]
    api.apply(pool("wide", {"wide": "yes"}, taints=taints))
    guarded(cluster, quota(pool="wide", hard={"cpu": "1"}))
    kill_server(cluster)
    assert sum(map(len, guard_of(api)["taintSets"])) == MAX_TAINTS
    most = filler[: MAX_TOLERATIONS - 4]  # the API server adds three
    assert not is_stopped(api, pod(tolerations=most))
    assert is_stopped(api, pod(tolerations=[*most, taints[-1]]))
    assert is_stopped(api, pod(tolerations=[*filler, taints[-1]]))


def test_a_new_quota_is_guarded_only_once_the_servers_have_had_time_to_see_it(cluster):
    started = time.monotonic()
    guarded(cluster, quota(hard={"cpu": "1"}))
    assert time.monotonic() - started >= WATCH_LAG


def test_a_server_that_is_behind_a_namespaces_label_has_no_pod_refused(cluster, api):
    cluster.add_nodes(*small_nodes())
    cluster.apply_policy(policy("burst"))
    guarded(cluster, quota(hard={"cpu": "250m"}, namespaceSelector=FOR_RESEARCH))
    kill_server(cluster, cluster.new_namespace(RESEARCH))
    freeze(cluster, "namespaces")
    assert not is_marked(api.create(pod("other", tolerations=TOLERATE_ALL), dry_run=True))

    api.patch("Namespace", api.namespace, {"metadata": {"labels": RESEARCH}})
    assert where(api.create(pod("other", tolerations=TOLERATE_ALL), dry_run=True)) == "gated"
    named = pod("named", nodeName="local-1", tolerations=TOLERATE_ALL)
    assert is_marked(api.create(named, dry_run=True))
    created = api.create(pod("web"))
    assert (where(created), placed_by(created)) == ("gated", "PlacementPolicy/web")
    wait_for_place(api, "web", "virtual")


def test_no_pod_is_refused_as_a_quota_or_its_pool_goes(cluster, api):
    """With no controller to clear it, the status goes on naming the taints of the missing pool."""
    api.apply(pool("gpu", {"gpu": "yes"}, taints=[{"key": "gpu", "effect": "NoSchedule"}]))
    cluster.add_nodes(*small_nodes())
    guarded(cluster, quota(pool="gpu", hard={"cpu": "1"}))
    kill_server(cluster)
    cluster.restart_server()
    cluster.stop_controllers()
    api.delete("PlacementPool", "gpu")
    cluster.wait_until_admitted(pod(), lambda admitted: not is_marked(admitted))
    assert not is_stopped(api, TOLERANT)
    api.create(pod("meanwhile", tolerations=TOLERATE_ALL))

    api.delete("PlacementQuota", "serverless")
    wait_until(lambda: not is_marked(api.create(TOLERANT, dry_run=True)))
    cluster.start_controller()
    wait_until(lambda: api.get("Pod", "meanwhile")["spec"].get("nodeName"))


def test_a_controller_in_audit_mode_disarms_a_policy_that_was_left_behind(cluster, api, limited):
    cluster.stop_controllers()
    cluster.start_controller("--mode=audit")
    wait_until(lambda: guard_of(api) is None)


@pytest.mark.no_controller
@pytest.mark.parametrize("flag", ["--mode=audit", "--ordering=soft", "--disable=PlacementQuota"])
def test_register_removes_it_where_no_quota_is_enforced(cluster, api, flag):
    assert [len(api.list(kind)) for kind in KINDS] == [1, 1]
    cluster.register(flag)
    assert [api.list(kind) for kind in KINDS] == [[], []]


@pytest.mark.no_controller
def test_uninstall_deletes_it_before_the_webhooks_and_the_hook_deletes_what_is_left(cluster, api):
    cluster.cleanup.callback(cluster.podplacer.register)
    said = run(cluster, "uninstall", "--yes").stdout
    assert said.index(f"{KINDS[0]}/podplacer-quotas deleted") < said.index("WebhookConfiguration/")
    assert [api.list(kind) for kind in KINDS] == [[], []]

    cluster.podplacer.register()
    for kind in "MutatingWebhookConfiguration", "ValidatingWebhookConfiguration":
        api.delete_all(kind)
    assert run(cluster, "uninstall", "--if-removed").exit_code == 0
    assert [api.list(kind) for kind in KINDS] == [[], []]
