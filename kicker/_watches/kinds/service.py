"""Watch a systemd unit."""

from __future__ import annotations

import re

from ..._reading import Reading
from ..base import Watch, options
from ..probe import Host, Probe

_TYPES = 'service socket target device mount automount swap timer path slice scope'
_PHRASES = {
    'active': 'is running',
    'inactive': 'is not running',
    'failed': 'has failed',
    'not-found': 'is not installed',
    'masked': 'is masked',
}


class Service(Watch):
    """Ready when a systemd unit is active.

    The data's ``state`` is ``active``, ``inactive``, ``failed``, ``not-found`` or ``masked``.
    A unit that is reloading is active, and one that is starting or stopping is not.

    Args:
        unit: The unit's name. As with ``systemctl``, ``.service`` may be left out.
    """

    _kind = 'service'
    _options = options(unit='text')

    def __init__(
        self,
        unit: str,
        *,
        period: float = 60.0,
        timeout: float = 5.0,
        threshold: int = 1,
        jitter: float = 0.0,
    ) -> None:
        if self._text('unit', unit).rpartition('.')[2] not in _TYPES.split() or '.' not in unit:
            unit += '.service'
        if re.search(r'@\.[a-z]+$', unit):
            raise self._invalid(f'{unit!r} is a template: name an instance after the @')
        if len(unit) > 255 or not re.fullmatch(r'[\w:.\\-]+(@[\w:.\\@-]+)?\.\w+', unit, re.ASCII):
            raise self._invalid(f'{unit!r} is not the name of a systemd unit')
        self.unit = unit
        super().__init__(period=period, timeout=timeout, threshold=threshold, jitter=jitter)

    def _probe(self, host: Host) -> Probe:
        return _ServiceProbe(self, host)


class _ServiceProbe(Probe):
    # A unit that crashes is stopped first, and only then said to have failed.
    debounce = 0.25

    def __init__(self, watch: Service, host: Host) -> None:
        from ..sources.systemd import Subscription

        super().__init__(host, 'systemd')
        self._name = watch.unit
        self._state = 'inactive'
        self._systemd = Subscription(host, lambda: host.push(self._judge()), host.hint)

    async def read(self) -> Reading:
        await self._systemd.read([self._name])
        return self._judge()

    def _judge(self) -> Reading:
        if self._systemd.outage:
            return Reading('unknown', self._systemd.outage)
        unit = self._systemd.units[self._name]
        if unit.running:
            self._state = 'active'
        elif unit.load_state in ('not-found', 'masked'):
            self._state = unit.load_state
        elif unit.active_state == 'failed':
            self._state = 'failed'
        elif unit.active_state == 'inactive' or self._state != 'failed':
            self._state = 'inactive'  # A failed unit stays so while it tries again.
        reason = f'{self._name} {_PHRASES[self._state]}'
        return Reading('ready' if unit.running else 'not-ready', reason, {'state': self._state})
