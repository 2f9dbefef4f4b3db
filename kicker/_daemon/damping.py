"""Backs off from sources whose kicks do no good, or whose changes our own kicks cause.

A source is a watch, or one service of a Workload watch. Its changes are only ever delayed. There
is no I/O here, and times are passed in.
"""

from __future__ import annotations

import dataclasses
import math
from typing import NamedTuple

# A restart takes two kicks and leaves the status as it was. Two restarts are not yet flapping.
_FUTILE_KICKS = 4
_RESTARTS_BY_KICK = 3
# Without systemd's word, a source that comes up after a kick may or may not owe that to it.
_DOUBTFUL_RESTART = 0.25
# Kicks for quick restarts do not show that the charm would overlook a lasting change. So once a
# source has held still this long, it gets one kick early for being up, and one for being down.
_STEADY = 2.0

# With the kicks that come before them, these allow under 10 in any 5 minutes.
GAPS = (4.0, 16.0, 64.0, 120.0)
# A loop with pauses this long makes 10 kicks in 5 minutes.
QUIET_SPELL = 60.0


class Source(NamedTuple):
    watch: str
    service: str = ''


@dataclasses.dataclass
class _Record:
    futile_kicks: int = 0
    restarts_by_kick: float = 0.0
    kicked_at: float = -math.inf
    changed_at: float = -math.inf
    is_up: bool = False
    tried_steady: frozenset[bool] = frozenset()  # The values of `is_up` that had their early kick.
    has_restarted: bool = False  # Since the last kick, so that each counts once.
    is_start_announced: bool = False
    was_delayed: bool = False
    # The generations of its first change that no kick has seen, and of its last change.
    first_unseen: float = math.inf
    last: int = 0

    @property
    def gap(self) -> float:
        excess = max(
            self.futile_kicks - _FUTILE_KICKS, int(self.restarts_by_kick) - _RESTARTS_BY_KICK
        )
        return GAPS[min(excess, len(GAPS) - 1)] if excess >= 0 else 0.0

    @property
    def is_seen(self) -> bool:
        return self.first_unseen == math.inf

    @property
    def kick_at(self) -> float:
        if not self.gap:
            return -math.inf
        if self.restarts_by_kick >= _RESTARTS_BY_KICK or self.is_up in self.tried_steady:
            return self.kicked_at + self.gap
        return min(self.kicked_at + self.gap, self.changed_at + _STEADY)

    def count_restart(self, weight: float) -> None:
        if not self.has_restarted:
            self.restarts_by_kick += 1 if self.restarts_by_kick >= _RESTARTS_BY_KICK else weight
            self.has_restarted = True


class Damping:
    def __init__(self) -> None:
        self._records: dict[Source, _Record] = {}

    @property
    def backed_off(self) -> list[str]:
        """Name the sources that have had to wait, and have not been quiet since."""
        delayed = (source for source, each in self._records.items() if each.was_delayed)
        return sorted({source.service or source.watch for source in delayed})

    def note_change(self, source: Source, generation: int, now: float, *, is_up: bool) -> None:
        self._forget_quiet_sources(now)
        record = self._records.setdefault(source, _Record())
        record.first_unseen, record.last = min(record.first_unseen, generation), generation
        record.is_up, record.changed_at = is_up, now

    def note_recovery(self, source: Source, *, during_kick: bool) -> None:
        """Note that a source whose starts may go unannounced is up, before noting that change."""
        if not (record := self._records.get(source)):
            return
        if record.is_start_announced:
            record.is_start_announced = False
        elif during_kick or record.is_seen:
            record.count_restart(1 if during_kick else _DOUBTFUL_RESTART)
        else:  # It came back before any kick had seen it down.
            record.restarts_by_kick = 0

    def note_start(self, source: Source, *, during_kick: bool) -> None:
        """Note that systemd was just asked to start its service, however long that will take."""
        self.note_cause(source, during_kick=during_kick)
        if record := self._records.get(source):
            record.is_start_announced = True

    def note_cause(self, source: Source, *, during_kick: bool) -> None:
        """Note that something has just acted on the source: our kick, if one runs."""
        if record := self._records.get(source):
            if during_kick:
                record.count_restart(1)
            else:
                record.restarts_by_kick = 0

    def note_kick(self, generation: int, now: float, *, status_changed: bool | None) -> None:
        """Count a kick that saw this generation. Whether the status changed may be unknown."""
        seen = [each for each in self._records.values() if each.first_unseen <= generation]
        for record in self._records.values():
            record.has_restarted = False
            # A source that is backed off takes no credit for a kick that another caused.
            if status_changed and (not record.gap or (len(seen) == 1 and seen[0] is record)):
                record.futile_kicks, record.tried_steady = 0, frozenset()
                record.was_delayed &= record.gap > 0
        for record in seen:
            if record.gap and now - record.changed_at >= _STEADY:
                record.tried_steady |= {record.is_up}
            record.futile_kicks += status_changed is False
            record.kicked_at = now
            record.first_unseen = record.last if record.last > generation else math.inf

    def note_failed_kick(self, now: float) -> None:
        for record in self._records.values():
            record.has_restarted = False
            if not record.is_seen:
                record.kicked_at = now

    def postponed(self, now: float) -> dict[str, float]:
        """Return the watches whose unseen changes are all backed off, each with when to kick."""
        self._forget_quiet_sources(now)
        times: dict[str, float] = {}
        for source, record in self._records.items():
            if not record.is_seen:
                at = record.kick_at
                record.was_delayed |= at > now
                times[source.watch] = min(at, times.get(source.watch, math.inf))
        return {watch: at for watch, at in times.items() if at > -math.inf}

    def unseen(self, watch: str) -> list[Source]:
        return [s for s, each in self._records.items() if s.watch == watch and not each.is_seen]

    def gap(self, source: Source) -> float:
        return self._records[source].gap if source in self._records else 0.0

    def forget(self, watch: str) -> None:
        self._records = {s: record for s, record in self._records.items() if s.watch != watch}

    def _forget_quiet_sources(self, now: float) -> None:
        for source, record in list(self._records.items()):
            if record.is_seen and now - record.kicked_at >= QUIET_SPELL:
                del self._records[source]
