"""One pod at one moment, with the facts about it that every decision needs."""

from dataclasses import dataclass, field
from functools import cached_property

from msgspec.structs import replace

from webhook.fit import uncovered
from webhook.fit.claims import NO_VOLUMES, VolumeNeeds
from webhook.fit.shapes import host_spread, wide_spreads
from webhook.model.nodeset import ANYWHERE, NodeSet, is_inside
from webhook.model.plan import Plan, Tier
from webhook.model.pod import Pod, PodSpec
from webhook.model.pools import Pool
from webhook.model.quota import PoolQuota
from webhook.placement.decide.budget import PodBudget
from webhook.placement.decide.share import PodShare
from webhook.placement.resolve import ResolvedRule
from webhook.placement.state.reader import State
from webhook.placement.state.records import ANY_DOMAIN, Ask, Domains, Hold, Record
from webhook.placement.state.waiting import (
    CAPACITY_FREED,
    POD_BOUND,
    Scheduling,
    Trigger,
    Unschedulable,
    UnschedulableMark,
    WaitState,
    usage_changed,
)
from webhook.podspec import edits
from webhook.podspec.notes import is_marked_for
from webhook.podspec.ownership import without_additions
from webhook.podspec.placeholder import placeholder_name
from webhook.podspec.reachability import affinity_allows, could_land
from webhook.rules.eligibility import eligible
from webhook.rules.errors import DeniedError
from webhook.rules.syntax import MAX_TIERS

_NO_PLAN = Plan("")
ANY_NODE = Tier("any node", Pool("any node", ANYWHERE), ANYWHERE)


@dataclass(frozen=True)
class PodContext:
    state: State
    record: Record
    rule: ResolvedRule
    now: float
    _opened: dict[Tier, PodSpec] = field(default_factory=dict, init=False, compare=False)
    _confined: dict[Tier, PodSpec] = field(default_factory=dict, init=False, compare=False)

    @property
    def pod(self) -> Pod:
        return self.record.pod

    @property
    def plan(self) -> Plan:
        return self.rule.plan or _NO_PLAN

    @property
    def wait_state(self) -> WaitState | None:
        return self.record.waiting.state if self.record.waiting else None

    @property
    def source(self) -> str:
        """What holds the pod, for a message."""
        return self.plan.source or next(
            (each.quota.key.source for each in self.budget.entered(self.pod.spec)), ""
        )

    @cached_property
    def budget(self) -> PodBudget:
        return PodBudget(self.state, self.record, self.rule)

    @cached_property
    def is_held_only_by_quotas(self) -> bool:
        """Such a pod has one tier, of all nodes. Once released, it is ours only if its notes say so."""
        if self.plan.tiers or self.rule.denial:
            return False
        if not self.pod.is_gated:
            return self.rule.notes.own is not None and not self.pod.spec.node_name
        return bool(self.budget.entered(edits.tolerating(self.pod.spec, self.plan.rules.tolerations)))

    def is_limited(self, tier: Tier) -> bool:
        """By its cap, or by a quota on some of its nodes."""
        return tier.is_capped or bool(self.budget.quotas and self.budget.entered(self.opened_to(tier)))

    @cached_property
    def share(self) -> PodShare | None:
        counted = self.rule.counted
        return (
            PodShare(self.state, self.record, self.rule, self.plan)
            if counted and counted.has_shares
            else None
        )

    @cached_property
    def tiers(self) -> tuple[Tier, ...]:
        """The plan's, in the order in which this pod tries them: those below their minimum come first."""
        if self.is_held_only_by_quotas:
            return (ANY_NODE,)
        due = self.share.due if self.share else ()
        return (*due, *(tier for tier in self.plan.tiers if tier not in due)) if due else self.plan.tiers

    def position(self, tier: Tier) -> int:
        """Only for comparing two tiers by that order."""
        is_due = self.share and any(each.id == tier.id for each in self.share.due)
        return tier.index - MAX_TIERS if is_due else tier.index

    @cached_property
    def usable_tiers(self) -> tuple[Tier, ...]:
        """Those that the pod's own constraints allow. A later webhook may have changed these."""
        usable = (ANY_NODE,) if self.is_held_only_by_quotas else self._eligibility[0]
        return tuple(sorted(usable, key=self.position)) if self.share else usable

    @property
    def denial(self) -> str:
        """Why today's rules leave the pod no tier, if they do."""
        return self._eligibility[1]

    @cached_property
    def usable_if_made_today(self) -> tuple[Tier, ...]:
        """Those that the pod could use without what we added to it when it was created."""
        return self._eligible(without_additions(self.own_spec, self.rule.notes))[0]

    @cached_property
    def open_tiers(self) -> tuple[Tier, ...]:
        """Where a released pod could take any node. Of a pool's listings, its own or the last."""
        if not isinstance(self.wait_state, Scheduling | Unschedulable):
            return ()
        pod, nodes = self.pod, self.state.view.nodes
        reachable = [
            tier for tier in self.usable_tiers if could_land(pod.spec, tier, nodes) and self.takes_in(tier)
        ]
        marked = [tier for tier in reachable if is_marked_for(pod.metadata, tier)]
        by_pool = {tier.nodes: tier for tier in (*reachable, *marked[::-1])}
        return tuple(tier for tier in reachable if by_pool[tier.nodes] is tier)

    def takes_in(self, tier: Tier) -> bool:
        """Whether the released pod's affinity allows all the nodes of the tier that a release now would.

        It may not where the pod was released under other tiers, to one domain, or while a quota was used up.
        """
        has, would_have = self.pod.spec.allowed_nodes, self.confined_to(tier).spec.allowed_nodes
        if is_inside(would_have, has):
            return True
        members = self.state.view.nodes.members
        return affinity_allows(self.pod.spec, tier) and members(would_have).names <= members(has).names

    def is_open(self, tier: Tier) -> bool:
        """Whether the released pod could land in the tier's pool."""
        return any(each.nodes == tier.nodes for each in self.open_tiers)

    @cached_property
    def mark(self) -> UnschedulableMark | None:
        """The scheduler's word that the open tiers are full: on this pod, or on an equivalent one."""
        state = self.wait_state
        if isinstance(state, Unschedulable):
            return state.mark
        return self.state.marks.of_equivalent(self.pod) if isinstance(state, Scheduling) else None

    @cached_property
    def uncovered(self) -> str | None:
        return uncovered(self.pod, self.state.view, self.state.settings)

    @cached_property
    def why_unmodelled(self) -> str:
        """Why the fit model's word on the pod's room is not to be trusted, if it is not."""
        if self.now < self.state.owner_state(self.record.owner).wrong_fits.until:
            return "the fit model was wrong about this workload lately"
        return f"the fit model does not cover {self.uncovered}" if self.uncovered else ""

    @cached_property
    def why_unordered(self) -> str:
        """Why the gate does not confine the pod to one tier at a time, if it does not."""
        if not self.plan.ordered:
            return "the tiers have no order"
        has_min_domains = (
            each.is_hard and (each.min_domains or 1) > 1 for each in self.pod.spec.topology_spread_constraints
        )
        if self._has_wide_spread and any(has_min_domains):
            return "its spread has minDomains"
        return self.why_unmodelled

    @cached_property
    def spreads_over_tiers(self) -> bool:
        """Whether we count the pod's hard spreads, because a release would hide nodes from the scheduler."""
        return (self._has_wide_spread or self._has_host_spread) and not self.why_unordered

    @cached_property
    def volumes(self) -> VolumeNeeds:
        if not self.pod.spec.volumes:
            return NO_VOLUMES
        return self.state.capacity.volume_needs(self.pod, instead_of=self.own_uids)

    @cached_property
    def room_triggers(self) -> tuple[Trigger, ...]:
        """The changes after which a tier that has no room or no place for the pod may have one."""
        spec = self.pod.spec
        needs_others = spec.topology_spread_constraints or (spec.affinity and spec.affinity.pod_affinity)
        return CAPACITY_FREED, *self.place_triggers, *([POD_BOUND] if needs_others else [])

    @property
    def place_triggers(self) -> tuple[Trigger, ...]:
        return tuple(map(usage_changed, (self.rule.key, *(each.quota.key for each in self.budget.quotas))))

    @cached_property
    def own_uids(self) -> tuple[str, ...]:
        """Of all that holds room for the pod."""
        reservation = self.state.reservations.claimed_by(self.record.uid)
        placeholders = filter(None, map(self.placeholder_in, self.plan.tiers))
        return (
            self.record.uid,
            *([reservation.uid] if reservation else []),
            *(each.metadata.uid for each in placeholders),
        )

    @property
    def own_placeholder(self) -> Pod | None:
        return self.state.asks.placeholder(self.ask.placeholder_name) if self.ask else None

    @property
    def ask(self) -> Ask | None:
        return self.state.asks.of(self.record.uid)

    def placeholder_in(self, tier: Tier) -> Pod | None:
        """Also one that an earlier leader made."""
        return (
            self.state.asks.placeholder(placeholder_name(self.record.uid, tier.nodes))
            if tier.can_be_asked
            else None
        )

    @cached_property
    def reached(self) -> int:
        """The position of the latest tier that the pod, or the one that it replaces, has moved on to."""
        if self.open_tiers:
            return self.position(self.open_tiers[-1])
        waiting, seen = self.record.waiting, set()
        asked = [wanted.nodes for wanted, _ in waiting.failed_asks] if waiting else []
        asked += [self.ask.tier.nodes] if self.ask and not self.ask.is_standby else []
        furthest = -MAX_TIERS
        for tier in self.tiers:
            was_asked = tier.nodes not in seen and (tier.nodes in asked or self.placeholder_in(tier))
            if was_asked or (waiting and tier.id == waiting.reserved_tier):
                furthest = self.position(tier)
            seen.add(tier.nodes)
        return furthest

    def confined_to(self, tier: Tier, domains: Domains = ANY_DOMAIN) -> Pod:
        """The pod as it would be had the gate released it to this tier alone."""
        spec = self._confined.get(tier)
        if spec is None:
            spec = self.opened_to(tier) if self.budget.quotas else self._opened_to(tier)
            if pools := [each.tier.nodes for each in self.kept_out_of(spec)]:
                spec = edits.excluding(spec, pools, may_add_terms=True)
            self._confined[tier] = spec
        return replace(
            self.pod, spec=replace(edits.within(spec, domains.term), node_name=self.pod.spec.node_name)
        )

    def opened_to(self, tier: Tier) -> PodSpec:
        """Likewise, but unbound, and whatever the quotas say."""
        return replace(self._opened_to(tier), node_name="")

    def within(self, tier: Tier, nodes: NodeSet) -> Pod:
        return replace(self.pod, spec=edits.confining(self._opened_to(tier), nodes))

    def hold_in(self, tier: Tier) -> Hold:
        return self.budget.hold(tier, self.unbound_spec(tier))

    def unbound_spec(self, tier: Tier) -> PodSpec:
        return replace(self.confined_to(tier).spec, node_name="")

    def kept_out_of(self, spec: PodSpec) -> list[PoolQuota]:
        """The quotas in whose pools a pod with this spec could land, and may not."""
        used_up = {each.limit.quota for each in self.budget.used_up(spec)}
        return [each for each in self.budget.entered(spec) if each in used_up or self._is_in_vain(spec, each)]

    def _is_in_vain(self, spec: PodSpec, quota: PoolQuota) -> bool:
        """A pod that may stay Pending elsewhere must not hold a quota on virtual nodes that cannot run it."""
        view, nodes = self.state.view, quota.tier.nodes
        if (
            self.why_unmodelled
            or not view.catalog.pools.is_virtual(nodes)
            or not view.nodes.members(nodes).names
        ):
            return False
        if is_inside(spec.allowed_nodes, nodes):
            return False
        pod = replace(self.pod, spec=edits.confining(spec, nodes))
        return self.state.capacity.objection_when_empty(pod, instead_of=self.own_uids) is not None

    def _opened_to(self, tier: Tier) -> PodSpec:
        if tier not in self._opened:
            narrowed, _ = edits.narrowing(self.own_spec, tier.nodes, self.plan.rules)
            self._opened[tier] = edits.opening(narrowed, [tier])
        return self._opened[tier]

    @cached_property
    def own_spec(self) -> PodSpec:
        return self.pod.spec if self.pod.is_gated else edits.own_spec(self.pod.spec, self.rule.notes)

    @cached_property
    def _has_wide_spread(self) -> bool:
        if self.plan.spreads_by_tier or not (
            self.pod.spec.topology_spread_constraints and wide_spreads(self.pod)
        ):
            return False
        has_used_up = (self.budget.used_up(self.opened_to(tier)) for tier in self.usable_tiers)
        return len({tier.nodes for tier in self.usable_tiers}) > 1 or any(has_used_up)

    @cached_property
    def _has_host_spread(self) -> bool:
        if self.plan.spreads_by_tier or not (
            self.pod.spec.topology_spread_constraints and host_spread(self.pod)
        ):
            return False
        is_virtual = self.state.view.catalog.pools.is_virtual
        return len({tier.nodes for tier in self.usable_tiers if not is_virtual(tier.nodes)}) > 1

    @cached_property
    def _eligibility(self) -> tuple[tuple[Tier, ...], str]:
        return self._eligible(self.own_spec)

    def _eligible(self, spec: PodSpec) -> tuple[tuple[Tier, ...], str]:
        if self.rule.plan is None:
            return (), self.rule.denial
        try:
            return eligible(spec, self.rule.plan).tiers, ""
        except DeniedError as error:
            return (), str(error)
