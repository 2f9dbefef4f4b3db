"""Writes the state file: a line for each change, and now and then the whole of it anew."""

from __future__ import annotations

import contextlib
import logging
import os
from pathlib import Path

from .. import _files
from .._paths import Paths
from .._protocol import format_1, state
from .._protocol.records import Sections
from .._text import describe

logger = logging.getLogger(__name__)

# The file is written anew once it has grown by its own size and this much more. So rewriting it
# costs no more than the changes did, and a small one is not rewritten every few changes.
_SLACK_BYTES = 64 << 10


class StateFile:
    def __init__(self, paths: Paths) -> None:
        """Load the state. A file that is damaged or of format 1 is replaced at once."""
        self._path = paths.state
        self._damaged: set[Path] = set()
        self._must_rewrite = False
        self.error = ''
        """Why the file is out of date, if it is."""
        self._saved, is_current = state.load(paths, self.note_damage)
        self.sections = dict(self._saved)
        """What the file is to hold."""
        self._leftovers = format_1.other_files(paths)
        self._identity = _files.identity(self._path)
        self._must_rewrite |= bool(self._leftovers or (self._identity and not is_current))
        self._size = self._path.stat().st_size if self._identity else 0
        self._max_size = _limit(len(state.whole_file(self._saved)))
        self.save({})

    def note_damage(self, path: Path, error: Exception) -> None:
        """Keep a copy of a file that cannot all be read, and have the state written anew."""
        if path not in self._damaged:
            keep_copy(path, error)
        self._damaged.add(path)
        self._must_rewrite = True

    def save(self, sections: Sections) -> bool:
        """Replace these sections, and say whether the file is up to date.

        On a full disk they are kept in memory, and each call tries again.
        """
        if not (sections or self.error or self._must_rewrite):
            return True
        self.sections |= sections
        try:
            self._write()
        except OSError as error:
            if not self.error:
                logger.error('Cannot save the state, which a restart would lose: %s', error)
            self.error = error.strerror or describe(error)
        else:
            self._saved, self.error = dict(self.sections), ''
        return not self.error

    def _write(self) -> None:
        line = state.changes(self._saved, self.sections)
        if self._must_rewrite:
            self._rewrite()
        elif not (line or self.error):
            return
        elif self._saved and self._identity and self._identity == _files.identity(self._path):
            self._append(line)
        else:  # It is the first change, or somebody has deleted or edited the file.
            self._rewrite()
        if self._size > self._max_size:
            self._max_size = _limit(self._size)  # Without room for a copy, do not try each time.
            with contextlib.suppress(OSError):
                self._rewrite()

    def _append(self, line: bytes) -> None:
        try:
            with open(self._path, 'r+b') as file:
                file.seek(self._size)
                if self.error:
                    file.truncate()  # The last try may have left a part of its line.
                file.write(line)
                file.flush()
                os.fsync(file.fileno())
            self._size += len(line)
        finally:
            self._identity = _files.identity(self._path)

    def _rewrite(self) -> None:
        content = state.whole_file(self.sections)
        self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        _files.replace(self._path, content)
        self._identity = _files.identity(self._path)
        self._size, self._max_size = len(content), _limit(len(content))
        self._must_rewrite = False
        while self._leftovers:  # Only now is what they hold sure to be on the disk.
            with contextlib.suppress(OSError):
                self._leftovers.pop().unlink()


def keep_copy(path: Path, error: Exception) -> None:
    """Give a damaged file a second name, under which it stays once it is replaced or deleted."""
    copy = path.with_name(f'unreadable-{path.name}')
    message = 'Going on without what is unreadable in %s, which is kept as %s: %s'
    logger.error(message, path, copy, describe(error))
    with contextlib.suppress(OSError):
        copy.unlink(missing_ok=True)
        copy.hardlink_to(path)


def _limit(size: int) -> int:
    return 2 * size + _SLACK_BYTES
