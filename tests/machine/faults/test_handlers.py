"""The handler hangs, fails or changes what is watched, or a kick cannot reach it."""

import itertools
import time

import pytest

from kicker._protocol.stale_mark import MARK
from tests.chaos import faults
from tests.chaos.unit import wait_for

pytestmark = pytest.mark.on_debian('12', '13-rust')

WRITE = "charm.model.get_relation('peers').data[charm.unit]['written'] = 'yes'\n"

CHILD_IGNORING_SIGTERM = """
import subprocess
subprocess.Popen(['sh', '-c', 'trap "" TERM; exec sleep 7001'])
"""


def written(unit):
    command = f'relation-get -r $(relation-ids peers) - {unit.name}'
    return 'written' in unit.juju.cli('exec', '--parallel=false', '--unit', unit.name, command)


def test_a_handler_that_hangs_is_ended_with_its_children(unit):
    reason = f'the handler was ended at its limit of {faults.HANDLER_LIMIT} s'
    with faults.handler_hanging(unit, first=WRITE + CHILD_IGNORING_SIGTERM):
        unit.change()
        unit.await_summary(f'handler failing: {reason}')
        hook = unit.hook()  # So the machine lock was freed.
        wait_for('a retry', lambda: unit.notes().count('hanging') > 1)

        assert int(unit.sh('pgrep --count -xf "sleep 7001" || true')) <= 1
        assert int(unit.sh('pgrep --count -f "^/usr/bin/juju-exec" || true')) <= 1
        assert reason in hook.health
    unit.hook()
    unit.settle()

    assert not unit.sh.succeeds('pgrep -xf "sleep 7001"')
    assert not written(unit)


def test_a_child_that_keeps_the_pipes_does_not_hold_the_kick(unit):
    with faults.handler_leaving_child(unit):
        unit.change()
        unit.settle()
    unit.hook()

    assert len(unit.kicks()) == 1
    unit.sh('kill $(pgrep -xf "sleep 600")')  # It lived on, as it would after a hook.


def test_a_handler_that_raises_commits_nothing_and_shows_where(unit):
    def service_status():
        return unit.sh('systemctl status --full --lines=0 $1', unit.service)

    line = unit.sh('grep -n " exec(" $1/src/charm.py | cut -d: -f1', unit.charm_folder)
    reason = f'RuntimeError at src/charm.py:{line}'
    with faults.handler_raising(unit, first=WRITE):
        unit.change()
        wait_for('two retries', lambda: len(unit.kicks()) >= 3)
        pairs = itertools.pairwise(unit.kicks())  # Before the hook below ends the backoff.
        assert all(b.began - a.began >= 0.75 * 2**n for n, (a, b) in enumerate(pairs))

        wait_for('the reason', lambda: f'handler failing: {reason}' in service_status())
        for shown in service_status(), unit.journal('export'), unit.hook().health:
            assert reason in shown
            assert faults.HANDLER_MESSAGE not in shown
        assert f'kicker: {reason}' in unit.debug_log()
        assert f'RuntimeError: {faults.HANDLER_MESSAGE}' in unit.debug_log()
        assert not written(unit)
        wait_for('the mark', lambda: unit.status().startswith(f'{MARK}: file='))
        assert unit.juju_unit().workload_status.current == 'active'
        assert unit.hook('note(charm.unit.status.message)').notes[0].startswith('file=')
        assert unit.status() == f'{MARK}: {unit.expected_status()}'
        assert unit.journal().count(reason) == 1

    with unit.on('changed', WRITE):
        unit.hook()
        unit.settle()
        unit.change()
        unit.settle()
    assert written(unit)


def test_a_charm_that_exits_early_is_reported_and_tried_again(unit):
    with unit.on('init', 'raise SystemExit'):
        unit.change()
        unit.await_summary('the charm exited without acknowledging the kick')

    unit.settle()


def test_a_handler_that_changes_what_is_watched_settles(unit):
    change_watched = """
(home / 'data/draft').write_text('as the handler wants it')
(home / 'data/draft').replace(home / 'data/value')
(home / 'watches').write_text(f"dict(added=kicker.File('{home}'))")
"""
    with unit.temporary_file('watches', ''):
        with unit.on('changed', change_watched):
            unit.change()
            wait_for('the added watch', lambda: 'added=ready' in unit.status())
            unit.settle()

        assert 2 <= len(unit.kicks()) <= 3  # The two changes may or may not merge.
    unit.hook()


def test_a_thousand_flaps_cause_few_kicks_and_let_a_hook_through(unit):
    began = time.monotonic()
    with faults.flapping(unit, per_second=100, at_least=1000):
        wait_for('the kicks to begin', lambda: len(unit.kicks()) >= 2)
        unit.hook()  # The flapping does not end before this does.
    overtime = time.monotonic() - began - 10  # On a busy host it takes over ten seconds.
    unit.settle()

    assert len(unit.kicks()) <= 15 + overtime // 3
    unit.sh('systemctl restart $1', unit.service)  # Reset the rate limit for the next test.


@pytest.mark.parametrize('verb', ['restart', 'stop'])
def test_a_hook_never_waits_for_the_kick_that_waits_for_it(unit, verb):
    code = f"""
import subprocess
gate('queue')
subprocess.run(['systemctl', '{verb}', '{unit.service}'], check=True)
note(charm.kicker.check('file').data['sha256'][:8])
"""
    with unit.on('config-changed', code):
        with unit.closed_gate('queue'):
            unit.ask_for_hook()
            unit.await_note('at queue')
            unit.change()
            unit.queued_client()
        hook = unit.await_hook()
    unit.settle()

    assert unit.expected_status().startswith(f'file={hook.notes[-1]} ')


def test_an_abandoned_kick_ends_without_starting_python(unit):
    commands = unit.commands_run()
    with faults.hook_in_flight(unit):
        unit.change()
        first = unit.queued_client()
        faults.signal_daemon(unit, 'KILL')
        wait_for('the next daemon to kick', lambda: unit.queued_client() != first)
        unit.await_summary('2 of 2 watches ready')
    unit.settle()

    wait_for('Juju to have run both', lambda: unit.commands_run() == commands + 2)
    assert len(unit.kicks()) == 1


def test_a_kick_that_waited_for_a_hook_is_held_if_that_fails(unit):
    with unit.on('config-changed', 'gate("failure"); raise RuntimeError'):
        with unit.closed_gate('failure'):
            unit.ask_for_hook()
            unit.await_note('at failure')
            unit.change()
            unit.queued_client()
        unit.await_summary('held: the unit is in hook error')
    assert [kick for kick in unit.kicks() if kick.status] == []

    wait_for('the error to show', lambda: 'hook failed' in unit.status())
    unit.juju.cli('resolved', unit.name)
    unit.settle()
    assert unit.dispatches('config-changed')[-1].health.endswith('the unit is in hook error')
    assert unit.kicks()[-1].status == unit.expected_status()


def test_kicks_wait_out_a_crash_before_the_library_and_a_resolution_with_no_retry(unit):
    with faults.hook_error(unit, event='init', retry=False):
        commands = unit.commands_run()
        unit.change()
        unit.await_summary('held: the unit is in hook error')
        unit.sh('rm $1/data/value', unit.home)
        unit.await_summary('(not file)')
        time.sleep(3)  # Nothing may happen for longer than a retry would take.

        assert unit.commands_run() == commands + 1
        assert 'hook failed' in unit.status()
        assert 'held back: the unit is in hook error' in unit.sh('kicker status || true')
    wait_for('the kick', unit.has_correct_status)
    assert len(unit.dispatches('config-changed')) == 1
    unit.hook()
    unit.change()


def test_a_deferred_event_outlasts_the_limit_and_is_run_once(unit):
    restore = f'note("begun"); import time; time.sleep({faults.HANDLER_LIMIT + 2}); note("done")'
    with unit.temporary_file('handler-timeout', str(faults.HANDLER_LIMIT)):
        unit.hook('event.defer()')
        with unit.on('config-changed', restore), faults.handler_raising(unit):
            unit.change()
            unit.await_summary('handler failing: RuntimeError')
    unit.hook()
    unit.settle()

    assert unit.notes() == ['begun', 'done']


def test_it_is_reported_when_juju_exec_is_missing(unit):
    reason = 'cannot find juju-exec'
    with faults.no_client(unit):
        unit.change()
        unit.await_summary(reason)

        assert reason in unit.hook().health
        assert reason in unit.journal()
        unit.change()
    unit.settle()


@pytest.mark.parametrize('fault', [faults.agent_stopped, faults.controller_away])
def test_changes_wait_for_the_agent_and_arrive_in_one_kick(unit, fault):
    with fault(unit):
        unit.change()
        unit.await_summary('agent unreachable')
        unit.sh('rm $1/data/value', unit.home)
        unit.await_summary('(not file)')
    unit.settle()

    assert [dispatch.name for dispatch in unit.dispatches()] == ['kick']
    unit.change()
