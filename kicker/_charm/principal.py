"""The Kicker of the `status-kicker` charm, whose watches wake its principal and not itself."""

from __future__ import annotations

import os
import subprocess
from collections.abc import Callable
from typing import NamedTuple

import ops

from .. import _reading, _wire
from .._paths import Paths
from .._reading import Reading
from .backend import UnavailableError
from .definitions import Watches
from .kicker import Kicker


class Pace(NamedTuple):
    recheck: bool
    """Whether to repeat the kick, with a growing gap, while the principal is not active."""

    every: float | None
    """Seconds between kicks that nothing else has caused."""


class PrincipalKicker(Kicker):
    """The charm's other Kickers need a key, and kick the charm itself as usual."""

    def __init__(self, charm: ops.CharmBase, watches: Watches, pace: Callable[[], Pace]) -> None:
        super().__init__(charm, watches)
        self.principal = _principal_unit()
        if self.principal:
            self._coordinator.principal = lambda: {'unit': self.principal, **pace()._asdict()}

    @property
    def delivery(self) -> Reading:
        """Ready while kicks reach the principal; if not, `data['trouble']` is the kind."""
        if isinstance(snapshot := self._coordinator.snapshot(), UnavailableError):
            return Reading('unknown', str(snapshot))
        fields = snapshot['readings'].get(_wire.DELIVERY)
        return _reading.from_json(fields) if fields else Reading('unknown', 'none sent yet')

    def run_command(self, verb: str) -> subprocess.CompletedProcess[str]:
        """Run `kicker VERB` for this unit, from the daemon's own copy of the code."""
        self._coordinator.snapshot()  # This repairs a daemon that is not there.
        unit = self.model.unit.name
        argv = ['sh', Paths(unit).code / 'kicker-command', verb, '--unit', unit]
        return subprocess.run(argv, capture_output=True, text=True, check=False)


def _principal_unit() -> str:
    return os.environ.get('JUJU_PRINCIPAL_UNIT', '')
