"""Runs a probe's program under the supervisor, and collects what it prints."""

from __future__ import annotations

import asyncio
import contextlib
import json
import os
import signal
import socket
from collections.abc import Callable, Iterable
from typing import Any

from ..._reading import Reading
from ..._text import last_lines
from ..._watches.program import ProgramWatch
from .. import memory_files
from ..base import Host, Probe, ProbeError, cause
from .launcher import Launcher

# Several times what is shown, so that what is shown begins with a whole line.
_KEPT_STDERR = 32 * 1024
# A pipe's default capacity.
_CHUNK = 64 * 1024
# The wait for a supervisor that is starting or busy doubles from the first to the second.
_FIRST_RETRY, _LAST_RETRY = 0.02, 0.3
_SILENT = 'its supervisor does not answer'


class ProgramProbe(Probe):
    """One run at a time: if a process hangs in the kernel, later runs wait for it to end."""

    timeout_state = 'not-ready'
    timeout_reason = '{subject} did not finish within {timeout:g} s'
    min_gap = 0.15

    def __init__(
        self, watch: ProgramWatch, host: Host, subject: str, secrets: Iterable[str]
    ) -> None:
        super().__init__(host, subject)
        self._request = watch._request()
        self._launcher = host.shared(Launcher)
        self._secrets = list(secrets)
        self._run: _Run | None = None
        self._obstacle = _SILENT
        host.on_close(lambda: self._run and self._run.close())

    async def run(self, limit: int) -> tuple[int, bytes]:
        """Return the exit code, negative for a signal, and up to `limit` bytes of output."""
        if self._run:
            await self._run.ended.wait()
        self._obstacle, delay = _SILENT, _FIRST_RETRY
        while not (run := await self._try(limit)).outcome.keys() & {'started', 'error'}:
            await asyncio.sleep(delay)
            delay = min(2 * delay, _LAST_RETRY)
        if len(run.stdout) > limit:
            raise ProbeError(f'{self.subject} printed more than {limit >> 10} KiB')
        if 'error' in run.outcome or 'exit_code' not in run.outcome:
            why = run.outcome.get('error', 'its supervisor was killed')
            raise ProbeError(f'cannot run {self.subject}: {why}')
        return run.outcome['exit_code'], run.stdout

    def failed(self, error: Exception) -> Reading:
        # A program that never began says nothing of the workload.
        if isinstance(error, TimeoutError) and not (self._run and self._run.has_started):
            return Reading('unknown', f'cannot run {self.subject}: {self._obstacle}')
        return super().failed(error)

    async def _try(self, limit: int) -> _Run:
        run = self._run = _Run(limit)
        try:
            run.start(self._launcher, self._request)
            await run.ended.wait()
        except OSError as error:
            is_down = isinstance(error, FileNotFoundError | ConnectionError | BlockingIOError)
            self._obstacle = _SILENT if is_down else cause(error)
        finally:
            run.stop()
        # Not final: a hook withdraws a permit a moment before it tells the daemon.
        if 'refused' in run.outcome:
            self._obstacle = 'no hook has permitted it'
        return run

    def details(self) -> str:
        """Return the end of the latest run's standard error."""
        stderr = self._run.stderr if self._run else b''
        if len(stderr) == _KEPT_STDERR:  # It may begin with half a secret, which nothing masks.
            stderr = stderr.partition(b'\n')[2] or stderr[_KEPT_STDERR // 2 :]
        return last_lines(stderr.decode(errors='replace'), self._secrets)


class _Run:
    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._loop = asyncio.get_running_loop()
        self._control: socket.socket | None = None
        self._pipes: dict[int, Callable[[bytes], None]] = {}
        self._lines = b''
        self.stdout = self.stderr = b''
        self.outcome: dict[str, Any] = {}
        self.ended = asyncio.Event()
        """Set when no process of the run is left."""

    @property
    def has_started(self) -> bool:
        return 'started' in self.outcome

    def start(self, launcher: Launcher, request: bytes) -> None:
        with contextlib.ExitStack() as theirs:

            def pipe(on_data: Callable[[bytes], None]) -> int:
                read, write = os.pipe()
                theirs.callback(os.close, write)
                os.set_blocking(read, False)
                self._pipes[read] = on_data
                self._loop.add_reader(read, self._read_pipe, read)
                return write

            self._control = launcher.connect()
            self._loop.add_reader(self._control, self._read_control, self._control)
            file = theirs.enter_context(memory_files.file_holding(request))
            descriptors = [file.fileno(), pipe(self._on_stderr)]
            descriptors += [pipe(self._on_stdout)] if self._limit else []
            socket.send_fds(self._control, [b'\0'], descriptors)

    def stop(self) -> None:
        """Have any processes killed. `ended` is set once they are gone."""
        if self._control and self.has_started:
            self._control.shutdown(socket.SHUT_WR)
        else:
            self.close()

    def close(self) -> None:
        for pipe in list(self._pipes):
            self._close_pipe(pipe)
        if self._control:
            self._loop.remove_reader(self._control)
            self._control.close()
            self._control = None
        self.ended.set()

    def _read_control(self, control: socket.socket) -> None:
        with contextlib.suppress(ConnectionError):  # The supervisor has ended.
            if data := control.recv(_CHUNK):
                *lines, self._lines = (self._lines + data).split(b'\n')
                for line in lines:
                    self.outcome |= json.loads(line)
                return
        # Not to their end, since a program may have passed a pipe to a service that lives on.
        for pipe in list(self._pipes):
            self._read_pipe(pipe)
        self.close()

    def _read_pipe(self, pipe: int) -> None:
        with contextlib.suppress(BlockingIOError):
            if data := os.read(pipe, _CHUNK):
                self._pipes[pipe](data)
            else:
                self._close_pipe(pipe)

    def _close_pipe(self, pipe: int) -> None:
        del self._pipes[pipe]
        self._loop.remove_reader(pipe)
        os.close(pipe)

    def _on_stdout(self, data: bytes) -> None:
        self.stdout = (self.stdout + data)[: self._limit + 1]
        if len(self.stdout) > self._limit:
            self.outcome['started'] = True  # The line that says so may not have been read yet.
            self.stop()

    def _on_stderr(self, data: bytes) -> None:
        self.stderr = (self.stderr + data)[-_KEPT_STDERR:]


def ending(code: int) -> str:
    if code >= 0:
        return f'exited with status {code}'
    return f'was killed by signal {-code} ({signal.strsignal(-code)})'
