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
from . import digests, globs
from .inotify import PathWatcher

# Leaves room for the rest of the data.
_MAX_NAME_BYTES = MAX_DATA_BYTES - 1024

# A path, and for a folder the parts of the pattern that are sought in it.
_Place = tuple[str, frozenset[str]]


class GlobProbe(Probe):
    pushed = True
    min_gap = 0.1
    timeout_reason = 'cannot search {subject} within {timeout:g} s'

    def __init__(self, watch: File, host: Host) -> None:
        super().__init__(host, watch.path)
        self._content = watch.content
        self._watchers: dict[_Place, PathWatcher] = {}
        host.on_close(lambda: self._keep_only(set()))

    async def read(self) -> Reading:
        pattern, search = self.subject, globs.Search(self.subject)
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
        return min((watcher.interval for watcher in self._watchers.values()), default=math.inf)

    async def _search(self, search: globs.Search) -> None:
        try:
            await self.host.in_thread(self.subject, search.run)
        except TooLargeError:
            if len(search.matches) > globs.MAX_MATCHES:  # So that their removal is seen.
                await self._follow(search)
            raise
        await self._follow(search)

    async def _follow(self, search: globs.Search) -> None:
        places = {(folder, frozenset(parts)) for folder, parts in search.folders.items()}
        places |= {(path, frozenset[str]()) for path in search.paths}
        self._keep_only(places)
        for place in sorted(places, key=lambda place: place[0]):
            watcher = self._watchers.get(place) or self._add(place)
            if not watcher.is_current:
                if await watcher.follow():  # It was not followed when it was searched.
                    self.host.hint()
                await self.host.take_turn()
            watcher.require_visible()

    def _add(self, place: _Place) -> PathWatcher:
        path, parts = place

        def matters(name: str, is_folder: bool) -> bool:
            sought = parts if is_folder else parts - {globs.ANY_DEPTH}
            return any(globs.fits(name, part) for part in sought)

        watcher = self._watchers[place] = PathWatcher(
            self.host,
            path,
            self.host.hint,
            content=self._content,
            entries=matters if parts else False,
            part_of=self.subject,
        )
        return watcher

    def _keep_only(self, places: set[_Place]) -> None:
        for place in self._watchers.keys() - places:
            self._watchers.pop(place).close()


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
