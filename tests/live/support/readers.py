"""Reading what the cluster made of a request, and waiting for it."""

import re
from collections import Counter

from sandbox.api import ApiError
from sandbox.objects import (
    is_unschedulable,
    where,
)
from sandbox.waiting import wait_until
from sandbox.watch import is_active
from tests.live.support.builders import (
    MARK,
    PLACED_BY,
)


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


def on(place):
    return lambda pod: where(pod) == place


def wait_until_rolled(api):
    def is_rolled():
        pods = api.list("Pod")
        replicas = api.get("Deployment", "web")["spec"]["replicas"]
        return len(pods) == replicas and all("rolled" in pod["metadata"]["annotations"] for pod in pods)

    wait_until(is_rolled, "the rollout to end", timeout=120)


def wait_for_place(api, name, place):
    wait_until(lambda: where(api.get("Pod", name)) == place, f"pod {name} to be {place}")
    return api.get("Pod", name)


def events(api, reason):
    return [event for event in api.list("Event") if event["reason"] == reason]


def wait_for_event(api, reason):
    return wait_until(lambda: events(api, reason), f"an Event {reason}")[0]


def wait_until_settled(api):
    """Every bound pod is Ready and carries the tier of its node, so that scale-in goes by cost alone."""

    def is_settled(pod):
        ready = any(
            each["type"] == "Ready" and each["status"] == "True" for each in pod["status"]["conditions"]
        )
        tier = pod["metadata"]["labels"].get("podplacer.io/tier")
        return ready and tier and (tier.startswith("unit") or (tier == "burst") == (where(pod) == "virtual"))

    wait_until(lambda: all(is_settled(pod) for pod in api.list("Pod") if pod["spec"].get("nodeName")))


def is_marked(pod):
    return MARK in pod["metadata"].get("labels", {})


def millicores(pod):
    written = (each["resources"].get("requests", {}).get("cpu", "0") for each in pod["spec"]["containers"])
    return sum(int(each[:-1]) if each.endswith("m") else 1000 * int(each) for each in written)


def peak_cpus(record, place="virtual", counts=lambda pod: True):
    """The most that the pods there requested at one time, by default terminating ones too."""
    record.catch_up()
    there, most = {}, 0
    for event, each in record.history.copy():
        is_there = event != "DELETED" and where(each) == place and counts(each)
        there[each["metadata"]["uid"]] = millicores(each) if is_there else 0
        most = max(most, sum(there.values()))
    return most / 1000


def pods_in(api, place, labels=""):
    return [each for each in api.list("Pod", labels) if is_active(each) and where(each) == place]


def told(api, pod, reason):
    """Waits for an Event on this pod, and returns its message."""

    def found():
        return [
            each for each in events(api, reason) if each["involvedObject"]["uid"] == pod["metadata"]["uid"]
        ]

    return wait_until(found, f"an Event {reason} on {pod['metadata']['name']}")[-1]["message"]
