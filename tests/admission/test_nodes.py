import pytest

from tests.world import HYBRID_TAINT, POOL_ID, POOL_TYPE, World, node, pool

LABELS = {POOL_TYPE: "hybridcloud", POOL_ID: "np-1"}
HYBRID_NODE = node("h", LABELS, HYBRID_TAINT)
UNTAINTED = node("h", LABELS)
DYING = {"key": "node.kubernetes.io/unreachable", "effect": "NoExecute"}
DEDICATED = {"key": "dedicated", "value": "gpu", "effect": "NoSchedule"}


def gpu_pool(**spec):
    return pool(
        "gpu", {"gpu": "yes"}, "2020-01-01T00:00:00Z", labels={"team": "ml"}, taints=[DEDICATED], **spec
    )


@pytest.mark.parametrize(
    ("edited", "key"),
    [
        (UNTAINTED, "nodepool-type"),
        (node("h", LABELS, HYBRID_TAINT | {"effect": "PreferNoSchedule"}), "nodepool-type"),
        (node("h", LABELS, HYBRID_TAINT | {"value": "other"}), "nodepool-type"),
        (node("h", {POOL_ID: "np-1"}, HYBRID_TAINT), POOL_TYPE),
        (node("h", LABELS | {POOL_TYPE: "ess"}, HYBRID_TAINT), POOL_TYPE),
        (node("h", {POOL_TYPE: "hybridcloud"}, HYBRID_TAINT), POOL_ID),
        (node("h", LABELS | {POOL_ID: "np-2"}, HYBRID_TAINT), POOL_ID),
    ],
)
def test_removing_or_changing_a_protected_key_is_denied_with_the_way_out(edited, key):
    denial = World().validate(edited, HYBRID_NODE).denial
    assert [word for word in (key, "kubectl", "podplacer:pool-admins") if word not in denial] == []


def test_the_status_subresource_is_guarded_too():
    assert World().validate(node("h", {}, HYBRID_TAINT), HYBRID_NODE, subResource="status").denial


@pytest.mark.parametrize(
    ("who", "denied"),
    [
        ({"groups": ["podplacer:pool-admins"]}, False),
        ({"user": "system:serviceaccount:podplacer-system:podplacer-controller"}, False),
        ({"user": "robot"}, False),
        ({"groups": ["operators"]}, False),
        ({"groups": ["system:masters"]}, True),
        ({"user": "operators"}, True),
        ({"user": "system:serviceaccount:shop:podplacer-controller"}, True),
    ],
)
def test_only_pool_admins_and_those_that_the_install_names_may_pass(who, denied):
    world = World(guard_users=frozenset({"robot"}), guard_groups=frozenset({"operators"}))
    assert bool(world.validate(UNTAINTED, HYBRID_NODE, **who).denial) == denied


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (HYBRID_NODE, HYBRID_NODE | {"spec": HYBRID_NODE["spec"] | {"unschedulable": True}}),
        (HYBRID_NODE, node("h", LABELS | {"rack": "1"}, DYING, HYBRID_TAINT)),
        (node("h", LABELS | {"rack": "1"}, DYING, HYBRID_TAINT), HYBRID_NODE),
        (node("h", {POOL_TYPE: "hybridcloud"}), HYBRID_NODE),
        (node("cloud", {POOL_ID: "np-1"}, HYBRID_TAINT), node("cloud", {})),
    ],
)
def test_every_other_edit_passes(old, new):
    assert World().validate(new, old).outcome == "allowed"


def test_a_hybrid_node_may_be_deleted():
    assert World().validate(HYBRID_NODE, HYBRID_NODE, operation="DELETE", object=None).outcome == "allowed"


@pytest.mark.parametrize(
    ("taints", "after"),
    [([], [HYBRID_TAINT]), ([DYING], [DYING, HYBRID_TAINT]), ([HYBRID_TAINT], [HYBRID_TAINT])],
)
def test_a_joining_hybrid_node_gets_the_taint_once(taints, after):
    assert World().mutate(node("h", LABELS, *taints)).spec["taints"] == after


def test_other_nodes_and_updates_are_not_mutated():
    assert World().mutate(node("cloud", {})).patch == []
    assert World().mutate(UNTAINTED, HYBRID_NODE).patch == []


def test_a_joining_node_gets_its_pools_labels_and_taints():
    answer = World(gpu_pool()).mutate(node("g", {"gpu": "yes"}))
    assert (answer.labels["team"], answer.spec["taints"]) == ("ml", [DEDICATED])


@pytest.mark.parametrize("protect", [True, False])
def test_a_pools_keys_are_guarded_only_if_it_asks(protect):
    world = World(gpu_pool(protect=protect))
    joined = world.mutate(node("g", {"gpu": "yes"})).object
    unlabelled = joined | {"metadata": joined["metadata"] | {"labels": {"gpu": "yes"}}}
    assert ("dedicated" in world.validate(joined | {"spec": {}}, joined).denial) == protect
    assert ("team" in world.validate(unlabelled, joined).denial) == protect


def test_deleting_a_pool_ends_its_protection():
    joined = World(gpu_pool(protect=True)).mutate(node("g", {"gpu": "yes"})).object
    assert World().validate(joined | {"spec": {}}, joined).outcome == "allowed"


def test_audit_mode_neither_taints_nor_guards():
    world = World(mode="audit")
    assert (world.mutate(UNTAINTED).outcome, world.mutate(UNTAINTED).patch) == ("would-patch", [])
    assert world.validate(UNTAINTED, HYBRID_NODE).outcome == "would-deny"
