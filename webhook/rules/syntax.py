"""Checks of what a policy copies onto pods and nodes: one bad key would get them all refused."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence

import msgspec

from webhook.model.errors import InvalidError, quote
from webhook.model.selectors import LabelSelector, Requirement, Term
from webhook.model.taints import Taint, Toleration

MAX_TIERS = 16
MAX_COUNT = 2**31 - 1

_NAME = re.compile(r"[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?")
_DOMAIN = re.compile(r"[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*")
_NAME_RULE = "at most 63 letters, digits, '-', '_' or '.', with a letter or digit at each end"
_SET_OPERATORS = ("In", "NotIn", "Exists", "DoesNotExist")
_EFFECTS = ("NoSchedule", "PreferNoSchedule", "NoExecute")


def check_choice(value: str, valid: Collection[str], path: str) -> None:
    if value not in valid:
        raise InvalidError(path, f"{quote(value)} is not valid; use one of {', '.join(valid)}")


def check_range(value: int | None, low: int, high: int, path: str) -> None:
    if value is not None and not low <= value <= high:
        raise InvalidError(path, f"{value} is out of range; use {low} to {high}")


def check_length(items: Sequence[object], limit: int, path: str) -> None:
    if len(items) > limit:
        raise InvalidError(path, f"has {len(items)} entries; keep at most {limit}")


def check_name(name: str, path: str) -> None:
    if len(name) > 253 or not _DOMAIN.fullmatch(name):
        raise InvalidError(path, f"{quote(name)} is not a name; use lower-case letters, digits, '-' and '.'")


def check_key(key: str, path: str) -> None:
    prefix, slash, name = key.rpartition("/")
    if not _NAME.fullmatch(name) or (slash and (len(prefix) > 253 or not _DOMAIN.fullmatch(prefix))):
        raise InvalidError(
            path, f"{quote(key)} is not a valid key; use an optional domain and '/', then {_NAME_RULE}"
        )


def check_value(value: str, path: str) -> None:
    if value and not _NAME.fullmatch(value):
        raise InvalidError(path, f"{quote(value)} is not a valid value; use {_NAME_RULE}")


def check_labels(labels: Mapping[str, str], path: str) -> None:
    for key, value in labels.items():
        check_key(key, path)
        check_value(value, f"{path}[{key}]")


def check_selector(selector: LabelSelector | None, path: str) -> None:
    if selector is not None:
        check_labels(selector.match_labels, f"{path}.matchLabels")
        check_requirements(selector.match_expressions, f"{path}.matchExpressions")


def check_requirements(
    requirements: Sequence[Requirement], path: str, operators: Collection[str] = _SET_OPERATORS
) -> None:
    for index, requirement in enumerate(requirements):
        here = f"{path}[{index}]"
        check_key(requirement.key, f"{here}.key")
        check_choice(requirement.operator, operators, f"{here}.operator")
        if requirement.operator in ("Gt", "Lt") and requirement.bound is None:
            raise InvalidError(
                f"{here}.values", f"{requirement.operator} takes exactly one integer, in quotes"
            )
        if bool(requirement.values) == (requirement.operator in ("Exists", "DoesNotExist")):
            advice = "takes no values; remove them" if requirement.values else "needs at least one value"
            raise InvalidError(f"{here}.values", f"{requirement.operator} {advice}")
        for value in requirement.values:
            check_value(value, f"{here}.values")


def check_term(term: Term, path: str) -> None:
    if term.is_empty:
        raise InvalidError(path, "an empty term matches no node; add an expression or remove it")
    check_requirements(term.match_expressions, f"{path}.matchExpressions", (*_SET_OPERATORS, "Gt", "Lt"))
    for index, requirement in enumerate(term.match_fields):
        here = f"{path}.matchFields[{index}]"
        if (
            requirement.key != "metadata.name"
            or requirement.operator not in ("In", "NotIn")
            or len(requirement.values) != 1
        ):
            raise InvalidError(here, "use the key metadata.name, In or NotIn, and exactly one value")
        check_name(requirement.values[0], f"{here}.values")


def check_taint(taint: Taint, path: str) -> None:
    check_key(taint.key, f"{path}.key")
    check_value(taint.value, f"{path}.value")
    check_choice(taint.effect, _EFFECTS, f"{path}.effect")


def check_tolerations(tolerations: Sequence[Toleration], path: str) -> None:
    for index, toleration in enumerate(tolerations):
        here = f"{path}[{index}]"
        check_choice(toleration.operator or "Equal", ("Equal", "Exists"), f"{here}.operator")
        check_value(toleration.value, f"{here}.value")
        if toleration.key or toleration.operator != "Exists":
            check_key(toleration.key, f"{here}.key")
        if toleration.operator == "Exists" and toleration.value:
            raise InvalidError(f"{here}.value", "Exists takes no value; remove it, or use Equal")
        if toleration.effect:
            check_choice(toleration.effect, _EFFECTS, f"{here}.effect")
        if toleration.toleration_seconds is not None and toleration.effect != "NoExecute":
            raise InvalidError(f"{here}.effect", "tolerationSeconds needs the effect NoExecute")


def unknown_fields(written: object, parsed: object, path: str) -> Iterator[str]:
    """The paths of what was written, and has no place in the parsed value."""
    if isinstance(written, dict) and isinstance(parsed, msgspec.Struct):
        known = dict(zip(parsed.__struct_encode_fields__, parsed.__struct_fields__, strict=True))
        for name, value in written.items():
            if name in known:
                yield from unknown_fields(value, getattr(parsed, known[name]), f"{path}.{name}")
            else:
                yield f"{path}.{name}"
    elif isinstance(written, list) and isinstance(parsed, tuple):
        for index, (value, item) in enumerate(zip(written, parsed, strict=True)):
            yield from unknown_fields(value, item, f"{path}[{index}]")


def refuse_unknown_fields(written: object, parsed: object, path: str) -> None:
    for unknown in unknown_fields(written, parsed, path):
        raise InvalidError(unknown, "there is no such field; check its spelling and indentation")


def ignored_fields(written: object, parsed: object) -> tuple[str, ...]:
    """Warnings for a vendor's spec, which may have fields that we do not honour."""
    return tuple(
        f"{path} is not honoured by podplacer, and has no effect"
        for path in unknown_fields(written, parsed, "spec")
    )
