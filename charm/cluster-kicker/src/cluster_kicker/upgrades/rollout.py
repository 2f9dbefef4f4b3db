"""Whose turn it is to upgrade: control planes one at a time, and then workers in batches.

Control planes need no leader for this. Each waits until all have published the same target, and
until those with lower numbers have published that they are done. Late data can only delay a unit.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence

from cluster_kicker.juju.claims import unit_number
from cluster_kicker.juju.databags import Progress
from cluster_kicker.machine.releases import numbers

# A tenth of the workers upgrade together. Batches are few because each one wakes every worker.
_BATCHES = 10


def control_plane_wait_reason(
    unit: str, own: Progress, peers: Mapping[str, Progress], unready: Collection[str]
) -> str:
    """Return why this control plane must wait to upgrade, or an empty string if it need not."""
    if failed := next((peer for peer, theirs in peers.items() if theirs.error), None):
        return f'is stopped by {failed}'
    for peer, theirs in sorted(peers.items(), key=lambda item: _sort_key(*item)):
        wanted = theirs.target or theirs.release
        if own.target and not (wanted and wanted.is_same_as(own.target)):
            return f'waits for {peer} to have the same target'
        if theirs.under_way and _sort_key(peer, theirs) < _sort_key(unit, own):
            return f'waits for {peer}'
    return f'waits for {min(unready)} to be Ready' if unready else ''


def next_workers(
    current: Sequence[str], workers: Mapping[str, Progress], ready: Collection[str], *, begin: bool
) -> list[str]:
    """Return the nodes whose turn it is. `begin` allows a new batch after the current one."""
    unfinished = {node for node, theirs in workers.items() if theirs.settling or theirs.error}
    if unfinished or any(node in workers and workers[node].target for node in current):
        return sorted({*current, *unfinished})
    # Nodes that are not Ready go last, since they would stall their batch.
    waiting = sorted(
        (node for node in workers if workers[node].target), key=lambda n: n not in ready
    )
    return sorted(waiting[: max(1, len(workers) // _BATCHES)]) if begin else []


def obstacle(units: Mapping[str, Progress], *, unready: Collection[str]) -> str | None:
    """Return what an operator must do for all units to have one version, if anything.

    Return None while the rollout goes on by itself.
    """
    under_way = [unit for unit, theirs in units.items() if theirs.under_way]
    if failed := [unit for unit in under_way if units[unit].error]:
        return f'repair or remove {failed[0]}'
    if down := [unit for unit in under_way if unit in unready]:
        return f'wait for {down[0]} to be Ready'
    if under_way:
        return None
    versions = {unit: theirs.release.version for unit, theirs in units.items() if theirs.release}
    if len(set(map(numbers, versions.values()))) <= 1:
        return ''
    oldest = min(versions, key=lambda unit: numbers(versions[unit]))
    return f'upgrade or remove {oldest}, which has {versions[oldest]}'


def _sort_key(unit: str, progress: Progress) -> tuple[bool, int]:
    """A unit that is unhealthy after an upgrade goes first, so that another upgrade can fix it."""
    return not progress.settling, unit_number(unit)
