"""Tiers whose pools overlap, and what a change of the pools compiles again."""

import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.world import World, pod, policy, pool, resource_policy
from webhook.model.plan import Key
from webhook.rules.compose import composer_for
from webhook.rules.kinds import KINDS, store

LABELS = [
    {key: value for key, value in zip("abcd", values, strict=True) if value}
    for values in itertools.product(["", "1", "2", "3"], repeat=4)
]
SELECTORS = st.dictionaries(st.sampled_from("abcd"), st.sampled_from("123"), min_size=1)
AFTER_BURST = st.lists(SELECTORS, min_size=1, max_size=10, unique_by=lambda each: frozenset(each.items()))


def pools_and_policy(selectors):
    pools = [pool(f"p{index}", each) for index, each in enumerate(selectors)]
    return pools, policy(*(each["metadata"]["name"] for each in pools), "local")


def compiled(*manifests, kind="PlacementPolicy"):
    catalog = World(*manifests).view.catalog
    return catalog.policy(Key(kind, "shop", "p")).compile(catalog.pools)


def tiers_with(plan, labels):
    return [tier.index for tier in plan.tiers if any(term.matches("n", labels) for term in tier.nodes)]


def first_with(selectors, labels):
    return [index for index, each in enumerate(selectors) if each.items() <= labels.items()][:1]


@given(AFTER_BURST)
def test_a_node_is_in_the_first_tier_whose_pool_selects_it_and_no_other(selectors):
    burst, *others = selectors
    pools, listing = pools_and_policy(others)
    plan = compiled(pool("burst", burst), *pools, listing)
    for labels in LABELS:
        local = [] if first_with([burst], labels) else [len(others)]
        assert tiers_with(plan, labels) == (first_with(others, labels) or local)


@given(AFTER_BURST)
def test_a_local_node_is_in_the_first_unit_that_selects_it(selectors):
    burst, *others = selectors
    units = [{"resource": "ecs", "nodeSelector": each} for each in (*others, {})]
    plan = compiled(pool("burst", burst), resource_policy(*units), kind="ResourcePolicy")
    for labels in LABELS:
        expected = [] if first_with([burst], labels) else first_with([*others, {}], labels)
        assert tiers_with(plan, labels)[:1] == expected


@pytest.mark.parametrize(("count", "labels"), [(12, 3), (15, 16)])
def test_pools_with_the_same_keys_need_one_term_for_each_label_at_most(count, labels):
    pools, listing = pools_and_policy([{f"k{key}": f"v{n}" for key in range(labels)} for n in range(count)])
    assert not World(*pools).validate(listing).denial
    assert len(compiled(*pools, listing).tiers[-1].nodes) == count * (labels - 1) + 1
    assert World(*pools, listing).mutate(pod()).gated


def test_pools_that_share_no_key_are_denied_with_advice():
    pools, listing = pools_and_policy([{f"k{n}-{key}": "v" for key in range(3)} for n in range(12)])
    assert "tell pools apart by the values of one label" in World(*pools).validate(listing).denial


def test_a_plan_follows_a_pool_that_was_read_only_by_an_earlier_compilation():
    cluster = World(pool("spot", {"spot": "yes"}), policy("spot"))
    catalog = cluster.view.catalog
    composer_for(catalog.pools, cluster.settings).compiled(*catalog.policies())
    assert cluster.mutate(pod()).spec["nodeSelector"] == {"spot": "yes"}
    store(catalog, KINDS["PlacementPool"], pool("spot", {"spot": "really"}))
    assert cluster.mutate(pod()).spec["nodeSelector"] == {"spot": "really"}
