"""The CRDs whose names CCE and ACK use too: no install or removal of ours loses their policies."""

import pytest

from sandbox import chart
from sandbox.control_plane import ControlPlane
from sandbox.deployed import Deployed
from sandbox.objects import pod
from sandbox.waiting import wait_until
from tests.live.support.builders import profile, resource_policy
from tests.live.support.installs import APPLY, FIRST_CHART, LAST_CHART, PROFILES, VENDORS_CRD
from tests.live.support.readers import placed_by, refusal

BOTH = {PROFILES, "resourcepolicies.scheduling.alibabacloud.com"}


@pytest.fixture
def plane():
    with ControlPlane(scheduler=False, controller_manager=False) as plane:
        yield plane


def lasting_crds(api):
    found = (each["metadata"] for each in api.list("CustomResourceDefinition"))
    return {each["name"] for each in found if "deletionTimestamp" not in each}


def store(api, policy):
    wait_until(lambda: not refusal(api.create, policy), "the CRD to be served")


def test_deleting_the_plain_install_leaves_a_vendors_crd_and_its_policies(plane):
    plane.api.create(VENDORS_CRD)
    store(plane.api, profile())
    plane.kubectl(*APPLY, chart.INSTALL, check=False)
    assert len(lasting_crds(plane.api)) > 1

    plane.kubectl("delete", "--wait=false", "-f", chart.INSTALL)
    assert lasting_crds(plane.api) == {PROFILES}
    assert plane.api.find("scheduling.cci.io/v1/ScheduleProfile", "web")


def test_the_plain_install_runs_without_them_and_reads_them_once_they_are_applied(plane):
    plane.kubectl(*APPLY, chart.INSTALL)
    assert not lasting_crds(plane.api) & BOTH
    with Deployed(plane) as install:
        install.wait_until_called(install.server().start())
        plane.kubectl(*APPLY, chart.VENDOR_CRDS)
        store(plane.api, profile(strategy="enforce"))
        wait_until(lambda: placed_by(plane.api.create(pod(), dry_run=True)) == "ScheduleProfile/web")


@pytest.mark.parametrize("released", [FIRST_CHART, LAST_CHART], ids=lambda path: path.stem)
@pytest.mark.parametrize(
    "source",
    [("-k", chart.ROOT / "manifests"), ("-f", chart.INSTALL, "-f", chart.VENDOR_CRDS)],
    ids=["kustomize", "both files"],
)
def test_an_upgrade_that_prunes_keeps_them_and_their_policies(plane, released, source):
    plane.kubectl("apply", "-f-", stdin=chart.render({}, "--no-hooks", source=released))
    for policy in profile(), resource_policy({"resource": "eci"}):
        store(plane.api, policy)
    crds = "--prune-allowlist=apiextensions.k8s.io/v1/CustomResourceDefinition"
    plane.kubectl("apply", "--prune", "--all", crds, *source)
    assert lasting_crds(plane.api) >= BOTH
    assert [len(plane.api.list(kind)) for kind in ("ScheduleProfile", "ResourcePolicy")] == [1, 1]
