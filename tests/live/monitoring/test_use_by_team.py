"""What each namespace is charged, on the real control plane."""

import time

import pytest

from sandbox.objects import node, pod, virtual_node
from sandbox.waiting import wait_until
from sandbox.watch import PodWatch
from tests.live.support.builders import BURST, pool

CPUS = {"plain": 1.5, "bursting": 4, "small": 0.25}
LABELS = {"bursting": {BURST: "enforce"}}


class Lifetimes(PodWatch):
    """When the test saw each pod bound, and gone."""

    def __init__(self, api):
        super().__init__(api)
        self.bound, self.gone = {}, {}

    def changed(self, event, pod):
        if pod["spec"].get("nodeName"):
            times = self.gone if event == "DELETED" else self.bound
            times.setdefault(pod["metadata"]["name"], time.monotonic())


def cpus(cluster, api, name="podplacer_resource_requests", **labels):
    return cluster.controller.metric(name, namespace=api.namespace, resource="cpu", **labels)


def change(cluster, api, request, amount):
    """The times between which the controller learnt of it."""
    expected, sent = cpus(cluster, api) + amount, time.monotonic()
    request()
    wait_until(lambda: cpus(cluster, api) == expected, f"{expected} CPUs to be counted")
    return sent, time.monotonic()


def run(cluster, seconds):
    """The CPU-seconds that were counted, and those that the test saw, for pods that end one by one."""
    api, starts, ends = cluster.new_namespace(), {}, {}
    with Lifetimes(api) as seen:
        for name, amount in CPUS.items():
            manifest = pod(name, cpu=str(amount), labels=LABELS.get(name, {}))
            starts[name] = change(cluster, api, lambda manifest=manifest: api.create(manifest), amount)
        assert [cpus(cluster, api, pool=each) for each in ("local", "burst")] == [1.75, 4]
        for name, amount in CPUS.items():
            time.sleep(seconds / len(CPUS))  # the run itself
            ends[name] = change(cluster, api, lambda name=name: api.delete("Pod", name), -amount)
        wait_until(lambda: seen.gone.keys() == CPUS.keys())
    counted = cpus(cluster, api, "podplacer_resource_seconds_total")
    least = sum(CPUS[name] * (ends[name][0] - starts[name][1]) for name in CPUS)
    most = sum(CPUS[name] * (ends[name][1] - starts[name][0]) for name in CPUS)
    assert least <= counted <= most
    return counted, sum(CPUS[name] * (seen.gone[name] - seen.bound[name]) for name in CPUS)


def test_the_cpu_seconds_of_a_known_run_are_right_to_within_two_percent(cluster):
    """On a loaded machine two watches differ by a lag. That shrinks in a longer run, and a bias does not."""
    cluster.add_nodes(node("local-1"), virtual_node())
    for seconds in 5, 20, 80:
        counted, seen = run(cluster, seconds)
        print(f"in {seconds} s: counted {counted:.3f} CPU-seconds, saw {seen:.3f}")
        if counted == pytest.approx(seen, rel=0.02):
            break
    assert counted == pytest.approx(seen, rel=0.02)


def test_a_pod_follows_its_node_into_a_pool_and_a_new_leader_finds_it_there(cluster, api):
    def wait_for_pool(name):
        wait_until(lambda: cpus(cluster, api, pool=name) == cpus(cluster, api) == 2, f"2 CPUs in {name}")

    cluster.add_nodes(node("local-1", labels={"disk": "ssd"}))
    api.create(pod(cpu="2"))
    wait_for_pool("local")
    api.apply(pool("fast", {"disk": "ssd"}))
    wait_for_pool("fast")
    api.patch("Node", "local-1", {"metadata": {"labels": {"disk": None, "type": "virtual-kubelet"}}})
    wait_for_pool("burst")
    cluster.stop_controllers()
    cluster.start_controller()
    wait_for_pool("burst")
