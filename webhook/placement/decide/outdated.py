"""A pod that still carries what earlier rules added to it. Nothing can be taken off a pod's affinity."""

from dataclasses import replace

import msgspec

from webhook.model.affinity import PodAffinityTerm
from webhook.model.nodeset import ANYWHERE, describe, implies, is_inside, joined, meeting
from webhook.model.plan import Tier, nodes_of
from webhook.model.pod import PodSpec
from webhook.placement.decide import writes
from webhook.placement.decide.assess import assess
from webhook.placement.decide.assessment import Assessment, HasRoom, MayGrow
from webhook.placement.decide.caps import is_below_cap
from webhook.placement.decide.context import PodContext
from webhook.placement.decide.decision import Decision, Event, Removal
from webhook.placement.decide.select import select
from webhook.placement.state.waiting import Gated, Waiting, usage_changed
from webhook.podspec import edits
from webhook.podspec.notes import fingerprint
from webhook.podspec.ownership import without_additions
from webhook.podspec.terms import repeated
from webhook.rules.eligibility import eligible
from webhook.rules.errors import DeniedError

_REASON = "it cannot follow its rules, which have changed"


def without_a_tier(context: PodContext) -> Decision:
    """For a gated pod that today's rules deny."""
    plan, triggers = context.rule.plan, (usage_changed(context.rule.key),)
    try:
        if plan:
            eligible(without_additions(context.own_spec, context.rule.notes), plan)
    except DeniedError as error:
        return Decision(event=Event("NoTier", _denied(str(error))), triggers=triggers)
    if plan is None:
        return Decision(event=Event("NoTier", _denied(context.denial)), triggers=triggers)
    if context.record.is_replaceable:
        return Decision(Removal("delete", context.pod, _REASON), _replaced_event(context))
    message = (
        f"{plan.source} changed after this pod was created. What podplacer added to it under the earlier "
        f"rules cannot be taken off, and leaves it no tier now: it is confined to {_confinement(context)}. "
        "Recreate it, or undo the change."
    )
    return Decision(event=Event("NoTier", message), triggers=triggers)


def replace_outdated(context: PodContext) -> Decision | None:
    """For a pod that has no room, if one that its owner made today would have some."""
    record, waiting = context.record, context.record.waiting
    if not (record.is_replaceable and context.rule.notes.added) or waiting is None or waiting.reserved_tier:
        return None
    spec = None if context.why_unmodelled else _as_of_today(context)
    if spec is None or not _is_freer(context, spec):
        return None
    pod = msgspec.structs.replace(context.pod, spec=edits.gated(spec, True))
    as_gated = Waiting(Gated(context.now), waiting.arrival)
    fresh = replace(
        context,
        record=msgspec.structs.replace(record, observed=pod, waiting=as_gated),
        rule=msgspec.structs.replace(
            context.rule, notes=msgspec.structs.replace(context.rule.notes, own=None)
        ),
    )
    assessments = assess(fresh)
    choice = select(assessments)
    if not isinstance(choice, HasRoom | MayGrow):
        return None
    # The replacement may first have to wait in a tier, as this pod does, before it gets to what is new.
    if isinstance(choice, MayGrow) and not any(_is_new(context, spec, each) for each in assessments):
        return None
    removal = writes.removal(fresh, "delete", choice.tier, _REASON, choice.domains)
    return Decision(replace(removal, old=context.pod), _replaced_event(context))


def added_tiers(context: PodContext) -> list[Tier]:
    """The webhook writes a one-tier plan's selector at once, and for good. These tiers came after that."""
    only = context.rule.notes.only
    return [tier for tier in context.plan.tiers if only and tier.nodes and fingerprint(tier.nodes) != only]


def replace_outgrown(context: PodContext) -> Decision | None:
    """For a pod that can use none of the tiers that are below their cap, because they came after it."""
    record, added = context.record, added_tiers(context)
    if not added or not record.is_replaceable or (record.waiting and record.waiting.reserved_tier):
        return None
    below_cap = [tier for tier in context.plan.tiers if tier.nodes and is_below_cap(context, tier)]
    if not below_cap or any(tier not in added for tier in below_cap):
        return None
    message = f"{context.plan.source} has new tiers, so podplacer deleted this pod for one that can use them."
    removal = writes.removal(
        context, "delete", below_cap[0], "it cannot use the tiers that its policy has gained"
    )
    return Decision(removal, Event("Replaced", message, False))


def _as_of_today(context: PodContext) -> PodSpec | None:
    plan, own = context.plan, without_additions(context.own_spec, context.rule.notes)
    try:
        eligible(own, plan)
        spec = edits.with_rules(own, plan.rules)
        copies = sum(len(tier.nodes) for tier in plan.tiers)
        return edits.requiring(spec, repeated(spec.node_affinity.required, copies))
    except DeniedError:
        return None


def _is_freer(context: PodContext, spec: PodSpec) -> bool:
    """Whether the pod is kept from a node of its tiers, or near or apart from pods, and `spec` is not."""
    own = context.own_spec
    tiers, allowed = nodes_of(context.usable_if_made_today) or ANYWHERE, own.allowed_nodes
    wider = (term for term in set(spec.allowed_nodes).difference(allowed) if not implies(term, allowed))
    in_tiers = (joined(term, each) for term in wider for each in meeting(term, tiers))
    today = _neighbour_terms(spec)
    return not all(implies(term, allowed) for term in in_tiers) or any(
        term not in today for term in _neighbour_terms(own)
    )


def _neighbour_terms(spec: PodSpec) -> list[PodAffinityTerm]:
    sides = (spec.affinity.pod_affinity, spec.affinity.pod_anti_affinity) if spec.affinity else ()
    return [term for side in sides if side for term in side.required]


def _is_new(context: PodContext, spec: PodSpec, assessment: Assessment) -> bool:
    """Whether the replacement could use a node there, or ask for one, that this pod cannot."""
    tier = assessment.tier
    if isinstance(assessment, HasRoom):
        return assessment.node not in context.state.view.nodes.members(context.own_spec.allowed_nodes).names
    if not (isinstance(assessment, MayGrow) and tier.can_be_asked):
        return False
    could_ask = edits.narrowing(spec, tier.nodes, context.plan.rules)[0].allowed_nodes
    return not is_inside(could_ask, context.confined_to(tier).spec.allowed_nodes)


def _confinement(context: PodContext) -> str:
    return describe(context.own_spec.allowed_nodes[:4])


def _denied(denial: str) -> str:
    return f"Its rules changed, so recreate this pod if you can. Now {denial}."


def _replaced_event(context: PodContext) -> Event:
    message = (
        f"{context.plan.source} changed after this pod was created, so podplacer deleted it for one that "
        "follows the new rules."
    )
    return Event("Replaced", message, is_warning=False)
