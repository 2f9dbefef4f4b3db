"""Running a charm's process.

asyncio's own subprocesses cannot tell a process's end from the closing of its pipes. Juju waits
for the first in a hook and for both in a command.
"""

from __future__ import annotations

import asyncio
import contextlib
import os
import signal
import subprocess
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import IO

Sink = Callable[[bytes], None]


async def run(
    argv: Sequence[str | Path],
    *,
    folder: Path,
    environ: Mapping[str, str],
    stdout: Sink,
    stderr: Sink,
    wait_for_pipes: bool,
) -> int:
    """Return the exit code, or the negated signal. Cancelling kills the process's group."""
    process = subprocess.Popen(
        argv,
        cwd=folder,
        env=environ,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        start_new_session=True,
    )
    assert process.stdout
    assert process.stderr
    pipes = [_Pipe(process.stdout, stdout), _Pipe(process.stderr, stderr)]
    try:
        await _ended(process.pid)
        if wait_for_pipes:
            for pipe in pipes:
                await pipe.closed.wait()
    except asyncio.CancelledError:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        raise
    finally:
        for pipe in pipes:
            pipe.read()
            pipe.close()
        process.wait()
    return process.returncode


def describe(code: int) -> str:
    """Describe a failed exit as Go does."""
    return f'signal: {signal.strsignal(-code)}'.lower() if code < 0 else f'exit status {code}'


async def _ended(pid: int) -> None:
    loop = asyncio.get_running_loop()
    ended = asyncio.Event()
    descriptor = os.pidfd_open(pid)
    loop.add_reader(descriptor, ended.set)
    try:
        await ended.wait()
    finally:
        loop.remove_reader(descriptor)
        os.close(descriptor)


class _Pipe:
    def __init__(self, file: IO[bytes], sink: Sink) -> None:
        self._file = file
        self._sink = sink
        self.closed = asyncio.Event()
        os.set_blocking(file.fileno(), False)
        asyncio.get_running_loop().add_reader(file, self.read)

    def read(self) -> None:
        if self._file.closed:
            return
        with contextlib.suppress(BlockingIOError):
            if data := os.read(self._file.fileno(), 2**16):
                self._sink(data)
            else:
                self.close()

    def close(self) -> None:
        if not self._file.closed:
            asyncio.get_running_loop().remove_reader(self._file)
            self._file.close()
            self.closed.set()
