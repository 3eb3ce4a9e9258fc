"""The soak's driver: workloads that never rest, faults, and a count of pods that misses no moment."""

import contextlib
import threading
import time
from collections import Counter

from urllib3.exceptions import HTTPError

from sandbox.api import ApiError
from sandbox.autoscalers import NodeGroup
from sandbox.objects import POD_MILLICORES, custom, deployment, local_nodes, node, pod, virtual_node, where
from sandbox.waiting import wait_until
from sandbox.watch import PodWatch, is_active
from tests.live.support.builders import POOL_ID, TOLERATE_ALL, unit
from tests.live.support.builders import policy as placement_policy
from tests.live.support.builders import pool as placement_pool
from tests.live.support.growing import FAILS_CLOSED
from webhook.model import names

# By workload and place. Each has somewhere for MOST_REPLICAS, however full the local nodes are.
CAPS = {
    "gated": {"local": 6, "virtual": None},
    "spilled": {"local": None, "virtual": 20},
    "pooled": {"first": 4, "second": 5, "virtual": None},
    "held": {"virtual": 5},
    "grown": {"spot": 6, "on-demand": None},
    "batch": {"spot": 4, "on-demand": None},
    "sized": {"metered": 3, "virtual": None},
    "roaming": {"metered": None, "virtual": None},
}
# `sized` has pods of twice the size, and its cap is in CPUs. The quota is for all pods in `metered`.
SIZED_MILLICORES, QUOTA_MILLICORES = 500, 2250
# Nothing replaces a ReplicationController's pod for podplacer, so placeholders ask for these.
KINDS = dict.fromkeys(CAPS, "Deployment") | {"batch": "ReplicationController"}
_GROWS = {"key": "grows", "effect": "NoSchedule"}
_METERED = {"key": "metered", "effect": "NoSchedule"}
GROUPS = [
    NodeGroup(name, labels={POOL_ID: name}, holds=4, price=price, taints=[_GROWS])
    for price, name in enumerate(("spot", "on-demand"), 1)
]
MOST_REPLICAS = 20


def set_up(cluster):
    taints = [{"key": "dedicated", "effect": "NoSchedule"}]
    pools = (
        node(f"{pool}-1", holds=6, labels={POOL_ID: pool}, taints=taints) for pool in ("first", "second")
    )
    cluster.add_nodes(node("metered-1", labels={POOL_ID: "metered"}, taints=[_METERED]))
    cluster.api.create(placement_pool("metered", {POOL_ID: "metered"}, tolerations=[_METERED]))
    quota = {"pool": "metered", "hard": {"cpu": f"{QUOTA_MILLICORES}m"}}
    cluster.api.create(custom("podplacer.io/v1alpha1", "PlacementQuota", "metered", quota))
    in_cpus = {"cpu": f"{CAPS['sized']['metered'] * SIZED_MILLICORES}m"}
    cluster.add_nodes(*local_nodes(2, holds=7), *pools, virtual_node())
    units = [unit("first", max=4), unit("second", max=5), {"resource": "eci"}]
    pooled = {"selector": {"app": "pooled"}, "units": units}
    for group in GROUPS:
        cluster.api.create(
            placement_pool(group.name, dict(group.labels), autoscaled=True, tolerations=[_GROWS])
        )
    for policy in (
        _growing("grown"),
        _growing("batch"),
        _metered("sized", maxResources=in_cpus),
        _metered("roaming"),
        _profile("gated", "localPrefer", local={"maxNum": 6}),
        _profile("spilled", "localPrefer", cci={"maxNum": 20}),
        _profile("held", "enforce", cci={"maxNum": 5}),
        custom("scheduling.alibabacloud.com/v1alpha1", "ResourcePolicy", "pooled", pooled),
    ):
        name = policy["metadata"]["name"]
        cluster.apply_policy(policy, {"app": name})
        spec = {"pooled": {"tolerations": TOLERATE_ALL}, "sized": {"cpu": f"{SIZED_MILLICORES}m"}}
        manifest = deployment(name, 12, pod_labels=FAILS_CLOSED, **spec.get(name, {}))
        # A rollout at a cap goes on only if it may remove an old pod first.
        manifest["spec"]["strategy"] = {"rollingUpdate": {"maxUnavailable": "100%", "maxSurge": "50%"}}
        manifest["spec"]["revisionHistoryLimit"] = 1
        if KINDS[name] != "Deployment":
            manifest = custom(
                "v1", KINDS[name], name, {"replicas": 12, "template": manifest["spec"]["template"]}
            )
        cluster.api.create(manifest)


def _growing(name):
    tiers = (
        {"pool": "spot", "max": CAPS[name]["spot"], "waitFor": "20s"},
        {"pool": "on-demand", "waitFor": "20s"},
    )
    return placement_policy(*tiers, name=name, selector={"matchLabels": {"app": name}}, returnAfter="2s")


def _metered(name, **cap):
    tiers = {"pool": "metered", **cap}, {"pool": "burst"}
    return placement_policy(*tiers, name=name, selector={"matchLabels": {"app": name}})


def _profile(name, strategy, **location):
    spec = {"objectLabels": {"matchLabels": {"app": name}}, "strategy": strategy, "location": location}
    return custom("scheduling.cci.io/v1", "ScheduleProfile", name, spec)


class Tally(PodWatch):
    """The peak of each workload in each place, and the pods that were anywhere else."""

    def __init__(self, api):
        super().__init__(api)
        self.peaks, self.strays, self.created, self.lists = Counter(), set(), 0, 0
        self.peak_under_quota = 0
        self._inside = {(name, place): set() for name, caps in CAPS.items() for place in caps}

    def changed(self, event, pod):
        uid, name = pod["metadata"]["uid"], pod["metadata"]["labels"]["app"]
        self.created += event == "ADDED"
        if not pod["spec"].get("nodeName"):
            return
        key = name, where(pod)
        if key not in self._inside or names.PLACED_BY not in pod["metadata"].get("annotations", {}):
            self.strays.add(pod["metadata"]["name"])
        elif event != "DELETED" and is_active(pod):
            self._inside[key].add(uid)
            self.peaks[key] = max(self.peaks[key], len(self._inside[key]))
            sized, roaming = (len(self._inside[each, "metered"]) for each in ("sized", "roaming"))
            used = sized * SIZED_MILLICORES + roaming * POD_MILLICORES
            self.peak_under_quota = max(self.peak_under_quota, used)
        else:
            self._inside[key].discard(uid)

    def _list(self):
        self.lists += 1
        super()._list()


class Churn(threading.Thread):
    """Scales or rolls a workload every second or so, whatever else is going on."""

    def __init__(self, api, dice):
        super().__init__(daemon=True)
        self.api, self.dice, self.done, self.moves = api, dice, threading.Event(), Counter()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.done.set()
        self.join()

    def run(self):
        while not self.done.wait(self.dice.uniform(0.3, 1.5)):
            name, replicas = self.dice.choice(list(CAPS)), self.dice.randint(0, MOST_REPLICAS)
            template = {"metadata": {"annotations": {"round": str(self.dice.random())}}}
            move, spec = self.dice.choice(
                [("scale", {"replicas": replicas})] * 2 + [("roll", {"template": template})]
            )
            with contextlib.suppress(ApiError, HTTPError):  # the API server is restarting
                self.api.patch(KINDS[name], name, {"spec": spec})
                self.moves[move] += 1


class Faults:
    """What ends is started again, as a kubelet would."""

    def __init__(self, cluster, tally, autoscaler, dice):
        self.autoscaler = autoscaler
        self.cluster, self.tally, self.dice = cluster, tally, dice
        self.controllers, self.count = [cluster.controller], Counter()
        self.survivable = [
            self.freeze_the_server,
            self.freeze_the_leader,
            self.restart_and_compact,
            self.change_the_spot_market,
        ]
        self.fatal = [self.kill_the_server, self.kill_the_leader, self.freeze_the_leader_past_its_lease]

    def inflict(self, faults, seconds):
        """Each at least once, in a random order. Yields after every one."""
        end = time.monotonic() + seconds
        while time.monotonic() < end or not all(self.count[fault.__name__] for fault in faults):
            for fault in self.dice.sample(faults, len(faults)):
                if time.monotonic() < end or not self.count[fault.__name__]:
                    fault()
                    self.count[fault.__name__] += 1
                    self._pause(seconds / 300, seconds / 30)
                    yield

    def add_a_standby(self):
        self.controllers.append(self.cluster.start_controller())

    def leader(self):
        def find():
            for controller in self.controllers:
                if not controller.running:
                    controller.start()
            with contextlib.suppress(HTTPError):  # one is on its way out
                return next((each for each in self.controllers if each.metric("podplacer_leader")), None)

        return wait_until(find, "a leader", 120)

    def change_the_spot_market(self):
        in_stock = self.count["change_the_spot_market"] % 2 == 1
        self.autoscaler.set_stock("spot", in_stock)
        if not in_stock:
            self.autoscaler.reclaim("spot")

    def kill_the_server(self):
        self.cluster.server.kill()
        self.cluster.server.start()

    def kill_the_leader(self):
        """The dead write nothing, so there is no need to sit out its Lease."""
        self.leader().start()
        short = {"spec": {"leaseDurationSeconds": 1}}
        self.cluster.api.within(names.NAMESPACE).patch("Lease", names.LEASE, short)

    def freeze_the_leader_past_its_lease(self):
        leader = self.leader()
        leader.freeze()
        self.cluster.wait_for_leader(next(each for each in self.controllers if each is not leader))
        leader.thaw()
        assert leader.wait_exit() == 1

    def freeze_the_server(self):
        self.cluster.server.freeze()
        self._pause(1, 3)
        self.cluster.server.thaw()

    def freeze_the_leader(self):
        leader = self.leader()
        leader.freeze()
        self._pause(1, 3)
        leader.thaw()

    def restart_and_compact(self):
        """The leader sleeps through both, so its watches expire. The tally's does not."""
        leader = self.leader()
        leader.freeze()
        self.cluster.plane.restart_api_server()
        self._mark_time()
        self.cluster.plane.compact_etcd()
        leader.thaw()
        self._mark_time()

    def _mark_time(self):
        name = f"mark-{self.dice.getrandbits(32)}"
        marker = pod(name, labels={"app": "mark"}, schedulingGates=[{"name": "example.com/never"}])
        uid = self.cluster.api.create(marker)["metadata"]["uid"]
        wait_until(lambda: uid in self.tally.pods)
        self.cluster.api.delete("Pod", name)

    def _pause(self, shortest, longest):
        time.sleep(self.dice.uniform(shortest, longest))
