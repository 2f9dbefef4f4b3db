"""Reads the mounts, their room, and where each service writes, for `FileSystems`."""

from __future__ import annotations

import contextlib
import errno
import functools
import math
import os
import time

from ...base import Host
from ...files.host_mounts import PolledHostMounts
from ...files.mounts import Mount
from . import processes
from .background import Background
from .file_systems import FileSystems
from .services import LASTING, RunningService, Services

_USAGE_GAP = 2.0
# The kernel signals each change of the mounts, except that a failed file system is read-only.
_MOUNTS_GAP = 10.0
# A service opens its files soon after it starts, and seldom moves on to another file system.
_FIRST_SEARCH, _SEARCH_GAP = 2.0, 600.0
_SEARCHES_AT_ONCE = 50
# These answer `statvfs` from memory. Any other may hang.
_LOCAL = frozenset({'btrfs', 'ext2', 'ext3', 'ext4', 'overlay', 'tmpfs', 'xfs'})
# A file server may take some seconds under load, or to fail over.
SILENCE = 30.0
# How a mount that does not wait for ever says that its server has gone.
_NO_SERVER = (errno.EIO, errno.ENOTCONN, errno.ESTALE, errno.ETIMEDOUT, errno.EHOSTDOWN)


class DiskCheck:
    def __init__(self, host: Host, services: Services, background: Background) -> None:
        self.file_systems = FileSystems(services)
        self._host = host
        self._services = services
        self._background = background
        self._table: PolledHostMounts | None = None
        self._mounts: list[Mount] = []
        self._may_hang: tuple[str, ...] = ()
        self._unanswered: dict[str, float] = {}  # Since when, by the mount's ID.
        self._last_look = time.time()
        self._usage_at = self._mounts_at = -math.inf
        self._searches: dict[str, tuple[float, float]] = {}  # Each run's start, and next search.
        self._search_at = -math.inf
        # A container's root is not the root that a file system keeps room for.
        self._is_real_root = processes.read('/proc/self/uid_map').split()[:2] == ['0', '0']

    def on_services_changed(self) -> None:
        self._search_at = -math.inf

    def look(self, now: float, *, afresh: bool = False) -> None:
        if afresh or now >= self._mounts_at or (self._table and self._table.has_changed()):
            self._mounts_at = now + _MOUNTS_GAP
            self._read_mounts(now)
        self._last_look = time.time()
        if afresh or now >= self._usage_at:
            self._usage_at = now + _USAGE_GAP
            self._read_usage(now)
        if self._mounts and now >= self._search_at and self._background.is_free('writes'):
            self._search(now)
        self.file_systems.advance(now)

    def close(self) -> None:
        if self._table:
            self._table.close()

    def _read_mounts(self, now: float) -> None:
        try:
            self._table = self._table or PolledHostMounts()
            mounts = self._table.read()
        except OSError:
            return
        if mounts is not self._mounts:
            self._mounts = mounts
            slow = (each for each in mounts if each.type not in _LOCAL)
            self._may_hang = tuple(f'{each.point.rstrip("/")}/' for each in slow)
            ask = functools.partial(self._host.was_intended, self._last_look)
            self.file_systems.take_mounts(mounts, now, ask)

    def _read_usage(self, now: float) -> None:
        before, self._unanswered = self._unanswered, {}
        for point in self.file_systems.in_use():  # A call that hangs keeps the mount busy.
            mount = self.file_systems.mounted[point]
            read = functools.partial(_usage, point)
            take = functools.partial(self._take_usage, mount)
            if f'{point}/'.startswith(self._may_hang):
                since = self._unanswered[mount.id] = before.get(mount.id, now)
                if now >= since + SILENCE:
                    self.file_systems.take_silence(point)
                # By ID, since a call to a mount that has been replaced may hang for good.
                self._background.start(f'usage of mount {mount.id}', read, take)
            else:
                with contextlib.suppress(OSError):
                    take(read())

    def _take_usage(self, mount: Mount, usage: os.statvfs_result | None) -> None:
        self._unanswered.pop(mount.id, None)
        self.file_systems.take_usage(mount.point, usage, root_has_reserve=self._is_real_root)

    def _search(self, now: float) -> None:
        running, searches = self._services.running, self._searches
        for name, (started, _) in list(searches.items()):
            if name not in running or running[name].started != started:
                del searches[name]
                self.file_systems.begin_anew(name)
        for name in running.keys() - searches.keys():
            searches[name] = running[name].started, running[name].started + _FIRST_SEARCH
        due = [running[name] for name, (_, at) in searches.items() if at <= now]
        self._search_at = min((at for _, at in searches.values()), default=math.inf)
        if due := due[:_SEARCHES_AT_ONCE]:
            self._background.start('writes', functools.partial(_find_writes, due), self._take)

    def _take(self, found: dict[RunningService, processes.Writes | None]) -> None:
        now = time.monotonic()
        for service, writes in found.items():
            is_new = writes is not None and self.file_systems.take_writes(service.name, writes)
            gap = LASTING if is_new else max(_SEARCH_GAP, len(self._searches))
            self._searches[service.name] = service.started, now + gap


def _usage(point: str) -> os.statvfs_result | None:
    try:
        return os.statvfs(point)
    except OSError as error:
        if error.errno in _NO_SERVER:
            raise
        return None


def _find_writes(services: list[RunningService]) -> dict[RunningService, processes.Writes | None]:
    return {each: processes.find_writes(each.cgroup, each.main_pid) for each in services}
