"""One kick on its way: the only code that runs `juju-exec`."""

from __future__ import annotations

import contextlib
import json
import os
import subprocess
import threading
from collections.abc import Callable

from .. import _wire
from .._paths import Paths
from .._text import one_line
from .courier import Acknowledgement, Failure

# Juju 2.9 has only the second. Both are links that pick their role by name: never resolve them.
_CLIENTS = ('usr/bin/juju-exec', 'usr/bin/juju-run')


def withdraw_all(paths: Paths) -> None:
    """Withdraw the kicks of a daemon that is no more."""
    for ticket in paths.run_folder.glob('ticket-*'):
        ticket.unlink(missing_ok=True)


class JujuExecKick:
    """One run of the client, and the ticket without which its command does nothing."""

    def __init__(self, paths: Paths, wake: Callable[[], None]) -> None:
        self._root = paths.root
        self.ticket = paths.run_folder / f'ticket-{os.urandom(8).hex()}'
        self._begun = self.ticket.with_suffix('.begun')
        self._wake = wake
        self._client: subprocess.Popen[bytes] | None = None
        self._outcome: Acknowledgement | Failure | None = None

    def launch(self, unit: str, script: str) -> None:
        client = next((path for name in _CLIENTS if (path := self._root / name).exists()), None)
        if client is None:
            self._end(Failure('no-client', 'cannot find juju-exec or juju-run in /usr/bin'))
            return
        try:
            self.ticket.touch(mode=0o600)
            self._client = subprocess.Popen(
                [client, '-u', unit, script],
                env={'PATH': os.defpath},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
            )
        except OSError as error:
            self._end(Failure('no-client', one_line(f'cannot run {client.name}: {error}')))
            return
        threading.Thread(target=self._await_client, args=[self._client], daemon=True).start()

    def outcome(self) -> Acknowledgement | Failure | None:
        return self._outcome

    def has_begun(self) -> bool:
        return self._begun.exists()

    def withdraw(self) -> bool:
        with contextlib.suppress(OSError):
            self.ticket.unlink()
        return not self.has_begun()

    def abandon(self) -> None:
        if self._client:
            self._client.kill()

    def _await_client(self, client: subprocess.Popen[bytes]) -> None:
        output = client.communicate()[0].decode(errors='replace')
        try:
            confession = self._begun.read_text(errors='replace')
        except OSError:
            confession = ''
        self._end(interpret(client.returncode, output, confession))

    def _end(self, outcome: Acknowledgement | Failure) -> None:
        for path in (self.ticket, self._begun):
            with contextlib.suppress(OSError):
                path.unlink()
        self._outcome = outcome
        self._wake()


def interpret(status: int, output: str, confession: str) -> Acknowledgement | Failure:
    """Judge a kick by the client's exit status and output, and what its shell left behind."""
    if status == 0 and (text := _wire.find(_wire.ACKNOWLEDGED, output)):
        with contextlib.suppress(ValueError, TypeError, KeyError):
            fields = json.loads(text)
            notices = {key: int(times) for key, times in dict(fields['notices']).items()}
            return Acknowledgement(int(fields['generation']), notices, _wire.remarks(output))
    if reason := _wire.find(_wire.HELD, output):
        return Failure('held', one_line(reason))
    if reason := _wire.find(_wire.FAILED, f'{output}\n{confession}'):
        return Failure('handler-failing', one_line(reason))
    complaint = _wire.find('ERROR ', output)
    error = one_line(complaint or f'juju-exec exited with {status}: {output}')
    if status and not complaint:  # A client that works says why it failed.
        return Failure('no-client', error)
    if error.startswith('r.runner.') and 'execution aborted' not in error:
        reason = error.partition(': ')[2]
        return Failure('handler-failing', f'Juju did not commit the kick: {reason}')
    return Failure('agent-unreachable', error)
