"""Readiness, watchdog and journal: through systemd-python, or without it where it is missing."""

from __future__ import annotations

import contextlib
import logging
import os
import socket

from .._clock import uptime

try:
    from systemd import daemon, journal  # pyright: ignore[reportAttributeAccessIssue]
except ImportError:
    daemon = journal = None

# A source may flap, or fail anew, for days.
_LOG_BURST = 300
_LOG_LINES_PER_SECOND = 0.2


def notify(message: str) -> None:
    """Tell systemd `READY=1` or the like. Outside a service this does nothing."""
    with contextlib.suppress(OSError):
        if daemon:
            daemon.notify(message)  # pyright: ignore[reportUnknownMemberType]
        elif address := os.environ.get('NOTIFY_SOCKET'):
            with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as connection:
                connection.sendto(message.encode(), address.replace('@', '\0', 1))


def log_to_journal(unit: str) -> None:
    """Send logs to the journal. Keys of `extra` become fields where systemd-python is there."""
    if journal:
        handler = journal.JournalHandler(SYSLOG_IDENTIFIER='kicker', JUJU_UNIT=unit)
    else:
        handler = logging.StreamHandler()
        handler.setFormatter(_PriorityPrefix())
    handler.addFilter(RateLimit())
    logging.basicConfig(level=logging.WARNING, format='%(message)s', handlers=[handler])
    logging.getLogger('kicker').setLevel(logging.INFO)


class _PriorityPrefix(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        priority = {logging.INFO: 6, logging.WARNING: 4}.get(record.levelno, 3)
        return f'<{priority}>{super().format(record)}'


class RateLimit(logging.Filter):
    """Drops lines beyond a burst, and says how many on the next that it lets through."""

    def __init__(self) -> None:
        super().__init__()
        self._allowance = float(_LOG_BURST)
        self._at = uptime()
        self._dropped = 0

    def filter(self, record: logging.LogRecord) -> bool:
        now = uptime()
        earned = (now - self._at) * _LOG_LINES_PER_SECOND
        self._allowance, self._at = min(_LOG_BURST, self._allowance + earned), now
        if self._allowance < 1 and record.levelno < logging.CRITICAL:
            self._dropped += 1
            return False
        self._allowance -= 1
        if self._dropped:
            record.msg = f'{record.msg} ({self._dropped} earlier lines were dropped)'
            self._dropped = 0
        return True
