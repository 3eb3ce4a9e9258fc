import pytest

from tests.world import (
    BURST,
    EVERYTHING,
    HYBRID,
    POOL,
    WEB,
    ZONE,
    World,
    expression,
    namespace,
    pod,
    policy,
    profile,
    required,
    workload,
)

ON_PREMISES = namespace({HYBRID: "require"})
NO_BURST = namespace({BURST: "off"})
DAEMON_SET_CONTROLLER = "system:serviceaccount:kube-system:daemon-set-controller"
FENCES = [(ON_PREMISES, "h1 h2"), (namespace({POOL: "np-2"}), "h2"), (NO_BURST, "a b c h1 h2")]


@pytest.mark.parametrize(("fence", "inside"), FENCES)
def test_a_fence_confines_even_a_pod_that_tolerates_everything(fence, inside):
    world = World(fence)
    answer = world.mutate(pod(tolerations=EVERYTHING))
    assert answer.open == inside
    assert world.validate(answer.object).outcome == "allowed"


def test_a_fence_lets_a_plain_pod_in():
    assert World(ON_PREMISES).mutate(pod()).open == "h1 h2"


def test_a_fence_stays_in_its_namespace():
    assert World(ON_PREMISES).mutate(pod(namespace="other")).patch == []


@pytest.mark.parametrize(("fence", "inside"), FENCES)
@pytest.mark.parametrize("value", ["auto", "localPrefer"])
def test_a_fence_strikes_the_tiers_outside_it(fence, inside, value):
    for answer in (World(fence).mutate(pod({BURST: value})), World(fence, profile(value)).mutate(pod())):
        assert (answer.selected, answer.gated) == (inside, False)


def test_the_tiers_inside_a_fence_keep_their_caps():
    world = World(NO_BURST, policy({"pool": "hybrid", "max": 2}, "local", "burst"))
    assert world.tiers(pod(), "cap") == [2, None]
    assert not world.validate(world.mutate(pod()).object).denial


@pytest.mark.parametrize(
    ("manifests", "arriving"),
    [
        ([NO_BURST], pod({BURST: "enforce"})),
        ([ON_PREMISES], pod({BURST: "enforce"})),
        ([ON_PREMISES, profile("enforce")], pod()),
        ([namespace({POOL: "np-1"})], pod({POOL: "np-2"})),
        ([NO_BURST], pod(nodeSelector={"type": "virtual-kubelet"})),
    ],
)
def test_a_pod_with_no_tier_left_is_denied_naming_the_namespace(manifests, arriving):
    assert "shop" in World(*manifests).mutate(arriving).denial


def test_validation_denies_a_pod_whose_confinement_a_later_webhook_undid():
    world = World(ON_PREMISES)
    assert "shop" in world.validate(pod(tolerations=EVERYTHING)).denial
    widened = world.mutate(pod()).object
    (selector,) = widened["spec"]["affinity"]["nodeAffinity"].values()
    selector["nodeSelectorTerms"].append({"matchExpressions": [expression(ZONE, "Exists")]})
    assert "shop" in world.validate(widened).denial


@pytest.mark.parametrize(("name", "denied"), [("h1", False), ("a", True), ("unknown", True)])
def test_a_node_name_must_be_inside_the_fence(name, denied):
    inside = required(
        {"matchExpressions": [expression("alibabacloud.com/nodepool-type", "In", "hybridcloud")]}
    )
    assert bool(World(ON_PREMISES).validate(pod(nodeName=name, affinity=inside)).denial) == denied


@pytest.mark.parametrize(("user", "denied"), [(DAEMON_SET_CONTROLLER, False), ("alice", True)])
def test_only_the_daemon_set_controllers_own_pods_are_exempt(user, denied):
    assert bool(World(ON_PREMISES).validate(pod(owner=workload("DaemonSet")), user=user).denial) == denied


def test_a_forged_mirror_pod_is_not_exempt():
    assert World(ON_PREMISES).validate(pod(WEB, annotations={"kubernetes.io/config.mirror": "1"})).denial


@pytest.mark.parametrize(
    "labels", [{BURST: "enforce"}, {BURST: "localPrefer"}, {HYBRID: "allow"}, {BURST: "x"}]
)
def test_other_values_on_a_namespace_do_nothing_and_give_a_warning(labels):
    assert World(namespace(labels)).mutate(pod()).outcome == "allowed"
    assert next(iter(labels)) in World().validate(namespace(labels)).warned


def test_audit_mode_does_not_hold_a_fence():
    assert World(ON_PREMISES, mode="audit").validate(pod()).outcome == "would-deny"


def on(node, **options):
    return pod(nodeName=node, **options)


@pytest.mark.parametrize(
    ("running", "old", "warning"),
    [
        (on("v"), {}, "1 of the pods here runs outside this fence"),
        (on("v"), {POOL: "np-2"}, "1 of the pods here runs outside this fence"),
        (on("v"), {BURST: "off"}, ""),
        (on("a"), {}, ""),
        (pod(), {}, ""),
        (on("v", namespace="other"), {}, ""),
        (on("v", owner=workload("DaemonSet")), {}, ""),
        (on("v") | {"status": {"phase": "Succeeded"}}, {}, ""),
    ],
)
def test_a_new_fence_warns_of_the_pods_that_run_outside_it(running, old, warning):
    assert World(running).validate(NO_BURST, namespace(old)).warned.partition(",")[0] == warning
