"""Concurrent calls to the API server, under a rate limit, and only while we lead."""

import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import TypeVar

from webhook.cluster.errors import ApiError, ClusterError, UnreachableError
from webhook.controller.election import Election
from webhook.controller.loop import Loop
from webhook.placement.timing import UNANSWERED_WRITES

log = logging.getLogger(__name__)

T = TypeVar("T")

WORKERS = 12
_PER_SECOND, _BURST = 500.0, 100


def is_refusal(error: ApiError) -> bool:
    """Whether the request surely had no effect, and sending it again at once would not help."""
    # Whatever status another webhook chose, admission comes before storage.
    return error.is_from_a_webhook or (error.status < 500 and error.status not in (401, 408, 429))


def retry_after(error: Exception) -> float:
    return error.retry_after if isinstance(error, ApiError) else 0.0


class RateLimit:
    def __init__(self, per_second: float = _PER_SECOND) -> None:
        self._interval = 1 / per_second
        self._next = 0.0
        self._lock = threading.Lock()

    def wait(self) -> None:
        with self._lock:
            now = time.monotonic()
            self._next = max(self._next, now - _BURST * self._interval) + self._interval
            delay = self._next - now
        if delay > 0:
            time.sleep(delay)


class Writer:
    def __init__(self, loop: Loop, election: Election, workers: int, limit: RateLimit) -> None:
        self._loop = loop
        self._election, self._limit = election, limit
        self._pool = ThreadPoolExecutor(workers, thread_name_prefix="writer")

    def submit(
        self, call: Callable[[], T], done: Callable[[T], object], failed: Callable[[Exception], object]
    ) -> None:
        """`call` runs on another thread, and then `done` or `failed` on the loop's."""
        self._pool.submit(self._run, call, done, failed)

    def retry(self, error: Exception, attempt: int, call: Callable[[], object]) -> None:
        self._loop.later(max(UNANSWERED_WRITES.delay(attempt), retry_after(error)), call)

    def stop(self) -> None:
        self._pool.shutdown(cancel_futures=True)

    def _run(
        self, call: Callable[[], T], done: Callable[[T], object], failed: Callable[[Exception], object]
    ) -> None:
        self._limit.wait()
        try:
            if not self._election.may_write:
                raise UnreachableError("the Lease has not been renewed in time")
            self._loop.post(partial(done, call()))
        except Exception as error:
            if not isinstance(error, ClusterError):
                log.exception("an internal error; the controller goes on")
            self._loop.post(partial(failed, error))
