"""A pod that nothing would make again leaves the gate only for a tier where it can run."""

import pytest

from sandbox.objects import is_unschedulable, pod, wait_for_spread, where
from sandbox.waiting import wait_until
from tests.live.support.actions import add_pools, finish
from tests.live.support.builders import job, member, policy
from tests.live.support.growing import placeholders
from tests.live.support.readers import pods_in, told, wait_for_place
from tests.live.support.simulating import lands

SSD = {"disk": "ssd"}
STANDBY = "podplacer.io/standby"
AVOIDED = {"labelSelector": {"matchLabels": {"app": "noisy"}}, "topologyKey": "kubernetes.io/hostname"}
NEEDS = {
    "cpu": "1",
    "nodeSelector": SSD,
    "affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [AVOIDED]}},
}
# What the second tier has, and what runs there.
OBSTACLES = {
    "no nodes": ([], []),
    "too small": ([member("second", labels=SSD, holds=3)], []),
    "tainted": ([member("second", labels=SSD, taints=[{"key": "gpu", "effect": "NoSchedule"}])], []),
    "cordoned": ([member("second", labels=SSD) | {"spec": {"unschedulable": True}}], []),
    "not selected": ([member("second")], []),
    "full": ([member("second", labels=SSD, holds=4)], [pod("stranger", nodeName="second-1")]),
    "a pod to avoid": ([member("second", labels=SSD)], [pod("noisy", nodeName="second-1")]),
}


def first_at_its_cap(cluster, obstacle, **second):
    """Returns the Job's pod that is beyond the cap, once its placeholder is in an autoscaler's sight."""
    api, (nodes, residents) = cluster.api, OBSTACLES[obstacle]
    cluster.add_nodes(member("first", labels=SSD), *nodes)
    for each in residents:
        api.create(each)
    add_pools(cluster, "first", "second")
    cluster.apply_policy(policy({"pool": "first", "max": 2}, {"pool": "second", **second}))
    lands(cluster, job(3, **NEEDS), {"first": 2, "gated": 1})
    [waiting] = pods_in(api, "gated")
    [placeholder] = wait_until(lambda: list(filter(is_unschedulable, placeholders(api))), "a placeholder")
    assert STANDBY in placeholder["metadata"]["labels"]
    assert waiting["metadata"]["uid"] in placeholder["metadata"]["name"]
    return waiting


@pytest.mark.parametrize(
    ("obstacle", "second"),
    [*((each, {}) for each in OBSTACLES), ("too small", {"max": 5})],
    ids=[*OBSTACLES, "capped and too small"],
)
def test_a_jobs_pod_that_cannot_run_in_the_second_tier_takes_the_next_place_in_the_first(
    cluster, api, obstacle, second
):
    waiting = first_at_its_cap(cluster, obstacle, **second)
    record = cluster.record()
    assert "first: at its cap of 2" in told(api, waiting, "NoRoom")
    finish(api, pods_in(api, "first")[0])
    wait_for_place(api, waiting["metadata"]["name"], "first")
    wait_until(lambda: not placeholders(api), "the placeholder to go")
    assert record.peak(lambda each: where(each) == "first") == 2


def test_a_jobs_pod_takes_the_node_that_its_placeholder_brought(cluster, api):
    first_at_its_cap(cluster, "no nodes")
    cluster.add_nodes(member("second", labels=SSD, holds=4))
    wait_for_spread(api, {"first": 2, "second": 1})
    wait_until(lambda: not placeholders(api), "the placeholder to go")
