"""Reads what a pattern matches, and follows every folder and link that could change that."""

from __future__ import annotations

import functools
import hashlib
import json
import math
import os
from collections.abc import Callable

from ..._reading import MAX_DATA_BYTES, Reading
from ..._watches.kinds.file import File
from ..base import Host, Probe, ProbeError, TooLargeError, cause
from . import digests, pattern_search
from .folder_watcher import FolderWatcher
from .inotify import POLL_INTERVAL, PathWatcher
from .pattern_search import Search
from .sandbox import HiddenError, Sandbox

# Leaves room for the rest of the data.
_MAX_NAME_BYTES = MAX_DATA_BYTES - 1024


class PatternProbe(Probe):
    pushed = True
    min_gap = 0.1
    timeout_reason = 'cannot search {subject} within {timeout:g} s'

    def __init__(self, watch: File, host: Host) -> None:
        super().__init__(host, watch.path)
        self._content = watch.content
        self._folders = FolderWatcher(host, watch.path, content=watch.content)
        self._ways: dict[str, PathWatcher] = {}  # To each of those folders.
        self._paths: dict[str, PathWatcher] = {}
        self._listed: dict[str, bool] = {}
        host.on_close(self._close)

    async def read(self) -> Reading:
        pattern, search = self.subject, Search(self.subject)
        try:
            await self._search(search)
            if search.error:
                raise search.error
            matches = sorted(search.matches)
            if len(json.dumps(matches)) > _MAX_NAME_BYTES:
                limit = f'{_MAX_NAME_BYTES >> 10} KiB'
                raise TooLargeError(f'the paths that match {pattern} take over {limit}')
            if not matches:
                return Reading('not-ready', f'nothing matches {pattern}', {'matches': []})
            data: dict[str, object] = {'matches': matches}
            if self._content:
                digest = functools.partial(_digest, matches, lambda: search.cancelled)
                data['sha256'] = await self.host.in_thread(pattern, digest)
        except OSError as error:
            raise ProbeError(f'cannot read {error.filename or pattern}: {cause(error)}') from None
        finally:
            search.cancelled = True
        count = '1 path matches' if len(matches) == 1 else f'{len(matches)} paths match'
        return Reading('ready', f'{count} {pattern}', data)

    def interval(self, ready: bool) -> float:
        watchers = self._folders, *self._ways.values(), *self._paths.values()
        return POLL_INTERVAL if any(each.needs_polling for each in watchers) else math.inf

    async def _search(self, search: Search) -> None:
        try:
            await self.host.in_thread(self.subject, search.run)
        except TooLargeError:
            # The removal of too many matches is seen. Too many places wait for the period.
            can_follow = len(search.matches) > pattern_search.MAX_MATCHES
            await self._follow(search if can_follow else Search(self.subject))
            raise
        await self._follow(search)

    async def _follow(self, search: Search) -> None:
        if any(not way.is_current and not way.needs_polling for way in self._ways.values()):
            self._folders.restart(0.0)  # Something may have been mounted on one.
        if self._listed and self._listed != search.listed:
            self._folders.restart()
        self._listed = search.listed
        ways = {folder.path for folder in search.folders}
        await self._follow_each(self._ways, ways, self._on_way_change, content=False)
        for folder in search.folders:
            self._ways[folder.path].is_tree |= folder.recursive
        await self._follow_each(self._paths, search.paths, self.host.hint, content=self._content)
        for folder in search.listed.keys() - ways:
            if self.host.shared(Sandbox).hides(folder, of=self.subject):
                raise HiddenError(self.subject)
        await self._folders.follow(
            {
                folder
                for folder in search.folders
                if search.listed.get(folder.path) and not self._ways[folder.path].needs_polling
            }
        )

    async def _follow_each(
        self,
        watchers: dict[str, PathWatcher],
        paths: set[str],
        hint: Callable[[float], object],
        *,
        content: bool,
    ) -> None:
        for path in watchers.keys() - paths:
            watchers.pop(path).close()
        for path in sorted(paths):
            if path not in watchers:
                watchers[path] = PathWatcher(
                    self.host, path, hint, content=content, part_of=self.subject
                )
            if not watchers[path].is_current:
                if await watchers[path].follow():  # It was not followed when it was searched.
                    self.host.hint()
                await self.host.take_turn()
            watchers[path].require_visible()

    def _on_way_change(self, delay: float) -> None:
        self._folders.restart()
        self.host.hint(delay)

    def _close(self) -> None:
        for watcher in (*self._ways.values(), *self._paths.values()):
            watcher.close()


def _digest(paths: list[str], cancelled: Callable[[], bool]) -> str:
    """Digest the names and contents of the regular files."""
    whole = hashlib.sha256()
    for path in filter(os.path.isfile, paths):
        try:
            whole.update(
                f'{digests.of_file(path, cancelled)} '.encode() + os.fsencode(path) + b'\0'
            )
        except (FileNotFoundError, NotADirectoryError):
            continue  # Its removal brings another probe.
    return whole.hexdigest()
