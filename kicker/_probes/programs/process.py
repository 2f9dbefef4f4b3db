"""Runs a probe's program under the supervisor, and collects what it prints."""

from __future__ import annotations

import asyncio
import contextlib
import json
import os
import signal
import socket
from collections.abc import Callable, Iterable, Mapping, Sequence

from ..._text import last_lines
from .. import memory_files
from ..base import Host, ProbeError
from . import environment
from .launcher import Launcher

# The `min_gap` of a probe that starts a process.
MIN_GAP = 0.15
# Several times what is shown, so that what is shown begins with a whole line.
_KEPT_STDERR = 32 * 1024
# A pipe's default capacity.
_CHUNK = 64 * 1024


class Program:
    """One run at a time: if a process hangs in the kernel, later runs wait for it to end."""

    def __init__(self, host: Host, secrets: Iterable[str]) -> None:
        self._launcher = host.shared(Launcher)
        self._secrets = list(secrets)
        self._run: _Run | None = None
        host.on_close(lambda: self._run and self._run.close())

    async def run(
        self,
        argv: Sequence[str],
        *,
        user: str | None = None,
        env: Mapping[str, str] | None = None,
        cwd: str | None = None,
        stdin: bytes = b'',
        limit: int = 0,
    ) -> tuple[int, bytes]:
        """Return the exit code, negative for a signal, and up to `limit` bytes of output.

        Raises:
            OSError: if the program cannot start.
        """
        if self._run:
            await self._run.ended.wait()
        request = {'argv': argv, 'env': env or {}, 'user': user, 'cwd': cwd or '/'}
        request |= {'inherited': environment.for_programs()}
        run = self._run = _Run(limit)
        try:
            await run.start(self._launcher, json.dumps(request).encode(), stdin)
            await run.ended.wait()
        finally:
            run.stop()
        if len(run.stdout) > limit:
            raise ProbeError(f'{argv[0]} printed more than {limit >> 10} KiB')
        outcome = json.loads(run.outcome.partition(b'\n')[0] or b'{}')
        if 'exit_code' not in outcome:
            raise OSError(0, outcome.get('error', 'its supervisor was killed'))
        return outcome['exit_code'], run.stdout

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
        self.stdout = self.stderr = self.outcome = b''
        self.ended = asyncio.Event()
        """Set when no process of the run is left."""

    async def start(self, launcher: Launcher, request: bytes, stdin: bytes) -> None:
        with contextlib.ExitStack() as theirs:

            def pipe(on_data: Callable[[bytes], None]) -> int:
                read, write = os.pipe()
                theirs.callback(os.close, write)
                os.set_blocking(read, False)
                self._pipes[read] = on_data
                self._loop.add_reader(read, self._read_pipe, read)
                return write

            null = theirs.enter_context(open(os.devnull, 'r+b', buffering=0)).fileno()
            descriptors = [
                theirs.enter_context(memory_files.file_holding(stdin)).fileno() if stdin else null,
                pipe(self._on_stdout) if self._limit else null,
                pipe(self._on_stderr),
                theirs.enter_context(memory_files.file_holding(request)).fileno(),
            ]
            self._control, control = socket.socketpair()
            theirs.enter_context(control)
            self._loop.add_reader(self._control, self._read_control, self._control)
            await launcher.send([*descriptors, control.fileno()])

    def stop(self) -> None:
        """Have any processes killed. `ended` is set once they are gone."""
        if self._control:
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
        if data := control.recv(_CHUNK):
            self.outcome += data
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
            self.stop()

    def _on_stderr(self, data: bytes) -> None:
        self.stderr = (self.stderr + data)[-_KEPT_STDERR:]


def ending(code: int) -> str:
    if code >= 0:
        return f'exited with status {code}'
    return f'was killed by signal {-code} ({signal.strsignal(-code)})'
