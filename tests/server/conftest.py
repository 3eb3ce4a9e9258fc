import json

import pytest

from sandbox import objects
from webhook.model import names


@pytest.fixture(scope="session")
def review():
    """Builds the body of a review of a pod's creation."""

    def build(value="enforce", *, kind="Pod", **metadata):
        pod = objects.pod(labels={names.BURST_LABELS[0]: value})
        pod["metadata"] |= metadata
        pod["spec"]["containers"][0]["env"] = [{"name": "PASSWORD", "value": "hunter2"}]
        request = {
            "uid": "the-uid",
            "kind": {"group": "", "version": "v1", "kind": kind},
            "operation": "CREATE",
            "namespace": "default",
            "object": pod,
        }
        return json.dumps(
            {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request}
        )

    return build


@pytest.fixture(scope="session")
def manifests(tmp_path_factory):
    path = tmp_path_factory.mktemp("manifests") / "node.json"
    path.write_text(json.dumps(objects.virtual_node()))
    return path
