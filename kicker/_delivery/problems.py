"""Splits a reading that is not ready into the things that are wrong."""

from __future__ import annotations

from typing import NamedTuple

from .._reading import Reading
from .._unit_events import UnitState
from .followed_services import Units

_LISTS = ('failed', 'stopped', 'stopping', 'starting')


class Problem(NamedTuple):
    watch: str
    reason: str
    """Such as `nginx.service has failed`."""
    subject: str = ''
    """What `forget` takes, if that would end it."""
    service: str = ''
    """The service, if the problem is that it does not run."""
    fault: tuple[str, str] | None = None
    """The kind and the service, if the problem is with one that runs."""

    @property
    def key(self) -> tuple[str, str]:
        """The same for as long as the problem lasts, though a service's reason may change."""
        return self.watch, self.reason if self.fault else self.service


def problems_of(watch: str, kind: str, reading: Reading, units: Units) -> list[Problem]:
    if kind != 'workload' or reading.state == 'unknown':
        reason = reading.reason or reading.state.replace('-', ' ')
        is_named = kind in ('service', 'snap', 'workload') and reading.reason
        return [Problem(watch, reason if is_named else f'{watch}: {reason}')]
    data = reading.data
    found = [
        Problem(watch, f'{name} {_phrase(listed_as, units.get(name))}', name, name)
        for listed_as in _LISTS
        for item in data.get(listed_as, ())
        for name in _unfolded(item, listed_as, units)
    ]
    for fault in data.get('faults', ()):
        about = fault['kind'], fault['service']
        found.append(Problem(watch, fault['reason'], fault['subject'], fault=about))
    return found or [Problem(watch, reading.reason)]


def _unfolded(item: str, listed_as: str, units: Units) -> list[str]:
    """A pattern stands for the instances of a template when there are thousands."""
    if not item.endswith('@*.service'):
        return [item]
    labels = (listed_as, 'restarting') if listed_as == 'failed' else (listed_as,)
    template = item.removesuffix('*.service')
    return [name for name in units if name.startswith(template) and units[name].label in labels]


def _phrase(listed_as: str, state: UnitState | None) -> str:
    """An alarm stands until a start has ended, so that is no reason to change a status."""
    if state and state.keeps_restarting:
        return 'keeps restarting'
    return {'failed': 'has failed', 'stopping': 'is stopping'}.get(listed_as, 'is not running')
