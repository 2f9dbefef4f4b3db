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
    """The digest of the watch's spec. Readings of different definitions are not compared."""
    reading: Reading
    earlier_ready: Reading | None = None
    """If `reading` is not ready, the last one before it that was."""

    @property
    def last_ready(self) -> Reading | None:
        return self.reading if self.reading.ready else self.earlier_ready

    @classmethod
    def from_json(cls, fields: StoredBaseline) -> Baseline:
        earlier = _reading.from_json(ready) if (ready := fields['earlier_ready']) else None
        return cls(fields['definition'], _reading.from_json(fields['reading']), earlier)

    def to_json(self) -> StoredBaseline:
        return {
            'definition': self.definition,
            'reading': _reading.to_json(self.reading),
            'earlier_ready': _reading.to_json(self.earlier_ready) if self.earlier_ready else None,
        }


class Baselines:
    def __init__(self) -> None:
        self.acknowledged: dict[str, Baseline] = {}
        self.edits = 0  # Rises whenever `acknowledged` changes.
        self._definitions: dict[str, int] = {}
        self._known: dict[str, Reading] = {}
        self._shown = collections.deque[tuple[int, dict[str, Baseline | None]]](
            maxlen=_REMEMBERED_KICKS
        )

    def define(self, name: str, definition: int) -> None:
        self._definitions[name] = definition
        self._known.pop(name, None)

    def forget(self, name: str) -> None:
        self._definitions.pop(name, None)
        self._known.pop(name, None)

    def record(self, name: str, reading: Reading, *, provisional: bool) -> None:
        """A `provisional` reading is not ready only for `stable`, though nothing has failed."""
        was_ready = (previous := self.previous(name)) is not None and previous.ready
        if reading.state == 'unknown' or (provisional and was_ready):
            self._known.pop(name, None)
        elif name in self._definitions:
            self._known[name] = reading

    def previous(self, name: str) -> Reading | None:
        return baseline.reading if (baseline := self._comparable(name)) else None

    def last_ready(self, name: str) -> Reading | None:
        return baseline.last_ready if (baseline := self._comparable(name)) else None

    def transitions(self, names: Iterable[str]) -> list[str]:
        return [name for name in names if _differ(self.previous(name), self._known.get(name))]

    def show(self, generation: int) -> None:
        """Note what a kick sees, since the readings may move on before it is acknowledged."""
        shown = {
            name: Baseline(definition, self._known[name]) if name in self._known else None
            for name, definition in self._definitions.items()
        }
        self._shown.append((generation, shown))

    def acknowledge(self, generation: int) -> None:
        shown = dict(self._shown).get(generation)
        if shown is None:
            return
        watched = shown.keys() | self._definitions.keys()
        updated = {name: old for name, old in self.acknowledged.items() if name in watched}
        for name, baseline in shown.items():
            if baseline is None:
                continue
            old = updated.get(name)
            if old and old.definition == baseline.definition and not baseline.reading.ready:
                baseline = baseline._replace(earlier_ready=old.last_ready)
            if baseline != old:
                updated[name] = baseline
        if updated != self.acknowledged:
            self.acknowledged = updated
            self.edits += 1

    def _comparable(self, name: str) -> Baseline | None:
        baseline = self.acknowledged.get(name)
        return (
            baseline if baseline and baseline.definition == self._definitions.get(name) else None
        )


def _differ(previous: Reading | None, current: Reading | None) -> bool:
    if previous is None or current is None:
        return False
    return (previous.state, previous.data) != (current.state, current.data)
