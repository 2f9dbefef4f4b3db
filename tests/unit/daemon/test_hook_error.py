"""Kicks of a library charm while its unit is in hook error."""

import pytest

from kicker._delivery import gaps
from kicker._protocol.kick_output import HOOK_ERROR

from .ops_unit import FAILED, IDLE, REPORT
from .rig import until

AFTER_A_FORCED_REFRESH = {**FAILED, 'operation-step': 'done', 'hook-step': 'pending'}
DURING_AN_ACTION = {**FAILED, 'operation-kind': 'run-action'}


def await_hold(unit, state=FAILED):
    unit.agent_says(state)
    unit.change()
    assert unit.rig.await_status('held')['reason'] == HOOK_ERROR


@pytest.mark.parametrize('state', [FAILED, AFTER_A_FORCED_REFRESH, DURING_AN_ACTION])
def test_kicks_wait_without_taking_the_lock_and_come_with_no_further_hook(rig, ops_unit, state):
    handled, commands = len(rig.lines('handled')), len(rig.lines('commands'))
    await_hold(ops_unit, state)
    asked = len(rig.lines('asked'))
    rig.switch.touch()
    until(lambda: len(rig.lines('asked')) >= asked + 2)

    assert (len(rig.lines('handled')), len(rig.lines('commands'))) == (handled, commands + 1)
    assert rig.ask({'do': 'snapshot'})['health']['reason'] == f'kicks are held back: {HOOK_ERROR}'
    ops_unit.agent_says(IDLE)
    ops_unit.settle()
    assert len(rig.lines('handled')) > handled
    assert rig.ask({'do': 'snapshot'})['health']['state'] == 'ready'


def test_a_hook_that_ends_lets_the_kick_go_though_the_next_hook_hides_that(rig, ops_unit):
    await_hold(ops_unit)
    # From outside, a hook that runs looks like one that has failed.
    rig.program('usr/bin/juju-introspect', f'[[ $JUJU_CONTEXT_ID ]] && exit\n{REPORT}')
    ops_unit.hook()
    ops_unit.settle()


def test_no_handler_runs_before_a_slow_agent_has_answered(rig, ops_unit):
    handled = rig.lines('handled')
    (rig.root / 'imported').unlink()
    for name in 'timeout', 'gnutimeout':  # However long ops takes to start.
        rig.program(f'usr/bin/{name}', 'exec "${@:2}"')
    waits = 'until [[ -e $ROOT/imported ]]; do sleep 0.01; done; sleep 0.5'
    rig.program('usr/bin/juju-introspect', f'{waits}\n{REPORT}')
    await_hold(ops_unit)
    assert rig.lines('handled') == handled


def test_a_charm_that_crashes_as_its_hook_did_is_held_and_not_failing(rig, ops_unit):
    rig.dispatch('exit 1')
    rig.program('usr/bin/juju-introspect', f'sleep 0.2\n{REPORT}')
    await_hold(ops_unit)
    assert [e['trouble'] for e in rig.report()['history'] if e['event'] == 'failure'] == ['held']


def test_earlier_failures_do_not_delay_the_kick_that_follows(rig, ops_unit, monkeypatch):
    monkeypatch.setattr(gaps, 'backoff', lambda failures, _: 0 if failures < 2 else 3600)
    ops_unit.on('changed', 'raise KeyError')
    ops_unit.change()
    until(lambda: rig.report()['failures'] == 2)
    await_hold(ops_unit)
    ops_unit.on('changed', '')
    ops_unit.agent_says(IDLE)
    ops_unit.settle()


@pytest.mark.parametrize('state', [{**FAILED, 'operation-step': 'queued'}, {}])
def test_a_queued_hook_or_a_report_that_cannot_be_read_holds_nothing(rig, ops_unit, state):
    handled = ops_unit.handled('changed')
    ops_unit.agent_says(state)
    ops_unit.change()
    ops_unit.settle()
    assert ops_unit.handled('changed') == handled + 1
