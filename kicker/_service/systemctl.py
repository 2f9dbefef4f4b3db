"""Runs systemd's commands. None of them waits for a kick, so a hook may wait for them."""

from __future__ import annotations

import subprocess

from .._text import one_line

# The daemon starts in a fifth of a second. The rest is for a machine that is booting.
START_TIMEOUT = 20

# Stopping the old daemon, starting the new one, and room for systemd to be busy.
_COMMAND_TIMEOUT = START_TIMEOUT + 15

_TRACEBACK = (b' ', b'Traceback ', b'During handling ', b'The above exception ')


class ServiceError(Exception):
    """The service cannot be installed, started or removed."""


def systemctl(*arguments: str) -> None:
    try:
        done = _run('systemctl', *arguments)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise ServiceError(one_line(f'cannot run systemctl: {error}')) from error
    if done.returncode:
        raise ServiceError(one_line(done.stderr.partition(b'\n')[0] or b'systemctl failed'))


def last_log_line(service: str, *, since: float) -> str:
    """Return the last thing that the service said after a time by the wall clock, if any."""
    try:
        _run('journalctl', '--sync')
        options = ['--identifier=kicker', f'--since=@{since:.6f}', '--lines=99', '--output=cat']
        log = _run('journalctl', '--quiet', f'--unit={service}', *options).stdout
    except (OSError, subprocess.TimeoutExpired):
        return ''
    # systemd goes on restarting it, so the log may end in the middle of the next traceback.
    said = [line for line in log.split(b'\n') if line and not line.startswith(_TRACEBACK)]
    return one_line(said[-1]) if said else ''


def _run(*argv: str) -> subprocess.CompletedProcess[bytes]:
    return subprocess.run(
        argv, stdin=subprocess.DEVNULL, capture_output=True, timeout=_COMMAND_TIMEOUT, check=False
    )
