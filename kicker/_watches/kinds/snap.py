"""Watch a snap and its services."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from typing import TYPE_CHECKING

from ..._reading import Reading
from ..base import Watch
from ..probe import Host, Probe

if TYPE_CHECKING:
    from ..attempt import Attempt
    from ..sources.snapd import Facts

# Each question makes snapd run systemctl, and a change rewrites its state many times a second.
_BUSY_SNAPD_GAP = 0.25
# Polls for when nothing pushes, and for when only a missed hint could make the snap ready.
_BLIND_INTERVAL = 2.0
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
    name: str
    services: tuple[str, ...] | None

    def __init__(
        self,
        name: str,
        *,
        services: Iterable[str] | None = None,
        period: float = 60.0,
        timeout: float = 10.0,
        threshold: int = 1,
        jitter: float = 0.0,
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
        self._set(name=name, services=services)
        super().__init__(period=period, timeout=timeout, threshold=threshold, jitter=jitter)

    def _probe(self, host: Host) -> Probe:
        return _SnapProbe(self, host)


class _SnapProbe(Probe):
    """snapd says which services there are, and systemd whether they run."""

    # snapd stops a snap's services one by one.
    settle = 0.5

    def __init__(self, watch: Snap, host: Host) -> None:
        from ..sources import snapd
        from ..sources.inotify import Inotify, Trail
        from ..sources.systemd import Systemd, Units

        super().__init__(host, 'snapd')
        self._watch = watch
        self._facts: Facts | None = None
        self._trouble: Reading | None = None  # Why snapd's last answer may be out of date.
        self._folder = f'{snapd.DATA_FOLDER}/{watch.name}'
        self._units = Units(host.shared(Systemd), self._on_unit_change, self._on_snapd_change)
        self._trails = [
            Trail(host.shared(Inotify), f'{self._folder}/current', self._on_link_change),
            Trail(host.shared(Inotify), snapd.STATE_FILE, lambda _: self._on_snapd_change()),
        ]
        self._present = False

    def begin(self, attempt: Attempt) -> None:
        def on_facts(facts: Facts) -> None:
            self._facts, self._trouble = facts, None
            units = [self._unit(service) for service in self._wanted(facts) & facts.services]
            self._units.read(units, lambda: self.conclude(attempt, self._judge(facts)))

        attempt.run(self.lane, self._ask, on_facts)

    def timed_out(self, timeout: float) -> Reading:
        silent = 'systemd' if self._units.question else 'snapd'
        return self._in_trouble(
            Reading('unknown', f'{silent} did not answer within {timeout:g} s')
        )

    def failed(self, error: Exception) -> Reading:
        return self._in_trouble(super().failed(error))

    def interval(self, ready: bool) -> float:
        blind = self._units.problem or any(trail.blind for trail in self._trails)
        if blind or self._trouble is not None:
            return _BLIND_INTERVAL
        return super().interval(ready) if ready else _NOT_READY_INTERVAL

    def close(self) -> None:
        self._units.close()
        self.lane.when_idle(self._close_trails)

    def _close_trails(self) -> None:
        for trail in self._trails:
            trail.close()

    def _ask(self, attempt: Attempt) -> Facts:
        from ..sources import snapd

        for trail in self._trails:
            trail.follow()
        self._present = os.path.exists(self._folder)
        return snapd.ask(self._watch.name, attempt, before=self._facts)

    def _on_link_change(self, _: float) -> None:
        self._present = True
        self.host.hint()

    def _on_snapd_change(self) -> None:
        # A snapd with no snaps saves its state and exits when idle. Asking would wake it again.
        if self._present or (self._facts and self._facts.installed):
            self.host.hint(_BUSY_SNAPD_GAP)

    def _on_unit_change(self) -> None:
        if self._units.problem:
            self.host.hint()
        elif self._facts:
            self.host.push(self._judge(self._facts))

    def _in_trouble(self, trouble: Reading) -> Reading:
        self._trouble = trouble
        return self._judge(self._facts) if self._facts and not self._units.problem else trouble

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
        if self._trouble is not None and not (facts.active and stopped):
            return self._trouble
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
        return facts.lasting if self._watch.services is None else frozenset(self._watch.services)

    def _runs(self, service: str, facts: Facts) -> bool:
        unit = self._units.units.get(self._unit(service))
        if unit and unit.active_state and not self._units.problem:
            return unit.running
        return service in facts.running

    def _unit(self, service: str) -> str:
        return f'snap.{self._watch.name}.{service}.service'
