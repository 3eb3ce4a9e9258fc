"""Reads YAML as JSON values. It builds them from the parser's events, to stop early at a limit."""

import base64
import json
import math
from dataclasses import dataclass
from typing import Any

import yaml

from webhook.files.limits import (
    MAX_ALIAS_BYTES,
    MAX_DEPTH,
    MAX_DOCUMENTS,
    MIB,
    TOO_DEEP,
    TOO_MANY_DOCUMENTS,
    TextError,
)
from webhook.files.scalars import Scalar, resolve
from webhook.model.errors import quote

_TAG = "tag:yaml.org,2002:"
_TYPED = frozenset(_TAG + name for name in ("bool", "int", "float", "null"))
_VALUE_BYTES = 8  # what a value counts for beside its text, so that empty ones are not free
_MAX_REPEATED_KEYS = 1000  # that get a warning
_NO_KEY, _MERGE = object(), object()


@dataclass(slots=True)
class _Value:
    """A value, with its size and height once its aliases are expanded."""

    content: Any
    anchor: str | None = None
    size: int = _VALUE_BYTES
    height: int = 0
    key: object = _NO_KEY  # of a mapping that waits for that key's value
    has_merged: bool = False


class YamlReader:
    def __init__(self) -> None:
        self.repeated_keys: list[tuple[int, str]] = []
        self.first_lines: list[int] = []  # of each document
        self._anchors: dict[str, _Value] = {}
        self._open = [_Value([])]  # the list of documents, then each collection that has not ended
        self._aliased = 0

    def read(self, data: bytes) -> list[Any]:
        try:
            for event in yaml.parse(data, yaml.CSafeLoader):
                self._take(event)
        except yaml.MarkedYAMLError as error:
            raise _syntax_error(error) from None
        except yaml.reader.ReaderError as error:
            line = len((data[: error.position] + b".").splitlines())
            raise TextError(line, f"not YAML: {error.reason}") from None
        documents: list[Any] = self._open[0].content
        return documents

    def _take(self, event: Any) -> None:
        kind = type(event)
        if kind is yaml.ScalarEvent:
            self._add(_Value(_scalar(event), event.anchor, _VALUE_BYTES + len(event.value)), event)
        elif kind is yaml.MappingStartEvent or kind is yaml.SequenceStartEvent:
            if len(self._open) > MAX_DEPTH:
                raise _error(event, TOO_DEEP)
            self._open.append(_Value({} if kind is yaml.MappingStartEvent else [], event.anchor, height=1))
        elif kind is yaml.MappingEndEvent or kind is yaml.SequenceEndEvent:
            self._add(self._open.pop(), event)
        elif kind is yaml.AliasEvent:
            self._add(self._expand(event), event)
        elif kind is yaml.DocumentStartEvent:
            if len(self.first_lines) == MAX_DOCUMENTS:
                raise _error(event, TOO_MANY_DOCUMENTS)
            self.first_lines.append(event.start_mark.line + 1)
        elif kind is yaml.DocumentEndEvent:
            self._anchors.clear()

    def _expand(self, alias: Any) -> _Value:
        value = self._anchors.get(alias.anchor)
        if value is None:
            raise _error(alias, f"*{alias.anchor} names no anchor that ends before it in this document")
        self._aliased += value.size
        if self._aliased > MAX_ALIAS_BYTES:
            raise _error(alias, f"aliases expand to more than {MAX_ALIAS_BYTES // MIB} MiB; use fewer")
        if len(self._open) - 1 + value.height > MAX_DEPTH:
            raise _error(alias, TOO_DEEP)
        return value

    def _add(self, value: _Value, event: Any) -> None:
        if value.anchor:
            self._anchors[value.anchor] = value
        parent = self._open[-1]
        parent.size += value.size
        if value.height >= parent.height:
            parent.height = value.height + 1
        if type(parent.content) is list:
            parent.content.append(value.content)
        elif parent.key is _NO_KEY:
            parent.key = _key(value.content, event)
            if (
                parent.key in parent.content
                and not parent.has_merged
                and len(self.repeated_keys) < _MAX_REPEATED_KEYS
            ):
                self.repeated_keys.append((event.start_mark.line + 1, str(parent.key)))
        else:
            _set(parent, value.content, event)


def _set(mapping: _Value, content: Any, event: Any) -> None:
    if mapping.key is _MERGE:
        # As in kubectl, and unlike the YAML standard, merged keys replace those written above them.
        for merged in reversed(content) if isinstance(content, list) else (content,):
            if not isinstance(merged, dict):
                raise _error(event, "<< takes a mapping, or a list of mappings")
            mapping.content.update(merged)
        mapping.has_merged = True
    else:
        mapping.content[mapping.key] = content
    mapping.key = _NO_KEY


def _key(content: Any, event: Any) -> object:
    if isinstance(content, str):
        return _MERGE if content == "<<" and not getattr(event, "style", None) else content
    if isinstance(content, int | float):
        return json.dumps(content)
    raise _error(event, "a key must be text; put it in quotes, or render the template first")


def _scalar(event: Any) -> Scalar:
    text: str = event.value
    if event.tag == _TAG + "binary":
        return _decoded(event)
    if event.tag not in _TYPED and (event.style or event.tag):
        return text
    value = resolve(text)
    if isinstance(value, float) and math.isnan(value):
        raise _error(event, f"{quote(text)} is a number that JSON cannot hold; put it in quotes")
    return value


def _decoded(event: Any) -> str:
    try:
        return base64.b64decode(event.value).decode(errors="replace")
    except ValueError:
        raise _error(event, "a !!binary value must be base64") from None


def _error(event: Any, problem: str) -> TextError:
    return TextError(event.start_mark.line + 1, problem)


def _syntax_error(error: yaml.MarkedYAMLError) -> TextError:
    line = error.problem_mark.line + 1 if error.problem_mark else 1
    context = f" ({error.context} from line {error.context_mark.line + 1})" if error.context_mark else ""
    return TextError(line, f"not YAML: {error.problem}{context}")
