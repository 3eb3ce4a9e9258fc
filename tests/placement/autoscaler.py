"""A node autoscaler for the cluster in memory. Each node that it adds holds two pods."""

import itertools
import math
from collections import Counter

from tests import world
from tests.placement import scenery
from tests.placement.scheduler import hard_spreads
from webhook.placement.state.records import AutoscalerEvent

HOLDS = 2


class Autoscaler:
    def __init__(self, cluster):
        self.stock, self.launched = Counter(), Counter()  # nodes, by place
        self.is_silent, self.boot_seconds = True, 0
        self._cluster, self._booting, self._answered = cluster, {}, set()
        self.zones = {}  # by place; z1 for the others
        self._zone_of = {}
        self._numbers = itertools.count(100)

    @property
    def next_at(self):
        return min(self._booting.values(), default=math.inf)

    def start(self, boot_seconds=0, **stock):
        self.stock, self.is_silent, self.boot_seconds = Counter(stock), False, boot_seconds

    def scan(self):
        cluster = self._cluster
        for name in [name for name, at in self._booting.items() if at <= cluster.now]:
            del self._booting[name]
            cluster.put_node(self._new_node(name))
        pending = [pod for pod in cluster.pods.values() if pod.is_unschedulable and not pod.is_finished]
        if self.is_silent or not pending:
            return
        free = {name: cluster.free_on(name) for name in cluster.nodes} | dict.fromkeys(self._booting, HOLDS)
        for pod in pending:
            spec = scenery.plain(pod.spec)
            takers = (name for name, left in free.items() if left and self._admits(name, spec))
            name = next((name for name in takers if self._keeps_hosts_even(name, pod, free[name])), None)
            if name is None and (name := self._launch(spec)):
                free[name] = HOLDS
            if name:
                free[name] -= 1
            if name not in cluster.nodes:
                self.say(pod, is_refusal=name is None)

    def say(self, pod, *, is_refusal):
        metadata = pod.metadata
        if (metadata.uid, is_refusal) not in self._answered:
            self._answered.add((metadata.uid, is_refusal))
            event = AutoscalerEvent(
                metadata.namespace, metadata.name, metadata.uid, is_refusal, self._cluster.now
            )
            self._cluster.add_event(event)

    def _admits(self, name, spec):
        return scenery.admits(self._cluster.nodes.get(name) or self._new_node(name), spec)

    def _keeps_hosts_even(self, name, pod, free):
        limits = [each.max_skew for each in hard_spreads(pod) if each.topology_key == world.HOSTNAME]
        if not limits:
            return True
        exists = name in self._cluster.nodes
        return self._cluster.scheduler.admits(name, pod) if exists else HOLDS - free < limits[0]

    def _new_node(self, name):
        return scenery.node(name, HOLDS, zone=self._zone_of[name])

    def _launch(self, spec):
        """The dearest place first, so that only podplacer can be the cause of a right order."""
        for place in sorted(+self.stock, reverse=True):
            name = f"{place}-{next(self._numbers)}"
            for zone in self.zones.get(place, ["z1"]):
                self._zone_of[name] = zone
                if self._admits(name, spec):
                    self.stock[place] -= 1
                    self.launched[place] += 1
                    self._booting[name] = self._cluster.now + self.boot_seconds
                    return name
        return None
