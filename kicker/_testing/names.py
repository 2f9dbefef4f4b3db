"""Warns of a test's reading for a name that the charm does not watch, which is usually a typo."""

from __future__ import annotations

import sys
import warnings
from collections.abc import Collection

from .._names import split


class GivenNames:
    def __init__(self) -> None:
        self._places: dict[str, tuple[str, int]] = {}

    def add(self, name: str) -> None:
        """Note where the caller's caller gave this name a reading."""
        frame = sys._getframe(2)
        self._places.setdefault(name, (frame.f_code.co_filename, frame.f_lineno))

    def outside(self, watched: Collection[str]) -> list[str]:
        return [name for name in self._places if name not in watched]

    def warn(self, watched: Collection[str], *, late_keys: Collection[str] = ()) -> None:
        """Warn once of each, unless it is for a Kicker whose callable may yet name it."""
        for name in self.outside(watched):
            if split(name)[0] not in late_keys:
                defined = ', '.join(sorted(watched)) or 'none'
                message = f'the charm does not watch {name!r}; defined watches: {defined}'
                warnings.warn_explicit(message, UserWarning, *self._places.pop(name))
