"""Tells whether a change of the workload came during a charm's hook or action."""

from __future__ import annotations

import asyncio
import functools
import time
from pathlib import Path

from ..._delivery.pacer_inputs import Answer
from ..._locks import is_locked
from ..._paths import Paths
from ..._tasks import Tasks
from ..._threads import Threads
from . import actions
from .machine_lock import MachineLock, Release, stat

# From a hook's exit until Juju logs it, which a full disk prevents.
_COMMIT_TIME = 5.0
# A file's times are only as fine as the kernel's tick.
_TICK = 0.01
# A server may act on a reload only after the hook has ended.
_RELOAD_TIME = 2.0
_ROUTINE = 'run update-status hook'


class RealHooks:
    """For a library charm, whose hooks, actions and own events in a kick hold a lock."""

    def __init__(self, paths: Paths) -> None:
        self._paths = paths
        self._lock = MachineLock(paths.root)

    def at(self, moment: float) -> Answer:
        """Say whether one ran when a service was told to stop, by the wall clock."""
        answer = is_locked(self._paths.hook_lock)
        return lambda: answer

    def since(self, moment: float) -> Answer:
        """Say whether any unit has run one since then. Juju's `update-status` changes nothing."""
        next_release = self._lock.next_release()
        if any(map(self._may_change, self._lock.releases_since(moment - _RELOAD_TIME))):
            return lambda: True

        def answer() -> bool | None:
            is_held = self._lock.is_held()  # First, since the line comes before the release.
            if release := next_release():
                return self._may_change(release)
            return None if is_held else False

        return answer

    def _may_change(self, release: Release) -> bool:
        return _is_charms(release) and release.purpose != _ROUTINE


class OtherUnitsHooks(RealHooks):
    """For a subordinate: those of its principal, and of the units beside it.

    A unit's socket for hook tools exists only while it runs something. What that was, Juju logs as
    it releases the machine lock. `juju exec` and parallel actions take no lock, and leave no line.
    """

    def __init__(self, paths: Paths, principal_folder: Path) -> None:
        super().__init__(paths)
        self._principal = principal_folder
        self._own_application = f'unit-{paths.slug}'.rpartition('-')[0]
        self._tasks, self._threads = Tasks(), Threads()
        self._searches: dict[Path, tuple[float, asyncio.Task[bool | None]]] = {}

    def at(self, moment: float) -> Answer:
        agents = self._principal.parent.glob('unit-*')
        answers = [self._ran(each, moment) for each in agents if not self._is_own(each.name)]

        def answer() -> bool | None:
            known = [each() for each in answers]
            return True if any(known) else None if None in known else False

        return answer

    def _may_change(self, release: Release) -> bool:
        return not self._is_own(release.agent) and super()._may_change(release)

    def _is_own(self, agent: str) -> bool:
        """A machine has a unit of the subordinate for each principal, and none stops anything."""
        return agent.rpartition('-')[0] == self._own_application

    def _ran(self, agent: Path, moment: float) -> Answer:
        socket, next_release = agent / 'agent.socket', self._lock.next_release()
        if opened := stat(socket):
            was_running = opened.st_mtime <= moment
        else:  # It may have ended in the moment that the signal took.
            was_running = _modified_since(agent, moment - _TICK)
        if not was_running:
            return lambda: False
        logged = [] if opened else self._lock.releases_since(moment - _TICK)
        search = self._search(agent, opened.st_mtime) if opened else None

        def answer() -> bool | None:
            if search and search.done() and search.result() is not None:
                return search.result()
            is_held = self._lock.is_held()
            if release := logged[-1] if logged else next_release():
                is_routine = release.purpose == _ROUTINE and agent != self._principal
                return release.agent == agent.name and _is_charms(release) and not is_routine
            if is_held is False:
                return None if search and not search.done() else False
            is_running = socket.exists() or _modified_since(agent, time.time() - _COMMIT_TIME)
            return None if is_running and self._lock.log.exists() else False

        return answer

    def _search(self, agent: Path, opened_at: float) -> asyncio.Task[bool | None]:
        """One will do for all that is stopped while this socket is open."""
        if agent not in self._searches or self._searches[agent][0] != opened_at:
            search = functools.partial(actions.is_charms, self._paths.root / 'proc', agent.name)
            task = self._tasks.spawn(self._threads.run(agent.name, search))
            self._searches[agent] = opened_at, task
        return self._searches[agent][1]


def _is_charms(release: Release) -> bool:
    is_hook_or_action = release.purpose.endswith(' hook') or 'run action' in release.purpose
    return release.agent.startswith('unit-') and is_hook_or_action


def _modified_since(path: Path, moment: float) -> bool:
    return (status := stat(path)) is not None and status.st_mtime >= moment
