"""Tests that mostly wait. One holds a machine's lock while the rest run on another machine."""

import contextlib
import itertools
import time

import pytest

from tests.chaos import faults
from tests.chaos.unit import wait_for

pytestmark = pytest.mark.slow

WATCHDOG = 15  # The unit file's WatchdogSec.


@contextlib.contextmanager
def kick_waiting_for_lock(unit):
    """Yield once a kick waits behind another unit's hook. Closing the stack ends that hook."""
    holder = unit.neighbour(f'{unit.app}-holder')
    for each in unit, holder:
        each.deploy()
    for each in unit, holder:
        each.settle()
    unit.forget()
    with contextlib.ExitStack() as lock:
        lock.enter_context(faults.lock_held_by_neighbour(unit))
        unit.change()
        yield unit, lock, unit.queued_client(), unit.commands_run()


def assert_one_fresh_kick_follows(unit, lock):
    assert unit.summary().startswith('waiting for the machine lock')
    unit.sh('systemctl stop $1', unit.workload)
    unit.await_summary('(not service)')
    assert unit.kicks() == []

    lock.close()
    unit.settle()

    assert [kick.status for kick in unit.kicks()] == [unit.expected_status()]


@pytest.fixture(scope='module')
def waiting(new_unit):
    with kick_waiting_for_lock(new_unit('waiter')) as setup:
        yield setup


@pytest.mark.usefixtures('waiting')  # Start that wait now. A later test checks it.
def test_the_watchdog_restarts_a_daemon_that_is_frozen_for_good(unit):
    hook = unit.hook(faults.freezing_code(unit))
    unit.change()
    unit.settle()

    assert hook.status.startswith('file=unknown')
    assert 'Watchdog timeout' in unit.journal()
    assert unit.kicks()[-1].status == unit.expected_status()


def test_there_are_no_kicks_and_no_logs_while_nothing_changes(unit):
    failing = "dict(port=kicker.TCP('127.0.0.1:9', period=0.1))"
    with unit.temporary_file('watches', failing):
        unit.hook()
        wait_for('the failing probe', lambda: 'port=not-ready' in unit.status())
        unit.settle()
        before = unit.commands_run(), unit.daemons(), unit.journal()

        time.sleep(WATCHDOG + 1)  # Nothing may happen for a whole watchdog period.

        assert (unit.commands_run(), unit.daemons(), unit.journal()) == before
    unit.hook()


def test_a_kick_is_delivered_after_the_machine_lock_is_held_past_its_timeout(waiting):
    unit, lock, first_client, commands = waiting
    wait_for('the kick to be replaced', lambda: unit.queued_client() != first_client)

    assert_one_fresh_kick_follows(unit, lock)
    wait_for('Juju to have run both', lambda: unit.commands_run() >= commands + 2)


@pytest.mark.soak
def test_a_kick_is_delivered_after_the_machine_lock_is_held_for_15_minutes(new_unit, unit):
    with (
        faults.handler_raising(unit),
        kick_waiting_for_lock(new_unit('long-waiter')) as (waiter, lock, _, commands),
    ):
        unit.change()
        time.sleep(15 * 60)

        assert_one_fresh_kick_follows(waiter, lock)
        assert waiter.commands_run() - commands <= 5

    # Meanwhile `unit` kept failing, for long enough that its backoff reached the cap.
    gaps = [b.began - a.began for a, b in itertools.pairwise(unit.kicks())]
    assert len(gaps) >= 18
    assert all(45 <= gap <= 75 for gap in gaps[6:])
