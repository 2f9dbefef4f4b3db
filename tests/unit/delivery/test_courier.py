"""The courier's timing, on the simulation's clock."""

import itertools

import pytest

from kicker._delivery import gaps
from kicker._delivery.courier import FIRST_LOCK_TIMEOUT, POLL_PERIOD, RUN_GRACE

from .simulation import Unit


@pytest.fixture
def unit():
    unit = Unit()
    unit.faults_stop()
    unit.sent.clear()
    return unit


def fail_each_kick(unit, times):
    def agent():
        if unit.queue:
            unit.kick_begins()
            unit.kick_ends('raises', cancels=False)
            times.append(unit.now)

    return agent


def test_the_first_change_is_kicked_with_no_delay(unit):
    unit.source_changes('db', 'not-ready')
    assert len(unit.sent) == 1


def test_nothing_is_kicked_while_nothing_changes(unit):
    unit.source_changes('db', 'ready')
    unit.pass_time(86400)
    assert unit.sent == []


def test_changes_during_a_kick_merge_into_exactly_one_more(unit):
    unit.source_changes('db', 'not-ready')
    unit.kick_begins()
    for _ in range(50):
        unit.source_flaps('port', hook_in_between=False)
    unit.pass_time(60, unit.work_well)
    assert len(unit.sent) == 2


def test_a_thousand_flaps_in_ten_seconds_earn_at_most_15_kicks(unit):
    for flap in range(1000):
        unit.source_changes('db', 'ready' if flap % 2 == 0 else 'not-ready')
        unit.pass_time(0.01, unit.work_well)
    unit.pass_time(gaps.MAX_GAP, unit.work_well)
    assert len(unit.sent) <= 15
    assert unit.status['db'].state == 'not-ready'


def test_slow_flapping_widens_the_gap_too_and_quiet_narrows_it(unit):
    for flap in range(200):
        unit.source_changes('db', 'ready' if flap % 2 else 'not-ready')
        unit.pass_time(0.5, unit.work_well)
    assert len(unit.sent) < 70
    unit.pass_time(60, unit.work_well)
    unit.sent.clear()
    for state in ('not-ready', 'ready', 'not-ready'):
        unit.source_changes('db', state)
        unit.pass_time(gaps.MIN_GAP * 1.01, unit.work_well)
    assert len(unit.sent) == 3


def test_jitter_delays_only_its_own_watch(unit):
    unit.source_changes('peers', 'not-ready')
    assert unit.sent == []
    unit.source_changes('db', 'not-ready')
    unit.pass_time(10, unit.work_well)
    assert len(unit.sent) == 1
    assert unit.status['peers'].state == 'not-ready'


def test_backoff_grows_to_its_cap(unit):
    times = []
    unit.source_changes('db', 'not-ready')
    unit.pass_time(600, fail_each_kick(unit, times))
    waits = [later - earlier for earlier, later in itertools.pairwise(times)]
    assert waits[0] <= gaps.FIRST_BACKOFF
    assert waits[:6] == sorted(waits[:6])
    assert all(0.75 * gaps.MAX_BACKOFF <= wait <= gaps.MAX_BACKOFF for wait in waits[6:])
    assert len(set(waits[6:])) > 1
    assert unit.courier.status()[:2] == ('handler-failing', 'raises')


@pytest.mark.parametrize(
    'cause',
    [
        lambda unit: unit.source_changes('port', 'not-ready'),
        lambda unit: unit.hook_runs(answered=True),
        lambda unit: (unit.agent_stops_or_returns(), unit.agent_stops_or_returns()),
    ],
    ids=['a change', 'a real hook', 'a new agent'],
)
def test_backoff_ends_early_on(unit, cause):
    times = []
    unit.source_changes('db', 'not-ready')
    while len(times) < 8:
        unit.pass_time(1, fail_each_kick(unit, times))
    cause(unit)
    unit.pass_time(POLL_PERIOD, unit.work_well)
    assert unit.courier.status().state == 'up-to-date'


def test_a_long_wait_for_the_lock_ends_in_one_run_of_the_handler(unit):
    unit.source_changes('db', 'not-ready')
    began = unit.now
    unit.pass_time(15 * 60)
    assert unit.courier.status() == ('waiting-for-lock', 'waiting for the machine lock', began)
    unit.pass_time(1, unit.work_well)
    assert 1 < len(unit.sent) <= 5
    assert sum(command.begun for command in unit.sent) == 1


def test_a_kick_has_no_deadline_during_deferred_events_and_a_new_one_after(unit):
    unit.source_changes('db', 'not-ready')
    unit.kick_begins()
    kick, deadline = unit.running, unit.courier.handler_timeout + RUN_GRACE
    kick.in_deferred = True
    unit.pass_time(3 * 3600)
    kick.in_deferred = False
    unit.pass_time(deadline - 1)
    assert (unit.sent, unit.courier.status().state) == ([kick], 'running')
    unit.pass_time(2)
    assert kick.abandoned


def test_a_dropped_kick_is_replaced_when_the_next_hook_ends(unit):
    unit.source_changes('db', 'not-ready')
    unit.refresh_drops_what_waits()
    unit.pass_time(FIRST_LOCK_TIMEOUT / 10)
    unit.hook_runs(answered=True)
    assert len(unit.queue) == 1


def test_a_failure_clears_when_a_hook_cancels_the_timer_that_caused_it(unit):
    unit.hook_schedules(after=0.0)
    unit.pass_time(30, fail_each_kick(unit, []))
    assert unit.courier.health().reason == 'kicks are failing: raises'
    unit.sent.clear()
    unit.hook_cancels('retry')
    assert unit.courier.health().ready
    unit.pass_time(60, unit.work_well)
    assert unit.health.ready
    assert [command.snapshot['fired'] for command in unit.sent] == [[]]


def test_changes_wait_out_a_pause(unit):
    unit.ledger.pause(3600)
    unit.source_changes('db', 'not-ready')
    unit.pass_time(3599, unit.work_well)
    assert unit.sent == []
    unit.pass_time(2, unit.work_well)
    assert unit.status['db'].state == 'not-ready'
