"""The changes behind `kicker history`, as lines of JSON in two files of bounded size.

The journal cannot be their store: it may be volatile, and a noisy workload rotates it in hours.
"""

from __future__ import annotations

import contextlib
import json
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, TypedDict

from .._files import FORMAT
from .._paths import Paths
from .._reading import State

# Each file holds about 2,000 changes.
_MAX_BYTES = 512 * 1024


class Change(TypedDict):
    time: float
    boot: str
    """Differs after a reboot."""
    watch: str
    state: State
    reason: str
    services: dict[str, str]
    """A few of those that went wrong with this change, each with its state."""
    lost_addresses: list[str]
    details: list[str]
    """The last lines that a failed probe printed."""
    digest: int
    """Tells a new daemon whether its first reading is news."""


def append(paths: Paths, changes: Iterable[Change]) -> None:
    """Add to the log, with no sync: that could hold up the daemon's loop."""
    older, newer = _files(paths)
    with contextlib.suppress(FileNotFoundError):
        if newer.stat().st_size >= _MAX_BYTES:
            newer.replace(older)
    # The break comes first, so that a line which a full disk cut short spoils no other.
    lines = ''.join('\n' + json.dumps({'format': FORMAT, **change}) for change in changes)
    with open(os.open(newer, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600), 'w') as file:
        file.write(lines)


def read(paths: Paths) -> Iterator[Change]:
    """Yield the changes, oldest first, and skip damaged lines."""
    for path in _files(paths):
        with contextlib.suppress(FileNotFoundError), path.open('rb') as file:
            yield from filter(None, map(_parse, file))


def _parse(line: bytes) -> Change | None:
    with contextlib.suppress(ValueError, LookupError, TypeError, AttributeError):
        fields: Any = json.loads(line)
        if fields.pop('format') == FORMAT and fields.keys() >= Change.__required_keys__:
            return fields
    return None


def _files(paths: Paths) -> tuple[Path, Path]:
    return paths.state_folder / 'changes.1.jsonl', paths.state_folder / 'changes.jsonl'
