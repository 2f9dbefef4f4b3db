"""Puts the state of delivery into words: what is wrong, since when, and what to do next."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

from .._paths import Paths
from . import times
from .output import Style, count, paint
from .reports import Report


class _Wording(NamedTuple):
    headline: str
    style: Style
    advice: str = ''
    gives_reason: bool = False


# From best to worst.
_WORDINGS = {
    'up-to-date': _Wording('up to date', 'good'),
    'pending': _Wording('a kick is about to be sent', 'doubtful'),
    'running': _Wording('the charm is handling a kick', 'doubtful'),
    'held': _Wording(
        'kicks are held back', 'doubtful', 'They follow by themselves once that is over.', True
    ),
    'waiting-for-lock': _Wording(
        'waiting for the machine lock',
        'doubtful',
        'A hook, action or command of any unit here may hold it: see "juju status".',
    ),
    'paused': _Wording('paused', 'doubtful', 'To deliver what waits: kicker resume --unit {own}'),
    'handler-failing': _Wording(
        'handler failing',
        'bad',
        'For the traceback: juju debug-log --replay --level ERROR --include {unit}',
        True,
    ),
    'agent-unreachable': _Wording(
        'agent unreachable',
        'bad',
        "The agent or its controller may be down: systemctl status 'jujud-machine-*'",
        True,
    ),
    'no-client': _Wording('cannot run juju-exec', 'bad', '', True),
    'daemon-down': _Wording(
        'daemon down',
        'bad',
        'For the cause: journalctl --unit {service} --lines 30\n'
        'To bring it back now: systemctl restart {service}',
        True,
    ),
}


class Verdict(NamedTuple):
    """How delivery to one unit's charm stands."""

    unit: str
    state: str
    reason: str
    since: float | None = None
    failures: int = 0

    def to_json(self) -> dict[str, Any]:
        return {**self._asdict(), 'since': times.to_iso(self.since)}


def judge(paths: Paths, report: Report) -> list[Verdict]:
    """Return the unit's verdict, and its principal's if it kicks one. The worse comes first."""
    if report.outage:
        return [Verdict(paths.unit, 'daemon-down', str(report.outage))]
    sections = [report.fields.get('principal'), report.fields]
    return sorted(map(_verdict, filter(None, sections)), key=_severity, reverse=True)


def headline(verdict: Verdict, report: Report, now: float) -> str:
    wording = _wording(verdict)
    own = report.fields.get('unit', verdict.unit)
    # A principal may have a service of its own, of which this says nothing.
    subject = verdict.unit if verdict.unit == own else f'{verdict.unit}, kicked by {own}'
    line = f'{subject}: {paint(wording.headline, wording.style)}'
    if verdict.since is not None:
        line += f' since {times.when(verdict.since, now)}'
    if verdict.state == 'paused':
        until = report.fields['paused_until']
        line += ' until resumed' if until is None else f' until {times.when(until, now)}'
    return f'{line}: {verdict.reason}' if wording.gives_reason else line


def advice(verdict: Verdict, paths: Paths) -> list[str]:
    wording = _wording(verdict)
    text = wording.advice.format(unit=verdict.unit, own=paths.unit, service=paths.service)
    if verdict.failures and wording.style == 'bad':
        text = f'{count(verdict.failures, "attempt")} failed so far; more will follow.\n{text}'
    return text.splitlines()


def _verdict(section: Mapping[str, Any]) -> Verdict:
    state, reason, since = (section['verdict'][key] for key in ('state', 'reason', 'since'))
    return Verdict(section['unit'], state, reason, since, section['failures'])


def _wording(verdict: Verdict) -> _Wording:
    # The units of a machine share one command, and another's daemon may be newer than it.
    return _WORDINGS.get(verdict.state, _Wording(verdict.state.replace('-', ' '), 'bad', '', True))


def _severity(verdict: Verdict) -> int:
    return [*_WORDINGS, verdict.state].index(verdict.state)
