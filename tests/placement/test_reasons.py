"""Each tier's assessment, and the line that a pod gets from them."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests import world
from tests.placement.scenery import UNCOVERED, node
from tests.placement.simulator import STREAMS, Cluster
from webhook.model import names
from webhook.model.plan import Tier
from webhook.model.pools import BURST
from webhook.placement.assessment import Assessment, Code
from webhook.placement.choose import decide_pod
from webhook.placement.words import MAX_REASON, reason_for

TWICE = {"pool": "a", "max": 1}, {"pool": "b", "max": 1}, {"pool": "a", "max": 1}


def cluster_with(*tiers):
    return Cluster(node("a-1", 2), node("b-1", 2), node("virtual-1", 9), world.policy(*tiers))


@pytest.mark.parametrize(
    ("tiers", "replicas", "spec", "reason"),
    [
        (["a", "b"], 1, {}, "a: has room"),
        (["a", "b"], 3, {}, "a: no room; b: has room"),
        (["c", {"pool": "a", "max": 1}, "b"], 2, {}, "c: no nodes; a: at its cap of 1; b: has room"),
        (["a", "burst"], 3, {}, "a: no room; burst: has room"),
        ([{"pool": "a", "waitFor": "1m"}, "burst"], 3, {}, "a: no room after a wait of 1m; burst: has room"),
        (
            [{"pool": "a", "waitFor": "1m"}, "b"],
            3,
            {"kind": "Job"},
            "a: no room after a wait of 1m; b: has room",
        ),
        ([{"pool": "a", "waitFor": "1h"}, "b"], 3, {}, "a: no room yet, so the pod waits 1h"),
        (
            [{"pool": "c", "waitFor": "10s"}, {"pool": "hybrid", "waitFor": "10s"}, "a", "b"],
            1,
            {},
            "c: no nodes; hybrid: no nodes; a: has room; it replaces a pod that was moved",
        ),
        (["ghost", "a"], 1, {}, "ghost: there is no such PlacementPool; a: has room"),
        (["a", "b"], 5, {}, "a: no room; b: no room; so it takes the first room that comes"),
        (TWICE, 3, {}, "a: at its cap of 1; b: at its cap of 1; a: has room"),
        (
            [{"pool": "c", "waitFor": "1h"}, "b"],
            1,
            UNCOVERED,
            "c: no nodes; b: has room; the fit model does not cover gang scheduling, "
            "so the scheduler chooses",
        ),
    ],
)
def test_the_last_pod_says_why_it_got_its_tier(tiers, replicas, spec, reason):
    cluster = cluster_with(*tiers)
    cluster.scale(replicas, **spec)
    cluster.run(90)
    assert cluster.active()[-1].metadata.annotations[names.REASON] == reason


def test_a_reason_that_a_pod_arrives_with_is_taken_off():
    forged = world.pod({"app": "other"}, annotations={names.REASON: "mine"})
    assert world.World().mutate(forged).annotations == {}


@given(
    st.lists(st.text("ab-", min_size=1, max_size=63), min_size=1, max_size=16), st.text("ab ", max_size=300)
)
def test_a_reason_is_short_and_ends_with_what_decided(pools, remark):
    assessments = [
        Assessment(Tier(name, BURST, (), index=index), Code.AT_CAP, "AtMax", f"at its cap of {10**9}")
        for index, name in enumerate(pools)
    ]
    last = assessments[-1]
    assert len(reason_for(assessments, last.tier, remark)) <= MAX_REASON
    assert reason_for(assessments, last.tier).endswith(f"{pools[-1]}: {last.words}")


def test_the_event_names_each_listings_own_cap():
    cluster = cluster_with(*TWICE)
    cluster.scale(4)
    cluster.run(2)
    [(_, event)] = cluster.events
    assert "(a: 1, b: 1, a: 1)" in event.message


@pytest.mark.parametrize("kind", ["ReplicaSet", "Job"])
@pytest.mark.parametrize("spec", [{}, UNCOVERED], ids=["confined to one tier at a time", "open to both"])
def test_waits_run_one_after_another_however_the_pod_waits(kind, spec):
    cluster = cluster_with({"pool": "c", "waitFor": "1m"}, {"pool": "hybrid", "waitFor": "2m"}, "burst")
    cluster.scale(1, kind=kind, **spec)
    cluster.run(179)
    assert not cluster.on_node("virtual-1")
    cluster.run(2)
    assert cluster.on_node("virtual-1")


def test_deciding_changes_nothing():
    cluster = cluster_with({"pool": "a", "max": 1}, "b")
    cluster.scale(1)
    cluster.reconcile()
    cluster.leader.hear(*STREAMS)
    cache = cluster.leader.cache
    [record] = cache.records.values()
    due = cache.queue.next_at
    first, second = (decide_pod(record, record.rule, record.waiting, cache, cluster.now) for _ in "12")
    assert first == second
    assert (first.action.verb, [each.tier.name for each in first.assessments]) == ("release", ["a"])
    assert (cache.records, cache.usage.under(record.rule.key), cache.queue.next_at) == (
        {record.uid: record},
        {},
        due,
    )
