"""How a command ends."""

from __future__ import annotations

import enum


class Exit(enum.IntEnum):
    OK = 0
    NO = 1  # The command worked, and its answer is no: not up to date, not ready, not in time.
    ERROR = 2  # As argparse has it.
    DAEMON_DOWN = 3  # As `systemctl status` has it.
    INTERRUPTED = 130  # As a shell reports SIGINT and SIGPIPE.
    PIPE_CLOSED = 141


class CommandError(Exception):
    """Ends the command with one line on standard error."""

    def __init__(self, message: str, status: Exit = Exit.ERROR) -> None:
        super().__init__(message)
        self.status = status


class SignalError(Exception):
    """Ends the command quietly, with the status that a shell gives for that signal."""

    def __init__(self, number: int) -> None:
        super().__init__(number)
        self.status = 128 + number
