"""Runs a program so that nothing of it outlives its probe."""

from __future__ import annotations

import contextlib
import os
import select
import signal
import subprocess
from collections.abc import Sequence
from typing import IO

from ..probe import Host, ProbeError
from . import memory

# How often to see whether a program has ended while a child of its own holds its output open.
_TICK_MS = 50
# These would let a program speak to systemd in the daemon's name.
_PRIVATE_VARIABLES = ('NOTIFY_SOCKET', 'WATCHDOG_PID', 'WATCHDOG_USEC', 'JOURNAL_STREAM')
_LOCAL_HOSTS = 'localhost,127.0.0.1,::1'


async def run(
    host: Host, argv: Sequence[str], *, stdin: bytes = b'', limit: int = 0
) -> tuple[int, bytes]:
    """Return the exit code, negative for a signal, and up to `limit` bytes of standard output.

    This takes a thread, because starting a program blocks if its file system hangs.
    """
    groups: list[int] = []
    cancelled = False

    def kill() -> None:
        with contextlib.suppress(IndexError, OSError):
            os.killpg(groups.pop(), signal.SIGKILL)

    def run_to_end() -> tuple[int, bytes]:
        with _start(argv, stdin, capture=limit > 0) as process:
            groups.append(process.pid)
            try:
                if cancelled:
                    kill()
                output = _read(process.pid, process.stdout, limit) if process.stdout else b''
                if len(output) > limit:
                    raise ProbeError(f'{argv[0]} printed more than {limit >> 10} KiB')
                # Not reaped yet, so that its number cannot pass to another process group.
                os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
            finally:
                kill()
        return process.returncode, output

    try:
        return await host.in_thread(argv[0], run_to_end)
    finally:
        cancelled = True
        kill()


def ending(code: int) -> str:
    if code >= 0:
        return f'exited with status {code}'
    return f'was killed by signal {-code} ({signal.strsignal(-code)})'


def _start(argv: Sequence[str], stdin: bytes, *, capture: bool) -> subprocess.Popen[bytes]:
    with memory.file_holding(stdin) if stdin else open(os.devnull, 'rb') as source:
        return subprocess.Popen(
            [word.encode(errors='surrogateescape') for word in argv],  # Whatever the locale.
            stdin=source,
            stdout=subprocess.PIPE if capture else subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env=_environment(),
            cwd='/',
            start_new_session=True,
        )


def _read(pid: int, pipe: IO[bytes], limit: int) -> bytes:
    poll = select.poll()
    poll.register(pipe, select.POLLIN)
    output = b''
    while len(output) <= limit:
        ended = os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT | os.WNOHANG)
        if poll.poll(0 if ended else _TICK_MS):
            if not (chunk := os.read(pipe.fileno(), limit + 1)):
                break
            output += chunk
        elif ended:
            break
    return output


def _environment() -> dict[str, str]:
    environment = {k: v for k, v in os.environ.items() if k not in _PRIVATE_VARIABLES}
    exempt = environment.get('no_proxy') or environment.get('NO_PROXY')
    if exempt != '*':
        exempt = f'{exempt},{_LOCAL_HOSTS}' if exempt else _LOCAL_HOSTS
        environment.update(no_proxy=exempt, NO_PROXY=exempt)
    return environment
