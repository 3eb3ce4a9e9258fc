"""Room and a slot for a removed pod's replacement, so that one free place never costs two pods."""

from msgspec.structs import replace

from webhook.model.plan import Tier
from webhook.model.pod import Pod
from webhook.placement.records import NEVER, Group, Promise, Slot, adjust
from webhook.placement.room import Room

# A replacement that comes late must still skip the wait, or it would be pinned and deleted in its turn.
_REMEMBERED = 3600.0


def make_promise(
    group: Group, room: Room, owner: str, pod: Pod, tier: Tier, slot: Slot, expires: float
) -> Promise:
    """`pod` is the one to be removed, as it would be in `tier`."""
    promise = Promise(f"after-{pod.metadata.uid}", slot, tier.name, expires)
    room.expect(replace(pod, metadata=replace(pod.metadata, uid=promise.uid)))
    adjust(group.used, slot, 1)
    group.owners[owner].promises.append(promise)
    group.promised.add(owner)
    return promise


def give_up_place(group: Group, room: Room, promise: Promise) -> None:
    if promise.holds_place:
        promise.holds_place = False
        room.withdraw(promise.uid)
        adjust(group.used, promise.slot, -1)


def drop_promise(group: Group, room: Room, owner: str, promise: Promise) -> None:
    """Unless a new pod has taken it over."""
    held = group.owners[owner].promises if owner in group.promised else []
    if promise in held:
        held.remove(promise)
        give_up_place(group, room, promise)
    if not held:
        group.promised.discard(owner)


def expire_promises(group: Group, room: Room, owner: str, now: float) -> float:
    """Returns when to call again."""
    promises = group.owners[owner].promises
    for promise in [each for each in promises if each.expires <= now]:
        if promise.holds_place:
            give_up_place(group, room, promise)
            promise.expires = now + _REMEMBERED
        else:
            drop_promise(group, room, owner, promise)
    return min((each.expires for each in promises), default=NEVER)
