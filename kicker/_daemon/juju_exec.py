"""One kick: the only code that runs `juju-exec`."""

from __future__ import annotations

import contextlib
import json
import os
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

from .._clock import uptime
from .._delivery.courier import Acknowledgement, Failure
from .._paths import Paths
from .._protocol import kick_output
from .._tasks import Tasks, within
from .._text import one_line
from . import child

# A link that picks its role by its name: never resolve it.
_CLIENT = 'usr/bin/juju-exec'
# A hook may hold the machine lock for long, but Juju can also lose a command.
_STATUS_TIMEOUT = 600.0


def withdraw_all(paths: Paths) -> None:
    """Withdraw the kicks of this unit that have not begun."""
    for ticket in paths.run_folder.glob('ticket-*'):
        ticket.unlink(missing_ok=True)


async def status_of(paths: Paths, unit: str) -> str | None:
    """Return a unit's status, such as `active`, if its agent gives it."""
    with contextlib.suppress(OSError):  # A timeout is one too.
        client = child.start([os.path.join(paths.root, _CLIENT), '-u', unit, 'status-get'])
        return (await within(_STATUS_TIMEOUT, child.finish(client))).strip()
    return None


class JujuExecKick:
    """One run of the client, and the ticket without which its command does nothing."""

    def __init__(self, paths: Paths, tasks: Tasks, wake: Callable[[], None]) -> None:
        # Plain strings, since each kick waits for this and pathlib is slow.
        self._program = os.path.join(paths.root, _CLIENT)
        self.ticket = f'{paths.run_folder}/ticket-{os.urandom(8).hex()}'
        self._begun = f'{self.ticket}.begun'
        self._wake = wake
        self._tasks = tasks
        self._client: subprocess.Popen[bytes] | None = None
        self._outcome: Acknowledgement | Failure | None = None
        self.lock_time = 0.0
        """For how long it held the machine lock, once it has ended."""

    def launch(self, unit: str, script: str) -> None:
        if not os.path.exists(self._program):
            self._end(Failure('no-client', 'cannot find juju-exec in /usr/bin'))
            return
        try:
            os.close(os.open(self.ticket, os.O_WRONLY | os.O_CREAT, 0o600))
            self._client = child.start([self._program, '-u', unit, script])
        except OSError as error:
            self._end(Failure('no-client', one_line(f'cannot run juju-exec: {error}')))
            return
        self._tasks.spawn(self._await_client(self._client))

    def outcome(self) -> Acknowledgement | Failure | None:
        return self._outcome

    def has_begun(self) -> bool:
        return os.path.exists(self._begun)

    def runs_deferred_events(self) -> bool:
        with contextlib.suppress(OSError, ValueError):
            note = Path(self._begun).read_text(errors='replace')
            if kick_output.find(kick_output.DEFERRED, note) == 'running':
                os.kill(_beginning(note)[0], 0)
                return True
        return False

    def withdraw(self) -> bool:
        with contextlib.suppress(OSError):
            os.unlink(self.ticket)
        return not self.has_begun()

    def abandon(self) -> None:
        if self._client:
            self._client.kill()

    async def _await_client(self, client: subprocess.Popen[bytes]) -> None:
        launched = uptime()
        output, note = await child.finish(client), ''
        with contextlib.suppress(OSError, ValueError):
            note = Path(self._begun).read_text(errors='replace')
            # The wall clock may have been set meanwhile.
            self.lock_time = max(0.0, min(time.time() - _beginning(note)[1], uptime() - launched))
        self._end(interpret(client.returncode, output, note))

    def _end(self, outcome: Acknowledgement | Failure) -> None:
        for path in (self.ticket, self._begun):
            with contextlib.suppress(OSError):
                os.unlink(path)
        self._outcome = outcome
        self._wake()


def running_kick(paths: Paths) -> str | None:
    """Return the mode of the kick that any daemon on the machine is running, if there is one.

    One in the mode `report` touches no service, and does not count.
    """
    for mark in paths.run_folder.parent.glob('*/ticket-*.begun'):
        with contextlib.suppress(OSError, ValueError):
            pid, _, mode = _beginning(mark.read_text(errors='replace'))
            # Ours counts until we take its outcome, since a signal may come after its shell's end.
            if mark.parent != paths.run_folder:
                os.kill(pid, 0)
            if mode != 'report':
                return mode
    return None


def _beginning(note: str) -> tuple[int, float, str]:
    """Return the shell's process ID, when it began by the wall clock, and the kick's mode."""
    pid, microseconds, mode = (kick_output.find(kick_output.BEGAN, note) or '').split()
    return int(pid), int(microseconds) / 1e6, mode


def interpret(status: int, output: str, note: str) -> Acknowledgement | Failure:
    """Judge a kick by the client's exit status and output, and the note that its shell left."""
    if refused := kick_output.find(kick_output.REFUSED, note):  # It then kills itself on purpose.
        status, output = 0, note
    if status == 0 and (text := kick_output.find(kick_output.ACKNOWLEDGED, output)):
        with contextlib.suppress(ValueError, TypeError, KeyError):
            fields = json.loads(text)
            notices = {key: int(times) for key, times in dict(fields['notices']).items()}
            generation, flags = int(fields['generation']), kick_output.flags(output)
            left = fields.get('status')
            return Acknowledgement(generation, notices, flags, left, one_line(refused or ''))
    if reason := kick_output.find(kick_output.HELD, f'{output}\n{note}'):
        return Failure('held', one_line(reason))
    if reason := kick_output.find(kick_output.FAILED, f'{output}\n{note}'):
        return Failure('handler-failing', one_line(reason))
    client_error = kick_output.find('ERROR ', output)
    error = one_line(client_error or f'juju-exec exited with {status}: {output}')
    if status and not client_error:  # A client that works says why it failed.
        return Failure('no-client', error)
    if error.startswith('r.runner.') and 'execution aborted' not in error:
        reason = error.partition(': ')[2]
        return Failure('handler-failing', f'Juju did not commit the kick: {reason}')
    return Failure('agent-unreachable', error)
