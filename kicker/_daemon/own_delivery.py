"""Delivery to the charm that installed this daemon."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from .._delivery.courier import DEFERRED_FIRST, Acknowledgement, Failure, Wait
from .._delivery.ledger import Ledger
from .._paths import Paths
from .activity.machine import MachineActivity
from .activity.real_hooks import RealHooks
from .routes import OwnRoute
from .stale_status import StaleStatus
from .unit_delivery import Past, UnitDelivery


class OwnDelivery(UnitDelivery):
    def __init__(
        self,
        paths: Paths,
        charm_folder: Path,
        ledger: Ledger,
        past: Past,
        wake: Callable[[], None],
    ) -> None:
        route = OwnRoute(paths, paths.unit, charm_folder, wake)
        super().__init__(ledger, route, MachineActivity(paths, RealHooks(paths), wake), past)
        self.stale_status = StaleStatus(paths, charm_folder, wake)

    def step(self, first: Callable[[], Wait | None] = lambda: None) -> float:
        return min(super().step(first), self.stale_status.step())

    def note_hook_ended(self) -> None:
        """It may have been the hook that had failed, or have fixed what made kicks fail."""
        for each in (self, self.stale_status):
            each.route.end_hold()
            each.courier.end_backoff()

    def _on_outcome(self, outcome: Acknowledgement | Failure) -> None:
        super()._on_outcome(outcome)
        self.stale_status.note_kick(outcome, self.route.lock_time)

    def _lock_time(self, outcome: Acknowledgement | Failure) -> float:
        """An hour's restore in a deferred event must not hold kicks back for six hours."""
        if outcome == DEFERRED_FIRST:
            return 0.0
        return min(self.route.lock_time, self.courier.handler_timeout)
