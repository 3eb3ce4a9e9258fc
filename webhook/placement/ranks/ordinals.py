"""A StatefulSet's ordinals need not start at 0, and its shares go by them."""

from webhook.placement.decision import Decision, LookUpOwner
from webhook.placement.facts import PodFacts
from webhook.placement.timing import READ_OWNER_AGAIN_AFTER


def look_up_owner(facts: PodFacts) -> Decision | None:
    if facts.share and facts.share.needs_its_owner_read:
        lookup = LookUpOwner(facts.record.owner, facts.pod.metadata)
        return Decision(lookup, requeue_at=facts.now + READ_OWNER_AGAIN_AFTER)
    return None
