"""Sums up the watches of a principal in one reading, for its subordinate's status."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from .._reading import UNREAD, Reading
from .._text import listed, one_line

_MAX_CAUSE = 100
# With the names of every watch, these still fit in a reading.
_MAX_BACKED_OFF = 64


def readiness(readings: Mapping[str, Reading | None], backed_off: Sequence[str]) -> Reading:
    known = {name: UNREAD if each is None else each for name, each in readings.items()}
    # What is known to be wrong comes first, since only the first cause is given.
    names = sorted((n for n in known if not known[n]), key=lambda n: known[n].state == 'unknown')
    data = {'not-ready': names, 'backed-off': backed_off[:_MAX_BACKED_OFF]}
    if not names:
        return Reading('ready', data=data)
    cause = one_line(known[names[0]].reason, _MAX_CAUSE)
    first = f'{names[0]} ({cause})' if cause else names[0]
    return Reading('not-ready', listed([first, *names[1:]], 6), data)
