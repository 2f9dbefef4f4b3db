"""A dispatch's requests to the daemon. It waits only once for a daemon that is frozen."""

from __future__ import annotations

import contextlib
import logging
from collections.abc import Generator, Sequence
from typing import TYPE_CHECKING

from .._paths import Paths
from .._protocol import control

if TYPE_CHECKING:
    from .._protocol import messages

logger = logging.getLogger(__name__)


class Client:
    """Each request raises `NoAnswerError` if it gets no answer."""

    def __init__(self, paths: Paths) -> None:
        self._paths = paths
        self._frozen: str | None = None

    def snapshot(self, *, kick: bool) -> messages.Snapshot:
        request: messages.SnapshotRequest = {'do': 'snapshot', 'kick': kick}
        with self._unless_frozen(request):
            return control.ask(self._paths, request)

    def check(self, watch: str, probe_timeout: float) -> messages.Snapshot:
        request: messages.CheckRequest = {'do': 'check', 'watch': watch}
        timeout = probe_timeout + control.ANSWER_TIMEOUT
        with self._unless_frozen(request):
            return control.ask(self._paths, request, timeout=timeout)

    def admit(self) -> bool:
        request: messages.AdmitRequest = {'do': 'admit'}
        with self._unless_frozen(request):
            return control.ask(self._paths, request)['admitted']

    def sync(self, request: messages.SyncRequest) -> messages.SyncAnswer:
        with self._unless_frozen(request):
            return control.ask(self._paths, request)

    def batch(self, operations: Sequence[messages.Operation]) -> messages.Batch:
        from .._protocol import inbox  # Few hooks have operations to send.

        return inbox.batch(operations)

    def leave(self, batch: messages.Batch) -> None:
        """Put a batch in the inbox, and log it if that fails."""
        from .._protocol import inbox

        try:
            inbox.leave(self._paths, batch)
        except OSError as error:
            logger.error('Cannot leave timers and requests for %s: %s', self._paths.service, error)

    def reset(self) -> None:
        """Wait for answers again, after the daemon was restarted."""
        self._frozen = None

    @contextlib.contextmanager
    def _unless_frozen(self, request: messages.Request) -> Generator[None]:
        if self._frozen:
            control.tell(self._paths, request)
            raise control.NoAnswerError(self._frozen)
        try:
            yield
        except control.NotRunningError:
            raise  # The daemon kicks when it starts.
        except control.NoAnswerError as error:
            self._frozen = str(error)
            self._request_kick()
            raise

    def _request_kick(self) -> None:
        """Ask at once: the charm may publish `unknown` and then never commit."""
        batch = self.batch([{'do': 'kick'}])
        control.tell(self._paths, {'do': 'sync', 'letter': batch})  # This needs no disk.
        self.leave(batch)
