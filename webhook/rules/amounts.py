"""Limits by resource, as a user writes them: `{cpu: 400, memory: 800Gi}`."""

from webhook.model.errors import InvalidError, quote
from webhook.model.plan import Amounts
from webhook.model.pod import Quantities
from webhook.model.quantity import thousandths
from webhook.rules import syntax

MAX_RESOURCES = 16
_BUILT_IN = ("cpu", "memory", "ephemeral-storage", "pods")


def parse_amounts(written: Quantities, path: str) -> Amounts:
    syntax.check_length(list(written), MAX_RESOURCES, path)
    return {name: parse_amount(name, quantity, path) for name, quantity in written.items()}


def parse_amount(name: str, quantity: str | float, path: str) -> int:
    """Parses one limit, into thousandths for CPU and into whole units for all else."""
    _check_name(name, path)
    amount = thousandths(quantity)
    if amount is None:
        raise InvalidError(
            f"{path}[{name}]",
            f"{quote(str(quantity))} is not a quantity; write a number of 0 or more, like 2, 500m or 4Gi",
        )
    if name != "cpu" and amount % 1000:
        advice = "write M or Mi for megabytes" if name == "memory" else "write a whole number"
        raise InvalidError(f"{path}[{name}]", f"{quote(str(quantity))} is a fraction of one; {advice}")
    return amount if name == "cpu" else amount // 1000


def _check_name(name: str, path: str) -> None:
    if name.startswith(("requests.", "limits.")):
        plain = quote(name.partition(".")[2])
        raise InvalidError(path, f"{quote(name)} is no resource; only requests count, so write {plain}")
    if name == "count/pods":  # it would pass for an extended resource, which no pod requests
        raise InvalidError(path, f'{quote(name)} is no resource; write "pods"')
    is_huge_page = name.startswith("hugepages-") and thousandths(name.removeprefix("hugepages-"))
    if not (name in _BUILT_IN or is_huge_page or "/" in name):
        raise InvalidError(
            path,
            f"{quote(name)} is no resource; use {', '.join(_BUILT_IN)}, hugepages-SIZE, or an extended one "
            "such as nvidia.com/gpu",
        )
    syntax.check_key(name, path)
