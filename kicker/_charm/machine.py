"""The backend of a real dispatch: decides when to ask the daemon, and when to repair it.

Nothing here fails a hook. What goes wrong is logged, and becomes the reason of unknown readings.
"""

from __future__ import annotations

import contextlib
import logging
import os
import sys
from collections.abc import Callable, Generator, Iterator, Mapping
from pathlib import Path
from types import TracebackType
from typing import TYPE_CHECKING

from .. import _locks, _phase
from .._clock import uptime
from .._paths import Paths
from .._protocol import kick_output
from .._protocol.control import ANSWER_TIMEOUT, NoAnswerError, NotRunningError
from .._protocol.settings import Settings, digest
from .._reading import Reading
from .._service.receipt import Needs
from .._watches.specs import normalised
from .backend import DesiredState, UnavailableError
from .client import Client
from .definitions import Resolved, Undefined, spec_of
from .installer import Installer, needs_of

if TYPE_CHECKING:
    import ops

    from .._protocol.messages import Snapshot, SyncAnswer, SyncRequest
    from .._watches.base import Watch
    from .kick_shell import KickShell

logger = logging.getLogger(__name__)


class MachineBackend:
    def __init__(self, paths: Paths, charm_folder: Path, environ: Mapping[str, str]) -> None:
        self._paths = paths
        self._charm_folder = charm_folder.absolute()
        self._client = Client(paths)
        self._installer = Installer(paths, self._charm_folder, on_start=self._client.reset)
        self._hook = '' if environ.get('JUJU_ACTION_NAME') else environ.get('JUJU_HOOK_NAME', '')
        dispatch_path = environ.get('JUJU_DISPATCH_PATH')
        self.in_kick = not self._hook and dispatch_path == kick_output.DISPATCH_PATH
        self.principal_unit = environ.get('JUJU_PRINCIPAL_UNIT', '')
        if self._hook:
            with _logged(f'record the {self._hook} hook'):
                _phase.enter_hook(self._charm_folder, self._hook)
        # What stops while this is held, the charm stopped.
        is_at_work = self._hook or self.in_kick or environ.get('JUJU_ACTION_NAME')
        self._hook_lock = _locks.hold(paths.hook_lock) if is_at_work else None
        if self.in_kick:
            _print_uncaught_exceptions()
        self._record = _phase.read(self._charm_folder)
        self._shell: KickShell | None = None

    def attach(self, framework: ops.Framework) -> None:
        if self.in_kick:
            from .kick_shell import KickShell

            self._shell = KickShell(framework)
        if os.access(self._paths.stale_flag, os.F_OK) and self._phase() != 'stopped':
            from .marked_status import keep_marked

            keep_marked(framework.model)

    def is_deferred_only(self) -> bool:
        return self._shell is not None and self._shell.is_deferred_only

    def now(self) -> float:
        return uptime()

    def snapshot(self) -> Snapshot:
        with self._as_unavailable():
            try:
                return self._client.snapshot(kick=self.in_kick)
            except NotRunningError:
                if self._hook == 'install':  # The commit installs it, and knows the watches.
                    raise NotRunningError('not probed yet') from None
                if not self._may_install():
                    raise
            self._installer.start(self._installer.installed_needs())
            return self._client.snapshot(kick=self.in_kick)

    def check(self, name: str, watch: Resolved) -> Snapshot:
        with self._as_unavailable():
            if not self._may_install():
                raise NotRunningError(f'{self._paths.service} is not running')
            self._define(name, watch)
            return self._client.check(name, 0.0 if isinstance(watch, Undefined) else watch.timeout)

    def fresh_readings(
        self, name: str, watch: Watch, timeout: float, period: float | None
    ) -> Iterator[Reading]:
        from .._protocol import waiting

        if self._may_install():
            with contextlib.suppress(NoAnswerError):  # It finds the stored watch when it is back.
                self._define(name, watch)
        for each in waiting.fresh_readings(
            self._paths,
            name,
            timeout or watch.timeout + ANSWER_TIMEOUT,
            once=not timeout,
            period=period,
            definition=digest(spec_of(watch)),
        ):
            if isinstance(each, Reading):
                self._client.reset()
                yield each
            elif self._installer.error or not self._may_install():
                raise UnavailableError(self._installer.error or str(each))
            else:
                yield Reading('unknown', str(each))

    def admits_update_status(self) -> bool:
        try:
            return self._client.admit()
        except NoAnswerError:
            return False  # Another kick comes once the daemon answers.
        finally:
            # Kicks come just when others are at work, so most stops from here on are theirs.
            _locks.release(self._hook_lock)

    def last_settings(self) -> Settings:
        return Settings.load(self._paths)

    def commit(self, desired: Callable[[], DesiredState]) -> None:
        if self._phase() == 'stopped':
            self._installer.remove()
            return
        state = desired()
        watches, settings = state.watches, state.settings()
        request: SyncRequest = {'do': 'sync', 'hook_ended': bool(self._hook)}
        if state.operations:
            request['letter'] = self._client.batch(state.operations)
        if state.awaited:
            request['awaited'] = state.awaited
        try:
            if self._may_install():
                needs = needs_of(
                    watches.values(), Needs(), self._installer.installed_needs().links
                )
                answer = self._sync(settings, needs, request)
                if (opened := needs_of(watches.values(), needs, answer.get('links', ()))) != needs:
                    self._installer.update(opened, any_code=True)
            else:
                answer = self._client.sync(request)
        except NoAnswerError as error:
            logger.warning('%s', self._installer.error or error)
            if 'letter' in request:
                self._client.leave(request['letter'])
        else:
            for refusal in answer['refused']:
                logger.error('%s', refusal)
            if cause := answer.get('unsaved'):
                logger.error('Cannot store timers, which a restart would lose: %s', cause)

    def acknowledge(self, snapshot: Snapshot, status: str | None) -> None:
        # On a line of its own, whatever the charm printed last.
        line = kick_output.acknowledgement(snapshot, status)
        print(f'\n{line}', file=sys.__stdout__, flush=True)

    def _phase(self) -> str:
        return self._record.phase if self._record else 'started'

    def _may_install(self) -> bool:
        """An action or a command must not start a daemon for code that has had no real hook."""
        if self._record is None:
            return self.in_kick
        return self._phase() != 'stopped' and not _phase.awaits_first_hook(self._charm_folder)

    def _define(self, name: str, watch: Resolved) -> None:
        """Have the daemon run a watch before this dispatch commits."""
        stored = Settings.load(self._paths)
        settings = stored._replace(watches={**stored.watches, name: spec_of(watch)})
        self._sync(settings, needs_of([watch], self._installer.installed_needs()), {'do': 'sync'})

    def _sync(self, settings: Settings, needs: Needs, request: SyncRequest) -> SyncAnswer:
        # A new daemon kicks. If every kick installed changed code, a handler that writes under
        # src/ would restart the daemon in a loop.
        stored = Settings.load(self._paths).watches
        any_code = self.in_kick and settings.watches == stored
        with _logged('store the watches'):  # They also go by socket, so a full disk loses nothing.
            settings.save(self._paths)
        self._installer.update(needs, any_code=any_code)
        if self._installer.error:
            # A daemon of format 1 would take shorter specs for new watches, and drop baselines.
            same = {n: s for n, s in stored.items() if normalised(s) == settings.watches.get(n)}
            settings = settings._replace(watches={**settings.watches, **same})
        request = {**request, 'settings': settings.to_json()}
        try:
            return self._client.sync(request)
        except NotRunningError:
            self._installer.start(needs)
            return self._client.sync(request)

    @contextlib.contextmanager
    def _as_unavailable(self) -> Generator[None]:
        try:
            yield
        except NoAnswerError as error:
            raise UnavailableError(self._installer.error or str(error)) from error


@contextlib.contextmanager
def _logged(task: str) -> Generator[None]:
    try:
        yield
    except OSError as error:
        logger.error('Cannot %s: %s', task, error)


def _print_uncaught_exceptions() -> None:
    """Tell the daemon which exception ended a kick: ops sends it only to the controller.

    Its message is left out, since this goes into statuses and that may hold a password.
    """
    log_it = sys.excepthook

    def log_and_print(
        kind: type[BaseException], error: BaseException, traceback: TracebackType | None
    ) -> None:
        log_it(kind, error, traceback)
        sys.stdout.flush()
        from .culprit import find_culprit

        reason = ' at '.join(filter(None, [kind.__name__, find_culprit(error)]))
        print(f'\n{kick_output.FAILED}{reason}', file=sys.stderr, flush=True)

    sys.excepthook = log_and_print
