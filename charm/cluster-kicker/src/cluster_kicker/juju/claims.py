"""A unit's claim to be the primary API endpoint, and which of several claims stands."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple


class Claim(NamedTuple):
    epoch: int
    unit: str
    endpoint: str

    @property
    def key(self) -> str:
        return f'{self.epoch}:{self.unit}'


def best(claims: Iterable[Claim]) -> Claim | None:
    return max(claims, key=lambda claim: (claim.epoch, -unit_number(claim.unit)), default=None)


def unit_number(unit: str) -> int:
    return int(unit.rpartition('/')[2])
