"""Reads the API server's JSON even where it is nested too deeply for Python.

The API server stores objects that are nested 10,000 deep. One of them must not block its whole list.
"""

import re
import time
from typing import TypeVar

import msgspec

T = TypeVar("T")

_KEPT_LEVELS = 100
_TOKENS_BETWEEN_PAUSES = 10_000
_BRACKET_OR_STRING = re.compile(rb'[\[\]{}]|"(?:[^"\\]++|\\.)*+"?')


def decode_at_any_depth(body: bytes | msgspec.Raw, shape: type[T]) -> T:
    try:
        return msgspec.json.decode(body, type=shape)
    except RecursionError:
        return msgspec.json.decode(without_deep_values(bytes(body)), type=shape)


def without_deep_values(body: bytes) -> bytes:
    """Replaces each list or object below the first 100 levels with null. We read no field that deep."""
    kept, kept_from, level = bytearray(), 0, 0
    for count, token in enumerate(_BRACKET_OR_STRING.finditer(body)):
        if count % _TOKENS_BETWEEN_PAUSES == 0:
            time.sleep(0)  # Under gevent, this lets reviews run meanwhile.
        if token[0] in (b"[", b"{"):
            level += 1
            if level == _KEPT_LEVELS + 1:
                kept += body[kept_from : token.start()] + b"null"
                kept_from = len(body)
        elif token[0] in (b"]", b"}"):
            level -= 1
            if level == _KEPT_LEVELS:
                kept_from = token.end()
    return bytes(kept) + body[kept_from:]
