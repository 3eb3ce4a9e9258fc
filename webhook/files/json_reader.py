"""Reads JSON documents that stand one after another, as kubectl does."""

import json
import re
from typing import Any, NamedTuple

import msgspec

from webhook.files.limits import MAX_DOCUMENTS, TOO_DEEP, TOO_MANY_DOCUMENTS, TextError, is_too_deep

_LIKE_JSON = re.compile(r'\s*\{\s*["}]')
_NOT_SPACE = re.compile(r"\S")


class JsonDocument(NamedTuple):
    value: Any
    first_line: int
    text: str


def read_json(data: bytes) -> list[JsonDocument]:
    """Returns no documents if the data does not start as a JSON object does."""
    try:
        documents: list[JsonDocument] = json.loads(data, cls=_ManyDocuments)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise TextError(line, f"not {error.encoding.upper()} text; save the file as UTF-8") from None
    return documents


class _ManyDocuments(json.JSONDecoder):
    def decode(self, text: str) -> list[JsonDocument]:  # type: ignore[override]
        if not _LIKE_JSON.match(text):
            return []
        text = text.replace("\r\n", "\n").replace("\r", "\n")
        documents: list[JsonDocument] = []
        line, start, end = 1, 0, 0
        while found := _NOT_SPACE.search(text, end):
            line += text.count("\n", start, found.start())
            start = found.start()
            if len(documents) == MAX_DOCUMENTS:
                raise TextError(line, TOO_MANY_DOCUMENTS)
            documents.append(self._document(text, start, line))
            end = start + len(documents[-1].text)
        return documents

    def _document(self, text: str, start: int, line: int) -> JsonDocument:
        try:
            # The standard library finds the end, but lets NaN and half surrogates through.
            written = text[start : self.raw_decode(text, start)[1]]
            value = msgspec.json.decode(written)
        except json.JSONDecodeError as error:
            raise TextError(error.lineno, f"not JSON: {error.msg} (column {error.colno})") from None
        except RecursionError:
            raise TextError(line, TOO_DEEP) from None
        except ValueError as error:
            raise TextError(line, f"not JSON: {error}") from None
        if is_too_deep(value):
            raise TextError(line, TOO_DEEP)
        return JsonDocument(value, line, written)
