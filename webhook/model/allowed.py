"""What a term allows of each label, in a form that set operations can compare."""

from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

from webhook.model.selectors import Requirement, Term, as_integer

Subject = str | tuple[str]  # a label's key, or a field's in a tuple


class Allowed(NamedTuple):
    """The values that one label may have. None stands for its absence."""

    values: frozenset[str | None]
    is_open: bool = False  # all but `values`
    between: tuple[int, int] | None = None  # and of those, only the numbers strictly between these

    @property
    def is_empty(self) -> bool:
        return not (self.is_open or self.values)

    def accepts(self, value: str | None) -> bool:
        if self.between is None:
            return (value in self.values) != self.is_open
        number = as_integer(value or "")
        return number is not None and self.between[0] < number < self.between[1] and value not in self.values

    def both(self, other: "Allowed") -> "Allowed":
        if not self.is_open:
            return Allowed(frozenset(filter(other.accepts, self.values)))
        if not other.is_open:
            return other.both(self)
        ours, theirs = self.between, other.between
        between = (max(ours[0], theirs[0]), min(ours[1], theirs[1])) if ours and theirs else ours or theirs
        return _open(self.values | other.values, between)

    def is_within(self, other: "Allowed") -> bool:
        if not self.is_open:
            return all(map(other.accepts, self.values))
        ours, theirs = self.between, other.between
        is_in_range = theirs is None or (ours is not None and theirs[0] <= ours[0] and ours[1] <= theirs[1])
        return other.is_open and is_in_range and not any(map(self.accepts, other.values))


NOTHING = Allowed(frozenset())
_ABSENT: frozenset[str | None] = frozenset({None})


@lru_cache(maxsize=4096)
def allowed_by(requirement: Requirement) -> Allowed:
    operator = requirement.operator
    if operator in ("In", "NotIn"):
        return Allowed(frozenset(requirement.values), operator == "NotIn")
    if operator in ("Exists", "DoesNotExist"):
        return Allowed(_ABSENT, operator == "Exists")
    if (bound := requirement.bound) is None:
        return NOTHING
    return _open(frozenset(), (bound, 2**63) if operator == "Gt" else (-(2**63) - 1, bound))


@lru_cache(maxsize=4096)
def by_subject(term: Term) -> Mapping[Subject, Allowed]:
    grouped: dict[Subject, list[Requirement]] = {}
    for requirement in term.match_expressions:
        grouped.setdefault(requirement.key, []).append(requirement)
    for requirement in term.match_fields:
        grouped.setdefault((requirement.key,), []).append(requirement)
    return {
        subject: allowed_by(group[0]) if len(group) == 1 else _allowed_by_all(group)
        for subject, group in grouped.items()
    }


def _allowed_by_all(requirements: list[Requirement]) -> Allowed:
    # Taken one by one, a long run of NotIn would copy its values at each step.
    banned = frozenset(
        [
            value
            for requirement in requirements
            if requirement.operator == "NotIn"
            for value in requirement.values
        ]
    )
    allowed = Allowed(frozenset(), True)
    for requirement in requirements:
        if requirement.operator != "NotIn":
            allowed = allowed.both(allowed_by(requirement))
    return allowed.both(Allowed(banned, True))


def _open(banned: frozenset[str | None], between: tuple[int, int] | None) -> Allowed:
    """Allows all but `banned`, in the range. Bans never empty a range: 01 and 1 are both in it."""
    return NOTHING if between and between[1] - between[0] < 2 else Allowed(banned, True, between)
