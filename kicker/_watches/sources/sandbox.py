"""Notes when a link leads a watch into what the sandbox hides, which no hook could foresee."""

from __future__ import annotations

import os

from ... import _openings


class Sandbox:
    def __init__(self) -> None:
        self._closed = set(os.environ.get(_openings.CLOSED_VARIABLE, '').split())
        self._own_folder = f'/proc/{os.getpid()}/'  # /proc/net and the like lead here.
        self.wanted: set[str] = set()
        """The openings that watches lack. The next dispatch makes them."""

    def hides(self, path: str) -> bool:
        if f'{path}/'.startswith(self._own_folder):
            return False
        lacking = _openings.needed_for(path) & self._closed
        self.wanted |= lacking
        return bool(lacking)
