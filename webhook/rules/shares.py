"""A tier's `min` and `max`, each a number or a percentage."""

import re
from collections.abc import Sequence

from webhook.model.errors import InvalidError, quote
from webhook.model.plan import Share, Tier
from webhook.rules import syntax

Written = int | float | str | None

_PERCENTAGE = re.compile(r"(0|[1-9][0-9]{0,8})%")
_FORMS = "write a whole number of pods, such as 3, or a whole percentage, such as 30%"


def parse_share(written: Written, path: str) -> Share | None:
    if written is None:
        return None
    if isinstance(written, str):
        return _percentage(written, path)
    if isinstance(written, float) and not written.is_integer():
        raise InvalidError(path, f"{written} is no whole number; {_FORMS}")
    syntax.check_range(int(written), 0, syntax.MAX_COUNT, path)
    return Share(int(written))


def check_bounds(minimum: Share | None, maximum: Share | None, path: str) -> None:
    """Rejects a `min` above the `max`. A number is not compared with a percentage: the `max` wins."""
    if minimum is None or maximum is None or minimum.amount <= maximum.amount:
        return
    if minimum.is_percent == maximum.is_percent or not maximum.amount:
        raise InvalidError(f"{path}.min", f"{minimum} is above the tier's max of {maximum}; lower it")


def check_together(tiers: Sequence[Tier]) -> None:
    total = 0
    for index, tier in enumerate(tiers):
        total += tier.minimum.amount if tier.minimum and tier.minimum.is_percent else 0
        if total > 100:
            raise InvalidError(
                f"spec.tiers[{index}].min", f"takes the minimums to {total}% together; keep them to 100%"
            )
        follows = any(
            earlier.name == tier.name and earlier.max_percent is not None for earlier in tiers[:index]
        )
        if follows and tier.cap is not None:
            raise InvalidError(
                f"spec.tiers[{index}].max",
                "a number cannot follow a percentage for the same pool; use a percentage, or no max",
            )
    if tiers and all(tier.max_percent is not None for tier in tiers):
        raise InvalidError(
            f"spec.tiers[{len(tiers) - 1}].max",
            "every tier has a percentage max, and those round down, so a pod could have no tier; remove one",
        )


def _percentage(text: str, path: str) -> Share:
    if text.isascii() and text.isdigit():
        raise InvalidError(
            path, f"{quote(text)} is text; remove the quotes for pods, or add % for a percentage"
        )
    if not (parts := _PERCENTAGE.fullmatch(text)):
        raise InvalidError(path, f"{quote(text)} is not valid; {_FORMS}")
    if int(parts[1]) > 100:
        raise InvalidError(path, f"{text} is out of range; use 0% to 100%")
    return Share(int(parts[1]), is_percent=True)
