"""Compares one term, or one node, with many terms at once. An answer has a bit for each of them."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache

from webhook.model.allowed import Allowed, Subject, by_subject
from webhook.model.selectors import Term


class TermIndex:
    def __init__(self, terms: Sequence[Term]) -> None:
        self._all = (1 << len(terms)) - 1
        self._satisfiable = self._all
        found: defaultdict[Subject, dict[Allowed, int]] = defaultdict(dict)
        for position, term in enumerate(terms):
            bit = 1 << position
            for subject, allowed in by_subject(term).items():
                column = found[subject]
                column[allowed] = column.get(allowed, 0) | bit
        self._columns = {subject: _Column(column, self._all) for subject, column in found.items()}
        for built in self._columns.values():
            self._satisfiable &= ~built.impossible

    def meeting(self, term: Term) -> int:
        """The bits of the indexed terms that could share a node with `term`."""
        found = self._satisfiable
        for subject, allowed in by_subject(term).items():
            if allowed.is_empty:
                return 0
            if found and (column := self._columns.get(subject)):
                found &= column.meeting(allowed)
        return found

    def holding(self, term: Term) -> int:
        """The bits of the indexed terms that match every node of `term`."""
        found, own = self._all, by_subject(term)
        for subject, column in self._columns.items():
            if found & column.constrained:
                found &= column.holding(own[subject]) if subject in own else column.free
        return found

    def matching(self, name: str, labels: Mapping[str, str]) -> int:
        found = self._all
        for subject, column in self._columns.items():
            if found & column.constrained:
                found &= column.accepting(labels.get(subject) if isinstance(subject, str) else name)
        return found


@lru_cache(maxsize=512)
def indexed(terms: tuple[Term, ...]) -> TermIndex:
    return TermIndex(terms)


def positions(bits: int) -> Iterator[int]:
    while bits:
        lowest = bits & -bits
        yield lowest.bit_length() - 1
        bits ^= lowest


class _Column:
    """What the terms ask of one label."""

    def __init__(self, terms: dict[Allowed, int], everyone: int) -> None:
        self.constrained = self.impossible = self._open = 0
        self._naming: dict[str | None, int] = {}  # to allow the value, or to ban it
        self._lists: list[tuple[Allowed, int]] = []
        self._bans: list[tuple[Allowed, int]] = []
        self._ranges: list[tuple[Allowed, int]] = []
        for allowed, bits in terms.items():
            self.constrained |= bits
            if allowed.between:
                self._ranges.append((allowed, bits))
                continue
            for value in allowed.values:
                self._naming[value] = self._naming.get(value, 0) | bits
            (self._bans if allowed.is_open else self._lists).append((allowed, bits))
            self._open |= bits if allowed.is_open else 0
            self.impossible |= bits if allowed.is_empty else 0
        self.free = everyone & ~self.constrained

    def accepting(self, value: str | None) -> int:
        found = self.free | (self._open ^ self._naming.get(value, 0))
        for allowed, bits in self._ranges:
            if allowed.accepts(value):
                found |= bits
        return found

    def meeting(self, own: Allowed) -> int:
        if not own.is_open:
            found = self.free
            for value in own.values:
                found |= self.accepting(value)
            return found
        # No term is in two of these entries, so a sum is a union.
        if own.between:
            listed = sum(bits for allowed, bits in self._lists if any(map(own.accepts, allowed.values)))
        else:
            listed = sum(bits for allowed, bits in self._lists if not allowed.values <= own.values)
        in_range = sum(bits for allowed, bits in self._ranges if not allowed.both(own).is_empty)
        return self.free | self._open | listed | in_range

    def holding(self, own: Allowed) -> int:
        if not own.is_open:
            found = self.free | self.constrained
            for value in own.values:
                found &= self.accepting(value)
            return found
        if own.between:
            low, high = own.between
            wider = [
                allowed
                for allowed in self._ranges
                if (ends := allowed[0].between) and ends[0] <= low < high <= ends[1]
            ]
            candidates = self._bans + wider
            return self.free | sum(
                [bits for allowed, bits in candidates if not allowed.values or own.is_within(allowed)]
            )
        banned = own.values
        return self.free | sum([bits for allowed, bits in self._bans if allowed.values <= banned])
