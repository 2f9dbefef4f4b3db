"""Makes one reading of all the services that were found."""

from __future__ import annotations

import asyncio
import math

from ..._reading import MAX_DATA_BYTES, Reading
from ..._text import listed
from ..._watches.kinds.workload import Workload
from ..._watches.workload_lists import LISTS, PROBLEMS
from ..base import Host, Probe
from .workload_finder import WorkloadFinder
from .workload_filter import WorkloadFilter

_PHRASES = {'restarting': 'keeps restarting', **PROBLEMS}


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
        judged = ((name, each.judge(self._finder.sockets)) for name, each in services.items())
        states = {name: state for name, state in judged if state}
        self._judge_again_in_time()
        lists: dict[str, list[str]] = {name: [] for name in LISTS}
        for name, state in states.items():
            lists['failed' if state == 'restarting' else state].append(name)
        sockets = {name: each for name in states if (each := services[name].on_demand_sockets)}
        problems = [f'{n} {_PHRASES[s]}' for s in _PHRASES for n in states if states[n] == s]
        if problems or not states:
            state, reason = 'not-ready', listed(problems) or 'found no long-running service'
        else:
            verb = 'is' if len(states) == 1 else 'are'
            state, reason = 'ready', f'{listed(list(states))} {verb} running'
        try:
            return Reading(state, reason, {**lists, 'sockets': sockets})
        except ValueError:
            limit = f'the names of the services are over {MAX_DATA_BYTES // 1024} KiB'
            return Reading('unknown', f'{limit}: add a pattern to ignore')

    def _judge_again_in_time(self) -> None:
        """No signal says that a service has stayed up for long enough, or that a step is slow."""
        if self._timer:
            self._timer.cancel()
        moment = min((each.changes_at for each in self._finder.services.values()), default=math.inf)
        if moment < math.inf:
            self._timer = asyncio.get_running_loop().call_at(moment, self._on_change)
