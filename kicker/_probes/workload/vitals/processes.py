"""Reads /proc and the cgroups. Any process may end meanwhile, or be closed to the daemon."""

from __future__ import annotations

import contextlib
import functools
import itertools
import os
import stat
from collections.abc import Collection, Iterator
from typing import NamedTuple

# Listeners and data files are opened early, and a server may have 100,000 connections after them.
_EARLY_DESCRIPTORS = 256
# The workers of a service are much alike.
_MAX_PROCESSES = 8
_MAX_FOLDERS = 64


class Holder(NamedTuple):
    """The process that holds a socket."""

    pid: int
    program: str
    cgroup: str
    is_socket_unit: bool = False
    """Whether systemd holds the socket too."""

    @property
    def unit(self) -> str:
        return unit_of(self.cgroup)


KERNEL = Holder(0, '', '')
UNKNOWN = Holder(-1, '', '')


class Writes(NamedTuple):
    folders: list[str]
    """Where a service's processes work, and then where they have files open for writing."""
    as_root: bool


def unit_of(cgroup: str) -> str:
    # systemd puts `_` before a name that a cgroup's own files could have.
    parts = (each.removeprefix('_') for each in cgroup.split('/'))
    return next((each for each in parts if each and not each.endswith('.slice')), '')


def read(path: str) -> str:
    """Return a small file, or nothing if it cannot be read."""
    try:
        with open(path, 'rb', buffering=0) as file:
            return os.fsdecode(file.readall())
    except OSError:
        return ''


def exists(pid: int) -> bool:
    return read(f'/proc/{pid}/stat').rpartition(') ')[2][:1] not in ('', 'Z')


def cgroup_of(pid: int) -> str:
    lines = (line.split(':', 2) for line in read(f'/proc/{pid}/cgroup').split('\n'))
    paths = {fields[1]: fields[2] for fields in lines if len(fields) == 3}
    return paths.get('name=systemd') or paths.get('', '')


def members(cgroup: str) -> list[int]:
    """Return a cgroup's processes, lowest first, without those of the cgroups within it."""
    listed = read(f'{_systemd_hierarchy()}{cgroup}/cgroup.procs').split() if cgroup else []
    return sorted(pid for pid in map(int, listed) if pid)


def stop_mark(pid: int) -> str | None:
    """If a signal has stopped the process, return what changes whenever it runs."""
    status = read(f'/proc/{pid}/status')
    return status.partition('\nvoluntary_ctxt')[2] if '\nState:\tT' in status else None


def find_holders(inodes: Collection[int]) -> dict[int, Holder]:
    """Return the first process that holds each socket. Call it in a thread."""
    wanted = {f'socket:[{inode}]': inode for inode in inodes}
    found: dict[int, Holder] = {}
    pids = sorted(int(name) for name in os.listdir('/proc') if name.isdigit())
    of_systemd: set[int] = set()
    saw_all = 1 in pids
    for limit in (_EARLY_DESCRIPTORS, None):
        for pid in pids:
            try:
                for _, target in _descriptors(pid, None if pid == 1 else limit):
                    if pid == 1 and target in wanted:
                        of_systemd.add(wanted[target])
                    elif (inode := wanted.pop(target, None)) is not None:
                        found[inode] = _holder(pid, is_socket_unit=inode in of_systemd)
                    if not wanted:
                        return found
            except (FileNotFoundError, ProcessLookupError):
                continue
            except OSError:
                saw_all = False
        for target in [target for target, inode in wanted.items() if inode in of_systemd]:
            found[wanted.pop(target)] = _holder(1, is_socket_unit=True)
    return found | dict.fromkeys(wanted.values(), KERNEL if saw_all else UNKNOWN)


def find_writes(cgroup: str, main_pid: int) -> Writes | None:
    """Call it in a thread. It touches none of the files, since their file system may hang."""
    working: set[str] = set()
    written: set[str] = set()
    users: set[int] = set()
    for pid in list(dict.fromkeys(filter(None, [main_pid, *members(cgroup)])))[:_MAX_PROCESSES]:
        with contextlib.suppress(OSError, IndexError):
            working.add(os.readlink(f'/proc/{pid}/cwd'))
            users.add(int(read(f'/proc/{pid}/status').partition('\nUid:')[2].split(None, 4)[3]))
            for link, target in _descriptors(pid, _EARLY_DESCRIPTORS):
                if _is_file(target) and os.lstat(link).st_mode & stat.S_IWUSR:
                    written.add(os.path.dirname(target))
    working = {each for each in working if each != '/' and _is_file(each)}
    folders = [*sorted(working), *sorted(written)][:_MAX_FOLDERS]
    return Writes(folders, users == {0}) if users else None


def _is_file(target: str) -> bool:
    is_device = target.startswith('/dev/') and not target.startswith('/dev/shm/')
    return target.startswith('/') and not is_device and not target.endswith(' (deleted)')


def _descriptors(pid: int, limit: int | None) -> Iterator[tuple[str, str]]:
    with os.scandir(f'/proc/{pid}/fd') as links:
        for link in itertools.islice(links, limit):
            with contextlib.suppress(FileNotFoundError):
                yield link.path, os.readlink(link.path)


def _holder(pid: int, *, is_socket_unit: bool) -> Holder:
    program = read(f'/proc/{pid}/comm').rstrip('\n')
    if program in ('lxd', 'incusd') and '\0forkproxy\0' in read(f'/proc/{pid}/cmdline'):
        program = 'forkproxy'
    return Holder(pid, program, cgroup_of(pid), is_socket_unit)


@functools.cache
def _systemd_hierarchy() -> str:
    return (
        '/sys/fs/cgroup/systemd' if os.path.isdir('/sys/fs/cgroup/systemd') else '/sys/fs/cgroup'
    )
