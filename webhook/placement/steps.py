"""What the controller should do, as values. The ledger already counts each Write and Removal as done."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from webhook.model.plan import Key
from webhook.model.pod import Pod
from webhook.placement.records import Group, Promise, Record


class Notice(NamedTuple):
    """An Event."""

    reason: str
    message: str
    is_warning: bool = True


@dataclass(frozen=True, slots=True)
class Write:
    record: Record
    old: Pod
    new: Pod
    action: Literal["release", "spill", "relabel"]
    notice: Notice | None = None  # once it has landed


@dataclass(frozen=True, slots=True)
class Removal:
    """A pod goes, so that its owner makes one that can use a better tier."""

    record: Record
    old: Pod
    group: Group
    promise: Promise
    action: Literal["delete", "evict"]
    notice: Notice


@dataclass(frozen=True, slots=True)
class Tell:
    record: Record
    notice: Notice


@dataclass(frozen=True, slots=True)
class ConfirmGone:
    """Ask the API server for the policy; where it has none, call `answers.policy_is_gone`."""

    group: Group
    policy: Key
    asked_at: float


@dataclass(frozen=True, slots=True)
class CheckClaims:
    """Where the pod has no unbound claim that binds immediately, call `answers.claims_are_ready`."""

    record: Record


Step = Write | Removal | Tell | ConfirmGone | CheckClaims
