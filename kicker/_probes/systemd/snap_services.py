"""Decides which of a snap's services must run, and whether they do. No I/O."""

from __future__ import annotations

from collections.abc import Collection, Mapping

from .conditions import Condition, is_failure, judge, phrase, while_stopping
from .snapd import App
from .unit import Unit

_EXITED = 'exited with 0: if that is normal, add to ignore'


class SnapServices:
    def __init__(self, snap: str, named: Collection[str] | None, ignored: Collection[str]) -> None:
        self._snap, self._named, self._ignored = snap, named, ignored
        self._conditions: dict[str, Condition] = {}

    def unit_names(self, apps: Mapping[str, App]) -> list[str]:
        return [
            unit
            for name, app in self._watched(apps).items()
            for unit in (self.unit(name), *(self.unit(name, socket) for socket in app.sockets))
        ]

    def judge(
        self, apps: Mapping[str, App], units: Mapping[str, Unit], expected: Collection[str] = ()
    ) -> tuple[dict[str, list[str]], str]:
        """Return the lists for a reading's data, and what is wrong, if anything.

        snapd's word counts for a unit that systemd has not reported on. The units that are
        `expected` count as if they were enabled.
        """
        apps = self._watched(apps)
        self._conditions = {name: self._condition(name, apps[name], units) for name in apps}
        conditions = self._conditions
        # The others come and go with their work, which is no change.
        daemons = [n for n, app in apps.items() if app.stays_up or self._named is not None]
        enabled = [n for n in daemons if apps[n].enabled or self.unit(n) in expected]
        wanted = enabled if self._named is None else self._named
        lists = {
            'running': [name for name in daemons if conditions[name] == 'running'],
            'stopped': sorted(name for name in wanted if conditions.get(name) != 'running'),
            'failed': [name for name in apps if is_failure(conditions[name])],
        }
        if missing := sorted(set(wanted) - apps.keys()):
            return lists, f'snap {self._snap} has no service {", ".join(missing)}'
        down = lists['stopped']
        if lists['failed'] or down or (daemons and not lists['running']):
            down = sorted({*down, *self._stopping(daemons, units)})
            problem = self._describe(lists['failed'], down, units) or 'no service is running'
            return lists, f'snap {self._snap}: {problem}'
        return lists, ''

    def remark(self, apps: Mapping[str, App], units: Mapping[str, Unit]) -> str:
        """Return what a ready snap's reason adds, so that the end of a slow stop is a change."""
        daemons = [name for name in self._conditions if apps[name].stays_up]
        stopping = self._stopping(daemons, units)
        return f'; {", ".join(stopping)} {phrase("stopping", len(stopping))}' if stopping else ''

    def _stopping(self, names: list[str], units: Mapping[str, Unit]) -> list[str]:
        return [name for name in names if self._shown(name, units) == 'stopping']

    def _watched(self, apps: Mapping[str, App]) -> dict[str, App]:
        names = apps.keys() - self._ignored if self._named is None else apps.keys() & self._named
        return {name: apps[name] for name in sorted(names)}

    def _condition(self, name: str, app: App, units: Mapping[str, Unit]) -> Condition:
        def runs(unit_name: str, by_snapd: bool) -> bool:
            unit = units.get(unit_name)
            return unit.running if unit and unit.active_state else by_snapd

        unit = units.get(self.unit(name))
        if unit and unit.active_state:
            condition = judge(unit, self._conditions.get(name))
        else:
            condition = 'running' if app.active else 'stopped'
        listening = [runs(self.unit(name, s), active) for s, active in app.sockets.items()]
        return 'running' if condition == 'stopped' and listening and all(listening) else condition

    def _describe(self, failed: list[str], stopped: list[str], units: Mapping[str, Unit]) -> str:
        def has_exited(name: str) -> bool:
            unit = units.get(self.unit(name))
            return bool(unit and unit.exited_cleanly) and name not in failed

        exited = list(filter(has_exited, stopped))
        down = sorted({*failed, *stopped}.difference(exited))
        clauses = [
            f'{", ".join(names)} {phrase(condition, len(names))}'
            for condition in ('restarting', 'failed', 'stopped', 'stopping')
            if (names := [name for name in down if self._shown(name, units) == condition])
        ]
        if exited:
            clauses.append(f'{", ".join(exited)} {"have" if exited[1:] else "has"} {_EXITED}')
        return '; '.join(clauses)

    def _shown(self, name: str, units: Mapping[str, Unit]) -> Condition:
        unit, condition = units.get(self.unit(name)), self._conditions[name]
        return while_stopping(unit, condition) if unit else condition

    def unit(self, service: str, socket: str = '') -> str:
        return f'snap.{self._snap}.{service}.' + (f'{socket}.socket' if socket else 'service')
