"""What minimums and percentages ask of one owner's pods. A fresh placement adds those one at a time."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from webhook.model.memo import WeakMemo
from webhook.model.plan import Plan, Tier, TierId

Counts = Mapping[TierId, int]


def due(tiers: Sequence[Tier], counts: Counts, number: int) -> list[Tier]:
    """The tiers that are below their `min` once the owner has `number` pods."""
    return [tier for tier in tiers if tier.minimum and counts.get(tier.id, 0) < tier.minimum.of(number)]


def is_below_percentage(tier: Tier, count: int, pods: int) -> bool:
    """Whether the tier, which has `count` of the owner's `pods`, may take one more of them."""
    return tier.max_percent is None or (count + 1) * 100 <= tier.max_percent * pods


def fresh_counts(plan: Plan, pods: int) -> Counts:
    """How many of an owner's pods each tier would get, if all had room and started empty."""
    return _fresh(plan).counts(pods)


def in_fresh_order(tiers: Sequence[Tier], pods: Counts, before: Counter[TierId]) -> Iterator[Tier]:
    """Yields a tier for each of the pods counted in `pods`, in the order of a fresh placement."""
    counts, left = before.copy(), Counter(pods)
    while with_pods := [tier for tier in tiers if left[tier.id]]:
        tier = _next(with_pods, counts, counts.total() + 1) or with_pods[0]
        counts[tier.id] += 1
        left[tier.id] -= 1
        yield tier


def _next(tiers: Sequence[Tier], counts: Counter[TierId], number: int) -> Tier | None:
    in_order = *due(tiers, counts, number), *tiers
    return next((tier for tier in in_order if is_below_percentage(tier, counts[tier.id], number)), None)


class _Fresh:
    """Places an owner's pods one by one into empty tiers, and remembers where each went."""

    def __init__(self, plan: Plan) -> None:
        self._tiers = [tier for tier in plan.tiers if tier.nodes]
        self._numbers: dict[TierId, list[int]] = {tier.id: [] for tier in self._tiers}  # of each tier's pods
        self._counts, self._placed = Counter[TierId](), 0

    def counts(self, pods: int) -> Counts:
        while self._placed < pods:
            self._placed += 1
            below_cap = [
                candidate
                for candidate in self._tiers
                if candidate.cap is None or self._counts[candidate.id] < candidate.cap
            ]
            if tier := _next(below_cap, self._counts, self._placed):
                self._counts[tier.id] += 1
                self._numbers[tier.id].append(self._placed)
        return {tier: bisect_right(numbers, pods) for tier, numbers in self._numbers.items()}


_fresh = WeakMemo[Plan, _Fresh](_Fresh, 256)
