"""The promises, checked on the true cluster and with none of the product's own matching or counting."""

from collections import Counter

from tests import world
from tests.placement import scenery
from tests.placement.scenery import PLACES, place_of, plain
from tests.placement.simulator import SETTINGS, Cluster
from webhook.placement.decide.decision import Patch
from webhook.placement.state.cache import PodCache


class JudgedCluster(Cluster):
    """A cap or a node that comes later cannot restrain a pod already let go, so each such change begins an
    era. The caps answer for the pods that were bound by then, and those let go in the knowledge of it.
    """

    def __init__(self, rule, nodes):
        self.rule, self.key, self.is_tainted = None, None, True
        self.damaged, self.autoscaled = set(), set()
        self._decided_in = {}  # by write: the era, if its controller had heard of it
        self._deleted_in = {}  # likewise, by placeholder
        super().__init__(*nodes)
        self.set_rule(rule)

    def set_rule(self, rule):
        manifest, old = rule and rule.manifest("p"), self.key
        self.rule, self.key = rule, rule and self.put_policy(manifest)
        if old and old != self.key:
            self.remove_policy(old)
        self.begin_era()

    def taint_virtual_nodes(self, is_tainted):
        self.is_tainted = is_tainted
        for name, node in list(self.nodes.items()):
            self.put_node(scenery.node(name, node["status"]["allocatable"]["pods"], is_tainted=is_tainted))
        self.begin_era()

    def mark_autoscaled(self, pools):
        self.autoscaled = set(pools)
        for name in "a", "b", "local":
            self.put_policy(*scenery.autoscaled_pools(name, autoscaled=name in pools))

    def begin_era(self):
        self.era, self.let_go, self.born = self.version, set(), set()
        self.settled = {pod.metadata.uid for pod in self.pods.values() if pod.spec.node_name}

    def create(self, workload):
        if pod := super().create(workload):
            self.born.add(pod.metadata.uid)
            if not pod.is_gated:
                self._note_grant(None, pod)

    def send(self, sender, write, done):
        # The entry keeps the write alive, so that no other gets its id.
        era = self._era_of(sender)
        if isinstance(write, Patch) and write.placeholder:  # it was decided when that was to be deleted
            era = self._deleted_in[write.placeholder.metadata.uid]
        self._decided_in.setdefault(id(write), (write, era))
        super().send(sender, write, done)

    def send_deletion(self, sender, placeholder, delete):
        self._deleted_in.setdefault(placeholder.metadata.uid, self._era_of(sender))
        super().send_deletion(sender, placeholder, delete)

    def _era_of(self, sender):
        return self.era if sender.heard >= self.era else None

    def apply(self, write):
        if isinstance(write, Patch):
            _check_update(write.old, write.new)
            assert write.verb == "relabel" or 0 < len(write.reason) <= 256, "no reason"
            if self._decided_in[id(write)][1] == self.era:
                self._note_grant(write.old, write.new)
        else:
            assert write.old.metadata.controller.kind == "ReplicaSet", "nothing would recreate this pod"
            assert bool(write.old.spec.node_name) == (write.verb == "evict"), "a bound pod was deleted"
        super().apply(write)

    def check_caps(self):
        for places, cap in self.rule.caps.items() if self.rule else ():
            inside = [pod for pod in self.active() if place_of(pod.spec.node_name) in places]
            new = [pod for pod in inside if (pod.metadata.uid, place_of(pod.spec.node_name)) in self.let_go]
            counts = Counter(
                map(self._bucket, new + [pod for pod in inside if pod.metadata.uid in self.settled])
            )
            assert cap is None or all(counts[self._bucket(pod)] <= cap for pod in new), f"overrun in {places}"

    def check_counts(self):
        cache = self.leader.cache
        fresh = PodCache(cache.view, SETTINGS)
        for record in cache.records.values():
            fresh.observe(record.pod, self.now)
        assert _counts(cache) == _counts(fresh), "the counts have drifted"

    def check_reservations_are_wanted(self):
        """For a controller that has heard everything."""
        cache = self.leader.cache
        wanted = Counter(
            {each.uid: each.replicas - len(self.active(each.name)) for each in self.workloads.values()}
        )
        # A removal that got no answer may yet make the owner want one more.
        wanted.update(each.owner for each in cache.records.values() if each.assumed is each.observed)
        for owner, count in Counter(each.owner for each in cache.reservations.active).items():
            assert count <= wanted[owner], "room is reserved for a pod that will not come"

    def check_nobody_is_stranded(self):
        for pod in self.active():
            if pod.spec.node_name or len(pod.spec.scheduling_gates) > pod.is_gated:
                continue
            if pod.is_gated:
                assert self.rule, "stranded at the gate of a policy that is gone"
                assert not self._with_a_slot(pod) & self._selected(pod) & self._attainable(pod), (
                    "stranded at the gate"
                )
            elif self.rule and self.rule.kind != "ExceedMax" and not self.broken:
                with_room = {place_of(name) for name in self.nodes if self.has_room(name)}
                assert not self._with_a_slot(pod) & self._within_reach(pod) & with_room, (
                    "stranded beside room"
                )

    def check_no_placeholder_has_leaked(self):
        """For a controller that has heard everything."""
        needy = {f"for-{pod.metadata.uid}" for pod in self.active() if pod.is_gated or pod.is_ready}
        owners = [each.metadata.name.rpartition("-")[0] for each in self.placeholders()]
        assert set(owners) <= needy, "a placeholder has leaked"
        assert len(set(owners)) == len(owners), "a placeholder has leaked beside its successor"

    def _attainable(self, pod):
        """A pod may wait at the gate for room or stock: where pools grow, where nothing would replace it, or
        where `local` has only the nodes of `hybrid`.
        """
        owner, places = pod.metadata.controller, set(map(place_of, self.nodes))
        if not self.autoscaled and owner and owner.kind == "ReplicaSet" and places & set(scenery.LOCAL):
            return set(PLACES)
        asks = self.allows_placeholders and not self.autoscaler.is_silent and not self.broken
        in_stock = (
            set(+self.autoscaler.stock) & self.autoscaled & {pool for pool, _, _ in self.rule.tiers}
            if asks
            else set()
        )
        return {place_of(name) for name in self.nodes if self.has_room(name) and not self.broken} | in_stock

    def _note_grant(self, old, new):
        was_held = old is None or old.is_gated
        opened = self._open(new) - (set() if was_held else self._open(old))
        if self.rule:
            assert (self._selected(new) if was_held else opened) <= self.rule.places, "outside its tiers"
        self.let_go |= {(new.metadata.uid, place) for place in opened}

    def _with_a_slot(self, pod):
        others = [
            each
            for each in self.active()
            if each is not pod and self._bucket(each) == self._bucket(pod) and not each.spec.scheduling_gates
        ]
        held = list(map(self._slots_held, others))
        found = set()
        for places, cap in self.rule.caps.items():
            if cap is None or sum(not each.isdisjoint(places) for each in held) < cap:
                found.update(places)
        # No toleration is given for a hybrid node that is only a part of `local`.
        if all(pool != "hybrid" for pool, _, _ in self.rule.tiers):
            found.discard("hybrid")
        return found - {"virtual"} if pod.spec.host_network else found

    def _slots_held(self, pod):
        """An earlier policy's selector may fit no node of today, and yet one of any tier that joins later."""
        if pod.spec.node_name:
            return {place_of(pod.spec.node_name)}
        return self._open(pod) if pod.metadata.uid in self.born else set(PLACES)

    def _within_reach(self, pod):
        """By a toleration or, for a pod that we pinned and its owner would make again, by a deletion."""
        uid, owner = pod.metadata.uid, pod.metadata.controller
        if uid not in self.born:
            return set()
        can_be_replaced = owner and owner.kind == "ReplicaSet" and uid not in self.damaged
        return set(PLACES) if can_be_replaced else self._selected(pod)

    def _bucket(self, pod):
        return pod.metadata.controller if self.rule.per_revision else None

    def _selected(self, pod):
        spec = plain(pod.spec)
        return {place for place in PLACES if world.selects(spec, self._typical(place)["metadata"])}

    def _open(self, pod):
        spec = plain(pod.spec)
        return {place for place in PLACES if scenery.admits(self._typical(place), spec)}

    def _typical(self, place):
        return scenery.node(place, 0, is_tainted=self.is_tainted)


def check_nothing_is_left(cache):
    indexes = cache.indexes
    left = [cache.records, cache.capacity, cache.queue, cache.reservations, cache.usage._by_policy]
    left += [indexes.policies, indexes.owners, indexes.by_node, indexes.by_namespace, cache.marks._by_owner]
    left += [
        cache.ranks,
        indexes.unschedulable_in,
        cache.capacity._inbound,
        cache.capacity._snapshot.volumes._users,
    ]
    left += [cache.reservations._expected, cache.reservations._claimed, cache.queue._watchers]
    left += [
        cache.asks,
        cache.refusals._remembered,
        *(
            each
            for name, each in vars(cache.asks).items()
            if name.startswith("_") and isinstance(each, dict | set)
        ),
    ]
    assert not any(left), "a leak"


def _counts(cache):
    """Without the reservations and asks, which only the controller that made them knows."""
    slots = (cache.usage.under(key).items() for key in cache.usage._by_policy)
    used = Counter({slot: amounts["pods"] for items in slots for slot, amounts in items})
    used.subtract(slot for each in cache.reservations.active for slot in each.hold.slots)
    asks = (each for each in cache.asks.active if each.placeholder and each.hold)
    used.subtract(slot for each in asks for slot in each.hold.slots)
    policies = {key: each.count for key, each in cache.indexes.policies.items()}
    away = {uid: each.away for uid, each in cache.indexes.owners.items() if each.away}
    return (
        used,
        policies,
        away,
        {
            uid: (each.rule and each.rule.key, each.tier and each.tier.name)
            for uid, each in cache.records.items()
        },
    )


def _check_update(old, new):
    """What the API server allows an update of a pod."""
    before, after = old.spec, new.spec
    assert after.tolerations[: len(before.tolerations)] == before.tolerations
    assert len(after.scheduling_gates) - new.is_gated == len(before.scheduling_gates) - old.is_gated
    if not before.scheduling_gates:
        assert (after.affinity, after.node_selector) == (before.affinity, before.node_selector)
    elif required := before.node_affinity.required:
        terms = zip(
            required.node_selector_terms, after.node_affinity.required.node_selector_terms, strict=True
        )
        for own, grown in terms:
            assert grown.match_expressions[: len(own.match_expressions)] == own.match_expressions
