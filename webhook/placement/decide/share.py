"""A pod's place among its owner's pods, and what the tiers' minimums and percentages make of that."""

import math
from collections.abc import Sequence
from functools import cached_property

from webhook.model import shares
from webhook.model.plan import Plan, Tier
from webhook.placement.resolve import ResolvedRule
from webhook.placement.state.ranking import counts_with_other_owners, group_of, has_a_parent, rank_by_ordinal
from webhook.placement.state.reader import State
from webhook.placement.state.records import Record, Tally


class PodShare:
    """A pod goes where a fresh placement would put it, given where the pods of lower rank are."""

    def __init__(self, state: State, record: Record, rule: ResolvedRule, plan: Plan) -> None:
        self._state, self._record, self._rule, self._plan = state, record, rule, plan
        self._group = group_of(record.pod, rule, None, state.view.nodes) or ""
        self._by_ordinal = rank_by_ordinal(record.pod.metadata, rule)

    @cached_property
    def rank(self) -> int:
        """A gated pod moves up to the lowest free one, unless it waits for the tier that its own gave it."""
        standing = self._record.standing
        if self._by_ordinal:
            return self._by_ordinal
        if standing and standing.rank and (standing.tier or not self._record.pod.spec.scheduling_gates):
            return standing.rank
        free = self._state.ranks.lowest_free(self._group)
        return min(standing.rank, free) if standing and standing.rank else free

    @property
    def needs_first_ordinal(self) -> bool:
        """Whether we must read the StatefulSet's `ordinals.start` and `replicas`.

        We may read only the built-in kind, which is the one whose pods are replaceable.
        """
        is_known = self._state.owner_state(self._record.owner).first_ordinal is not None
        if is_known or not (self._by_ordinal and self._record.is_replaceable):
            return False
        may_start_above_zero = self._by_ordinal > 1 and self._state.ranks.extent(self._group)[0] != 1
        return may_start_above_zero or has_a_parent(self._record.pod.metadata, self._rule)

    @cached_property
    def due(self) -> list[Tier]:
        """The tiers that are below their minimum, and so come first."""
        return shares.due(self._plan.tiers, self._before.inside, self._before.pods + 1)

    @cached_property
    def pods(self) -> int:
        """The owner's, with this one. A rank that is free below the highest awaits a replacement.

        Not so for a Job's pods and those of many owners, which end in any order and are not ranked again.
        """
        metadata = self._record.pod.metadata
        is_a_jobs = metadata.controller is not None and metadata.controller.kind == "Job"
        if is_a_jobs or counts_with_other_owners(metadata, self._rule):
            return self._others.pods + 1
        if self._by_ordinal:
            highest = max(self._state.ranks.extent(self._group)[1], self.rank) - self._first_ordinal
        else:
            highest = self._state.ranks.reach(self._group, [tier.id for tier in self._plan.tiers])
        return max(self._others.pods + 1, highest)

    def others_in(self, tier: Tier) -> int:
        return self._others.at_most.get(tier.id, 0)

    def is_below_percentage(self, tier: Tier, usable: Sequence[Tier]) -> bool:
        if all(each.max_percent is not None for each in usable):
            return True
        by_rank = shares.is_below_percentage(tier, self._before.at_most[tier.id], self._before.pods + 1)
        return by_rank and shares.is_below_percentage(tier, self.others_in(tier), self.pods)

    @cached_property
    def _before(self) -> Tally:
        """A StatefulSet scales in by ordinal, and may make its pods in any order.

        A tier can have more of them than a fresh placement gives it, as when other owners fill a cap.
        """
        actual = self._tally(self.rank)
        if not self._by_ordinal:
            return actual
        pods = max(0, self.rank - 1 - self._first_ordinal)
        fresh = shares.fresh_counts(self._plan, pods)
        inside = {tier: fresh.get(tier, 0) for tier in actual.inside}
        return Tally(pods, inside, {tier: max(inside[tier], actual.at_most[tier]) for tier in inside})

    @cached_property
    def _others(self) -> Tally:
        return self._tally(math.inf)

    @cached_property
    def _first_ordinal(self) -> int:
        """Where the StatefulSet could not be read, the lowest that we see."""
        if not self._by_ordinal:
            return 0
        known = self._state.owner_state(self._record.owner).first_ordinal
        lowest = min(self._state.ranks.extent(self._group)[0] or self.rank, self.rank)
        first = lowest - 1 if known is None or known < 0 else known
        return first + (lowest > first + 1 and self._began_with_one_pod())

    def _began_with_one_pod(self) -> bool:
        """That pod still counts with other owners' pods, so the StatefulSet's shares start after it."""
        if not has_a_parent(self._record.pod.metadata, self._rule):
            return False
        return any(each.rule and each.rule.notes.only_pod for each in self._state.pods_of(self._record.owner))

    def _tally(self, below: float) -> Tally:
        tiers = [tier.id for tier in self._plan.tiers]
        return self._state.ranks.tally(self._group, tiers, below, self._record.standing)
