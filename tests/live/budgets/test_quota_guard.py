"""What a team with the `edit` role can do about a full quota, and what an admin can."""

import json

import pytest
from click.testing import CliRunner

from sandbox.control_plane import POOL_ADMIN
from sandbox.objects import (
    VIRTUAL_TAINT,
    deployment,
    is_unschedulable,
    pod,
    wait_for_spread,
    where,
)
from sandbox.waiting import wait_until
from tests.live.support.actions import apply_quota
from tests.live.support.builders import (
    BURST,
    ENFORCE,
    HAS_RESIZE,
    HYBRID,
    LOCAL_PREFER,
    MARK,
    POOL,
    TOLERATE_ALL,
    policy,
    profile,
    quota,
    resource_policy,
    small_nodes,
)
from tests.live.support.commands import account, reading, run
from tests.live.support.readers import (
    is_marked,
    peak_cpus,
    placed_by,
    refusal,
    wait_for_event,
    wait_for_place,
)
from webhook.cli import main
from webhook.model.names import POOL_ADMINS

RBAC = "rbac.authorization.k8s.io"
LABELS = [
    *(
        {key: value}
        for key in (BURST, "bursting.cci.io/burst-to-cci")
        for value in ("enforce", "auto", "localPrefer")
    ),
    {POOL: "burst"},
    {HYBRID: "allow"},
    {BURST: "off"},
]
VIRTUAL = {"type": "virtual-kubelet"}
TO_BURST = {"tolerations": TOLERATE_ALL, "nodeSelector": VIRTUAL}
NO_REQUESTS = [{"name": "app", "image": "app"}]
OPENS_BURST = {"key": VIRTUAL_TAINT["key"], "operator": "Exists"}
QUEUE = [{"name": "example.com/queue"}]
LIFT_THE_GATE = {"spec": {"schedulingGates": None}}
UNMARK = {"metadata": {"labels": {MARK: None}}}
# Its group is unknown, so the garbage collector leaves the pod alone.
DAEMON_SET = {"apiVersion": "example.com/v1", "kind": "DaemonSet", "name": "none", "uid": "1"}
OF_A_DAEMON_SET = {"ownerReferences": [DAEMON_SET | {"controller": True}]}
GUARDED = "PlacementQuota serverless"


@pytest.fixture
def team(cluster, api):
    """An ordinary user's client. The local node has no room, and the pod `holder` has used the quota up."""
    cluster.add_nodes(*small_nodes(holds=0))
    apply_quota(cluster, quota(hard={"cpu": "1"}))
    # The role `edit` has neither resizes nor policies, and many teams are given them besides.
    groups = ["podplacer.io", "scheduling.cci.io", "scheduling.alibabacloud.com"]
    rules = [
        {"apiGroups": [""], "resources": ["pods/resize"], "verbs": ["patch"]},
        {"apiGroups": groups, "resources": ["*"], "verbs": ["*"]},
    ]
    api.create({"apiVersion": f"{RBAC}/v1", "kind": "Role", "metadata": {"name": "more"}, "rules": rules})
    for kind, name in ("Role", "more"), ("ClusterRole", "edit"):
        binding = {"apiVersion": f"{RBAC}/v1", "kind": "RoleBinding", "metadata": {"name": name}}
        subject = {"kind": "ServiceAccount", "name": "default", "namespace": api.namespace}
        api.create(
            binding | {"roleRef": {"apiGroup": RBAC, "kind": kind, "name": name}, "subjects": [subject]}
        )
    client = cluster.plane.api_as(f"{api.namespace}/default").within(api.namespace)
    wait_until(lambda: not refusal(client.create, pod("holder", labels=ENFORCE, cpu="1")))
    wait_for_place(api, "holder", "virtual")
    return client


def wait_until_judged(api):
    """Each waiting pod is one that the scheduler turned down, or one that the controller says it holds."""

    def are_judged():
        told = {each["involvedObject"]["name"] for each in api.list("Event") if each["reason"] != "Scheduled"}
        return all(
            each["spec"].get("nodeName") or each["metadata"]["name"] in told for each in api.list("Pod")
        )

    wait_until(are_judged, "every waiting pod to have an Event")


def adding(toleration):
    return [{"op": "add", "path": "/spec/tolerations/-", "value": toleration}]


def resize(client, name, cpu):
    change = [{"op": "replace", "path": "/spec/containers/0/resources/requests/cpu", "value": cpu}]
    return client.patch("Pod", name, change, subresource="resize")


def test_no_label_policy_or_toleration_gets_a_new_pod_past_a_full_quota(cluster, api, team):
    record = cluster.record()
    for number, labels in enumerate(LABELS):
        team.create(pod(f"labelled-{number}", labels=labels))
        team.create(pod(f"tolerant-{number}", labels=labels, tolerations=TOLERATE_ALL))
    team.create(pod("unruled", tolerations=TOLERATE_ALL))
    team.create(pod("selective", **TO_BURST))
    team.create(pod("self-marked", labels={MARK: "no", "podplacer.io/tier": "local"}, **TO_BURST))
    team.create(deployment("by-its-owner", labels=ENFORCE))
    for own in policy("burst"), profile(strategy="enforce"), resource_policy({"resource": "eci"}):
        name, source = own["kind"].lower(), f"{own['kind']}/web"
        selector = {"app": name}
        chosen = {"objectLabels": {"matchLabels": selector}} if "strategy" in own["spec"] else {}
        chosen = chosen or {"selector": selector if "units" in own["spec"] else {"matchLabels": selector}}
        team.create(own | {"spec": own["spec"] | chosen})
        cluster.wait_until_admitted(pod(name), lambda admitted, source=source: placed_by(admitted) == source)
        team.create(pod(name))

    for node, words in ("virtual-1", "is in the pool burst"), ("virtual-2", "does not exist"):
        assert words in refusal(team.create, pod(nodeName=node))
    pretender = pod("pretender", **TO_BURST)
    pretender["metadata"] |= OF_A_DAEMON_SET
    assert GUARDED in refusal(team.create, pretender)
    assert "forbidden" in refusal(team.delete, "PlacementQuota", "serverless")
    assert GUARDED in refusal(team.create, deployment(nodeName="virtual-1"))
    wait_until_judged(api)
    assert peak_cpus(record) == 1

    # The quota alone held them: as it makes room for four, four get in.
    api.apply(quota(hard={"cpu": "2"}))
    wait_until(lambda: sum(where(each) == "virtual" for each in api.list("Pod")) == 5)
    assert peak_cpus(record) == 2


def test_a_pod_with_no_request_is_kept_out_even_where_the_quota_has_room(api, team):
    team.delete("Pod", "holder")
    team.create(pod("labelled", labels=ENFORCE, containers=NO_REQUESTS))
    team.create(pod("selective", containers=NO_REQUESTS, **TO_BURST))
    team.create(pod("zero", labels=ENFORCE, cpu="0"))
    team.create(pod("tolerant", containers=NO_REQUESTS, tolerations=TOLERATE_ALL))
    assert "limits cpu, and the pod requests none" in wait_for_event(api, "AtCap")["message"]
    wait_for_spread(api, {"gated": 3, "local": 1})


def test_no_edit_gets_a_pod_past_a_full_quota(cluster, api, team):
    record, own = cluster.record(), {"key": "own", "operator": "Exists"}
    team.create(pod("gated", labels=ENFORCE))
    team.create(pod("plain"))
    team.create(pod("repeating", containers=NO_REQUESTS, tolerations=[own, own], nodeSelector=VIRTUAL))
    team.create(pod("queued", schedulingGates=QUEUE))
    wait_until(lambda: is_unschedulable(api.get("Pod", "plain")))

    assert "only podplacer lifts the gate" in refusal(team.patch, "Pod", "gated", LIFT_THE_GATE)
    for name in "plain", "queued":
        assert "would open the pool burst" in refusal(team.patch, "Pod", name, adding(OPENS_BURST))
    # Kubernetes lets a repeated toleration be overwritten, which leaves their number as it was.
    swap = [{"op": "replace", "path": "/spec/tolerations/1", "value": OPENS_BURST}]
    assert "would open the pool burst" in refusal(team.patch, "Pod", "repeating", swap)
    for name in "holder", "gated", "plain":
        assert f"the label {MARK} marks the pod" in refusal(team.patch, "Pod", name, UNMARK)

    # These edits pass, and gain nothing.
    team.patch("Pod", "plain", adding({"key": "other", "operator": "Exists"}))
    team.patch("Pod", "queued", LIFT_THE_GATE)
    disowned = {"labels": {BURST: None, "podplacer.io/tier": None, MARK: "no"}, "annotations": None}
    for name in "holder", "gated":
        team.patch("Pod", name, {"metadata": disowned})
    team.patch("Pod", "plain", {"metadata": {"labels": LOCAL_PREFER}})
    team.create(pod("last", labels=ENFORCE))
    wait_until_judged(api)
    assert peak_cpus(record) == 1

    admin = cluster.plane.api_as(POOL_ADMIN).within(api.namespace)
    admin.patch("Pod", "plain", adding(OPENS_BURST))
    wait_for_place(api, "plain", "virtual")
    wait_until(lambda: api.get("PlacementQuota", "serverless")["status"]["used"] == {"cpu": "1250m"})


def test_a_gated_pod_gains_nothing_by_claiming_a_daemon_set(cluster, api, team):
    record = cluster.record()
    pretender = pod("pretender", schedulingGates=[{"name": "podplacer.io/placement"}], **TO_BURST)
    pretender["metadata"] |= OF_A_DAEMON_SET
    team.create(pretender)
    for name, how in ("labelled", {"labels": ENFORCE}), ("unruled", TO_BURST):
        team.create(pod(name, **how))
        team.patch("Pod", name, {"metadata": OF_A_DAEMON_SET})
    team.create(pod("last", labels=ENFORCE))
    wait_until_judged(api)
    assert peak_cpus(record) == 1
    api.delete("PlacementQuota", "serverless")
    wait_for_spread(api, {"virtual": 5})


@pytest.mark.skipif(not HAS_RESIZE, reason="it is behind a feature gate")
def test_a_request_in_the_pool_can_be_lowered_in_place_and_not_raised(cluster, api, team):
    record = cluster.record()
    assert "cannot be raised in place" in refusal(resize, team, "holder", "2")
    team.create(pod("outside", nodeName="local-1"))
    resize(team, "outside", "2")
    team.create(pod("waiting", labels=ENFORCE))
    resize(team, "waiting", "500m")
    resize(team, "holder", "500m")
    wait_for_place(api, "waiting", "virtual")
    assert "cannot be raised in place" in refusal(resize, team, "holder", "1")
    # While the node says that an earlier resize cannot be done, the scheduler ignores what the spec asks.
    infeasible = {"type": "PodResizePending", "status": "True", "reason": "Infeasible"}
    running = {"name": "app", "image": "app", "imageID": "", "resources": {"requests": {"cpu": "500m"}}}
    status = {"phase": "Running", "conditions": [infeasible], "containerStatuses": [running]}
    api.patch("Pod", "holder", {"status": status}, subresource="status")
    assert "cannot be raised in place" in refusal(resize, team, "holder", "1")
    assert peak_cpus(record) == 1


def test_with_no_quota_a_create_costs_one_call_and_an_update_none(cluster, api):
    cluster.add_nodes(*small_nodes(holds=1))
    cluster.wait_until_admitted(pod(), lambda admitted: not is_marked(admitted))
    before = cluster.server.metric("podplacer_reviews_total", kind="Pod")
    api.create(pod("plain", labels={MARK: "copied"}))
    wait_for_place(api, "plain", "local")
    api.create(pod("spilled", labels=LOCAL_PREFER))
    api.create(pod("named", nodeName="virtual-1"))
    api.create(pod("large", cpu="2"))
    api.patch("Pod", "large", adding(OPENS_BURST))
    api.patch("Pod", "plain", {"metadata": {"labels": {"app": None}}})
    if HAS_RESIZE:
        resize(api, "named", "1")
    wait_for_spread(api, {"local": 1, "virtual": 3})
    api.delete_all("Pod")
    assert cluster.server.metric("podplacer_reviews_total", kind="Pod") == before + 4


def test_doctor_is_content_and_a_team_cannot_release_its_own_pods(cluster, api, team):
    result = run(cluster, "doctor")
    assert result.exit_code == 0, result.output
    team.create(pod("labelled", labels=ENFORCE))
    team.create(pod("spilling", labels=LOCAL_PREFER))
    team.create(pod("unruled", tolerations=TOLERATE_ALL))
    wait_until_judged(api)
    user = account(cluster, reading(["*"], "*"))
    wait_until(lambda: not refusal(team.list, "Node"))
    result = run(cluster, "release", "-n", api.namespace, user=user)
    assert (result.exit_code, result.stderr.count(GUARDED)) == (1, 3), result.output
    wait_for_spread(api, {"virtual": 1, "gated": 2, "pending": 1})


def test_an_admin_who_acts_as_another_user_gets_only_the_groups_in_the_kubeconfig(cluster, api, team):
    team.create(pod("labelled", labels=ENFORCE))
    wait_until_judged(api)

    def release_as_alice(*groups):
        path = cluster.plane.kubeconfig()
        config = json.loads(path.read_text())
        config["users"][0]["user"] |= {"as": "alice", "as-groups": groups}
        path.write_text(json.dumps(config))
        return CliRunner().invoke(main, ["release", "-n", api.namespace], env={"KUBECONFIG": str(path)})

    result = release_as_alice("system:masters")
    assert (result.exit_code, result.stderr.count(GUARDED)) == (1, 1), result.output
    wait_for_spread(api, {"virtual": 1, "gated": 1})
    assert release_as_alice("system:masters", POOL_ADMINS).exit_code == 0
    wait_for_spread(api, {"virtual": 2})


def test_in_an_outage_the_guard_holds_missed_pods_count_and_admins_have_a_way_out(cluster, api, team):
    team.create(pod("gated", labels=ENFORCE))
    team.create(pod("plain"))
    others = cluster.new_namespace(), cluster.new_namespace()
    for other in others:
        other.create(pod("labelled", labels=ENFORCE, cpu="2"))
        other.create(pod("spilling", labels=LOCAL_PREFER, cpu="2"))
        other.create(pod("unruled", tolerations=TOLERATE_ALL, cpu="2"))
    cluster.server.kill()
    assert "failed calling webhook" in refusal(team.create, pod(labels=ENFORCE))
    for name, edit in ("gated", LIFT_THE_GATE), ("plain", adding(OPENS_BURST)), ("holder", UNMARK):
        assert "quota-guard" in refusal(team.patch, "Pod", name, edit)
    if HAS_RESIZE:
        assert "quota-guard" in refusal(resize, team, "holder", "2")
    team.patch("Pod", "holder", {"metadata": {"labels": {"version": "2"}}})
    team.delete("Pod", "holder")
    wait_for_place(api, "gated", "virtual")

    admin = cluster.plane.api_as(POOL_ADMIN).within(api.namespace)
    admin.create(pod("unseen", cpu="2", **TO_BURST))
    admin.create(pod("named", cpu="2", nodeName="virtual-1"))
    wait_until(lambda: api.get("PlacementQuota", "serverless")["status"]["used"] == {"cpu": "4250m"})
    wait_until(lambda: all(map(is_marked, api.list("Pod"))))

    cluster.stop_controllers()
    cluster.cleanup.callback(cluster.podplacer.register)
    ways_out = ("release", "-n", others[0].namespace), ("uninstall", "--yes")
    for other, command in zip(others, ways_out, strict=True):
        wait_for_spread(other, {"gated": 2, "pending": 1})
        result = run(cluster, *command)
        assert result.exit_code == 0, result.output
        wait_for_spread(other, {"virtual": 3})


def test_the_largest_pod_still_reaches_the_server(cluster, team):
    """In a review each of these characters takes six bytes, and a pod whose review fails is not gated."""
    container = {"name": "app", "image": "app", "args": ["<" * 1_450_000]}
    largest = pod(containers=[container], **TO_BURST)
    # A busy machine can take longer than the webhook's timeout. A refusal for its size would never end.
    cluster.wait_until_admitted(largest, lambda admitted: where(admitted) == "gated")
