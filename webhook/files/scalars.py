"""What a bare YAML word means to kubectl, whose YAML is neither 1.1 nor 1.2."""

import math
import re

Scalar = str | int | float | bool | None

_WORDS: dict[str, Scalar] = {
    spelling: value
    for words, value in (("y,yes,on,true", True), ("n,no,off,false", False), ("null,~,", None))
    for word in words.split(",")
    for spelling in (word, word.title(), word.upper())
}
_NOT_FINITE = re.compile(r"[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN)")
_INTEGER = re.compile(r"[-+]?(0[xX][0-9a-fA-F]+|0[bB][01]+|0[oO][0-7]+|(?P<octal>0[0-7]*)|[1-9][0-9]{0,19})")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
_NUMBER_STARTS = frozenset("+-.0123456789")
_FIRST_WITH_EXPONENT = 1e21  # Go writes smaller whole floats in JSON as integers


def resolve(word: str) -> Scalar:
    if word in _WORDS:
        return _WORDS[word]
    if word[0] not in _NUMBER_STARTS or word.startswith("._"):
        return word
    if _NOT_FINITE.fullmatch(word):
        return math.nan
    number = _number(word.replace("_", ""))
    return word if number is None else number


def _number(digits: str) -> int | float | None:
    if match := _INTEGER.fullmatch(digits):
        whole = int(digits, 8 if match["octal"] else 0)
        if -(2**63) <= whole < 2**64:
            return whole
    if not _FLOAT.fullmatch(digits) or math.isinf(number := float(digits)):
        return None
    return int(number) if number.is_integer() and abs(number) < _FIRST_WITH_EXPONENT else number
