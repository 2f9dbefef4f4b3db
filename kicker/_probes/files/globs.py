"""Finds what a pattern matches, as a shell does, and where a change could alter that.

`glob.glob` would not do: it has no limit, hides errors, and does not say where it looked.
"""

from __future__ import annotations

import errno
import fnmatch
import functools
import os
import re

from ..base import TooLargeError

MAX_MATCHES = 1000
# Each folder or link costs an inotify watch.
MAX_PLACES = 2000
ANY_DEPTH = '**'

_WILDCARD = re.compile(r'[*?[]')
_SET = re.compile(r'\[[!^]?\]?[^\]]*\]')
# What a path gives when it leads nowhere. ESRCH is from a process that has gone from /proc.
_ABSENT = (errno.ENOENT, errno.ENOTDIR, errno.ELOOP, errno.ESRCH)


def fits(name: str, part: str) -> bool:
    """Whether a name fits one part of a pattern. Only a dot matches a leading dot."""
    hidden = name.startswith('.') and not part.startswith('.')
    return not hidden and fnmatch.fnmatchcase(name, _with_plain_negation(part))


@functools.cache
def _with_plain_negation(part: str) -> str:
    """A shell takes `[^a]` for `[!a]`, and fnmatch does not."""
    return _SET.sub(lambda found: re.sub(r'^\[\^', '[!', found[0]), part)


class Search:
    """One pass over the file system. Call `run` in a thread."""

    def __init__(self, pattern: str) -> None:
        self._pattern = pattern
        self.cancelled = False
        self.matches: set[str] = set()
        self.folders: dict[str, set[str]] = {}
        """Each folder that was listed or would have been, and the parts that were sought in it."""
        self.paths: set[str] = set()
        """Possible matches that no listed folder tells all about: links, and literal names."""
        self.error: OSError | None = None
        """The first place that could not be read. The rest is still searched."""

    def run(self) -> None:
        parts = [part for part in self._pattern.split('/') if part]
        if parts[-1:] == [ANY_DEPTH]:
            parts.append('*')
        pending, seen = [('/', 0)], set[tuple[str, int]]()
        while pending and not self.cancelled:
            if (place := pending.pop()) in seen:
                continue
            seen.add(place)
            path, done = place
            try:
                if done == len(parts):
                    self._consider(path, followed=True)
                elif _WILDCARD.search(parts[done]):
                    pending += self._list(path, parts, done)
                else:
                    pending.append((os.path.join(path, parts[done]), done + 1))
            except OSError as error:
                if error.errno not in _ABSENT:
                    self.error = self.error or error

    def _list(self, folder: str, parts: list[str], done: int) -> list[tuple[str, int]]:
        """Take the matches in a folder, and return the places that are left to look at."""
        part = parts[done]
        self.folders.setdefault(folder, set()).add(part)
        self._check_places()
        places = [(folder, done + 1)] if part == ANY_DEPTH else []
        with os.scandir(folder) as entries:
            for entry in entries:
                if self.cancelled:
                    break
                if not fits(entry.name, part):
                    continue
                if part == ANY_DEPTH:
                    if entry.is_dir(follow_symlinks=False):
                        places.append((entry.path, done))
                elif done + 1 == len(parts) and not entry.is_symlink():
                    self._consider(entry.path, followed=False)
                elif entry.is_symlink() or entry.is_dir():
                    places.append((entry.path, done + 1))
        return sorted(places, reverse=True)  # So that the same error comes first each time.

    def _consider(self, path: str, *, followed: bool) -> None:
        if followed:
            self.paths.add(path)
            self._check_places()
            os.stat(path)
        if not self._pattern.endswith('/') or os.path.isdir(path):
            self.matches.add(path)
        if len(self.matches) > MAX_MATCHES:
            raise TooLargeError(f'over {MAX_MATCHES} paths match {self._pattern}')

    def _check_places(self) -> None:
        if len(self.folders) + len(self.paths) > MAX_PLACES:
            raise TooLargeError(f'{self._pattern} leads to over {MAX_PLACES} folders and links')
