"""What an earlier release stored is counted, placed and guarded by this one."""

from datetime import UTC, datetime

import pytest
import yaml
from cryptography.hazmat.primitives import serialization

from sandbox.objects import pod, wait_for_spread, where
from sandbox.waiting import wait_until
from tests.live.support.actions import finish
from tests.live.support.builders import ENFORCE
from tests.live.support.certificates import HOSTS, presented, with_an_empty_secret
from tests.live.support.installs import RELEASED
from tests.live.support.readers import on, placed_by, refusal, told, wait_for_place
from webhook.pki.certificates import new_authority, new_leaf

pytestmark = pytest.mark.no_controller

WEB = {"app": "web"}


@pytest.fixture
def install(cluster, tmp_path):
    with with_an_empty_secret(cluster, tmp_path) as install:
        yield install


@pytest.fixture
def restored(cluster, api):
    """In audit mode the server lets the objects in as they are."""
    cluster.restart_server("--mode=audit")
    text = (RELEASED / "objects.yaml").read_text()
    uid = api.create(next(yaml.safe_load_all(text)))["metadata"]["uid"]
    _, *others = yaml.safe_load_all(text.replace("$POOL_UID", uid))
    stored = {each["metadata"]["name"]: api.create(each) for each in others}
    cluster.restart_server()
    return stored


def test_stored_pods_are_counted_and_placed_and_none_is_lost(cluster, api, restored):
    record = cluster.record()
    cluster.wait_for_leader(cluster.start_controller())
    wait_for_place(api, "spillable", "virtual")
    wait_until(
        lambda: api.get("PlacementPolicy", "web").get("status", {}).get("usage") == "gpu 2/2, burst 1/1"
    )
    assert api.get("PlacementPolicy", "web")["status"]["waiting"] == 2

    api.patch("PlacementPolicy", "web", [{"op": "replace", "path": "/spec/tiers/0/max", "value": 4}])
    for name in "gated", "gated-with-affinity":
        assert placed_by(wait_for_place(api, name, "gpu")) == "PlacementPolicy/web"
    assert where(api.create(pod("new", labels=WEB))) == "gated"
    wait_until(lambda: api.get("PlacementPolicy", "web")["status"]["waiting"] == 1)
    assert (record.peak(on("gpu")), record.deleted()) == (4, [])
    for name in "first", "second", "third", "local", "spilled":
        assert api.get("Pod", name)["metadata"]["annotations"] == restored[name]["metadata"]["annotations"]


def test_a_stored_node_is_guarded_and_loses_what_its_pool_put_there_and_then_drops(cluster, api, restored):
    assert "protected by the pool gpu" in refusal(cluster.plane.kubectl, "label", "node", "gpu-1", "team-")
    cluster.wait_for_leader(cluster.start_controller())
    api.patch("PlacementPool", "gpu", [{"op": "remove", "path": "/spec/labels"}])
    wait_until(lambda: "team" not in api.get("Node", "gpu-1")["metadata"]["labels"])
    assert api.get("Node", "gpu-1")["spec"]["taints"] == restored["gpu-1"]["spec"]["taints"]


@pytest.fixture
def restored_0_3_0(cluster, api):
    """The ReplicaSet comes last, and adopts its pods. A pool gets a new uid, which its nodes must name."""
    cluster.restart_server("--mode=audit")
    api.patch("Namespace", cluster.namespace, {"metadata": {"labels": {"budget": "serverless"}}})
    stored, new_uids = {}, {}
    for text in (RELEASED / "objects-0.3.0.yaml").read_text().split("\n---\n"):
        for old_uid, new_uid in new_uids.items():
            text = text.replace(old_uid, new_uid)
        manifest = yaml.safe_load(text)
        kind, name = manifest["kind"], manifest["metadata"]["name"]
        old_uid = manifest["metadata"].pop("uid", None)
        stored[kind, name] = api.create(manifest)
        if old_uid:
            new_uids[old_uid] = stored[kind, name]["metadata"]["uid"]
        if kind.startswith("Placement"):
            api.patch(kind, name, {"status": manifest["status"]}, subresource="status")
    wait_until(lambda: api.get("ReplicaSet", "web")["status"].get("readyReplicas") == 6)
    cluster.restart_server()
    return stored


def test_the_ranks_of_0_3_0_are_kept_and_hold_the_share_in_both_directions(cluster, api, restored_0_3_0):
    cluster.wait_for_leader(cluster.start_controller())
    api.patch("ReplicaSet", "web", {"spec": {"replicas": 10}})
    wait_for_spread(api, {"spot": 7, "on-demand": 3}, "app=web")
    for (kind, name), stored in restored_0_3_0.items():
        if kind == "Pod" and name.startswith("web-"):
            assert api.get("Pod", name)["metadata"]["annotations"] == stored["metadata"]["annotations"]

    wait_until(lambda: api.get("ReplicaSet", "web")["status"].get("readyReplicas") == 10)
    api.patch("ReplicaSet", "web", {"spec": {"replicas": 3}})
    wait_for_spread(api, {"spot": 2, "on-demand": 1}, "app=web")


def test_a_quota_of_0_3_0_counts_and_guards_its_pods(cluster, api, restored_0_3_0):
    record = cluster.record()
    unlabel = {"metadata": {"labels": {"podplacer.io/quota": None}}}
    assert "PlacementQuota serverless" in refusal(api.patch, "Pod", "burst-1", unlabel)
    cluster.wait_for_leader(cluster.start_controller())
    wait_until(lambda: "outageGuard" in api.get("PlacementQuota", "serverless")["status"])
    assert "quota serverless" in told(api, restored_0_3_0["Pod", "over-quota"], "AtCap")

    api.patch("PlacementQuota", "serverless", {"spec": {"hard": {"cpu": "750m"}}})
    wait_for_place(api, "over-quota", "virtual")
    told(api, api.create(pod("new", labels=ENFORCE)), "AtCap")
    assert (record.peak(on("virtual")), record.deleted()) == (3, [])


def test_a_cap_in_resources_counts_and_labels_the_pods_of_0_3_0(cluster, api, restored_0_3_0):
    cluster.wait_for_leader(cluster.start_controller())
    told(api, restored_0_3_0["Pod", "over-cap"], "AtCap")
    wait_until(lambda: "podplacer.io/resource-cap" in api.get("Pod", "batch")["metadata"]["labels"])
    assert where(api.get("Pod", "over-cap")) == "gated"
    finish(api, restored_0_3_0["Pod", "batch"])
    wait_for_place(api, "over-cap", "local")


def test_a_node_of_0_3_0_is_guarded_and_loses_what_its_pool_drops(cluster, api, restored_0_3_0):
    unlabel = "label", "node", "on-demand-1", "team-"
    assert "protected by the pool on-demand" in refusal(cluster.plane.kubectl, *unlabel)
    cluster.wait_for_leader(cluster.start_controller())
    api.patch("PlacementPool", "on-demand", [{"op": "remove", "path": "/spec/labels"}])
    wait_until(lambda: "team" not in api.get("Node", "on-demand-1")["metadata"]["labels"])
    assert api.get("Node", "on-demand-1")["spec"] == restored_0_3_0["Node", "on-demand-1"]["spec"]


def test_a_stored_secret_is_served_as_it_is(install):
    now, pem = datetime.now(UTC), serialization.Encoding.PEM
    authority = new_authority(now)
    pairs = {"ca": authority, "tls": new_leaf(authority, HOSTS, now)}

    def value(key, form):
        pair = pairs.get(key.partition(".")[0])
        if form == "PRIVATE KEY":
            return pair.key.private_bytes(
                pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
            )
        return pair.certificate.public_bytes(pem) if form == "CERTIFICATE" else form.encode()

    forms = yaml.safe_load((RELEASED / "secret.yaml").read_text())
    data = {key: value(key, form) for key, form in forms.items()}
    install.store(data)
    before = install.api.get("Secret", "podplacer-tls")
    assert presented(install.start()) == pairs["tls"].certificate
    assert install.api.get("Secret", "podplacer-tls") == before
