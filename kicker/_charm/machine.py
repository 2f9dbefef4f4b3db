"""The backend of a real dispatch: talks to the daemon, and repairs it when it is not there.

Nothing here fails a hook. What goes wrong is logged, and becomes the reason of unknown readings.
"""

from __future__ import annotations

import contextlib
import logging
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from types import TracebackType
from typing import Any

from .. import _control, _inbox, _phase, _wire
from .._clock import uptime
from .._paths import Paths
from .._service import receipt
from .._service.receipt import Needs, Receipt
from .._service.systemctl import ServiceError
from .._settings import Settings
from .._text import describe
from .._watches.base import Watch
from .backend import Snapshot, UnavailableError, Wishes
from .definitions import Resolved, spec_of

logger = logging.getLogger(__name__)


class MachineBackend:
    def __init__(self, paths: Paths, charm_folder: Path, environ: Mapping[str, str]) -> None:
        self._paths = paths
        self._charm_folder = charm_folder.absolute()
        self._hook = '' if environ.get('JUJU_ACTION_NAME') else environ.get('JUJU_HOOK_NAME', '')
        self.in_kick = not self._hook and environ.get('JUJU_DISPATCH_PATH') == _wire.DISPATCH_PATH
        self._frozen: str | None = None  # Wait for a silent daemon only once.
        self._broken: str | None = None  # Try to install only once.
        if self._hook:
            with _logged(f'record the {self._hook} hook'):
                _phase.enter_hook(self._charm_folder, self._hook)
        if self.in_kick:
            _confess_exceptions()
        self._record = _phase.read(self._charm_folder)

    def now(self) -> float:
        return uptime()

    def snapshot(self) -> Snapshot:
        request = {'do': 'snapshot'}
        with self._as_unavailable():
            try:
                return self._ask(request)
            except _control.NotRunningError:
                if self._hook == 'install':  # The commit will do it, and knows the watches.
                    raise _control.NotRunningError('not probed yet') from None
                if not self._may_install():
                    raise
            self._install(self._installed_needs(), running=False)
            return self._ask(request)

    def check(self, name: str, watch: Resolved) -> Snapshot:
        with self._as_unavailable():
            if not self._may_install():
                raise _control.NotRunningError(f'{self._paths.service} is not running')
            stored, spec = Settings.load(self._paths), spec_of(watch)
            settings = stored._replace(watches={**stored.watches, name: spec})
            self._sync(settings, _needs([watch], self._installed_needs()), {})
            timeout = spec.get('timeout', 0.0) + _control.ANSWER_TIMEOUT
            return self._ask({'do': 'check', 'watch': name}, timeout)

    def watch_names(self) -> Sequence[str]:
        return list(Settings.load(self._paths).watches)

    def commit(self, wishes: Callable[[], Wishes]) -> None:
        if self._phase() == 'stopped':
            from .._service import removal

            with _logged(f'remove {self._paths.service}'):
                removal.remove(self._paths)
            return
        watches, handler_timeout, principal, orders = wishes()
        specs = {name: spec_of(watch) for name, watch in watches.items()}
        settings = Settings(specs, handler_timeout, principal)
        request: dict[str, Any] = {'hook_ended': bool(self._hook)}
        if orders:
            request['letter'] = _inbox.letter(orders)
        try:
            if self._may_install():
                answer = self._sync(settings, _needs(list(watches.values()), Needs()), request)
            else:
                answer = self._ask({'do': 'sync', **request})
        except _control.NoAnswerError as error:
            logger.warning('%s', self._broken or error)
            if orders:
                with _logged(f'leave timers and requests for {self._paths.service}'):
                    _inbox.leave(self._paths, request['letter'])
        else:
            for refusal in answer['refused']:
                logger.error('%s', refusal)

    def acknowledge(self, snapshot: Snapshot) -> None:
        # On a line of its own, whatever the charm printed last.
        print(f'\n{_wire.acknowledgement(snapshot)}', file=sys.__stdout__, flush=True)

    def _phase(self) -> str:
        return self._record.phase if self._record else 'started'

    def _may_install(self) -> bool:
        """An action or a command must not start a daemon for code that has had no real hook."""
        if self._record is None:
            return self.in_kick
        return self._phase() != 'stopped' and not _phase.awaits_first_hook(self._charm_folder)

    def _installed_needs(self) -> Needs:
        installed = Receipt.load(self._paths)
        return installed.needs if installed else Needs()

    def _sync(self, settings: Settings, needs: Needs, extra: Mapping[str, Any]) -> dict[str, Any]:
        # A new daemon kicks, so a handler that writes under src/ would have it replaced for ever.
        any_code = self.in_kick and settings.watches == Settings.load(self._paths).watches
        with _logged('store the watches'):  # They also go by socket, so a full disk can wait.
            settings.save(self._paths)
        if not receipt.is_current(self._paths, self._charm_folder, needs, any_code=any_code):
            self._install(needs, running=True)
        request = {'do': 'sync', 'settings': settings._asdict(), **extra}
        try:
            return self._ask(request)
        except _control.NotRunningError:
            self._install(needs, running=False)
            return self._ask(request)

    def _install(self, needs: Needs, *, running: bool) -> None:
        if self._broken:
            return
        from .._service import installation

        try:
            if not running and receipt.is_current(self._paths, self._charm_folder, needs):
                installation.revive(self._paths, self._charm_folder, needs)
            else:
                installation.install(self._paths, self._charm_folder, needs)
        except ServiceError as error:
            self._broken = str(error)
            logger.error('%s', error)
        else:
            self._frozen = None

    def _ask(
        self, request: Mapping[str, Any], timeout: float = _control.ANSWER_TIMEOUT
    ) -> dict[str, Any]:
        if self._frozen:
            _control.tell(self._paths, request)
            raise _control.NoAnswerError(self._frozen)
        try:
            return _control.ask(self._paths, request, timeout=timeout)
        except _control.NotRunningError:
            raise
        except _control.NoAnswerError as error:
            self._frozen = str(error)
            self._leave_marker()
            raise

    def _leave_marker(self) -> None:
        """Ask for a kick at once: the charm may publish `unknown` and then never commit.

        A daemon that was not running needs no marker, since it kicks when it starts.
        """
        marker = _inbox.letter([{'do': 'kick'}])
        _control.tell(self._paths, {'do': 'sync', 'letter': marker})  # This needs no disk.
        with _logged(f'leave a request for {self._paths.service}'):
            _inbox.leave(self._paths, marker)

    @contextlib.contextmanager
    def _as_unavailable(self) -> Iterator[None]:
        try:
            yield
        except _control.NoAnswerError as error:
            raise UnavailableError(self._broken or str(error)) from error


def _needs(watches: Sequence[Resolved], at_least: Needs) -> Needs:
    defined = [watch for watch in watches if isinstance(watch, Watch)]
    return Needs(
        runs_code=at_least.runs_code or any(watch._runs_code for watch in defined),
        charm_code=at_least.charm_code or any(watch._needs_charm_code for watch in defined),
    )


@contextlib.contextmanager
def _logged(task: str) -> Iterator[None]:
    try:
        yield
    except (OSError, ServiceError) as error:
        logger.error('Cannot %s: %s', task, error)


def _confess_exceptions() -> None:
    """Print the exception that ends a kick: ops sends it only to the controller."""
    log_it = sys.excepthook

    def confess(
        kind: type[BaseException], error: BaseException, traceback: TracebackType | None
    ) -> None:
        log_it(kind, error, traceback)
        sys.stdout.flush()
        print(f'\n{_wire.FAILED}{describe(error)}', file=sys.stderr, flush=True)

    sys.excepthook = confess
