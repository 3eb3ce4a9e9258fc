"""Pools that several labels select, and pools that are listed twice."""

import itertools

import pytest

from tests import world
from tests.placement.scenery import ZONED, node, sized
from tests.placement.simulator import SETTINGS, Cluster
from tests.placement.test_decisions import spread
from webhook.model import nodeset
from webhook.rules.compose import composer_for


def local_terms(view):
    return len(composer_for(view.catalog.pools, SETTINGS).compiled(*view.catalog.policies()).tiers[-1].nodes)


def selected(name, holds, labels):
    manifest = node(name, holds)
    manifest["metadata"]["labels"] |= labels
    return manifest


@pytest.mark.parametrize("spec", [{}, {"affinity": ZONED}, {"nodeSelector": {"team": "t0"}}])
@pytest.mark.parametrize("closed", [{"cannotRun": ["hostNetwork"]}, {}], ids=["one tier", "every tier"])
def test_a_pod_gated_with_the_terms_of_an_earlier_release_reaches_every_local_node(spec, closed, monkeypatch):
    selectors = [{"team": f"t{n}", "rack": f"r{n}", "size": f"s{n}"} for n in range(3)]
    pools = [world.pool(f"p{n}", each, **closed) for n, each in enumerate(selectors)]
    policy = world.policy("p0", "p1", "p2", {"pool": "local", "max": 99})
    mixes = [mix for mix in itertools.product("012", repeat=3) if len(set(mix)) > 1]
    nodes = [
        selected(f"b-{t}{r}{s}", 1, {"team": f"t{t}", "rack": f"r{r}", "size": f"s{s}"}) for t, r, s in mixes
    ]
    cluster = Cluster(*pools, policy, *nodes)
    count = 8 if "nodeSelector" in spec else len(nodes)
    with monkeypatch.context() as earlier:  # it listed every way out of the pools
        earlier.setattr("webhook.model.exclusions._FEW", nodeset.MAX_TERMS)
        nodeset.without.cache_clear()
        cluster.scale(count, kind="Job", hostNetwork=True, **spec)
        cluster.reconcile()
    nodeset.without.cache_clear()
    assert spread(cluster) == {"gated": count}
    cluster.run(60)
    assert spread(cluster) == {"b": count}
    assert (local_terms(cluster.view), local_terms(cluster.leader.view)) == (27, 7)


def test_a_pod_stays_out_of_many_pools_whose_quotas_are_used_up():
    selectors = [{f"k{n}-{key}": "v" for key in range(4)} for n in range(8)]
    pools = [world.pool(f"p{n}", each) for n, each in enumerate(selectors)]
    quotas = [world.quota(f"p{n}", f"q{n}", hard={"pods": 0}) for n in range(8)]
    inside = [selected(f"a-{n}", 9, each) for n, each in enumerate(selectors)]
    cluster = Cluster(*pools, *quotas, *inside, node("b-1", 2))
    cluster.scale(3)
    cluster.run(60)
    assert spread(cluster) == {"b": 2, "gated": 1}


def test_a_standby_takes_the_last_place_of_a_pool_that_is_listed_twice():
    tiers = {"pool": "a", "max": 1}, {"pool": "b", "max": 1}, {"pool": "a", "max": 1}
    cluster = Cluster(node("a-1", 1), node("b-1", 1), world.policy(*tiers))
    cluster.scale(1, **sized(2))
    cluster.run(60)
    assert (spread(cluster), len(cluster.placeholders())) == ({"gated": 1}, 1)
