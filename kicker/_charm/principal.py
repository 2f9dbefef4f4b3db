"""For a subordinate charm whose watches wake its principal and not itself."""

from __future__ import annotations

import logging
import subprocess
from collections.abc import Callable
from typing import TYPE_CHECKING

import ops

from .. import _reading
from .._names import DELIVERY
from .._paths import Paths
from .._protocol.kick_output import NO_HOOK
from .._reading import Reading
from .backend import UnavailableError
from .definitions import Watches
from .kicker import SHORTEST_PERIOD, Duration, Kicker, to_seconds

if TYPE_CHECKING:
    from .._protocol.messages import PrincipalOptions

logger = logging.getLogger(__name__)


class PrincipalKicker:
    """Runs the principal's ``update-status`` hook when a watch changes.

    Create it in the subordinate's ``__init__``, in every dispatch::

        self.kicker = PrincipalKicker(self, {'db': kicker.Service('postgresql.service')})

    It takes the place of the :class:`Kicker` without a key. A ``Kicker`` with a key may stand
    beside it, and wakes the subordinate as usual.

    Args:
        charm: The subordinate charm.
        watches: What to watch, as for :class:`Kicker`.
        recheck: Whether to repeat the hook, with a growing gap, while the principal is not active.
        every: Seconds between hooks that run even though nothing changed; at least 1.

    ``recheck`` and ``every`` may be callables, which are called after the handlers. One that
    fails is logged, and counts as not set.
    """

    def __init__(
        self,
        charm: ops.CharmBase,
        watches: Watches = None,
        *,
        recheck: bool | Callable[[], bool] = False,
        every: Duration | Callable[[], Duration | None] | None = None,
    ) -> None:
        if not callable(every):
            _period(every)
        self._recheck, self._every = recheck, every
        self._coordinator = Kicker(charm, watches)._coordinator
        if self.principal:
            self._coordinator.principal = self._options

    @property
    def principal(self) -> str:
        """The principal unit's name, such as ``postgresql/0``; empty outside Juju."""
        return self._coordinator.backend.principal_unit

    @property
    def health(self) -> Reading:
        """As :attr:`Kicker.health`, for the daemon and the kicks of the subordinate itself."""
        return self._coordinator.health()

    @property
    def delivery(self) -> Reading:
        """Whether kicks reach the principal. A change of it kicks the subordinate.

        It is ``unknown`` until the first kick has ended. When it is not ready, ``data['cause']``
        is ``held``, ``no-hook``, ``handler-failing`` or ``no-client``.
        """
        if isinstance(snapshot := self._coordinator.snapshot(), UnavailableError):
            return Reading('unknown', str(snapshot))
        fields = snapshot['readings'].get(DELIVERY)
        if not fields:
            return Reading('unknown', 'none sent yet')
        if kind := fields['data'].get('trouble'):
            cause = 'no-hook' if fields['reason'] == NO_HOOK else kind
            fields = fields.copy()
            fields['data'] = {'cause': cause}
        return _reading.from_json(fields)

    def run_command(self, *arguments: str) -> subprocess.CompletedProcess[str]:
        """Run the ``kicker`` command for this unit, as an action might: ``run_command('kick')``.

        Its output is captured, and an exit status other than 0 raises nothing. It starts a real
        process even under ``ops.testing``, so patch it there.
        """
        self._coordinator.snapshot()  # This repairs a daemon that is not there.
        unit = self._coordinator.model.unit.name
        argv = ['sh', Paths(unit).code / 'kicker-command', '--unit', unit, *arguments]
        return subprocess.run(argv, capture_output=True, text=True, check=False)

    def _options(self) -> PrincipalOptions:
        recheck, every = False, None
        try:
            recheck = bool(self._recheck() if callable(self._recheck) else self._recheck)
        except Exception:
            logger.exception('Cannot define recheck, so it is off')
        try:
            every = _period(self._every() if callable(self._every) else self._every)
        except Exception:
            logger.exception('Cannot define every, so it is off')
        return {'unit': self.principal, 'recheck': recheck, 'every': every}


def _period(every: Duration | None) -> float | None:
    return None if every is None else to_seconds('every', every, at_least=SHORTEST_PERIOD)
