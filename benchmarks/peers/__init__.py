"""What podplacer is compared with. Each makes the same change to the same pod."""

import contextlib
import json
import sys
from collections.abc import Iterator
from pathlib import Path

import urllib3

from benchmarks import shop
from benchmarks.harness import WrongAnswerError, check
from benchmarks.load import Endpoint
from sandbox.api import Json
from sandbox.process import Process, free_port
from sandbox.product import Podplacer

_HERE = Path(__file__).parent


@contextlib.contextmanager
def kopf(podplacer: Podplacer, pod: Json, answer: bytes) -> Iterator[Endpoint]:
    port, placed = free_port(), shop.placed(pod, answer)
    env = {
        "KUBECONFIG": str(podplacer.plane.kubeconfig()),
        "PEER_PORT": str(port),
        "PEER_CERT_DIR": str(podplacer.cert_dir),
        "PEER_CHANGE": json.dumps(_difference(pod, placed)),
    }
    flags = ["--standalone", "--all-namespaces", "--quiet"]
    command = [sys.executable, "-m", "kopf", "run", *flags, str(_HERE / "kopf_operator.py")]
    with _serving(
        Process(command, podplacer.plane.folder / "kopf.log", env), port, podplacer, pod
    ) as endpoint:
        check(shop.placed(pod, endpoint.ask(shop.review(pod))) == placed, "kopf makes another change")
        yield endpoint


def admission_policy(name: str, patch: list[Json], namespace_labels: Json) -> list[Json]:
    """The API server's own MutatingAdmissionPolicy, and its binding."""
    operations = ", ".join(
        f"JSONPatch{{op: {_cel(each['op'])}, path: {_cel(each['path'])}, value: {_cel(each['value'])}}}"
        for each in patch
    )
    pods = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}
    policy = {
        "matchConstraints": {
            "resourceRules": [pods],
            "namespaceSelector": {"matchLabels": namespace_labels},
            "objectSelector": shop.profile()["spec"]["objectLabels"],
        },
        "reinvocationPolicy": "Never",
        "mutations": [{"patchType": "JSONPatch", "jsonPatch": {"expression": f"[{operations}]"}}],
    }
    common = {"apiVersion": "admissionregistration.k8s.io/v1beta1", "metadata": {"name": name}}
    return [
        common | {"kind": "MutatingAdmissionPolicy", "spec": policy},
        common | {"kind": "MutatingAdmissionPolicyBinding", "spec": {"policyName": name}},
    ]


def _cel(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(key)}: dyn({_cel(item)})" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(f"dyn({_cel(item)})" for item in value) + "]"
    return json.dumps(value)


def _difference(old: Json, new: Json) -> Json:
    """A merge patch, where nothing is removed."""
    return {
        key: _difference(old[key], value) if isinstance(old.get(key), dict) else value
        for key, value in new.items()
        if old.get(key) != value
    }


@contextlib.contextmanager
def _serving(process: Process, port: int, podplacer: Podplacer, pod: Json) -> Iterator[Endpoint]:
    endpoint = Endpoint(f"https://127.0.0.1:{port}/mutate", podplacer.cert_dir)

    def places() -> bool:
        with contextlib.suppress(urllib3.exceptions.HTTPError, WrongAnswerError):
            return bool(shop.placed(pod, endpoint.ask(shop.review(pod))))
        return False

    with process:
        process.wait_for(places, timeout=60)
        yield endpoint
