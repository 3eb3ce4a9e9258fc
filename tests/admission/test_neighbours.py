"""What tests/live/server/test_neighbours.py leaves out: other settings, and a dry run's reviews."""

import copy

import pytest

from tests import world
from tests.world import World

FLAVOR = {"type": "virtual-kubelet"}


def managing(pod, *labels, **metadata):
    fields = {"f:metadata": {"f:labels": {f"f:{key}": {} for key in labels}}}
    pod["metadata"] |= {"managedFields": [{"fieldsV1": fields}], **metadata}
    return pod


def test_a_label_that_a_webhook_added_matches_no_policy():
    answer = World(world.policy("local")).mutate(managing(world.pod()))
    assert not answer.patch


def test_one_of_our_own_labels_counts_whoever_added_it():
    answer = World().mutate(managing(world.pod({world.BURST: "enforce", "added": "yes"})))
    assert (answer.spec["nodeSelector"], answer.labels["added"]) == (FLAVOR, "yes")


def test_every_label_of_an_exported_pod_counts():
    assert World(world.policy("local")).mutate(managing(world.pod(), uid="1")).source == "PlacementPolicy/p"


@pytest.mark.parametrize(
    ("owner", "ordering", "spec", "gated"),
    [
        ("Job", "strict", {"nodeSelector": FLAVOR}, True),
        ("Job", "soft", {"nodeSelector": FLAVOR}, False),
        ("ReplicaSet", "strict", {"nodeSelector": FLAVOR}, False),
        (
            "Job",
            "strict",
            {
                "affinity": world.required(
                    {"matchExpressions": [world.expression("type", "In", "virtual-kubelet")]}
                )
            },
            False,
        ),
    ],
)
def test_only_a_jobs_node_selector_is_gated_in_place_of_a_denial(owner, ordering, spec, gated):
    pod = world.pod(owner=world.workload(owner), **spec)
    answer = World(world.policy("local"), ordering=ordering).mutate(pod)
    assert answer.gated if gated else "contradict" in answer.denial


def test_a_job_that_another_controller_makes_gets_a_warning_in_place_of_a_denial():
    jobs = world.manifest("jobset.x-k8s.io/v1alpha2", "JobSet", "set", namespace="shop", uid="set")
    made = world.workload("Job", template=world.pod(nodeSelector=FLAVOR), owner=jobs)
    answer = World(world.policy("local")).validate(made)
    assert (answer.denial, "pods will not run" in answer.warned) == ("", True)


def test_with_nodes_disabled_no_node_is_reviewed_and_a_protected_pool_gets_a_warning():
    stripped = copy.deepcopy(world.NODES[3])
    del stripped["metadata"]["labels"][world.POOL_ID]
    assert World().validate(stripped, world.NODES[3]).denial
    without_nodes = World(disabled=frozenset({"nodes"}))
    assert not without_nodes.validate(stripped, world.NODES[3]).denial
    assert "protect does nothing" in without_nodes.validate(world.pool("a", {"a": "b"}, protect=True)).warned
