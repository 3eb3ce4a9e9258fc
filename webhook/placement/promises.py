"""Room and a slot for a removed pod's replacement, so that one free place never costs two pods."""

from msgspec.structs import replace

from webhook.model.plan import Tier
from webhook.model.pod import Pod
from webhook.placement.records import Group, Promise, Slot, adjust
from webhook.placement.room import Room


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


def end_promise(group: Group, room: Room, promise: Promise) -> None:
    room.withdraw(promise.uid)
    adjust(group.used, promise.slot, -1)


def drop_promises(group: Group, room: Room, owner: str, promises: list[Promise]) -> None:
    """Ends those of them that no new pod has taken over."""
    held = group.owners[owner].promises if owner in group.owners else []
    for promise in [each for each in held if each in promises]:
        held.remove(promise)
        end_promise(group, room, promise)
    if not held:
        group.promised.discard(owner)
