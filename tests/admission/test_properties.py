"""What holds for any pod under any rule."""

import itertools

from hypothesis import assume, given, settings
from hypothesis import strategies as st

from tests.world import (
    BURST,
    HYBRID,
    HYBRID_TAINT,
    POOL,
    POOL_ID,
    POOL_TYPE,
    PREFERRED,
    REQUIRED,
    VIRTUAL_TAINT,
    WEB,
    ZONE,
    World,
    expression,
    namespace,
    node,
    node_affinity,
    pod,
    policy,
    pool,
    profile,
    resource_policy,
    selects,
)

VALUES = {
    ZONE: ["z1", "z2"],
    "type": ["virtual-kubelet", "metal"],
    POOL_TYPE: ["hybridcloud"],
    POOL_ID: ["np-1"],
    "size": ["1", "5"],
}


def any_node(index, values):
    labels = {key: value for key, value in zip(VALUES, values, strict=True) if value}
    taints = [VIRTUAL_TAINT] * ("virtual-kubelet" in values) + [HYBRID_TAINT] * ("hybridcloud" in values)
    return node(f"n{index}", labels, *taints)


EVERY_NODE = list(
    itertools.starmap(any_node, enumerate(itertools.product(*([None, *each] for each in VALUES.values()))))
)
POOLS = [pool("big", {"size": "5", ZONE: "z1"}), pool("east", {ZONE: "z2"})]


def some(fields):
    return st.fixed_dictionaries({}, optional=fields)


def nullable(strategy):
    return st.one_of(strategy, strategy, st.none())


def few(strategy, least=0):
    return st.lists(strategy, min_size=least, max_size=3)


EXPRESSIONS = st.sampled_from(
    [
        expression(key, operator, value)
        for key in VALUES
        for value in VALUES[key]
        for operator in ("In", "NotIn")
    ]
    + [expression(key, operator) for key in VALUES for operator in ("Exists", "DoesNotExist")]
    + [expression("size", "Gt", "2"), expression("size", "Lt", "2"), expression("size", "Gt", "x")]
)
FIELDS = st.sampled_from([[expression("metadata.name", operator, "n7")] for operator in ("In", "NotIn")])
TERMS = some(
    {"matchExpressions": nullable(few(EXPRESSIONS)), "matchFields": nullable(FIELDS), "novel": st.just(1)}
)
NODE_AFFINITY = some(
    {
        REQUIRED: nullable(st.fixed_dictionaries({"nodeSelectorTerms": few(TERMS, 1)})),
        PREFERRED: nullable(few(st.fixed_dictionaries({"weight": st.just(5), "preference": TERMS}))),
        "novel": st.just(1),
    }
)
TOLERATIONS = st.sampled_from([{"operator": "Exists"}, HYBRID_TAINT, VIRTUAL_TAINT, {"key": "a", "novel": 1}])
SPECS = some(
    {
        "nodeSelector": nullable(
            st.sampled_from([{}, *({key: values[0]} for key, values in VALUES.items())])
        ),
        "affinity": nullable(
            some({"nodeAffinity": nullable(NODE_AFFINITY), "podAntiAffinity": nullable(some({}))})
        ),
        "tolerations": nullable(few(TOLERATIONS)),
        "schedulingGates": st.sampled_from([None, [], [{"name": "theirs"}]]),
        "hostNetwork": st.booleans(),
        "novel": st.just({"a/b~": [None]}),
    }
)
LABELS = st.just({}) | st.sampled_from(
    [
        *({BURST: value} for value in ("enforce", "auto", "localPrefer", "off")),
        *({HYBRID: "allow"}, {HYBRID: "require"}, {POOL: "np-1"}, {POOL: "big"}),
        *({HYBRID: "allow", BURST: "localPrefer"}, {HYBRID: "require", BURST: "off"}),
    ]
)
PODS = st.builds(lambda labels, spec: pod(WEB | labels, **spec), LABELS, SPECS)

CAP = {"max": st.integers(0, 2)}
TIERS = st.fixed_dictionaries(
    {"pool": st.sampled_from(["local", "hybrid", "burst", "big", "east", "absent"])}, optional=CAP
)
UNITS = st.fixed_dictionaries(
    {"resource": st.sampled_from(["ecs", "eci"])},
    optional=CAP
    | {
        "nodeSelector": st.sampled_from([{ZONE: "z1"}, {ZONE: "z2", "size": "1"}]),
        "podLabels": st.just({"a.io/b": "c"}),
    },
)
RULES = some(
    {
        "zones": st.sampled_from([{"in": ["z1"]}, {"in": ["z1"], "notIn": ["z2"]}]),
        "nodes": st.just({"notIn": ["n7"]}),
        "workloads": st.just([{"apart": WEB}, {"near": {"app": "db"}, "weight": 5}]),
    }
)
POLICIES = st.one_of(
    st.builds(
        profile,
        st.sampled_from(["enforce", "auto", "localPrefer"]),
        location=st.sampled_from([{}, {"local": {"maxNum": 1}}, {"cci": {"maxNum": 1}}]),
    ),
    st.builds(lambda units: resource_policy(*units), few(UNITS, 1)),
    st.builds(lambda tiers, rules: policy(*tiers, **rules), few(TIERS, 1), RULES),
)
FENCES = st.just({}) | st.sampled_from([{HYBRID: "require"}, {BURST: "off"}, {POOL: "np-1"}])
CASES = st.tuples(PODS, st.lists(POLICIES, max_size=1), FENCES, st.sampled_from(["strict", "soft"]))


def admitted(case):
    arriving, policies, fence, ordering = case
    world = World(*POOLS, *policies, namespace(fence), nodes=EVERY_NODE, ordering=ordering)
    answer = world.mutate(arriving)
    assume(not answer.denial)
    return arriving, world, answer


def holds(after, before):
    """Whether all of `before` is still there, in its place."""
    if isinstance(before, dict):
        return all(holds(after.get(key), value) for key, value in before.items())
    if isinstance(before, list):
        return len(after) >= len(before) and all(map(holds, after, before))
    return before is None or after == before


@settings(max_examples=300)
@given(CASES)
def test_the_patch_applies_and_only_adds(case):
    arriving, _, answer = admitted(case)
    assert holds(answer.object, arriving)


@settings(max_examples=300)
@given(CASES)
def test_a_second_pass_changes_nothing(case):
    _, world, answer = admitted(case)
    assert world.mutate(answer.object).outcome == "allowed"


@settings(max_examples=300)
@given(CASES)
def test_a_pod_never_gains_a_node_that_it_excluded(case):
    arriving, _, answer = admitted(case)
    own = {each["metadata"]["name"] for each in EVERY_NODE if selects(arriving["spec"], each["metadata"])}
    assert set(answer.selected.split()) <= own


@settings(max_examples=300)
@given(CASES)
def test_what_the_webhook_admits_is_inside_the_fence_and_passes_validation(case):
    _, world, answer = admitted(case)
    fence = case[2]
    for each in EVERY_NODE:
        labels = each["metadata"]["labels"]
        if selects(answer.spec, each["metadata"]):
            assert HYBRID not in fence or POOL_TYPE in labels
            assert POOL not in fence or POOL_ID in labels
            assert BURST not in fence or labels.get("type") != "virtual-kubelet"
    assert not world.validate(answer.object).denial


@given(CASES)
def test_what_we_add_is_valid_for_the_api_server(case):
    _, _, answer = admitted(case)
    affinity = node_affinity(answer.spec)
    terms = (affinity.get(REQUIRED) or {"nodeSelectorTerms": [{}]})["nodeSelectorTerms"]
    assert terms
    assert all(1 <= each["weight"] <= 100 for each in affinity.get(PREFERRED) or ())
    for term in terms:
        assert all(len(each["values"]) == 1 for each in term.get("matchFields") or ())
        for each in term.get("matchExpressions") or ():
            assert bool(each.get("values")) == (each["operator"] not in ("Exists", "DoesNotExist"))


@given(SPECS, st.sampled_from(["enforce", "off"]))
def test_a_pod_keeps_every_node_that_both_it_and_its_label_allow(spec, value):
    arriving = pod({BURST: value}, **spec | {"hostNetwork": False})
    answer = World(nodes=EVERY_NODE).mutate(arriving)
    expected = [
        metadata["name"]
        for metadata in (each["metadata"] for each in EVERY_NODE)
        if selects(arriving["spec"], metadata)
        and (metadata["labels"].get("type") == "virtual-kubelet") == (value == "enforce")
    ]
    assert ([] if answer.denial else answer.selected.split()) == expected
