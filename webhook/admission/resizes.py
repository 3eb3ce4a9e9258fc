"""Denies a resize in place that would take a pod past a limit which the controller has checked already."""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from webhook.admission.users import WAY_OUT
from webhook.fit.resources import requests
from webhook.model.pod import Pod
from webhook.model.settings import Settings
from webhook.model.view import View
from webhook.placement.resolve import resolve_existing
from webhook.placement.state.slots import slots_of, tier_of_node


def cap_denials(old: Pod, new: Pod, view: View, settings: Settings) -> Iterator[str]:
    rule = resolve_existing(old, view, settings) if settings.ordering == "strict" else None
    if rule is None or rule.counted is None:
        return
    # A pool that is listed twice has one count, which the last of its tiers bounds.
    last_tiers = {tier.nodes: tier for tier in rule.counted.tiers}
    for slot in slots_of(old, rule, tier_of_node(old, rule.counted, view.nodes), None, view.nodes):
        tier = last_tiers[slot.nodes]
        yield from raised_requests(old, new, tier.max_resources, str(rule.key), f"the tier {tier.name}")


def raised_requests(old: Pod, new: Pod, limited: Iterable[str], limit: str, place: str) -> Iterator[str]:
    """A denial for each of the `limited` resources of which the pod would request more."""
    # The node's verdict that a resize is infeasible hides the spec's requests, and is not about these.
    unjudged = replace(new, status=replace(new.status, conditions=()))
    before, after = requests(old), requests(unjudged)
    for name in limited:
        if after.get(name, 0) > before.get(name, 0):
            yield (
                f"{limit} counts this pod's {name} in {place}, so its request cannot be raised in place; "
                f"recreate the pod, {WAY_OUT}"
            )
