"""Reads a file system's room, with hysteresis, and whether it is mounted and writable."""

from __future__ import annotations

import contextlib
import os

from ..._reading import Reading
from ..._text import one_line
from ..._watches.kinds.disk import Disk
from ..._watches.sizes import parse_size
from ..base import Host, Probe, ProbeError, cause
from ..notes import Note
from . import disk_notes
from .host_mounts import HostMounts, holding
from .inotify import PathWatcher
from .volumes import Volumes

# What ran low must rise this share above its limit, so that a level near it does not flap.
_HYSTERESIS = 0.1
# Inodes are low under the smaller of these. Waiting for the very last would flap too.
_SPARE_INODES = 1000
_SPARE_INODE_SHARE = 0.01


class DiskProbe(Probe):
    timeout_reason = 'the file system of {subject} did not answer within {timeout:g} s'
    min_gap = 0.1  # A machine that runs containers mounts things all the time.

    def __init__(self, watch: Disk, host: Host) -> None:
        path, min_free = watch.path, parse_size(watch.min_free)
        super().__init__(host, path)
        self._min_free = min_free
        self._watcher = PathWatcher(host, path, host.hint)
        self._mounts = host.shared(HostMounts)
        self._mounts.follow(host)
        self._volumes = Volumes(host, path, expects=watch.expect_mount)
        self._real_path = path  # As it was when last seen.
        self._note = Note(host, *disk_notes.of_levels(watch))
        self._low = {name for name in ('inodes', 'space') if self._note.saved.get(name)}

    async def read(self) -> Reading:
        path = self.subject
        await self._watcher.follow()
        self._watcher.require_visible()
        try:
            real_path = self._real_path = await self._watcher.call(lambda: os.path.realpath(path))
            usage = await self._watcher.call(lambda: os.statvfs(path))  # Starts any automount.
        except (FileNotFoundError, NotADirectoryError):
            await self._volumes.update(None, self._mounts.read())
            if point := next(iter(self._volumes.lost), self._idle_automount()):
                return _unmounted(point, 'missing')
            return Reading('not-ready', f'{path} does not exist', {'problems': ['missing']})
        except OSError as error:
            raise ProbeError(f'cannot read the file system of {path}: {cause(error)}') from None
        mounts = self._mounts.read()
        await self._volumes.update(real_path, mounts)
        mount = holding(real_path, mounts)  # There is none in a chroot.
        if self._volumes.lost:
            return _unmounted(self._volumes.lost[0])
        if mount and mount.type == 'autofs':
            return _unmounted(mount.point)
        if mount.read_only if mount else usage.f_flag & os.ST_RDONLY:  # Its room is often 0 then.
            return Reading('not-ready', f'{path} is read-only', {'problems': ['read-only']})
        if not usage.f_blocks:
            raise ProbeError(f'the file system of {path} reports no size')
        self._low = self._what_is_low(usage)
        await self._note.save(dict.fromkeys(self._low, True))
        if not self._low:
            return Reading('ready', f'{path} has at least {self._min_free} free', {'problems': []})
        problems = sorted(self._low)
        why = f': it fell below {self._min_free} free' if 'space' in problems else ''
        reason = f'{path} is low on {" and ".join(problems)}{why}'
        return Reading('not-ready', reason, {'problems': problems})

    def failed(self, error: Exception) -> Reading:
        point = self._idle_automount()
        return _unmounted(point) if point else super().failed(error)

    def forget(self, name: str) -> bool:
        return self._volumes.forget(name)

    def _idle_automount(self) -> str | None:
        """An automount whose volume is gone makes a look at the path hang or fail."""
        with contextlib.suppress(ProbeError):
            if (mount := holding(self._real_path, self._mounts.read())) and mount.type == 'autofs':
                return mount.point
        return None

    def _what_is_low(self, usage: os.statvfs_result) -> set[str]:
        # As for df, the blocks that are reserved for root count neither as free nor in the total.
        free = usage.f_bavail * usage.f_frsize
        total = free + (usage.f_blocks - usage.f_bfree) * usage.f_frsize
        levels = {'space': (free, self._min_free.in_bytes(total), total)}
        if usage.f_files > 0 and usage.f_favail >= 0:  # Btrfs, CephFS and others have no limit.
            spare = min(_SPARE_INODES, usage.f_files * _SPARE_INODE_SHARE)
            levels['inodes'] = usage.f_favail, spare, usage.f_files
        return {name for name, level in levels.items() if _is_low(*level, was=name in self._low)}


def _unmounted(point: str, *problems: str) -> Reading:
    data = {'problems': [*problems, 'unmounted']}
    return Reading('not-ready', f'{one_line(point)} is not mounted', data)


def _is_low(free: int, least: float, total: int, *, was: bool) -> bool:
    margin = _HYSTERESIS * max(0, min(least, total - least))  # An empty disk must recover.
    return free < least + (margin if was else 0)
