import io
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.console import Console

from sandbox.objects import deployment, hybrid_node, local_nodes, node, pod, virtual_node
from sandbox.placed import placed
from tests.live.support.builders import BURST, HYBRID, LOCAL_PREFER, policy, pool
from webhook.cli.status_screen import render
from webhook.dryrun.simulation.overlay import Overlay
from webhook.dryrun.status import status
from webhook.files import FileView
from webhook.files.documents import documents_of
from webhook.model.plan import Key
from webhook.model.settings import Settings

NOW = 1_800_000_000.0
NODES = [*local_nodes(2, holds=2), hybrid_node(holds=2), virtual_node()]
CAPPED = policy({"pool": "local", "max": 2}, {"pool": "burst", "max": 1})


def status_of(*manifests, then=(), namespace=""):
    """`then` is applied once the pods are placed."""
    live = placed([*NODES, *manifests], NOW - 60)
    view = Overlay(FileView(documents_of(then), Settings()), live)
    return status(live.pods, view, Settings(), NOW, namespace)


def screen_of(found, width, **options):
    screen = Console(file=io.StringIO(), width=width, markup=False, highlight=False, **options)
    screen.print(render(found, screen))
    return screen.file.getvalue()


def many_pools(count):
    for number in range(count):
        yield pool(f"pool-{number:02}", {"pool": str(number)}, autoscaled=number % 2 == 0)
        yield node(f"node-{number}", labels={"pool": str(number)})


@pytest.mark.parametrize(
    ("manifests", "reason"),
    [
        ([CAPPED, deployment("web", 4)], "local: at its cap of 2; burst: at its cap of 1"),
        ([policy("local"), deployment("web", 7)], "local: no room"),
        ([policy("absent"), pod()], "absent: there is no such PlacementPool"),
        ([pod(schedulingGates=[{"name": "a.io/queue"}])], "held by the scheduling gate a.io/queue"),
        ([pod(cpu="9")], "2 nodes: not enough cpu; 1 node: untolerated taint"),
    ],
)
def test_each_waiting_pod_has_a_reason(manifests, reason):
    (group,) = status_of(*manifests).waiting
    assert group.reason.startswith(reason)


def test_a_gated_pod_with_room_waits_for_the_controller():
    (group,) = status_of(CAPPED, deployment("web", 4), then=[policy("local", "burst")]).waiting
    assert (group.reason, group.pods) == ("the controller has yet to release it", 1)


def test_pods_of_several_workloads_that_wait_for_one_reason_are_one_group():
    twin = deployment("twin", 2, pod_labels={"app": "web"})
    (group,) = status_of(CAPPED, deployment("web", 4), twin).waiting
    assert (group.pods, group.workloads) == (3, ["Deployment default/twin", "Deployment default/web"])


def test_each_value_of_a_label_is_a_rule_of_its_own():
    labels = LOCAL_PREFER, {BURST: "enforce"}, {HYBRID: "allow"}
    found = status_of(*(deployment(f"app-{n}", 2, labels=each) for n, each in enumerate(labels)))
    assert {each.name: {tier.name: tier.pods for tier in each.tiers} for each in found.policies} == {
        f"{BURST}=localPrefer": {"local": 2, "burst": 0},
        f"{BURST}=enforce": {"burst": 2},
        f"{HYBRID}=allow": {},
    }


def test_pods_over_a_lowered_cap_or_in_no_tier_are_shown():
    found = status_of(CAPPED, deployment("web", 3), then=[policy({"pool": "local", "max": 1})])
    lines = [" ".join(line.split()) for line in screen_of(found, 80).splitlines()]
    assert {"local 2 ██████████ max 1, 1 over", "in no tier 1"} <= set(lines)


def test_a_cap_that_counts_workloads_apart_shows_all_the_pods_and_the_fullest_count():
    apart = policy({"pool": "burst", "max": 4}, countPer="Workload")
    found = status_of(apart, deployment("web", 3), deployment("twin", 2, pod_labels={"app": "web"}))
    assert "  burst  5  ████████░░ 3 of max 4" in screen_of(found, 80).splitlines()


def test_a_namespace_sees_the_cluster_wide_policies_that_have_its_pods():
    manifests = policy("local", kind="ClusterPlacementPolicy"), deployment("web")
    assert [len(status_of(*manifests, namespace=each).policies) for each in ("default", "other")] == [1, 0]


def test_invalid_rules_and_missing_pools_are_named():
    live = placed([*NODES, policy("absent")], NOW)
    live.view.catalog.invalid[Key("PlacementPool", "", "bad")] = "spec: is \x1b[2J[red]wrong"
    text = screen_of(status(live.pods, live.view, Settings(), NOW), 120)
    assert "warning: PlacementPool bad: spec: is \\x1b[2J[red]wrong" in text
    assert "warning: PlacementPolicy default/web: there is no PlacementPool named absent" in text


def test_names_from_the_cluster_stay_text():
    found, hostile = status_of(CAPPED, deployment("web", 4)), "\x1b]0;x\x07[bold]"
    (rule,), (group,) = found.policies, found.waiting
    found = replace(
        found,
        pools=[replace(found.pools[0], name=hostile, resource=hostile)],
        policies=[replace(rule, name=hostile, tiers=[replace(rule.tiers[0], name=hostile)])],
        waiting=[replace(group, reason=hostile, workloads=[hostile])],
    )
    text = screen_of(found, 160)
    assert ("\x1b" in text, text.count("\\x1b]0;x\\x07[bold]")) == (False, 6)


@pytest.mark.parametrize(("width", "most_lines"), [(80, 45), (160, 30)])
def test_thirty_pools_fit_the_width_and_use_it(width, most_lines):
    lines = screen_of(status_of(*many_pools(30), CAPPED, deployment("web", 4)), width).splitlines()
    assert max(map(len, lines)) <= width
    assert len(lines) <= most_lines
    assert sum(line.count("pool-") for line in lines) == 30


@given(
    st.lists(
        st.tuples(st.sampled_from([{}, LOCAL_PREFER, {HYBRID: "require"}]), st.integers(0, 5)), max_size=3
    )
)
def test_every_pod_is_in_one_pool_or_waits_for_one_reason(workloads):
    manifests = [
        deployment(f"app-{n}", replicas, labels=labels) for n, (labels, replicas) in enumerate(workloads)
    ]
    found = status_of(CAPPED, deployment("web", 4), *manifests)
    assert sum(each.pods for each in (*found.pools, *found.waiting)) == 4 + sum(each[1] for each in workloads)
    for rule in found.policies:
        assert sum(tier.pods for tier in rule.tiers) + rule.waiting + rule.outside == rule.pods
