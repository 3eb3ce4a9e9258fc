"""`simulate` on files with claims, volumes and storage classes."""

import json
from collections import Counter

import pytest

from sandbox.objects import deployment, node, pod
from tests.cli.builders import policy
from tests.fit.storage import (
    DRIVER,
    HOST,
    ONE_POD,
    ZONE,
    claim,
    csi_node,
    ephemeral,
    stateful_set,
    storage_class,
    uses,
    volume,
    where,
)
from tests.world import manifest, pool

UNCOVERED = "the fit model does not cover"
DEFAULT = {"annotations": {"storageclass.kubernetes.io/is-default-class": "true"}}
FOR_DATA = {"namespace": "default", "name": "data"}
CLUSTER = [
    *(node(name, labels={"pool": name, ZONE: f"zone-{name}"}) for name in "ab"),
    *(pool(name, {"pool": name}) for name in "ab"),
    policy({"pool": "a"}, {"pool": "b"}),
]
WEB = pod(volumes=uses("data"))


def local(host, count=1, **fields):
    return [volume(f"{host}-{number}", at=where(HOST, host), **fields) for number in range(count)]


@pytest.fixture
def simulate(run):
    def simulate(*manifests, cluster=CLUSTER):
        result = run("simulate", "-f", "-", "-o", "json", stdin=[*cluster, *manifests])
        pods = json.loads(result.stdout)["pods"]
        assert result.exit_code == any(each["node"] is None for each in pods)
        return pods, result.stderr

    return simulate


@pytest.fixture
def nodes(simulate):
    def nodes(*manifests, **options):
        pods, warnings = simulate(*manifests, **options)
        assert UNCOVERED not in warnings
        return [each["node"] for each in pods]

    return nodes


@pytest.mark.parametrize("workload", [stateful_set(5), deployment("web", 5, volumes=[ephemeral()])])
def test_replicas_go_in_order_until_the_free_volumes_run_out(nodes, workload):
    assert nodes(storage_class(), *local("a", 2), *local("b", 2), workload) == ["a", "a", "b", "b", None]


def test_a_replica_keeps_the_claim_that_it_has_and_the_others_get_new_ones(nodes):
    kept = claim("data-web-1", volumeName="b-0")
    assert nodes(storage_class("disk", DRIVER), *local("b"), kept, stateful_set(3)) == ["a", "b", "a"]


@pytest.mark.parametrize(
    ("manifests", "expected"),
    [
        ([claim(volumeName="b-0"), *local("b")], "b"),
        ([claim(volumeName="b-0"), *local("b", claimRef=FOR_DATA)], "b"),
        ([claim(), *local("a"), *local("b", claimRef=FOR_DATA)], "b"),
        ([claim(class_name=""), *local("a", class_name="", size="2Gi"), *local("b", class_name="")], "b"),
        ([claim(), storage_class(waits=False), *local("b")], "b"),
        ([claim(), storage_class("disk", DRIVER, waits=False, zones=["zone-b"])], "b"),
        ([claim(), storage_class("disk", DRIVER, zones=["zone-b"])], "b"),
        ([claim(class_name=None), storage_class("disk", DRIVER, zones=["zone-b"], metadata=DEFAULT)], "b"),
        ([claim(), storage_class(waits=False)], None),
        ([claim(), storage_class(), *local("b", phase="Released")], None),
        ([claim(volumeName="b-0", size="2Gi"), storage_class(), *local("b")], None),
        ([claim(volumeName="b-0"), storage_class(), *local("b", claimRef=FOR_DATA | {"name": "x"})], None),
    ],
)
def test_a_claim_gets_its_volume_as_on_a_cluster(nodes, manifests, expected):
    assert nodes(*manifests, WEB) == [expected]


def test_a_volume_in_the_files_needs_no_status(nodes):
    [written] = local("b")
    del written["status"]
    assert nodes(storage_class(), claim(), written, WEB) == ["b"]


@pytest.mark.parametrize(
    ("mode", "expected"),
    [("ReadWriteMany", {"a": 2, "b": 1}), ("ReadWriteOnce", {"a": 2, None: 1}), (ONE_POD, {"a": 1, None: 2})],
)
def test_replicas_that_share_a_new_volume_go_where_it_can_be_reached(nodes, mode, expected):
    shared = claim(accessModes=[mode]), deployment("web", 3, cpu="4", volumes=uses("data"))
    assert Counter(nodes(storage_class("disk", DRIVER), *shared)) == expected


@pytest.mark.parametrize("tiers", [[{"pool": "new"}], [{"pool": "new"}, {"pool": "a"}]])
def test_an_autoscaled_pool_adds_a_node_in_the_zone_of_each_volume(nodes, tiers):
    cluster = [CLUSTER[0], CLUSTER[2], pool("new", {"pool": "new"}, autoscaled=True), policy(*tiers)]
    volumes = [volume(str(n), at=where(ZONE, zone)) for n, zone in enumerate(["z1", "z2", "z1"])]
    claims = [claim(f"data-web-{n}", volumeName=str(n)) for n in range(3)]
    first, second, third = nodes(*volumes, *claims, stateful_set(3), cluster=cluster)
    assert first == third != second
    assert all(each.startswith("new-new-") for each in (first, second))


@pytest.mark.parametrize(
    "manifests",
    [
        [WEB],
        [WEB, claim(), *local("b")],
        [WEB, claim(class_name=None), storage_class()],
        [WEB, claim(volumeName="elsewhere"), storage_class()],
        [stateful_set(1)],
        [pod(volumes=[ephemeral()])],
    ],
)
def test_storage_that_is_not_in_the_files_is_a_warning(simulate, manifests):
    [placed], warnings = simulate(*manifests)
    assert placed["node"]
    assert f"{UNCOVERED} its use of the volume claim" in warnings


def test_a_resource_that_a_device_class_in_the_files_serves_is_a_warning(simulate):
    devices = manifest("resource.k8s.io/v1", "DeviceClass", "gpu", {"extendedResourceName": "a.io/gpu"})
    asking = pod(containers=[{"name": "app", "resources": {"limits": {"a.io/gpu": 1}}}])
    assert "which a DeviceClass serves" in simulate(devices, asking)[1]
    assert UNCOVERED not in simulate(asking)[1]


def test_a_mistyped_volume_is_a_warning(simulate):
    _, warnings = simulate(WEB, volume("v") | {"kind": "Persistentvolume"})
    assert "did you mean kind PersistentVolume?" in warnings


@pytest.mark.parametrize(
    ("first", "expected"),
    [({DRIVER: 2}, {"a": 2, "b": 3}), ({}, {"b": 3, None: 2}), ({DRIVER: None}, {"a": 5})],
)
@pytest.mark.parametrize("waits", [True, False])
def test_a_node_gets_as_many_new_volumes_as_its_csi_node_allows(nodes, first, expected, waits):
    drivers = csi_node("a", first), csi_node("b", {DRIVER: 3})
    assert Counter(nodes(storage_class("disk", DRIVER, waits=waits), *drivers, stateful_set(5))) == expected


def test_workloads_of_one_name_each_get_ephemeral_volumes_of_their_own(nodes):
    web = deployment("web", 2, volumes=[ephemeral()])
    twins = web, web | {"kind": "ReplicaSet"}
    assert nodes(storage_class("disk", DRIVER), csi_node("a", {DRIVER: 2}), *twins) == ["a", "a", "b", "b"]


def test_a_pod_without_a_node_says_that_it_lacks_a_volume(simulate):
    [waiting], _ = simulate(storage_class(), claim(), WEB)
    assert 'no volume of class "disk" can be had' in waiting["reasons"][0]


@pytest.mark.parametrize(
    ("bad", "path"),
    [
        (claim(size="1 GB"), "spec.resources.requests[storage]"),
        (claim(accessModes="ReadWriteOnce"), "spec.accessModes"),
        (claim(accessModes=["RWO"]), "spec.accessModes[0]"),
        (claim(volumeMode="block"), "spec.volumeMode"),
        (claim(selector={"matchExpressions": [{"key": "a", "operator": "Is"}]}), "spec.selector.matchExpr"),
        (claim(""), "metadata.name"),
        (volume("v", size="big"), "spec.capacity[storage]"),
        (volume("v", capacity={}), "spec.capacity.storage"),
        (volume("v", at=where(HOST)), "spec.nodeAffinity.required.nodeSelectorTerms[0]"),
        (storage_class() | {"volumeBindingMode": "Wait"}, "volumeBindingMode"),
        (csi_node("a", {DRIVER: "2"}), "spec.drivers[0].allocatable.count"),
        (csi_node("a", {DRIVER: -1}), "spec.drivers[0].allocatable.count"),
        (csi_node("a", {None: 2}), "spec.drivers[0]"),
        (csi_node("", {}), "metadata.name"),
        (stateful_set(1, size="x"), "spec.volumeClaimTemplates[0].spec.resources.requests[storage]"),
        (deployment(volumes=[ephemeral(size="x")]), "spec.template.spec.volumes[0].ephemeral.volumeClaimT"),
    ],
)
def test_bad_storage_is_one_error_with_its_path(run, bad, path):
    result = run("simulate", "-f", "-", stdin=[*CLUSTER, bad])
    assert (result.exit_code, result.stdout, len(result.stderr.splitlines())) == (2, "", 1)
    assert f": {path}" in result.stderr
