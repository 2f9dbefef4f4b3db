"""The Workload probe: one reading of all the services that were found."""

from __future__ import annotations

import asyncio
import math

from ..._reading import MAX_DATA_BYTES, Reading
from ..._text import listed
from ..._watches.kinds.workload import Workload
from ..._watches.workload_lists import LISTS, PROBLEMS
from ..base import Host, Probe
from ..systemd.conditions import Condition, is_failure, phrase
from .filter import WorkloadFilter
from .finder import WorkloadFinder


class WorkloadProbe(Probe):
    pushed = True
    min_gap = 0.1

    def __init__(self, watch: Workload, host: Host) -> None:
        super().__init__(host, 'systemd')
        self._finder = WorkloadFinder(
            host, WorkloadFilter(watch.include, watch.ignore), self._on_change
        )
        self._is_read = False  # Until then, some of the services would seem to be all of them.
        self._timer: asyncio.TimerHandle | None = None
        host.on_close(lambda: self._timer and self._timer.cancel())

    async def read(self) -> Reading:
        await self._finder.read()
        self._is_read = not self._finder.outage
        return self._judge()

    def _on_change(self) -> None:
        if self._is_read:
            self.host.push(self._judge())

    def _judge(self) -> Reading:
        if self._finder.outage:
            return Reading('unknown', self._finder.outage)
        services = dict(sorted(self._finder.services.items()))
        found: dict[str, Condition] = {
            name: condition
            for name, each in services.items()
            if (condition := each.judge(self._finder.sockets))
        }
        self._judge_again_in_time()
        lists: dict[str, list[str]] = {name: [] for name in LISTS}
        for name, condition in found.items():
            lists['failed' if is_failure(condition) else condition].append(name)
        sockets = {name: each for name in found if (each := services[name].on_demand_sockets)}
        problems = [
            f'{name} {phrase(condition)}'
            for problem in ('restarting', *PROBLEMS)
            for name, condition in found.items()
            if condition == problem
        ]
        if problems or not found:
            state, reason = 'not-ready', listed(problems) or 'found no long-running service'
        else:
            state, reason = 'ready', f'{listed(list(found))} {phrase("running", len(found))}'
        try:
            return Reading(state, reason, {**lists, 'sockets': sockets})
        except ValueError:
            limit = f'the names of the services are over {MAX_DATA_BYTES // 1024} KiB'
            return Reading('unknown', f'{limit}: add a pattern to ignore')

    def _judge_again_in_time(self) -> None:
        """No signal says that a service has stayed up for long enough, or that a step is slow."""
        if self._timer:
            self._timer.cancel()
        moment = min(
            (each.changes_at for each in self._finder.services.values()), default=math.inf
        )
        if moment < math.inf:
            self._timer = asyncio.get_running_loop().call_at(moment, self._on_change)
