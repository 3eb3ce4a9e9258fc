"""A diff of two manifests, as YAML: what changed, under the keys that lead to it."""

from collections.abc import Iterator
from typing import Any

from webhook.cli.output import say
from webhook.files.writer import to_yaml
from webhook.model.decode import Json

_COLORS = {"+": "green", "-": "red"}


def print_diff(before: Json, after: Json) -> None:
    for line in _diff(before, after, ""):
        say(f"  {line}", color=_COLORS.get(line[0]))


def _diff(before: Json, after: Json, indent: str) -> Iterator[str]:
    """The lines of the diff, each of which begins with +, - or a space."""
    for key in before | after:
        old, new = before.get(key), after.get(key)
        if old == new:
            continue
        if old and isinstance(old, dict) and isinstance(new, dict):
            yield f"  {indent}{key}:"
            yield from _diff(old, new, indent + "  ")
        elif old and isinstance(old, list) and isinstance(new, list) and new[: len(old)] == old:
            yield f"  {indent}{key}:"
            yield from _prefixed("+", indent, new[len(old) :])
        else:
            yield from _prefixed("-", indent, {key: old}) if old else ()
            yield from _prefixed("+", indent, {key: new}) if key in after else ()


def _prefixed(sign: str, indent: str, value: Any) -> Iterator[str]:
    return (f"{sign} {indent}{line}" for line in to_yaml(value, compact=True).splitlines())
