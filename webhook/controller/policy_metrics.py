"""The pods under each policy or label, by namespace: where they run, and why they wait."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from webhook.controller.meters import OTHER, Clock, Labels, Meters, in_base_units, metered_requests
from webhook.model.plan import Key
from webhook.placement.report import waiting_pods
from webhook.placement.state.pods import PodCache
from webhook.placement.state.records import Record
from webhook.placement.state.waiting import BehindOtherGate

_BY_POLICY, _BY_TIER = ["namespace", "policy"], ["namespace", "policy", "tier"]
_OTHER_POLICY = OTHER, OTHER
_TIER_RESOURCES = "cpu", "memory"


class _Charge(NamedTuple):
    labels: Labels
    tier: str | None = None
    requests: tuple[tuple[str, int], ...] = ()


@dataclass(slots=True)
class _Waits:
    by_reason: Counter[str] = field(default_factory=Counter)
    oldest: float = float("inf")  # when the pod that has waited longest was created

    def add(self, other: "_Waits") -> None:
        self.by_reason += other.by_reason
        self.oldest = min(self.oldest, other.oldest)


class PolicyMetrics:
    def __init__(self, cache: PodCache, clock: Clock, wall_clock: Clock) -> None:
        self._cache, self._wall_clock = cache, wall_clock
        # Decides which policies have series about waits, even when no pod waits.
        self._governed = Meters(clock, overflow=lambda _: _OTHER_POLICY)
        self._bound = Meters(clock, overflow=lambda _: (*_OTHER_POLICY, OTHER))
        self._requests = Meters(clock, overflow=lambda labels: (*_OTHER_POLICY, OTHER, labels[-1]))
        self._waits: dict[Key, dict[Labels, _Waits]] = {}  # a scrape reads these, so they are only replaced

    def pod_changed(self, old: Record | None, new: Record | None) -> None:
        before, after = _charge(old), _charge(new)
        if before != after:
            self._count(before, -1)
            self._count(after, 1)

    def count_waits(self, key: Key) -> None:
        found: dict[Labels, _Waits] = {}
        for record in waiting_pods(key, self._cache):
            labels = _labels(record, key)
            waits = found.get(labels) or found.setdefault(labels, _Waits())
            waits.by_reason[self._reason(record)] += 1
            waits.oldest = min(waits.oldest, record.observed.metadata.created)
        if found:
            self._waits[key] = found
        else:
            self._waits.pop(key, None)

    def end_idle(self) -> None:
        for meters in self._governed, self._bound, self._requests:
            meters.end_idle(is_kept=self._exists)

    def collect(self) -> Iterator[Metric]:
        yield from self._of_bound_pods()
        yield from self._of_waits()

    def _count(self, charge: _Charge | None, sign: int) -> None:
        if charge is None:
            return
        self._governed.add(charge.labels, sign)
        if charge.tier is not None:
            self._bound.add((*charge.labels, charge.tier), sign)
            for resource, amount in charge.requests:
                self._requests.add((*charge.labels, charge.tier, resource), sign * amount)

    def _reason(self, record: Record) -> str:
        waiting, ask = record.waiting, self._cache.reservations.of(record.uid)
        if waiting is None or isinstance(waiting.state, BehindOtherGate):
            return "OtherGate"
        if ask and ask.awaits_an_answer:
            return "WaitingForNode"
        return (waiting.last_reason or "Gated") if record.observed.is_gated else "Unschedulable"

    def _exists(self, labels: Labels) -> bool:
        """A policy that exists keeps its series with no pods, so that its pod-seconds never restart."""
        view, namespace, (kind, _, name) = self._cache.view, labels[0], labels[1].partition("/")
        has_policy = any(view.catalog.policy(Key(kind, scope, name)) for scope in (namespace, ""))
        return has_policy and view.namespace(namespace) is not None

    def _of_bound_pods(self) -> Iterator[Metric]:
        pods = GaugeMetricFamily("podplacer_pods", "Bound pods.", labels=_BY_TIER)
        seconds = CounterMetricFamily(
            "podplacer_pod_seconds", "The time that pods were bound.", labels=_BY_TIER
        )
        requests = GaugeMetricFamily(
            "podplacer_tier_requests", "What bound pods request.", labels=[*_BY_TIER, "resource"]
        )
        for reading in self._bound.read():
            pods.add_metric(reading.labels, reading.amount)
            seconds.add_metric(reading.labels, reading.seconds)
        for reading in self._requests.read():
            requests.add_metric(reading.labels, in_base_units(reading.labels[-1], reading.amount))
        yield from (pods, seconds, requests)

    def _of_waits(self) -> Iterator[Metric]:
        waiting = GaugeMetricFamily(
            "podplacer_pods_waiting", "Gated or unschedulable pods.", labels=_BY_POLICY
        )
        reasons = GaugeMetricFamily(
            "podplacer_pods_waiting_by_reason", "The same, by why.", labels=[*_BY_POLICY, "reason"]
        )
        oldest = GaugeMetricFamily(
            "podplacer_oldest_wait_seconds", "The age of the oldest.", labels=_BY_POLICY
        )
        now = self._wall_clock()
        for labels, waits in self._waits_by_series().items():
            waiting.add_metric(labels, waits.by_reason.total())
            oldest.add_metric(labels, max(0.0, now - waits.oldest))
            for reason, count in waits.by_reason.items():
                reasons.add_metric([*labels, reason], count)
        yield from (waiting, reasons, oldest)

    def _waits_by_series(self) -> dict[Labels, _Waits]:
        series = {reading.labels: _Waits() for reading in self._governed.read()}
        for found in self._waits.copy().values():
            for labels, waits in found.items():
                (series.get(labels) or series.setdefault(_OTHER_POLICY, _Waits())).add(waits)
        return series


def _labels(record: Record, key: Key) -> Labels:
    return record.observed.metadata.namespace, key.source if key.kind else ""


def _charge(record: Record | None) -> _Charge | None:
    if record is None or record.rule is None:
        return None
    labels = _labels(record, record.rule.key)
    if record.tier is None:
        return _Charge(labels)
    requests = metered_requests(record.observed)
    return _Charge(
        labels, record.tier.name, tuple(request for request in requests if request[0] in _TIER_RESOURCES)
    )
