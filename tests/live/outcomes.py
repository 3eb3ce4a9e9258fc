"""Builders of our own kinds, and readers of what the cluster made of a request."""

import re
from collections import Counter

from sandbox.api import ApiError
from sandbox.objects import custom, hybrid_node, is_unschedulable, local_nodes, virtual_node
from sandbox.waiting import wait_until
from sandbox.watch import is_active

HYBRID, POOL = "podplacer.io/hybrid", "podplacer.io/pool"
POOL_TYPE = "alibabacloud.com/nodepool-type"
PLACED_BY, TIER = "podplacer.io/placed-by", "podplacer.io/tier"
OURS = "podplacer.io/v1alpha1"


def mixed_nodes(**virtual):
    """Four nodes that hold two pods each, so that nine replicas show every node that a pod may use."""
    hybrid = (hybrid_node(f"hybrid-{number}", pool=f"np-{number}", holds=2) for number in (1, 2))
    return *local_nodes(1, holds=2), *hybrid, virtual_node(holds=2, **virtual)


def policy(*tiers, name="web", kind="PlacementPolicy", **spec):
    listed = [{"pool": tier} if isinstance(tier, str) else tier for tier in tiers]
    spec = {"selector": {"matchLabels": {"app": "web"}}, **({"tiers": listed} if listed else {}), **spec}
    return custom(OURS, kind, name, spec)


def pool(name, selector, **spec):
    return custom(OURS, "PlacementPool", name, {"nodeSelector": selector, **spec})


def refusal(request, *arguments, **options):
    """Why the API server refused the request, or "" if it did not."""
    try:
        request(*arguments, **options)
    except ApiError as error:
        return error.message
    return ""


def placed_by(pod):
    return pod["metadata"].get("annotations", {}).get(PLACED_BY)


def by_node(api, labels=""):
    """Active pods by node. Those that the scheduler has turned down are `unschedulable`."""
    return dict(
        Counter(
            pod["spec"].get("nodeName") or ("unschedulable" if is_unschedulable(pod) else "undecided")
            for pod in api.list("Pod", labels)
            if is_active(pod)
        )
    )


def wait_for_nodes(api, expected, labels=""):
    try:
        wait_until(lambda: by_node(api, labels) == expected, "pods")
    except TimeoutError:
        assert by_node(api, labels) == expected


def fills_only(api, workload, *names):
    """On `mixed_nodes`, the workload fills these nodes, and the scheduler turns down its other pods."""
    api.create(workload)
    rest = workload["spec"]["replicas"] - 2 * len(names)
    wait_for_nodes(api, dict.fromkeys(names, 2) | {"unschedulable": rest})


def remove_workloads(api):
    api.delete_all("Deployment")
    wait_until(lambda: not api.list("ReplicaSet") and not api.list("Pod"))


def taints_of(node):
    return node["spec"].get("taints", [])


def readiness(api, kind, name):
    """The Ready condition for the object's current spec, or {} while there is none."""
    stored = api.get(kind, name)
    status = stored.get("status", {})
    if status.get("observedGeneration") != stored["metadata"]["generation"]:
        return {}
    return next(each for each in status["conditions"] if each["type"] == "Ready")


def columns(cluster, kind, name):
    """What `kubectl get` prints for one object, by heading."""
    head, row = cluster.plane.kubectl("get", kind, name, "-n", cluster.namespace).stdout.splitlines()
    starts = [word.start() for word in re.finditer(r"\S+", head)]
    return {
        head[start:end].strip(): row[start:end].strip()
        for start, end in zip(starts, [*starts[1:], None], strict=True)
    }
