"""Jobs of several sizes at once, where the scheduler packs the first tier in its own way."""

import itertools
import os

import pytest

from sandbox.objects import POD_MILLICORES, spread
from sandbox.waiting import wait_until
from tests.live.support.actions import add_pools
from tests.live.support.builders import job, member, policy
from tests.live.support.simulating import simulated

ROUNDS = int(os.environ.get("PODPLACER_MIXED_ROUNDS", "1"))
NODE_CPUS = {f"a-{number}": cpus for number, cpus in enumerate((4, 4, 8, 8, 16), 1)}
PODS_BY_CPUS = {1: 12, 3: 6, 6: 3}
ORDERS = list(itertools.permutations(PODS_BY_CPUS))
BATCH = {"team": "batch"}


def fitted_a(placed):
    """The sizes in b that a node of a has room for. No pod ends, so a had that room all along."""
    free = [cpus - sum(size for size, node in placed if node == name) for name, cpus in NODE_CPUS.items()]
    return [size for size, node in placed if node not in NODE_CPUS and size <= max(free)]


def size_of(workload_name):
    return int(workload_name.removeprefix("cpus-"))


@pytest.mark.parametrize("round_number", range(ROUNDS))
def test_every_pod_is_bound_and_none_goes_to_b_that_fitted_a(cluster, api, round_number):
    holds = [cpus * 1000 // POD_MILLICORES for cpus in NODE_CPUS.values()]
    cluster.add_nodes(*(member("a", number=n, holds=each) for n, each in enumerate(holds, 1)))
    cluster.add_nodes(member("b", holds=1000))
    add_pools(cluster, "a", "b")
    cluster.apply_policy(policy("a", "b", selector={"matchLabels": BATCH}), BATCH)
    order, total = ORDERS[round_number % len(ORDERS)], sum(PODS_BY_CPUS.values())
    jobs = [job(PODS_BY_CPUS[size], f"cpus-{size}", cpu=str(size), pod_labels=BATCH) for size in order]
    foreseen = [(size_of(each["workload"]), each["node"]) for each in simulated(cluster, *jobs)]
    record = cluster.record()

    for each in jobs:
        api.create(each)

    wait_until(lambda: sum(spread(api).get(pool, 0) for pool in "ab") == total, "every pod to be bound")
    placed = [
        (size_of(each["metadata"]["labels"]["app"]), each["spec"]["nodeName"]) for each in api.list("Pod")
    ]
    assert (fitted_a(placed), record.deleted()) == ([], [])
    assert (fitted_a(foreseen), sum(bool(node) for _, node in foreseen)) == ([], total)
