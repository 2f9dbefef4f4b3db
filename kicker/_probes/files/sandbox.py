"""Notes when a link leads a watch into what the sandbox hides, which no hook could foresee."""

from __future__ import annotations

import os

from ... import _openings
from ..base import ProbeError


class HiddenError(ProbeError):
    def __init__(self, watched: str) -> None:
        super().__init__(f'cannot see {watched} until a kick opens the sandbox for it')


class Sandbox:
    def __init__(self) -> None:
        self._closed = set(os.environ.get(_openings.CLOSED_VARIABLE, '').split())
        self._own_folder = f'/proc/{os.getpid()}/'  # /proc/net and the like lead here.
        self.lacking: set[tuple[str, str]] = set()
        """Watched paths, each with an opening that it lacks. The next dispatch makes those."""

    def hides(self, step: str, *, of: str) -> bool:
        """Whether this step on the way of a watched path is hidden."""
        if f'{step}/'.startswith(self._own_folder):
            return False
        lacking = _openings.needed_for(step) & self._closed
        self.lacking |= {(of, opening) for opening in lacking}
        return bool(lacking)
