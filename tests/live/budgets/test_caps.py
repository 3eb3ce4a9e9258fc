"""A cap is judged by its peak, from a watch."""

import pytest

from sandbox.api import ApiError
from sandbox.objects import (
    custom,
    deployment,
    is_gated,
    local_nodes,
    pod,
    virtual_node,
    wait_for_spread,
    where,
)
from sandbox.waiting import wait_until
from tests.live.support.actions import roll
from tests.live.support.builders import TOLERATE_ALL, policy, pool, profile, small_nodes, usual_nodes
from tests.live.support.readers import (
    events,
    on,
    wait_for_event,
    wait_for_place,
    wait_until_rolled,
    wait_until_settled,
)

WEB = {"app": "web"}


def test_a_local_cap_holds_through_a_burst_and_a_rollout(cluster, api):
    cluster.add_nodes(*usual_nodes())
    cluster.apply_policy(profile(local={"maxNum": 20}))
    record = cluster.record()
    api.create(deployment("web", 80))
    wait_for_spread(api, {"local": 20, "virtual": 60})
    roll(api)
    wait_until_rolled(api)
    assert record.peak(on("local")) == 20


def test_a_burst_cap_holds_through_a_burst_and_a_rollout(cluster, api):
    cluster.add_nodes(*local_nodes(holds=8), virtual_node())
    cluster.apply_policy(profile(cci={"maxNum": 20}))
    record = cluster.record()
    api.create(deployment("web", 50))
    wait_for_spread(api, {"local": 24, "virtual": 20, "pending": 6})
    assert "burst: 20" in wait_for_event(api, "AtCap")["message"]
    roll(api)
    wait_until_rolled(api)
    wait_for_spread(api, {"local": 24, "virtual": 20, "pending": 6})
    assert record.peak(on("virtual")) == 20


@pytest.mark.parametrize(
    ("virtual", "spec"),
    [(virtual_node(taints=[]), {}), (virtual_node(), {"tolerations": TOLERATE_ALL})],
    ids=["untainted node", "pods that tolerate everything"],
)
def test_cap_and_order_hold_where_no_taint_keeps_pods_out(cluster, api, virtual, spec):
    cluster.add_nodes(*local_nodes(holds=8), virtual)
    cluster.apply_policy(profile(cci={"maxNum": 20}))
    record = cluster.record()
    api.create(deployment("web", 58, **spec))
    wait_for_spread(api, {"local": 24, "virtual": 20, "pending": 14})
    assert (record.peak(on("virtual")), record.deleted()) == (20, [])


def test_auto_with_a_cap_uses_both_sides_up_to_the_cap(cluster, api):
    cluster.add_nodes(*small_nodes())
    cluster.apply_policy(profile(strategy="auto", cci={"maxNum": 3}))
    record = cluster.record()
    api.create(deployment("web", 9))
    wait_for_spread(api, {"local": 4, "virtual": 3, "pending": 2})
    assert record.peak(on("virtual")) == 3


def test_with_every_tier_at_its_cap_pods_wait_and_say_why_without_a_flood(cluster, api):
    cluster.add_nodes(*small_nodes())
    cluster.apply_policy(profile(strategy="enforce", cci={"maxNum": 2}))
    record = cluster.record()
    api.create(deployment("web", 30))
    wait_for_spread(api, {"virtual": 2, "gated": 28})
    assert "Raise a cap" in wait_for_event(api, "AtCap")["message"]

    wait_until(lambda: api.get("ScheduleProfile", "web").get("status", {}).get("waiting") == 28)
    status = api.get("ScheduleProfile", "web")["status"]
    assert (status["tiers"], status["conditions"][0]["status"]) == (
        [{"name": "burst", "used": 2, "max": 2}],
        "True",
    )
    assert "burst 2/2" in cluster.plane.kubectl("get", "scheduleprofiles", "-n", api.namespace).stdout
    series = {"namespace": api.namespace, "policy": "ScheduleProfile/web"}
    assert cluster.controller.metric("podplacer_pods_waiting", **series) == 28
    assert cluster.controller.metric("podplacer_pods", tier="burst", **series) == 2
    assert cluster.controller.metric("podplacer_pod_seconds_total", tier="burst", **series) > 0
    assert cluster.controller.metric("podplacer_oldest_wait_seconds", **series) > 0

    api.apply(profile(strategy="enforce", cci={"maxNum": 30}))
    wait_for_spread(api, {"virtual": 30})
    assert record.peak(on("local")) == 0
    assert len(events(api, "AtCap")) <= 10


@pytest.fixture
def one_slot(cluster):
    cluster.add_nodes(*small_nodes())
    cluster.apply_policy(profile(strategy="enforce", cci={"maxNum": 1}))


@pytest.mark.usefixtures("one_slot")
def test_a_pod_that_is_deleted_or_finished_frees_its_slot(cluster, api):
    cluster.kubelet.leave_alone(lambda each: "deletionTimestamp" in each["metadata"])
    api.create(pod("first", labels=WEB))
    wait_for_place(api, "first", "virtual")
    for holder, successor, end in (
        ("first", "second", "Failed"),
        ("second", "third", "Succeeded"),
        ("third", "last", ""),
    ):
        assert where(api.create(pod(successor, labels=WEB))) == "gated"
        if end:
            api.patch("Pod", holder, {"status": {"phase": end}}, subresource="status")
        else:
            api.delete("Pod", holder)
        wait_for_place(api, successor, "virtual")
    assert len(api.list("Pod")) == 4


@pytest.mark.usefixtures("one_slot")
def test_dry_runs_quota_refusals_and_pods_behind_another_gate_take_no_slot(api):
    api.create(pod("dry", labels=WEB), dry_run=True)
    api.create(pod("queued", labels=WEB, schedulingGates=[{"name": "example.com/queue"}]))
    api.create(custom("v1", "ResourceQuota", "cpu", {"hard": {"requests.cpu": "1"}}))
    wait_until(lambda: api.get("ResourceQuota", "cpu")["status"].get("used"))
    with pytest.raises(ApiError, match="exceeded quota"):
        api.create(pod("greedy", labels=WEB, cpu="2"))
    api.create(pod("real", labels=WEB))
    wait_for_place(api, "real", "virtual")
    assert len(api.get("Pod", "queued")["spec"]["schedulingGates"]) == 2


@pytest.mark.usefixtures("one_slot")
def test_waiting_pods_are_served_by_priority_then_age(api):
    api.apply(
        {
            "apiVersion": "scheduling.k8s.io/v1",
            "kind": "PriorityClass",
            "metadata": {"name": "urgent"},
            "value": 9,
        }
    )
    api.create(pod("holder", labels=WEB))
    wait_for_place(api, "holder", "virtual")
    for name, spec in ("old", {}), ("new", {}), ("urgent", {"priorityClassName": "urgent"}):
        api.create(pod(name, labels=WEB, **spec))
    for leaving, next_in_line in ("holder", "urgent"), ("urgent", "old"), ("old", "new"):
        api.delete("Pod", leaving)
        wait_for_place(api, next_in_line, "virtual")


@pytest.mark.parametrize(
    ("location", "before", "after"),
    [
        ({"local": {"maxNum": 20, "scaleDownPriority": 10}, "cci": {}}, (20, 10), (12, 10)),
        ({"local": {}, "cci": {"maxNum": 20, "scaleDownPriority": 10}}, (96, 14), (96, 6)),
    ],
    ids=["local goes first", "burst goes first"],
)
def test_the_side_with_the_larger_priority_is_scaled_in_first(cluster, api, location, before, after):
    cluster.add_nodes(*usual_nodes())
    cluster.apply_policy(profile(**location))
    api.create(deployment("web", sum(before)))
    wait_for_spread(api, dict(zip(("local", "virtual"), before, strict=True)))
    wait_until_settled(api)
    api.scale("web", sum(after))
    wait_for_spread(api, dict(zip(("local", "virtual"), after, strict=True)))


def test_a_cap_holds_while_another_namespaces_policy_lists_twelve_pools(cluster, api):
    cluster.add_nodes(*usual_nodes())
    for n in range(12):
        api.create(pool(f"p{n}", {"team": f"t{n}", "zone": f"z{n % 3}", "type": f"m{n % 4}"}))
    wait_until(lambda: "named p11" not in str(api.create(policy("p11"), dry_run=True).warnings))
    tenant = cluster.new_namespace()
    tenant.create(policy(*(f"p{n}" for n in range(12)), {"pool": "local", "max": 3}))
    wait_until(lambda: is_gated(tenant.create(pod("probe", labels=WEB), dry_run=True)))
    cluster.apply_policy(profile(local={"maxNum": 2}))
    record = cluster.record()
    api.create(pool("unrelated", {"rack": "r1"}))
    tenant.create(deployment("web", 4))
    api.create(deployment("web", 6))
    wait_for_spread(api, {"local": 2, "virtual": 4})
    wait_for_spread(tenant, {"local": 3, "pending": 1})
    assert record.peak(on("local")) == 2
