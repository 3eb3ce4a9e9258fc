"""The cases that would be slow on a cluster. tests/live/commands/test_diff.py uses a real one."""

from functools import partial

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from sandbox.objects import custom, deployment, hybrid_node, local_nodes, pod, virtual_node
from sandbox.placed import placed
from tests.fit.storage import HOST, ephemeral, storage_class, volume, where
from tests.live.support.builders import (
    BURST,
    LOCAL_PREFER,
    TOLERATE_ALL,
    job,
    policy,
    pool,
    quota,
    resource_policy,
    unit,
)
from webhook.dryrun.diff import Setup, forecast
from webhook.dryrun.diff.applied import as_stored
from webhook.dryrun.diff.overlay import WithRules
from webhook.files import FileView
from webhook.files.documents import documents_of
from webhook.model.settings import Settings

NOW = 1_800_000_000.0
NODES = [*local_nodes(2, holds=3), hybrid_node(holds=4), virtual_node()]
SOON = {"returnAfter": "10m"}


def changes(cluster, *manifests, audited=(), **settings):
    """`audited` are rules that the cluster has stored, and that have touched no pod or node."""
    live, today = placed([*NODES, *cluster], NOW - 3600), Settings(**settings)
    live.view.storage.is_complete = True
    before, after = (
        Setup(partial(WithRules, FileView(documents_of([*audited, *files]), side), live, side), side)
        for files, side in (((), today), (manifests, replace(today, mode="enforce")))
    )
    return {each.workload.name: each.as_json() for each in forecast(live.pods, before, after, NOW).changes}


def figures(change):
    return change["now"], change["then"], change["evictions"]


@pytest.mark.parametrize(
    ("workload", "evictions"),
    [
        (deployment("web", 3), 3),
        (deployment("web", 3) | {"kind": "StatefulSet"}, 3),
        (deployment("web", 1), 0),
        (deployment("web", 3, pod_annotations={"karpenter.sh/do-not-disrupt": "true"}), 0),
        (job(3), 0),
        (pod(), 0),
    ],
)
def test_only_the_pods_that_the_controller_would_move_count_as_evicted(workload, evictions):
    found = changes([policy("local", "hybrid"), workload], policy("hybrid", "local", **SOON))
    assert (list(found["web"]["then"]), found["web"]["evictions"]) == (["hybrid"], evictions)


@pytest.mark.parametrize(("settings", "evictions"), [({}, 0), ({"return_after": 60}, 3)])
def test_the_installs_own_return_after_counts(settings, evictions):
    found = changes([policy("local", "hybrid"), deployment("web", 3)], policy("hybrid", "local"), **settings)
    assert found["web"]["evictions"] == evictions


def test_a_workload_that_returns_to_the_room_that_another_leaves_is_listed_too():
    other = deployment(
        "other", 2, pod_labels=LOCAL_PREFER, pod_annotations={"podplacer.io/return-after": "1m"}
    )
    small = [policy("local", "burst"), deployment("web", 6), other]
    found = changes(small, policy("burst", "local", **SOON))
    assert figures(found["other"]) == ({"burst": 2}, {"local": 2}, 2)


def test_a_fresh_pod_needs_a_new_ephemeral_volume_where_it_goes():
    hosts = ["local-1"] * 3 + ["hybrid-1"] * 2
    disks = [storage_class(), *(volume(str(n), at=where(HOST, host)) for n, host in enumerate(hosts))]
    cluster = [*disks, policy("local", "hybrid"), deployment("web", 3, volumes=[ephemeral()])]
    found = changes(cluster, policy("hybrid", "local", **SOON))
    assert figures(found["web"]) == ({"local": 3}, {"hybrid": 2, "local": 1}, 2)


def test_pods_return_to_a_pool_that_has_yet_to_grow():
    spot = pool("spot", {"capacity": "spot"}, autoscaled=True)
    found = changes([policy("local", "burst"), deployment("web", 3)], spot, policy("spot", "local", **SOON))
    assert figures(found["web"]) == ({"local": 3}, {"spot": 3}, 3)


def test_a_fence_that_would_deny_new_pods_says_so():
    fence = custom("v1", "Namespace", "default", {})
    fence["metadata"]["labels"] = {BURST: "off"}
    change = changes([deployment("web", 2, pod_labels={BURST: "enforce"})], fence)["web"]
    assert (change["rule"]["then"], change["then"], change["unplaced"]["then"]) == ("a denial", {}, 2)
    assert change["reasons"][0].startswith("denied: ")


def test_a_rule_that_changes_is_listed_although_no_pod_would_move():
    found = changes(
        [policy({"pool": "local", "max": 5}), deployment("web", 2)], policy({"pool": "local", "max": 6})
    )
    assert figures(found["web"]) == ({"local": 2}, {"local": 2}, 0)


def test_fresh_pods_lose_the_nodes_that_the_old_policy_required():
    old = policy("local", nodeSelector={"kubernetes.io/hostname": "local-1"})
    change = changes([old, deployment("web", 5)], policy("local"))["web"]
    assert (change["now"], change["then"]) == ({"local": 3}, {"local": 5})


IN_HYBRID = {"tolerations": TOLERATE_ALL, "nodeSelector": {"alibabacloud.com/nodepool-type": "hybridcloud"}}
TAINTING = pool(
    "own",
    {"kubernetes.io/os": "linux"},
    taints=[{"key": "dedicated", "effect": "NoSchedule"}],
    updateExistingNodes=True,
)


@pytest.mark.parametrize("is_stored", [False, True], ids=["in the files", "applied before"])
@pytest.mark.parametrize(
    ("rule", "spec", "then"),
    [
        (policy("hybrid", "local"), {}, {"hybrid": 3}),
        (quota(pool="hybrid", hard={"pods": "1"}), IN_HYBRID, {"hybrid": 1}),
        (TAINTING, {}, {}),
    ],
    ids=["a policy", "a quota", "a pool's taint"],
)
def test_in_audit_mode_every_rule_is_a_change(rule, spec, then, is_stored):
    stored, files = ([rule], []) if is_stored else ([], [rule])
    found = changes([deployment("web", 3, **spec)], *files, audited=stored, mode="audit")
    assert (found["web"]["rule"]["now"], found["web"]["then"]) == ("none", then)


def test_in_audit_mode_a_workload_that_no_rule_touches_is_left_out():
    assert changes([deployment("other", 3)], policy("hybrid"), quota(hard={"pods": "1"}), mode="audit") == {}


def test_daemon_sets_and_workloads_that_no_rule_names_are_left_out():
    cluster = [deployment("web") | {"kind": "DaemonSet"}, deployment("other"), deployment("web")]
    assert [each["kind"] for each in changes(cluster, policy("hybrid")).values()] == ["Deployment"]


def test_an_edit_keeps_the_objects_age_and_the_labels_that_kubectl_did_not_set():
    applied = '{"metadata": {"labels": {"mine": "old"}}}'
    stored = {
        "uid": "u",
        "creationTimestamp": "2020-01-01T00:00:00Z",
        "labels": {"mine": "old", "theirs": "x"},
    }
    stored["annotations"] = {"kubectl.kubernetes.io/last-applied-configuration": applied}
    (document,) = documents_of([resource_policy(unit("a"))])
    metadata = as_stored(document, {"metadata": stored}, NOW).manifest["metadata"]
    assert (metadata["creationTimestamp"], metadata["labels"]) == ("2020-01-01T00:00:00Z", {"theirs": "x"})


POLICIES = st.builds(
    lambda pools, caps: policy(
        *({"pool": name} | cap for name, cap in zip(pools, caps, strict=False)), **SOON
    ),
    st.lists(st.sampled_from(["local", "hybrid", "burst"]), min_size=1, unique=True),
    st.lists(st.just({}) | st.fixed_dictionaries({"max": st.integers(0, 5)}), min_size=3, max_size=3),
)


@given(POLICIES, st.integers(1, 9))
def test_applying_what_is_there_changes_nothing(rule, replicas):
    assert changes([rule, deployment("web", replicas)], rule) == {}


@given(POLICIES, POLICIES, st.integers(1, 9))
def test_fresh_pods_go_where_they_would_on_a_cluster_that_always_had_the_new_policy(old, new, replicas):
    web = deployment("web", replicas)
    found = changes([old, web], new)
    assert bool(found) == (old != new)
    if found:
        assert found["web"]["then"] == changes([new, web], old)["web"]["now"]
        assert found["web"]["evictions"] <= replicas * len(new["spec"]["tiers"])


@pytest.mark.parametrize(
    ("second", "spec", "then", "evictions"),
    [
        ({"min": "30%"}, {}, {"hybrid": 2, "local": 4}, 0),
        ({"min": "30%"}, SOON, {"hybrid": 2, "local": 4}, 2),
        ({"min": 3}, SOON, {"hybrid": 3, "local": 3}, 3),
        ({"min": 3, "max": "20%"}, SOON, {"hybrid": 1, "local": 5}, 1),
    ],
)
def test_a_new_share_shows_the_split_and_the_pods_that_would_move_for_it(second, spec, then, evictions):
    cluster = [policy("local", "hybrid"), deployment("web", 6)]
    found = changes(cluster, policy("local", {"pool": "hybrid"} | second, **spec))
    assert figures(found["web"]) == ({"local": 6}, then, evictions)
