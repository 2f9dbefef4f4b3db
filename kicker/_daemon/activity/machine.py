"""All that the pacer and the alarms ask about the machine."""

from __future__ import annotations

from collections.abc import Callable

from ..._paths import Paths
from ..._tasks import Tasks
from .. import juju_exec
from .package_managers import PackageManagers
from .real_hooks import RealHooks


class MachineActivity:
    def __init__(self, paths: Paths, hooks: RealHooks, wake: Callable[[], None]) -> None:
        self._paths = paths
        self._tasks = Tasks()
        self._start_followers: list[Callable[[str, bool], None]] = []
        self.wake = wake
        self.in_real_hook, self.real_hook_since = hooks.at, hooks.since
        self.package_work = PackageManagers(paths, wake).work

    def running_kick(self) -> str | None:
        return juju_exec.running_kick(self._paths)

    def follow_start_calls(self, on_start: Callable[[str, bool], None]) -> None:
        from ..._probes.systemd import start_calls  # Only a guarded principal needs this.

        if not self._start_followers:
            self._tasks.spawn(start_calls.follow(self._on_start_call))
        self._start_followers.append(on_start)

    def _on_start_call(self, unit: str, is_restart: bool) -> None:
        for follower in self._start_followers:
            follower(unit, is_restart)
