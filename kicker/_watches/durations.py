"""Lengths of time, as people type them."""

from __future__ import annotations

import re

_UNITS = {
    name: seconds
    for names, seconds in {
        'ms msec millisecond milliseconds': 0.001,
        's sec secs second seconds': 1,
        'm min mins minute minutes': 60,
        'h hr hrs hour hours': 3600,
        'd day days': 86400,
    }.items()
    for name in names.split()
}
_NUMBER = r'[0-9]{1,12}(?:\.[0-9]*)?|\.[0-9]+'
_PART = rf'({_NUMBER})\s*([a-z]+)\s*'


def parse_duration(text: str) -> float:
    """Return the seconds in ``2``, ``2s``, ``2 s``, ``2000ms`` or ``1m30s``.

    Raises:
        ValueError: if the text is nothing like those.
    """
    words = text.strip().lower()
    if re.fullmatch(_NUMBER, words):
        return float(words)
    parts = re.findall(_PART, words) if re.fullmatch(f'(?:{_PART})+', words) else []
    if not parts or any(unit not in _UNITS for _, unit in parts):
        raise ValueError(f'cannot read {text!r} as a time: write it like 2s, 0.5s, 500ms or 1m30s')
    return round(sum(float(number) * _UNITS[unit] for number, unit in parts), 9)
