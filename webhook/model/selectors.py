"""Label selectors and node selector terms, and what they match."""

import re
from collections.abc import Mapping

from webhook.model.base import Value

_INTEGER = re.compile(r"([+-]?)0*([0-9]{1,19})")


def as_integer(text: str) -> int | None:
    """Parses the text as Go parses a 64-bit integer, or returns None."""
    parts = _INTEGER.fullmatch(text)
    number = int("".join(parts.groups())) if parts else None
    return number if number is not None and -(2**63) <= number < 2**63 else None


class Requirement(Value, frozen=True, cache_hash=True):
    key: str
    operator: str
    values: tuple[str, ...] = ()

    def accepts(self, value: str | None) -> bool:
        """Whether a label with this value, or None for no label, meets the requirement."""
        match self.operator:
            case "In":
                return value in self.values
            case "NotIn":
                return value not in self.values
            case "Exists":
                return value is not None
            case "DoesNotExist":
                return value is None
        number, bound = as_integer(value or ""), self.bound
        if number is None or bound is None:
            return False
        return number > bound if self.operator == "Gt" else number < bound

    @property
    def bound(self) -> int | None:
        """The number of a well-formed `Gt` or `Lt`."""
        well_formed = self.operator in ("Gt", "Lt") and len(self.values) == 1
        return as_integer(self.values[0]) if well_formed else None

    def __str__(self) -> str:
        if self.operator == "In" and len(self.values) == 1:
            return f"{self.key}={self.values[0]}"
        return f"{self.key} {self.operator}" + (f" ({', '.join(self.values)})" if self.values else "")


class LabelSelector(Value, frozen=True):
    match_labels: dict[str, str] = {}
    match_expressions: tuple[Requirement, ...] = ()

    def matches(self, labels: Mapping[str, str]) -> bool:
        if not self.match_labels.items() <= labels.items():
            return False
        return not self.match_expressions or all(
            requirement.accepts(labels.get(requirement.key)) for requirement in self.match_expressions
        )

    @property
    def size(self) -> int:
        return len(self.match_labels) + len(self.match_expressions)


class Term(Value, frozen=True, cache_hash=True):
    """Requirements that must all hold. With none it matches every node, unlike an empty term in a pod."""

    match_expressions: tuple[Requirement, ...] = ()
    match_fields: tuple[Requirement, ...] = ()

    def matches(self, name: str, labels: Mapping[str, str]) -> bool:
        return all(
            requirement.accepts(labels.get(requirement.key)) for requirement in self.match_expressions
        ) and all(requirement.accepts(name) for requirement in self.match_fields)

    @property
    def is_empty(self) -> bool:
        return not (self.match_expressions or self.match_fields)

    def __str__(self) -> str:
        return " and ".join(map(str, self.match_expressions + self.match_fields)) or "any node"


def term_of(labels: Mapping[str, str]) -> Term:
    """A nodeSelector, as a term."""
    return Term(tuple(Requirement(key, "In", (value,)) for key, value in sorted(labels.items())))
