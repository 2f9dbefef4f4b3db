"""Checks a notice before it is sent."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import TYPE_CHECKING

from .._names import MAX_NOTICE_BYTES, MAX_PER_UNIT

if TYPE_CHECKING:
    from .messages import Notify

_KEY = r'[A-Za-z0-9_][A-Za-z0-9_.@:/-]{0,127}'


def operation(key: str, data: Mapping[str, str]) -> Notify:
    """Return the operation that records one occurrence."""
    if not re.fullmatch(_KEY, key):
        raise ValueError(
            f'cannot use {key!r} as a notice key: use up to 128 letters, digits and "_.@:/-"'
        )
    if not all(isinstance(text, str) for pair in data.items() for text in pair):
        raise ValueError(f'cannot send the notice {key}: its names and values must be strings')
    # Arguments that are not UTF-8 arrive as surrogates, which nothing downstream can encode.
    clean = {_valid(name): _valid(value) for name, value in data.items()}
    if sum(len(f'{name}={value}'.encode()) for name, value in clean.items()) > MAX_NOTICE_BYTES:
        raise ValueError(
            f'cannot send the notice {key}: its data is over {MAX_NOTICE_BYTES} bytes'
        )
    return {'do': 'notify', 'key': key, 'data': clean}


def refusal(key: str) -> str:
    """Return the error for a notice whose key would be one too many."""
    return f'cannot take notice {key!r}: {MAX_PER_UNIT} others are undelivered'


def _valid(text: str) -> str:
    return re.sub('[\ud800-\udfff]', '\N{REPLACEMENT CHARACTER}', text)
