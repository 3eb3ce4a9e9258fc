"""`release` and `uninstall`, and how every command of the install takes bad input."""

import pytest
from click.testing import CliRunner

from sandbox.objects import (
    custom,
    deployment,
    hybrid_node,
    is_gated,
    is_unschedulable,
    local_nodes,
    pod,
    virtual_node,
    wait_for_spread,
)
from sandbox.waiting import wait_until
from webhook.cli import main
from webhook.cluster.client import Client
from webhook.cluster.view import ClusterView
from webhook.install.release import Outcome, release
from webhook.model import names
from webhook.model.settings import Settings

pytestmark = pytest.mark.no_controller

BURST = names.BURST_LABELS[0]
CAPPED = custom(
    "podplacer.io/v1alpha1",
    "PlacementPolicy",
    "web",
    {
        "selector": {"matchLabels": {"app": "web"}},
        "tiers": [{"pool": "hybrid", "max": 1}, {"pool": "burst", "max": 1}],
    },
)


def configurations(api):
    return api.list("MutatingWebhookConfiguration") + api.list("ValidatingWebhookConfiguration")


def gate_one_pod(api, **spec):
    api.create(CAPPED)
    wait_until(lambda: is_gated(api.create(pod(), dry_run=True)))
    return api.create(pod(**spec))


def test_release_ignores_caps_but_not_the_plan_and_needs_no_server(cluster, api):
    cluster.add_nodes(*local_nodes(1), hybrid_node(holds=2), virtual_node(holds=2))
    cluster.apply_policy(CAPPED)
    api.create(deployment("web", 5))
    wait_for_spread(api, {"gated": 5})
    cluster.server.kill()

    result = cluster.podplacer.run("release")
    assert (result.returncode, result.stdout.count(" released\n")) == (0, 5)
    wait_for_spread(api, {"hybrid": 2, "virtual": 2, "pending": 1})
    again = cluster.podplacer.run("release")
    assert (again.returncode, again.stdout) == (0, "")


def test_release_lets_a_waiting_pod_spill_and_leaves_other_pods_alone(cluster, api):
    cluster.add_nodes(*local_nodes(1, holds=1), virtual_node())
    api.create(deployment("web", 3, pod_labels={BURST: "localPrefer"}))
    api.create(pod("big", cpu="9"))
    wait_for_spread(api, {"local": 1, "pending": 3})
    before = wait_until(lambda: is_unschedulable(found := api.get("Pod", "big")) and found)

    assert cluster.podplacer.run("release").returncode == 0
    wait_for_spread(api, {"local": 1, "virtual": 2, "pending": 1})
    assert api.get("Pod", "big")["spec"] == before["spec"]


def test_release_keeps_to_its_namespace_and_to_our_gate(cluster, api):
    elsewhere = cluster.new_namespace()
    gate_one_pod(api, schedulingGates=[{"name": "example.com/queue"}])
    gate_one_pod(elsewhere)

    assert "there is no namespace mistyped" in cluster.podplacer.run("release", "-n", "mistyped").stderr
    assert cluster.podplacer.run("release", "-n", api.namespace).returncode == 0
    assert api.get("Pod", "web")["spec"]["schedulingGates"] == [{"name": "example.com/queue"}]
    assert is_gated(elsewhere.get("Pod", "web"))


def test_release_frees_a_pod_whose_policy_is_gone_and_whose_notes_are_spoilt(cluster, api):
    gate_one_pod(api)
    api.delete("PlacementPolicy", "web")
    api.patch("Pod", "web", {"metadata": {"annotations": {names.NOTES: "{", names.WAIT_FOR: "soon"}}})
    assert cluster.podplacer.run("release").returncode == 0
    assert not is_gated(api.get("Pod", "web"))


def test_release_reads_again_a_pod_that_changed_and_passes_over_one_that_went(cluster, api, monkeypatch):
    gate_one_pod(api)
    for name in ("web-changed", "web-gone"):
        api.create(pod(name, labels={"app": "web"}))
    monkeypatch.setenv("KUBECONFIG", str(cluster.plane.kubeconfig()))
    client = Client.connect()
    outcomes = release(client, ClusterView.snapshot(client, Settings()), Settings(), api.namespace)

    assert next(outcomes) == Outcome(f"{api.namespace}/web")
    own = {"key": "own", "operator": "Exists"}
    api.patch("Pod", "web-changed", [{"op": "add", "path": "/spec/tolerations/-", "value": own}])
    api.delete("Pod", "web-gone", now=True)
    assert list(outcomes) == [Outcome(f"{api.namespace}/web-changed")]
    assert own in api.get("Pod", "web-changed")["spec"]["tolerations"]


def test_release_names_each_pod_that_it_may_not_patch(cluster, api):
    gate_one_pod(api)
    cluster.plane.kubectl(
        "-n",
        api.namespace,
        "create",
        "rolebinding",
        "view",
        "--clusterrole=view",
        f"--serviceaccount={names.NAMESPACE}:{names.SERVER_ACCOUNT}",
    )
    result = cluster.podplacer.run(
        "release", "-n", api.namespace, user=f"{names.NAMESPACE}/{names.SERVER_ACCOUNT}"
    )
    assert result.returncode == 1
    assert f"{api.namespace}/web not released: the API server answered 403" in result.stderr


def test_uninstall_with_both_processes_dead_leaves_no_webhook_no_gate_and_every_policy(cluster, api):
    cluster.cleanup.callback(cluster.podplacer.register)
    cluster.add_nodes(virtual_node())
    cluster.apply_policy(CAPPED)
    api.create(deployment("web", 3))
    wait_for_spread(api, {"gated": 3})
    cluster.server.kill()

    result = cluster.podplacer.run("uninstall", "--yes")
    assert result.returncode == 0
    assert result.stdout.index("podplacer deleted") < result.stdout.index(" released")
    assert not configurations(api)
    wait_for_spread(api, {"virtual": 3})
    assert api.get("PlacementPolicy", "web")["spec"] == CAPPED["spec"]
    assert api.create(pod("late", labels={BURST: "off"}))["spec"].get("affinity") is None
    assert cluster.podplacer.run("uninstall", "--yes").returncode == 0


@pytest.mark.parametrize("answer", ["n\n", ""])
def test_uninstall_lists_what_loses_its_confinement_and_does_nothing_without_a_yes(cluster, api, answer):
    cluster.apply_policy(CAPPED)
    fenced = cluster.new_namespace({BURST: "off"})
    fenced.create(deployment("inside", 0))
    api.create(deployment("web", 1))
    api.create(deployment("idle", 0, labels={names.HYBRID_LABEL: "require"}))
    api.create(deployment("plain", 1))
    wait_for_spread(api, {"gated": 1, "pending": 1})

    result = cluster.podplacer.run("uninstall", stdin=answer)
    listed = {line.strip() for line in result.stdout.splitlines()}
    assert {line for line in listed if f" {api.namespace}/" in line} == {
        f"Deployment {api.namespace}/web: PlacementPolicy/web",
        f"Deployment {api.namespace}/idle: label/{names.HYBRID_LABEL}",
    }
    assert f"Namespace {fenced.namespace}: the fence {BURST}=off" in listed
    assert f"Deployment {fenced.namespace}/inside: Namespace/{fenced.namespace}" in listed
    assert (result.returncode, len(configurations(api))) == (1, 2)
    wait_for_spread(api, {"gated": 1, "pending": 1})


@pytest.mark.parametrize(
    "url",
    [
        "http://a",
        "a:8443",
        "https://",
        "https://a:port",
        "https://u@a",
        "https://a?b",
        "https://[",
        "https://a\n",
    ],
)
def test_register_refuses_a_url_that_the_api_server_would(cluster, url, tmp_path):
    arguments = ["register", "--url", url, "--cert-dir", str(tmp_path / "certs")]
    result = CliRunner().invoke(main, arguments, env={"KUBECONFIG": str(cluster.plane.kubeconfig())})
    assert (result.exit_code, "write it like https://HOST:8443" in result.stderr) == (2, True)
    assert not (tmp_path / "certs").exists()


@pytest.mark.parametrize(
    "command", ["doctor", "release", "uninstall --yes", "register --url=https://localhost --cert-dir=certs"]
)
def test_with_no_cluster_a_command_says_so_and_exits_2(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = CliRunner().invoke(main, command.split())
    assert (result.exit_code, result.stdout) == (2, "")
    assert result.stderr.startswith("error: no cluster")
