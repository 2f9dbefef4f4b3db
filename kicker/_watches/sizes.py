"""Amounts of disk space, as people type them."""

from __future__ import annotations

import re
from typing import NamedTuple

_PREFIXES = 'KMGTP'
_BYTES = {
    'B': 1,
    **{f'{prefix}B': 1000**power for power, prefix in enumerate(_PREFIXES, 1)},
    **{f'{prefix}iB': 1024**power for power, prefix in enumerate(_PREFIXES, 1)},
}
# A bare G is binary, as it is for df, systemd and Juju.
_SPELLINGS = {
    **{unit.lower(): unit for unit in _BYTES},
    **{prefix.lower() + end: f'{prefix}iB' for prefix in _PREFIXES for end in ('', 'i')},
    **dict.fromkeys(['', 'byte', 'bytes'], 'B'),
    **dict.fromkeys(['%', 'percent'], '%'),
}
_SIZE = r'([0-9]{1,18}(?:\.[0-9]{1,9})?|\.[0-9]{1,9})\s*([a-z%]*)'


class Size(NamedTuple):
    number: str
    unit: str

    def __str__(self) -> str:
        return f'{self.number}%' if self.unit == '%' else f'{self.number} {self.unit}'

    def in_bytes(self, total: int) -> float:
        return float(self.number) * (total / 100 if self.unit == '%' else _BYTES[self.unit])


def parse_size(text: str) -> Size:
    """Read ``10%``, ``5 GiB``, ``5G``, ``500MB`` or a number of bytes.

    Raises:
        ValueError: with the words that follow an option's name.
    """
    match = re.fullmatch(_SIZE, text.strip().lower())
    if not match or match[2] not in _SPELLINGS:
        raise ValueError(f'must be like 10%, 5 GiB or 500 MB, not {text!r}')
    whole, _, fraction = match[1].partition('.')
    size = Size(f'{int(whole or 0)}.{fraction}'.rstrip('0').rstrip('.'), _SPELLINGS[match[2]])
    if not match[2] and 0 < float(size.number) <= 100:
        raise ValueError(f'needs a unit: write {size.number}% or {size.number} GiB')
    if size.unit == '%' and float(size.number) >= 100:
        raise ValueError(f'must be under 100%, not {size}')
    return size
