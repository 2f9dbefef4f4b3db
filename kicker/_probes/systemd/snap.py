"""The Snap probe: snapd says which services there are, and systemd whether they run."""

from __future__ import annotations

import os

from ..._reading import Reading
from ..._watches.kinds.snap import Snap
from ..._watches.unit_names import as_pattern
from ..base import Host, Probe
from ..files.inotify import PathWatcher
from . import snapd
from .expected import Expected
from .named_units import NamedUnits
from .snap_services import SnapServices

# Each question makes snapd run systemctl, and a change rewrites its state many times a second.
_BUSY_SNAPD_GAP = 0.25
# How often to poll while inotify or D-Bus is unavailable, and while the snap is not ready.
_POLL_INTERVAL = 2.0
_NOT_READY_INTERVAL = 10.0


class SnapProbe(Probe):
    pushed = True
    # snapd stops a snap's services one by one.
    debounce = 0.5

    def __init__(self, watch: Snap, host: Host) -> None:
        super().__init__(host, 'snapd')
        self._name = watch.name
        self._services = SnapServices(watch.name, watch.services, watch.ignore)
        self._expected = (
            Expected(host, watch.name, watch.ignore) if watch.services is None else None
        )
        self._facts: snapd.Facts | None = None
        self._failure: Reading | None = None  # Set while snapd's last answer may be out of date.
        self._folder = f'{snapd.DATA_FOLDER}/{watch.name}'
        self._systemd = NamedUnits(
            host,
            self._on_unit_change,
            self._on_snapd_change,
            exits=watch.services is None,
            merges_stops=True,
        )
        self._link = PathWatcher(host, f'{self._folder}/current', self._on_link_change)
        self._state_file = PathWatcher(host, snapd.STATE_FILE, lambda _: self._on_snapd_change())
        self._present = False

    async def read(self) -> Reading:
        self.subject = 'snapd'  # A timeout names whichever is being asked.
        await self._link.follow()
        await self._state_file.follow()
        self._present = await self._link.call(lambda: os.path.exists(self._folder))
        facts = await snapd.ask(self.host, self._name, before=self._facts)
        self._facts, self._failure, self.subject = facts, None, 'systemd'
        await self._systemd.read(self._services.unit_names(facts.services))
        return self._judge(facts)

    def failed(self, error: Exception) -> Reading:
        failure = self._failure = super().failed(error)
        return self._judge(self._facts) if self._facts and not self._systemd.outage else failure

    def interval(self, ready: bool) -> float:
        no_inotify = self._link.needs_polling or self._state_file.needs_polling
        if no_inotify or self._systemd.outage or self._failure is not None:
            return _POLL_INTERVAL
        return super().interval(ready) if ready else _NOT_READY_INTERVAL

    def forget(self, name: str) -> bool:
        """Take a unit's name, or the short one that a reason gives."""
        patterns = as_pattern(name), self._services.unit(name)
        return self._expected is not None and any(map(self._expected.forget, patterns))

    def note_intended_stop(self, service: str) -> None:
        if self._expected and self._expected.note_intended_stop(service):
            self.host.hint()

    def _on_link_change(self, _: float) -> None:
        self._present = True
        self.host.hint()

    def _on_snapd_change(self) -> None:
        # A snapd with no snaps saves its state and exits when idle. Asking would wake it again.
        if self._present or (self._facts and self._facts.installed):
            self.host.hint(_BUSY_SNAPD_GAP)

    def _on_unit_change(self) -> None:
        if self._systemd.outage:
            self.host.hint()
        elif self._facts:
            self.host.push(self._judge(self._facts))

    def _judge(self, facts: snapd.Facts) -> Reading:
        units = {} if self._systemd.outage else self._systemd.units
        expected = self._expected.names if self._expected else ()
        lists, problem = self._services.judge(facts.services, units, expected)
        if self._expected:
            unit, apps = self._services.unit, facts.services
            enabled = {unit(name) for name in apps if apps[name].enabled}
            released = enabled if facts.installed else set(expected)
            self._expected.take(set(map(unit, lists['running'])), released=released)
        data = {
            'installed': facts.installed,
            'revision': facts.revision,
            'version': facts.version,
            'channel': facts.channel,
            **lists,
        }
        if self._failure is not None and not (facts.active and problem):
            return self._failure
        if not facts.installed:
            problem = f'snap {self._name} is not installed'
        elif not facts.active:
            problem = f'snap {self._name} is disabled or being changed'
        if problem:
            return Reading('not-ready', problem, data)
        remark = self._services.remark(facts.services, units)
        return Reading('ready', f'snap {self._name} is ready{remark}', data)
