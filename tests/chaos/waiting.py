"""Waiting for a condition, with a deadline."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar('T')

# Only a failing test waits this long. The slowest recovery, a watchdog restart, takes 16 s.
DEADLINE = 120.0
_POLL = 0.15


def wait_for(what: str, condition: Callable[[], T], deadline: float = DEADLINE) -> T:
    """Return the condition's first true value."""
    give_up_at = time.monotonic() + deadline
    while not (value := condition()):
        if time.monotonic() > give_up_at:
            raise TimeoutError(f'waited {deadline:g} s for {what}')
        time.sleep(_POLL)
    return value
