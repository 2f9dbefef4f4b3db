"""The Workload probe: one reading of all the services that were found."""

from __future__ import annotations

import asyncio
import fnmatch
import math
import time

from ..._reading import Reading
from ..._watches.kinds.workload import Workload
from ..._watches.unit_names import as_pattern
from ..base import Host, Probe
from ..systemd.conditions import Condition
from .filter import WorkloadFilter
from .finder import WorkloadFinder
from .memory import Memory
from .summary import summarise
from .vitals.vitals import RunningService, Vitals

# A reading takes time for each service. So after a few in a row, readings are spaced out by this
# many seconds for each, or thousands that stop together would take minutes.
_GAP_PER_SERVICE = 0.0001
_BURST = 5
# Services that were started together come to last one by one.
_SAVE_GAP = 1.0


class WorkloadProbe(Probe):
    pushed = True
    min_gap = 0.1

    def __init__(self, watch: Workload, host: Host) -> None:
        super().__init__(host, 'systemd')
        self._memory = host.shared(Memory)
        self._memory.load(host)
        names = WorkloadFilter(watch.include, watch.ignore)
        self._finder = WorkloadFinder(host, names, self._memory, self._on_change)
        self._vitals = Vitals(host, self._on_change, ascii((watch.include, watch.ignore)))
        self._followed: dict[str, RunningService] | None = None
        self._is_read = False  # Until then, some of the services would seem to be all of them.
        self._looked_at = self._push_allowed_at = -math.inf
        self._timer: asyncio.TimerHandle | None = None
        self._saving: asyncio.Task[None] | None = None
        host.on_close(self._cancel_timer)

    async def read(self) -> Reading:
        await self._finder.read()
        if not self._finder.obstacle and self._looked_at < self._finder.listed_at:
            self._judge_services()
            await self._vitals.read()
            self._looked_at = time.monotonic()
            self.host.spawn(self._memory.save())  # It writes only if the last write failed.
        if self.host.checking:  # What `forget` did is on the disk before it is answered.
            await self._memory.save()
        self._is_read = not self._finder.obstacle
        return self._judge()

    def forget(self, name: str) -> bool:
        services = self._finder.services
        pattern = as_pattern(name)
        names = [pattern] if pattern in services else fnmatch.filter(services, pattern)
        forgotten = [each for each in names if services[each].forget()]
        return any([self._vitals.forget(each) for each in forgotten or [name]] + forgotten)

    def note_intended_stop(self, service: str) -> None:
        self._finder.note_intended_stop(service)
        self._vitals.note_intended_stop(service)

    def _on_change(self) -> None:
        now, gap = time.monotonic(), len(self._finder.services) * _GAP_PER_SERVICE
        if self._is_read and now < self._push_allowed_at:
            self._judge_at(self._push_allowed_at)
        elif self._is_read:
            self._push_allowed_at = max(self._push_allowed_at, now - _BURST * gap) + gap
            self.host.push(self._judge())

    def _judge(self) -> Reading:
        if obstacle := self._finder.obstacle:
            return Reading('unknown', obstacle)
        self._judge_services()
        services, vitals = sorted(self._finder.services.items()), self._vitals
        found: dict[str, Condition] = {n: each.condition for n, each in services if each.condition}
        sockets = {n: s for n, each in services if n in found and (s := each.on_demand_sockets)}
        lost_addresses = vitals.lost_addresses()
        return summarise(found, sockets, vitals.faults(), lost_addresses, vitals.daemons())

    def _judge_services(self) -> None:
        self._finder.judge_all()
        services = self._finder.services
        # No signal says that a service has stayed up for long enough, or that a step is slow.
        self._cancel_timer()
        self._judge_at(min((each.changes_at for each in services.values()), default=math.inf))
        if not self._memory.is_saved and (not self._saving or self._saving.done()):
            self._saving = self.host.spawn(self._save())
        running = {
            name: each.running
            for name, each in services.items()
            if each.running and each.condition == 'running'
        }
        if running != self._followed:
            self._followed = running
            self._vitals.follow(running)

    async def _save(self) -> None:
        while not self._memory.is_saved:
            await self._memory.save()
            await asyncio.sleep(_SAVE_GAP)

    def _judge_at(self, moment: float) -> None:
        def on_time() -> None:
            self._timer = None
            self._on_change()

        if moment < (self._timer.when() if self._timer else math.inf):
            self._cancel_timer()
            self._timer = asyncio.get_running_loop().call_at(moment, on_time)

    def _cancel_timer(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = None
