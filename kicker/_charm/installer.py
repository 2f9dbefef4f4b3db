"""Installs, repairs and removes the service for a dispatch. A failure is logged, not raised."""

from __future__ import annotations

import logging
import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, cast

from .. import _openings
from .._paths import Paths
from .._service import receipt
from .._service.receipt import Needs, Receipt
from .._watches.base import Watch
from .definitions import Resolved

if TYPE_CHECKING:
    from .._watches.program import ProgramWatch

logger = logging.getLogger(__name__)


def needs_of(
    watches: Iterable[Resolved], at_least: Needs, links: Iterable[Sequence[str]] = ()
) -> Needs:
    """`links` is as in `Needs`. Those of paths that are no longer watched are dropped."""
    defined = [watch for watch in watches if isinstance(watch, Watch)]
    charm_code = at_least.charm_code or any(watch._needs_charm_code for watch in defined)
    own = (cast('ProgramWatch', watch)._permit() for watch in defined if watch._runs_code)
    permits = tuple(sorted({*at_least.permits, *own}))
    runs_code = at_least.runs_code or bool(permits)
    paths = {path for watch in defined for path in watch._paths()}
    openings = set(at_least.openings).union(*map(_openings.needed_for, paths))
    openings.update(*(watch._openings for watch in defined))
    kept = {(path, opening) for path, opening in links if path in paths}.union(at_least.links)
    return Needs(runs_code, charm_code, tuple(sorted(openings)), tuple(sorted(kept)), permits)


class Installer:
    """The code that installs is imported late, since few hooks need it."""

    def __init__(self, paths: Paths, charm_folder: Path, on_start: Callable[[], None]) -> None:
        self._paths = paths
        self._charm_folder = charm_folder
        self._on_start = on_start
        self.error: str | None = None  # Once it is set, this dispatch does not try again.

    def installed_needs(self) -> Needs:
        installed = Receipt.load(self._paths)
        needs = installed.needs if installed else Needs()
        if not os.path.exists(self._paths.permits):
            return needs
        from .. import _permits

        return needs._replace(permits=tuple(sorted(_permits.granted(self._paths.permits))))

    def update(self, needs: Needs, *, any_code: bool) -> None:
        """Install the service, unless it is current. `any_code` is as for `is_current`."""
        if needs.permits or os.path.exists(self._paths.permits):
            self._permit(needs.permits)
        needs = needs._replace(permits=())
        if not receipt.is_current(self._paths, self._charm_folder, needs, any_code=any_code):
            self._install(needs, running=True)

    def start(self, needs: Needs) -> None:
        """Bring back a daemon that is not running."""
        self._install(needs._replace(permits=()), running=False)

    def remove(self) -> None:
        from .._service import removal, systemctl

        try:
            removal.remove(self._paths)
        except (OSError, systemctl.ServiceError) as error:
            logger.error('Cannot remove %s: %s', self._paths.service, error)

    def _permit(self, permits: Sequence[str]) -> None:
        from .. import _permits

        try:
            _permits.grant_only(self._paths.permits, permits)
        except OSError as error:
            logger.error("Cannot permit the watches' programs: %s", error)

    def _install(self, needs: Needs, *, running: bool) -> None:
        if self.error:
            return
        from .._service import installation, systemctl

        looks_whole = not running and receipt.is_current(self._paths, self._charm_folder, needs)
        install = installation.revive if looks_whole else installation.install
        try:
            install(self._paths, self._charm_folder, needs)
        except systemctl.ServiceError as error:
            self.error = str(error)
            logger.error('%s', error)
        else:
            self._on_start()
