import pytest

from tests.world import (
    BURST,
    COST,
    EVERYTHING,
    HYBRID,
    HYBRID_TAINT,
    NODES,
    POOL,
    REQUIRED,
    WEB,
    ZONE,
    World,
    expression,
    node,
    node_affinity,
    pod,
    policy,
    profile,
    required,
    resource_policy,
    workload,
)

LOCAL_FIRST = {BURST: "localPrefer"}
CAPPED = profile(location={"local": {"maxNum": 2}})
TWO_UNITS = resource_policy({"resource": "ecs"}, {"resource": "eci"})
BARE_VIRTUAL = node("w", {"type": "virtual-kubelet"})
SPREAD = {"maxSkew": 1, "topologyKey": ZONE, "whenUnsatisfiable": "DoNotSchedule"}


def test_a_pod_that_no_rule_names_is_never_touched():
    answer = World(CAPPED).mutate(pod({"app": "other"}))
    assert (answer.outcome, answer.warnings) == ("allowed", ())


def test_the_pods_tolerations_stay_even_one_with_our_key():
    own = [HYBRID_TAINT | {"value": "other"}, {"key": "a", "operator": "Exists", "tolerationSeconds": 5}]
    answer = World().mutate(pod({HYBRID: "require"}, tolerations=own))
    assert answer.spec["tolerations"] == [*own, HYBRID_TAINT | {"operator": "Equal"}]


@pytest.mark.parametrize(
    "own", [[HYBRID_TAINT], [{"key": "nodepool-type", "operator": "Exists"}], EVERYTHING]
)
def test_a_taint_that_is_already_tolerated_gets_no_second_toleration(own):
    assert World().mutate(pod({HYBRID: "allow"}, tolerations=own)).spec["tolerations"] == own


def test_our_restriction_is_anded_into_each_of_the_pods_terms():
    by_name = {"matchFields": [expression("metadata.name", "In", "v")]}
    by_label = {"matchExpressions": [expression(ZONE, "NotIn", "z1", "z2")]}
    answer = World().mutate(pod({BURST: "off"}, affinity=required(by_name, by_label)))
    assert answer.selected == "c h1 h2"


def test_an_empty_term_still_matches_nothing():
    affinity = required({}, {"matchExpressions": [expression(ZONE, "In", "z1")]})
    assert World().mutate(pod({BURST: "off"}, affinity=affinity)).selected == "a"


@pytest.mark.parametrize("operation", ["UPDATE", "DELETE", "CONNECT"])
def test_only_a_create_is_patched(operation):
    assert World().mutate(pod(LOCAL_FIRST), pod(), operation=operation).outcome == "allowed"


def test_a_subresource_is_never_patched():
    assert World().mutate(pod(LOCAL_FIRST), subResource="binding").outcome == "allowed"


def test_a_workload_is_never_mutated():
    assert World().mutate(workload("Deployment", LOCAL_FIRST)).outcome == "allowed"


def test_a_dry_run_gets_the_same_patch():
    assert World(CAPPED).mutate(pod(), dryRun=True).patch == World(CAPPED).mutate(pod()).patch != []


def test_the_namespace_comes_from_the_request():
    assert World(CAPPED).mutate(pod(namespace=""), namespace="shop").gated


def test_fields_that_we_have_never_heard_of_survive():
    term = {"matchExpressions": [expression(ZONE, "Exists") | {"novel": 1}], "novel": 2}
    own = pod(affinity=required(term) | {"novel": 3}, tolerations=[{"key": "a", "novel": 4}], novel=5)
    spec = World(CAPPED).mutate(own).spec
    terms = node_affinity(spec)[REQUIRED]["nodeSelectorTerms"]
    found = terms[0]["matchExpressions"][0], terms[0], spec["affinity"], spec["tolerations"][0], spec
    assert [each["novel"] for each in found] == [1, 2, 3, 4, 5]


def test_the_policy_applies_where_the_owner_is_a_custom_kind_that_we_cannot_read():
    owner = workload("ReplicaSet", owner=workload("Rollout"))
    assert World(CAPPED, owner).mutate(pod(owner=owner)).source == "ScheduleProfile/p"


def test_a_failed_lookup_of_an_owner_is_an_error_and_never_no_label(monkeypatch):
    def fail(*_):
        raise TimeoutError

    world = World()
    monkeypatch.setattr(world.view, "owner", fail)
    with pytest.raises(TimeoutError):
        world.mutate(pod(owner=workload("ReplicaSet")))


def test_bookkeeping_that_a_pod_arrives_with_is_overwritten():
    forged = {"podplacer.io/placed-by": "ScheduleProfile/other", "podplacer.io/notes": "{broken"}
    answer = World(CAPPED).mutate(pod(WEB | {"podplacer.io/tier": "burst"}, annotations=forged))
    assert answer.object == World(CAPPED).mutate(pod()).object


@pytest.mark.parametrize(
    ("policies", "nodes", "arriving", "entry"),
    [
        ([profile("enforce")], NODES, pod(), "direct"),
        ([profile("auto")], NODES, pod(), "direct"),
        ([profile()], NODES, pod(), "spill"),
        ([profile()], [], pod(), "spill"),
        ([profile()], NODES, pod(priority=10), "spill"),
        (
            [profile()],
            NODES,
            pod(topologySpreadConstraints=[SPREAD | {"whenUnsatisfiable": "ScheduleAnyway"}]),
            "spill",
        ),
        ([profile(location={"cci": {"maxNum": 2}})], NODES, pod(), "spill"),
        ([policy("local", "hybrid")], NODES, pod(), "spill"),
        ([TWO_UNITS], NODES, pod(priority=10, preemptionPolicy="Never"), "spill"),
        ([TWO_UNITS], NODES, pod(priority=10), "gate"),
        ([CAPPED], NODES, pod(), "gate"),
        ([profile()], [*NODES, BARE_VIRTUAL], pod(), "gate"),
        ([profile()], NODES, pod(tolerations=EVERYTHING), "gate"),
        ([profile()], NODES, pod(topologySpreadConstraints=[SPREAD]), "gate"),
        ([policy("hybrid", "local")], NODES, pod(), "gate"),
        ([policy("local", "hybrid", "burst")], NODES, pod(), "gate"),
    ],
)
def test_a_tier_is_entered_directly_by_spill_or_through_the_gate(policies, nodes, arriving, entry):
    world = World(*policies, nodes=nodes)
    assert (world.admission(arriving).entry, world.mutate(arriving).gated) == (entry, entry == "gate")


def test_a_pod_that_may_spill_is_confined_to_its_two_tiers():
    world = World(resource_policy({"resource": "ecs", "nodeSelector": {ZONE: "z1"}}, {"resource": "eci"}))
    answer = world.mutate(pod())
    assert (answer.selected, answer.open, answer.preferred) == ("a v", "a", "a")


def test_a_gated_pod_gets_at_once_all_that_is_certain():
    answer = World(profile("enforce", location={"cci": {"maxNum": 2}})).mutate(pod())
    assert (answer.gated, answer.open) == (True, "v")
    assert World(CAPPED).mutate(pod()).preferred == "a b c h1 h2"


def test_a_gated_pod_has_no_tier_yet_and_keeps_other_gates():
    answer = World(CAPPED).mutate(pod(schedulingGates=[{"name": "theirs"}]))
    assert answer.spec["schedulingGates"] == [{"name": "theirs"}, {"name": "podplacer.io/placement"}]
    assert "podplacer.io/tier" not in answer.labels
    assert COST not in answer.annotations


def test_soft_ordering_opens_every_tier_at_once_and_warns_of_the_cap():
    world = World(CAPPED, ordering="soft")
    answer = world.mutate(pod())
    assert (answer.gated, answer.open, answer.preferred) == (False, "a b c v", "a b c h1 h2")
    assert "soft" in world.validate(CAPPED).warned


@pytest.mark.parametrize(
    ("arriving", "outcome", "said"),
    [(pod(LOCAL_FIRST), "would-patch", BURST), (pod({BURST: "wrong"}), "would-deny", "wrong")],
)
def test_audit_mode_only_says_what_it_would_have_done(arriving, outcome, said):
    answer = World(mode="audit").mutate(arriving)
    assert (answer.outcome, answer.patch, answer.denial) == (outcome, [], "")
    assert said in answer.warned
    assert answer.audit
    assert not any("/" in key for key in answer.audit)


def test_a_warning_is_one_short_line_whatever_the_user_wrote():
    (warning,) = World().validate(profile(**{"x\n" * 300: 1})).response["warnings"]
    assert len(warning) < 256
    assert warning.isprintable()


@pytest.mark.parametrize(
    ("applied", "named"),
    [
        (workload("DaemonSet", {HYBRID: "allow"}), "DaemonSet"),
        (workload("DaemonSet", template=pod({BURST: "auto"})), "DaemonSet"),
        (workload("Deployment", annotations={BURST: "auto"}), "annotation"),
        (workload("Deployment", {BURST: "Auto"}), "auto"),
        (workload("Deployment", template=pod({POOL: "np-9"})), "no node"),
        *(
            (workload("Deployment", labels), "template")
            for labels in ({BURST: "off"}, {BURST: "enforce"}, {HYBRID: "require"}, {POOL: "np-1"})
        ),
    ],
)
def test_a_doubtful_workload_is_accepted_with_a_warning(applied, named):
    assert named in World().validate(applied).warned


@pytest.mark.parametrize(
    "applied",
    [
        workload("Deployment"),
        workload("Deployment", LOCAL_FIRST),
        workload("CronJob", {BURST: "off"}, pod({BURST: "off"})),
    ],
)
def test_a_sound_workload_gets_no_warning(applied):
    assert World().validate(applied).warned == ""


@pytest.mark.parametrize(("labels", "warned"), [(LOCAL_FIRST, True), ({BURST: "auto"}, False)])
def test_a_workload_that_would_wait_for_an_absent_controller_is_warned(monkeypatch, labels, warned):
    world = World()
    monkeypatch.setattr(world.view, "lacks_controller", lambda: True)
    assert ("controller" in world.validate(workload("Deployment", labels)).warned) == warned
