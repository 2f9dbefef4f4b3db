"""Agree on the primary API endpoint, without a leader or a vote.

Each unit publishes the best claim that it knows. The highest epoch is best, and of equal epochs
the lowest unit number. A unit claims the next epoch only when its own API server is ready and the
primary fails a direct probe. So:

- All who have seen the same claims agree, in whatever order the claims came.
- A primary that answers is never replaced, not even by a former one that has returned.
- A unit that is cut off has no etcd quorum, so it is not ready, so it claims nothing.

Survivors claim in the order of their numbers, so that clients see one move. A unit replaces a
primary that it has never reached only if peers confirm the failure. Otherwise two units that
cannot reach each other would keep replacing each other.

The primary is only advice on where to connect. etcd, not this, keeps the cluster consistent, so
two units that each believe themselves primary for a moment do no harm.
"""

from __future__ import annotations

import datetime
from collections.abc import Collection, Mapping
from typing import NamedTuple, Protocol

import kicker
from cluster_kicker.juju.claims import Claim, unit_number

# /readyz caches etcd's last result while a new check is pending, so it can pass for 3 s after the
# machine was cut off.
SETTLE = datetime.timedelta(seconds=4)
# Enough time for a busy unit to notice, confirm and commit its claim, and for peers to see it.
RANK_DELAY = datetime.timedelta(seconds=8)
_SOON = datetime.timedelta(seconds=1)


class Probes(Protocol):
    """This unit's probes of each unit's /readyz, its own included."""

    def last(self, unit: str) -> kicker.Reading: ...

    def fresh(self, unit: str) -> kicker.Reading: ...


class View(NamedTuple):
    """What one unit knows."""

    unit: str
    endpoint: str
    claim: Claim | None
    """The best claim that it has seen."""
    peers: Collection[str]
    departed: Mapping[str, datetime.datetime]
    has_reached_primary: bool
    """Whether the primary has passed a probe from this unit since it made the claim."""
    failure_reporters: Collection[str]
    """The peers that report that the primary fails their probe."""
    now: datetime.datetime


class Decision(NamedTuple):
    claim: Claim | None
    recheck_after: datetime.timedelta | None = None
    """When to decide again, if the result can change without any watch changing."""
    report_failure: bool = False
    """Whether to tell the peers that the primary fails this unit's probe."""


def decide(view: View, probes: Probes) -> Decision:
    """Return what the unit should publish."""
    current = view.claim
    keep = Decision(current, report_failure=_should_report_failure(view, probes))
    if (current and current.unit == view.unit) or not probes.last(view.unit).ready:
        return keep
    if current and current.unit in view.departed:
        if wait := _wait_for_rank(view, probes, current, view.departed[current.unit]):
            return keep._replace(recheck_after=wait)
    elif current:
        seen = probes.last(current.unit)
        if seen.state != 'not-ready' or not _may_replace(view, current):
            return keep
        if wait := _wait_for_rank(view, probes, current, seen.since):
            return keep._replace(recheck_after=wait)
        ready_peers = (p for p in view.peers if p != current.unit and probes.last(p).ready)
        if _age(view, seen.since) < SETTLE and not any(probes.fresh(p).ready for p in ready_peers):
            return keep._replace(recheck_after=_SOON)
        # The reading may date from when this unit itself was cut off.
        if probes.fresh(current.unit).state != 'not-ready':
            return keep._replace(recheck_after=_SOON)
    if not probes.fresh(view.unit).ready:
        return keep._replace(recheck_after=_SOON)
    return Decision(Claim(current.epoch + 1 if current else 1, view.unit, view.endpoint))


def _may_replace(view: View, claim: Claim) -> bool:
    """If this unit never reached the primary, the link may be at fault: require peers to agree."""
    majority = 2 * (len(view.failure_reporters) + 1) > len(view.peers) + 1
    return view.has_reached_primary or majority or claim.unit in view.failure_reporters


def _should_report_failure(view: View, probes: Probes) -> bool:
    """Report a failing primary only if `_may_replace` needs it, which most failovers do not."""
    claim = view.claim
    if not claim or probes.last(claim.unit).state != 'not-ready':
        return False
    if claim.unit == view.unit:
        return bool(view.failure_reporters)
    cut_off = not any(probes.last(unit).ready for unit in (view.unit, *view.peers))
    return not cut_off and (bool(view.failure_reporters) or not view.has_reached_primary)


def _wait_for_rank(
    view: View, probes: Probes, claim: Claim, failed: datetime.datetime | None
) -> datetime.timedelta:
    """Return how much longer to wait for a surviving unit with a lower number to claim."""
    lower = [p for p in view.peers if p != claim.unit and unit_number(p) < unit_number(view.unit)]
    # While etcd elects a leader, every probe can fail for a moment.
    ahead = sum(r.ready or _age(view, r.since) < SETTLE for r in map(probes.last, lower))
    waited = min(_age(view, failed), _age(view, probes.last(view.unit).since))
    return max(ahead * RANK_DELAY - waited, datetime.timedelta())


def _age(view: View, since: datetime.datetime | None) -> datetime.timedelta:
    return abs(view.now - since) if since else datetime.timedelta.max
