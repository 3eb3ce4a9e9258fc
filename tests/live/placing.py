"""Builders and readers that the tests of the controller share."""

from sandbox.objects import custom, deployment, local_nodes, node, virtual_node, where
from sandbox.waiting import wait_until

BURST = "virtual-kubelet.io/burst-to-cci"
LOCAL_PREFER = {BURST: "localPrefer"}
TOLERATE_ALL = [{"operator": "Exists"}]
POOL_ID = "alibabacloud.com/nodepool-id"


def usual_nodes():
    """Three local nodes that hold 96 pods, and a virtual one."""
    return *local_nodes(), virtual_node()


def small_nodes(holds=4):
    return *local_nodes(1, holds=holds), virtual_node()


def pool_nodes(pool, count=3, holds=32):
    return [node(f"{pool}-{number}", holds=holds, labels={POOL_ID: pool}) for number in range(1, count + 1)]


def profile(name="web", strategy="localPrefer", annotations=None, **location):
    spec = {"objectLabels": {"matchLabels": {"app": "web"}}, "strategy": strategy, "location": location}
    return custom("scheduling.cci.io/v1", "ScheduleProfile", name, spec, annotations=annotations or {})


def unit(pool, **fields):
    return {"resource": "ecs", "nodeSelector": {POOL_ID: pool}, **fields}


def resource_policy(*units, **spec):
    spec = {"selector": {"app": "web"}, "units": list(units), **spec}
    return custom("scheduling.alibabacloud.com/v1alpha1", "ResourcePolicy", "web", spec)


def on(place):
    return lambda pod: where(pod) == place


def roll(api):
    api.patch("Deployment", "web", {"spec": {"template": {"metadata": {"annotations": {"rolled": "yes"}}}}})


def wait_until_rolled(api):
    def is_rolled():
        pods = api.list("Pod")
        replicas = api.get("Deployment", "web")["spec"]["replicas"]
        return len(pods) == replicas and all("rolled" in pod["metadata"]["annotations"] for pod in pods)

    wait_until(is_rolled, "the rollout to end", timeout=120)


def wait_for_place(api, name, place):
    wait_until(lambda: where(api.get("Pod", name)) == place, f"pod {name} to be {place}")
    return api.get("Pod", name)


def job(parallelism, name="web", **spec):
    template = deployment(name, restartPolicy="Never", **spec)["spec"]["template"]
    return custom("batch/v1", "Job", name, {"parallelism": parallelism, "template": template})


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
