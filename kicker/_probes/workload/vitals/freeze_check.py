"""Looks for stopped processes, a share of them each second, and for frozen cgroups."""

from __future__ import annotations

import contextlib
import os
import resource
import select
from collections.abc import Mapping

from . import processes
from .freezes import Freezes
from .services import Owner, Services

# With 300 services, each has its turn every two seconds.
_PER_SWEEP = 150
# Where the cgroups of version 2 are, alone or beside those of version 1.
_UNIFIED = ('/sys/fs/cgroup', '/sys/fs/cgroup/unified')


class FreezeCheck:
    def __init__(self, services: Services) -> None:
        self.freezes = Freezes()
        self._services = services
        self._holders: Mapping[int, Owner] = {}
        self._owners: dict[int, Owner] = {}
        self._first_members: set[int] = set()  # Each stands for a service with no main process.
        self._turns: list[int] = []
        self._is_stale = True
        self._states = _States()
        self._freezers = _Freezers()

    def on_services_changed(self) -> None:
        self._is_stale = True

    def sweep(self, holders: Mapping[int, Owner], now: float) -> None:
        """Those that hold a port count too, since the main process may be a mere wrapper."""
        if self._is_stale or holders != self._holders:
            self._holders, self._is_stale = holders, False
            self._choose_processes()
        self._turns = self._turns or list(self._owners)
        turn, self._turns = self._turns[:_PER_SWEEP], self._turns[_PER_SWEEP:]
        stopped, ended = self._states.look([pid for pid in turn if pid in self._owners])
        self._is_stale |= not self._first_members.isdisjoint(ended)
        found = {self._owners[pid] for pid in stopped} | set(map(Owner, self._freezers.look()))
        self._judge(found | self.freezes.suspects, now)

    def confirm(self, now: float) -> float:
        """Look again at what has been stopped for long enough, and return when next to."""
        if now >= self.freezes.due:
            self._judge(self.freezes.suspects, now)
        return self.freezes.due

    def close(self) -> None:
        self._states.keep(set())
        self._freezers.close()

    def _choose_processes(self) -> None:
        running = self._services.running
        self._owners, self._first_members = {}, set()
        for name, service in running.items():
            for pid in (
                [service.main_pid] if service.main_pid else processes.members(service.cgroup)[:1]
            ):
                self._owners[pid] = Owner(name)
                if not service.main_pid:
                    self._first_members.add(pid)
        self._owners.update(self._holders)
        self._states.keep(set(self._owners))
        self._freezers.keep({(name, each.cgroup, each.started) for name, each in running.items()})

    def _judge(self, owners: set[Owner], now: float) -> None:
        holders: dict[Owner, list[int]] = {owner: [] for owner in owners}
        for pid, owner in self._holders.items() if owners else ():
            holders.get(owner, []).append(pid)
        for owner, pids in holders.items():
            self.freezes.take(owner, self._mark(owner, pids), now)

    def _mark(self, owner: Owner, holders: list[int]) -> object:
        if not owner.service:
            return _all_stopped(holders)
        if not (service := self._services.running.get(owner.service)):
            return None
        if service.name in self._freezers.frozen:
            return 'cgroup'
        main = [service.main_pid] if service.main_pid else processes.members(service.cgroup)
        return _all_stopped(main) or _all_stopped(holders)


def _all_stopped(pids: list[int]) -> object:
    marks = [processes.stop_mark(pid) for pid in pids]
    return marks if marks and None not in marks else None


def _spare_descriptors() -> int:
    """Return how many may be kept open for one purpose."""
    return resource.getrlimit(resource.RLIMIT_NOFILE)[0] // 5


class _States:
    """Reads the states of processes. To keep their files open makes that three times cheaper."""

    def __init__(self) -> None:
        self._files: dict[int, int] = {}
        self._room = _spare_descriptors()

    def look(self, pids: list[int]) -> tuple[list[int], list[int]]:
        """Return those that may be stopped, and those that have ended."""
        stopped: list[int] = []
        ended: list[int] = []
        for pid in pids:
            try:
                file = self._files.get(pid)
                if b') T ' in (self._read_anew(pid) if file is None else os.pread(file, 96, 0)):
                    stopped.append(pid)
            except (FileNotFoundError, ProcessLookupError):
                ended.append(pid)
            except OSError:
                continue
        return stopped, ended

    def keep(self, pids: set[int]) -> None:
        for pid in self._files.keys() - pids:
            os.close(self._files.pop(pid))

    def _read_anew(self, pid: int) -> bytes:
        # For the whole process, the kernel would add up the figures of all its threads.
        file = self._files[pid] = os.open(f'/proc/{pid}/task/{pid}/stat', os.O_RDONLY)
        try:
            return os.pread(file, 96, 0)
        finally:
            if len(self._files) > self._room:
                os.close(self._files.pop(pid))


class _Freezers:
    """Hears of `systemctl freeze`, which shows in no process's state."""

    def __init__(self) -> None:
        self.frozen: set[str] = set()
        self._root = next((r for r in _UNIFIED if os.path.exists(f'{r}/cgroup.controllers')), '')
        self._events = select.epoll()
        self._files: dict[tuple[str, str, float], int] = {}
        self._names: dict[int, str] = {}

    def keep(self, runs: set[tuple[str, str, float]]) -> None:
        """Take each service's name, cgroup and start. Each run has a cgroup of its own."""
        for run in self._files.keys() - runs:
            os.close(file := self._files.pop(run))
            self.frozen.discard(self._names.pop(file))
        room = _spare_descriptors() - len(self._files) if self._root else 0
        for run in [each for each in runs - self._files.keys() if each[1]][:room]:
            with contextlib.suppress(OSError):
                file = os.open(f'{self._root}{run[1]}/cgroup.events', os.O_RDONLY)
                self._files[run], self._names[file] = file, run[0]
                self._events.register(file, select.EPOLLPRI | select.EPOLLET)
                self._read(file)

    def look(self) -> set[str]:
        for file, _ in self._events.poll(0):
            self._read(file)
        return self.frozen

    def close(self) -> None:
        self.keep(set())
        self._events.close()

    def _read(self, file: int) -> None:
        self.frozen.discard(self._names[file])
        with contextlib.suppress(OSError):
            if b'frozen 1' in os.pread(file, 256, 0):
                self.frozen.add(self._names[file])
