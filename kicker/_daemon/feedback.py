"""Paces a ledger's kicks by the status that they leave: rechecks sooner, and damping later.

There is no I/O here and the clock is injected, so that it can be simulated.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Mapping

from .._names import LimitError
from .._protocol.kick_output import UnitStatus
from .._protocol.settings import Spec, as_text
from .._reading import Reading
from .._watches.workload_lists import LISTS
from .courier import Acknowledgement, Failure
from .damping import Damping, Source
from .ledger import Ledger
from .rechecks import Rechecks

# These kinds announce each start that was asked for. Others do so only through `wake_on`.
_OF_SYSTEMD = ('workload', 'service', 'snap')


class Feedback:
    def __init__(self, ledger: Ledger, clock: Callable[[], float], *, timer: str) -> None:
        """`timer` is the name under which rechecks are scheduled."""
        self._ledger = ledger
        self._clock = clock
        self._timer = timer
        self._damping = Damping()
        self._rechecks = Rechecks(self._damping)
        self._watches: Mapping[str, Spec] = {}
        self._readings: dict[str, Reading] = {}
        self._status: UnitStatus | None = None

    @property
    def needs_status(self) -> bool:
        return bool(self._watches) or self._rechecks.endless

    @property
    def backed_off(self) -> list[str]:
        return self._damping.backed_off

    def configure(self, watches: Mapping[str, Spec], *, recheck: bool = False) -> None:
        """Pace these watches. With `recheck`, rechecks follow any kick, and have no end."""
        for name, spec in self._watches.items():
            if as_text(spec) != as_text(watches.get(name)):
                self._damping.forget(name)
                self._readings.pop(name, None)
        self._watches = watches
        if recheck and not self._rechecks.endless:
            self._ledger.mark_all_changed()  # Only a kick can find out the status.
        elif self._rechecks.endless and not recheck:
            self._ledger.cancel(self._timer)
        self._rechecks.endless = recheck

    def note_change(self, name: str, reading: Reading, *, during_kick: bool) -> None:
        """Call this right after the ledger has recorded the change."""
        if name not in self._watches:
            return
        before, self._readings[name] = self._readings.get(name), reading
        if before is None:
            return
        services = _changed_services(before, reading) if self._is_workload(name) else {}
        if reading.ready and self._watches[name]['kind'] not in _OF_SYSTEMD:
            # One that was ready already has new data, such as a file that the hook rewrites.
            note = self._damping.note_cause if before.ready else self._damping.note_recovery
            note(Source(name), during_kick=during_kick)
        generation, now = self._ledger.generation, self._clock()
        for service, is_up in (services or {'': reading.ready}).items():
            self._damping.note_change(Source(name, service), generation, now, is_up=is_up)

    def note_start(self, name: str, unit: str, *, during_kick: bool) -> None:
        """Note that systemd was asked to start a unit which this watch follows."""
        if name in self._watches:
            source = Source(name, unit if self._is_workload(name) else '')
            self._damping.note_start(source, during_kick=during_kick)

    def note_outcome(self, outcome: Acknowledgement | Failure) -> None:
        """Call this before the ledger is cleared."""
        if isinstance(outcome, Acknowledgement):
            self._note_kick(outcome)
        elif outcome.kind == 'handler-failing':  # It may have restarted a service all the same.
            self._damping.note_failed_kick(self._clock())
        self.advance()

    def advance(self) -> None:
        """Tell the ledger which changes have to wait. Call this before the courier steps."""
        self._ledger.postponed = self._damping.postponed(self._clock())

    def _note_kick(self, kick: Acknowledgement) -> None:
        now, before, status = self._clock(), self._status, kick.status
        changed = status != before if status and before else None
        if changed:
            self._rechecks.note_new_status()
        for name in self._ledger.pending('watch').keys() & self._watches.keys():
            for source in self._damping.unseen(name) or [Source(name)]:
                self._rechecks.note_change(source, now, of_workload=self._is_workload(name))
        self._damping.note_kick(kick.generation, now, status_changed=changed)
        self._status = status
        gap = self._rechecks.next_gap(now, is_active=bool(status and status.name == 'active'))
        if gap is None:
            self._ledger.cancel(self._timer)
        else:
            with contextlib.suppress(LimitError):  # The charm has taken every timer.
                self._ledger.schedule(self._timer, after=gap)

    def _is_workload(self, name: str) -> bool:
        return self._watches[name]['kind'] == 'workload'


def _changed_services(before: Reading, after: Reading) -> dict[str, bool]:
    """Return the services that differ between two Workload readings, and whether each now runs."""
    if not (before.data and after.data):
        return {}
    old, new = (
        {(name, state) for state in LISTS for name in each.data[state]} for each in (before, after)
    )
    return {name: (name, 'running') in new for name, _ in old ^ new}
