"""What a snapshot keeps between questions never changes an answer, and saves the work that it should."""

import json
from collections import Counter

import pytest
from msgspec.structs import replace

from sandbox import objects
from tests.fit.cases import NAMESPACES, Dice
from tests.fit.storage import DRIVER, csi_node, stored
from tests.fit.volume_cases import Claims
from webhook.fit import Snapshot, node_info, shape, snapshot, topology
from webhook.fit.claims import VolumeNeeds
from webhook.model.affinity import REQUIRED
from webhook.model.decode import convert
from webhook.model.node import Node
from webhook.model.pod import Pod
from webhook.model.selectors import term_of
from webhook.model.storage import Storage

HOST, ZONE = "kubernetes.io/hostname", "zone"
WEB = {"labelSelector": {"matchLabels": {"app": "web"}}}


def as_pod(manifest, uid, **metadata):
    return convert(manifest | {"metadata": manifest["metadata"] | {"uid": uid, **metadata}}, Pod)


class World:
    """Makes random changes to one snapshot, and keeps the facts from which to build another."""

    def __init__(self, seed):
        self.dice = Dice(seed)
        self.namespaces, self.nodes, self.pods = dict(NAMESPACES), {}, {}
        self.templates = [self.dice.pod(number) for number in range(4)]
        self.storage = Storage(is_complete=True)
        self.snapshot = Snapshot(self.namespaces.get, self.storage)
        for number in range(self.dice.choice([3, 24])):
            self.put_node(number)

    def put_node(self, number):
        node = convert(self.dice.node(number), Node)
        self.nodes[node.metadata.name] = node
        self.snapshot.put_node(node)

    def change(self):
        dice, roll = self.dice, self.dice.random()
        uid, number = str(dice.randrange(25)), dice.randrange(len(self.nodes) + 2)
        if roll < 0.03:
            self.put_node(number)
        elif roll < 0.05:
            self.nodes.pop(f"{dice.prefix}-{number}", None)
            self.snapshot.remove_node(f"{dice.prefix}-{number}")
        elif roll < 0.08:
            self.namespaces[dice.choice(list(NAMESPACES))] = dice.choice(list(NAMESPACES.values()))
        elif roll < 0.4:
            self.pods.pop(uid, None)
            self.snapshot.remove_pod(uid)
        else:
            leaving = {"deletionTimestamp": "2026-01-01T00:00:00Z"} if dice.maybe(0.1) else {}
            pod = as_pod(dice.choice(self.templates), uid, **leaving)
            self.pods[uid] = (
                pod,
                (dice.maybe(0.7) and self.snapshot.find_node(pod)) or f"{dice.prefix}-{number}",
            )
            self.snapshot.add_pod(*self.pods[uid])

    def from_scratch(self):
        fresh = Snapshot(self.namespaces.get, self.storage)
        for node in self.nodes.values():
            fresh.put_node(node)
        for pod, node_name in self.pods.values():
            fresh.add_pod(pod, node_name)
        return fresh


@pytest.mark.parametrize(("seeds", "cached"), [(range(60), snapshot.MAX_CACHED), (range(60, 70), 300)])
def test_after_any_changes_the_answers_are_those_of_a_new_snapshot(monkeypatch, seeds, cached):
    monkeypatch.setattr(snapshot, "MAX_CACHED", cached)
    for seed in seeds:
        world = World(seed)
        for _ in range(60):
            world.change()
            pod = as_pod(world.dice.choice(world.templates), "asking")
            expected = world.from_scratch().objections(pod)
            accepting = world.nodes.keys() - expected.keys()
            found = world.snapshot.accepting(snapshot.needs_of(pod), pod.metadata, 100)
            assert sorted(each.name for each in found) == sorted(accepting), seed
            assert world.snapshot.find_node(pod) in (accepting or {None}), seed
            assert world.snapshot.objections(pod) == expected, seed


class WorldWithStorage(World):
    """Its pods have claims of their own, and compete for free volumes and for attachments."""

    def __init__(self, seed):
        super().__init__(seed)
        self.templates = [objects.pod(f"web-{number}") for number in range(6)]
        self.objects = []
        for number, template in enumerate(self.templates):
            template["metadata"]["namespace"] = "fit-a"
            made = json.dumps(Claims(self.dice, template, f"-{number}").objects)
            shared = made.replace(f'"{self.dice.prefix}-{number}-s0"', '"shared"')
            self.objects += map(stored, json.loads(shared))
        for name in (f"{self.dice.prefix}-{number}" for number in range(4)):
            options = {}, {DRIVER: 1}, {DRIVER: 2}
            self.objects += (stored(csi_node(name, limits)) for limits in self.dice.some(options))
        for item in self.objects:
            self.storage.put(item)

    def change(self):
        if self.dice.maybe(0.7):
            super().change()
            return
        change = self.storage.put if self.dice.maybe(0.6) else self.storage.remove
        change(self.dice.choice(self.objects))
        self.snapshot.storage_changed()

    def assume_again(self):
        """Which volume a pod is taken to get depends on what was free when it came."""
        for uid in self.pods:
            self.snapshot.remove_pod(uid)
        for pod, node_name in self.pods.values():
            self.snapshot.add_pod(pod, node_name)


def test_after_any_changes_to_storage_the_answers_are_those_of_a_new_snapshot():
    kinds = Counter()
    for seed in range(25):
        world = WorldWithStorage(seed)
        for step in range(40):
            world.change()
            if is_settled := step % 8 == 7:
                world.assume_again()
            fresh = world.from_scratch() if is_settled else None
            for pod in (as_pod(each, "asking") for each in world.templates):
                refusing = world.snapshot.objections(pod)
                found = world.snapshot.accepting(world.snapshot.needs(pod), pod.metadata, 100)
                assert {each.name for each in found} == world.nodes.keys() - refusing.keys(), seed
                lasting = world.snapshot.objection_when_empty(pod)
                assert not (found and lasting), seed
                if fresh:
                    assert (refusing, lasting) == (fresh.objections(pod), fresh.objection_when_empty(pod)), (
                        seed
                    )
                kinds["fits" if found else lasting and lasting.kind] += 1
    assert min(kinds["fits"], kinds["volume"]) > 200


def spread_over(*keys):
    hard = {"maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule", **WEB}
    return {"topologySpreadConstraints": [{"topologyKey": key, **hard} for key in keys]}


@pytest.mark.parametrize(
    ("spec", "room"),
    [
        ({}, 1200),
        ({"affinity": {"podAntiAffinity": {REQUIRED: [{"topologyKey": HOST, **WEB}]}}}, 300),
        ({"affinity": {"podAffinity": {REQUIRED: [{"topologyKey": ZONE, **WEB}]}}}, 400),
        (spread_over(HOST), 1200),
        (spread_over(ZONE), 1200),
        (spread_over(ZONE, HOST), 1200),
    ],
)
def test_like_pods_cost_a_few_checks_each_on_a_pool_that_fills_and_churns(monkeypatch, spec, room):
    checks = []
    for kind, method in (
        (node_info.NodeInfo, "full_for"),
        (topology.SpreadFilter, "allows"),
        (topology.AffinityFilter, "allows"),
    ):
        real = getattr(kind, method)
        monkeypatch.setattr(kind, method, lambda *args, real=real: checks.append(1) or real(*args))
    cluster, placed = Snapshot(lambda _: {}), 0
    for number in range(300):
        cluster.put_node(
            convert(objects.node(f"n{number:03}", holds=4, labels={ZONE: str(number // 100)}), Node)
        )
    for number in range(1500):
        pod = as_pod(objects.pod(labels={"ordinal": str(number)}, **spec), str(number))
        if name := cluster.find_node(pod):
            cluster.add_pod(pod, name)
            cluster.remove_pod(str(number))
            cluster.add_pod(pod, cluster.find_node(pod))
            placed += 1
    assert placed == room
    assert len(checks) < 20 * 1500


def test_unlike_pods_do_not_each_ask_every_node_of_a_full_pool(monkeypatch):
    cluster, checks, real = Snapshot(lambda _: {}), [], node_info.NodeInfo.full_for
    monkeypatch.setattr(node_info.NodeInfo, "full_for", lambda *args: checks.append(1) or real(*args))
    for name in map(str, range(300)):
        cluster.put_node(convert(objects.node(name, holds=1), Node))
        cluster.add_pod(as_pod(objects.pod(), name), name)
    assert not any(cluster.find_node(as_pod(objects.pod(cpu=f"{n}m"), "new")) for n in range(100, 250))
    assert len(checks) < 10 * 300


def test_unlike_pods_do_not_each_ask_every_node_whether_it_could_ever_hold_them(monkeypatch):
    cluster, checks, real = Snapshot(lambda _: {}), [], node_info.NodeInfo.objection_when_empty
    monkeypatch.setattr(
        node_info.NodeInfo, "objection_when_empty", lambda *args: checks.append(1) or real(*args)
    )
    for number in range(300):
        cluster.put_node(convert(objects.node(str(number), holds=1 + number % 3), Node))
    sizes = Counter(
        len(cluster.capable(cluster.needs(as_pod(objects.pod(cpu=f"{n}m"), "new"))))
        for n in range(10, 1010, 10)
    )
    assert sizes == {300: 25, 200: 25, 100: 25, 0: 25}
    assert len(checks) == 3 * 100


def test_a_pod_with_a_volume_on_one_node_adds_little_to_the_caches():
    cluster = Snapshot(lambda _: {})
    for number in range(300):
        cluster.put_node(convert(objects.node(str(number)), Node))
    plain = cluster.needs(as_pod(objects.pod(), "new"))
    for name in map(str, range(50)):
        needs = replace(plain, volumes=VolumeNeeds(reach=((term_of({HOST: name}),),)))
        assert cluster.capable(needs) == {name}
    assert cluster.layout.size_of_groupings < 50 * 100


@pytest.mark.parametrize("kind", [World, WorldWithStorage])
def test_the_capable_nodes_are_those_that_each_say_so(kind):
    partly = 0
    for seed in range(40):
        world = kind(seed)
        for needs in (world.snapshot.needs(as_pod(each, "asking")) for each in world.templates):
            hosts = world.snapshot.layout.members(needs.nodes)
            expected = {host.name for host in hosts if host.objection_when_empty(needs) is None}
            assert world.snapshot.capable(needs) == expected, seed
            partly += 0 < len(expected) < len(hosts)
    assert partly > 40


def test_replicas_have_one_shape_and_other_requests_or_labels_another():
    web = shape(as_pod(objects.pod(), "1"))
    assert {web} == {shape(as_pod(objects.pod(cpu="0.25", priority=5), "2", name="other"))}
    assert web != shape(as_pod(objects.pod(cpu="1"), "1"))
    assert web != shape(as_pod(objects.pod(labels={"track": "canary"}), "1"))
