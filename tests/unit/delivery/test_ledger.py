import random

import pytest

from kicker import Reading
from kicker._delivery.ledger import SETTLE, Ledger
from kicker._names import MAX_PER_UNIT, LimitError


class Clock:
    now = 0.0

    def __call__(self):
        return self.now


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def ledger(clock):
    return Ledger(clock, random.Random(0))


def deliver(ledger):
    ledger.advance()
    snapshot = ledger.snapshot()
    counts = {key: notice['times'] for key, notice in snapshot['notices'].items()}
    ledger.acknowledge(snapshot['generation'], counts)
    return snapshot


def test_a_new_daemon_waits_for_first_readings_but_not_for_ever(ledger):
    ledger.define('quick')
    ledger.define('slow')
    ledger.record('quick', Reading('ready'))
    assert ledger.wanted_at() == SETTLE
    ledger.record('slow', Reading('ready'))
    assert ledger.wanted_at() == 0


def test_a_subordinates_first_kick_waits_to_hear_of_its_principal(ledger):
    ledger.has_principal = True
    assert ledger.wanted_at() == SETTLE
    ledger.record_principal('delivery', Reading('ready'))
    assert ledger.wanted_at() == 0
    assert deliver(ledger)['principal']['delivery']['state'] == 'ready'
    assert not ledger.record_principal('delivery', Reading('ready'))


def test_a_new_definition_drops_the_reading_and_the_same_one_again_is_a_change(ledger):
    ledger.define('db')
    ledger.record('db', Reading('ready'))
    deliver(ledger)
    ledger.define('db')
    assert ledger.snapshot()['readings'] == {}
    assert ledger.record('db', Reading('ready'))


def test_missed_ticks_merge_and_the_phase_holds(ledger, clock):
    ledger.schedule('backup', after=10, every=10)
    clock.now = 57
    assert deliver(ledger)['fired'] == ['backup']
    assert deliver(ledger)['fired'] == []
    assert ledger.next_due() == 60


def test_the_same_period_keeps_its_phase_and_another_does_not(ledger, clock):
    ledger.schedule('backup', after=10, every=10)
    clock.now = 7
    ledger.schedule('backup', after=10, every=10)
    assert ledger.next_due() == 10
    ledger.schedule('backup', after=20, every=20)
    assert ledger.next_due() == 27


def test_replacing_a_timer_drops_its_undelivered_tick(ledger):
    ledger.schedule('retry', after=0)
    ledger.advance()
    ledger.schedule('retry', after=5)
    assert deliver(ledger)['fired'] == []


def test_no_tick_follows_a_cancel_by_the_kick_that_handles_one(ledger, clock):
    ledger.schedule('poll', after=0, every=1)
    ledger.advance()
    generation = ledger.generation
    clock.now = 1.5
    ledger.advance()
    ledger.cancel('poll', handling=True)
    ledger.acknowledge(generation, {})
    assert ledger.snapshot()['fired'] == []


def test_notices_merge_with_a_count_and_the_latest_data(ledger):
    ledger.notify('vip', {'state': 'BACKUP'})
    ledger.notify('vip', {'state': 'MASTER'})
    generation = ledger.generation
    assert ledger.snapshot()['notices'] == {'vip': {'times': 2, 'data': {'state': 'MASTER'}}}
    ledger.notify('vip', {'state': 'FAULT'})
    ledger.acknowledge(generation, {'vip': 2})
    assert deliver(ledger)['notices'] == {'vip': {'times': 1, 'data': {'state': 'FAULT'}}}
    assert ledger.notices == {}


def test_an_acknowledgement_from_the_future_clears_nothing(ledger):
    ledger.acknowledge(ledger.generation + 1, {})
    assert ledger.snapshot()['leader_work'] == ['*']


def test_a_retry_repeats_leader_work_that_the_failed_kick_may_have_asked_for(ledger):
    deliver(ledger)
    assert ledger.snapshot()['leader_work'] == []
    assert ledger.snapshot(retrying=True)['leader_work'] == ['*']


def test_a_start_or_a_request_for_everything_is_flagged_until_it_is_delivered(ledger):
    assert [deliver(ledger)['in_doubt'] for _ in range(2)] == [True, False]
    before = ledger.generation
    ledger.mark_all_changed()
    ledger.acknowledge(before, {})
    assert [deliver(ledger)['in_doubt'] for _ in range(2)] == [True, False]


def test_limits_refuse_new_names_only(ledger):
    for number in range(MAX_PER_UNIT):
        ledger.schedule(f't{number}', after=1)
        ledger.notify(f'n{number}', {})
    ledger.schedule('t0', after=2)
    ledger.notify('n0', {})
    with pytest.raises(LimitError, match='the unit has 256 timers'):
        ledger.schedule('more', after=1)
    with pytest.raises(LimitError, match='256 others are undelivered'):
        ledger.notify('more', {})
