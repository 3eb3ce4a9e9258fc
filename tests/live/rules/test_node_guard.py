"""A hybrid node keeps its taint and its pool's labels, unless a pool admin says otherwise."""

import shlex

import pytest

from sandbox.control_plane import POOL_ADMIN
from sandbox.objects import HYBRID_TAINT, hybrid_node, node
from sandbox.waiting import wait_until
from tests.live.support.builders import POOL_ID, POOL_TYPE
from tests.live.support.readers import refusal, taints_of

UNTAINT = "taint", "node", "hybrid-1", "nodepool-type=hybridcloud:NoSchedule-"
EDITS = [
    (UNTAINT, "nodepool-type"),
    (("taint", "node", "hybrid-1", "nodepool-type=edge:NoSchedule", "--overwrite"), "nodepool-type"),
    (("label", "node", "hybrid-1", f"{POOL_TYPE}-"), POOL_TYPE),
    (("label", "node", "hybrid-1", f"{POOL_ID}=np-2", "--overwrite"), POOL_ID),
    (("label", "node", "hybrid-1", f"{POOL_ID}-"), POOL_ID),
]


def keys_of(api, name="hybrid-1"):
    stored = api.get("Node", name)
    return stored["metadata"]["labels"], taints_of(stored)


def wait_until_the_controller_has_looked(api):
    """It sees nodes in order, so once it has corrected a later one, it has seen all earlier changes."""
    name = f"sentinel-{len(api.list('Node'))}"
    api.create(node(name))
    api.patch("Node", name, {"metadata": {"labels": {POOL_TYPE: "hybridcloud"}}})
    wait_until(lambda: taints_of(api.get("Node", name)) == [HYBRID_TAINT])


@pytest.mark.parametrize(("edit", "key"), EDITS)
def test_an_edit_is_denied_and_the_printed_command_makes_that_very_edit(cluster, api, edit, key):
    kubectl = cluster.plane.kubectl
    cluster.add_nodes(hybrid_node())
    before = keys_of(api)
    message = refusal(kubectl, *edit)
    assert key in message.partition("kubectl")[0]
    assert keys_of(api) == before

    kubectl(*shlex.split(message.partition("kubectl")[2]))
    by_the_printed_command = keys_of(api)
    api.delete("Node", "hybrid-1")
    cluster.add_nodes(hybrid_node())
    kubectl(*edit, user=POOL_ADMIN)
    assert by_the_printed_command == keys_of(api) != before


@pytest.mark.parametrize("key", [POOL_TYPE, POOL_ID])
def test_a_write_through_the_status_cannot_remove_a_label_unless_a_pool_admin_makes_it(cluster, api, key):
    cluster.add_nodes(hybrid_node())
    edit = "Node", "hybrid-1", {"metadata": {"labels": {key: None}}}
    assert key in refusal(api.patch, *edit, subresource="status")
    admin = cluster.plane.api_as(POOL_ADMIN)
    assert key not in admin.patch(*edit, subresource="status")["metadata"]["labels"]


def test_other_edits_pass_and_never_reach_the_webhook(cluster, api):
    cluster.add_nodes(hybrid_node())
    reviews = cluster.server.metric("podplacer_reviews_total", kind="Node")
    cluster.plane.kubectl("cordon", "hybrid-1")
    cluster.plane.kubectl("taint", "node", "hybrid-1", "repair=yes:NoExecute")
    cluster.plane.kubectl("taint", "node", "hybrid-1", "repair-")
    api.patch("Node", "hybrid-1", {"metadata": {"labels": {"rack": "7", "kubernetes.io/os": None}}})
    api.delete("Node", "hybrid-1")
    assert cluster.server.metric("podplacer_reviews_total", kind="Node") == reviews > 0


def test_a_joining_hybrid_node_has_its_taint_in_the_reply(api):
    other = {"key": "other", "effect": "NoExecute", "timeAdded": "2024-01-01T00:00:00Z"}
    assert taints_of(api.create(hybrid_node("bare", taints=[]))) == [HYBRID_TAINT]
    assert taints_of(api.create(hybrid_node("busy", taints=[other]))) == [other, HYBRID_TAINT]
    assert taints_of(api.create(hybrid_node("ready"))) == [HYBRID_TAINT]
    assert taints_of(api.create(node("plain", labels={POOL_ID: "np-1"}))) == []


def test_the_controller_taints_each_node_once_so_that_an_admins_removal_stands(cluster, api):
    cluster.server.kill()
    assert taints_of(api.create(hybrid_node("missed", taints=[]))) == []
    cluster.server.start()
    cluster.add_nodes(hybrid_node("joined", taints=[]), hybrid_node("came-tainted"), node("relabelled"))
    api.patch("Node", "relabelled", {"metadata": {"labels": {POOL_TYPE: "hybridcloud"}}})
    names = "missed", "joined", "came-tainted", "relabelled"
    wait_until(lambda: all(taints_of(api.get("Node", name)) == [HYBRID_TAINT] for name in names))

    cluster.plane.kubectl("taint", "node", *names, "nodepool-type-", user=POOL_ADMIN)
    cluster.stop_controllers()
    cluster.wait_for_leader(cluster.controller.start())
    wait_until_the_controller_has_looked(api)
    assert [taints_of(api.get("Node", name)) for name in names] == [[]] * 4


def test_the_users_and_groups_that_the_install_names_pass_with_the_server_up_or_down(cluster):
    flags = "--guard-user=ann", "--guard-group=platform"
    cluster.register(*flags)
    cluster.restart_server(*flags)
    cluster.add_nodes(hybrid_node())

    def untainting(user, *groups):
        identity = f"--as={user}", *(f"--as-group={group}" for group in ("system:masters", *groups))
        return refusal(cluster.plane.kubectl, *UNTAINT, "--dry-run=server", *identity)

    assert (untainting("ann"), untainting("bob", "platform")) == ("", "")
    assert "is protected" in untainting("platform", "ann")
    cluster.server.kill()
    wait_until(lambda: not untainting("ann"))
    assert untainting("bob", "platform") == ""
    assert "node-guard" in untainting("bob")
