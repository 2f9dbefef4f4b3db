"""Names of watches, timers and notices, and how many of each a unit may have."""

from __future__ import annotations

from typing import Literal, get_args

# Of each: watches, armed timers and undelivered notice keys. Real charms have a dozen.
MAX_PER_UNIT = 256
MAX_NOTICE_BYTES = 4096  # As in Pebble.
MAX_TIMER_BYTES = 4096

# Users other than root who may send notices, and the undelivered keys of each. A kick's
# acknowledgement names every key, and must fit in the 64 KiB that its shell keeps.
MAX_NOTICE_USERS = 8
MAX_KEYS_PER_USER = 16

# Stands for every Kicker of the charm where a key is expected.
EVERY_KEY = '*'

# The pacer's own timer. No Kicker can have its key.
RECHECK = '~/recheck'
# The timer of deferred events. It counts against no limit.
DEFERRED = '~/deferred'
# What logs and traces call those two.
OWN_TIMERS = {RECHECK: 'a recheck', DEFERRED: 'a deferred event'}

# What becomes of a principal's hook.
Mode = Literal['kick', 'repair', 'report']
MODES: tuple[Mode, ...] = get_args(Mode)


class LimitError(Exception):
    """The unit has as many timers or notices as it may."""


def check_name(name: object, what: str = 'watch') -> str:
    """Return the name if it can be used in event handles, logs and commands as it is."""
    if not isinstance(name, str) or not (len(name) <= 128 and is_word(name, '.@:-')):
        raise ValueError(
            f'cannot name a {what} {name!r}: use up to 128 letters, digits and "_.@:-", '
            'starting with a letter, a digit or "_"'
        )
    return name


def is_word(text: str, inner: str) -> bool:
    """Say whether it is ASCII letters, digits and "_", with any of `inner` after the first.

    Every hook checks names, and compiling a pattern for that would cost more than all the checks.
    """
    rest = (c.isalnum() or c == '_' or (index and c in inner) for index, c in enumerate(text))
    return bool(text) and text.isascii() and all(rest)


def qualify(key: str, name: str) -> str:
    """Return the name that is unique in the unit. The Kicker without a key has the key ''."""
    return f'{key}/{name}' if key else name


def split(qualified: str) -> tuple[str, str]:
    """Undo `qualify`."""
    key, _, name = qualified.rpartition('/')
    return key, name
