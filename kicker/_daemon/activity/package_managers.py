"""Tells whether dpkg or snapd is at work, and so may have stopped a service on purpose."""

from __future__ import annotations

import math
from collections.abc import Callable, Set

from ... import _files
from ..._clock import uptime
from ..._locks import is_locked
from ..._paths import Paths
from ..._probes.base import ProbeError
from ..._tasks import Tasks, within
from ..._threads import Threads

# apt holds the first from one run of dpkg to the next.
_DPKG_LOCKS = ('var/lib/dpkg/lock-frontend', 'var/lib/dpkg/lock')
# snapd replaces this before it begins a change, and whenever one makes progress.
_SNAPD_STATE = 'var/lib/snapd/state.json'
_ASK_GAP = 0.1


class PackageManagers:
    timeout = 5.0

    def __init__(self, paths: Paths, wake: Callable[[], None]) -> None:
        self._dpkg_locks = [str(paths.root / name) for name in _DPKG_LOCKS]
        self._snapd_state = paths.root / _SNAPD_STATE
        self._wake = wake
        self._tasks = Tasks()
        self._asked_about: object = None
        self._answered_about: object = None
        self._ask_at = -math.inf  # Infinite while a question is open.
        self._snaps: frozenset[str] = frozenset()  # Of all callers, so that one answer serves.
        self._changing: set[str] = set()
        self.in_thread = Threads().run

    def work(self, snaps: Set[str]) -> str | None:
        """Name the work in progress. Of snapd's, only that on these snaps counts."""
        if any(map(is_locked, self._dpkg_locks)):
            return 'dpkg to finish'
        if not snaps:
            return None
        self._snaps = self._snaps.union(snaps)
        subject = _files.identity(self._snapd_state), self._snaps
        if (subject != self._asked_about or self._changing) and uptime() >= self._ask_at:
            self._asked_about, self._ask_at = subject, math.inf
            self._tasks.spawn(self._ask_snapd(self._snaps))
        if changing := self._changing.intersection(snaps):
            return f'snapd to finish with {min(changing)}'
        return None if subject == self._answered_about else 'an answer from snapd'

    async def _ask_snapd(self, snaps: Set[str]) -> None:
        from ..._probes.systemd import snapd  # Most daemons never need HTTP.

        try:
            self._changing = await within(self.timeout, snapd.changing(self, snaps))
        except (OSError, ProbeError):  # A snapd that is broken must not hold kicks for good.
            self._changing = set()
        finally:
            self._answered_about = self._asked_about
            self._ask_at = uptime() + (_ASK_GAP if self._changing else 0.0)
            self._wake()
