"""A pool's labels and taints on its nodes. Each is put there once, so that an admin's removal stands."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Literal, NamedTuple

import msgspec
from msgspec.structs import replace

from webhook.model import names
from webhook.model.base import Value
from webhook.model.node import Node
from webhook.model.pools import HYBRID, Pool, Pools, Upkeep
from webhook.model.taints import Taint

# Labels and taints alike, as `label:KEY` or `taint:KEY:EFFECT`, with their values.
Entries = dict[str, str]


class _Record(Value, frozen=True):
    seen: Entries = {}  # what the node has had of the pool
    ours: tuple[str, ...] = ()  # of those, what we put there
    joined: float | None = None  # the pool's creation time, if the node joined it at admission


class _NodeNotes(Value, frozen=True):
    """A stored format: add fields with defaults, and never rename one."""

    v: Literal[1]
    pools: dict[str, _Record] = {}


class Conflict(NamedTuple):
    entry: str
    values: dict[str, str]  # by pool

    def __str__(self) -> str:
        sides = " and ".join(f"pool {pool} to {value!r}" for pool, value in self.values.items())
        return f"the {self.entry.replace(':', ' ', 1)} is set by {sides}; remove it from one of them"


class KeptUp(NamedTuple):
    node: Node
    conflicts: list[Conflict]


def entries(labels: Mapping[str, str], taints: Iterable[Taint]) -> Entries:
    return {f"label:{key}": value for key, value in labels.items()} | {
        f"taint:{taint.slot}": taint.value for taint in taints
    }


def protected(node: Node, pool: Pool) -> Entries:
    """What the node has, and the guard keeps there for this pool."""
    if pool.upkeep is None or not pool.upkeep.protect:
        return {}
    have = entries(node.metadata.labels, node.spec.taints)
    wanted = entries(pool.upkeep.labels, pool.upkeep.taints)
    any_value = {f"label:{key}" for key in pool.upkeep.also_protect}
    return {entry: value for entry, value in have.items() if wanted.get(entry) == value or entry in any_value}


def kept_up(node: Node, pools: Pools, *, joining: bool = False) -> KeptUp:
    members = {pool.name: pool.upkeep for pool in pools.of(node) if pool.upkeep}
    stored = {} if joining else _read(node)
    records = {
        name: stored.get(name, _Record(joined=members[name].since if joining else None)) for name in members
    }
    wanted = {
        name: entries(upkeep.labels, upkeep.taints)
        for name, upkeep in members.items()
        if _applies(upkeep, node, records[name])
    }
    claims: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for name, pool_entries in wanted.items():
        for entry, value in pool_entries.items():
            claims[entry][name] = value
    have = entries(node.metadata.labels, node.spec.taints)
    for name, pool_entries in wanted.items():
        records[name] = _drop(have, records[name], pool_entries, claims)
    for name, pool_entries in wanted.items():
        records[name] = _offer(have, records[name], pool_entries, claims)
    conflicts = [Conflict(entry, values) for entry, values in claims.items() if len(set(values.values())) > 1]
    return KeptUp(_annotated(_with_entries(node, have), records, pools), conflicts)


def _read(node: Node) -> dict[str, _Record]:
    try:
        return msgspec.json.decode(node.metadata.annotations.get(names.NODE_NOTES, ""), type=_NodeNotes).pools
    except (msgspec.DecodeError, RecursionError, UnicodeError):
        return {}


def _applies(upkeep: Upkeep, node: Node, record: _Record) -> bool:
    # Timestamps have whole seconds, so only the record tells of a node that joined in the pool's first one.
    return upkeep.since is None or record.joined == upkeep.since or node.metadata.created > upkeep.since


def _drop(have: Entries, record: _Record, wanted: Entries, claims: Mapping[str, dict[str, str]]) -> _Record:
    for entry, value in record.seen.items():
        unclaimed = entry not in wanted and value not in claims.get(entry, {}).values()
        if unclaimed and entry in record.ours and have.get(entry) == value:
            del have[entry]
    seen = {entry: value for entry, value in record.seen.items() if entry in wanted}
    return replace(record, seen=seen, ours=tuple(entry for entry in record.ours if entry in wanted))


def _offer(have: Entries, record: _Record, wanted: Entries, claims: Mapping[str, dict[str, str]]) -> _Record:
    seen, ours = dict(record.seen), set(record.ours)
    for entry, value in wanted.items():
        if seen.get(entry) == value:
            continue
        if have.get(entry) not in claims[entry].values():
            have[entry] = value
            ours.add(entry)
        # Where another pool's value is there, it stays: two pools never fight.
        if have[entry] == value:
            seen[entry] = value
    return replace(record, seen=seen, ours=tuple(sorted(ours)))


def _with_entries(node: Node, have: Entries) -> Node:
    labels, taints = {}, []
    for entry, value in have.items():
        kind, _, name = entry.partition(":")
        if kind == "label":
            labels[name] = value
        else:
            key, _, effect = name.rpartition(":")
            taints.append(Taint(key, value, effect))
    spec = replace(node.spec, taints=tuple(taints))
    return replace(node, metadata=replace(node.metadata, labels=labels), spec=spec)


def _annotated(node: Node, records: Mapping[str, _Record], pools: Pools) -> Node:
    annotations = dict(node.metadata.annotations)
    kept = {name: record for name, record in records.items() if record.seen}
    # The webhook's matchConditions read this list. They know the built-in pool's keys already.
    guarded = {entry for pool in pools.of(node) if pool is not HYBRID for entry in protected(node, pool)}
    for key, text in (
        (names.NODE_NOTES, kept and msgspec.json.encode(_NodeNotes(1, kept), order="sorted").decode()),
        (names.PROTECTED, ",".join(sorted(guarded))),
    ):
        if text:
            annotations[key] = text
        else:
            annotations.pop(key, None)
    return replace(node, metadata=replace(node.metadata, annotations=annotations))
