"""The metrics that come from the pods, on a virtual clock."""

import itertools

import pytest

from tests import world
from tests.placement import scenery
from tests.placement.simulator import SETTINGS, START, Cluster, View
from webhook.controller.meters import IDLE_SECONDS, MAX_SERIES, OTHER
from webhook.controller.metrics import PodMetrics
from webhook.model import names
from webhook.model.decode import convert
from webhook.model.pod import Pod
from webhook.placement.state.pods import PodCache
from webhook.podspec.placeholder import _LABELS as PLACEHOLDER_LABELS
from webhook.rules.kinds import KINDS, key_of

GPU = "nvidia.com/gpu"
REQUESTS, SECONDS = "podplacer_resource_requests", "podplacer_resource_seconds_total"
VIRTUAL, HYBRID = {"type": "virtual-kubelet"}, {world.POOL_TYPE: "hybridcloud"}


def samples(metrics, name, by, **labels):
    found = [each for family in metrics.collect() for each in family.samples if each.name == name]
    chosen = [each for each in found if labels.items() <= each.labels.items()]
    assert len({each.labels[by] for each in chosen}) == len(chosen)
    return {each.labels[by]: each.value for each in chosen}


class Metered:
    """A cache and its metrics, told of each change as the leader tells them."""

    def __init__(self, *manifests):
        self.now, self.view, self._versions = START, View(), itertools.count()
        self.cache = PodCache(self.view, SETTINGS)
        self.metrics = PodMetrics(self.cache, lambda: self.now, lambda: self.now)
        for manifest in manifests:
            self.apply(manifest)

    def apply(self, manifest):
        if manifest["kind"] == "Pod":
            manifest["metadata"]["resourceVersion"] = str(next(self._versions))
            self.cache.observe(convert(manifest, Pod), self.now)
        elif manifest["kind"] == "Node":
            self.set_node(manifest["metadata"]["name"], manifest)
        else:
            self.set_policy(key_of(KINDS[manifest["kind"]], manifest), manifest)

    def set_node(self, name, manifest):
        self.view.set_node(name, manifest)
        self.metrics.teams.node_changed(name)

    def set_policy(self, key, manifest):
        self.view.set_policy(key, manifest)
        self.metrics.teams.pools_changed()

    def delete(self, name="web"):
        self.cache.forget(name, self.now)

    def wait(self, seconds):
        self.now += seconds
        self.metrics.end_idle()

    def read(self, name, by, **labels):
        for key in self.cache.changed:
            self.metrics.update(key)
        self.cache.changed.clear()
        return samples(self.metrics, name, by, **labels)

    def cpu_seconds(self):
        return self.read(SECONDS, "pool", resource="cpu")


def node(labels=None, **allocatable):
    return world.node("n", labels or {}) | {"status": {"allocatable": allocatable}}


def container(name="app", **requests):
    return {"name": name, "resources": {"requests": requests}}


def pod(name="web", *, requests=None, status=None, metadata=None, **spec):
    made = world.pod(**{"nodeName": "n", "containers": [container(**requests or {"cpu": "2"})]} | spec)
    made["metadata"] |= {"name": name, "uid": name, "creationTimestamp": "2027-01-15T07:59:00Z"}
    return made | {"status": status or {}, "metadata": made["metadata"] | (metadata or {})}


@pytest.mark.parametrize(
    ("manifest", "expected"),
    [
        (pod(requests={"cpu": "250m", "memory": "1Gi"}), {"cpu": 0.25, "memory": 2**30, "pods": 1}),
        (pod(requests={GPU: "2", "example.com/made-up": "1"}), {GPU: 2, "pods": 1}),
        (pod(initContainers=[container("init", cpu="5")], overhead={"cpu": "1"}), {"cpu": 6, "pods": 1}),
        (pod(owner=world.workload("DaemonSet")), {"cpu": 2, "pods": 1}),
        (pod(namespace="kube-system"), {"cpu": 2, "pods": 1}),
        (pod(metadata={"deletionTimestamp": "2027-01-15T08:00:00Z"}), {"cpu": 2, "pods": 1}),
        (pod(requests={"memory": "1e999"}), {"memory": 2**63 - 1, "pods": 1}),
        (pod(nodeName=""), {}),
        (pod(status={"phase": "Succeeded"}), {}),
        (pod(labels=PLACEHOLDER_LABELS, namespace=names.PLACEHOLDER_NAMESPACE), {}),
    ],
)
def test_what_a_pod_counts_as(manifest, expected):
    metered = Metered(node(**{GPU: "8"}), manifest)
    metered.wait(10)
    assert metered.read(REQUESTS, "resource") == expected
    assert metered.read(SECONDS, "resource") == {name: 10.0 * amount for name, amount in expected.items()}


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        ({}, "local"),
        (VIRTUAL, "burst"),
        (HYBRID, "hybrid"),
        (HYBRID | {"spot": "yes"}, "spot"),
        (VIRTUAL | {"spot": "yes"}, "spot"),
        ({"spot": "yes", "gpu": "yes"}, "gpu"),
        ({"k8s.aliyun.com/vnode": "true"}, None),
    ],
)
def test_a_node_counts_in_one_pool(labels, expected):
    pools = (world.pool(name, {name: "yes"}) for name in ("spot", "gpu"))
    metered = Metered(*pools, node(labels), pod())
    assert metered.read(REQUESTS, "pool", resource="cpu") == ({expected: 2} if expected else {})


def resized(to, has):
    return pod(requests={"cpu": to}, status={"containerStatuses": [container(cpu=has)]})


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (lambda metered: metered.apply(pod(status={"phase": "Running"})), {"local": 220}),
        (lambda metered: metered.apply(pod("second")), {"local": 420}),
        (lambda metered: metered.delete(), {"local": 20}),
        (lambda metered: metered.apply(pod(status={"phase": "Failed"})), {"local": 20}),
        (lambda metered: metered.apply(resized(to="3", has="2")), {"local": 320}),
        (lambda metered: metered.apply(resized(to="1", has="2")), {"local": 220}),
        (lambda metered: metered.apply(resized(to="1", has="1")), {"local": 120}),
        (lambda metered: metered.apply(node(VIRTUAL)), {"local": 20, "burst": 200}),
        (lambda metered: metered.set_node("n", None), {"local": 20}),
        (lambda metered: metered.apply(world.pool("own", {world.HOSTNAME: "n"})), {"local": 20, "own": 200}),
    ],
)
def test_two_cpus_for_ten_seconds_then_a_change_and_a_hundred_more(change, expected):
    metered = Metered(node(), pod())
    metered.wait(10)
    change(metered)
    metered.wait(100)
    assert metered.cpu_seconds() == expected

    metered.delete()
    metered.delete("second")
    assert set(metered.read(REQUESTS, "pool", resource="cpu").values()) == {0}
    assert not metered.metrics.teams._nodes


def test_a_pod_that_is_seen_before_its_node_counts_from_then():
    metered = Metered(pod())
    metered.wait(5)
    metered.apply(node())
    metered.wait(10)
    assert metered.cpu_seconds() == {"local": 20}


def test_a_series_ends_after_an_hour_at_zero():
    metered = Metered(node(), pod(), pod("stays", namespace="bank"))
    metered.delete()
    metered.wait(IDLE_SECONDS - 60)
    assert metered.read(REQUESTS, "namespace", resource="cpu") == {"shop": 0, "bank": 2}
    metered.wait(60)
    assert metered.read(REQUESTS, "namespace", resource="cpu") == {"bank": 2}


@pytest.mark.parametrize("make", [world.policy, world.cluster_policy])
def test_a_policy_keeps_its_pod_seconds_while_it_exists(make):
    metered = Metered(manifest := make("local"), node(), pod())
    metered.wait(10)
    metered.delete()
    metered.wait(2 * IDLE_SECONDS)
    assert metered.read("podplacer_pod_seconds_total", "namespace") == {"shop": 10}
    assert metered.read("podplacer_pods_waiting", "namespace") == {"shop": 0}
    metered.set_policy(key_of(KINDS[manifest["kind"]], manifest), None)
    metered.wait(60)
    assert not any(family.samples for family in metered.metrics.collect())


def gated(name, namespace):
    return pod(name, namespace=namespace, nodeName="", schedulingGates=[{"name": names.GATE}])


def test_a_cluster_policy_has_series_for_each_namespace():
    pods = pod("a"), pod("b"), pod("c", namespace="bank"), gated("d", "bank")
    metered = Metered(world.cluster_policy("local"), node(), *pods)
    metered.wait(10)

    def read(name, **labels):
        return metered.read(name, "namespace", policy="ClusterPlacementPolicy/p", **labels)

    assert read("podplacer_pods", tier="local") == {"shop": 2, "bank": 1}
    assert read("podplacer_pod_seconds_total", tier="local") == {"shop": 20, "bank": 10}
    assert read("podplacer_tier_requests", tier="local", resource="cpu") == {"shop": 4, "bank": 2}
    assert read("podplacer_pods_waiting") == {"shop": 0, "bank": 1}
    assert read("podplacer_oldest_wait_seconds") == {"shop": 0, "bank": 70.25}


def test_the_series_are_bounded_and_their_sums_stay_right():
    metered, teams = Metered(world.cluster_policy("local"), node()), MAX_SERIES + 50
    for number in range(teams):
        metered.apply(pod(f"web-{number}", namespace=f"team-{number}"))
    metered.apply(gated("late", "late"))
    assert metered.read("podplacer_pods_waiting", "namespace")[OTHER] == 1
    families = {each.name: each.samples for each in metered.metrics.collect()}
    assert max(map(len, families.values())) == MAX_SERIES + 2
    assert sum(each.value for each in families["podplacer_pods"]) == teams
    assert sum(each.value for each in families[REQUESTS] if each.labels["resource"] == "cpu") == 2 * teams


@pytest.mark.parametrize(
    ("manifests", "spec", "expected"),
    [
        ([world.policy({"pool": "a", "max": 1})], {}, {"AtCap": 2}),
        ([world.policy({"pool": "a", "max": 1})], scenery.TEMPLATES["held"], {"OtherGate": 3}),
        ([world.policy("a")], {}, {"Unschedulable": 1}),
        ([world.policy("missing")], {}, {"PoolMissing": 3}),
        ([*scenery.autoscaled_pools("a"), world.policy("a", "b")], {}, {"WaitingForNode": 1}),
    ],
)
def test_why_pods_wait(manifests, spec, expected):
    cluster = Cluster(scenery.node("a-1", 2), scenery.node("b-1", 2), *manifests)
    cache = cluster.leader.cache
    metrics = PodMetrics(cache, lambda: cluster.now, lambda: cluster.now)
    cluster.scale(3, **spec)
    for seconds in 0, 5:  # a reason comes a moment after the last change to the pod
        cluster.run(seconds)
        while cache.changed:
            metrics.update(cache.changed.pop())
    assert samples(metrics, "podplacer_pods_waiting_by_reason", "reason") == expected
