"""Upgrades, and the values for managed clusters, under both Helms. The tests share one control plane.

`released/` holds released charts, as `helm package` made them. Today's program plays their images.
"""

import re
import shlex

import pytest

from sandbox import chart
from sandbox.control_plane import ControlPlane
from sandbox.deployed import Deployed
from sandbox.errors import SandboxError
from sandbox.kubelet import Kubelet
from sandbox.objects import (
    deployment,
    is_gated,
    local_nodes,
    node,
    pod,
    spread,
    virtual_node,
    wait_for_spread,
)
from sandbox.tools import HELM_VERSIONS
from sandbox.waiting import wait_until
from tests.live.support.builders import policy, pool
from tests.live.support.growing import placeholders
from tests.live.support.installs import FIRST_CHART, LAST_CHART
from webhook.model import names

MUTATING, VALIDATING = "MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"
APPLY = "apply", "--server-side", "--field-manager=podplacer", "-f-"
RBAC = "rbac.authorization.k8s.io/v1"
OWNED = "=".join(names.OWNED_LABEL)


@pytest.fixture(scope="module")
def plane():
    with ControlPlane(qps=500) as plane, Kubelet(plane.api):
        spot = node("spot-1", holds=400, labels={"karpenter.sh/capacity-type": "spot"})
        for each in (*local_nodes(2), spot, virtual_node(taints=[])):
            plane.api.create(each)
        yield plane


@pytest.fixture
def install(plane):
    """It starts and ends with nothing of ours but the namespace."""
    with Deployed(plane) as install:
        yield install
    plane.api.delete("Namespace", names.PLACEHOLDER_NAMESPACE)
    policy_kinds = "ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding"
    for kind in *policy_kinds, MUTATING, VALIDATING, "ClusterRole", "ClusterRoleBinding", "PriorityClass":
        plane.api.delete_all(kind, OWNED)
    # One by one, because deleting the collection would leave their objects stored.
    for each in plane.api.list("CustomResourceDefinition"):
        plane.api.delete("CustomResourceDefinition", each["metadata"]["name"])
    for kind in "Secret", "Service", "ServiceAccount", "Role", "RoleBinding", "PodDisruptionBudget", "Lease":
        install.api.delete_all(kind)
    for api in install.api, plane.api:
        api.delete_all("Deployment")
        api.delete_all("Pod", "app=batch")
        wait_until(lambda api=api: not api.list("ReplicaSet") and not api.list("Pod"))
    wait_until(lambda: not plane.api.list("CustomResourceDefinition"))
    wait_until(lambda: not plane.api.find("Namespace", names.PLACEHOLDER_NAMESPACE))


def capped(most):
    return policy({"pool": "burst", "max": most})


def mutating(api):
    return {
        each["metadata"]["name"]: {webhook["clientConfig"].get("caBundle") for webhook in each["webhooks"]}
        for each in api.list(MUTATING)
    }


def uids(api):
    return {each["metadata"]["uid"] for each in api.list("Pod")}


def let_the_controller_read_csi_objects(api):
    """Today's program needs this to play the image of 0.3.0."""
    resources = ["csidrivers", "csinodes", "volumeattachments"]
    rule = {"apiGroups": ["storage.k8s.io"], "resources": resources, "verbs": ["list", "watch"]}
    role = {"apiVersion": RBAC, "kind": "ClusterRole", "metadata": {"name": "csi"}, "rules": [rule]}
    binding = api.get("ClusterRoleBinding", "podplacer-controller")
    binding["roleRef"]["name"] = "csi"
    api.apply(role)
    api.create(binding | {"metadata": {"name": "csi"}})


@pytest.mark.parametrize("major", HELM_VERSIONS)
def test_the_released_chart_upgrades_with_pods_at_the_gate_and_none_is_lost(install, major):
    api, install.helm_version = install.plane.api, major
    install.helm_install({}, source=LAST_CHART)
    let_the_controller_read_csi_objects(api)
    old = install.start()
    api.create(capped(2))
    wait_until(lambda: is_gated(api.create(pod(), dry_run=True)))
    api.create(deployment("web", 5))
    wait_for_spread(api, {"virtual": 2, "gated": 3})
    pods, trusted = uids(api), mutating(api)[names.MUTATING_CONFIGURATION]
    assert None not in trusted

    for daemon in old:
        daemon.stop()
    api.delete("ClusterRoleBinding", "csi")
    install.helm_install({}, "--reset-then-reuse-values")
    assert mutating(api) == {names.MUTATING_CONFIGURATION: trusted}

    install.start()
    api.apply(capped(4))
    wait_for_spread(api, {"virtual": 4, "gated": 1})
    assert uids(api) == pods
    assert is_gated(api.create(pod(), dry_run=True))
    ask_for_spot(api)
    wait_until(lambda: placeholders(api), "the upgraded controller to make a placeholder")

    if major == 4:  # test_chart.py removes a release with Helm 3
        install.helm_uninstall()
        assert (mutating(api), api.list(VALIDATING)) == ({}, [])
        wait_for_spread(api, {"virtual": 5}, "app=web")
        wait_until(lambda: not placeholders(api), "the placeholders to go with the release")


def ask_for_spot(api):
    api.create(pool("spot", {"capacity": "spot"}, autoscaled=True))
    api.create(policy("spot", "local", name="batch", selector={"matchLabels": {"app": "batch"}}))
    wait_until(lambda: is_gated(api.create(pod("batch"), dry_run=True)))
    api.create(pod("batch"))


def test_helm_upgrades_the_first_chart_to_one_configuration(install):
    api = install.plane.api
    install.helm_install({}, source=FIRST_CHART)
    api.create(capped(2))
    install.helm_install({}, "--reset-then-reuse-values")
    assert mutating(api).keys() == {names.MUTATING_CONFIGURATION}
    install.server().launch()
    wait_until(lambda: is_gated(api.create(pod(), dry_run=True)))


@pytest.mark.parametrize("released", [FIRST_CHART, LAST_CHART], ids=lambda path: path.stem)
def test_applying_the_plain_install_over_a_released_one_leaves_one_configuration(install, released):
    api = install.plane.api
    install.plane.kubectl(*APPLY, stdin=chart.render({}, "--no-hooks", source=released))
    install.plane.kubectl(*APPLY, stdin=chart.INSTALL.read_text())
    install.server().launch().wait_for(lambda: None not in mutating(api)[names.MUTATING_CONFIGURATION])
    if released == FIRST_CHART:
        assert len(mutating(api)) == 2
        step = re.search(r"`kubectl (delete mutating.*?)`", (chart.ROOT / "CHANGELOG.md").read_text())[1]
        install.plane.kubectl(*shlex.split(step))
    assert mutating(api).keys() == {names.MUTATING_CONFIGURATION}


@pytest.mark.parametrize("major", HELM_VERSIONS)
@pytest.mark.slow
def test_the_manuals_recipe_moves_from_register_to_helm(install, major, monkeypatch):
    api, install.helm_version = install.plane.api, major
    page = (chart.ROOT / "docs" / "install.md").read_text().partition("### Moving to Helm")[2]
    recipe = re.search(r"```sh\n(.*?)```", page, re.DOTALL)[1].replace("\\\n", "")
    programs = {"kubectl": install.plane.kubectl, "helm": install.helm}
    monkeypatch.chdir(chart.ROOT)
    install.register()
    stored = api.create(capped(2))

    for program, *arguments in map(shlex.split, recipe.splitlines()):
        programs[program](*arguments)
    install.server().launch()
    wait_until(lambda: is_gated(api.create(pod(), dry_run=True)))
    assert api.get("PlacementPolicy", "web")["metadata"]["uid"] == stored["metadata"]["uid"]


def enforce_as_aks_does(api):
    """It narrows the namespaceSelector of each configuration that has not opted out."""
    extra = {"key": "kubernetes.azure.com/managedby", "operator": "NotIn", "values": ["aks"]}
    for kind in MUTATING, VALIDATING:
        for each in api.list(kind):
            if each["metadata"].get("annotations", {}).get("admissions.enforcer/disabled") != "true":
                for webhook in each["webhooks"]:
                    webhook["namespaceSelector"]["matchExpressions"].append(extra)
                api.replace(each | {"apiVersion": "admissionregistration.k8s.io/v1", "kind": kind})


@pytest.mark.slow
def test_on_aks_helm_4_upgrades_to_enforce(install):
    api, install.helm_version = install.plane.api, 4
    to_enforce = "--reset-then-reuse-values", "--set=mode=enforce"
    install.helm_install({"mode": "audit"}, source=FIRST_CHART)
    enforce_as_aks_does(api)
    with pytest.raises(SandboxError, match=r"(?s)conflict.*namespaceSelector"):
        install.helm_install({}, *to_enforce, source=FIRST_CHART)

    install.helm_install({"mode": "audit"}, "--force-conflicts")
    enforce_as_aks_does(api)
    install.helm_install({}, *to_enforce)
    assert all(
        "Fail" in {each["failurePolicy"] for each in api.list(kind)[0]["webhooks"]}
        for kind in (MUTATING, VALIDATING)
    )


@pytest.mark.slow
def test_our_pods_avoid_spot_and_the_server_rolls_on_the_hosts_network(install):
    def on(*hosts):
        terms = [
            {"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": [*hosts]}]}
        ]
        return {
            "nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}
        }

    install.helm_version = 4
    install.helm_install({})
    wait_for_spread(install.api, {"local": 4})  # though the spot node is by far the emptiest

    privileged = {"pod-security.kubernetes.io/enforce": "privileged"}
    install.api.patch("Namespace", names.NAMESPACE, {"metadata": {"labels": privileged}})
    # The virtual node stays ruled out. With two nodes for two replicas, a new one needs an old one's port.
    values = {
        "hostNetwork": True,
        "affinity": on("local-1", "spot-1", "virtual-1"),
        "disable": ["nodes"],
        "networkPolicy": {"enabled": True, "apiServer": [{"ipBlock": {"cidr": "10.0.0.0/28"}}]},
    }
    for turn in "1", "2":
        install.helm_install(values | {"podAnnotations": {"turn": turn}})
        install.plane.kubectl(
            "-n", names.NAMESPACE, "rollout", "status", "deploy/podplacer-server", "--timeout=1m"
        )
    servers = "app.kubernetes.io/component=server"
    assert spread(install.api, servers) == {"local": 1, "spot": 1}
    assert all(each["spec"]["hostNetwork"] for each in install.api.list("Pod", servers))

    for each in install.api.list("networking.k8s.io/v1/NetworkPolicy"):
        selector = ",".join(map("=".join, each["spec"]["podSelector"]["matchLabels"].items()))
        [selected, *_] = install.api.list("Pod", selector)
        assert selected["spec"]["serviceAccountName"] == each["metadata"]["name"]
    assert len(install.api.list("networking.k8s.io/v1/NetworkPolicy")) == 2
