from webhook.cluster.trim import trimmed, trimmed_node, trimmed_owner
from webhook.model import interning, names
from webhook.model.affinity import REQUIRED
from webhook.model.base import ObjectMeta
from webhook.model.decode import convert
from webhook.model.node import Node
from webhook.model.pod import Pod

TERM = {"matchExpressions": [{"key": "zone", "operator": "In", "values": ["a"]}]}
OWNER = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "web", "uid": "1", "controller": True}


def pod(name="a", cpu="1"):
    return convert(
        {
            "metadata": {
                "name": name,
                "labels": {"app": "web"},
                "annotations": {"big": "text", names.NOTES: "{}", names.DELETION_COST: "3"},
                "ownerReferences": [OWNER],
            },
            "spec": {
                "nodeName": f"node-{name}",
                "containers": [{"name": "app", "resources": {"requests": {"cpu": cpu}}}],
                "tolerations": [{"key": "b"}, {"key": "a"}, {"key": "b"}],
                "schedulingGates": [{"name": "theirs"}, {"name": names.GATE}],
                "affinity": {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [TERM, {}, TERM]}}},
                "volumes": [
                    {"name": f"token-{name}", "projected": {}},
                    {"name": "host", "hostPath": {}},
                    {"name": "claim", "persistentVolumeClaim": {"claimName": "c"}},
                    {"name": "scratch", "ephemeral": {}},
                    {"name": "disk", "rbd": {}},
                    {"name": "secrets", "csi": {"driver": "example.com"}},
                ],
            },
            "status": {
                "conditions": [{"type": each} for each in ("Initialized", "Ready", "PodResizePending")],
                "containerStatuses": [{"name": "app", "allocatedResources": {"cpu": cpu}}],
            },
        },
        Pod,
    )


def test_only_what_no_decision_reads_is_dropped():
    small = trimmed(pod())
    assert [each.name for each in small.spec.volumes] == ["host", "claim", "scratch", "disk", "secrets"]
    assert [each.type for each in small.status.conditions] == ["Ready", "PodResizePending"]
    assert small.metadata.annotations == {"big": "", names.NOTES: "{}", names.DELETION_COST: "3"}


def test_whatever_a_patch_addresses_by_index_keeps_its_place():
    whole, small = pod().spec, trimmed(pod()).spec
    for field in ("tolerations", "scheduling_gates", "affinity", "containers", "node_name"):
        assert getattr(small, field) == getattr(whole, field)


def test_the_pods_of_one_owner_share_their_parts():
    a, b = trimmed(pod("a")), trimmed(pod("b"))
    for field in ("labels", "annotations", "owner_references"):
        assert getattr(a.metadata, field) is getattr(b.metadata, field)
    for field in ("containers", "tolerations", "affinity", "volumes"):
        assert getattr(a.spec, field) is getattr(b.spec, field)
    assert a.status.container_statuses is b.status.container_statuses


def test_pods_that_differ_share_only_what_is_equal():
    a, b = trimmed(pod(cpu="1")), trimmed(pod(cpu="2"))
    assert b.spec.containers[0].resources.requests == {"cpu": "2"}
    assert a.spec.tolerations is b.spec.tolerations


def test_the_table_of_interned_values_is_bounded(monkeypatch):
    monkeypatch.setattr(interning, "MAX_VALUES", 50)
    for number in range(100):
        assert trimmed(pod(cpu=str(number))).spec.containers == pod(cpu=str(number)).spec.containers
        assert len(interning._table.values) <= 50


def test_values_that_only_encode_alike_stay_apart():
    assert interning.intern((("a",),)) == (("a",),)
    assert interning.intern((["a"],)) == (["a"],)


def test_released_pods_leave_nothing_behind_in_the_table():
    def size_after(released):
        annotations = {names.NOTES: f'{{"v":1,"released":{released}}}'}
        small = trimmed(convert({"metadata": {"annotations": annotations}}, Pod))
        assert small.metadata.annotations == annotations
        return len(interning._table.values)

    assert size_after(1.5) == size_after(2.5)


def test_a_node_keeps_every_annotations_key_and_our_values():
    node = convert({"metadata": {"annotations": {"csi": "long", names.PROTECTED: "a"}}}, Node)
    assert trimmed_node(node).metadata.annotations == {"csi": "", names.PROTECTED: "a"}


def test_an_owner_keeps_only_our_keys_and_its_controller():
    metadata = {
        "labels": {"app": "web", names.POOL_LABEL: "gpu"},
        "annotations": {"applied": "long", names.WAIT_FOR: "1m"},
        "ownerReferences": [{"name": "other"}, OWNER],
    }
    owner = trimmed_owner(convert(metadata, ObjectMeta))
    assert (owner.labels, owner.annotations) == ({names.POOL_LABEL: "gpu"}, {names.WAIT_FOR: "1m"})
    assert [each.name for each in owner.owner_references] == ["web"]


def test_the_table_of_interned_values_is_bounded_in_bytes_too(monkeypatch):
    monkeypatch.setattr(interning, "MAX_BYTES", 100_000)
    for number in range(50):
        trimmed(convert({"metadata": {"annotations": {names.WAIT_FOR: f"{number:>30000}"}}}, Pod))
        assert interning._table.size < 140_000


def test_a_request_of_any_size_can_be_interned():
    assert interning.intern(("cpu", 10**999)) == ("cpu", 10**999)
