"""A pod that counts under a tier's maxResources cannot grow in place."""

import pytest

from sandbox.cluster import Cluster
from sandbox.control_plane import POOL_ADMIN, ControlPlane
from sandbox.kubelet import Kubelet
from sandbox.objects import pod
from sandbox.product import Podplacer
from sandbox.waiting import wait_until
from tests.live.support.builders import HAS_RESIZE, policy, small_nodes
from tests.live.support.readers import refusal, wait_for_place

WEB = {"app": "web"}
CAPPED = policy({"pool": "burst", "maxResources": {"cpu": "1"}}, "local")
BY_COUNT = policy({"pool": "burst", "max": 1}, "local")
DENIED = "cannot be raised in place"


@pytest.fixture(scope="module")
def shared_cluster():
    """Kubernetes 1.30 resizes only behind a feature gate, and then by a plain update."""
    gates = () if HAS_RESIZE else ("InPlacePodVerticalScaling",)
    with ControlPlane(feature_gates=gates) as plane, Kubelet(plane.api) as kubelet, Podplacer(plane) as ours:
        yield Cluster(ours, kubelet)


def resize(api, name, *, dry_run=False, **requests):
    """Why it was refused, if it was."""
    change = [
        {"op": "replace", "path": f"/spec/containers/0/resources/requests/{resource}", "value": amount}
        for resource, amount in requests.items()
    ]
    path, query = f"{api.path('Pod')}/{name}{'/resize' * HAS_RESIZE}", {"dryRun": "All"} if dry_run else {}
    return refusal(api.request, "PATCH", path, change, query, "application/json-patch+json")


def run_pods(cluster, rule, **places):
    cluster.add_nodes(*small_nodes(holds=16))
    cluster.apply_policy(rule)
    for name, place in places.items():
        cluster.api.create(pod(name, labels=WEB, cpu="1"))
        wait_for_place(cluster.api, name, place)


def test_only_a_capped_request_in_the_capped_tier_cannot_be_raised(cluster, api):
    run_pods(cluster, CAPPED, inside="virtual", outside="local")
    denial = resize(api, "inside", cpu="2")
    assert DENIED in denial
    assert f"PlacementPolicy {api.namespace}/web" in denial
    assert resize(api, "inside", memory="1Gi") == ""
    assert resize(api, "inside", cpu="500m") == ""
    assert resize(api, "outside", cpu="2") == ""
    assert resize(cluster.plane.api_as(POOL_ADMIN).within(api.namespace), "inside", cpu="2") == ""


def test_in_an_outage_only_the_resize_of_a_pod_under_such_a_cap_is_refused(cluster, api):
    run_pods(cluster, CAPPED, inside="virtual")
    api.create(pod("other", nodeName="virtual-1"))
    cluster.server.kill()
    assert "cap-guard" in resize(api, "inside", cpu="2")
    assert resize(api, "other", cpu="2") == ""
    api.patch("Pod", "inside", {"metadata": {"labels": {"version": "2"}}})


def test_a_pod_under_a_cap_in_pods_costs_no_call_on_a_resize(cluster, api):
    run_pods(cluster, BY_COUNT, inside="virtual")
    before = cluster.server.metric("podplacer_reviews_total", kind="Pod")
    assert resize(api, "inside", cpu="2") == ""
    assert cluster.server.metric("podplacer_reviews_total", kind="Pod") == before


def test_a_pod_that_is_older_than_its_cap_is_guarded_for_as_long_as_that_lasts(cluster, api):
    """Such a pod is stored as those are that release 0.3.0 admitted."""
    run_pods(cluster, BY_COUNT, inside="virtual")
    labels = api.get("Pod", "inside")["metadata"]["labels"]
    api.apply(CAPPED)
    wait_until(lambda: DENIED in resize(api, "inside", cpu="2", dry_run=True), timeout=20)
    api.apply(BY_COUNT)
    wait_until(lambda: api.get("Pod", "inside")["metadata"]["labels"] == labels)
    assert resize(api, "inside", cpu="2") == ""
