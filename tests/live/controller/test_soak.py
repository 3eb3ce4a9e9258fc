"""Workloads scale and roll while everything around them fails.

PODPLACER_SOAK_SECONDS=600 runs the long one, and PODPLACER_SOAK_SEED another story. An even seed has
cluster-autoscaler, and an odd one Karpenter. `-s` shows the figures.
"""

import json
import os
import random
import statistics
from collections import Counter

import pytest

from benchmarks.usage import memory_mib
from sandbox.autoscalers import ClusterAutoscaler, Karpenter
from sandbox.cluster import Cluster
from sandbox.control_plane import ControlPlane
from sandbox.kubelet import Kubelet
from sandbox.objects import where
from sandbox.product import Podplacer
from sandbox.waiting import wait_until
from sandbox.watch import is_active
from tests.live.support.growing import placeholders
from tests.live.support.soak import (
    CAPS,
    GROUPS,
    KINDS,
    MOST_REPLICAS,
    QUOTA_MILLICORES,
    Churn,
    Faults,
    Tally,
    set_up,
)

SECONDS = float(os.environ.get("PODPLACER_SOAK_SECONDS", "30"))
SEED = int(os.environ.get("PODPLACER_SOAK_SEED", "1"))
# A short run is still warming up, and so may grow more.
MOST_GROWTH = 1.05 if SECONDS >= 450 else 1.1
# The errors that the faults are meant to cause.
EXPECTED_ERRORS = {"no longer the leader; exiting", "cannot read the cluster"}
SETTLED = {(name, "bound"): MOST_REPLICAS for name in CAPS} | {
    ("held", "bound"): 5,
    ("held", "gated"): MOST_REPLICAS - 5,
}


@pytest.fixture
def cluster():
    # Pods are watched in etcd itself, whose history outlives a restart of the API server.
    with (
        ControlPlane(qps=500, api_server_flags=["--watch-cache-sizes=pods#0"]) as plane,
        Kubelet(plane.api) as kubelet,
        Podplacer(plane) as podplacer,
    ):
        cluster = Cluster(podplacer, kubelet)
        cluster.begin(with_controller=True)
        yield cluster


@pytest.mark.slow
def test_no_fault_overruns_a_cap_or_strands_a_pod(cluster):
    stand_in = Karpenter if SEED % 2 else ClusterAutoscaler
    with Tally(cluster.api) as tally, stand_in(cluster.api, GROUPS, remove_empty_after=10) as autoscaler:
        set_up(cluster)
        faults = Faults(cluster, tally, autoscaler, random.Random(SEED))
        with Churn(cluster.api, random.Random(SEED)) as churn:
            # The first server and controller live for two thirds of the time, so that a leak can show.
            pids = {"server": cluster.server.pid, "controller": cluster.controller.pid}
            lifetime = SECONDS * 2 / 3
            samples = [
                {name: memory_mib(pid) for name, pid in pids.items()}
                for _ in faults.inflict(faults.survivable, lifetime)
            ]
            faults.add_a_standby()
            list(faults.inflict([*faults.fatal, *faults.survivable], SECONDS - lifetime))
        faults.leader()
        # An owner whose watch missed a short-lived pod waits five minutes for it, and a restart ends that.
        cluster.plane.processes["kube-controller-manager"].start()
        for name in CAPS:
            cluster.api.scale(name, MOST_REPLICAS, KINDS[name])
        try:
            wait_until(lambda: count_states(tally) == SETTLED, "every pod that has a slot to be bound", 180)
        finally:
            print(
                f"\n{tally.created} pods, {churn.moves}, {faults.count}\n{tally.peaks}\n{count_states(tally)}"
            )

    assert tally.lists == 1, "the watch may have missed a moment"
    assert not tally.strays
    for (name, place), peak in tally.peaks.items():
        assert peak <= (CAPS[name][place] or peak), f"{name} overran its cap in {place}"
    assert tally.peak_under_quota == QUOTA_MILLICORES
    assert [error for daemon in cluster.podplacer.daemons for error in unexpected_errors(daemon.log())] == []
    for name in pids:
        series = [sample[name] for sample in samples]
        print(f"{name}, MiB: {' '.join(f'{each:.1f}' for each in series)}")
        assert growth(series) <= MOST_GROWTH, f"the {name}'s memory grows"
    assert autoscaler.launched["on-demand"], "no pool had to grow"
    for kind in set(KINDS.values()):
        cluster.api.delete_all(kind)
    cluster.api.delete_all("Pod")
    wait_until(lambda: not placeholders(cluster.api), "every placeholder to go")
    leader = faults.leader()
    for kind in "pods", "policies", "reservations", "asks":
        wait_until(
            lambda kind=kind: not leader.metric("podplacer_cache_objects", kind=kind), f"no {kind} left"
        )


def test_the_soaks_checks_can_fail():
    assert growth([50, 60, 60, 61, 60, 61]) <= MOST_GROWTH < growth([50, 60, 70])
    lines = [("error", "skipped an object"), ("error", "no longer the leader; exiting"), ("warning", "slow")]
    log = "\n".join(json.dumps({"level": level, "message": message}) for level, message in lines)
    assert unexpected_errors(f"{log}\nTraceback (most recent call last):") == [
        "skipped an object",
        "Traceback (most recent call last):",
    ]


def growth(series):
    """The last third against the one before."""
    third = len(series) // 3
    return statistics.median(series[-third:]) / statistics.median(series[third:-third])


def unexpected_errors(log):
    """Also any line that is not our JSON, such as a thread's traceback."""
    lines = (
        json.loads(each) if each.startswith("{") else {"level": "error", "message": each}
        for each in log.splitlines()
    )
    errors = (line["message"] for line in lines if line["level"] in ("error", "critical"))
    return [message for message in errors if message not in EXPECTED_ERRORS]


def count_states(tally):
    pods = filter(is_active, tally.pods.copy().values())
    states = (
        (pod["metadata"]["labels"]["app"], "bound" if pod["spec"].get("nodeName") else where(pod))
        for pod in pods
    )
    return Counter(states)
