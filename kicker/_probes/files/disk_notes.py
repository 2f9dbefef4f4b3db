"""Names the notes of `Disk` watches, and deletes those that no watch needs any more.

Who needs which is stored, since the hook that drops a watch may also restart the daemon.
"""

from __future__ import annotations

import contextlib
import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, cast

from ... import _files
from ..._watches.specs import from_spec
from .. import notes

if TYPE_CHECKING:
    from ..._watches.kinds.disk import Disk


def of_levels(watch: Disk) -> list[str]:
    return ['disk', watch.path, watch.min_free]


def of_volumes(path: str) -> list[str]:
    return ['volumes', normal(path)]


def normal(path: str) -> str:
    return os.path.normpath('/' + path.lstrip('/'))


def keep_only(specs: Mapping[str, Mapping[str, Any]]) -> None:
    """Take all of the charm's watches. After a failure, the next call tries again."""
    if not (folder := notes.folder()):
        return
    index = folder / 'disk-watches.json'
    before: dict[str, list[list[str]]] = {}
    with contextlib.suppress(*_files.DAMAGE):
        stored = (_files.load(index) or {})['needs']
        before = {name: [list(map(str, note)) for note in each] for name, each in stored.items()}
    needs = {name: _needs(spec, before.get(name, [])) for name, spec in specs.items()}
    needs = {name: each for name, each in needs.items() if each}
    if needs == before:
        return
    with contextlib.suppress(OSError):
        for note in (note for each in before.values() for note in each):
            if not any(note in each for each in needs.values()):
                (folder / notes.file_name(*note)).unlink(missing_ok=True)
        _files.save(index, {'needs': needs})


def _needs(spec: Mapping[str, Any], before: list[list[str]]) -> list[list[str]]:
    if spec['kind'] not in ('disk', 'undefined'):
        return []
    try:
        watch = cast('Disk', from_spec(spec))
    except ValueError:  # It cannot be defined just now, which does not drop it.
        return before
    return [of_levels(watch), *([of_volumes(watch.path)] if watch.expect_mount else [])]
