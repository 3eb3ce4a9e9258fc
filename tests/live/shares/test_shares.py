"""Minimums, percentages and even zones, with Kubernetes' own controllers choosing which pods go."""

from collections import Counter

import pytest

from sandbox import objects
from sandbox.autoscalers import ClusterAutoscaler, Karpenter
from sandbox.objects import deployment, node, spread, where
from sandbox.waiting import wait_until
from sandbox.watch import is_active
from tests.fit.storage import HOST, uses
from tests.fit.storage import where as tied_to
from tests.live.support import commands, growing
from tests.live.support.actions import create_rollout
from tests.live.support.builders import job, policy, resource_policy
from tests.live.support.disks import Disks
from tests.live.support.growing import CAPACITY_TYPE, apply_pools
from tests.live.support.readers import columns, events, on, refusal
from webhook.model import names

POOLS = "spot", "on-demand"
THIRTY = "spot", {"pool": "on-demand", "min": "30%"}
ZONE = "topology.kubernetes.io/zone"


def add_pools(cluster, holds=64):
    cluster.add_nodes(*(node(f"{n}-1", holds=holds, labels={CAPACITY_TYPE: n}) for n in POOLS))
    apply_pools(cluster, autoscaled=False)


def govern(cluster, *tiers):
    add_pools(cluster)
    cluster.apply_policy(policy(*tiers))


def is_ready(pod):
    conditions = pod["status"].get("conditions", [])
    return any(each["type"] == "Ready" and each["status"] == "True" for each in conditions)


def running(api, replicas, condition=is_ready):
    """The pods at the first moment that there are so many, and all are Ready."""

    def found():
        pods = list(filter(is_active, api.list("Pod")))
        return len(pods) == replicas and all(is_ready(each) and condition(each) for each in pods) and pods

    return wait_until(found, f"{replicas} Ready pods")


def on_demand(pods):
    return sum(where(each) == "on-demand" for each in pods)


def scaled(api, replicas, kind="Deployment"):
    api.scale("web", replicas, kind)
    return running(api, replicas)


def workload(kind, name="web", replicas=0, **spec):
    manifest = deployment(name, replicas) | {"kind": kind}
    manifest["spec"] |= spec | ({"podManagementPolicy": "Parallel"} if kind == "StatefulSet" else {})
    return manifest


@pytest.mark.parametrize(
    ("kind", "spec", "minimum", "expected"),
    [
        ("Deployment", {}, "30%", [3, 12, 2, 1, 6]),
        ("Deployment", {}, 3, [3, 3, 3, 1, 3]),
        ("StatefulSet", {}, "30%", [3, 12, 2, 1, 6]),
        ("StatefulSet", {"ordinals": {"start": 5}}, 3, [3, 3, 3, 1, 3]),
    ],
)
def test_a_minimum_holds_straight_after_each_step(cluster, api, kind, spec, minimum, expected):
    govern(cluster, "spot", {"pool": "on-demand", "min": minimum})
    api.create(workload(kind, **spec))
    assert [on_demand(scaled(api, size, kind)) for size in (10, 37, 4, 1, 20)] == expected


def on_demand_by_app(pods):
    return Counter(each["metadata"]["labels"]["app"] for each in pods if where(each) == "on-demand")


def test_a_share_outlasts_rollouts_a_deleted_pod_and_a_change_of_leader(cluster, api):
    """The workloads go through it together, since a change of leader is slow."""
    kinds = {"part": "Deployment", "floor": "Deployment", "set": "StatefulSet"}
    sizes, expected = {"part": 20, "floor": 6, "set": 10}, {"part": 6, "floor": 3, "set": 3}
    total = sum(sizes.values())
    add_pools(cluster)
    for name, minimum in {"part": "30%", "floor": 3, "set": "30%"}.items():
        tiers, own = ("spot", {"pool": "on-demand", "min": minimum}), {"app": name}
        cluster.apply_policy(policy(*tiers, name=name, selector={"matchLabels": own}), own)
        api.create(workload(kinds[name], name, sizes[name]))
    assert on_demand_by_app(running(api, total)) == expected

    for revision in "one", "two":
        marks = {"revision": revision}
        for name, kind in kinds.items():
            api.patch(kind, name, {"spec": {"template": {"metadata": {"labels": marks}}}})
        pods = running(
            api, total, lambda pod, marks=marks: marks.items() <= pod["metadata"]["labels"].items()
        )
        assert on_demand_by_app(pods) == expected

    for pod in {each["metadata"]["labels"]["app"]: each for each in pods if on_demand([each])}.values():
        api.delete("Pod", pod["metadata"]["name"])
    assert on_demand_by_app(running(api, total)) == expected

    cluster.stop_controllers()
    cluster.wait_for_leader(cluster.start_controller())
    for step, then in (dict.fromkeys(kinds, 2), {"part": 1, "floor": 2, "set": 1}), (sizes, expected):
        for name, kind in kinds.items():
            api.scale(name, step[name], kind)
        assert on_demand_by_app(running(api, sum(step.values()))) == then


def test_each_owner_of_a_custom_kind_has_its_share_and_costs_that_keep_it(cluster, api):
    govern(cluster, *THIRTY)
    first = create_rollout(cluster, {})
    for owner in first, api.create(first | {"metadata": {"name": "other"}}):
        name, uid = owner["metadata"]["name"], owner["metadata"]["uid"]
        reference = {"apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": name, "uid": uid}
        for number in range(4):
            pod = objects.pod(f"{name}-{number}", labels={"app": "web", "owner": name})
            pod["metadata"]["ownerReferences"] = [reference | {"controller": True}]
            api.create(pod)
    pods = sorted(running(api, 8), key=lambda pod: -int(pod["metadata"]["annotations"][names.DELETION_COST]))
    for name in "web", "other":
        own = [where(each) for each in pods if each["metadata"]["labels"]["owner"] == name]
        assert own == ["on-demand", "spot", "spot", "on-demand"]


@pytest.mark.parametrize("stand_in", [ClusterAutoscaler, Karpenter])
def test_pools_that_start_with_no_nodes_grow_to_the_share_and_a_scale_in_keeps_it(cluster, api, stand_in):
    cluster.cleanup.enter_context(stand_in(api, growing.groups()))
    apply_pools(cluster)
    cluster.apply_policy(policy(*THIRTY))
    recorder = cluster.record()
    api.create(deployment("web", 10, pod_labels=growing.FAILS_CLOSED))
    assert (on_demand(running(api, 10)), recorder.deleted()) == (3, [])
    assert on_demand(scaled(api, 4)) == 2


def test_a_job_gets_its_share_as_it_grows_and_the_policy_and_explain_show_it(cluster, api):
    govern(cluster, *THIRTY)
    api.create(job(1))
    for size, expected in (1, 1), (4, 2), (10, 3):
        api.patch("Job", "web", {"spec": {"parallelism": size}})
        assert on_demand(running(api, size)) == expected
    tiers = [{"name": "spot", "used": 7}, {"name": "on-demand", "used": 3, "min": "30%"}]
    wait_until(lambda: api.get("PlacementPolicy", "web").get("status", {}).get("tiers") == tiers)
    assert "spot 7, on-demand 3 (min 30%)" in columns(cluster, "PlacementPolicy", "web").values()
    explained = commands.lines(commands.run(cluster, "explain", "job/web", "-n", cluster.namespace))
    assert "min 30%: it has 3 of the owner's 10 pods" in explained


def widest_gap(recorder):
    """Between the two pools' bound pods, at any moment."""
    recorder.catch_up()
    places, gaps = {}, []
    for _, pod in recorder.history.copy():
        places[pod["metadata"]["uid"]] = where(pod)
        counts = Counter(places.values())
        gaps.append(abs(counts["spot"] - counts["on-demand"]))
    return max(gaps)


def test_two_halves_are_never_more_than_one_pod_apart(cluster, api):
    govern(cluster, {"pool": "spot", "min": "50%"}, {"pool": "on-demand", "min": "50%"})
    recorder = cluster.record()
    api.create(deployment("web", 0))
    assert [on_demand(scaled(api, size)) for size in range(1, 7)] == [0, 1, 1, 2, 2, 3]
    assert widest_gap(recorder) == 1
    # Pods that come together are bound in any order, so only their peak can be judged.
    scaled(api, 15)
    assert [recorder.peak(on(name)) for name in POOLS] == [8, 7]
    assert [on_demand(scaled(api, size)) for size in (8, 3)] == [4, 1]


def test_a_percentage_max_holds_at_its_peak_while_a_workload_grows(cluster, api):
    govern(cluster, {"pool": "on-demand", "max": "30%"}, "spot")
    recorder = cluster.record()
    api.create(deployment("web", 0))
    for size, most in (3, 0), (10, 3), (25, 7):
        scaled(api, size)
        assert recorder.peak(lambda pod: where(pod) == "on-demand") == most


def test_a_numeric_max_still_counts_all_owners_together(cluster, api):
    govern(cluster, {"pool": "on-demand", "max": 3}, "spot")
    for name in "one", "two":
        api.create(job(4, name, pod_labels={"app": "web"}))
    running(api, 8)
    assert spread(api) == {"on-demand": 3, "spot": 5}


def spread_over_uneven_zones(cluster, action):
    zones = {"a": 1, "b": 2, "c": 4}
    cluster.add_nodes(
        *(node(f"{zone}-{n}", labels={ZONE: zone}) for zone in zones for n in range(zones[zone]))
    )
    constraint = {"maxSkew": 1, "topologyKey": ZONE, "whenUnsatisfiable": action}
    selector = {"labelSelector": {"matchLabels": {"app": "web"}}}
    cluster.api.create(deployment("web", 24, topologySpreadConstraints=[constraint | selector]))


def by_zone(pods):
    counts = Counter(map(where, pods))
    return [counts[zone] for zone in "abc"]


@pytest.mark.parametrize("action", ["DoNotSchedule", "ScheduleAnyway"])
def test_a_policy_with_no_tiers_keeps_zones_even_on_scale_in(cluster, api, action):
    cluster.apply_policy(policy())
    spread_over_uneven_zones(cluster, action)
    running(api, 24, lambda pod: names.DELETION_COST in pod["metadata"]["annotations"])
    assert [by_zone(scaled(api, size)) for size in (12, 6)] == [[4, 4, 4], [2, 2, 2]]


def test_kubernetes_alone_empties_the_zone_with_fewest_nodes_first(cluster, api):
    spread_over_uneven_zones(cluster, "DoNotSchedule")
    assert by_zone(running(api, 24)) == [8, 8, 8]
    assert by_zone(scaled(api, 12)) == [0, 4, 8]
    assert by_zone(scaled(api, 6))[0] == 0  # every other node has two pods, so chance picks among those


def labelling(kind):
    keys = {name: {"podLabels": {"paid": name}, "podAnnotations": {"paid": name}} for name in POOLS}
    if kind == "ResourcePolicy":
        units = ({"resource": "ecs", "nodeSelector": {CAPACITY_TYPE: name}} | keys[name] for name in POOLS)
        return resource_policy(*units)
    return policy(*({"pool": name} | keys[name] for name in POOLS), kind=kind)


@pytest.mark.parametrize("kind", ["PlacementPolicy", "ClusterPlacementPolicy", "ResourcePolicy"])
def test_a_tiers_keys_are_on_a_pod_in_the_version_that_binds_it(cluster, api, kind):
    """The pod with a claim can run only in the second tier."""
    add_pools(cluster, holds=2)
    Disks(cluster).bind("data", tied_to(HOST, "on-demand-1"))
    cluster.apply_policy(labelling(kind))
    recorder = cluster.record()
    api.create(objects.pod(volumes=uses("data")))
    running(api, 1)
    api.create(job(3))
    running(api, 4)
    recorder.catch_up()
    bound = {pod["metadata"]["uid"]: pod for _, pod in recorder.history[::-1] if pod["spec"].get("nodeName")}
    assert Counter(
        (where(pod), pod["metadata"]["labels"].get("paid"), pod["metadata"]["annotations"].get("paid"))
        for pod in bound.values()
    ) == {("spot",) * 3: 2, ("on-demand",) * 3: 2}


def test_a_tiers_annotations_cost_no_further_write_as_a_share_scales(cluster, api):
    govern(cluster, *({"pool": name, "min": 1, "podAnnotations": {"paid": name}} for name in POOLS))

    def relabels():
        return sum(
            cluster.controller.metric("podplacer_writes_total", action="relabel", outcome=outcome) or 0
            for outcome in ("done", "refused")
        )

    before = relabels()
    api.create(deployment("web", 6))
    running(api, 6)
    lost = min(api.list("Pod"), key=lambda pod: int(pod["metadata"]["annotations"][names.DELETION_COST]))
    api.patch("Pod", lost["metadata"]["name"], {"metadata": {"annotations": {"paid": "by hand"}}})
    scaled(api, 8)
    # The one annotation that differs is put back as the ranks are looked over, which shows that they were.
    wait_until(lambda: api.get("Pod", lost["metadata"]["name"])["metadata"]["annotations"]["paid"] in POOLS)
    wait_until(lambda: relabels() > before)
    assert (relabels() - before, events(api, "WriteRefused")) == (1, [])


@pytest.mark.parametrize(
    ("first", "second", "path", "words"),
    [
        ({}, {"min": "30"}, "[1].min", "remove the quotes"),
        ({}, {"min": "130%"}, "[1].min", "use 0% to 100%"),
        ({}, {"min": -1}, "[1].min", "greater than or equal to 0"),
        ({}, {"min": 2.5}, "[1].min", "integer"),
        ({}, {"max": "2.5%"}, "[1].max", "a whole percentage"),
        ({}, {"min": 5, "max": 3}, "[1].min", "above the tier's max"),
        ({"min": "60%"}, {"min": "50%"}, "[1].min", "110% together"),
        ({"max": "60%"}, {"max": "50%"}, "[1].max", "every tier has a percentage max"),
    ],
)
def test_a_bad_share_gets_one_message_with_its_path(api, first, second, path, words):
    message = refusal(api.create, policy({"pool": "local"} | first, {"pool": "burst"} | second))
    assert words in message
    assert message.count(f"spec.tiers{path}:") == 1, message


@pytest.mark.parametrize(
    ("key", "good", "bad"),
    [
        ("seccomp.security.alpha.kubernetes.io/pod", "runtime/default", "RuntimeDefault"),
        ("container.seccomp.security.alpha.kubernetes.io/app", "localhost/a.json", "localhost/../a.json"),
        ("scheduler.alpha.kubernetes.io/tolerations", '[{"operator": "Exists"}]', '[{"operator": "Any"}]'),
    ],
)
def test_a_tiers_annotation_is_denied_just_where_a_pod_could_not_get_it(api, key, good, bad):
    api.create(objects.pod("other"))
    for value in good, bad:
        for_a_tier = refusal(
            api.create, policy({"pool": "local", "podAnnotations": {key: value}}), dry_run=True
        )
        for_a_pod = refusal(api.patch, "Pod", "other", {"metadata": {"annotations": {key: value}}})
        assert (key in for_a_tier, key in for_a_pod) == (value == bad, value == bad), (for_a_tier, for_a_pod)
