"""`handler_timeout` and the charm's deferred events."""

import math
import time

import pytest

from kicker._delivery import courier, gaps
from kicker._delivery.pacer import Pacer

from .rig import until

LIMIT = 4  # Enough for ops to start on a busy host.
ENDED = f'the handler was ended at its limit of {LIMIT} s'


@pytest.fixture
def unit(ops_unit):
    """It has a deferred config-changed, which blocks while the gate is closed."""
    ops_unit.write('limit', str(LIMIT))
    ops_unit.on('config_changed', 'event.defer()')
    ops_unit.hook()
    ops_unit.on('config_changed', 'note("restore", "begun"); gate(); note("restore", "done")')
    return ops_unit


def begin_restore(unit):
    unit.write('closed', '')
    unit.change()
    until(lambda: unit.rig.lines('restore'))


def test_a_deferred_event_outlasts_the_limit_and_the_couriers_deadline(rig, unit, monkeypatch):
    monkeypatch.setattr(courier, 'RUN_GRACE', 1.0)
    begin_restore(unit)
    time.sleep(LIMIT + 2)  # Nothing may happen for longer than both.
    assert rig.report()['verdict']['state'] == 'running'
    assert rig.ask({'do': 'snapshot'})['health']['state'] == 'ready'
    (rig.root / 'closed').unlink()
    unit.settle()
    assert rig.lines('restore') == ['begun', 'done']


def test_the_limit_applies_again_after_deferred_events(rig, unit):
    unit.on('changed', 'time.sleep(600)')
    unit.change()
    assert rig.await_status('handler-failing')['reason'] == ENDED
    assert rig.lines('restore')[:2] == ['begun', 'done']
    rig.send(do='pause', **{'for': None})


def test_a_charm_that_hangs_in_its_init_is_ended(rig, unit):
    unit.on('init', 'time.sleep(600)')
    unit.change()
    assert rig.await_status('handler-failing')['reason'] == ENDED
    rig.send(do='pause', **{'for': None})


def test_a_long_deferred_event_is_not_begun_again_when_the_kicks_own_fail(rig, unit, mocker):
    paced = mocker.spy(Pacer, 'note_outcome')
    unit.write('any-deferred-is-long', '')
    unit.on('changed', 'raise KeyError')
    unit.change()
    until(lambda: rig.report()['failures'] >= 3)
    assert rig.lines('restore') == ['begun', 'done']
    assert 'KeyError' in rig.await_status('handler-failing')['reason']
    first, second = (call.args[2] for call in paced.call_args_list[:2])
    assert first == 0 < second < math.inf  # The pacer does not make up for the first.


def test_the_kicks_own_events_follow_a_long_deferred_one_with_no_backoff(rig, unit, monkeypatch):
    monkeypatch.setattr(gaps, 'backoff', lambda *_: 3600)
    unit.write('any-deferred-is-long', '')
    kicks, handled = unit.kicks(), unit.handled('changed')
    unit.change()
    unit.settle()
    assert (unit.kicks(), unit.handled('changed')) == (kicks + 2, handled + 1)


def test_a_long_event_that_is_deferred_again_does_not_keep_the_kicks_own_out(unit):
    unit.write('any-deferred-is-long', '')
    unit.on('config_changed', 'event.defer()')
    kicks, handled = unit.kicks(), unit.handled('changed')
    unit.change()
    unit.settle()
    assert (unit.kicks(), unit.handled('changed')) == (kicks + 1, handled + 1)


def test_a_deferred_event_outlives_the_daemon(rig, unit):
    begin_restore(unit)
    rig.stop()
    rig.start(handler_timeout=LIMIT)
    rig.await_status('waiting-for-lock')
    (rig.root / 'closed').unlink()
    unit.settle()
    assert rig.lines('restore') == ['begun', 'done']
    assert list(rig.paths.run_folder.glob('ticket-*')) == []


def test_nor_is_one_begun_again_that_leaves_a_follow_up_deferred(rig, unit):
    unit.write('any-deferred-is-long', '')
    unit.on('config_changed', 'note("restore", "done"); self.on.update_status.emit()')
    unit.on('update_status', 'event.defer()')
    unit.on('changed', 'raise KeyError')
    unit.change()
    until(lambda: rig.report()['failures'] >= 2)
    assert rig.lines('restore') == ['done']
