"""One kick: the only code that runs `juju-exec`."""

from __future__ import annotations

import contextlib
import json
import os
import subprocess
from collections.abc import Callable
from pathlib import Path

from .._paths import Paths
from .._protocol import kick_output
from .._protocol.kick_output import UnitStatus
from .._text import one_line
from .._watches.tasks import Tasks, within
from . import child
from .courier import Acknowledgement, Failure

# Juju 2.9 has only the second. Both are links that pick their role by name: never resolve them.
_CLIENTS = ('usr/bin/juju-exec', 'usr/bin/juju-run')

_GET_STATUS = 'status-get --include-data --format=json'
# It takes about 50 ms, unless another hook gets the machine lock first.
_STATUS_TIMEOUT = 2.0


def withdraw_all(paths: Paths) -> None:
    """Withdraw the kicks of the previous daemon."""
    for ticket in paths.run_folder.glob('ticket-*'):
        ticket.unlink(missing_ok=True)


class JujuExecKick:
    """One run of the client, and the ticket without which its command does nothing."""

    def __init__(self, paths: Paths, tasks: Tasks, wake: Callable[[], None]) -> None:
        # Plain strings, since each kick waits for this and pathlib is slow.
        self._clients = [os.path.join(paths.root, name) for name in _CLIENTS]
        self.ticket = f'{paths.run_folder}/ticket-{os.urandom(8).hex()}'
        self._begun = f'{self.ticket}.begun'
        self._wake = wake
        self._tasks = tasks
        self._client: subprocess.Popen[bytes] | None = None
        self._outcome: Acknowledgement | Failure | None = None

    def launch(self, unit: str, script: str, *, reads_status: bool = False) -> None:
        client = next(filter(os.path.exists, self._clients), None)
        if client is None:
            self._end(Failure('no-client', 'cannot find juju-exec or juju-run in /usr/bin'))
            return
        try:
            os.close(os.open(self.ticket, os.O_WRONLY | os.O_CREAT, 0o600))
            self._client = child.start([client, '-u', unit, script])
        except OSError as error:
            self._end(
                Failure('no-client', one_line(f'cannot run {os.path.basename(client)}: {error}'))
            )
            return
        status_argv = [client, '-u', unit, _GET_STATUS] if reads_status else None
        self._tasks.spawn(self._await_client(self._client, status_argv))

    def outcome(self) -> Acknowledgement | Failure | None:
        return self._outcome

    def has_begun(self) -> bool:
        return os.path.exists(self._begun)

    def is_running(self) -> bool:
        return self._client is not None and self._client.returncode is None and self.has_begun()

    def withdraw(self) -> bool:
        with contextlib.suppress(OSError):
            os.unlink(self.ticket)
        return not self.has_begun()

    def abandon(self) -> None:
        if self._client:
            self._client.kill()

    async def _await_client(
        self, client: subprocess.Popen[bytes], status_argv: list[str] | None
    ) -> None:
        output = await child.finish(client)
        try:
            failure_note = Path(self._begun).read_text(errors='replace')
        except OSError:
            failure_note = ''
        outcome = interpret(client.returncode, output, failure_note)
        if status_argv and isinstance(outcome, Acknowledgement):
            outcome = outcome._replace(status=await _read_status(status_argv))
        self._end(outcome)

    def _end(self, outcome: Acknowledgement | Failure) -> None:
        for path in (self.ticket, self._begun):
            with contextlib.suppress(OSError):
                os.unlink(path)
        self._outcome = outcome
        self._wake()


async def _read_status(argv: list[str]) -> UnitStatus | None:
    """This takes a command of its own.

    Within one, `status-get` repeats its first answer whatever is set later, and the hook may have
    asked before it set the status.
    """
    try:
        output = await within(_STATUS_TIMEOUT, child.finish(child.start(argv)))
        fields = json.loads(output.strip().rpartition('\n')[2])
        return UnitStatus.of(fields['status'], fields['message'])
    except (OSError, ValueError, TypeError, KeyError):  # A timeout is one too.
        return None


def interpret(status: int, output: str, failure_note: str) -> Acknowledgement | Failure:
    """Judge a kick by the client's exit status and output, and the note that its shell left."""
    if status == 0 and (text := kick_output.find(kick_output.ACKNOWLEDGED, output)):
        with contextlib.suppress(ValueError, TypeError, KeyError):
            fields = json.loads(text)
            notices = {key: int(times) for key, times in dict(fields['notices']).items()}
            left = UnitStatus(*fields['status']) if 'status' in fields else None
            flags = kick_output.flags(output)
            return Acknowledgement(int(fields['generation']), notices, flags, left)
    if reason := kick_output.find(kick_output.HELD, output):
        return Failure('held', one_line(reason))
    if reason := kick_output.find(kick_output.FAILED, f'{output}\n{failure_note}'):
        return Failure('handler-failing', one_line(reason))
    client_error = kick_output.find('ERROR ', output)
    error = one_line(client_error or f'juju-exec exited with {status}: {output}')
    if status and not client_error:  # A client that works says why it failed.
        return Failure('no-client', error)
    if error.startswith('r.runner.') and 'execution aborted' not in error:
        reason = error.partition(': ')[2]
        return Failure('handler-failing', f'Juju did not commit the kick: {reason}')
    return Failure('agent-unreachable', error)
