"""Shows an alarm, and its end, in the subordinate's status before the principal is kicked.

The principal's hook may hold the machine lock for minutes when its workload is down.
"""

from __future__ import annotations

import random
import time
from collections.abc import Callable, Hashable
from pathlib import Path

from ..._clock import uptime
from ..._delivery.courier import Acknowledgement, Courier, Failure
from ..._paths import Paths
from ..._reading import Reading
from ..routes import StatusRoute

# `systemctl stop` and then `start`, in a script, leaves a service down for less than this.
SETTLE = 0.03


class OwnStatus:
    def __init__(
        self,
        paths: Paths,
        charm_folder: Path,
        wake: Callable[[], None],
        on_set: Callable[[], None],
    ) -> None:
        self._route = _VerdictRoute(paths, charm_folder, wake)
        self._ledger = self._route.ledger
        self._courier = Courier(
            self._ledger, self._route, uptime, random.Random(), self._on_outcome
        )
        self._on_set = on_set
        self._shows_alarm = False

    @property
    def is_pending(self) -> bool:
        return self._courier.status().state == 'pending'

    @property
    def is_sent(self) -> bool:
        return self._courier.status().state in ('waiting-for-lock', 'running')

    def step(self, verdict: Reading, active_message: str | None, *, settles: bool) -> float:
        """Without an `active_message`, the status is left to the charm.

        Return when to be called again at the latest.
        """
        is_alarm = verdict.state == 'not-ready'
        self._shows_alarm &= active_message is not None
        is_due = active_message is not None and (is_alarm or self._shows_alarm)
        wanted = _status(verdict, active_message or '') if is_due else None
        if wanted != self._route.status:
            self._route.status = wanted
            self._route.not_before = time.time() + SETTLE if is_alarm and settles else 0.0
            if wanted:
                self._ledger.mark_principal('verdict')
            else:
                self._ledger.acknowledge(self._ledger.generation, {})
        return self._courier.step()

    def _on_outcome(self, outcome: Acknowledgement | Failure) -> None:
        if isinstance(outcome, Acknowledgement):
            self._shows_alarm = outcome.status == 'blocked'
            self._on_set()


def _status(verdict: Reading, active_message: str) -> tuple[str, str]:
    if verdict.state == 'not-ready':
        return 'blocked', '; '.join(filter(None, [verdict.reason, verdict.data.get('hint')]))
    return ('active', active_message) if verdict else ('waiting', verdict.reason)


class _VerdictRoute(StatusRoute):
    _shell_files = (*StatusRoute._shell_files, 'kick_status.sh')

    def __init__(self, paths: Paths, charm_folder: Path, wake: Callable[[], None]) -> None:
        super().__init__(paths, charm_folder, wake)
        self.status: tuple[str, str] | None = None
        self.not_before = 0.0

    def charm(self) -> Hashable:
        """A kick that waits is withdrawn once it would set what is no longer true."""
        return super().charm(), self.status

    def _script(self, call: str, **variables: object) -> str:
        status, message = self.status or ('', '')
        return super()._script(
            f'settle; {call}',
            status=status,
            message=message,
            not_before=round(self.not_before * 1e6),
            **variables,
        )
