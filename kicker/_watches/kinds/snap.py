"""Watch a snap and its services."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from typing import TYPE_CHECKING

from ..._reading import Reading
from ..base import Seconds, Watch, options
from ..probe import Host, Probe

if TYPE_CHECKING:
    from ..sources.snapd import Facts

# Each question makes snapd run systemctl, and a change rewrites its state many times a second.
_BUSY_SNAPD_GAP = 0.25
# How often to poll while inotify or D-Bus is unavailable, and while the snap is not ready.
_POLL_INTERVAL = 2.0
_NOT_READY_INTERVAL = 10.0


class Snap(Watch):
    """Ready when a snap is installed and active, and its services run.

    The data holds ``installed``, ``revision``, ``version``, ``channel`` and ``stopped``, the
    sorted names of the services that should run and do not.

    Args:
        name: The snap's name.
        services: The services that must run, without the snap's name. By default, all that are
            enabled, except those that run once or on a timer or a socket.
    """

    _kind = 'snap'
    _options = options(name='text', services='texts')

    def __init__(
        self,
        name: str,
        *,
        services: Iterable[str] | None = None,
        period: Seconds = 60.0,
        timeout: Seconds = 10.0,
        threshold: int = 1,
        jitter: Seconds = 0.0,
        stable: Seconds = 0.0,
        wake_on: Iterable[str | os.PathLike[str]] = (),
    ) -> None:
        if not re.fullmatch(
            r'[a-z0-9][a-z0-9-]{0,39}(_[a-z0-9]{1,10})?', self._text('name', name)
        ):
            raise self._invalid(f'{name!r} is not the name of a snap: use a-z, 0-9 and hyphens')
        if services is not None:
            services = tuple(sorted(set(self._texts('services', services))))
            for service in services:
                if not re.fullmatch(r'[A-Za-z0-9][A-Za-z0-9-]*', service):
                    raise self._invalid(
                        f"{service!r} is not a service's short name: for {name}.web say web"
                    )
        self.name = name
        self.services: tuple[str, ...] | None = services
        super().__init__(
            period=period,
            timeout=timeout,
            threshold=threshold,
            jitter=jitter,
            stable=stable,
            wake_on=wake_on,
        )

    def _probe(self, host: Host) -> Probe:
        return _SnapProbe(self, host)


class _SnapProbe(Probe):
    """snapd says which services there are, and systemd whether they run."""

    # snapd stops a snap's services one by one.
    debounce = 0.5

    def __init__(self, watch: Snap, host: Host) -> None:
        from ..sources import snapd
        from ..sources.inotify import PathWatcher
        from ..sources.systemd import Subscription

        super().__init__(host, 'snapd')
        self._watch = watch
        self._facts: Facts | None = None
        self._failure: Reading | None = None  # Set while snapd's last answer may be out of date.
        self._folder = f'{snapd.DATA_FOLDER}/{watch.name}'
        self._systemd = Subscription(host, self._on_unit_change, self._on_snapd_change)
        self._link = PathWatcher(host, f'{self._folder}/current', self._on_link_change)
        self._state_file = PathWatcher(host, snapd.STATE_FILE, lambda _: self._on_snapd_change())
        self._present = False

    async def read(self) -> Reading:
        from ..sources import snapd

        self.subject = 'snapd'  # A timeout names whichever is being asked.
        await self._link.follow()
        await self._state_file.follow()
        self._present = await self._link.call(lambda: os.path.exists(self._folder))
        facts = await snapd.ask(self.host, self._watch.name, before=self._facts)
        self._facts, self._failure, self.subject = facts, None, 'systemd'
        await self._systemd.read(map(self._unit, self._wanted(facts) & facts.services))
        return self._judge(facts)

    def failed(self, error: Exception) -> Reading:
        failure = self._failure = super().failed(error)
        return self._judge(self._facts) if self._facts and not self._systemd.outage else failure

    def interval(self, ready: bool) -> float:
        no_inotify = self._link.needs_polling or self._state_file.needs_polling
        if no_inotify or self._systemd.outage or self._failure is not None:
            return _POLL_INTERVAL
        return super().interval(ready) if ready else _NOT_READY_INTERVAL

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

    def _judge(self, facts: Facts) -> Reading:
        name = self._watch.name
        stopped = sorted(s for s in self._wanted(facts) if not self._runs(s, facts))
        data = {
            'installed': facts.installed,
            'revision': facts.revision,
            'version': facts.version,
            'channel': facts.channel,
            'stopped': stopped,
        }
        if self._failure is not None and not (facts.active and stopped):
            return self._failure
        if not facts.installed:
            return Reading('not-ready', f'snap {name} is not installed', data)
        if not facts.active:
            return Reading('not-ready', f'snap {name} is disabled or being changed', data)
        if missing := sorted(self._wanted(facts) - facts.services):
            return Reading('not-ready', f'snap {name} has no service {", ".join(missing)}', data)
        if stopped:
            verb = 'is' if len(stopped) == 1 else 'are'
            return Reading(
                'not-ready', f'snap {name}: {", ".join(stopped)} {verb} not running', data
            )
        return Reading('ready', f'snap {name} is ready', data)

    def _wanted(self, facts: Facts) -> frozenset[str]:
        return (
            facts.long_running if self._watch.services is None else frozenset(self._watch.services)
        )

    def _runs(self, service: str, facts: Facts) -> bool:
        unit = self._systemd.units.get(self._unit(service))
        if unit and unit.active_state and not self._systemd.outage:
            return unit.running
        return service in facts.running

    def _unit(self, service: str) -> str:
        return f'snap.{self._watch.name}.{service}.service'
