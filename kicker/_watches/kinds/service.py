"""Watch a systemd unit."""

from __future__ import annotations

import os
from collections.abc import Iterable

from ..._reading import Reading
from ..base import Seconds, Watch, options
from ..probe import Host, Probe
from ..unit_names import full_name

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
        period: Seconds = 60.0,
        timeout: Seconds = 5.0,
        threshold: int = 1,
        jitter: Seconds = 0.0,
        stable: Seconds = 0.0,
        wake_on: Iterable[str | os.PathLike[str]] = (),
    ) -> None:
        text = self._text('unit', unit)
        try:
            self.unit = full_name(text)
        except ValueError as error:
            raise self._invalid(str(error)) from None
        super().__init__(
            period=period,
            timeout=timeout,
            threshold=threshold,
            jitter=jitter,
            stable=stable,
            wake_on=wake_on,
        )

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
