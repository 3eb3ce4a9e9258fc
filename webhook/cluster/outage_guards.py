"""The outage guards that the API server may be going by: those of the quotas' statuses, now and lately."""

import time
from collections.abc import Callable, Iterable
from typing import NamedTuple

from webhook.cluster.errors import ClusterError
from webhook.model.base import ObjectMeta
from webhook.model.decode import Json, convert
from webhook.model.errors import InvalidError
from webhook.model.outage_guard import WATCH_LAG, OutageGuard
from webhook.model.plan import Key
from webhook.model.pod import PodSpec


class _Former(NamedTuple):
    guard: OutageGuard
    namespaces: frozenset[str]
    until: float


class GuardsInForce:
    def __init__(
        self,
        namespaces: Iterable[ObjectMeta],
        read_namespace: Callable[[str], ObjectMeta | None],
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        """`namespaces` is a live view of the cache, and `read_namespace` asks the API server."""
        self._namespaces, self._read_namespace, self._clock = namespaces, read_namespace, clock
        self._current: dict[Key, OutageGuard] = {}
        self._former: list[_Former] = []

    def quota_changed(self, key: Key, manifest: Json | None) -> None:
        old, new = self._current.pop(key, None), _guard_in(manifest)
        if new:
            self._current[key] = new
        if old and old != new:
            self._remember(old, self._namespaces)

    def namespace_changed(self, old: ObjectMeta, new: ObjectMeta) -> None:
        for guard in self._current.values():
            if guard.selects(old) and not guard.selects(new):
                self._remember(guard, [old])

    def may_stop(self, namespace: ObjectMeta, spec: PodSpec) -> bool:
        now = self._clock()
        former = (
            lately.guard
            for lately in self._former
            if now < lately.until and namespace.name in lately.namespaces
        )
        if any(guard.stops(spec) for guard in former):
            return True
        stopping = [guard for guard in self._current.values() if guard.stops(spec)]
        if any(guard.selects(namespace) for guard in stopping):
            return True
        return bool(stopping) and self._has_just_come_under(stopping, namespace.name)

    def _has_just_come_under(self, guards: list[OutageGuard], name: str) -> bool:
        """Whether a fresh read shows the namespace under a guard. If the read fails, we assume so."""
        try:
            namespace = self._read_namespace(name)
        except ClusterError:
            return True
        return namespace is not None and any(guard.selects(namespace) for guard in guards)

    def _remember(self, guard: OutageGuard, namespaces: Iterable[ObjectMeta]) -> None:
        now, selected = (
            self._clock(),
            frozenset(namespace.name for namespace in filter(guard.selects, namespaces)),
        )
        self._former = [lately for lately in self._former if now < lately.until]
        self._former.append(_Former(guard, selected, now + WATCH_LAG))


def _guard_in(manifest: Json | None) -> OutageGuard | None:
    written = ((manifest or {}).get("status") or {}).get("outageGuard")
    try:
        return convert(written, OutageGuard) if written else None
    except InvalidError:
        return None
