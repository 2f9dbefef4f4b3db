"""The words that go before a unit's status message while its kicks fail.

They are fixed, so nothing leaks through them, and the message without them is the charm's own. So
no status has to be stored, and none can come back after a newer one.
"""

from __future__ import annotations

_CLAIM = 'status may be stale'
MARK = f'{_CLAIM} (kicks are failing)'

SETTABLE = ('active', 'blocked', 'maintenance', 'waiting')


def add(message: str) -> str:
    if message.startswith(_CLAIM):  # Perhaps in the charm's own words.
        return message
    return f'{MARK}: {message}' if message else MARK


def remove(message: str) -> str:
    return '' if message == MARK else message.removeprefix(f'{MARK}: ')
