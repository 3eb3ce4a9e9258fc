"""The volume filters, on node a in zone z1 and node b in zone z2."""

import pytest

from sandbox import objects
from tests.fit.builders import DB, near, pod
from tests.fit.storage import (
    BIND_COMPLETED,
    DRIVER,
    HOST,
    OLD_REGION,
    OLD_ZONE,
    ONE_POD,
    SELECTED_NODE,
    ZONE,
    claim,
    ephemeral,
    owned_by,
    storage_class,
    uses,
    volume,
    where,
)
from tests.fit.volume_cluster import WEB, Cluster, bound, claims, users
from webhook.fit.claims import is_being_provisioned, is_tied_to_hosts
from webhook.fit.preemption import preemption
from webhook.model.decode import convert
from webhook.model.node import Node
from webhook.model.nodeset import describe

ON_A, ON_B = where(HOST, "a"), where(HOST, "b")
NAMED_B = [{"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["b"]}]}]
LEAVING = {"deletionTimestamp": "2026-01-01T00:00:00Z"}
LOCAL, ZONAL = storage_class(), storage_class("disk", DRIVER, zones=["z2"])
FOR_DATA = {"namespace": "shop", "name": "data"}


def labelled(labels):
    return volume("v", metadata={"labels": labels})


@pytest.mark.parametrize(
    ("its_volume", "nodes"),
    [
        (volume("v"), "ab"),
        (volume("v", at=ON_B), "b"),
        (volume("v", at=ON_A + ON_B), "ab"),
        (volume("v", at=where(ZONE, "z1")), "a"),
        (volume("v", at=NAMED_B), "ab"),
        (volume("v", at=[{}]), ""),
        (labelled({ZONE: "z2"}), "b"),
        (labelled({ZONE: "z1__z2"}), "ab"),
        (labelled({ZONE: "z1____z3"}), "ab"),
        (labelled({OLD_ZONE: "z1"}), "a"),
        (labelled({OLD_ZONE: "z1", OLD_REGION: "r2"}), ""),
        (volume("v", at=ON_A, metadata={"labels": {ZONE: "z2"}}), ""),
    ],
)
def test_a_bound_volume_keeps_its_pod_to_the_nodes_that_reach_it(its_volume, nodes):
    assert Cluster(bound(), its_volume).nodes_for(WEB) == nodes


def test_zone_labels_do_not_bind_a_node_that_is_in_no_zone():
    cluster = Cluster(bound(), labelled({ZONE: "z3"}))
    cluster.snapshot.put_node(convert(objects.node("a"), Node))
    assert cluster.nodes_for(WEB) == "a"


@pytest.mark.parametrize(
    ("manifests", "text"),
    [
        ([], 'its volume claim "data" does not exist'),
        ([bound(metadata=LEAVING), volume("v")], 'its volume claim "data" is being deleted'),
        ([bound(phase="Lost"), volume("v")], 'its volume claim "data" has lost its volume'),
        ([bound()], 'its volume claim "data" has lost its volume'),
        ([claim(), volume("v")], 'its volume claim "data" is not bound yet'),
        ([claim(), storage_class(waits=False), volume("v")], 'its volume claim "data" is not bound yet'),
        ([claim(volumeName="v"), LOCAL, volume("v")], 'its volume claim "data" is not bound yet'),
        ([claim(), LOCAL], 'no volume of class "disk" can be had'),
        ([bound(), volume("v", at=ON_B)], f"its volume can be reached only from {HOST}=b"),
        (
            [bound(), labelled({OLD_ZONE: "z2", OLD_REGION: "r1"})],
            f"its volume can be reached only from {OLD_ZONE}=z2 and {OLD_REGION}=r1",
        ),
    ],
)
def test_a_node_says_what_is_wrong_with_the_claim(manifests, text):
    assert Cluster(*manifests).snapshot.objection(WEB, "a") == ("volume", text)


@pytest.mark.parametrize("manifests", [[], [bound()], [claim()]])
def test_a_claim_that_cannot_be_seen_whole_asks_for_nothing(manifests):
    assert Cluster(*manifests, is_complete=False).nodes_for(WEB) == "ab"


@pytest.mark.parametrize(
    ("asks", "has", "nodes"),
    [
        ({}, {}, "a"),
        ({"size": "1G"}, {}, "a"),
        ({"size": "1025Mi"}, {}, ""),
        ({}, {"class_name": "other"}, ""),
        ({}, {"phase": "Released"}, ""),
        ({}, {"metadata": LEAVING}, ""),
        ({}, {"claimRef": FOR_DATA | {"name": "other"}}, ""),
        ({}, {"claimRef": FOR_DATA | {"uid": "earlier"}}, ""),
        ({"accessModes": ["ReadWriteMany"]}, {}, ""),
        ({}, {"accessModes": ["ReadWriteMany", "ReadWriteOnce"]}, "a"),
        ({"volumeMode": "Block"}, {}, ""),
        ({"volumeMode": "Block"}, {"volumeMode": "Block"}, "a"),
        ({"volumeAttributesClassName": "gold"}, {}, ""),
        ({"selector": {"matchLabels": {"fast": "yes"}}}, {}, ""),
        ({"selector": {"matchLabels": {"fast": "yes"}}}, {"metadata": {"labels": {"fast": "yes"}}}, "a"),
    ],
)
def test_a_claim_that_waits_for_its_pod_needs_a_free_volume_that_meets_it(asks, has, nodes):
    assert Cluster(LOCAL, claim(**asks), volume("v", at=ON_A, **has)).nodes_for(WEB) == nodes


@pytest.mark.parametrize(
    ("manifests", "nodes"),
    [
        ([storage_class("disk", DRIVER), claim()], "ab"),
        ([ZONAL, claim()], "b"),
        ([ZONAL, claim(), volume("v", at=ON_A)], "ab"),
        ([LOCAL, claim(), volume("v", at=ON_A), volume("w", at=ON_B, claimRef=FOR_DATA)], "b"),
        ([storage_class("disk", DRIVER), claim(metadata={"annotations": {SELECTED_NODE: "a"}})], "a"),
        ([ZONAL, claim(metadata={"annotations": {SELECTED_NODE: "a"}})], ""),
    ],
)
def test_a_volume_is_made_where_the_class_allows_unless_the_choice_has_been_made(manifests, nodes):
    assert Cluster(*manifests).nodes_for(WEB) == nodes


@pytest.mark.parametrize(("sizes", "nodes"), [(["2Gi"], ""), (["1Gi", "1Gi"], ""), (["2Gi", "1Gi"], "a")])
def test_each_claim_of_a_pod_needs_a_volume_of_its_own(sizes, nodes):
    volumes = (volume(f"v{number}", size=size, at=ON_A) for number, size in enumerate(sizes))
    cluster = Cluster(LOCAL, claim("large", size="2Gi"), claim("small"), *volumes)
    assert cluster.nodes_for(pod(volumes=uses("large", "small"))) == nodes


@pytest.mark.parametrize(
    ("owners", "nodes"), [(owned_by("web", "web"), "ab"), (owned_by("web", "old"), ""), ([], "")]
)
def test_an_ephemeral_claim_must_be_the_pods_own_and_its_zone_labels_do_not_count(owners, nodes):
    cluster = Cluster(bound("web-scratch", {"ownerReferences": owners}), labelled({ZONE: "z2"}))
    assert cluster.nodes_for(pod(volumes=[ephemeral()])) == nodes


def test_a_claim_for_one_pod_is_free_again_once_that_pod_has_gone_or_is_preempted():
    cluster = Cluster(bound(accessModes=[ONE_POD]), volume("v"))
    first = pod("first", volumes=uses("data"))
    cluster.snapshot.add_pod(first, "b")
    assert (cluster.nodes_for(WEB), cluster.nodes_for(first)) == ("", "ab")
    assert preemption(cluster.snapshot, pod(volumes=uses("data"), priority=1)) == ("b", (first,))
    cluster.snapshot.remove_pod("first")
    assert cluster.nodes_for(WEB) == "ab"


def test_a_pod_on_a_node_takes_a_free_volume_and_gives_it_back():
    cluster = Cluster(LOCAL, *claims(3), volume("v", at=ON_A), volume("w", at=ON_B))
    first, second, third = users(3)
    cluster.snapshot.add_pod(first, "a")
    assert (cluster.nodes_for(first), cluster.nodes_for(third)) == ("a", "b")
    cluster.snapshot.add_pod(second, "b")
    assert cluster.nodes_for(third) == ""
    cluster.snapshot.remove_pod("web-0")
    assert cluster.nodes_for(third) == "a"


def test_a_volume_is_free_again_where_the_scheduler_gave_the_claim_another():
    cluster = Cluster(LOCAL, *claims(2), volume("v", at=ON_A), volume("w", at=ON_B))
    first, second = users(2)
    cluster.snapshot.add_pod(first, "a")
    cluster.put(volume("w", at=ON_B, claimRef=FOR_DATA | {"name": "data-0"}))
    assert (cluster.nodes_for(first), cluster.nodes_for(second)) == ("b", "a")


def test_pods_that_share_a_claim_follow_it_until_the_last_has_gone():
    cluster = Cluster(LOCAL, claim(), volume("v", at=ON_A), volume("w", at=ON_B))
    for name in "first", "second":
        cluster.snapshot.add_pod(pod(name, volumes=uses("data")), "b")
    cluster.snapshot.remove_pod("first")
    assert cluster.nodes_for(WEB) == "b"
    cluster.snapshot.remove_pod("second")
    assert cluster.nodes_for(WEB) == "ab"


def test_without_some_pods_their_room_and_volumes_are_free_and_afterwards_taken_again():
    cluster = Cluster(LOCAL, *claims(2), volume("v", at=ON_A))
    (first, second), large = users(2), pod("large", cpu="1")
    cluster.snapshot.add_pod(first, "a")
    with cluster.snapshot.without(["web-0", "unknown"]):
        assert (cluster.nodes_for(second), cluster.nodes_for(large)) == ("a", "ab")
    assert (cluster.nodes_for(second), cluster.nodes_for(large)) == ("", "b")


@pytest.mark.parametrize(
    ("manifests", "spec", "kind"),
    [
        ([], {"cpu": "1"}, None),
        ([], {"cpu": "2"}, "resources"),
        ([], {"nodeSelector": {"zone": "z3"}}, "node-affinity"),
        ([], {"affinity": near(DB)}, "pod-affinity"),
        ([bound(), volume("v", at=ON_A)], {"volumes": uses("data")}, None),
        ([bound(), volume("v", at=ON_A)], {"volumes": uses("data"), "nodeSelector": {HOST: "b"}}, "volume"),
        ([LOCAL, claim(), volume("v", at=ON_B)], {"volumes": uses("data")}, None),
        ([LOCAL, claim()], {"volumes": uses("data")}, "volume"),
    ],
)
def test_only_what_would_outlast_the_other_pods_is_an_objection_when_empty(manifests, spec, kind):
    snapshot = Cluster(*manifests).snapshot
    for name in "ab":
        snapshot.add_pod(pod(f"filler-{name}", cpu="1"), name)
    objection = snapshot.objection_when_empty(pod(**spec))
    assert (objection and objection.kind) == kind


def test_an_objection_when_empty_ends_with_a_new_volume_or_a_partner():
    cluster, asking = Cluster(LOCAL, claim()), pod(volumes=uses("data"), affinity=near(DB))
    assert cluster.snapshot.objection_when_empty(asking).kind == "volume"
    cluster.put(volume("v"))
    assert cluster.snapshot.objection_when_empty(asking).kind == "pod-affinity"
    cluster.snapshot.add_pod(pod("db"), "a")
    assert cluster.snapshot.objection_when_empty(asking) is None


@pytest.mark.parametrize(
    ("manifests", "sets", "tied"),
    [
        ([bound(), volume("v", at=where(ZONE, "z1"))], [f"{ZONE}=z1"], False),
        ([bound(), volume("v", at=ON_A)], [f"{HOST}=a"], True),
        ([ZONAL, claim()], [f"{ZONE}=z2"], False),
        ([storage_class("disk", DRIVER), claim()], [], False),
    ],
)
def test_a_new_node_must_be_where_the_volume_is_or_can_be_made(manifests, sets, tied):
    wanted = Cluster(*manifests).snapshot.needs(WEB).volumes.for_a_new_node
    assert (list(map(describe, wanted)), any(map(is_tied_to_hosts, wanted))) == (sets, tied)


def test_a_volume_is_being_provisioned_from_the_choice_of_its_node_until_it_is_bound():
    chosen = {SELECTED_NODE: "a"}
    stages = (
        claim(),
        claim(metadata={"annotations": chosen}),
        bound("data", {"annotations": chosen | BIND_COMPLETED}),
    )
    assert [is_being_provisioned(WEB, Cluster(each).storage) for each in stages] == [False, True, False]
