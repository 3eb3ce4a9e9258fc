"""The fit model against the real scheduler, on whether a random pod fits a random node.

PODPLACER_FIT_CASES=5000 runs the full set. With `-s` it prints how often each filter decided.
"""

import os
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import count, islice
from typing import get_args

import pytest

from sandbox import objects
from sandbox.control_plane import ControlPlane
from sandbox.waiting import wait_until
from tests.fit.cases import NAMESPACES, OVERHEAD, RUNTIME_CLASS, Dice
from webhook.fit import Snapshot, uncovered
from webhook.fit.objection import Filter
from webhook.model.affinity import REQUIRED
from webhook.model.decode import convert
from webhook.model.node import Node
from webhook.model.pod import Pod

CASES = int(os.environ.get("PODPLACER_FIT_CASES", "300"))
AT_ONCE = 100


class Case:
    """Only the first node has a resource that the pod needs. The others still count as domains."""

    def __init__(self, seed, minor):
        dice = Dice(seed, minor)
        self.seed = seed
        self.nodes = [dice.node(number) for number in range(dice.randint(1, 4))]
        self.target = self.nodes[0]["metadata"]["name"]
        self.residents = [self._resident(dice, number) for number in range(dice.randint(0, 5))]
        self.pod = dice.pod("asking")
        self.pod["metadata"]["labels"]["asking"] = "true"
        ticket = {f"example.com/{dice.prefix}": "1"}
        self.pod["spec"]["containers"][0]["resources"].setdefault("limits", {}).update(ticket)
        next(iter(self.nodes[0]["status"].values())).update(ticket)

    def _resident(self, dice, number):
        pod = dice.pod(number)
        pod["spec"]["nodeName"] = (
            self.target if dice.maybe(0.4) else dice.choice(self.nodes)["metadata"]["name"]
        )
        return pod, dice.status(pod), dice.maybe(0.1)

    def set_up(self, api):
        for node in self.nodes:
            api.create(node)
        for pod, status, terminating in self.residents:
            own, name = api.within(pod["metadata"]["namespace"]), pod["metadata"]["name"]
            own.create(pod)
            if status:
                own.patch("Pod", name, {"status": status}, subresource="status")
            if terminating:
                own.delete("Pod", name)


@pytest.fixture(scope="module")
def bare_api():
    """A cluster of its own: no webhook, and no controller to tidy pods away."""
    with ControlPlane(qps=2000, controller_manager=False) as plane:
        for name, labels in NAMESPACES.items():
            plane.api.create(
                {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels}}
            )
            plane.api.within(name).create(
                {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "default"}}
            )
        runtime = {
            "apiVersion": "node.k8s.io/v1",
            "kind": "RuntimeClass",
            "metadata": {"name": RUNTIME_CLASS},
        }
        plane.api.create(runtime | {"handler": "heavy", "overhead": {"podFixed": OVERHEAD}})
        yield plane.api


def wait_for_the_scheduler_to_catch_up(api, name):
    """It can bind the last pod only once it has seen the newest node and the newest bound pod."""
    term = {"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": {"app": name}}}
    api.create(objects.node(name))
    api.create(objects.pod(name, nodeName=name))
    api.create(objects.pod(f"{name}-partner", affinity={"podAffinity": {REQUIRED: [term]}}))
    wait_until(lambda: api.get("Pod", f"{name}-partner")["spec"].get("nodeName"), "the scheduler", 120)


def snapshot_of(api):
    snapshot = Snapshot(lambda name: NAMESPACES.get(name, {}))
    for node in api.list("Node"):
        snapshot.put_node(convert(node, Node))
    for pod in api.within("*").list("Pod"):
        snapshot.add_pod(convert(pod, Pod), pod["spec"]["nodeName"])
    return snapshot


def verdicts(api):
    """The node of each asking pod, or None, once the scheduler has answered for all."""

    def answered():
        pods = api.within("*").list("Pod", "asking")
        return all("nodeName" in pod["spec"] or objects.is_unschedulable(pod) for pod in pods) and pods

    return {
        pod["metadata"]["name"]: pod["spec"].get("nodeName") for pod in wait_until(answered, "verdicts", 180)
    }


def judge(api, cases):
    """Yields each case, the scheduler's node, and the model's answers on the pod as written and as stored."""
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda case: case.set_up(api), cases))
        wait_for_the_scheduler_to_catch_up(api, f"after-{cases[0].seed}")
        snapshot = snapshot_of(api)
        stored = list(threads.map(lambda case: api.create(case.pod), cases))
    bound = verdicts(api)
    for case, manifest in zip(cases, stored, strict=True):
        written, pod = convert(case.pod, Pod), convert(manifest, Pod)
        nodes = {snapshot.find_node(written), snapshot.find_node(pod)}
        yield case, bound[pod.metadata.name], nodes, snapshot.objection(pod, case.target)
    for namespace in ("default", *NAMESPACES):
        api.within(namespace).delete_all("Pod")
    api.delete_all("Node")


def covered_cases(minor):
    """What the model declines, because newer schedulers get it wrong, is still compared with older ones."""
    cases = (Case(seed, minor) for seed in count())
    return (case for case in cases if minor < 34 or not uncovered(convert(case.pod, Pod)))


def test_the_model_agrees_with_the_scheduler_on_whether_a_pod_fits_a_node(bare_api):
    minor = int(bare_api.request("GET", "/version")["gitVersion"].split(".")[1])
    decided_by, disagreements = Counter(), []
    remaining = islice(covered_cases(minor), CASES)
    while cases := list(islice(remaining, AT_ONCE)):
        for case, real, modelled, objection in judge(bare_api, cases):
            decided_by[objection.kind if objection else "fits"] += 1
            if modelled != {real} or (objection is None) != (real == case.target):
                disagreements.append(f"seed {case.seed}: scheduler {real}, model {modelled}, {objection}")
    print(f"1.{minor}: {len(disagreements)} disagreements in {decided_by.total()} cases: {decided_by}")
    assert not disagreements, "\n".join(disagreements)
    assert decided_by.keys() == {"fits", *get_args(Filter)} - {"node"}
