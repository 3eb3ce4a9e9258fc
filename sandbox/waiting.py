"""Waiting on a condition, never on the clock."""

import inspect
import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


def wait_until(condition: Callable[[], T | None], what: str = "", timeout: float = 60) -> T:
    """Return the condition's first true value. `what` names it in the TimeoutError."""
    deadline = time.monotonic() + timeout
    pause = 0.02
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout:g} s for: {what or inspect.getsource(condition).strip()}")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.25)
    return value
