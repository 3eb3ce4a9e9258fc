"""Who learns of the pods that run outside a new fence."""

import json
import ssl

import urllib3

from sandbox.objects import pod
from sandbox.product import SERVER_USER
from tests.live.support.builders import BURST, small_nodes
from tests.live.support.readers import events, refusal, wait_for_event

FENCE = {"metadata": {"labels": {BURST: "off"}}}


def run_pods(cluster, *nodes):
    cluster.add_nodes(*small_nodes())
    for number, node in enumerate(nodes):
        cluster.api.create(pod(f"pod-{number}", nodeName=node))


def test_a_review_from_anyone_says_nothing_of_a_namespaces_pods(cluster, api):
    run_pods(cluster, "virtual-1")
    request = {
        "uid": "1",
        "kind": {"version": "v1", "kind": "Namespace"},
        "operation": "CREATE",
        "object": {"metadata": FENCE["metadata"] | {"name": api.namespace}},
    }
    review = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request}
    trust = ssl.create_default_context(cafile=cluster.podplacer.cert_dir / "ca.crt")
    with urllib3.PoolManager(ssl_context=trust) as pool:
        answer = pool.request("POST", f"{cluster.podplacer.url}/validate", json=review)
    assert json.loads(answer.data)["response"] == {"uid": "1", "allowed": True}
    assert "forbidden" in refusal(cluster.plane.api_as(SERVER_USER).within(api.namespace).list, "Pod")


def test_the_controller_tells_the_namespace_itself_and_none_that_has_no_such_pod(cluster, api):
    run_pods(cluster, "virtual-1", "virtual-1", "local-1")
    tidy = cluster.new_namespace()
    tidy.create(pod(nodeName="local-1"))
    for each in tidy, api:
        each.patch("Namespace", each.namespace, FENCE)
    event = wait_for_event(api, "OutsideFence")
    assert (event["involvedObject"]["kind"], event["involvedObject"]["name"]) == ("Namespace", api.namespace)
    assert event["message"].startswith("2 of the pods here run outside this fence")
    assert not events(tidy, "OutsideFence")


def test_a_new_leader_reports_a_fence_that_was_set_while_none_led(cluster, api):
    run_pods(cluster, "virtual-1")
    cluster.stop_controllers()
    api.patch("Namespace", api.namespace, FENCE)
    cluster.start_controller()
    assert wait_for_event(api, "OutsideFence")["message"].startswith("1 of the pods here runs outside")
