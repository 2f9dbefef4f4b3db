"""The Service probe: one reading of a unit, an umbrella's parts, or a template's instances."""

from __future__ import annotations

from ..._reading import Reading
from ..._text import listed
from ..._unit_events import UnitState
from ..._watches.kinds.service import Service
from ..._watches.unit_names import as_pattern, is_pattern
from ..base import Host, Probe
from .conditions import Condition, is_failure, judge, phrase, while_stopping
from .expected import Expected
from .named_units import NamedUnits
from .one_shot import OneShot
from .runs import Runs
from .unit import Unit

# Keeps a reading within its size.
_MAX_NAMED = 100


class ServiceProbe(Probe):
    pushed = True
    # A unit that crashes is stopped first, and only then said to have failed.
    debounce = 0.25

    def __init__(self, watch: Service, host: Host) -> None:
        super().__init__(host, 'systemd')
        self._name = watch.unit
        self._conditions: dict[Unit, Condition] = {}
        self._one_shot = OneShot(host, watch.unit)
        self._expected = Expected(host, watch.unit) if is_pattern(watch.unit) else None
        self._systemd = NamedUnits(
            host, self._on_change, host.hint, merges_stops=True, one_shot=self._one_shot
        )
        self._seen: set[str] = set()  # Instances that this daemon has seen, and still expects.
        self._unloaded: dict[str, UnitState] = {}
        host.follow_units(lambda: self._unloaded)

    async def read(self) -> Reading:
        await self._systemd.read([self._name])
        return self._judge()

    def forget(self, name: str) -> bool:
        was_missed = self._expected is not None and self._expected.forget(as_pattern(name))
        return self._one_shot.forget(as_pattern(name)) or was_missed

    def note_intended_stop(self, service: str) -> None:
        if self._expected and self._expected.note_intended_stop(service):
            self.host.hint()

    def _on_change(self) -> None:
        self.host.push(self._judge())

    def _judge(self) -> Reading:
        if self._systemd.outage:
            return Reading('unknown', self._systemd.outage)
        one_shot = self._one_shot
        self.debounce = 0.0 if one_shot.is_one else ServiceProbe.debounce  # Each run counts.
        if one_shot.is_job:
            return _judge_job(self._name, one_shot.runs)
        reading = self._judge_units()
        if not one_shot.is_one:
            return reading
        return Reading(reading.state, reading.reason, {**reading.data, **_data(one_shot.runs)})

    def _judge_units(self) -> Reading:
        named = self._systemd.named(self._name)
        missed = self._missed(named)
        if not named and not missed:
            data = {'state': 'inactive', 'running': [], 'stopped': []}
            return Reading('not-ready', f'{self._name} has no instance', data)
        # A part's restarts can take its umbrella and the other parts with them.
        needed = _with_needed_parts(named, looping=True)
        looping = any(unit.keeps_restarting for unit in needed if unit not in named)
        needed = _with_needed_parts(named, looping)
        self._conditions = {u: _condition(u, self._conditions.get(u), looping) for u in needed}
        down = [unit for unit in needed if self._conditions[unit] != 'running']
        states = (_data_state(self._conditions[unit]) for unit in named if unit in down)
        data: dict[str, object] = {'state': next(states, 'inactive' if missed else 'active')}
        others = [unit for unit in needed if unit.name != self._name]
        if others or missed:
            data['running'] = sorted(unit.name for unit in others if unit not in down)
            data['stopped'] = sorted([unit.name for unit in others if unit in down] + missed)
        if not down and not missed:
            return Reading('ready', f'{self._name} {phrase("running")}', data)
        reason = listed(
            [f'{u.name} {phrase(while_stopping(u, self._conditions[u]))}' for u in down]
            + [f'{name} {phrase("stopped")}' for name in missed]
        )
        is_part = not is_pattern(self._name) and down != named
        return Reading('not-ready', f'{self._name}: {reason}' if is_part else reason, data)

    def _missed(self, instances: list[Unit]) -> list[str]:
        """systemd unloads an instance that has stopped, unless it is enabled."""
        if not self._expected:
            return []
        running = {unit.name for unit in instances if unit.running}
        self._expected.take(running, released={unit.name for unit in instances if unit.is_wanted})
        self._seen = self._seen & self._expected.names | running
        self._unloaded = {
            name: UnitState('inactive', is_down=True, was_seen_up=name in self._seen)
            for name in sorted(self._expected.names - {unit.name for unit in instances})
        }
        return list(self._unloaded)


def _judge_job(name: str, runs: Runs) -> Reading:
    data = {'state': 'failed' if runs.failed else 'inactive', **_data(runs)}
    under_way, failed = sorted(runs.under_way), sorted(runs.failed)
    if is_pattern(name):
        data |= {'running': under_way[:_MAX_NAMED], 'stopped': failed}
    problems = [f'{each} {runs.failed[each].phrase}' for each in failed if each not in under_way]
    for each in under_way:
        problems.append(f'{each} has not finished' + (' its retry' if each in failed else ''))
    if problems or not runs.last:
        return Reading('not-ready', listed(problems) or f'{name} has not run yet', data)
    last = runs.last  # It may have failed, and been forgotten.
    reason = f'{last.unit} {last.phrase}' if last.has_succeeded else f'{name} has no failure'
    return Reading('ready', reason, data)


def _data(runs: Runs) -> dict[str, object]:
    job = 'running' if runs.under_way else 'finished' if runs.last else 'never-ran'
    shown = {'last_run': runs.last, 'last_failure': runs.last_failure}
    return {'job': job, **{name: run and run._asdict() for name, run in shown.items()}}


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


def _condition(unit: Unit, before: Condition | None, looping: bool) -> Condition:
    condition = judge(unit, before, show_absence=True)
    return 'running' if condition != 'restarting' and _is_up(unit, looping) else condition


def _data_state(condition: Condition) -> str:
    """The data uses systemd's words."""
    if is_failure(condition):
        return 'failed'
    return {'running': 'active', 'stopped': 'inactive'}.get(condition, condition)
