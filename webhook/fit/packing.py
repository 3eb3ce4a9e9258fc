"""Whether some pods all fit, whatever order the scheduler takes them in and whichever nodes it picks."""

from collections import Counter
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from webhook.fit.node_info import NodeInfo
from webhook.fit.shapes import Needs
from webhook.fit.snapshot import Snapshot
from webhook.model.base import ObjectMeta
from webhook.model.names import HOSTNAME
from webhook.model.storage import only_host

_FIRST_LOOK = 8  # nodes


def fit_in_any_order(snapshot: Snapshot, kinds: Sequence[tuple[Needs, ObjectMeta]], pods: int) -> bool:
    """Whether the pods all fit however they are packed. `pods` is their number over all `kinds`.

    Were each pod as large as the largest, a bind would use up at most one place. So that many places do.
    """
    if any(_can_close_other_nodes(needs) for needs, _ in kinds):
        return False
    one_each = any(needs.footprint.apart for needs, _ in kinds)
    largest: dict[str, int] = {}
    most_attached: Counter[str] = Counter()
    for needs, _ in kinds:
        for name, amount in needs.footprint.requests:
            largest[name] = max(amount, largest.get(name, 0))
        most_attached |= needs.volumes.attached_by_driver
    grown = {_grown(needs, largest): metadata for needs, metadata in kinds}
    return all(_has_places(snapshot, *kind, pods, one_each, most_attached) for kind in grown.items())


def _can_close_other_nodes(needs: Needs) -> bool:
    return bool(needs.spread) or any(term.topology_key != HOSTNAME for term in needs.footprint.apart)


def _grown(needs: Needs, largest: Mapping[str, int]) -> Needs:
    requests = tuple((name, largest[name]) for name, _ in needs.footprint.requests)
    return replace(needs, footprint=replace(needs.footprint, requests=requests))


def _has_places(
    snapshot: Snapshot,
    needs: Needs,
    metadata: ObjectMeta,
    wanted: int,
    one_each: bool,
    most_attached: Mapping[str, int],
) -> bool:
    def places_on(host: NodeInfo) -> float:
        by_limits = snapshot.volumes.places_on(host, needs.volumes, most_attached)
        return min(by_limits, _places_on(snapshot, host, needs, one_each))

    return any(
        sum(map(places_on, snapshot.accepting(needs, metadata, limit))) >= wanted
        for limit in sorted({min(wanted, _FIRST_LOOK), wanted})
    )


def _places_on(snapshot: Snapshot, host: NodeInfo, needs: Needs, one_each: bool) -> int:
    footprint = needs.footprint
    if volumes := snapshot.volumes.free_ones_needed(needs.volumes, host):
        return all(map(only_host, volumes))  # a pod on another node could take any other
    if one_each or footprint.ports:
        return 1
    free = (
        (host.allocatable[name] - host.requested.get(name, 0), amount) for name, amount in footprint.requests
    )
    return min(left // amount for left, amount in free)
