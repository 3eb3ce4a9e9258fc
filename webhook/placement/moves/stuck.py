"""A released pod that has no room, and whose affinity keeps it from a tier where it should go."""

from webhook.model.plan import Tier
from webhook.placement.decision import Decision, Event
from webhook.placement.facts import PodFacts
from webhook.placement.moves.move import move_to
from webhook.placement.state.reader import State
from webhook.placement.state.records import ANY_DOMAIN, Domains, of_workload
from webhook.placement.state.triggers import failures_forgotten
from webhook.placement.state.waiting import Unschedulable
from webhook.placement.timing import Cause


def replace_stuck(
    facts: PodFacts, tier: Tier, reason: str, state: State, domains: Domains = ANY_DOMAIN
) -> Decision:
    """An equivalent pod's verdict is enough for a spill, but a deletion needs the pod's own."""
    record, refused = facts.record, facts.wait_state
    if not isinstance(refused, Unschedulable) or refused.fits_since is not None:
        return Decision()
    to = "others" if tier in facts.open_tiers else f"tier {tier.name}"
    stuck = f"This pod is pinned to tiers where it does not fit, and cannot be widened to {to}."
    if not record.is_replaceable:
        return Decision(event=Event("StuckInTier", f"{stuck} Recreate it, or add nodes."))
    # A replacement that was sent to a tier with a wait was not expected to find room there.
    was_reserved = record.waiting is not None and record.waiting.reserved_tier is not None
    is_stuck_again = was_reserved and not any(open_tier.wait for open_tier in facts.open_tiers)
    wrong_fit = of_workload(facts.pod.metadata, Cause.WRONG_FIT)
    if is_stuck_again and facts.now < (until := state.backoffs.of(wrong_fit).until):
        return Decision(requeue_at=until, triggers=(failures_forgotten(wrong_fit),))
    event = Event("Replaced", f"{stuck} podplacer deleted it, so that its replacement can go there.", False)
    was_wrong = is_stuck_again or refused.model_was_wrong
    return Decision(move_to(facts, tier, reason, domains), event, backs_off=wrong_fit if was_wrong else None)
