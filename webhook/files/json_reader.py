"""JSON documents, one after another."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import msgspec

from webhook.files.limits import TOO_DEEP, TextError, is_too_deep

_NOT_SPACE = re.compile(r"\S")
_DECODER = json.JSONDecoder()


class Piece(NamedTuple):
    value: Any
    start: int
    end: int


def read_json(text: str) -> Iterator[Piece]:
    end = 0
    while found := _NOT_SPACE.search(text, end):
        piece = _piece(text, found.start())
        end = piece.end
        yield piece


def line_at(text: str, offset: int) -> int:
    return text.count("\n", 0, offset) + 1


def _piece(text: str, start: int) -> Piece:
    try:
        _, end = _DECODER.raw_decode(text, start)
        # The standard library finds the end, but lets NaN and half surrogates through.
        value = msgspec.json.decode(text[start:end])
    except json.JSONDecodeError as error:
        raise TextError(error.lineno, f"not JSON: {error.msg} (column {error.colno})") from None
    except RecursionError:
        raise TextError(line_at(text, start), TOO_DEEP) from None
    except ValueError as error:
        raise TextError(line_at(text, start), f"not JSON: {error}") from None
    if is_too_deep(value):
        raise TextError(line_at(text, start), TOO_DEEP)
    return Piece(value, start, end)
