"""What the alarms need to know of the principal, asked without running its charm."""

from __future__ import annotations

import asyncio
import math
from collections.abc import Callable, Hashable

from ..._clock import uptime
from ..._tasks import Tasks
from ..routes import FIRST_ASK_PERIOD, MAX_ASK_PERIOD, NOT_STARTED, PrincipalRoute

# The principal's hook and its first rechecks have this long to notice an alarm.
STILL_ACTIVE_AFTER = 10.0


class PrincipalState:
    def __init__(self, route: PrincipalRoute, wake: Callable[[], None]) -> None:
        self._route = route
        self._wake = wake
        self._tasks = Tasks()
        self._has_started: bool | None = None
        self._start: asyncio.Task[None] | None = None
        self._ask_at: float | None = None  # None without an alarm.
        self._seen_activity: Hashable = None
        self.is_active = False
        """Whether its status is active, although an alarm has stood for a while."""

    def has_started(self) -> bool | None:
        """Return None until its agent has been asked."""
        self._start = self._start or self._tasks.spawn(self._await_start())
        return self._has_started

    def step(self, *, has_alarm: bool) -> float:
        """Ask for the status whenever the unit has run anything. Return when to be called."""
        if self._ask_at == math.inf:
            self.is_active &= has_alarm
        elif not has_alarm:
            self._ask_at, self._seen_activity, self.is_active = None, None, False
        elif self._ask_at is None:
            self._ask_at = uptime() + STILL_ACTIVE_AFTER
        elif uptime() >= self._ask_at and self._route.activity() != self._seen_activity:
            self._ask_at = math.inf  # Until the answer is in.
            self._tasks.spawn(self._ask_status())
        return self._ask_at if self._ask_at and self._ask_at > uptime() else math.inf

    async def _await_start(self) -> None:
        period = FIRST_ASK_PERIOD
        while not self._has_started:
            self._has_started = await self._route.ask_agent() != NOT_STARTED
            self._wake()
            await asyncio.sleep(period := min(MAX_ASK_PERIOD, period * 1.5))

    async def _ask_status(self) -> None:
        # A command would hide a hook error in `juju status` for a moment.
        is_free = not await self._route.ask_agent()
        status = await self._route.ask_status() if is_free else None
        self.is_active, self._seen_activity = status == 'active', self._route.activity()
        self._ask_at = uptime() + STILL_ACTIVE_AFTER
        self._wake()
