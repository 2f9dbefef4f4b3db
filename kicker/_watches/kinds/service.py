"""Watch a systemd unit."""

from __future__ import annotations

import os
from collections.abc import Iterable

from ..base import Seconds, Watch, options
from ..unit_names import full_name


class Service(Watch):
    """Ready when a systemd unit is active, and does not keep restarting.

    ::

        kicker.Service('postgresql')  # And each cluster under it, such as postgresql@15-main.
        kicker.Service('ceph-osd@*')

    A unit that is reloading is active, and one that is starting or stopping is not. An umbrella,
    which is a one-shot or a target, also needs the units that it pulls in and that are
    ``PartOf=`` it. A frozen server is still active: only a watch that talks to it can tell.

    The data's ``state`` is ``active``, ``inactive``, ``failed``, ``not-found`` or ``masked``. For
    an umbrella or a pattern, ``running`` and ``stopped`` list the parts or instances.

    A one-shot is ready once its last run has succeeded, and the end of each run is a change. Its
    data adds ``job`` (``never-ran``, ``running`` or ``finished``) and ``last_run``, which holds
    ``unit``, ``id``, ``result`` and ``exit_status``. ``last_failure`` holds the same for the
    latest run that did not succeed.

    Args:
        unit: The unit's name. As with ``systemctl``, ``.service`` may be left out. With ``*`` or
            ``?`` after the ``@``, every instance must run, and there must be one. One that has
            run for a minute is missed when it stops, unless the charm has stopped it.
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
        super().__init__(period, timeout, threshold, jitter, stable, wake_on)
