"""CSI drivers and their attach limits. Only node a has a CSINode, unless a test says otherwise."""

import pytest

from tests.fit.attach_cases import IN_TREE
from tests.fit.builders import pod
from tests.fit.storage import (
    BIND_COMPLETED,
    DRIVER,
    SELECTED_NODE,
    attachment,
    claim,
    csi_driver,
    csi_node,
    ephemeral,
    owned_by,
    storage_class,
    stored,
    uses,
    volume,
)
from tests.fit.volume_cluster import WEB, Cluster, claims, users
from webhook.fit.preemption import preemption

CLASS, OTHER = storage_class("disk", DRIVER), "files.example.com"
ONE_VOLUME = {DRIVER: 1}
SCRATCH = claim("web-scratch", metadata={"ownerReferences": owned_by("web", "web")})


def bound(name, **source):
    """A claim and its volume, both of this name."""
    return claim(name, metadata={"annotations": BIND_COMPLETED}, volumeName=name), volume(name, **source)


def handle(name, driver=DRIVER):
    return {"csi": {"driver": driver, "volumeHandle": name}}


def with_resident(volumes, *manifests, limits=ONE_VOLUME):
    cluster = Cluster(CLASS, csi_node("a", limits), *manifests)
    cluster.snapshot.add_pod(pod("resident", volumes=volumes), "a")
    return cluster


@pytest.mark.parametrize(
    ("theirs", "ours", "manifests", "nodes"),
    [
        (["x"], ["y"], [*bound("x"), *bound("y")], "b"),
        (["x"], ["y"], [claim("x"), claim("y")], "b"),
        (["x"], ["y"], [*bound("x"), claim("y")], "b"),
        (["x"], ["x"], bound("x"), "ab"),
        (["x"], ["x"], [claim("x")], "a"),
        (["x"], ["y"], [*bound("x"), *bound("y", **handle("x"))], "ab"),
        (["x"], ["y"], [*bound("x", **handle("x", OTHER)), *bound("y")], "ab"),
        (["x"], ["y"], [*bound("x", csi=None, nfs={}), *bound("y")], "ab"),
        (["missing"], ["y"], bound("y"), "ab"),
        ([], ["x", "x"], bound("x"), "ab"),
        ([], ["x", "y"], [claim("x"), claim("y")], "b"),
        (["x", "y"], ["x", "y"], [*bound("x"), *bound("y")], "ab"),
        ([], ["y"], [volume("x"), attachment("x", "a"), *bound("y")], "b"),
        ([], ["y"], [volume("x"), attachment("x", "b"), *bound("y")], "ab"),
        ([], ["y"], [attachment("gone", "a"), *bound("y")], "ab"),
        (["x"], ["x"], [*bound("x"), attachment("x", "a")], "ab"),
        ([], ["x"], [*bound("x"), attachment("x", "a")], "b"),
    ],
)
def test_a_node_that_attaches_one_volume_takes_no_second(theirs, ours, manifests, nodes):
    assert with_resident(uses(*theirs), *manifests).nodes_for(pod(volumes=uses(*ours))) == nodes


@pytest.mark.parametrize(("limit", "nodes"), [(0, "b"), (1, "b"), (2, "ab"), (None, "ab")])
def test_an_ephemeral_volume_counts_against_the_limit_if_there_is_one(limit, nodes):
    cluster = with_resident(uses("x"), *bound("x"), attachment("x", "a"), SCRATCH, limits={DRIVER: limit})
    assert cluster.nodes_for(pod(volumes=[ephemeral()])) == nodes


@pytest.mark.parametrize("plugin", IN_TREE)
def test_in_tree_volumes_count_under_the_driver_that_replaced_their_plugin(plugin):
    driver, field, key = IN_TREE[plugin]
    inline = [{"name": name, field: {key: name}} for name in ("first", "second")]
    manifests = storage_class("old", f"kubernetes.io/{plugin}"), claim("new", "old")
    manifests += bound("x", csi=None, **{field: {key: "x"}})
    answers = [
        with_resident(inline, *manifests, limits={driver: limit}).nodes_for(pod(volumes=uses("x", "new")))
        for limit in (3, 4)
    ]
    assert answers == ["b", "ab"]


@pytest.mark.parametrize(
    ("manifests", "nodes"),
    [
        ([claim(), csi_node("b", {DRIVER: None})], "b"),
        ([claim(), csi_driver()], "b"),
        ([*bound("data"), csi_driver()], "b"),
        ([claim()], "ab"),
        ([claim(metadata={"annotations": {SELECTED_NODE: "a"}}), csi_driver()], "a"),
    ],
)
def test_a_node_must_run_a_provisioner_that_is_known_to_be_a_csi_driver(manifests, nodes):
    assert Cluster(CLASS, csi_node("a", {OTHER: 5}), *manifests).nodes_for(WEB) == nodes


@pytest.mark.parametrize(("limits", "nodes"), [({}, "b"), ({DRIVER: 0}, "ab")])
def test_an_inline_csi_volume_needs_its_driver_and_is_not_attached(limits, nodes):
    asking = pod(volumes=[{"name": "secrets", "csi": {"driver": DRIVER}}])
    assert Cluster(csi_driver(), csi_node("a", limits)).nodes_for(asking) == nodes


def test_a_node_is_asked_again_after_each_change_that_can_make_room():
    cluster = with_resident(uses("x"), *bound("x"), *bound("data"), volume("left"))
    assert cluster.nodes_for(WEB) == "b"
    cluster.put(csi_node("a", {DRIVER: 2}))
    assert cluster.nodes_for(WEB) == "ab"
    cluster.put(attachment("left", "a"))
    assert cluster.nodes_for(WEB) == "b"
    with cluster.snapshot.without(["resident"]):
        assert cluster.nodes_for(WEB) == "ab"
    cluster.snapshot.add_pod(pod("sharing", volumes=uses("data")), "b")
    assert cluster.nodes_for(WEB) == "b"
    cluster.snapshot.add_pod(pod("sharing too", volumes=uses("data")), "a")
    assert cluster.nodes_for(WEB) == "ab"


def test_a_node_is_asked_again_when_it_gets_the_driver_or_loses_its_csi_node():
    cluster = Cluster(csi_driver(), csi_node("a", {}), csi_node("b", {}), *bound("data"))
    assert cluster.nodes_for(WEB) == ""
    cluster.put(csi_node("a", {DRIVER: 1}))
    assert cluster.nodes_for(WEB) == "a"
    cluster.storage.remove(stored(csi_node("b", {})))
    cluster.snapshot.storage_changed()
    assert cluster.nodes_for(WEB) == "ab"


@pytest.mark.parametrize(
    ("limits", "text"),
    [
        ({DRIVER: 1}, None),
        ({DRIVER: 0}, f"would pass its limit of 0 volumes of {DRIVER}"),
        ({}, f"lacks the CSI driver {DRIVER}"),
    ],
)
def test_only_a_missing_driver_or_too_low_a_limit_would_outlast_the_other_pods(limits, text):
    cluster = with_resident(uses("x"), csi_driver(), *bound("x"), *bound("data"), limits=limits)
    cluster.snapshot.remove_node("b")
    objection = cluster.snapshot.objection_when_empty(WEB)
    assert (objection and objection.text) == text


def test_replicas_with_a_volume_each_have_equal_needs():
    unbound, made = Cluster(CLASS, *claims(2)), Cluster(*bound("data-0"), *bound("data-1"))
    for cluster in unbound, made:
        assert len(set(map(cluster.snapshot.needs, users(2)))) == 1


@pytest.mark.parametrize(("manifests", "victims"), [([], ["resident"]), ([attachment("x", "a")], None)])
def test_a_preemption_frees_only_a_volume_that_has_no_attachment(manifests, victims):
    cluster = with_resident(uses("x"), *bound("x"), *bound("data"), *manifests)
    cluster.snapshot.remove_node("b")
    found = preemption(cluster.snapshot, pod(volumes=uses("data"), priority=10))
    assert (found and [victim.metadata.name for victim in found.victims]) == victims
