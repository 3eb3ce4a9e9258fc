"""How much of each PlacementQuota is used."""

import heapq
from collections.abc import Iterator
from typing import NamedTuple

from prometheus_client.core import GaugeMetricFamily, Metric

from webhook.controller.meters import MAX_AMOUNT, MAX_SERIES, in_base_units
from webhook.model.plan import Key
from webhook.placement.report import QuotaUse, ResourceUse


class _Series(NamedTuple):
    quota: str
    namespace: str  # empty for all of them together
    use: ResourceUse


class QuotaMetrics:
    def __init__(self) -> None:
        self._uses: dict[Key, QuotaUse] = {}

    def update(self, key: Key, use: QuotaUse | None) -> None:
        if use is None:
            self._uses.pop(key, None)
        else:
            self._uses[key] = use

    def collect(self) -> Iterator[Metric]:
        by = ["quota", "namespace", "resource"]
        used = GaugeMetricFamily("podplacer_quota_used", "What counts against a quota.", labels=by)
        hard = GaugeMetricFamily("podplacer_quota_hard", "Its limit.", labels=by)
        for quota, namespace, use in heapq.nlargest(MAX_SERIES, self._series(), key=_importance):
            for family, amount in (used, use.used), (hard, use.hard):
                if amount is not None:
                    value = in_base_units(use.name, min(amount, MAX_AMOUNT))
                    family.add_metric([quota, namespace, use.name], value)
        yield from (used, hard)

    def _series(self) -> Iterator[_Series]:
        for key, use in self._uses.copy().items():
            yield from (_Series(key.name, "", resource) for resource in use.in_all)
            for namespace, uses in use.by_namespace.items():
                yield from (
                    _Series(key.name, namespace, resource) for resource in uses if resource.hard is not None
                )


def _importance(series: _Series) -> tuple[bool, float]:
    """Where there are too many, the alert still sees those that it is about."""
    return not series.namespace, series.use.share
