"""One pod against the limits that it counts under: its tiers' caps, and the quotas on pools."""

import sys
from collections import Counter
from collections.abc import Hashable, Iterator
from functools import cached_property
from typing import NamedTuple

from webhook.model.plan import Amounts, Tier
from webhook.model.pod import PodSpec
from webhook.model.quantity import in_words
from webhook.model.quota import PoolQuota
from webhook.placement.resolve import ResolvedRule
from webhook.placement.state.reader import State
from webhook.placement.state.records import Charge, Hold, InLine, Record, Slot
from webhook.placement.state.slots import PODS, charge_of, limits_of, quota_slots, slot_in
from webhook.podspec.quotas import entered, quotas_in

# A pod with no request for these would use them all the same.
_MUST_REQUEST = ("cpu", "memory")


class Limit(NamedTuple):
    slot: Slot
    amounts: Amounts
    quota: PoolQuota | None = None  # or else it is a tier's cap


class Shortfall(NamedTuple):
    """Why a limit has no place for the pod."""

    limit: Limit
    resource: str
    used: int
    is_unrequested: bool = False
    is_kept_for_another: bool = False

    @property
    def amount(self) -> str:
        amount = in_words(self.resource, self.limit.amounts[self.resource])
        return f"{amount} {self.resource}"

    def __str__(self) -> str:
        kept = ", and keeps what is free for a larger pod that came first" * self.is_kept_for_another
        if self.limit.quota is None:
            return f"at its cap of {self.amount}{kept}"
        name = f"the quota {self.limit.quota.quota.key.name}"
        if self.is_unrequested:
            return f"{name} limits {self.resource}, and the pod requests none"
        scope = "for each namespace" if self.limit.slot.scope else "in all"
        return f"{name} is used up ({self.amount} {scope}){kept}"


class PodBudget:
    def __init__(self, state: State, record: Record, rule: ResolvedRule) -> None:
        self._state, self._record, self._rule = state, record, rule
        self._entered: dict[Hashable, list[PoolQuota]] = {}

    @cached_property
    def quotas(self) -> tuple[PoolQuota, ...]:
        """Those that hold the pod back."""
        if not self._record.is_under_quota or self._state.settings.mode == "audit":
            return ()
        return quotas_in(self._record.pod.metadata.namespace, self._state.view)

    def entered(self, spec: PodSpec) -> list[PoolQuota]:
        if not self.quotas:
            return []
        reach = spec.node_name, spec.allowed_nodes, spec.tolerations
        if reach not in self._entered:
            self._entered[reach] = entered(self.quotas, spec, self._state.view.nodes)
        return self._entered[reach]

    def of_tier(self, tier: Tier) -> list[Limit]:
        amounts = limits_of(tier)
        return [Limit(slot_in(tier, self._record.pod, self._rule), amounts)] if amounts else []

    def of_quotas(self, spec: PodSpec) -> Iterator[Limit]:
        """Those that an unbound pod with this spec would count under."""
        for each in self.entered(spec):
            in_all, own = quota_slots(each, self._record.pod.metadata.namespace)
            yield Limit(own, each.quota.per_namespace, each)
            yield Limit(in_all, each.quota.hard, each)

    def hold(self, tier: Tier, spec: PodSpec) -> Hold:
        """What the pod would take, were it released to the tier with this spec."""
        slots = slot_in(tier, self._record.pod, self._rule), *(each.slot for each in self.of_quotas(spec))
        return Hold(slots, self._charge)

    def shortfall(self, limit: Limit) -> Shortfall | None:
        """It counts any place that is the pod's own already."""
        used, kept, wanted = (
            self._used_by_others(limit.slot),
            self._kept_for_another(limit.slot),
            self._wanted,
        )
        for resource, most in limit.amounts.items():
            amount, has = wanted.get(resource, 0), used.get(resource, 0)
            if self._is_unrequested(limit, resource):
                return Shortfall(limit, resource, has, is_unrequested=True)
            if amount and has + amount + kept.get(resource, 0) > most:
                return Shortfall(limit, resource, has, is_kept_for_another=has + amount <= most)
        return None

    def used_up(self, spec: PodSpec) -> list[Shortfall]:
        return list(filter(None, map(self.shortfall, self.of_quotas(spec)))) if self.quotas else []

    def free_places(self, limit: Limit) -> int:
        used, wanted = self._state.usage.of(limit.slot), self._wanted
        left = (
            (most - used.get(name, 0)) // wanted[name]
            for name, most in limit.amounts.items()
            if name in wanted
        )
        return max(0, min(left, default=sys.maxsize))

    def could_ever_fit(self, limit: Limit) -> bool:
        """Whether the limit would admit the pod once all had gone but the daemons."""
        is_unrequested = any(self._is_unrequested(limit, resource) for resource in limit.amounts)
        return not is_unrequested and self._fits_beside(self._state.usage.of_daemons(limit.slot), limit)

    def in_line_for(self, limit: Limit) -> InLine | None:
        """None where no smaller pod could pass this one, or where what it waits for is not being freed."""
        if limit.amounts.keys() == {PODS} or not self.could_ever_fit(limit):
            return None
        if not self._fits_beside(self._state.lines.stalled_at(limit.slot), limit):
            return None
        awaits_jobs = self._fits_beside(self._state.usage.without_jobs(limit.slot), limit)
        return InLine(limit.slot, self._record.uid, self._record.turn, self._charge, awaits_jobs)

    def _fits_beside(self, used: Amounts, limit: Limit) -> bool:
        limited = self._wanted.keys() & limit.amounts.keys()
        return all(self._wanted[name] + used.get(name, 0) <= limit.amounts[name] for name in limited)

    def _is_unrequested(self, limit: Limit, resource: str) -> bool:
        return limit.quota is not None and resource in _MUST_REQUEST and not self._wanted.get(resource)

    @cached_property
    def _charge(self) -> Charge:
        return charge_of(self._record.pod, self._rule.counted, is_under_quota=self._record.is_under_quota)

    @cached_property
    def _wanted(self) -> dict[str, int]:
        return dict(self._charge)

    @cached_property
    def _own_holds(self) -> list[Hold]:
        state, uid = self._state, self._record.uid
        ask, reservation = state.asks.of(uid), state.reservations.claimed_by(uid)
        holds = self._record.hold, ask and ask.placeholder and ask.hold, reservation and reservation.hold
        return [each for each in holds if isinstance(each, Hold)]

    def _used_by_others(self, slot: Slot) -> Amounts:
        used = self._state.usage.of(slot)
        for hold in self._own_holds:
            if slot in hold.slots:
                used = Counter(used) - Counter(dict(hold.charge))
        return used

    def _kept_for_another(self, slot: Slot) -> Amounts:
        first = self._state.lines.kept_for(slot)
        if (
            first is None
            or self._record.turn <= first.turn
            or any(slot in each.slots for each in self._own_holds)
        ):
            return {}
        return dict(first.charge)
