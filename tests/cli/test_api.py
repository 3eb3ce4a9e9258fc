import copy
import subprocess
import sys

import pytest

import webhook
from tests.world import BURST, pod, profile, workload

REQUEST = {"uid": "1", "kind": {"kind": "Pod"}, "operation": "CREATE", "object": pod()}


def test_the_public_names_are_few_and_documented():
    assert webhook.__all__ == ["InvalidError", "preview", "review"]
    assert all(getattr(webhook, name).__doc__ for name in webhook.__all__)


def test_importing_the_package_loads_no_dependency():
    code = "import sys, webhook; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout.split()
    assert {"webhook", "msgspec", "yaml", "click"}.intersection(loaded) == {"webhook"}


def test_review_answers_from_the_manifests():
    assert webhook.review(REQUEST)["response"] == {"uid": "1", "allowed": True}
    assert webhook.review(REQUEST, [profile()])["response"]["patchType"] == "JSONPatch"


def test_preview_gives_pods_and_denials_and_leaves_its_input_alone():
    manifests = [profile("enforce"), pod(), workload("Job", {BURST: "wrong"})]
    untouched = copy.deepcopy(manifests)
    admitted, denied = webhook.preview(iter(manifests))
    assert admitted.pop("pod")["spec"]["nodeSelector"] == {"type": "virtual-kubelet"}
    assert admitted == {"kind": "Pod", "namespace": "shop", "name": "web", "denial": None, "warnings": []}
    assert (denied["kind"], denied["pod"]) == ("Job", None)
    assert "wrong" in denied["denial"]
    assert manifests == untouched


def circular():
    manifest = pod()
    manifest["spec"]["self"] = [manifest, manifest]
    return manifest


@pytest.mark.parametrize("bad", [profile("wrong"), "text", pod(x=object()), circular()])
def test_bad_input_raises_invalid_error_with_its_place(bad):
    with pytest.raises(webhook.InvalidError, match=r"^manifests\[1\]: "):
        webhook.preview([pod(), bad])
    with pytest.raises(webhook.InvalidError):
        webhook.review(bad)
