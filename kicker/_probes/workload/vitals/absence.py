"""Decides whether something lasting that has gone is lost, or was taken away. No I/O."""

from __future__ import annotations

from collections.abc import Callable
from typing import Literal

Intent = Callable[[], bool | None]
"""Says whether the charm was at work when it went, or None while that is not known."""


def unintended() -> bool:
    return False


class Absence:
    def __init__(self, confirmed_at: float, intent: Intent) -> None:
        self.confirmed_at = confirmed_at
        self._intent = intent
        self._was_intended: bool | None = None

    def verdict(self, now: float) -> Literal['intended', 'lost'] | None:
        if self._was_intended is None:
            self._was_intended = self._intent()
        if self._was_intended is None or now < self.confirmed_at:
            return None
        return 'intended' if self._was_intended else 'lost'
