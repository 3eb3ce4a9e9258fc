"""Durations as Go writes them: `90s`, `5m`, `1h30m`."""

import re
from datetime import timedelta

import durationpy

from webhook.model.errors import InvalidError, quote

MAX_DURATION = timedelta(days=365).total_seconds()
# durationpy alone would pass over stray characters, and take units that Kubernetes does not.
_FORM = re.compile(r"0|(\d{1,9}(\.\d{1,9})?(ms|s|m|h)){1,4}", re.ASCII)


def parse_duration(text: str, path: str = "") -> float:
    """The duration in seconds."""
    if not _FORM.fullmatch(text):
        raise InvalidError(path, f"{quote(text)} is not a duration; write it like 90s, 5m or 1h30m")
    seconds = float(durationpy.from_str(text).total_seconds())
    if seconds > MAX_DURATION:
        raise InvalidError(path, f"{quote(text)} is longer than a year; shorten it")
    return seconds


def format_duration(seconds: float) -> str:
    hours, rest = divmod(round(seconds, 3), 3600)
    parts = zip((hours, *divmod(rest, 60)), "hms", strict=True)
    return "".join(f"{amount:g}{unit}" for amount, unit in parts if amount) or "0s"
