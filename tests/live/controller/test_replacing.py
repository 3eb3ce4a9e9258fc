"""Policies that change under waiting pods, and pods that the webhook never saw."""

import pytest

from sandbox.objects import deployment, pod, wait_for_spread
from sandbox.waiting import wait_until
from tests.live.support.builders import LOCAL_PREFER, profile, small_nodes
from tests.live.support.readers import on, wait_for_event

OTHER_GATE = {"name": "example.com/queue"}


def capped(name="web"):
    return profile(name, strategy="enforce", cci={"maxNum": 2})


@pytest.fixture
def record(cluster, api):
    cluster.add_nodes(*small_nodes(holds=10))
    cluster.apply_policy(capped())
    record = cluster.record()
    api.create(deployment("web", 5))
    wait_for_spread(api, {"virtual": 2, "gated": 3})
    return record


def test_deleting_the_profile_lifts_our_gate_and_no_other(api, record):
    api.create(pod("queued", labels={"app": "web"}, schedulingGates=[OTHER_GATE]))
    api.delete("ScheduleProfile", "web")
    wait_until(lambda: api.get("Pod", "queued")["spec"]["schedulingGates"] == [OTHER_GATE])
    wait_for_spread(api, {"virtual": 5, "pending": 1})
    assert "lifted its gate" in wait_for_event(api, "PolicyGone")["message"]
    assert record.deleted() == []


@pytest.mark.parametrize("successor", ["web", "renamed"])
def test_replacing_or_renaming_the_profile_overruns_nothing(api, record, successor):
    api.delete("ScheduleProfile", "web")
    api.create(capped(successor))
    wait_until(lambda: api.get("ScheduleProfile", successor).get("status", {}).get("waiting") == 3)
    api.delete("Pod", next(filter(on("virtual"), api.list("Pod")))["metadata"]["name"])
    wait_until(lambda: len(record.deleted()) == 1 and len(api.list("Pod")) == 5)
    wait_for_spread(api, {"virtual": 2, "gated": 3})
    assert record.peak(on("virtual")) == 2

    api.patch("ScheduleProfile", successor, {"spec": {"location": None}})
    wait_for_spread(api, {"virtual": 5})


def test_an_edit_of_the_priorities_reaches_running_pods(api, record):
    api.apply(profile(strategy="enforce", cci={"maxNum": 2, "scaleDownPriority": 40}))

    def costs():
        bound = filter(on("virtual"), api.list("Pod"))
        return [
            each["metadata"]["annotations"]["controller.kubernetes.io/pod-deletion-cost"] for each in bound
        ]

    wait_until(lambda: costs() == ["-40", "-40"])
    assert record.deleted() == []


def test_a_stored_invalid_profile_is_reported_and_strands_nothing(cluster, api, record):
    cluster.server.kill()
    api.apply(profile(local={"maxNum": 1}, cci={"maxNum": 1}))
    assert "maxNum is set for both" in wait_for_event(api, "Invalid")["message"]
    wait_until(lambda: api.get("ScheduleProfile", "web")["status"]["conditions"][0]["status"] == "False")
    wait_for_spread(api, {"virtual": 5})
    assert record.deleted() == []


def test_pods_that_the_webhook_missed_get_an_event_and_still_spill_up_to_the_cap(cluster, api):
    cluster.add_nodes(*small_nodes(holds=2))
    cluster.apply_policy(profile(cci={"maxNum": 2}))
    record = cluster.record()
    cluster.server.kill()
    api.create(deployment("web", 5))
    wait_for_spread(api, {"local": 2, "virtual": 2, "pending": 1})
    assert "ScheduleProfile/web" in wait_for_event(api, "NotPlaced")["message"]
    api.create(deployment("labelled", 1, labels=LOCAL_PREFER))
    wait_for_spread(api, {"virtual": 1}, labels="app=labelled")
    assert record.peak(lambda each: on("virtual")(each) and each["metadata"]["labels"]["app"] == "web") == 2


@pytest.mark.no_controller
def test_a_server_that_sees_no_controller_warns_whoever_would_wait(cluster, api):
    cluster.add_nodes(*small_nodes())

    def warnings(manifest):
        return " ".join(api.create(manifest, dry_run=True).warnings)

    wait_until(lambda: "no podplacer controller" in warnings(deployment("web", labels=LOCAL_PREFER)))
    assert warnings(deployment("plain")) == ""
    cluster.wait_for_leader(cluster.start_controller())
    wait_until(lambda: warnings(deployment("web", labels=LOCAL_PREFER)) == "")
