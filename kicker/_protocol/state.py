"""The format of `state.json`, which the daemon writes, and hooks and the command may read.

The state is made of sections, each a mapping. The file has one JSON object on each line: first the
format, and then changes, which apply in order and in which `null` deletes an entry::

    {"format": 2}
    {"notices": {"vip": {"times": 1, "data": {}}}, "batches": {"0123456789abcdef": true}}
    {"notices": {"vip": null}}

So a change costs the size of its entries, however large the rest is. See `records.py` for them.
"""

from __future__ import annotations

import contextlib
import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from .._files import DAMAGE, UnreadableError
from .._paths import Paths
from . import format_1

if TYPE_CHECKING:
    from .records import Sections

FORMAT = 2


class Loaded(NamedTuple):
    sections: Sections
    is_current: bool
    """Whether they came from a file of this format."""


def load(
    paths: Paths, on_damage: Callable[[Path, Exception], None] = lambda path, error: None
) -> Loaded:
    """Return all of the state that can be read. This changes no file."""
    found, lines = None, list[bytes]()
    with contextlib.suppress(OSError, *DAMAGE):  # Reading it as format 1 then names the fault.
        first, _, rest = paths.state.read_bytes().partition(b'\n')
        lines = rest.splitlines(keepends=True)
        found = json.loads(first)['format']
    if found is None and lines and lines[0].startswith(b'{'):  # Format 1 is a single object.
        on_damage(paths.state, UnreadableError('line 1 is damaged'))
        found = FORMAT
    if found not in (None, 1, FORMAT):
        on_damage(paths.state, UnreadableError(f'its format is {found!r}, not {FORMAT}'))
    if found != FORMAT:
        return Loaded(format_1.load(paths, on_damage), is_current=False)
    sections: Sections = {}
    for number, line in enumerate(lines, start=2):
        try:
            _apply(line, sections)
        except DAMAGE as error:
            on_damage(paths.state, UnreadableError(f'line {number} is damaged: {error}'))
    return Loaded(sections, is_current=True)


def whole_file(sections: Sections) -> bytes:
    """Each section gets a line of its own, so that damage to one spares the others."""
    lines = (_line({name: entries}) for name, entries in sections.items())
    return b''.join([_line({'format': FORMAT}), *lines])


def changes(before: Sections, after: Sections) -> bytes:
    """Return the line that turns one state into the other, or nothing if they are equal."""
    changed: Sections = {}
    for name, new in after.items():
        if (old := before.get(name, {})) != new:
            changed[name] = dict.fromkeys(old.keys() - new.keys())
            changed[name] |= {key: value for key, value in new.items() if value != old.get(key)}
    return _line(changed) if changed else b''


def _line(content: Mapping[str, object]) -> bytes:
    return json.dumps(content).encode() + b'\n'


def _apply(line: bytes, sections: Sections) -> None:
    if not line.endswith(b'\n'):
        raise ValueError('it was cut short')
    for name, changed in json.loads(line).items():
        entries = sections.setdefault(name, {})
        for key, value in changed.items():
            if value is None:
                entries.pop(key, None)
            else:
                entries[key] = value
