"""What /metrics reports."""

import os

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    generate_latest,
    multiprocess,
    values,
)

from webhook.model.workload import WORKLOAD_KINDS
from webhook.rules.kinds import KINDS

_FOLDER = "PROMETHEUS_MULTIPROC_DIR"
# A review names its own kind, so any other shares one label value.
_KINDS = frozenset({"Pod", "Node", "Namespace", *WORKLOAD_KINDS, *KINDS})
_BUCKETS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10)


def share_between_workers(folder: str) -> None:
    """Metrics made from now on live in files there, so any worker reports for all, past ones included."""
    os.environ[_FOLDER] = folder
    values.ValueClass = values.get_value_class()  # type: ignore[no-untyped-call]


def forget_worker(pid: int) -> None:
    multiprocess.mark_process_dead(pid)  # type: ignore[no-untyped-call]


class Metrics:
    def __init__(self) -> None:
        self._registry = CollectorRegistry()
        self._reviews = Counter(
            "podplacer_reviews_total",
            "Reviews, by how they were answered.",
            ("path", "kind", "outcome"),
            registry=self._registry,
        )
        self._seconds = Histogram(
            "podplacer_review_seconds",
            "Time from having a review to having its answer.",
            buckets=_BUCKETS,
            registry=self._registry,
        )
        self.cache_age = Gauge(
            "podplacer_cache_age_seconds",
            "Time since the stalest watch heard from the API server.",
            registry=self._registry,
            multiprocess_mode="livemax",
        )
        self.certificate_expiry = Gauge(
            "podplacer_certificate_expiry_timestamp_seconds",
            "When the certificate being served ends.",
            registry=self._registry,
            multiprocess_mode="livemostrecent",
        )
        self.ready = Gauge(
            "podplacer_ready",
            "1 once the cache is full, as /readyz reports it.",
            registry=self._registry,
            multiprocess_mode="livemax",
        )
        self.missing_configurations = Gauge(
            "podplacer_missing_configurations",
            "How many of our two webhook configurations do not exist.",
            registry=self._registry,
            multiprocess_mode="livemostrecent",
        )

    def count(self, path: str, kind: str, outcome: str, seconds: float) -> None:
        self._reviews.labels(path, kind if kind in _KINDS else "other", outcome).inc()
        self._seconds.observe(seconds)

    def exposition(self) -> bytes:
        if _FOLDER not in os.environ:
            return generate_latest(self._registry)
        return generate_latest(multiprocess.MultiProcessCollector(None))  # type: ignore[no-untyped-call]
