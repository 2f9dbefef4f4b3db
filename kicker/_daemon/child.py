"""Runs one of Juju's programs, and collects its output without a thread.

asyncio's own subprocesses cost a thread each before Python 3.12, and start a loop iteration later.
"""

from __future__ import annotations

import asyncio
import os
import subprocess
from collections.abc import Sequence

# A program exits within microseconds of closing its output, as a rule.
_FIRST_EXIT_POLL = 0.001
_MAX_EXIT_POLL = 0.25


def start(argv: Sequence[str]) -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        argv,
        env={'PATH': os.defpath},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    )


async def finish(process: subprocess.Popen[bytes]) -> str:
    """Return the output once the process has ended. Cancelling kills the process."""
    try:
        output = await _read_to_end(process)
        delay = _FIRST_EXIT_POLL
        while process.poll() is None:
            await asyncio.sleep(delay)
            delay = min(_MAX_EXIT_POLL, delay * 2)
    except asyncio.CancelledError:
        process.kill()  # `subprocess` reaps it when it next starts a program.
        raise
    return output.decode(errors='replace')


async def _read_to_end(process: subprocess.Popen[bytes]) -> bytes:
    reader = asyncio.StreamReader()
    transport, _ = await asyncio.get_running_loop().connect_read_pipe(
        lambda: asyncio.StreamReaderProtocol(reader), process.stdout
    )
    try:
        return await reader.read()
    finally:
        transport.close()
