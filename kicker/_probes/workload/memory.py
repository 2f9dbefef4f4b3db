"""Which services are expected to run, over restarts of the daemon and of the machine."""

from __future__ import annotations

import asyncio

from ..base import Host
from ..notes import Note


class Memory:
    """All Workload watches share one, so that a change of their options loses nothing."""

    def __init__(self) -> None:
        self.lasted: set[str] = set()
        """Services that have run for long enough to be missed."""
        self.forgotten: set[str] = set()
        """Services that an operator has said are gone, and that have not run since."""
        self._note: Note | None = None
        self._saved: tuple[set[str], set[str]] = set(), set()
        self._lock = asyncio.Lock()

    @property
    def is_saved(self) -> bool:
        return self._saved == (self.lasted, self.forgotten)

    def load(self, host: Host) -> None:
        if self._note is None:
            self._note = Note(host, 'workload services')
            self._saved = _names(self._note, 'lasted'), _names(self._note, 'forgotten')
            self.lasted, self.forgotten = map(set, self._saved)

    async def save(self) -> None:
        """The next call retries a write that failed."""
        async with self._lock:
            lasted, forgotten = set(self.lasted), set(self.forgotten)
            if self._note:
                lists = {'lasted': sorted(lasted), 'forgotten': sorted(forgotten)}
                await self._note.save({key: names for key, names in lists.items() if names})
            self._saved = lasted, forgotten


def _names(note: Note, key: str) -> set[str]:
    try:
        return {name for name in note.saved.get(key, ()) if name.endswith('.service')}
    except (TypeError, AttributeError):  # What a damaged file held is learnt again.
        return set()
