"""The ways for a node to be in none of some pools: it must fail one requirement of each.

A way is a set of requirements to fail, with none to spare. Their number can grow exponentially, but a label
has only one value, so where pools differ in the value of one label a few of the ways cover every node.
"""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from itertools import islice

from webhook.model.selectors import Requirement

_Way = tuple[int, ...]  # a bit for each requirement, in the pools' order
_FEW = 8  # up to this many, all are listed: pods carry fingerprints of the sets that earlier releases made


def ways_out(pools: Sequence[Sequence[Requirement]], limit: int) -> list[tuple[Requirement, ...]] | None:
    """Lists sets of requirements such that each node outside the pools fails all of one set.

    Returns None if that takes more than `limit` sets.
    """
    bits: dict[Requirement, int] = {}
    numbered = [
        tuple([bits.setdefault(requirement, 1 << len(bits)) for requirement in dict.fromkeys(p)])
        for p in pools
    ]
    requirements = {bit: requirement for requirement, bit in bits.items()}
    labels = {bit: _label(requirement) for bit, requirement in requirements.items()}
    numbered = _widest(numbered)
    ways = _every_way(numbered, _FEW)
    if ways is None and len(set(labels.values())) < len(labels):
        ways = _enough_ways(numbered, labels, limit)
    if ways is None:
        ways = _every_way(numbered, limit)
    return None if ways is None else [tuple(map(requirements.__getitem__, way)) for way in ways]


def _label(requirement: Requirement) -> Hashable:
    """Groups requirements that exclude each other: a node meets at most one with the same result."""
    return requirement.key if requirement.operator == "In" and len(requirement.values) == 1 else requirement


def _widest(pools: list[_Way]) -> list[_Way]:
    """Drops each pool that lies inside an earlier one."""
    kept: dict[int, _Way] = {}
    for pool in pools:
        mask = sum(pool)
        if all(other & ~mask for other in kept):
            kept[mask] = pool
    return list(kept.values())


def _every_way(pools: list[_Way], limit: int) -> list[_Way] | None:
    """Lists every minimal way out of the pools by Berge's algorithm, or None if over `limit`."""
    ways: dict[int, _Way] = {0: ()}
    for pool in pools:
        mask = sum(pool)
        # Only a way that fails this pool by the same requirement alone can make a longer one needless.
        rivals: dict[int, list[int]] = {bit: [] for bit in pool}
        for failed in ways:
            if failed & mask in rivals:
                rivals[failed & mask].append(failed & ~mask)
        grown: dict[int, _Way] = {}
        for failed, way in ways.items():
            if failed & mask:
                grown[failed] = way
                continue
            for bit in pool:
                if not rivals[bit] or failed not in map(failed.__or__, rivals[bit]):
                    grown[failed | bit] = (*way, bit)
            if len(grown) > limit:
                return None
        ways = grown
    return list(ways.values()) if len(ways) <= limit else None


def _enough_ways(pools: list[_Way], labels: dict[int, Hashable], limit: int) -> list[_Way] | None:
    """Lists only enough ways out of the pools to cover every node, or None if over `limit`.

    They are a subset of `_every_way`, so a pod gated with a spare term for each of those has enough.
    """
    masks = list(map(sum, pools))
    uses = Counter(labels[bit] for pool in pools for bit in pool)
    values: dict[Hashable, int] = dict.fromkeys([label for label, _ in uses.most_common()], 0)
    for bit, label in labels.items():
        if label in values:
            values[label] |= bit
    cases = list(islice(_cases(masks, list(values.values()), 0), limit + 1))
    if len(cases) > limit:
        return None
    return list(dict.fromkeys(_trimmed(failed, masks) for failed in cases))


def _cases(pools: list[int], labels: list[int], failed: int) -> Iterator[int]:
    """Goes through one label's values. Each rules out the pools that need another, and leaves the rest."""
    if not pools:
        yield failed
        return
    needed = 0
    for pool in pools:
        if not pool:
            return
        needed |= pool
    at = next(at for at, label in enumerate(labels) if label & needed)
    named, later = labels[at] & needed, labels[at + 1 :]
    for value in (0, *_bits(named)):
        others = named & ~value
        yield from _cases([pool & ~value for pool in pools if not pool & others], later, failed | others)


def _trimmed(failed: int, pools: list[int]) -> _Way:
    sole = {hit for pool in pools if (hit := pool & failed).bit_count() == 1}
    for bit in _bits(failed - sum(sole)):
        if all(map((failed ^ bit).__and__, pools)):
            failed ^= bit
    return _bits(failed)


def _bits(mask: int) -> _Way:
    found = []
    while mask:
        found.append(mask & -mask)
        mask ^= found[-1]
    return tuple(found)
