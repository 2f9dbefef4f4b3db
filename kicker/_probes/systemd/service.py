"""Judges a systemd unit, an umbrella's parts, or a template's instances."""

from __future__ import annotations

from ..._reading import Reading
from ..._text import listed
from ..._watches.kinds.service import Service
from ..._watches.unit_names import is_pattern
from ..base import Host, Probe
from .named_units import NamedUnits
from .unit import Unit

_PHRASES = {
    'active': 'is running',
    'inactive': 'is not running',
    'failed': 'has failed',
    'not-found': 'is not installed',
    'masked': 'is masked',
}


class ServiceProbe(Probe):
    pushed = True
    # A unit that crashes is stopped first, and only then said to have failed.
    debounce = 0.25

    def __init__(self, watch: Service, host: Host) -> None:
        super().__init__(host, 'systemd')
        self._name = watch.unit
        self._states: dict[Unit, str] = {}
        self._systemd = NamedUnits(host, self._on_change, host.hint)

    async def read(self) -> Reading:
        await self._systemd.read([self._name])
        return self._judge()

    def _on_change(self) -> None:
        self.host.push(self._judge())

    def _judge(self) -> Reading:
        if self._systemd.outage:
            return Reading('unknown', self._systemd.outage)
        named = self._systemd.named(self._name)
        if not named:
            data = {'state': 'inactive', 'running': [], 'stopped': []}
            return Reading('not-ready', f'{self._name} has no instance', data)
        # A part's restarts can take its umbrella and the other parts with them.
        needed = _with_needed_parts(named, looping=True)
        looping = any(unit.restarting for unit in needed if unit not in named)
        needed = _with_needed_parts(named, looping)
        states = self._states = {u: _state(u, self._states.get(u), looping) for u in needed}
        down = [unit for unit in needed if states[unit] != 'active']
        data: dict[str, object] = {
            'state': states[next((u for u in named if u in down), named[0])]
        }
        if others := [unit for unit in needed if unit.name != self._name]:
            data['running'] = sorted(unit.name for unit in others if unit not in down)
            data['stopped'] = sorted(unit.name for unit in others if unit in down)
        if not down:
            return Reading('ready', f'{self._name} is running', data)
        reason = listed([self._describe(unit) for unit in down])
        is_part = not is_pattern(self._name) and down != named
        return Reading('not-ready', f'{self._name}: {reason}' if is_part else reason, data)

    def _describe(self, unit: Unit) -> str:
        phrase = 'keeps restarting' if unit.restarting else _PHRASES[self._states[unit]]
        return f'{unit.name} {phrase}'


def _is_up(unit: Unit, looping: bool) -> bool:
    return unit.running or (looping and not unit.at_rest)


def _with_needed_parts(units: list[Unit], looping: bool) -> list[Unit]:
    found = list(units)
    for unit in found:
        if unit.has_no_process and _is_up(unit, looping):
            found += [part for part in unit.parts if part not in found and _is_needed(part)]
    return found


def _is_needed(part: Unit) -> bool:
    idle = part.runs_once or (part.skipped and not part.running)
    return not idle or part.active_state == 'failed'


def _state(unit: Unit, before: str | None, looping: bool) -> str:
    if unit.restarting:
        return 'failed'
    if _is_up(unit, looping):
        return 'active'
    if unit.is_absent:
        return unit.load_state
    # A failed unit stays so while it tries again.
    failed = unit.active_state == 'failed' or (before == 'failed' and not unit.at_rest)
    return 'failed' if failed else 'inactive'
