"""Watch whatever services the machine runs."""

from __future__ import annotations

import os
from collections.abc import Iterable

from ..base import Seconds, Watch, options
from ..unit_names import service_pattern

_MAX_PATTERNS = 256


class Workload(Watch):
    """Ready when the machine has long-running services besides its own, and they all run.

    ::

        kicker.Kicker(self, {'workload': kicker.Workload()}, update_status=True)

    It finds the services by itself, also those of snaps and those that are installed later. It
    leaves out jobs, transient units, what a timer or D-Bus starts, and the services of Juju and
    of Ubuntu itself. ``kicker discover`` shows what it finds on a machine. What has run for a
    minute is remembered over reboots, and a closed port, a freeze or a full disk is a fault too.

    The data's ``starting``, ``running``, ``stopping``, ``stopped`` and ``failed`` list the
    services. ``sockets`` maps each that starts on demand to the sockets that stand for it.
    ``faults`` and ``lost-addresses`` hold what the kernel shows, and are absent when empty.

    Args:
        include: Names or patterns of services to follow even though they are the machine's own,
            such as ``chrony``. As with ``systemctl``, ``.service`` may be left out.
        ignore: Names or patterns of more services to leave out, such as ``snap.lxd.*``.
    """

    _kind = 'workload'
    _options = options(include='texts', ignore='texts')
    _openings = ('netlink', 'processes', 'tracing')

    def __init__(
        self,
        *,
        include: Iterable[str] = (),
        ignore: Iterable[str] = (),
        period: Seconds = 300.0,
        timeout: Seconds = 20.0,
        threshold: int = 1,
        jitter: Seconds = 0.0,
        stable: Seconds = 0.0,
        wake_on: Iterable[str | os.PathLike[str]] = (),
    ) -> None:
        self.include = self._patterns('include', include)
        self.ignore = self._patterns('ignore', ignore)
        super().__init__(period, timeout, threshold, jitter, stable, wake_on)

    def _patterns(self, option: str, values: Iterable[str]) -> tuple[str, ...]:
        texts = self._texts(option, values)
        if len(texts) > _MAX_PATTERNS:
            raise self._bad(option, f'may hold {_MAX_PATTERNS} patterns, not {len(texts)}')
        try:
            return tuple(sorted(set(map(service_pattern, texts))))
        except ValueError as error:
            raise self._bad(option, f'cannot be used: {error}') from None
