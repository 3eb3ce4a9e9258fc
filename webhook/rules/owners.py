"""The chain of a pod's owners."""

from typing import NamedTuple

from webhook.model.base import ObjectMeta, OwnerReference
from webhook.model.view import View

# Owner references are written by users, and can form a cycle.
MAX_OWNERS = 8


class Chain(NamedTuple):
    owners: tuple[ObjectMeta, ...]  # the nearest first
    missing: OwnerReference | None  # where the chain ended early


def owners_of(metadata: ObjectMeta, namespace: str, view: View) -> Chain:
    owners: list[ObjectMeta] = []
    while len(owners) < MAX_OWNERS and (reference := metadata.controller) is not None:
        owner = view.owner(namespace, reference, metadata)
        if owner is None:
            return Chain(tuple(owners), reference)
        owners.append(metadata := owner)
    return Chain(tuple(owners), None)
