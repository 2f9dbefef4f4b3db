"""Decides whether a systemd unit runs, has failed or keeps restarting, for every kind of watch.

The first rule that fits gives the unit's condition:

1. `restarting`: systemd keeps restarting it (see `restarts`), even if it runs at this moment.
2. `running`: it is active. A reload is no change.
3. `not-found` or `masked`: it has no unit file.
4. `starting` or `stopping`: it is doing so.
5. `failed`: systemd says so, or did and is trying again, so that a retry is no change.
6. `stopped`: anything else, which includes waiting for a job or for an automatic restart.

Rules 3 and 4 apply only for a watch that asks for them. There is no I/O here, and no clock.
"""

from __future__ import annotations

from typing import Literal, Protocol

Step = Literal['starting', 'stopping']
Condition = Literal['restarting', 'running', 'not-found', 'masked', Step, 'failed', 'stopped']

# Values of systemd's ActiveState. From version 257 a unit is refreshing while it gains a mount.
ACTIVE = ('active', 'reloading', 'refreshing')
AT_REST = ('inactive', 'failed')
# Values of its LoadState.
ABSENT = ('not-found', 'masked')

# A server may answer from early in its start until the end of its stop, so both ends of those are
# worth a change. But a step that takes less than this many seconds is a single change.
SLOW_STEP = 0.1

# What a reason says of one unit, and of several.
_PHRASES: dict[Condition, tuple[str, str]] = {
    'restarting': ('keeps restarting', 'keep restarting'),
    'running': ('is running', 'are running'),
    'not-found': ('is not installed', 'are not installed'),
    'masked': ('is masked', 'are masked'),
    'starting': ('is starting', 'are starting'),
    'stopping': ('is stopping', 'are stopping'),
    'failed': ('has failed', 'have failed'),
    'stopped': ('is not running', 'are not running'),
}


class UnitFacts(Protocol):
    """What the rules need to know of a `Unit`."""

    active_state: str
    sub_state: str
    load_state: str

    @property
    def keeps_restarting(self) -> bool: ...


def judge(
    unit: UnitFacts,
    before: str | None,
    *,
    show_absence: bool = False,
    show_step: bool = False,
) -> Condition:
    """Return the unit's condition.

    Args:
        unit: The unit.
        before: What the watch last made of it, for rule 5.
        show_absence: Apply rule 3.
        show_step: Apply rule 4. Ask for this once the step has taken `SLOW_STEP`.
    """
    if unit.keeps_restarting:
        return 'restarting'
    if unit.active_state in ACTIVE:
        return 'running'
    if show_absence and unit.load_state in ABSENT:
        return unit.load_state
    if show_step and (under_way := step(unit)):
        return under_way
    tries_again = is_failure(before) and unit.active_state not in AT_REST
    return 'failed' if unit.active_state == 'failed' or tries_again else 'stopped'


def while_stopping(unit: UnitFacts, condition: Condition) -> Condition:
    """For a reason alone, so that the end of a slow stop is a change, but no second transition."""
    return 'stopping' if condition == 'stopped' and step(unit) == 'stopping' else condition


def is_failure(condition: str | None) -> bool:
    """Say whether a reading's data calls this `failed`. Only its reason tells the two apart."""
    return condition in ('failed', 'restarting')


def is_down(unit: UnitFacts) -> bool:
    """Say whether it neither runs nor is on its way up. A unit that keeps restarting never is."""
    condition = judge(unit, None)
    is_coming_up = condition == 'stopped' and unit.active_state == 'activating'
    return condition != 'running' and not is_coming_up


def has_process(unit: UnitFacts) -> bool:
    return unit.active_state in ACTIVE and unit.sub_state != 'exited'


def step(unit: UnitFacts) -> Step | None:
    """Return what it is doing. To wait for a job or for an automatic restart is not to start."""
    if unit.active_state == 'deactivating':
        return 'stopping'
    return 'starting' if unit.sub_state.startswith('start') else None


def phrase(condition: Condition, count: int = 1) -> str:
    """Return the words that follow the names of this many units in a reason."""
    return _PHRASES[condition][count > 1]
