"""What a notice may hold, whose it is, and which Kicker gets it."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING

from .._names import MAX_KEYS_PER_USER, MAX_NOTICE_BYTES, MAX_PER_UNIT

if TYPE_CHECKING:
    from .messages import Notify

_KEY = r'[A-Za-z0-9_][A-Za-z0-9_.@:/-]{0,127}'
_FROM = ' from '  # No key has a space.


def operation(key: str, data: Mapping[str, object]) -> Notify:
    """Return the operation that records one occurrence."""
    if not re.fullmatch(_KEY, key):
        raise ValueError(
            f'cannot use {key[:256]!r} as a notice key: use up to 128 letters, digits and "_.@:/-"'
        )
    texts = {n: v for n, v in data.items() if isinstance(n, str) and isinstance(v, str)}
    if len(texts) < len(data):
        raise ValueError(f'cannot send the notice {key}: its names and values must be strings')
    # Arguments that are not UTF-8 arrive as surrogates. No hook tool can take those, or a NUL.
    clean = {_valid(name): _valid(value) for name, value in texts.items()}
    if sum(len(f'{name}={value}'.encode()) for name, value in clean.items()) > MAX_NOTICE_BYTES:
        raise ValueError(
            f'cannot send the notice {key}: its data is over {MAX_NOTICE_BYTES} bytes'
        )
    return {'do': 'notify', 'key': key, 'data': clean}


def name_of(key: str, user: str) -> str:
    """Return what the ledger calls a user's notice. Root's is called by its key alone."""
    return f'{key}{_FROM}{user}'


def key_of(name: str) -> str:
    return name.partition(_FROM)[0]


def sender_of(name: str) -> str:
    """Return the user who sent it, or nothing for root."""
    return name.partition(_FROM)[2]


def route(key: str, kickers: Collection[str]) -> tuple[str, str]:
    """Return the key of the Kicker that a notice is for, and the notice's key as it sees it."""
    scope, _, rest = key.partition('/')
    # Keys in Pebble's style have a slash too.
    return (scope, rest) if scope and rest and scope in kickers else ('', key)


def limit_for(name: str) -> int:
    """Return how many undelivered keys this notice's sender may have."""
    return MAX_KEYS_PER_USER if sender_of(name) else MAX_PER_UNIT


def refusal(name: str) -> str:
    """Return the error for a notice whose key would be one too many."""
    return f'cannot take notice {key_of(name)!r}: {limit_for(name)} others are undelivered'


def unsaved(cause: str) -> str:
    """Return the error for a notice that the daemon has, but only in memory."""
    return f'cannot store the notice: {cause}; it is lost if the daemon stops before delivering it'


def _valid(text: str) -> str:
    return re.sub('[\0\ud800-\udfff]', '\N{REPLACEMENT CHARACTER}', text)
