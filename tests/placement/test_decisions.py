"""The controller's decisions on a virtual clock: what would take minutes on a control plane, or a race."""

from collections import Counter

import pytest
from msgspec.structs import replace

from tests import world
from tests.placement.disks import CLAIM
from tests.placement.scenery import UNCOVERED, ZONED, node, place_of
from tests.placement.simulator import STREAMS, Cluster
from webhook.model import names
from webhook.model.plan import Key
from webhook.placement.state.queue import Item, WorkQueue
from webhook.placement.timing import LONG_GRACE, SHORT_GRACE

A, B = ({"resource": "ecs", "nodeSelector": {world.POOL_ID: pool}} for pool in "ab")
ECI = {"resource": "eci"}


def cluster_with(policy, pools="a"):
    """A node for two pods in each pool, and a virtual one."""
    return Cluster(*(node(f"{pool}-1", 2) for pool in pools), node("virtual-1", 100), policy)


def spread(cluster, workload=""):
    places = (
        place_of(pod.spec.node_name) or ("gated" if pod.is_gated else "pending")
        for pod in cluster.active(workload)
    )
    return Counter(places)


def told(cluster, reason):
    return [uid for uid, each in cluster.events if each.reason == reason]


def unbound(cluster):
    return [pod for pod in cluster.active() if not pod.spec.node_name]


def spilled(cluster):
    return [pod for pod in unbound(cluster) if pod.spec.tolerations]


@pytest.mark.parametrize(("starts", "events"), [(False, 1), (True, 0)])
def test_a_pod_that_has_not_started_on_a_virtual_node_gets_one_event_after_five_minutes(starts, events):
    cluster = cluster_with(world.profile())
    cluster.scale(3)
    cluster.run(299, tend=False)
    assert not told(cluster, "NotStarted")
    cluster.run(600, tend=starts)
    assert [cluster.pods[uid].spec.node_name for uid in told(cluster, "NotStarted")] == ["virtual-1"] * events


@pytest.mark.parametrize("restarts", [False, True], ids=["one leader", "a new leader meanwhile"])
@pytest.mark.parametrize(
    ("policy", "kind", "meanwhile", "wait", "then"),
    [
        (world.profile(annotations={names.WAIT_FOR: "2m"}), "ReplicaSet", "pending", 120, "virtual"),
        (world.policy({"pool": "a", "max": 9, "waitFor": "2m"}, "burst"), "Job", "pending", 120, "virtual"),
        (world.policy({"pool": "a", "waitFor": "2m"}, "b"), "ReplicaSet", "pending", 120, "b"),
        (world.policy({"pool": "a", "waitFor": "2m"}, "b"), "Job", "gated", 120, "b"),
        (
            world.resource_policy(A | {"max": 9}, B, whenTryNextUnits={"policy": "TimeoutOrExceedMax"}),
            "ReplicaSet",
            "pending",
            900,
            "b",
        ),
    ],
    ids=["a spill", "a spill after the gate", "a replacement", "a Job stays gated", "a unit's timeout"],
)
def test_a_pod_moves_on_when_its_wait_is_over_and_no_sooner(policy, kind, meanwhile, wait, then, restarts):
    cluster = cluster_with(policy, "ab" if then == "b" else "a")
    cluster.scale(3, kind=kind)
    cluster.run(60)
    if restarts:
        cluster.fail_over()
    cluster.run(wait - 60.1)
    assert spread(cluster) == {"a": 2, meanwhile: 1}
    cluster.run(1.1)
    assert spread(cluster) == {"a": 2, then: 1}


def test_a_node_that_arrives_within_the_wait_keeps_the_pod_local():
    cluster = cluster_with(world.profile(annotations={names.WAIT_FOR: "3m"}))
    cluster.scale(4)
    cluster.run(120)
    cluster.put_node(node("a-2", 2))
    cluster.run(600)
    assert spread(cluster) == {"a": 4}


def test_under_exceed_max_a_pod_waits_for_ever_in_a_unit_below_its_max():
    policy = world.resource_policy(A | {"max": 3}, B, whenTryNextUnits={"policy": "ExceedMax"})
    cluster = cluster_with(policy, "ab")
    cluster.scale(4)
    cluster.run(86400)
    assert spread(cluster) == {"a": 2, "pending": 1, "b": 1}


@pytest.mark.parametrize(("has_room_changed", "grace"), [(False, SHORT_GRACE), (True, LONG_GRACE)])
def test_the_scheduler_gets_time_to_use_room_that_the_model_sees(has_room_changed, grace):
    cluster = cluster_with(world.profile())
    cluster.broken |= {"a-1", "a-2"}
    cluster.scale(1)
    cluster.run()
    if has_room_changed:
        cluster.put_node(node("a-2", 2))
    cluster.run(grace - 0.1)
    assert spread(cluster) == {"pending": 1}
    cluster.run(0.2)
    assert spread(cluster) == {"virtual": 1}


def test_a_wrong_model_costs_one_round_of_deletions():
    cluster = cluster_with(world.resource_policy(A, B), "ab")
    cluster.broken.add("a-1")
    cluster.scale(2)
    cluster.run(LONG_GRACE - 0.1)
    assert not cluster.removed
    cluster.run(86400)
    assert (spread(cluster), len(cluster.removed)) == ({"b": 2}, 2)


@pytest.mark.parametrize("kind", ["Job", "Pod"])
def test_a_stuck_pod_that_nothing_would_recreate_only_gets_an_event(kind):
    cluster = cluster_with(world.resource_policy(A, B), "ab")
    cluster.broken.add("a-1")
    cluster.scale(1, kind=kind)
    cluster.run(600)
    assert (spread(cluster), cluster.removed, told(cluster, "StuckInTier")) == ({"pending": 1}, [], ["web-1"])


def test_a_refused_write_frees_its_slot_and_is_tried_again_ever_more_slowly():
    cluster = cluster_with(world.profile("enforce", location={"cci": {"maxNum": 1}}))
    cluster.scale(1)
    cluster.reconcile()
    pauses = []
    for _ in range(9):
        refused_at = cluster.now
        while not cluster.in_flight:
            cluster.leader.hear(*STREAMS)
            cluster.leader.act()
            cluster.now += 0 if cluster.in_flight else 0.5
        pauses.append(cluster.now - refused_at)
        cluster.land(fate="refused")
    assert pauses == [0, 0.5, 1, 2, 4, 8, 16, 32, 60]
    cluster.scale(1, "other")
    cluster.run()
    assert (spread(cluster, "web"), spread(cluster, "other")) == ({"gated": 1}, {"virtual": 1})


def test_a_write_with_no_answer_holds_its_slot():
    cluster = cluster_with(world.profile("enforce", location={"cci": {"maxNum": 1}}))
    cluster.scale(2)
    cluster.reconcile()
    for _ in range(10):
        cluster.leader.hear(*STREAMS)
        cluster.leader.act()
        cluster.now += 600
    assert len(cluster.in_flight) == 1


@pytest.mark.parametrize("restarts", [False, True])
def test_waiting_pods_are_served_by_priority_and_then_by_age(restarts):
    cluster = cluster_with(world.profile("enforce", location={"cci": {"maxNum": 0}}))
    for name, priority in (("meek", -1), ("old", 0), ("young", 0), ("urgent", 5)):
        cluster.scale(1, name, priority=priority)
        cluster.run(2)
    if restarts:
        cluster.pods = dict(reversed(cluster.pods.items()))
        cluster.fail_over()
    served = []
    for cap in range(1, 5):
        cluster.put_policy(world.profile("enforce", location={"cci": {"maxNum": cap}}))
        cluster.run()
        served += [
            name for name in cluster.workloads if name not in served and spread(cluster, name)["virtual"]
        ]
    assert served == ["urgent", "old", "young", "meek"]


def test_a_pod_does_not_spill_while_it_is_nominated_for_a_node():
    cluster = cluster_with(world.profile(annotations={names.WAIT_FOR: "1s"}))
    cluster.scale(3)
    cluster.run()
    for nominated, place in (("a-1", "pending"), ("", "virtual")):
        [pod] = unbound(cluster)
        cluster.save(replace(pod, status=replace(pod.status, nominated_node_name=nominated)))
        cluster.run(600)
        assert spread(cluster) == {"a": 2, place: 1}


@pytest.mark.parametrize(("replicas", "expected"), [(1, {"a": 1}), (3, {"a": 2, "virtual": 1})])
def test_a_mark_about_an_unbound_claim_is_no_reason_to_spill(replicas, expected):
    cluster = cluster_with(world.profile())
    cluster.scale(replicas, volumes=CLAIM)
    cluster.run(600)
    assert not spilled(cluster)
    cluster.disks.bind("data")
    cluster.run(LONG_GRACE - 1, schedule=False)
    cluster.run(60)
    assert spread(cluster) == expected


def full_with_one_mark():
    cluster = cluster_with(world.profile())
    cluster.scale(3)
    cluster.run()
    assert spread(cluster) == {"a": 2, "virtual": 1}
    return cluster


def test_a_mark_covers_the_pods_equivalents_and_no_others():
    cluster = full_with_one_mark()
    cluster.scale(6)
    cluster.scale(1, "other")
    cluster.run(600, schedule=False)
    assert [pod.metadata.controller.name for pod in spilled(cluster)] == ["web"] * 3


@pytest.mark.parametrize(
    "change",
    [
        lambda cluster: cluster.purge(cluster.on_node("a-1")[0]),
        lambda cluster: cluster.put_node(node("a-2", 0)),
    ],
    ids=["room is freed", "a node changes"],
)
def test_an_equivalent_pods_mark_ends(change):
    cluster = full_with_one_mark()
    change(cluster)
    cluster.scale(6)
    cluster.run(600, schedule=False)
    assert len(unbound(cluster)) >= 3
    assert not spilled(cluster)


def test_a_pool_listed_twice_takes_the_pods_beyond_its_first_cap():
    cluster = cluster_with(world.resource_policy(ECI | {"max": 1}, A, ECI | {"max": 2}))
    for replicas in range(1, 6):
        cluster.scale(replicas)
        cluster.run()
    tiers = [pod.metadata.labels[names.TIER_LABEL] for pod in cluster.active()]
    assert tiers == ["unit-1", "unit-2", "unit-2", "unit-3", "unit-3"]
    cluster.scale(6)
    cluster.run(60)
    assert spread(cluster) == {"virtual": 3, "a": 2, "pending": 1}


@pytest.mark.parametrize(("keys", "burst"), [([], 2), (["shard"], 4), (["absent"], 2)])
def test_match_label_keys_count_each_value_apart(keys, burst):
    cluster = cluster_with(world.resource_policy(ECI | {"max": 2}, matchLabelKeys=keys))
    for shard in "xy":
        cluster.scale(3, shard, labels=world.WEB | {"shard": shard})
    cluster.run()
    assert spread(cluster) == {"virtual": burst, "gated": 6 - burst}


@pytest.mark.parametrize(("ignores", "expected"), [(False, {"gated": 3}), (True, {"a": 2, "gated": 1})])
def test_ignore_previous_pod_leaves_out_pods_older_than_the_policy(ignores, expected):
    cluster = Cluster(node("a-1", 9))
    cluster.scale(2, "old")
    cluster.run(10)
    cluster.put_policy(world.resource_policy(A | {"max": 2}, ignorePreviousPod=ignores))
    cluster.scale(3)
    cluster.run()
    assert spread(cluster, "web") == expected


@pytest.mark.parametrize(("ignores", "meanwhile"), [(True, "virtual"), (False, "gated")])
def test_ignore_terminating_pod_says_when_a_slot_is_free(ignores, meanwhile):
    cluster = cluster_with(world.resource_policy(ECI | {"max": 1}, ignoreTerminatingPod=ignores))
    cluster.scale(1)
    cluster.run()
    cluster.delete(cluster.active()[0])
    cluster.run(60, tend=False)
    assert spread(cluster) == {meanwhile: 1}
    cluster.run()
    assert spread(cluster) == {"virtual": 1}


def test_after_an_edit_that_needs_more_terms_a_pod_uses_the_tiers_that_it_can_express():
    cluster = cluster_with(world.policy({"pool": "a", "max": 0}, {"pool": "b", "max": 0}), "ab")
    cluster.scale(1, affinity=ZONED, **UNCOVERED)
    cluster.run()
    cluster.put_policy(world.policy({"pool": "b", "max": 1}, "c", "hybrid", "a"))
    cluster.run()
    assert (spread(cluster), told(cluster, "TiersLeftOut")) == ({"b": 1}, ["web-1"])


def test_a_pod_held_at_a_cap_stays_held_through_one_rename_after_another():
    capped = {"location": {"cci": {"maxNum": 1}}}
    cluster = Cluster(node("a-1", 2), node("virtual-1", 100))
    key = cluster.put_policy(world.profile("enforce", **capped))
    cluster.scale(2)
    for name in "qrs":
        cluster.run(60)
        cluster.remove_policy(key)
        cluster.run(2.9)
        key = cluster.put_policy(world.profile("enforce", name=name, **capped))
    assert spread(cluster) == {"virtual": 1, "gated": 1}
    cluster.remove_policy(key)
    cluster.run(3.1)
    assert not spread(cluster)["gated"]


def test_a_return_that_lands_no_earlier_is_tried_ever_more_rarely():
    cluster = cluster_with(world.profile(annotations={names.RETURN_AFTER: "1m"}))
    cluster.broken.add("a-1")
    cluster.scale(2)
    cluster.run(59)
    assert (spread(cluster), cluster.removed) == ({"virtual": 2}, [])
    cluster.run(3 * 3600)
    assert 3 < len(cluster.removed) < 15
    cluster.broken.clear()
    cluster.run(3700)
    assert spread(cluster) == {"a": 2}


@pytest.mark.parametrize(("waiting", "pause"), [(0, 0), (250, 0.25), (9000, 1)])
def test_the_queue_rests_between_passes_in_proportion_to_their_pods(waiting, pause):
    queue, items = WorkQueue(), [Item("pod", str(number)) for number in range(waiting)]
    for item in items:
        queue.add(item, 100)
    assert queue.take(100, rest_per_item=0.001) == items
    queue.add(Item("pod", "next"), 100)
    assert queue.next_at == 100 + pause


@pytest.mark.parametrize("notes", ['{"v":1}', '{"v":1,"epoch":1}', "{"])
def test_a_new_leader_voids_an_old_ones_writes_whatever_the_notes_say(notes):
    cluster = cluster_with(world.profile("enforce", location={"cci": {"maxNum": 1}}))
    cluster.scale(1)
    cluster.reconcile()
    [pod] = cluster.active()
    annotations = pod.metadata.annotations | {names.NOTES: notes}
    cluster.save(replace(pod, metadata=replace(pod.metadata, annotations=annotations)))
    cluster.leader.hear("pods", "pods")
    cluster.leader.act()
    assert len(cluster.in_flight) == 1
    cluster.scale(1, "urgent", priority=5)
    cluster.reconcile()
    cluster.fail_over()
    cluster.run()
    assert (spread(cluster, "web"), spread(cluster, "urgent")) == ({"gated": 1}, {"virtual": 1})


def test_a_new_leader_voids_an_old_ones_spills_also_in_the_middle_of_a_replace():
    profile = world.profile(location={"cci": {"maxNum": 1}})
    cluster = Cluster(node("virtual-1", 9), profile)
    cluster.scale(1)
    cluster.reconcile()
    cluster.schedule(cluster.active()[0])
    cluster.leader.hear("pods", "pods")
    cluster.leader.act()
    [frozen_spill], cluster.in_flight = cluster.in_flight, []
    cluster.scale(1, "urgent", priority=5)
    cluster.reconcile()
    cluster.schedule(cluster.active("urgent")[0])
    cluster.remove_policy(Key("ScheduleProfile", "shop", "p"))
    cluster.fail_over()
    cluster.put_policy(profile)
    cluster.run()
    cluster.in_flight.append(frozen_spill)
    cluster.run()
    assert spread(cluster) == {"virtual": 1, "pending": 1}


def test_a_change_to_a_node_that_is_undone_within_one_turn_leaves_no_wrong_count():
    cluster = cluster_with(world.profile(location={"cci": {"maxNum": 1}}))
    cluster.scale(1)
    cluster.reconcile()
    cluster.put_node(node("virtual-1", 100, is_tainted=False))
    cluster.put_node(node("virtual-1", 100))
    cluster.leader.hear("nodes", "pods", "nodes")
    [key] = cluster.leader.cache.indexes.policies
    assert not cluster.leader.cache.usage.under(key)
