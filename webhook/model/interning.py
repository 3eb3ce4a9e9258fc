"""Keeps one copy of each value that many objects have, such as the containers of an owner's pods.

The table starts afresh when it is full. That loses some sharing, and bounds what departed pods leave in it.
"""

from typing import Any, TypeVar

import msgspec

T = TypeVar("T")

MAX_VALUES, MAX_BYTES = 16_384, 1 << 20

_encode = msgspec.json.Encoder().encode


class _Table:
    """Finds values by their encoding, because those that hold a dict cannot be hashed."""

    def __init__(self) -> None:
        self.values: dict[tuple[type, bytes], Any] = {}
        self.size = 0  # in encoded bytes

    def intern(self, value: T) -> T:
        """Returns an equal value that is already in use, or else this one. Never change the result."""
        encoded = _encode(value)
        key = type(value), encoded
        known: T | None = self.values.get(key)
        if known is not None and known == value:
            return known
        if len(self.values) >= MAX_VALUES or self.size >= MAX_BYTES:
            self.values, self.size = {}, 0
        self.values[key] = value
        self.size += len(encoded)
        return value


_table = _Table()
intern = _table.intern
