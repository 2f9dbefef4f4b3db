"""Decides which of a snap's services must run, and whether they do. No I/O."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import Literal

from .snapd import App
from .unit import Unit

_State = Literal['running', 'stopped', 'exited', 'failed', 'restarting']


class SnapServices:
    def __init__(self, snap: str, named: Collection[str] | None, ignored: Collection[str]) -> None:
        self._snap, self._named, self._ignored = snap, named, ignored
        self._states: dict[str, _State] = {}

    def unit_names(self, apps: Mapping[str, App]) -> list[str]:
        return [
            unit
            for name, app in self._watched(apps).items()
            for unit in (self._unit(name), *(self._unit(name, socket) for socket in app.sockets))
        ]

    def judge(
        self, apps: Mapping[str, App], units: Mapping[str, Unit]
    ) -> tuple[dict[str, list[str]], str]:
        """Return the lists for a reading's data, and what is wrong, if anything.

        snapd's word counts for a unit that systemd has not reported on.
        """
        apps = self._watched(apps)
        states = self._states = {name: self._state(name, apps[name], units) for name in apps}
        # The others come and go with their work, which is no change.
        daemons = [n for n, app in apps.items() if app.stays_up or self._named is not None]
        wanted = [n for n in daemons if apps[n].enabled] if self._named is None else self._named
        lists = {
            'running': [name for name in daemons if states[name] == 'running'],
            'stopped': sorted(name for name in wanted if states.get(name) != 'running'),
            'failed': [name for name in apps if states[name] in ('failed', 'restarting')],
        }
        if missing := sorted(set(wanted) - apps.keys()):
            return lists, f'snap {self._snap} has no service {", ".join(missing)}'
        problem = self._describe(lists['stopped'], lists['failed'])
        if not problem and daemons and not lists['running']:
            problem = 'no service is running'
        return lists, problem and f'snap {self._snap}: {problem}'

    def _watched(self, apps: Mapping[str, App]) -> dict[str, App]:
        names = apps.keys() - self._ignored if self._named is None else apps.keys() & self._named
        return {name: apps[name] for name in sorted(names)}

    def _state(self, name: str, app: App, units: Mapping[str, Unit]) -> _State:
        def runs(unit_name: str, by_snapd: bool) -> bool:
            unit = units.get(unit_name)
            return unit.running if unit and unit.active_state else by_snapd

        unit = units.get(self._unit(name))
        if unit and unit.restarting:
            return 'restarting'
        # A failed service stays so while it tries again.
        retrying = unit and unit.active_state == 'activating'
        if (unit and unit.active_state == 'failed') or (
            retrying and self._states.get(name) == 'failed'
        ):
            return 'failed'
        listening = [runs(self._unit(name, s), active) for s, active in app.sockets.items()]
        up = runs(self._unit(name), app.active) or (listening and all(listening))
        return 'running' if up else 'exited' if unit and unit.exited_cleanly else 'stopped'

    def _describe(self, stopped: list[str], failed: list[str]) -> str:
        restarting = [name for name in failed if self._states[name] == 'restarting']
        exited = [name for name in stopped if self._states[name] == 'exited']
        clauses = [
            _clause(restarting, 'keeps', 'keep', 'restarting'),
            _clause([n for n in failed if n not in restarting], 'has', 'have', 'failed'),
            _clause([n for n in stopped if n not in failed + exited], 'is', 'are', 'not running'),
            _clause(exited, 'has', 'have', 'exited with 0: if that is normal, add to ignore'),
        ]
        return '; '.join(filter(None, clauses))

    def _unit(self, service: str, socket: str = '') -> str:
        return f'snap.{self._snap}.{service}.' + (f'{socket}.socket' if socket else 'service')


def _clause(names: Sequence[str], singular: str, plural: str, rest: str) -> str:
    return f'{", ".join(names)} {plural if names[1:] else singular} {rest}' if names else ''
