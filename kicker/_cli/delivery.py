"""Puts the state of delivery into words: what is wrong, since when, and what to do next."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

from .._paths import Paths
from . import times
from .output import Style, count, paint
from .reports import Outage

if TYPE_CHECKING:
    from .._protocol.reports import DeliveryReport, Report


class _Wording(NamedTuple):
    headline: str
    style: Style
    advice: str = ''
    gives_reason: bool = False


# From best to worst.
_WORDINGS = {
    'up-to-date': _Wording('up to date', 'good'),
    'pending': _Wording('a kick is about to be sent', 'warning'),
    'running': _Wording('the charm is handling a kick', 'warning'),
    'held': _Wording(
        'kicks are held back', 'warning', 'They follow by themselves once that is over.', True
    ),
    'waiting-for-lock': _Wording(
        'waiting for the machine lock',
        'warning',
        'A hook, action or command of any unit here may hold it: see "juju status".',
    ),
    'paused': _Wording('paused', 'warning', 'To deliver what waits: kicker resume --unit {own}'),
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


class Delivery(NamedTuple):
    """How delivery to one unit's charm stands."""

    unit: str
    state: str
    reason: str
    since: float | None = None
    failures: int = 0

    def to_json(self) -> dict[str, Any]:
        return {**self._asdict(), 'since': times.to_iso(self.since)}


def of_units(paths: Paths, report: Report | Outage) -> list[Delivery]:
    """Return the unit's delivery, and its principal's if it kicks one. The worse comes first."""
    if isinstance(report, Outage):
        return [Delivery(paths.unit, 'daemon-down', str(report.error))]
    sections = [report.get('principal'), report]
    return sorted(map(_from_report, filter(None, sections)), key=_severity, reverse=True)


def headline(delivery: Delivery, paths: Paths, report: Report | Outage, now: float) -> str:
    wording, unit = _wording(delivery), delivery.unit
    # A principal may have a service of its own, of which this says nothing.
    subject = unit if unit == paths.unit else f'{unit}, kicked by {paths.unit}'
    words = delivery.reason if delivery.state == 'pending' else wording.headline
    line = f'{subject}: {paint(words, wording.style)}'
    if delivery.since is not None:
        line += f' since {times.when(delivery.since, now)}'
    if delivery.state == 'paused' and not isinstance(report, Outage):
        until = report['paused_until']
        line += ' until resumed' if until is None else f' until {times.when(until, now)}'
    return f'{line}: {delivery.reason}' if wording.gives_reason else line


def advice(delivery: Delivery, paths: Paths) -> list[str]:
    wording = _wording(delivery)
    text = wording.advice.format(unit=delivery.unit, own=paths.unit, service=paths.service)
    if delivery.failures and wording.style == 'bad':
        text = f'{count(delivery.failures, "attempt")} failed so far; more will follow.\n{text}'
    return text.splitlines()


def _from_report(section: DeliveryReport) -> Delivery:
    status = section['verdict']
    return Delivery(
        section['unit'], status['state'], status['reason'], status['since'], section['failures']
    )


def _wording(delivery: Delivery) -> _Wording:
    # The units of a machine share one command, and another's daemon may be newer than it.
    return _WORDINGS.get(
        delivery.state, _Wording(delivery.state.replace('-', ' '), 'bad', '', True)
    )


def _severity(delivery: Delivery) -> int:
    return [*_WORDINGS, delivery.state].index(delivery.state)
