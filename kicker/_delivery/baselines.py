"""Each watch's baseline: the last known reading that the charm acknowledged.

A reading that differs from its baseline is a transition. There is no I/O here.
"""

from __future__ import annotations

import collections
from collections.abc import Iterable
from typing import NamedTuple

from .. import _reading
from .._protocol.records import StoredBaseline
from .._reading import Reading

# Kicks run one at a time. The others are for a kick that an earlier daemon left running.
_REMEMBERED_KICKS = 4


class Baseline(NamedTuple):
    definition: int
    """The digest of the watch's spec."""
    reading: Reading
    earlier_ready: Reading | None = None
    """If `reading` is not ready, the last one before it that was."""
    subject: int | None = None
    """The digest of what it watches. Readings are compared if either digest is the same."""

    @property
    def last_ready(self) -> Reading | None:
        return self.reading if self.reading.ready else self.earlier_ready

    @classmethod
    def from_json(cls, fields: StoredBaseline) -> Baseline:
        earlier = _reading.from_json(ready) if (ready := fields['earlier_ready']) else None
        reading = _reading.from_json(fields['reading'])
        return cls(int(fields['definition']), reading, earlier, fields.get('subject'))

    def to_json(self) -> StoredBaseline:
        return {
            'definition': self.definition,
            'subject': self.subject,
            'reading': _reading.to_json(self.reading),
            'earlier_ready': _reading.to_json(self.earlier_ready) if self.earlier_ready else None,
        }

    def under(self, definition: int, subject: int | None) -> Baseline | None:
        """Return it for a new definition, unless that watches something else."""
        is_same = definition == self.definition or (
            subject is not None and subject == self.subject
        )
        return self._replace(definition=definition, subject=subject) if is_same else None


class _Latest(NamedTuple):
    reading: Reading
    provisional: bool
    passing: bool


class Baselines:
    def __init__(self) -> None:
        self.acknowledged: dict[str, Baseline] = {}
        self.edits = 0  # Rises whenever `acknowledged` changes in more than a reason.
        self._definitions: dict[str, int | None] = {}
        self._subjects: dict[str, int | None] = {}
        self._latest: dict[str, _Latest] = {}
        self._shown = collections.deque[tuple[int, dict[str, Baseline | None]]](
            maxlen=_REMEMBERED_KICKS
        )

    def define(self, name: str, definition: int | None, subject: int | None = None) -> None:
        """Another subject ends the baseline. A spell without any definition does not."""
        self._definitions[name], self._subjects[name] = definition, subject
        self._latest.pop(name, None)
        if definition is None:
            return
        if (old := self.acknowledged.get(name)) and (new := old.under(definition, subject)) != old:
            if new:
                self.acknowledged[name] = new
            else:
                del self.acknowledged[name]
            self.edits += 1
        for _, shown in self._shown:
            if seen := shown.get(name):
                shown[name] = seen.under(definition, subject)

    def redefine(self, name: str, definition: int) -> None:
        """Keep a baseline under another digest of the same definition."""
        self.acknowledged[name] = self.acknowledged[name]._replace(definition=definition)
        self.edits += 1

    def forget(self, name: str) -> None:
        self._definitions.pop(name, None)
        self._subjects.pop(name, None)
        self._latest.pop(name, None)

    def record(self, name: str, reading: Reading, *, provisional: bool, passing: bool) -> None:
        """A `provisional` reading is not ready, though a watch that was ready would still be.

        If its source is `passing`, it only counts out `stable`, and is no first baseline either.
        """
        self._latest[name] = _Latest(reading, provisional, passing)

    def known(self, name: str) -> Reading | None:
        """Return the latest reading, if it is fit to compare with the baseline."""
        latest, previous = self._latest.get(name), self.previous(name)
        if latest is None or latest.reading.state == 'unknown':
            return None
        may_be_ready = latest.passing if previous is None else previous.ready
        return None if latest.provisional and may_be_ready else latest.reading

    def previous(self, name: str) -> Reading | None:
        return baseline.reading if (baseline := self._comparable(name)) else None

    def last_ready(self, name: str) -> Reading | None:
        return baseline.last_ready if (baseline := self._comparable(name)) else None

    def transitions(self, names: Iterable[str]) -> list[str]:
        return [name for name in names if _differ(self.previous(name), self.known(name))]

    def show(self, generation: int) -> None:
        """Note what a kick sees, since the readings may move on before it is acknowledged."""
        shown = dict[str, Baseline | None].fromkeys(self._definitions)
        for name, definition in self._definitions.items():
            if definition is not None and (reading := self.known(name)) is not None:
                shown[name] = Baseline(definition, reading, subject=self._subjects[name])
        self._shown.append((generation, shown))

    def acknowledge(self, generation: int) -> None:
        shown = dict(self._shown).get(generation)
        if shown is None:
            return
        watched = shown.keys() | self._definitions.keys()
        for name in self.acknowledged.keys() - watched:
            del self.acknowledged[name]
            self.edits += 1
        for name, baseline in shown.items():
            if baseline is None:
                continue
            old = self.acknowledged.get(name)
            if old and not baseline.reading.ready:
                baseline = baseline._replace(earlier_ready=old.last_ready)
            if baseline != old:
                self.acknowledged[name] = baseline
                self.edits += not old or _differ(old.reading, baseline.reading)

    def _comparable(self, name: str) -> Baseline | None:
        return None if self._definitions.get(name) is None else self.acknowledged.get(name)


def _differ(previous: Reading | None, current: Reading | None) -> bool:
    if previous is None or current is None:
        return False
    return (previous.state, previous.data) != (current.state, current.data)
