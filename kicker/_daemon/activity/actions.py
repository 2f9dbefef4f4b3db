"""Tells a charm's action from an operator's `juju exec`, which Juju runs and logs as one."""

from __future__ import annotations

import contextlib
from pathlib import Path

_VARIABLE = b'JUJU_ACTION_NAME='
_OPERATORS = b'juju-exec'


def is_charms(proc: Path, unit_agent: str) -> bool | None:
    """Return None if the agent is not seen to run an action. Call it in a thread."""
    for folder in proc.glob('[0-9]*'):
        with contextlib.suppress(OSError):
            if name := _action(folder, unit_agent):
                parent = (folder / 'stat').read_bytes().rpartition(b')')[2].split()[1].decode()
                # What an earlier action left running has its environment too.
                if parent != '1' and not _action(proc / parent, unit_agent):
                    return name != _OPERATORS
    return None


def _action(process: Path, unit_agent: str) -> bytes | None:
    environment = (process / 'environ').read_bytes()
    if f'/{unit_agent}/charm\0'.encode() not in environment:
        return None
    names = (each for each in environment.split(b'\0') if each.startswith(_VARIABLE))
    return next(names, b'').removeprefix(_VARIABLE)
