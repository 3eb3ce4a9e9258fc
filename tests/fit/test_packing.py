"""`fit_in_any_order` against every order of the pods and every choice of nodes."""

import random
from collections import Counter

import pytest

from sandbox import objects
from tests.fit import storage
from tests.fit.builders import apart, listens, pod
from tests.fit.storage import DRIVER, HOST, NO_PROVISIONER
from webhook.fit import Snapshot
from webhook.fit.packing import fit_in_any_order
from webhook.model.decode import convert
from webhook.model.node import Node
from webhook.model.storage import Storage

TRAITS = ["selector", "port", "apart", "apart by zone", "spread", "volumes", "attach limits"]


def all_bind(snapshot, pods, nodes):
    for asking in pods:
        accepting = nodes - snapshot.objections(asking).keys()
        if not accepting:
            return False
        for name in accepting:
            snapshot.add_pod(asking, name)
            rest_binds = all_bind(snapshot, [each for each in pods if each is not asking], nodes)
            snapshot.remove_pod(asking.metadata.uid)
            if not rest_binds:
                return False
    return True


def says_yes(snapshot, pods):
    return fit_in_any_order(snapshot, [(snapshot.needs(each), each.metadata) for each in pods], len(pods))


def random_kind(dice, trait):
    amounts = {"cpu": dice.choice(["0", "250m", "500m", "1"]), "memory": dice.choice(["0", "1Gi", "12Gi"])}
    spec = {"containers": [{"resources": {"requests": amounts}}], "labels": {"app": dice.choice("xy")}}
    peers = {"labelSelector": {"matchLabels": {"app": dice.choice("xy")}}}
    hard = {"maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule", "topologyKey": dice.choice([HOST, "zone"])}
    traits = {
        "selector": {"nodeSelector": {"zone": dice.choice("12")}},
        "port": {"containers": [*spec["containers"], *listens()]},
        "apart": {"affinity": apart(peers | {"topologyKey": HOST})},
        "apart by zone": {"affinity": apart(peers | {"topologyKey": "zone"})},
        "spread": {"topologySpreadConstraints": [peers | hard]},
        "volumes": {"claims": dice.choice([1, 1, 2])},
        "attach limits": {"claims": dice.choice([1, 1, 2])},
    }
    spec |= traits["selector"] if dice.random() < 0.3 else {}
    return spec | (traits[trait] if dice.random() < 0.6 else {})


def random_case(seed, trait):
    dice, stored = random.Random(seed), Storage(is_complete=True)
    snapshot, nodes = Snapshot(lambda _: {}, stored), set(map(str, range(dice.randint(2, 4))))
    has_limits = trait == "attach limits"
    manifests = [storage.storage_class("disk", DRIVER if has_limits else NO_PROVISIONER)]
    for name in sorted(nodes):
        node = objects.node(name, holds=dice.choice([2, 4, 8, 16]), labels={"zone": dice.choice("12")})
        snapshot.put_node(convert(node, Node))
        at = dice.choice([storage.where(HOST, name), storage.where(HOST, name), []])
        manifests += [storage.volume(f"{name}-{n}", at=at) for n in range(dice.randint(0, 2))]
        if has_limits:
            manifests.append(storage.csi_node(name, {DRIVER: dice.choice([0, 1, 2, 3])}))
    kinds, pods = [random_kind(dice, trait) for _ in range(2)], []
    for number in range(dice.randint(2, 3)):
        spec = dict(dice.choice(kinds))
        claims = [f"data-{number}-{n}" for n in range(spec.pop("claims", 0))]
        manifests += [storage.claim(name, metadata={"namespace": "shop"}) for name in claims]
        pods.append(pod(f"pod-{number}", volumes=storage.uses(*claims), **spec))
    for manifest in manifests:
        stored.put(storage.stored(manifest))
    return snapshot, pods, nodes


@pytest.mark.parametrize("trait", TRAITS)
def test_where_it_says_yes_every_order_and_choice_of_nodes_binds_all_pods(trait):
    answers = Counter()
    for seed in range(250):
        snapshot, pods, nodes = random_case(seed, trait)
        answers[is_yes := says_yes(snapshot, pods)] += 1
        assert not is_yes or all_bind(snapshot, pods, nodes), seed
    assert min(answers[True], answers[False]) > 15


@pytest.mark.parametrize(("holds", "is_yes"), [([4, 1], False), ([4, 4], True), ([8], True)])
def test_it_says_no_where_a_small_pod_could_take_the_room_of_a_large_one(holds, is_yes):
    snapshot = Snapshot(lambda _: {})
    for name, each in enumerate(holds):
        snapshot.put_node(convert(objects.node(str(name), holds=each), Node))
    assert says_yes(snapshot, [pod("small"), pod("large", cpu="1")]) == is_yes
