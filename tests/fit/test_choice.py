"""Which node a pod would likely get, and whom it would preempt."""

from collections import Counter

import pytest

from sandbox import objects
from tests.fit.builders import DB, WEB, apart, expression, pod
from webhook.fit import Snapshot
from webhook.fit.preemption import preemption
from webhook.fit.scoring import best_node
from webhook.model.affinity import PREFERRED
from webhook.model.decode import convert
from webhook.model.node import Node

SOFT_TAINT = {"key": "costly", "effect": "PreferNoSchedule"}


def cluster(count, taints=lambda name: (), **residents):
    """Nodes n0, n1 and so on, each a zone of its own that holds four pods."""
    snapshot = Snapshot(lambda _: {})
    for name in (f"n{number}" for number in range(count)):
        snapshot.put_node(
            convert(objects.node(name, holds=4, labels={"zone": name}, taints=taints(name)), Node)
        )
    for name, pods in residents.items():
        for each in pods:
            snapshot.add_pod(each, name)
    return snapshot


def test_like_pods_fill_like_nodes_evenly():
    snapshot, landed = cluster(40), Counter()
    for number in range(80):
        each = pod(str(number))
        snapshot.add_pod(each, name := best_node(snapshot, each))
        landed[name] += 1
    assert set(landed.values()) == {2}


@pytest.mark.parametrize(
    "affinity",
    [
        {"nodeAffinity": {PREFERRED: [{"weight": 1, "preference": expression("zone", "In", "n37")}]}},
        {"podAffinity": {PREFERRED: [{"weight": 1, "podAffinityTerm": DB}]}},
    ],
)
def test_a_preference_outweighs_an_emptier_node(affinity):
    assert best_node(cluster(40, n37=[pod("db")]), pod(affinity=affinity)) == "n37"


def test_a_soft_taint_outweighs_an_emptier_node():
    snapshot = cluster(40, lambda name: [SOFT_TAINT] * (name != "n37"), n37=[pod("db")])
    assert best_node(snapshot, pod()) == "n37"


@pytest.mark.parametrize(
    "spec",
    [
        {"affinity": {"podAntiAffinity": {PREFERRED: [{"weight": 1, "podAffinityTerm": WEB}]}}},
        {"topologySpreadConstraints": [{"maxSkew": 1, "whenUnsatisfiable": "ScheduleAnyway", **WEB}]},
    ],
)
def test_a_pod_that_would_rather_be_alone_takes_the_fuller_node(spec):
    assert best_node(cluster(2, n0=[pod()], n1=[pod("db", cpu="750m")]), pod(**spec)) == "n1"


def victims(snapshot, candidate):
    before = snapshot.objections(candidate)
    found = preemption(snapshot, candidate)
    assert snapshot.objections(candidate) == before
    return found and (found.node, [each.metadata.name for each in found.victims])


def test_preemption_takes_the_least_important_pods_and_no_more_than_it_must():
    snapshot = cluster(
        2,
        n0=[pod("whole", cpu="1", priority=2)],
        n1=[
            pod("lowest", cpu="250m"),
            pod("low", cpu="250m", priority=1),
            pod("kept", cpu="500m", priority=3),
        ],
    )
    assert victims(snapshot, pod(cpu="500m", priority=9)) == ("n1", ["low", "lowest"])
    assert victims(snapshot, pod(cpu="1", priority=9)) == ("n0", ["whole"])


def test_preemption_removes_a_pod_that_repels():
    snapshot = cluster(1, n0=[pod("other"), pod("db", affinity=apart(WEB))])
    assert victims(snapshot, pod(priority=1)) == ("n0", ["db"])


@pytest.mark.parametrize(
    "spec", [{"priority": 5}, {"priority": 9, "preemptionPolicy": "Never"}, {"priority": 9, "cpu": "2"}]
)
def test_no_pod_is_preempted_by_an_equal_or_a_polite_pod_or_in_vain(spec):
    assert victims(cluster(1, n0=[pod("db", cpu="1", priority=5)]), pod(**spec)) is None
