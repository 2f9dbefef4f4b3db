"""Services that nothing says should run, but that have run for long enough to be missed."""

from __future__ import annotations

import asyncio
import contextlib
import fnmatch
import time
from collections.abc import Set

from ..._files import DAMAGE
from ..base import Host
from ..notes import Note
from .note_keeper import NoteKeeper

# As for Workload.
LASTING = 60.0
# Services that were started together are noted together.
_GAP = 1.0


class Expected:
    """Each is expected, over restarts and reboots, until its owner stops it or says `forget`."""

    def __init__(self, host: Host, *definition: object) -> None:
        self._host = host
        note = Note(host, 'expected', *definition)
        self._since: dict[str, float] = {}
        self._timer: asyncio.Task[None] | None = None
        self._keeper = NoteKeeper(host, note, self._content)
        self.names: set[str] = set()
        with contextlib.suppress(*DAMAGE):
            self.names = set(map(str, note.saved['names']))

    def take(self, running: Set[str], *, released: Set[str]) -> None:
        """`released` are those that need no memory, since they are enabled or were removed."""
        now = time.monotonic()
        self.names -= released
        self._since = {name: self._since.get(name, now) for name in running - released}
        if self._since.keys() - self.names and (not self._timer or self._timer.done()):
            self._timer = self._host.spawn(self._await_lasting())
        self._keeper.update()

    def forget(self, pattern: str) -> bool:
        """Return whether any that matches was missed."""
        missed = set(fnmatch.filter(self.names - self._since.keys(), pattern))
        self.names -= missed
        self._keeper.update()
        return bool(missed)

    def note_intended_stop(self, name: str) -> bool:
        """Return whether it was expected. If that was a restart, it has to last again."""
        was_expected = name in self.names
        self.names.discard(name)
        self._since.pop(name, None)
        self._keeper.update()
        return was_expected

    async def _await_lasting(self) -> None:
        while new := {name: at for name, at in self._since.items() if name not in self.names}:
            now = time.monotonic()
            if lasted := {name for name, at in new.items() if now >= at + LASTING}:
                self.names |= lasted
                self._keeper.update()
            else:
                await asyncio.sleep(max(min(_GAP, LASTING), min(new.values()) + LASTING - now))

    def _content(self) -> dict[str, list[str]]:
        return {'names': sorted(self.names)} if self.names else {}
