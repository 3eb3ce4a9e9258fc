"""Taints and tolerations."""

from collections.abc import Iterable

from webhook.model.base import Value
from webhook.model.selectors import as_integer


class Taint(Value, frozen=True):
    key: str
    value: str = ""
    effect: str = ""

    @property
    def is_hard(self) -> bool:
        return self.effect in ("NoSchedule", "NoExecute")

    @property
    def slot(self) -> str:
        """The taint's key and effect. A node holds one taint for each such pair."""
        return f"{self.key}:{self.effect}"

    def __str__(self) -> str:
        return f"{self.key}={self.value}:{self.effect}" if self.value else self.slot


class Toleration(Value, frozen=True):
    key: str = ""
    operator: str = ""
    value: str = ""
    effect: str = ""
    toleration_seconds: int | None = None

    def tolerates(self, taint: Taint) -> bool:
        if self.effect not in ("", taint.effect) or self.key not in ("", taint.key):
            return False
        if self.operator in ("Lt", "Gt"):
            theirs, ours = as_integer(taint.value), as_integer(self.value)
            if theirs is None or ours is None:
                return False
            return theirs < ours if self.operator == "Lt" else theirs > ours
        return self.operator == "Exists" or (self.operator in ("", "Equal") and self.value == taint.value)

    def covers(self, other: "Toleration") -> bool:
        """Whether this toleration tolerates every taint that the other does."""
        if self.effect not in ("", other.effect) or self.key not in ("", other.key):
            return False
        same = (self.operator or "Equal", self.value) == (other.operator or "Equal", other.value)
        return same or self.operator == "Exists"


def tolerated(taint: Taint, tolerations: Iterable[Toleration]) -> bool:
    return any(toleration.tolerates(taint) for toleration in tolerations)


def toleration_of(taint: Taint) -> Toleration:
    return Toleration(taint.key, "Equal", taint.value, taint.effect)
