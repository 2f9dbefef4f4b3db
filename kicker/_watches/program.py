"""What the watches that run a program have in common."""

from __future__ import annotations

import json
from typing import ClassVar

from .. import _permits
from .base import Watch


class ProgramWatch(Watch):
    _runs_code = True
    _program: ClassVar[tuple[str, ...]]  # The options that say what runs, and how.

    def _request(self) -> bytes:
        """Return what the supervisor is asked to run, the same in a hook and in the daemon."""
        request = {name: getattr(self, name) for name in self._program}
        return json.dumps(request, sort_keys=True).encode()

    def _permit(self) -> str:
        return _permits.name_of(self._request())
