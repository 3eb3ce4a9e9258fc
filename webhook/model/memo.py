"""A cache whose entries end with the object that they were computed from."""

from collections.abc import Callable, Hashable
from typing import Generic, TypeVar
from weakref import WeakKeyDictionary

Source = TypeVar("Source")
Result = TypeVar("Result")


class WeakMemo(Generic[Source, Result]):
    """Caches `compute(source, *arguments)` while `source` lives. A result must not refer to its source."""

    def __init__(self, compute: Callable[..., Result], size: int) -> None:
        self._compute, self._size = compute, size
        self._results: WeakKeyDictionary[Source, dict[Hashable, Result]] = WeakKeyDictionary()
        self._extra = 0  # each source may have one result; `size` bounds the others

    def __call__(self, source: Source, *arguments: Hashable) -> Result:
        try:
            return self._results[source][arguments]
        except KeyError:
            pass
        result = self._compute(source, *arguments)
        self._extra += source in self._results
        if self._extra > self._size:
            self._results.clear()
            self._extra = 0
        self._results.setdefault(source, {})[arguments] = result
        return result
