"""The server behind a real API server: its cache, its workers and its log."""

import json
import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from prometheus_client.parser import text_string_to_metric_families

from sandbox import objects
from sandbox.api import ApiError
from sandbox.waiting import wait_until
from tests.live.support.streams import LABELLED, is_gone, replace_worker, steady_creates, workers
from webhook.model import names

pytestmark = pytest.mark.no_controller

RBAC = "rbac.authorization.k8s.io"


def gets(api, resource):
    families = text_string_to_metric_families(api.request("GET", "/metrics")["text"])
    samples = next(each for each in families if each.name == "apiserver_request").samples
    return sum(
        each.value for each in samples if {"resource": resource, "verb": "GET"}.items() <= each.labels.items()
    )


def let_the_server_get(api, resource):
    metadata, rules = {"name": "owners"}, [{"apiGroups": [""], "resources": [resource], "verbs": ["get"]}]
    account = {"kind": "ServiceAccount", "name": names.SERVER_ACCOUNT, "namespace": names.NAMESPACE}
    binding = {"roleRef": {"apiGroup": RBAC, "kind": "Role", "name": "owners"}, "subjects": [account]}
    api.create({"apiVersion": f"{RBAC}/v1", "kind": "Role", "metadata": metadata, "rules": rules})
    api.create({"apiVersion": f"{RBAC}/v1", "kind": "RoleBinding", "metadata": metadata, **binding})


def test_no_request_fails_while_a_worker_is_replaced_or_told_to_leave(cluster, api):
    with steady_creates(api):
        replace_worker(cluster.server)
        worker = workers(cluster.server, "ready")[-1]
        os.kill(worker, signal.SIGTERM)
        cluster.server.wait_for(lambda: is_gone(worker) and cluster.server.ready())


def test_a_burst_from_a_new_owner_of_another_kind_costs_one_get(cluster, api):
    let_the_server_get(api, "podtemplates")
    owner = {
        "apiVersion": "v1",
        "kind": "PodTemplate",
        "metadata": {"name": "owner", "labels": {names.BURST_LABELS[0]: "enforce"}},
        "template": {"spec": objects.pod_spec()},
    }
    uid = api.create(owner)["metadata"]["uid"]
    server = cluster.plane.api_as(f"{names.NAMESPACE}/{names.SERVER_ACCOUNT}").within(api.namespace)
    wait_until(lambda: may_read(server, "v1/PodTemplate", "owner"))
    pod = objects.pod()
    reference = {"apiVersion": "v1", "kind": "PodTemplate", "name": "owner", "uid": uid, "controller": True}
    pod["metadata"]["ownerReferences"] = [reference]

    before, started = gets(api, "podtemplates"), time.monotonic()
    with ThreadPoolExecutor(16) as pool:
        admitted = list(pool.map(lambda _: api.create(pod, dry_run=True), range(48)))
    expiries = (time.monotonic() - started) // 5
    assert all(each["spec"]["nodeSelector"] == {"type": "virtual-kubelet"} for each in admitted)
    assert 1 <= gets(api, "podtemplates") - before <= 1 + expiries


def may_read(api, kind, name):
    try:
        return api.get(kind, name)
    except ApiError:
        return None


def test_a_server_that_cannot_fill_its_cache_is_alive_and_unready_and_decides_nothing(cluster, api):
    cluster.server.kill()
    server = cluster.podplacer.server()
    server.env["KUBECONFIG"] = str(cluster.plane.kubeconfig(f"{api.namespace}/default"))
    server.launch().wait_for(lambda: "is forbidden" in server.log())
    assert (server.get("/healthz").status, server.get("/readyz").status) == (200, 503)
    with pytest.raises(ApiError, match="failed calling webhook"):
        api.create(LABELLED)
    assert server.metric("podplacer_reviews_total", outcome="unready") == 1
    assert server.metric("podplacer_cache_age_seconds") > 1


def test_the_log_tells_once_of_a_missing_controller_and_of_an_invalid_policy(cluster, api):
    cluster.server.kill()
    spec = {"selector": {}, "tiers": [{"pool": "local"}]}
    policy = objects.custom("podplacer.io/v1alpha1", "PlacementPolicy", "bad", spec)
    policy["metadata"]["annotations"] = {names.WAIT_FOR: "soon"}
    api.create(policy)
    server = cluster.restart_server()
    api.patch("PlacementPolicy", "bad", {"status": {"waiting": 3}}, subresource="status")
    cluster.apply_policy(objects.custom("podplacer.io/v1alpha1", "PlacementPolicy", "good", spec))
    server.wait_for(lambda: "no controller holds" in server.log())
    warnings = [line for line in map(json.loads, server.log().splitlines()) if line["level"] != "info"]
    assert sorted(line.get("policy", "") for line in warnings) == ["", f"PlacementPolicy {api.namespace}/bad"]
