"""Whose pods count together under a share, where owners have owners of their own or are of unknown kinds."""

import pytest

from sandbox.objects import custom, deployment, pod, wait_for_spread
from tests.live.support.actions import add_pools
from tests.live.support.builders import job, member, policy


@pytest.fixture
def a_fifth_on_demand(cluster):
    cluster.add_nodes(member("spot"), member("on-demand"))
    add_pools(cluster, "spot", "on-demand")
    cluster.apply_policy(policy("spot", {"pool": "on-demand", "min": "20%"}))


def made_by(manifest, kind, name="fleet"):
    """The garbage collector leaves alone an object whose owner is of a kind that it does not know."""
    owner = {"apiVersion": "example.com/v1", "kind": kind, "name": name, "uid": name, "controller": True}
    return manifest | {"metadata": manifest["metadata"] | {"ownerReferences": [owner]}}


def replicated(kind, name, replicas):
    spec = deployment(name, replicas, pod_labels={"app": "web", "set": name})["spec"]
    spec["selector"]["matchLabels"]["set"] = name
    return custom("apps/v1", kind, name, spec | ({"serviceName": name} if kind == "StatefulSet" else {}))


@pytest.mark.usefixtures("a_fifth_on_demand")
@pytest.mark.parametrize(
    ("owner", "expected"),
    [
        (lambda name: job(1, name, pod_labels={"app": "web"}), {"spot": 8, "on-demand": 2}),
        (lambda name: replicated("StatefulSet", name, 1), {"spot": 8, "on-demand": 2}),
        (lambda name: replicated("StatefulSet", name, 2), {"spot": 10, "on-demand": 10}),
        (lambda name: replicated("ReplicaSet", name, 1), {"on-demand": 10}),
    ],
    ids=["Jobs", "StatefulSets of one pod", "StatefulSets of two", "ReplicaSets"],
)
def test_owners_of_one_pod_each_share_a_percentage_unless_they_are_replica_sets(api, owner, expected):
    for number in range(10):
        api.create(made_by(owner(f"run{number}"), "Fleet"))
    wait_for_spread(api, expected)


@pytest.mark.usefixtures("a_fifth_on_demand")
def test_so_do_owners_that_we_may_not_read_and_whose_pods_have_their_names(api):
    for name in (f"runner-{number}" for number in range(10)):
        api.create(made_by(pod(name, labels={"app": "web"}), "Runner", name))
    wait_for_spread(api, {"spot": 8, "on-demand": 2})


@pytest.mark.usefixtures("a_fifth_on_demand")
def test_a_stateful_set_of_another_api_group_needs_no_pod_0(api):
    for number in range(3, 8):
        api.create(made_by(pod(f"db-{number}", labels={"app": "web"}), "StatefulSet", "db"))
    wait_for_spread(api, {"spot": 4, "on-demand": 1})
