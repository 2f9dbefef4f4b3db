"""Finds what a pattern matches, and the places where a change could alter that.

`glob` gets one part of the pattern at a time. Given the whole, it would search without limit,
follow links for `**`, take an unreadable folder for an empty one, and not say where it looked.
"""

from __future__ import annotations

import errno
import glob
import os
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from ..base import TooLargeError

MAX_MATCHES = 1000
# Each folder or link costs an inotify watch.
MAX_PLACES = 2000

_ANY_DEPTH = '**'
_SET = re.compile(r'\[[!^]?\]?[^\]/]*\]')
# What a path gives when it leads nowhere. ESRCH is from a process that has gone from /proc.
_ABSENT = (errno.ENOENT, errno.ENOTDIR, errno.ELOOP, errno.ESRCH)


class Folder(NamedTuple):
    """A folder whose entries matter, if their names fit one of the patterns."""

    path: str
    patterns: tuple[str, ...]
    recursive: bool


class Search:
    """One pass over the file system. Call `run` in a thread."""

    def __init__(self, pattern: str) -> None:
        self._pattern = pattern
        # A shell takes `[^a]` for `[!a]`, and `glob` does not.
        plain = _SET.sub(lambda found: re.sub(r'^\[\^', '[!', found[0]), pattern)
        self._parts = [part for part in plain.split('/') if part]
        if self._parts[-1:] == [_ANY_DEPTH]:
            self._parts.append('*')
        self._seen: set[tuple[str, int]] = set()
        self.cancelled = False
        self.matches: set[str] = set()
        self.folders: set[Folder] = set()
        """The folders to follow. Some may not exist."""
        self.paths: set[str] = set()
        """Possible matches that those folders do not tell all about: links, and plain names."""
        self.listed: dict[str, bool] = {}
        """Every folder that was looked into, and whether it could be read."""
        self.error: OSError | None = None
        """The first place that could not be read. The rest is still searched."""

    def run(self) -> None:
        self._visit('/', 0, in_tree=False)

    def _visit(self, path: str, done: int, *, in_tree: bool) -> None:
        """Match the rest of the pattern. `in_tree` says that a recursive folder holds the path."""
        if self.cancelled or (path, done) in self._seen:
            return
        self._seen.add((path, done))
        if done == len(self._parts):
            self.paths.add(path)
            self._check_places()
            if self._can(os.stat, path):
                self._match(path)
            return
        part = self._parts[done]
        if part == _ANY_DEPTH:
            if not in_tree:
                rest = tuple(each for each in self._parts[done:] if each != _ANY_DEPTH)
                self.folders.add(Folder(path, rest, recursive=True))
            for folder in self._tree(path):
                self._visit(folder, done + 1, in_tree=True)
        elif glob.escape(part) != part or (in_tree and part not in ('.', '..')):
            if not in_tree:
                self.folders.add(Folder(path, (part,), recursive=False))
            self._list(path, done, in_tree=in_tree)
        else:
            self._visit(os.path.join(path, part), done + 1, in_tree=False)

    def _list(self, folder: str, done: int, *, in_tree: bool) -> None:
        if not self._open(folder):
            return
        # Sorted, so that the same error comes first each time.
        for name in sorted(glob.iglob(self._parts[done], root_dir=folder)):
            path = os.path.join(folder, name)
            if self.cancelled:
                return
            if os.path.islink(path):
                self._visit(path, done + 1, in_tree=False)
            elif done + 1 == len(self._parts):
                self._match(path)
            elif os.path.isdir(path):
                self._visit(path, done + 1, in_tree=in_tree)

    def _tree(self, top: str) -> Iterator[str]:
        if not self._open(top):
            return
        for folder, names, _ in os.walk(top, onerror=self._note):
            if self.cancelled:
                return
            names[:] = sorted(name for name in names if not name.startswith('.'))
            if self._open(folder):
                yield folder

    def _open(self, folder: str) -> bool:
        if folder not in self.listed:
            self.listed[folder] = self._can(lambda path: os.scandir(path).close(), folder)
            self._check_places()
        return self.listed[folder]

    def _can(self, call: Callable[[str], object], path: str) -> bool:
        try:
            call(path)
        except OSError as error:
            self._note(error)
            return False
        return True

    def _note(self, error: OSError) -> None:
        if error.errno not in _ABSENT:
            self.error = self.error or error

    def _match(self, path: str) -> None:
        if not self._pattern.endswith('/') or os.path.isdir(path):
            self.matches.add(path)
        if len(self.matches) > MAX_MATCHES:
            raise TooLargeError(f'over {MAX_MATCHES} paths match {self._pattern}')

    def _check_places(self) -> None:
        if len(self.listed) + len(self.paths) > MAX_PLACES:
            raise TooLargeError(f'{self._pattern} leads to over {MAX_PLACES} folders and links')
