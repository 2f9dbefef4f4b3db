"""The services that are followed, and how long each has had to come up. No I/O."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import NamedTuple

# What has been there for this long is normal. A service has as long to come back after a start.
LASTING = 60.0
# Docker allows a container 10 s to stop.
_ONE_SHOT_RESTART = 30.0


class RunningService(NamedTuple):
    name: str
    cgroup: str
    """systemd's `ControlGroup`, which is empty for a service with no process."""
    main_pid: int
    """0 if there is none."""
    started: float
    """When it became active, by the monotonic clock."""


class Owner(NamedTuple):
    """A service, or a program that runs outside any. With neither, it is the kernel."""

    service: str = ''
    program: str = ''

    @property
    def name(self) -> str:
        return self.service or self.program


class Services:
    def __init__(self, booted: float) -> None:
        self.booted = booted
        """When the daemon first ran after the boot."""
        self.running: dict[str, RunningService] = {}
        self.one_shots: dict[str, float] = {}
        """When each service with no main process started."""
        self._one_shot_changed = -math.inf

    def follow(self, running: Mapping[str, RunningService], now: float) -> None:
        self.running = dict(running)
        one_shots = {name: each.started for name, each in running.items() if not each.main_pid}
        if self.one_shots.keys() - running.keys():
            self._one_shot_changed = now
        self._one_shot_changed = max([self._one_shot_changed, *one_shots.values()])
        self.one_shots = one_shots

    def is_settled(self, owner: Owner, now: float, *, indirect_loss: float = -math.inf) -> bool:
        """Whether it runs, and has had time to come up.

        Any one-shot may be behind the port of a container, if it stopped or started at about the
        time of the `indirect_loss`.
        """
        changed = self._one_shot_changed
        if indirect_loss > changed - _ONE_SHOT_RESTART and now < changed + LASTING:
            return False
        if not owner.service:
            return now >= self.booted + LASTING
        service = self.running.get(owner.service)
        return service is not None and now >= service.started + LASTING
