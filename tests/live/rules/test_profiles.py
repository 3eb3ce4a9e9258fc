"""ScheduleProfiles, in the shapes that their vendor documents."""

import pytest

from sandbox.objects import custom, deployment, is_gated, local_nodes, pod, virtual_node, wait_for_spread
from sandbox.waiting import wait_until
from tests.live.support.actions import fills_only, remove_workloads
from tests.live.support.builders import BURST, mixed_nodes, pool, profile
from tests.live.support.readers import (
    columns,
    on,
    placed_by,
    readiness,
    refusal,
    wait_for_event,
    wait_for_nodes,
)

STRATEGIES = {
    "enforce": ["virtual-1"],
    "auto": ["local-1", "virtual-1"],
    "localPrefer": ["local-1", "virtual-1"],
}


def selecting(name, labels):
    return custom(
        "scheduling.cci.io/v1",
        "ScheduleProfile",
        name,
        {"objectLabels": {"matchLabels": labels}, "strategy": "auto"},
    )


def second_version(node_type):
    manifest = profile(strategy="enforce") | {"apiVersion": "scheduling.cci.io/v2"}
    manifest["spec"]["virtualNodes"] = [{"type": node_type}]
    return manifest


@pytest.mark.parametrize("ordering", ["strict", "soft"])
def test_each_strategy_opens_exactly_its_nodes(cluster, api, ordering):
    if ordering == "soft":
        cluster.stop_controllers()
        cluster.restart_server("--ordering=soft")
    cluster.add_nodes(*mixed_nodes())
    for strategy, nodes in STRATEGIES.items():
        api.delete_all("ScheduleProfile")
        cluster.apply_policy(profile(strategy.lower(), strategy))
        fills_only(api, deployment("web", 5), *nodes)
        remove_workloads(api)


@pytest.mark.parametrize(
    ("location", "expected"),
    [
        ({"local": {"maxNum": 2, "scaleDownPriority": 10}, "cci": {}}, {"local": 2, "virtual": 6}),
        (
            {"local": {}, "cci": {"maxNum": 2, "scaleDownPriority": 10}},
            {"local": 4, "virtual": 2, "pending": 2},
        ),
    ],
    ids=["local", "cci"],
)
def test_max_num_caps_its_side(cluster, api, location, expected):
    cluster.add_nodes(*local_nodes(1, holds=4), virtual_node())
    record = cluster.record()
    cluster.apply_policy(profile(**location))
    api.create(deployment("web", 8, imagePullSecrets=[{"name": "registry"}]))
    wait_for_spread(api, expected)
    assert (record.peak(on("local")), record.peak(on("virtual"))) == (expected["local"], expected["virtual"])


def test_the_label_off_beats_a_profile_that_enforces(cluster, api):
    cluster.add_nodes(*mixed_nodes())
    cluster.apply_policy(profile(strategy="enforce"))
    fills_only(api, deployment("web", 3, labels={BURST: "off"}), "local-1")


def test_the_profile_with_most_labels_wins_and_then_the_first_name(cluster, api):
    labels = {"app": "web", "env": "prod", "team": "shop"}
    cluster.apply_policy(selecting("a-broad", {"app": "web"}), labels)
    cluster.apply_policy(selecting("y-narrow", {"app": "web", "env": "prod"}), labels)
    cluster.apply_policy(selecting("x-narrow", {"app": "web", "team": "shop"}), labels)
    api.apply(selecting("z-narrow", {"env": "prod", "team": "shop"}))
    cluster.apply_policy(selecting("sentinel", {"app": "last"}), {"app": "last"})
    assert placed_by(api.create(pod(labels=labels))) == "ScheduleProfile/x-narrow"
    assert placed_by(cluster.new_namespace().create(pod(labels=labels))) is None


def test_virtual_nodes_names_a_pool_and_otherwise_means_burst(cluster, api):
    cluster.add_nodes(*local_nodes(1), virtual_node())
    newer = virtual_node("newer-1", labels={"bursting.cci.io/node-type": "virtual-kubelet"})
    del newer["metadata"]["labels"]["type"]
    cluster.add_nodes(newer)
    cluster.apply_policy(second_version("bursting-node"))
    api.create(deployment("web", 2))
    wait_for_nodes(api, {"virtual-1": 2})

    selector = {"bursting.cci.io/node-type": "virtual-kubelet"}
    api.create(
        pool(
            "bursting-node",
            selector,
            tolerations=[{"key": "virtual-kubelet.io/provider", "operator": "Exists"}],
        )
    )
    cluster.wait_until_admitted(pod(), lambda admitted: admitted["spec"].get("nodeSelector") == selector)
    api.scale("web", 4)
    wait_for_nodes(api, {"virtual-1": 2, "newer-1": 2})


def test_a_pod_with_a_node_name_is_not_gated_by_a_cap(cluster, api):
    cluster.add_nodes(*local_nodes(1), virtual_node())
    cluster.apply_policy(profile(local={"maxNum": 1}))
    assert is_gated(api.create(pod(), dry_run=True))
    bound = api.create(pod(nodeName="local-1"))
    assert not is_gated(bound)
    assert placed_by(bound) is None


@pytest.mark.parametrize(
    ("invalid", "words"),
    [
        (profile(local={"maxNum": 1}, cci={"maxNum": 1}), ["maxNum", "local", "cci"]),
        (profile(local={"maxNum": -1}), ["maxNum", "0"]),
        (profile(cci={"scaleDownPriority": 101}), ["scaleDownPriority", "100"]),
        (profile(strategy="sometimes"), ["strategy", "localPrefer"]),
        (profile(annotations={"podplacer.io/wait-for": "soon"}), ["podplacer.io/wait-for", "soon"]),
    ],
)
def test_an_invalid_profile_is_denied_in_words_that_name_the_field(api, invalid, words):
    message = refusal(api.create, invalid)
    assert [word for word in words if word not in message] == [], message


def test_priorities_that_remove_local_pods_first_get_a_warning(api):
    assert "scaleDownPriority" in " ".join(api.create(profile(local={"scaleDownPriority": 10})).warnings)


def test_kubectl_get_shows_a_profiles_use(cluster, api):
    cluster.add_nodes(*local_nodes(1), virtual_node())
    cluster.apply_policy(profile(strategy="enforce", cci={"maxNum": 2}))
    api.create(deployment("web", 3))
    wait_for_spread(api, {"virtual": 2, "gated": 1})
    expected = {"READY": "True", "USAGE": "burst 2/2", "WAITING": "1"}
    wait_until(lambda: expected.items() <= columns(cluster, "scheduleprofile", "web").items())


def test_an_invalid_profile_that_was_stored_in_an_outage_is_skipped_and_reported(cluster, api):
    cluster.server.kill()
    api.create(profile("a-invalid", annotations={"podplacer.io/wait-for": "soon"}))
    cluster.server.start()
    cluster.apply_policy(profile("b-valid"))
    assert wait_for_event(api, "Invalid")["involvedObject"]["name"] == "a-invalid"
    assert wait_until(lambda: readiness(api, "ScheduleProfile", "a-invalid"))["status"] == "False"

    api.patch("ScheduleProfile", "a-invalid", {"metadata": {"annotations": None}})
    wait_until(lambda: readiness(api, "ScheduleProfile", "a-invalid").get("status") == "True")


@pytest.mark.no_controller
def test_soft_ordering_gates_nothing_and_warns_that_a_cap_does_not_hold(cluster, api):
    cluster.restart_server("--ordering=soft")
    cluster.add_nodes(*mixed_nodes())
    record = cluster.record()
    assert "soft" in " ".join(cluster.apply_policy(profile(local={"maxNum": 1})).warnings)
    fills_only(api, deployment("web", 5), "local-1", "virtual-1")
    assert record.peak(is_gated) == 0
