"""Which requests the shipped selectors and conditions send to which webhook, on the real API server.

No server runs, so a request that reaches a webhook that fails closed is refused in that webhook's name.
"""

import itertools
import json
import re

import pytest

from sandbox.api import ApiError
from sandbox.control_plane import ADMIN, POOL_ADMIN, ControlPlane
from sandbox.deployed import Deployed
from sandbox.objects import HYBRID_TAINT, deployment, hybrid_node, node, pod
from sandbox.waiting import wait_until
from webhook.model import names

ODD_NAME = 'o\'neil "x"\\ <&> $(HOME) 😀'
BURST, BURSTING = names.BURST_LABELS
GPU_TAINT = {"key": "example.com/gpu", "value": "yes", "effect": "NoSchedule"}
OTHER_TAINT = {"key": "other", "effect": "NoSchedule"}


@pytest.fixture(scope="module")
def plane():
    with ControlPlane(scheduler=False, controller_manager=False) as plane, Deployed(plane) as install:
        owners = [{"apiGroup": "argoproj.io", "resources": ["rollouts"]}]
        install.helm_install({"guard": {"users": [ODD_NAME], "groups": [ODD_NAME]}, "ownerKinds": owners})
        plane.api.create(hybrid_node("hybrid", taints=[HYBRID_TAINT, OTHER_TAINT], labels={"team": "a"}))
        plane.api.create(hybrid_node("untainted", taints=[]))
        plane.api.create(node("plain", labels={names.POOL_ID_LABEL: "np-1"}, taints=[HYBRID_TAINT]))
        pooled = node(
            "pooled", labels={"example.com/team": "ml", "free": "a"}, taints=[GPU_TAINT, OTHER_TAINT]
        )
        protected = (
            "label:example.com/team,label:absent,taint:example.com/gpu:NoSchedule,taint:absent:NoExecute"
        )
        pooled["metadata"]["annotations"] = {names.PROTECTED: protected}
        plane.api.create(pooled)
        wait_until(lambda: creating(plane.api, pod(labels={BURST: "off"})))
        wait_until(lambda: editing(plane.api, "hybrid", taints()))
        yield plane


def refuser(request):
    try:
        request()
    except ApiError as error:
        return re.search(r'failed calling webhook "(.*?)\.podplacer\.io"', error.message)[1]
    return None


def creating(api, manifest):
    return refuser(lambda: api.create(manifest, dry_run=True))


def editing(api, name, patch, subresource=""):
    path = f"{api.path('Node')}/{name}{subresource}"
    return refuser(
        lambda: api.request("PATCH", path, patch, {"dryRun": "All"}, "application/merge-patch+json")
    )


def taints(*kept):
    return {"spec": {"taints": list(kept) or None}}


def labels(changes):
    return {"metadata": {"labels": changes}}


def namespace(plane, name, labels):
    plane.api.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels}})
    plane.api.within(name).apply(
        {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "default"}}
    )
    return plane.api.within(name)


def test_a_pod_matches_exactly_one_mutating_webhook(plane):
    webhooks = plane.api.get("MutatingWebhookConfiguration", names.MUTATING_CONFIGURATION)["webhooks"]
    on_create = [each for each in webhooks if "CREATE" in each["rules"][0]["operations"]]
    selectors = [each["objectSelector"]["matchExpressions"] for each in on_create if each["objectSelector"]]
    for present in itertools.product((False, True), repeat=len(names.PLACEMENT_LABELS)):
        has = dict(zip(names.PLACEMENT_LABELS, present, strict=True))
        matches = [
            all(has[each["key"]] == (each["operator"] == "Exists") for each in one) for one in selectors
        ]
        assert sum(matches) == 1
        refused = creating(plane.api, pod(labels={key: "any" for key in has if has[key]}))
        assert bool(refused) == any(present)


def test_an_outage_stops_no_workload_and_no_new_node(plane):
    assert creating(plane.api, deployment(labels={BURST: "off"}, pod_labels={BURST: "off"})) is None
    assert creating(plane.api, hybrid_node("new", taints=[])) is None


@pytest.mark.parametrize("name", sorted(names.EXCLUDED_NAMESPACES))
def test_the_systems_namespaces_are_left_out(plane, name):
    api = plane.api.within(name)
    api.apply({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "default"}})
    unrestricted = {"metadata": {"labels": {"pod-security.kubernetes.io/enforce": None}}}
    api.patch("Namespace", name, unrestricted)  # so that only a webhook could refuse
    assert creating(api, pod(labels={BURST: "off"})) is None


@pytest.mark.parametrize(
    ("key", "value", "webhook"),
    [
        (names.POOL_LABEL, "np-1", "pool-fence"),
        (names.HYBRID_LABEL, "require", "hybrid-fence"),
        (names.HYBRID_LABEL, "allow", None),
        (BURST, "off", "burst-fence"),
        (BURSTING, "OFF", "bursting-fence"),
        *((BURST, value, None) for value in ("auto", "enforce", "localPrefer")),
    ],
)
def test_only_a_fenced_namespace_fails_closed(plane, key, value, webhook):
    assert creating(namespace(plane, f"{webhook}-{value}".lower(), {key: value}), pod()) == webhook


@pytest.mark.parametrize(
    ("user", "owner", "status"),
    [
        ("system:serviceaccount:kube-system:daemon-set-controller", "DaemonSet", 0),
        ("system:kube-controller-manager", "DaemonSet", 0),
        ("system:kube-controller-manager", "ReplicaSet", 1),
        ("ann", "DaemonSet", 1),
    ],
)
def test_only_the_daemonset_controller_passes_a_fence_in_an_outage(plane, user, owner, status):
    namespace(plane, "agents", {names.POOL_LABEL: "np-1"})
    owned = pod()
    reference = {"apiVersion": "apps/v1", "kind": owner, "name": "a", "uid": "a", "controller": True}
    owned["metadata"]["ownerReferences"] = [reference]
    create = (
        "create",
        "--dry-run=server",
        "--namespace=agents",
        f"--as={user}",
        "--as-group=system:masters",
        "-f-",
    )
    assert plane.kubectl(*create, stdin=json.dumps(owned), check=False).returncode == status


GUARDED = [
    ("hybrid", taints()),
    ("hybrid", taints(OTHER_TAINT)),
    ("hybrid", taints({**HYBRID_TAINT, "value": "other"})),
    ("hybrid", taints({**HYBRID_TAINT, "effect": "PreferNoSchedule"})),
    ("hybrid", labels(None)),
    ("hybrid", labels({names.POOL_TYPE_LABEL: None})),
    ("hybrid", labels({names.POOL_TYPE_LABEL: "other"})),
    ("hybrid", labels({names.POOL_ID_LABEL: None})),
    ("hybrid", labels({names.POOL_ID_LABEL: ""})),
    ("pooled", taints(OTHER_TAINT)),
    ("pooled", taints({"key": GPU_TAINT["key"], "effect": "NoSchedule"})),
    ("pooled", labels({"example.com/team": None})),
    ("pooled", labels({"example.com/team": "web"})),
    ("pooled", {"metadata": {"annotations": None}}),
    ("pooled", {"metadata": {"annotations": {names.PROTECTED: "label:absent"}}}),
]
FREE = [
    ("hybrid", {"spec": {"unschedulable": True}}),
    ("hybrid", taints(HYBRID_TAINT)),
    ("hybrid", taints({"key": "node.kubernetes.io/unreachable", "effect": "NoExecute"}, HYBRID_TAINT)),
    ("hybrid", labels({"team": None})),
    ("hybrid", {"status": {"conditions": [{"type": "Ready", "status": "False"}]}}),
    ("untainted", taints(OTHER_TAINT)),
    ("untainted", taints(HYBRID_TAINT)),
    ("plain", taints()),
    ("plain", labels(None)),
    ("plain", {"metadata": {"annotations": {names.PROTECTED: "label:a"}}}),
    ("pooled", taints(GPU_TAINT)),
    ("pooled", labels({"free": None, "absent": "now"})),
    ("pooled", {"metadata": {"annotations": {"other": "a"}}}),
]


@pytest.mark.parametrize(("name", "patch"), GUARDED)
def test_an_edit_to_a_protected_key_reaches_the_guard_unless_a_pool_admin_makes_it(plane, name, patch):
    assert editing(plane.api_as(ADMIN), name, patch) == "node-guard"
    assert editing(plane.api_as(POOL_ADMIN), name, patch) is None
    if "metadata" in patch:
        assert editing(plane.api, name, patch, "/status") == "node-guard"


@pytest.mark.parametrize(("name", "patch"), FREE)
def test_no_other_edit_reaches_the_guard(plane, name, patch):
    assert editing(plane.api, name, patch) is None
    assert editing(plane.api, name, patch, "/status") is None


@pytest.mark.parametrize(
    ("user", "group", "status"),
    [(ODD_NAME, "a", 0), ("a", ODD_NAME, 0), (names.CONTROLLER_USER, "a", 0), (ODD_NAME[:-1] + "x", "a", 1)],
)
def test_exempt_users_and_groups_are_matched_as_plain_text(plane, user, group, status):
    identity = f"--as={user}", f"--as-group={group}", "--as-group=system:masters"
    edit = "label", "node", "hybrid", f"{names.POOL_ID_LABEL}-", "--dry-run=server"
    assert plane.kubectl(*edit, *identity, check=False).returncode == status


@pytest.mark.parametrize("account", [names.SERVER_ACCOUNT, names.CONTROLLER_ACCOUNT])
@pytest.mark.parametrize(
    "wish",
    [
        "list secrets --all-namespaces",
        "list secrets --namespace=podplacer-system",
        "create secrets --namespace=podplacer-system",
        "create pods",
        "delete nodes",
        "patch deployments",
        "patch mutatingwebhookconfigurations/other",
        "patch placementpolicies",
    ],
)
def test_neither_account_has_rights_beyond_its_work(plane, account, wish):
    answer = plane.kubectl("auth", "can-i", *wish.split(), user=f"{names.NAMESPACE}/{account}", check=False)
    assert answer.stdout.strip() == "no"


@pytest.mark.parametrize("account", [names.SERVER_ACCOUNT, names.CONTROLLER_ACCOUNT])
def test_only_the_owner_kinds_in_the_values_may_be_read(plane, account):
    api = plane.api_as(f"{names.NAMESPACE}/{account}")
    assert api.find("argoproj.io/v1alpha1/Rollout", "absent") is None
    with pytest.raises(ApiError, match="forbidden"):
        api.find("argoproj.io/v1alpha1/Workflow", "absent")
