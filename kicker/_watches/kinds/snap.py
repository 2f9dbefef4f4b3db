"""Watch a snap and its services."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable

from ..base import Seconds, Watch, options


class Snap(Watch):
    """Ready when a snap is installed and active, and its services run.

    ::

        kicker.Snap('lxd')
        kicker.Snap('charmed-postgresql', services=['patroni'])

    By default every enabled daemon must run, none may have failed or keep restarting, and at
    least one must run. So must one that has run for a minute, unless the charm has stopped it.
    A daemon that a socket starts counts through its socket.

    The data holds ``installed``, ``revision``, ``version`` and ``channel``, and sorted lists of
    the watched services: ``running``, ``failed``, and ``stopped`` for those that should run.

    Args:
        name: The snap's name.
        services: Exactly the services that must run, enabled or not, without the snap's name.
        ignore: Services to leave out of the default, such as those that exit when not needed.
    """

    _kind = 'snap'
    _options = options(name='text', services='texts', ignore='texts')

    def __init__(
        self,
        name: str,
        *,
        services: Iterable[str] | None = None,
        ignore: Iterable[str] = (),
        period: Seconds = 60.0,
        timeout: Seconds = 10.0,
        threshold: int = 1,
        jitter: Seconds = 0.0,
        stable: Seconds = 0.0,
        wake_on: Iterable[str | os.PathLike[str]] = (),
    ) -> None:
        if not re.fullmatch(
            r'[a-z0-9][a-z0-9-]{0,39}(_[a-z0-9]{1,10})?', self._text('name', name)
        ):
            raise self._invalid(f'{name!r} is not the name of a snap: use a-z, 0-9 and hyphens')
        self.name = name
        self.services = None if services is None else self._services('services', services)
        self.ignore = self._services('ignore', ignore)
        if self.ignore and services is not None:
            raise self._bad('ignore', 'has no use beside services: leave the names out of those')
        super().__init__(period, timeout, threshold, jitter, stable, wake_on)

    def _services(self, option: str, values: Iterable[str]) -> tuple[str, ...]:
        services = tuple(sorted(set(self._texts(option, values))))
        for service in services:
            if not re.fullmatch(r'[A-Za-z0-9][A-Za-z0-9-]*', service):
                problem = f"{service!r} is not a service's short name: for {self.name}.web say web"
                raise self._invalid(problem, at=option)
        return services
