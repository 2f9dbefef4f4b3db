"""Faults of a principal and of its services. Each lasts for as long as its `with` block."""

from __future__ import annotations

import contextlib

from tests.chaos import faults
from tests.chaos.faults import FaultGenerator, fault
from tests.chaos.plan import Repertoire
from tests.chaos.waiting import DEADLINE, wait_for

from .evidence import LOCK_SPAN, MAX_LOCK_SHARE
from .services import HOME, STORE, WEB
from .units import Pair

_SLOW = 2
# Slow enough that the wait for a flapping source, of 10 s, does not keep it within its share.
_VERY_SLOW = 5

_FLAPPER = """
while [ -e $1/flapping-$2 ]; do
  $1/on-purpose systemctl stop $2; sleep 0.3
  $1/on-purpose systemctl start $2; sleep 0.3
done
"""


def _toggle(pair: Pair, service: str) -> None:
    pair.services.ask('start' if service in pair.services.down() else 'stop', service)


def toggle_web(pair: Pair) -> None:
    _toggle(pair, WEB)


def toggle_snap(pair: Pair) -> None:
    _toggle(pair, STORE)


def restart_web(pair: Pair) -> None:
    pair.services.ask('restart', WEB)


def crash_web(pair: Pair) -> None:
    """It may be down already."""
    pair.sh.succeeds('systemctl kill --kill-who=main --signal=KILL $1', WEB)


@fault
def _marker(pair: Pair, name: str) -> FaultGenerator:
    pair.sh('touch $1/$2', HOME, name)
    try:
        yield
    finally:
        pair.sh('rm $1/$2', HOME, name)


@fault
def _in_background(pair: Pair, marker: str, *argv: str) -> FaultGenerator:
    """Run a command that goes on for as long as the marker is there."""
    job = f'chaos-{marker.removesuffix(".service")}'
    with _marker(pair, marker):
        pair.sh('systemd-run --quiet --unit "$@"', job, *argv)
        yield
    wait_for(f'{job} to end', lambda: not pair.sh.succeeds('systemctl is-active $1', job))
    pair.sh('! systemctl is-failed $1 || { journalctl --unit $1; false; }', job)


def _flapping(pair: Pair, service: str) -> contextlib.AbstractContextManager[None]:
    script = _FLAPPER.replace('$1', HOME).replace('$2', service)  # systemd would expand them.
    return _in_background(pair, f'flapping-{service}', 'sh', '-ec', script)


def web_flapping(pair: Pair) -> contextlib.AbstractContextManager[None]:
    return _flapping(pair, WEB)


def snap_flapping(pair: Pair) -> contextlib.AbstractContextManager[None]:
    return _flapping(pair, STORE)


@fault
def snap_crash_looping(pair: Pair) -> FaultGenerator:
    def crashes() -> int:
        return sum(line.startswith(f'{STORE} exit-code') for line in pair.services.log())

    before = crashes()
    with _marker(pair, 'crash-loop'):
        pair.services.ask('restart', STORE)
        wait_for('a crash loop', lambda: crashes() >= before + 4)
        yield


@fault
def upgraded_by_dpkg(pair: Pair) -> FaultGenerator:
    """The package stops its service, is unpacked throughout the block, and starts it again."""
    with _in_background(pair, 'slow-upgrade', 'dpkg', '--install', f'{HOME}/web.deb'):
        wait_for('dpkg to stop web', lambda: pair.sh.succeeds('test -e $1/unpacking', HOME))
        yield


def hook_slow(pair: Pair) -> contextlib.AbstractContextManager[None]:
    return pair.temporary_file('slow', str(_SLOW))


def hook_raising(pair: Pair) -> contextlib.AbstractContextManager[None]:
    return pair.temporary_file('raises', '')


@fault
def slow_hook_in_demand(pair: Pair) -> FaultGenerator:
    """Flap beside a very slow hook, until its kicks have had more than their share of a minute."""
    before = len(pair.hooks('kick'))

    def has_had_its_share() -> bool:
        held = sum(kick.length for kick in pair.hooks('kick')[before:-1])
        return held > LOCK_SPAN * MAX_LOCK_SHARE

    with pair.temporary_file('slow', str(_VERY_SLOW)), web_flapping(pair):
        wait_for('slow kicks', has_had_its_share, deadline=2 * DEADLINE)
    yield


@fault
def kick_in_flight(pair: Pair) -> FaultGenerator:
    """Begin the burst inside a slow kick. A healer's has already set its "restarting" status."""
    marker, record = ('lingers', 'lingering') if pair.heals else ('slow', 'began')
    pair.services.ask('start', WEB)
    pair.settle()
    before = len(pair.hooks('kick'))
    with pair.temporary_file(marker, str(_VERY_SLOW)):
        pair.services.ask('stop', WEB)
        wait_for(
            'a slow kick',
            lambda: any(record in kick.records for kick in pair.hooks('kick')[before:]),
        )
        yield


@fault
def hook_in_flight(pair: Pair) -> FaultGenerator:
    """A real hook holds the machine lock. At the end it reports, and a healer's heals.

    A stop during a real hook earns no kick, so this must outlast the burst's changes.
    """
    before = len(pair.hooks('config-changed'))

    def has_recorded(record: str) -> bool:
        return any(record in hook.records for hook in pair.hooks('config-changed')[before:])

    with pair.temporary_file('closed-gate', ''):
        pair.ask_for_hook()
        wait_for('the hook to reach its gate', lambda: has_recorded('waiting'))
        yield
    wait_for('the hook to end', lambda: has_recorded('ended'))


@fault
def stopped_by_real_hook(pair: Pair) -> FaultGenerator:
    with pair.temporary_file('stops', WEB), hook_in_flight(pair):
        yield


@fault
def rebooted_with_late_agent(pair: Pair) -> FaultGenerator:
    with contextlib.ExitStack() as late_agent:
        with pair.services.booting():
            late_agent.enter_context(faults.rebooted_with_late_agent(pair))
        yield


REPERTOIRE = Repertoire(
    changes=(toggle_web, toggle_web, toggle_snap, toggle_snap, restart_web, crash_web),
    outer=(
        faults.clock_jumped,
        faults.disk_full,
        hook_in_flight,
        kick_in_flight,
        rebooted_with_late_agent,
        slow_hook_in_demand,
        stopped_by_real_hook,
    ),
    inner=(
        faults.agent_stopped,
        faults.controller_away,
        faults.daemon_cannot_start,
        faults.daemon_frozen,
        faults.daemon_frozen_for_good,
        faults.daemon_killed,
        faults.no_client,
        faults.state_cut_short,
        faults.systemd_reexecuted,
        # These are what this part is for, so they come twice as often.
        *2 * (hook_raising, hook_slow, upgraded_by_dpkg),
        snap_crash_looping,
        snap_flapping,
        web_flapping,
    ),
    clashes=(
        {faults.daemon_frozen, faults.daemon_frozen_for_good},
        {snap_crash_looping, snap_flapping},  # No run would last until its crash.
        # It would cut off a `systemctl` that waits for its job.
        {faults.systemd_reexecuted, snap_flapping},
        {faults.systemd_reexecuted, web_flapping},
    ),
)
