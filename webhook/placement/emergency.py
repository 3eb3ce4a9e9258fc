"""The lever for the person on call: every tier opens, and caps are ignored."""

from webhook.model import names
from webhook.model.pod import Pod
from webhook.model.settings import Settings
from webhook.model.view import View
from webhook.placement import spec as edit
from webhook.placement.doors import affinity_allows
from webhook.placement.gate import open_to
from webhook.placement.governance import govern, own_spec
from webhook.placement.notes import marked, unmarked
from webhook.rules.eligibility import eligible
from webhook.rules.errors import DeniedError


def open_every_tier(pod: Pod, view: View, settings: Settings) -> Pod | None:
    """The pod, no longer waiting for us; None if it never was. It still keeps to its plan's tiers."""
    is_ours = pod.is_gated or names.PLACED_BY in pod.metadata.annotations
    if pod.spec.node_name or pod.is_terminating or pod.is_finished or not is_ours:
        return None
    rule = govern(pod, view, settings)
    try:
        tiers = eligible(own_spec(pod.spec, rule.notes), rule.plan).tiers if rule and rule.plan else ()
    except DeniedError:
        tiers = ()
    if rule is None or rule.plan is None or not tiers:
        return Pod(pod.metadata, edit.gated(pod.spec, False), pod.status) if pod.is_gated else None
    if pod.is_gated:
        spec, _ = open_to(pod.spec, rule.plan, tiers, tiers)
    else:
        spec = edit.opening(pod.spec, (tier for tier in tiers if affinity_allows(pod.spec, tier)))
    if spec == pod.spec:
        return None
    only = tiers[0] if len(tiers) == 1 else None
    return Pod(
        marked(unmarked(pod.metadata, rule.plan), rule.plan.source, rule.notes, only), spec, pod.status
    )
