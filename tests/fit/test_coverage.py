from types import SimpleNamespace

import pytest

from tests.fit.builders import DB, apart, pod
from tests.fit.storage import DRIVER, claim, csi_driver, ephemeral, storage_class, uses, volume
from tests.fit.volume_cluster import WEB, Cluster, bound
from webhook.cluster.trim import trimmed
from webhook.fit import uncovered
from webhook.model.decode import convert
from webhook.model.devices import DeviceClass
from webhook.model.settings import Settings
from webhook.model.storage import Storage

GPUS = {"gpu": convert({"spec": {"extendedResourceName": "example.com/gpu"}}, DeviceClass)}
RESTARTS_ALL = "a RestartAllContainers rule, which needs a feature that only some nodes declare"
UNSEEN = 'the volume claim "volume-0", whose storage it cannot see'


def gap(asking, storage=None, **settings):
    view = SimpleNamespace(storage=storage or Storage(), device_classes=GPUS)
    found = uncovered(asking, view, Settings(**settings))
    assert uncovered(trimmed(asking), view, Settings(**settings)) == found
    return found


def restarting(action, field="containers"):
    return {field: [{"restartPolicyRules": [{"action": action}]}]}


def needing(resource, field="containers"):
    return {field: [{"resources": {"limits": {resource: 1}}}]}


@pytest.mark.parametrize(
    ("spec", "text"),
    [
        ({"schedulerName": "default-scheduler", "volumes": [{"name": "tmp", "emptyDir": {}}]}, None),
        ({"schedulerName": "gke.io/optimize-utilization-scheduler"}, None),
        ({"schedulerName": "bin-packing-scheduler"}, None),
        ({"schedulerName": "volcano"}, 'the scheduler "volcano"'),
        ({"volumes": uses("data")}, UNSEEN),
        ({"volumes": [ephemeral("volume-0")]}, UNSEEN),
        ({"volumes": [{"name": "data", "iscsi": {}}]}, 'the disk "data"'),
        ({"volumes": [{"name": "data", "cinder": {}}]}, 'the disk "data"'),
        (restarting("Restart"), None),
        (restarting("RestartAllContainers"), RESTARTS_ALL),
        (restarting("RestartAllContainers", "initContainers"), RESTARTS_ALL),
        ({"hostNetwork": True}, None),
        ({"hostNetwork": True, "hostUsers": True}, None),
        ({"hostUsers": False}, None),
        (
            {"hostNetwork": True, "hostUsers": False},
            "hostNetwork with hostUsers: false, which needs a feature that only some nodes declare",
        ),
        ({"resourceClaims": [{"name": "gpu"}]}, "a resource claim"),
        (needing("example.com/fpga"), None),
        (needing("example.com/gpu"), 'the resource "example.com/gpu", which a DeviceClass serves'),
        (
            needing("deviceclass.resource.kubernetes.io/any", "initContainers"),
            'the resource "deviceclass.resource.kubernetes.io/any", which a DeviceClass serves',
        ),
        ({"labels": {"scheduling.x-k8s.io/pod-group": "job"}}, "gang scheduling"),
        ({"workloadRef": {"name": "job"}}, "gang scheduling"),
    ],
)
def test_the_model_says_what_it_does_not_cover(spec, text):
    assert gap(pod(**spec)) == text


def test_an_install_can_name_the_stock_scheduler():
    ours = frozenset({"ours"})
    assert gap(pod(schedulerName="ours"), schedulers=ours) is None
    assert gap(pod(schedulerName="theirs"), schedulers=ours) == 'the scheduler "theirs"'


@pytest.mark.parametrize(
    ("manifests", "text"),
    [
        ([], UNSEEN),
        ([claim()], UNSEEN),
        ([claim(), storage_class()], None),
        ([bound(), storage_class()], UNSEEN),
        ([bound(), volume("v")], None),
    ],
)
def test_a_claim_is_covered_where_its_volume_or_class_is_seen_or_all_storage_is(manifests, text):
    assert gap(WEB, Cluster(*manifests, is_complete=False).storage) == text
    assert gap(WEB, Cluster(*manifests).storage) is None


@pytest.mark.parametrize(
    ("driver", "claims", "field"),
    [
        (csi_driver(), [claim()], None),
        (csi_driver(preventPodSchedulingIfMissing=True), [claim()], "preventPodSchedulingIfMissing"),
        (
            csi_driver(preventPodSchedulingIfMissing=True),
            [bound(), volume("v")],
            "preventPodSchedulingIfMissing",
        ),
        (csi_driver("another", preventPodSchedulingIfMissing=True, storageCapacity=True), [claim()], None),
        (csi_driver(storageCapacity=True), [claim()], "storageCapacity"),
        (csi_driver(storageCapacity=True), [claim(class_name="at-once")], None),
        (csi_driver(storageCapacity=True), [bound(), volume("v")], None),
    ],
)
def test_a_drivers_own_filter_uncovers_only_the_pods_that_it_concerns(driver, claims, field):
    classes = storage_class("disk", DRIVER), storage_class("at-once", DRIVER, waits=False)
    storage = Cluster(driver, *classes, *claims).storage
    assert gap(WEB, storage) == (field and f'the CSI driver "{DRIVER}", which sets {field}')
    assert gap(pod(), storage) is None


@pytest.mark.parametrize(("operators", "covered"), [([], True), (["NotIn"], False), (["NotIn", "In"], True)])
def test_a_namespace_selector_that_only_excludes_is_not_covered(operators, covered):
    selector = {
        "matchExpressions": [{"key": "team", "operator": each, "values": [each]} for each in operators]
    }
    assert (gap(pod(affinity=apart(DB | {"namespaceSelector": selector}))) is None) == covered
