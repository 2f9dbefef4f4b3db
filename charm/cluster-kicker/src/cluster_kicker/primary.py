"""Which API endpoint is the primary: agreed with no leader and no vote.

Each unit publishes the best claim that it knows. The highest epoch is best, and of equal epochs
the lowest unit number. A unit claims the next epoch only when its own API server is ready and the
primary fails a direct probe. So:

- All who have seen the same claims agree, in whatever order the claims came.
- A primary that answers is never replaced, not even by a former one that has returned.
- A unit that is cut off has no etcd quorum, so it is not ready, so it claims nothing.

The primary is only advice on where to connect. etcd, not this, keeps the cluster consistent, so
two units that each believe themselves primary for a moment do no harm.
"""

from __future__ import annotations

import datetime
from collections.abc import Collection, Iterable
from typing import NamedTuple, Protocol

import kicker

# /readyz repeats etcd's last answer while a new question is out, so it can pass for 3 s after the
# machine was cut off.
SETTLE = datetime.timedelta(seconds=4)


class Claim(NamedTuple):
    epoch: int
    unit: str
    endpoint: str


class Probes(Protocol):
    """This unit's probes of each unit's /readyz, its own included."""

    def last(self, unit: str) -> kicker.Reading: ...

    def fresh(self, unit: str) -> kicker.Reading: ...


class Decision(NamedTuple):
    claim: Claim | None
    look_again: bool = False
    """The evidence was mixed, and no watch need change when it stops being so."""


def best(claims: Iterable[Claim]) -> Claim | None:
    return max(claims, key=lambda c: (c.epoch, -int(c.unit.rpartition('/')[2])), default=None)


def decide(
    current: Claim | None,
    *,
    unit: str,
    endpoint: str,
    peers: Collection[str],
    departed: Collection[str],
    probes: Probes,
    now: datetime.datetime,
) -> Decision:
    """Return the claim that `unit` should publish, given the best one that it knows."""
    if (current and current.unit == unit) or not probes.last(unit).ready:
        return Decision(current)
    if current and current.unit not in departed:
        seen = probes.last(current.unit)
        if seen.state != 'not-ready':
            return Decision(current)
        settled = seen.since is None or abs(now - seen.since) >= SETTLE
        witnesses = (peer for peer in peers if peer != current.unit and probes.last(peer).ready)
        if not settled and not any(probes.fresh(peer).ready for peer in witnesses):
            return Decision(current, look_again=True)
        # The reading may date from a time when it was this unit that was away.
        if probes.fresh(current.unit).state != 'not-ready':
            return Decision(current, look_again=True)
    if not probes.fresh(unit).ready:
        return Decision(current, look_again=True)
    return Decision(Claim(current.epoch + 1 if current else 1, unit, endpoint))
