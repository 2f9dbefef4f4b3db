"""Learns which file systems the workload writes to, and tells what is wrong with them. No I/O."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Callable
from typing import Any

from ...._text import one_line
from ...._watches.workload_lists import Fault
from ...files.host_mounts import holding
from ...files.mounts import Mount
from .absence import Absence, Intent, unintended
from .processes import Writes
from .services import LASTING, Services

# Somebody may unmount a file system only to mount it again.
CONFIRM = 2.0
_MAX_FILE_SYSTEMS = 256
_MAX_WRITERS = 4096
# fmt: off
_NOT_FOR_DATA = frozenset({
    'autofs', 'bpf', 'cgroup', 'cgroup2', 'configfs', 'debugfs', 'devpts', 'devtmpfs', 'efivarfs',
    'fuse.lxcfs', 'fuse.snapfuse', 'fuse.squashfuse', 'fusectl', 'hugetlbfs', 'mqueue', 'nfsd',
    'nsfs', 'proc', 'ramfs', 'rpc_pipefs', 'securityfs', 'squashfs', 'sysfs', 'tracefs',
})
# fmt: on
# Mounts under these come and go with pods, containers and logins.
_PASSING = ('/kubelet/pods/', '/kubelet/plugins/', '/storage-pools/', '/run/user/', '/overlay2/')
_MIB = 1024 * 1024


@dataclasses.dataclass(slots=True)
class _FileSystem:
    writers: dict[str, tuple[str, bool]]
    """For each service, a folder that it writes to, and whether it does so as root."""
    lost: bool = False
    lacks: str = ''
    """`space`, `inodes`, or `answers` if it does not say how much it has of those."""
    read_only: bool = False
    absence: Absence | None = None
    is_unseen_since_boot: bool = False


class FileSystems:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._known: dict[str, _FileSystem] = {}  # By mount point.
        self._mounts: list[Mount] = []
        self._last_seen: dict[str, frozenset[str]] = {}  # Each service's, at its last search.
        self.mounted: dict[str, Mount] = {}
        """The mounts of those that are known."""
        self.version = 0
        """Differs whenever `saved` may."""

    def saved(self) -> dict[str, list[Any]]:
        return {
            point: [{name: list(use) for name, use in each.writers.items()}, each.lost, each.lacks]
            for point, each in self._known.items()
        }

    def restore(self, saved: dict[str, list[Any]], *, rebooted: bool) -> None:
        for point, (uses, lost, lacks) in saved.items():
            writers = {name: (str(folder), bool(root)) for name, (folder, root) in uses.items()}
            self._known[point] = _FileSystem(writers, bool(lost), str(lacks))
            self._known[point].is_unseen_since_boot = rebooted

    def take_mounts(self, mounts: list[Mount], now: float, ask: Callable[[], Intent]) -> None:
        """`ask` is about the time since the last look."""
        self._mounts, self.mounted = mounts, {}
        for point, known in list(self._known.items()):
            mount = holding(point, mounts)
            if mount and mount.point == point:
                self.version += known.lost
                known.lost, known.absence, known.is_unseen_since_boot = False, None, False
                known.read_only = mount.read_only
                if mount.type != 'autofs':  # It is mounted again when it is next used.
                    self.mounted[point] = mount
            elif known.absence is None:
                # Hooks run after every boot, and are not why a mount did not come back.
                intent = unintended if known.lost or known.is_unseen_since_boot else ask()
                known.absence = Absence(now + CONFIRM, intent)

    def take_writes(self, service: str, writes: Writes) -> bool:
        """Take a search's result, a minute or more after the last. Say if it has anything new."""
        folders: dict[str, tuple[str, Mount]] = {}
        for folder in writes.folders:
            if (mount := holding(folder, self._mounts)) and _holds_data(mount):
                folders.setdefault(mount.point, (folder, mount))
        before = self._last_seen.get(service)
        self._last_seen[service] = frozenset(folders)
        if before is None:
            return True
        for point in before & folders.keys():
            self._add(service, *folders[point], as_root=writes.as_root)
        for point in self.mounted.keys() - before - folders.keys():
            # A service that cannot write may well have closed its files.
            if not self._known[point].read_only and not self._known[point].lacks:
                self._drop(point, service)
        return not before.issuperset(folders)

    def in_use(self) -> list[str]:
        """Return those that are mounted, and have a writer that runs."""
        running = self._services.running
        return [p for p in self.mounted if any(s in running for s in self._known[p].writers)]

    def begin_anew(self, service: str) -> None:
        """The last search was of a run that has ended."""
        self._last_seen.pop(service, None)

    def take_silence(self, point: str) -> None:
        if (known := self._known[point]).lacks != 'answers':
            known.lacks = 'answers'
            self.version += 1

    def take_usage(
        self, point: str, usage: os.statvfs_result | None, *, root_has_reserve: bool
    ) -> None:
        """`usage` is None if the question was refused."""
        if (known := self._known.get(point)) and (mount := self.mounted.get(point)):
            as_root = all(root for _, root in known.writers.values())
            uses_reserve = as_root and root_has_reserve and mount.type.startswith('ext')
            lacks = _lacks(usage, known.lacks, uses_reserve=uses_reserve) if usage else ''
            if lacks != known.lacks:
                known.lacks = lacks
                self.version += 1

    def advance(self, now: float) -> None:
        for point, known in list(self._known.items()):
            verdict = known.absence and known.absence.verdict(now)
            if verdict == 'intended':
                self.forget(point)
            elif verdict == 'lost' and not known.lost:
                known.lost = True
                self.version += 1

    def faults(self, now: float) -> list[Fault]:
        if not self._mounts:  # They cannot be read, so what was saved may be long past.
            return []
        found: list[Fault] = []
        for point, known in self._known.items():
            if not (known.lost or known.read_only or known.lacks):
                continue
            if not (service := min(known.writers.keys() & self._services.running, default='')):
                continue
            subject, folder = one_line(point), one_line(known.writers[service][0])
            if known.lost:
                if now >= self._services.booted + LASTING:
                    reason = f'{subject} is not mounted'
                    found.append(
                        Fault(kind='mount', service=service, subject=subject, reason=reason)
                    )
            elif known.lacks == 'answers':
                reason = f'{subject} is not answering'
                found.append(Fault(kind='mount', service=service, subject=subject, reason=reason))
            elif known.read_only:
                reason = f'{folder} is read-only'
                found.append(Fault(kind='disk', service=service, subject=folder, reason=reason))
            else:
                reason = f'{folder} is full' + (
                    ': it has no inodes left' * (known.lacks == 'inodes')
                )
                found.append(Fault(kind='disk', service=service, subject='', reason=reason))
        return sorted(found, key=lambda fault: fault['reason'])

    def forget(self, name: str) -> bool:
        """Take a mount point, a folder that a fault named, or a service."""
        path, before = name.rstrip('/') or name, self.version
        for point, known in list(self._known.items()):
            paths = {point, *(folder for folder, _ in known.writers.values())}
            for service in list(known.writers) if path in map(one_line, paths) else [name]:
                self._drop(point, service)
        return self.version != before

    def drop_missing(self, service: str) -> None:
        for point in [point for point, known in self._known.items() if known.absence]:
            self._drop(point, service)

    def _add(self, service: str, folder: str, mount: Mount, *, as_root: bool) -> None:
        if mount.point not in self._known and len(self._known) >= _MAX_FILE_SYSTEMS:
            return
        writers = self._known.setdefault(mount.point, _FileSystem({})).writers
        self.mounted[mount.point] = mount
        if len(writers) >= _MAX_WRITERS:
            for name in writers.keys() - self._services.running:
                del writers[name]
        if service not in writers:
            writers[service] = folder, as_root
            self.version += 1

    def _drop(self, point: str, service: str) -> None:
        if self._known[point].writers.pop(service, None):
            self.version += 1
            if not self._known[point].writers:
                del self._known[point]
                self.mounted.pop(point, None)


def _holds_data(mount: Mount) -> bool:
    is_passing = any(each in mount.point for each in _PASSING)
    is_container = mount.type == 'overlay' and mount.point != '/'
    return not (mount.read_only or mount.type in _NOT_FOR_DATA or is_passing or is_container)


def _lacks(usage: os.statvfs_result, before: str, *, uses_reserve: bool) -> str:
    """Writes fail a little before the last block, and what was full must gain real room."""
    total, free = usage.f_blocks * usage.f_frsize, usage.f_bavail * usage.f_frsize
    if uses_reserve:  # ext4 keeps a little even from root.
        free = max(free, usage.f_bfree * usage.f_frsize - min(0.02 * total, 4096 * usage.f_frsize))
    least = min(16 * _MIB, 0.05 * total) if before == 'space' else min(_MIB, 0.01 * total)
    if free < least:
        return 'space'
    least = min(100, 0.05 * usage.f_files) if before == 'inodes' else 0
    return 'inodes' if usage.f_files > 0 and 0 <= usage.f_favail <= least else ''
