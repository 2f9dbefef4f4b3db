"""Keeps the charm's watches running as they are added, changed and dropped.

It does no I/O of its own, so that `kicker.testing` can use it too.
"""

from __future__ import annotations

import dataclasses
import datetime
import functools
import time
from collections.abc import Awaitable, Callable, Mapping
from typing import Protocol

from .._delivery.ledger import Ledger
from .._protocol.settings import Spec, as_text, digest
from .._reading import UNREAD, Reading
from .._text import describe
from .._watches.base import Watch
from .._watches.specs import from_spec, normalised
from .._watches.subject import subject_of


class Running(Protocol):
    details: str
    """Why the latest probe failed, such as a traceback. It is for people, and no change."""

    @property
    def is_provisional(self) -> bool:
        """Whether it is not ready, though a watch that was ready would still be."""
        ...

    @property
    def awaits_stable(self) -> bool: ...

    def stop(self) -> None:
        """Report nothing more."""

    def forget(self, name: str) -> bool: ...

    def check(self) -> Awaitable[None]:
        """Probe now, and be done once the result is reported."""
        ...

    def next_report(self, waited: float, period: float | None) -> Awaitable[None]: ...

    def hurry(self) -> None:
        """Probe early until the watch is ready."""


Start = Callable[[str, Watch, Callable[[Reading], None]], Running | None]


@dataclasses.dataclass
class Entry:
    spec: Spec
    ledger: Ledger
    reading: Reading = UNREAD
    running: Running | None = None  # None for a watch that could not be defined.
    probed: float | None = None  # By the wall clock, for people.

    @functools.cached_property
    def digest(self) -> int:
        return digest(normalised(self.spec))

    @property
    def details(self) -> str:
        return self.running.details if self.running and not self.reading.ready else ''


class WatchSet:
    def __init__(
        self,
        start: Start,
        on_change: Callable[[str, Reading], None],
        prune_notes: Callable[[Mapping[str, Spec]], None] = lambda specs: None,
    ) -> None:
        """`start` gets a watch's name, the watch, and a function to report each reading to."""
        self._start_probing = start
        self._on_change = on_change
        self._prune_notes = prune_notes
        self._is_new = True
        self.entries: dict[str, Entry] = {}

    def define(self, specs: Mapping[str, Spec], ledger_of: Callable[[str], Ledger]) -> None:
        """Run exactly these watches. Those that are unchanged keep their readings."""
        for name, entry in list(self.entries.items()):
            gone = name not in specs or entry.ledger is not ledger_of(name)
            if gone or as_text(entry.spec) != as_text(specs[name]):
                del self.entries[name]
                if entry.running:
                    entry.running.stop()
                if gone:
                    entry.ledger.forget(name)
        if specs or not self._is_new:  # A daemon whose settings are damaged starts with none.
            self._prune_notes(specs)
        self._is_new = False
        for name, spec in specs.items():
            if name not in self.entries:
                self._start(name, spec, ledger_of(name))

    async def check(self, name: str) -> None:
        """Probe now, and return once the ledger has the result."""
        if running := self.entries[name].running:
            await running.check()

    def hurry(self, name: str) -> None:
        if (entry := self.entries.get(name)) and entry.running:
            entry.running.hurry()

    async def forget(self, name: str) -> bool:
        """Say whether any watch expected this, once the ledger has the readings without it."""
        running = [each.running for each in self.entries.values() if each.running]
        changed = [each for each in running if each.forget(name)]
        for each in changed:
            await each.check()
        return bool(changed)

    def _start(self, name: str, spec: Spec, ledger: Ledger) -> None:
        entry = self.entries[name] = Entry(spec, ledger)
        definition = None if spec['kind'] == 'undefined' else entry.digest
        jitter = spec.get('jitter', 0.0)
        ledger.define(name, jitter=jitter, definition=definition, subject=digest(subject_of(spec)))
        record = functools.partial(self._record, name, entry)
        if spec['kind'] == 'undefined':
            record(Reading('unknown', spec['reason']))
            return
        try:
            watch = from_spec(spec)
        except ValueError as error:
            record(Reading('unknown', f'cannot run: {describe(error)}'))
            return
        entry.running = self._start_probing(name, watch, record)

    def _record(self, name: str, entry: Entry, reading: Reading) -> None:
        entry.probed = time.time()
        provisional = bool(entry.running and entry.running.is_provisional)
        passing = bool(entry.running and entry.running.awaits_stable)
        if (current := entry.ledger.readings[name]) is None or reading != current:
            since = datetime.datetime.fromtimestamp(entry.probed, datetime.timezone.utc)
            current = entry.reading = dataclasses.replace(reading, since=since)
        if entry.ledger.record(name, current, provisional=provisional, passing=passing):
            self._on_change(name, current)
