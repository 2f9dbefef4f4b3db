"""Turns a seed into bursts of faults and workload changes."""

from __future__ import annotations

import random
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

from . import faults
from .unit import Unit

# Each takes the kind of unit that its repertoire is for.
Fault = Callable[[Any], AbstractContextManager[None]]
Change = Callable[[Any], object]


class Repertoire(NamedTuple):
    """What bursts are made of. Any edit of one changes what each seed does with it."""

    changes: tuple[Change, ...]
    outer: tuple[Fault, ...]
    """These wait for Juju as they begin or end, so a burst has at most one, around the rest."""
    inner: tuple[Fault, ...]
    clashes: tuple[set[Fault], ...]


def write_file(unit: Unit) -> None:
    unit.change()


def delete_file(unit: Unit) -> None:
    unit.sh('rm -f "$1/data/value"', unit.home)


def toggle_service(unit: Unit) -> None:
    unit.sh(
        'if systemctl is-active $1; then systemctl stop $1; else systemctl start $1; fi',
        unit.workload,
    )


_CHANGES = (write_file, write_file, delete_file, toggle_service, toggle_service)

_OUTER: tuple[Fault, ...] = (
    faults.clock_jumped,
    faults.disk_full,
    faults.handler_hanging,
    faults.hook_error,
    faults.hook_in_flight,
    faults.kick_in_flight,
    faults.lock_held_by_neighbour,
    faults.rebooted_with_late_agent,
    faults.refreshed,
    faults.rolled_back,
)
_NEED_DISK_SPACE: tuple[Fault, ...] = (
    faults.code_deleted,
    faults.code_partly_deleted,
    faults.install_half_done,
    faults.unit_file_deleted,
)
_INNER: tuple[Fault, ...] = (
    *_NEED_DISK_SPACE,
    faults.agent_stopped,
    faults.controller_away,
    faults.daemon_cannot_start,
    faults.daemon_frozen,
    faults.daemon_frozen_for_good,
    faults.daemon_killed,
    faults.flapping,
    faults.folder_swapped,
    faults.handler_leaving_child,
    faults.handler_raising,
    faults.hook_comes,
    faults.no_client,
    faults.service_disabled,
    faults.service_stopped,
    faults.state_cut_short,
    faults.state_from_newer_format,
    faults.systemd_reexecuted,
)
_CLASHES: tuple[set[Fault], ...] = (
    {faults.daemon_frozen, faults.daemon_frozen_for_good},  # One would thaw the other.
    # A hook cannot reinstall the service on a full disk, so the repair would need another hook.
    *({faults.disk_full, fault} for fault in _NEED_DISK_SPACE),
)
LIBRARY = Repertoire(_CHANGES, _OUTER, _INNER, _CLASHES)

# Most are shorter than a kick or a daemon's start, so that the next step lands inside one.
_PAUSES = (0.0, 0.0, 0.05, 0.1, 0.2, 0.4, 0.8, 3.0)


class Step(NamedTuple):
    fault: Fault | None
    """It lasts to the end of the burst, when the faults end in reverse order."""
    change: Change | None
    pause: float

    def __str__(self) -> str:
        names = [action.__name__ for action in (self.fault, self.change) if action]
        return ', '.join([*names, f'{self.pause:g} s'])


Burst = list[Step]


def bursts(seed: int, count: int, repertoire: Repertoire = LIBRARY) -> list[Burst]:
    """Return bursts that hold `count` faults in all."""
    rng, planned = random.Random(seed), []
    while count > 0:
        chosen = _choose_faults(rng, min(count, rng.randint(1, 4)), repertoire)
        count -= len(chosen)
        changes = [rng.choice(repertoire.changes) if rng.random() < 0.6 else None for _ in chosen]
        steps = [*zip(chosen, changes, strict=True)]
        if rng.random() < 0.3 and chosen[0] not in repertoire.outer:
            # So that the first fault hits a kick.
            steps.insert(0, (None, rng.choice(repertoire.changes)))
        if not any(change for _, change in steps):
            steps.append((None, rng.choice(repertoire.changes)))
        planned.append([Step(fault, change, rng.choice(_PAUSES)) for fault, change in steps])
    return planned


def _choose_faults(rng: random.Random, count: int, repertoire: Repertoire) -> list[Fault]:
    while True:
        chosen = [rng.choice(repertoire.outer)] if rng.random() < 0.45 else []
        chosen += rng.sample(repertoire.inner, count - len(chosen))
        kinds = set(chosen)
        if len(kinds) == count and not any(clash <= kinds for clash in repertoire.clashes):
            return chosen
