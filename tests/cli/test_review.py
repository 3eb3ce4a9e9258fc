import base64
import json

import jsonpatch
import pytest

from tests.world import BURST, HYBRID, namespace, pod, workload


def request_for(new, **fields):
    kind = {"group": "", "version": "v1", "kind": "Pod"}
    return {"uid": "u-1", "kind": kind, "operation": "CREATE", "namespace": "shop", "object": new} | fields


def wrapped(request):
    return {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request}


@pytest.fixture
def review(run, tmp_path):
    def review(given, *manifests, flags=""):
        (tmp_path / "objects.json").write_text("\n".join(map(json.dumps, manifests)))
        return run("review", "-", "-f", tmp_path, *flags.split(), stdin=[given])

    return review


def response_of(result):
    answer = json.loads(result.stdout)
    assert (answer["apiVersion"], answer["kind"]) == ("admission.k8s.io/v1", "AdmissionReview")
    assert answer["response"]["uid"] == "u-1"
    return answer["response"]


@pytest.mark.parametrize("form", [wrapped, dict])
def test_a_review_or_a_bare_request_gets_a_patch(review, form):
    sent = {key: pod({BURST: "enforce"})[key] for key in ("metadata", "spec")}  # the kind is the request's
    result = review(form(request_for(sent)))
    patch = json.loads(base64.b64decode(response_of(result)["patch"]))
    assert jsonpatch.apply_patch(sent, patch)["spec"]["nodeSelector"] == {"type": "virtual-kubelet"}
    assert (result.exit_code, result.stderr) == (0, "")


def test_validation_sees_the_patched_pod(review):
    response = response_of(review(request_for(pod()), namespace({HYBRID: "require"})))
    assert (response["allowed"], response["patchType"]) == (True, "JSONPatch")


@pytest.mark.parametrize("denied", [pod({BURST: "wrong"}), pod(nodeName="a")], ids=["mutation", "validation"])
def test_a_denial_from_either_phase_exits_1_with_no_patch(review, denied):
    result = review(request_for(denied), namespace({HYBRID: "require"}))
    assert (result.exit_code, response_of(result).keys()) == (1, {"uid", "allowed", "status"})


def test_it_says_on_stderr_what_the_controller_will_add(review):
    result = review(request_for(pod({BURST: "localPrefer"})), flags="--wait-for 2m")
    assert [word for word in ("tier burst", "2m", "azure.com/aci") if word not in result.stderr] == []


def test_it_says_when_an_owner_is_missing(review):
    owner = workload("StatefulSet")
    assert "StatefulSet web" in review(request_for(pod(owner=owner))).stderr
    assert review(request_for(pod(owner=owner)), owner).stderr == ""


def test_a_disabled_input_is_ignored(review):
    result = review(request_for(pod({BURST: "enforce"})), flags="--disable burst-label")
    assert response_of(result) == {"uid": "u-1", "allowed": True}


@pytest.mark.parametrize(
    "text",
    ["", "[]", "7", "{", json.dumps(pod()), json.dumps(wrapped(None)), json.dumps(request_for(pod())) * 2],
    ids=["empty", "list", "number", "cut short", "a pod", "no request", "two"],
)
def test_what_is_no_review_exits_2(run, text):
    result = run("review", "-", stdin=text)
    assert (result.exit_code, result.stdout) == (2, "")
    assert result.stderr.startswith("error: <stdin>")


def test_stdin_cannot_be_read_twice(run):
    assert "not both" in run("review", "-", "-f", "-").stderr
