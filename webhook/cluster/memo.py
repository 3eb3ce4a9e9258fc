"""Lookups that many callers want at the same moment."""

import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from typing import Generic, TypeVar

T = TypeVar("T")


class Memo(Generic[T]):
    """Callers with one key share one call, and its error. A result is kept for `seconds`; an error never."""

    def __init__(self, seconds: float, size: int = 4096) -> None:
        self._seconds, self._size = seconds, size
        self._lock = threading.Lock()
        self._flights: dict[Hashable, Future[T]] = {}
        self._results: OrderedDict[Hashable, tuple[float, T]] = OrderedDict()

    def get(self, key: Hashable, load: Callable[[], T]) -> T:
        own: Future[T] = Future()
        with self._lock:
            kept = self._results.get(key)
            if kept and time.monotonic() < kept[0]:
                return kept[1]
            flight = self._flights.setdefault(key, own)
        if flight is own:
            self._fly(key, load, own)
        return flight.result()

    def _fly(self, key: Hashable, load: Callable[[], T], flight: Future[T]) -> None:
        try:
            result = load()
            self._keep(key, result)
            flight.set_result(result)
        except BaseException as error:
            flight.set_exception(error)
        finally:
            del self._flights[key]

    def _keep(self, key: Hashable, result: T) -> None:
        with self._lock:
            self._results[key] = time.monotonic() + self._seconds, result
            self._results.move_to_end(key)
            if len(self._results) > self._size:
                self._results.popitem(last=False)
