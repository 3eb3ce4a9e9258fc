"""What goes into a quota's outage guard, and which pods the server expects the API server to refuse by it."""

import msgspec
import pytest

from tests.world import EVERYTHING, VIRTUAL_TAINT, World, node, pool, quota
from webhook.cluster.errors import UnreachableError
from webhook.cluster.outage_guards import GuardsInForce
from webhook.model.base import ObjectMeta
from webhook.model.decode import convert
from webhook.model.outage_guard import (
    MAX_NODE_NAMES,
    MAX_TAINTS,
    MAX_TOLERATIONS,
    WATCH_LAG,
    outage_guard_for,
)
from webhook.model.plan import Key
from webhook.model.pod import PodSpec

GPU = {"key": "gpu", "value": "yes", "effect": "NoSchedule"}
TEAM = {"key": "team", "value": "", "effect": "NoExecute"}
SOFT = {"key": "soft", "value": "", "effect": "PreferNoSchedule"}
NOT_READY = {"key": "node.kubernetes.io/not-ready", "value": "", "effect": "NoExecute"}
KEY = Key("PlacementQuota", "", "q")
TOLERANT = convert({"tolerations": EVERYTHING}, PodSpec)
SELECTED, OTHER = ObjectMeta("shop", labels={"billed": "yes"}), ObjectMeta("shop")


def guard_for(on_nodes, **spec):
    nodes = [node(f"n{number}", {"in": "p"}, *taints) for number, taints in enumerate(on_nodes)]
    limits = quota("p", hard={"cpu": 1}, namespaceSelector={"matchLabels": SELECTED.labels})
    view = World(pool("p", {"in": "p"}, **spec), limits, nodes=nodes).view
    return outage_guard_for(view.catalog.quotas[KEY], view.catalog.pools.get("p"), view.nodes)


@pytest.mark.parametrize(
    ("on_nodes", "spec", "expected"),
    [
        ([[TEAM, GPU], [GPU, TEAM]], {"taints": [GPU, TEAM]}, [[GPU, TEAM]]),
        ([[TEAM], [GPU]], {"taints": [GPU, TEAM]}, [[GPU], [TEAM]]),
        ([], {"taints": [GPU, TEAM, SOFT]}, [[GPU], [TEAM]]),
        ([[GPU], []], {"taints": [GPU]}, [[GPU]]),
        ([[GPU, VIRTUAL_TAINT]], {"taints": [GPU]}, [[GPU]]),
        ([[GPU, SOFT], [NOT_READY]], {"tolerations": EVERYTHING}, [[GPU]]),
        ([[]], {"taints": [GPU]}, None),
        ([[GPU]], {}, None),
        (
            [[GPU | {"value": str(number)}] for number in range(MAX_TAINTS + 1)],
            {"tolerations": EVERYTHING},
            [[{"key": "gpu", "effect": "NoSchedule"}]],
        ),
    ],
    ids=[
        "like nodes",
        "unlike nodes",
        "no node yet",
        "one node lacks the taint",
        "a taint that is not the pool's",
        "soft and passing taints",
        "no node has the taint",
        "a pool with no taint",
        "too many values",
    ],
)
def test_the_guard_has_the_pools_own_hard_taints_as_its_nodes_carry_them(on_nodes, spec, expected):
    guard = guard_for(on_nodes, **spec)
    assert (guard and msgspec.json.decode(msgspec.json.encode(guard.taint_sets))) == expected


@pytest.mark.parametrize(
    ("spec", "is_stopped"),
    [
        ({}, False),
        ({"tolerations": [GPU]}, False),
        ({"tolerations": [GPU | {"value": "no"}, TEAM]}, False),
        ({"tolerations": [{"operator": "Exists", "effect": "NoSchedule"}]}, False),
        ({"tolerations": [GPU, TEAM]}, True),
        ({"tolerations": [{"key": "gpu", "operator": "Gt", "value": "1"}, {"key": "team"}]}, True),
        ({"tolerations": EVERYTHING}, True),
        ({"tolerations": [SOFT] * (MAX_TOLERATIONS + 1)}, True),
        ({"nodeName": "n0"}, True),
        ({"nodeName": "elsewhere"}, False),
    ],
)
def test_it_stops_a_pod_that_could_get_past_all_the_taints_of_a_node(spec, is_stopped):
    assert guard_for([[GPU, TEAM]], taints=[GPU, TEAM]).stops(convert(spec, PodSpec)) == is_stopped


@pytest.mark.parametrize(("nodes", "named"), [(MAX_NODE_NAMES, MAX_NODE_NAMES), (MAX_NODE_NAMES + 1, 0)])
def test_it_names_the_nodes_of_a_small_pool_only(nodes, named):
    assert len(guard_for([[GPU]] * nodes, taints=[GPU]).node_names) == named


class Server:
    """Its cache has one namespace and one guarded quota. The API server has `stored` for that namespace."""

    def __init__(self, cached, stored):
        self.now, self.reads, self._stored = 0.0, 0, stored
        self.guards = GuardsInForce([cached], self._read, lambda: self.now)
        written = msgspec.json.decode(msgspec.json.encode(guard_for([[GPU]], taints=[GPU])))
        self.guards.quota_changed(KEY, {"status": {"outageGuard": written}})

    def _read(self, _):
        self.reads += 1
        if self._stored is None:
            raise UnreachableError("no answer")
        return self._stored


@pytest.mark.parametrize(
    ("cached", "stored", "spec", "may_stop", "reads"),
    [
        (SELECTED, SELECTED, TOLERANT, True, 0),
        (OTHER, SELECTED, TOLERANT, True, 1),
        (OTHER, None, TOLERANT, True, 1),
        (OTHER, OTHER, TOLERANT, False, 1),
        (OTHER, SELECTED, PodSpec(), False, 0),
    ],
)
def test_a_namespace_is_read_only_where_a_new_label_would_have_the_pod_refused(
    cached, stored, spec, may_stop, reads
):
    server = Server(cached, stored)
    assert (server.guards.may_stop(cached, spec), server.reads) == (may_stop, reads)


@pytest.mark.parametrize(
    "change",
    [
        lambda guards: guards.quota_changed(KEY, None),
        lambda guards: guards.quota_changed(KEY, {"status": {}}),
        lambda guards: guards.quota_changed(KEY, {"status": {"outageGuard": {"taintSets": "damaged"}}}),
        lambda guards: guards.namespace_changed(SELECTED, OTHER),
    ],
    ids=["the quota goes", "its guard goes", "its guard is damaged", "the namespace leaves"],
)
def test_a_guard_counts_for_as_long_as_the_api_server_may_be_behind(change):
    server = Server(SELECTED, OTHER)
    change(server.guards)
    assert server.guards.may_stop(OTHER, TOLERANT)
    assert not server.guards.may_stop(OTHER, PodSpec())
    assert not server.guards.may_stop(ObjectMeta("elsewhere"), TOLERANT)
    server.now = WATCH_LAG
    assert not server.guards.may_stop(OTHER, TOLERANT)
