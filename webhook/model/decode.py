"""Plain JSON values to typed objects, read as the API server reads them: null is the same as absent."""

import re
from typing import Any, TypeVar

import msgspec

from webhook.model.errors import InvalidError

T = TypeVar("T")
Json = dict[str, Any]

_STEP = re.compile(r"\.([^.\[]+)|\[(\d+)\]")
_ANY_KEY = "[...]"
_TOO_DEEP = "the object is nested too deeply"
_QUOTE_IT = "; put it in quotes, because YAML reads a bare off, on, yes, no or number as another type"


def convert(value: object, shape: type[T]) -> T:
    try:
        cleaned = _without_nulls(value)
        return msgspec.convert(cleaned, shape)
    except RecursionError:
        raise InvalidError("", _TOO_DEEP) from None
    except msgspec.ValidationError as error:
        raise _located(str(error), cleaned) from None


def decode(body: bytes | msgspec.Raw, shape: type[T]) -> T:
    try:
        return msgspec.json.decode(body, type=shape)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return convert(_plain(body), shape)


def _plain(body: bytes | msgspec.Raw) -> object:
    try:
        return msgspec.json.decode(body)
    except RecursionError:
        raise InvalidError("", _TOO_DEEP) from None
    except (msgspec.DecodeError, UnicodeError) as error:
        raise InvalidError("", f"the object is not valid JSON: {error}") from None


def _without_nulls(value: object) -> object:
    if isinstance(value, dict):
        return {key: _without_nulls(item) for key, item in value.items() if item is not None}
    if isinstance(value, list):
        return [_without_nulls(item) for item in value]
    return value


def _located(message: str, value: Any) -> InvalidError:
    problem, _, path = message.partition(" - at `$")
    path = path.removesuffix("`")
    problem = problem.replace("`", "").replace(" | null", "")
    if re.match(r"Expected str, got (bool|int|float)", problem):
        problem += _QUOTE_IT
    if path.endswith(_ANY_KEY):
        path = path.removesuffix(_ANY_KEY)
        path += _offending_key(value, path)
    return InvalidError(path.removeprefix("."), problem[0].lower() + problem[1:])


def _offending_key(value: Any, path: str) -> str:
    """Finds the key of a map whose value is not text, since msgspec does not name it."""
    if _ANY_KEY in path:
        return ""
    for key, index in _STEP.findall(path):
        value = value[key] if key else value[int(index)]
    return next((f"[{key}]" for key, item in value.items() if not isinstance(item, str)), "")
