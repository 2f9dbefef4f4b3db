"""Finds out whether a Service watch's unit is a one-shot, and follows its runs if so."""

from __future__ import annotations

import asyncio
import fnmatch
import math
import re
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ..._watches.unit_names import is_pattern
from ..base import Host
from ..notes import Note
from . import journal
from .note_keeper import NoteKeeper
from .runs import Run, Runs
from .shared_connection import JOBS_RULE, SharedConnection, service_rules
from .unit import Unit, name_of, path_of
from .unit_queries import UnitQueries

# journald may not have written the end of a run when we first ask.
_SECOND_LOOK = 0.5
_MAX_INSTANCES = 100


class _JournalTurns(asyncio.Lock):
    """Hundreds of watches may start together."""


class OneShot:
    def __init__(self, host: Host, name: str) -> None:
        self._host, self._name = host, name
        self._connection = host.shared(SharedConnection)
        note = Note(host, 'runs', name)
        self._path = None if is_pattern(name) else path_of(name)
        self._source = note.saved.get('source')  # 'file' or 'transient', for a one-shot.
        self._may_be_one = False  # It is one, or has no unit file and so may be transient.
        self._caught_up_on: object = None  # The connection that has brought every signal since.
        self._keeper = NoteKeeper(host, note, self._content)
        self.is_one = False
        self.remains = bool(note.saved.get('remains'))
        """Whether it has ``RemainAfterExit=yes``."""
        self.runs = Runs()
        self.runs.restore(note.saved)

    @property
    def is_job(self) -> bool:
        """Whether it is a one-shot that is inactive when it has succeeded."""
        return self.is_one and not self.remains

    @property
    def is_unused(self) -> bool:
        return self.is_job and not (self.runs.last or self.runs.under_way)

    def follows(self, unit: str) -> bool:
        if self._path:
            return self._may_be_one and unit == name_of(self._path)
        return self._may_be_one and fnmatch.fnmatchcase(unit, self._name)

    def rules(self) -> Iterator[str]:
        if self._may_be_one:
            yield from service_rules(self._path)
            yield f"{JOBS_RULE},arg2='{name_of(self._path)}'" if self._path else JOBS_RULE

    def on_properties(self, unit: str, properties: Mapping[str, Any]) -> bool:
        """Return whether the unit has to be read: a transient one's type is new at each start."""
        if 'Result' not in properties:
            return False
        if properties['SubState'] == 'running':
            self._drop()
            return False
        before = self.runs.under_way
        self.runs.take(unit, properties, since=math.inf)
        self._keeper.update()
        return self._source != 'file' and self.runs.under_way != before

    def on_job_end(self, name: str, job: int, result: str) -> None:
        self.runs.take_job_end(name, job, result)
        self._keeper.update()

    def forget(self, name: str) -> bool:
        """Stop counting a failed instance, which may never run again."""
        names = fnmatch.filter(self.runs.failed, name) if is_pattern(self._name) else []
        for each in names:
            del self.runs.failed[each]
        self._keeper.update()
        return bool(names)

    async def read(self, queries: UnitQueries, units: Sequence[Unit], *, is_group: bool) -> None:
        """`units` are the one that is named, or the loaded instances, and have just been read."""
        if is_group or not self._name.endswith('.service'):
            self._may_be_one = False
            self._drop()
            return
        self._path = self._path and units[0].path
        await self._read_type(queries, units)
        if not self._may_be_one:
            return
        self._connection.match(self.rules())
        bus, since = self._connection.bus, self.runs.known_until
        has_gap = self._caught_up_on is not bus
        if self.is_one:
            await self._read_runs(queries, units, since, has_gap=has_gap)
        if has_gap:
            self._caught_up_on = bus
            self._host.spawn(self._look_again(self.runs, since))
        # Of a transient unit that has gone, we know only that it ran and was never active.
        if not self._source and self.runs.last and not self.runs.under_way:
            self._source, self.is_one = 'transient', True
        self._keeper.update()

    async def _read_type(self, queries: UnitQueries, units: Sequence[Unit]) -> None:
        # With no instance loaded, any other shows what its template is.
        path = units[0].path if units else path_of(re.sub(r'[*?]', 'x', self._name))
        found = await queries.service_type(path)
        if found is None:
            self._may_be_one = self._path is not None
            if self._source == 'file':
                self._drop()
        elif found.is_one_shot:
            self._may_be_one, self.remains = True, found.remains
            self._source = 'transient' if found.is_transient else 'file'
        else:
            self._may_be_one = found.is_transient  # The next of this name may be.
            self._drop()
        self.is_one = bool(self._source)

    async def _read_runs(
        self, queries: UnitQueries, units: Sequence[Unit], since: float, *, has_gap: bool
    ) -> None:
        runs, current = self.runs, dict[str, str]()
        if has_gap and since and self._path:
            await self._read_missed_runs(queries, self._path, since)
        begun = dict(runs.begun)
        names = [name_of(self._path)] if self._path else self._instances_to_read(units, has_gap)
        for name in names:
            properties = await queries.all_properties(path_of(name))
            if properties.get('Type') == 'oneshot':
                current[name] = bytes(properties['InvocationID']).hex()
                runs.take(name, properties, since=since if has_gap else runs.known_until)
            else:
                runs.note_unloaded(name)
        lost = {
            name: run
            for name in names
            if (run := begun.get(name)) and runs.begun.get(name) == run != current.get(name)
        }
        if lost or (has_gap and not (self._path and runs.last and any(current.values()))):
            await self._read_journal(since)
        for name, run in lost.items():
            if runs.begun.get(name) == run:
                runs.end(Run(name, run, 'unknown'))
        runs.known_until = runs.known_until or time.time()

    async def _read_missed_runs(self, queries: UnitQueries, path: str, since: float) -> None:
        """A unit that stays loaded shows only its last run. One before it may have failed."""
        latest = bytes((await queries.all_properties(path)).get('InvocationID', b'')).hex()
        if latest and not (self.runs.last and self.runs.last.id == latest):
            await self._read_journal(since)

    def _instances_to_read(self, units: Sequence[Unit], has_gap: bool) -> list[str]:
        """There may be thousands. Signals tell of the others, or else the journal."""
        known = self.runs.under_way
        names = {each.name for each in units if each.has_job} - known
        if has_gap:
            names |= {each.name for each in units if each.active_state == 'failed'}
        return [*(sorted(known) if has_gap else ()), *sorted(names)[:_MAX_INSTANCES]]

    async def _read_journal(self, since: float) -> None:
        name, runs = name_of(self._path) if self._path else self._name, self.runs
        last = runs.last
        logged = await self._host.in_thread(
            'journal', lambda: journal.latest_runs(name, this_boot=not since)
        )
        if runs.last != last:  # A signal has brought something newer.
            logged = [each for each in logged if runs.begun.get(each.run.unit) == each.run.id]
        elif not self._source:
            logged = [each for each in logged[-1:] if each.is_one_shot]
        unknown = last.id if last and last.result == 'unknown' else None
        for ended_at, run, _ in logged:
            if ended_at > since or run.id in (unknown, runs.begun.get(run.unit)):
                runs.end(run)

    async def _look_again(self, runs: Runs, since: float) -> None:
        await asyncio.sleep(_SECOND_LOOK)
        async with self._host.shared(_JournalTurns):
            before = self.runs.last
            if before or self.runs is not runs:  # The unit may have been removed meanwhile.
                since = self.runs.known_until
            if self._may_be_one and not self.runs.under_way:
                await self._read_journal(since)
            if self.runs.last != before:
                self._host.hint()

    def _drop(self) -> None:
        # The journal keeps the runs of a unit that was removed, which are not a transient one's.
        known_until = time.time() if self._source else self.runs.known_until
        self._source, self.is_one, self.remains, self.runs = None, False, False, Runs()
        self.runs.known_until = known_until
        if not self._may_be_one:
            self._caught_up_on = None
        self._keeper.update()

    def _content(self) -> dict[str, Any]:
        if not self._source:
            return {'known_until': self.runs.known_until} if self.runs.known_until else {}
        return {'source': self._source, 'remains': self.remains, **self.runs.saved()}
