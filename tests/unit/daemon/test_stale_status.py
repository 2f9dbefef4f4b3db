"""The unit's status while its kicks fail."""

import pytest

from kicker._daemon import daemon, orphan, stale_status
from kicker._delivery import gaps
from kicker._protocol.stale_mark import MARK

from .ops_unit import FAILED, IDLE
from .rig import until

RAISE = 'raise KeyError("hunter2")'
ODD = '-n "a" \\ $(b) \N{SNOWMAN}\n\ttwo lines: '


def fail(unit, code=RAISE):
    unit.on('changed', code)
    unit.change()
    until(lambda: unit.status()[1].startswith(MARK))


def await_retries(unit):
    failures = unit.rig.report()['failures']
    until(lambda: unit.rig.report()['failures'] >= failures + 3)


def recover(unit):
    unit.on('changed', '')
    await_no_flag(unit)


def await_no_flag(unit):
    until(lambda: not unit.rig.paths.stale_flag.exists())


@pytest.mark.parametrize(
    ('before', 'marked'),
    [(('active', ''), ('active', MARK)), (('blocked', ODD), ('blocked', f'{MARK}: {ODD}'))],
)
def test_the_status_is_marked_once_and_comes_back_exactly(rig, ops_unit, before, marked):
    ops_unit.set_status(*before)
    fail(ops_unit)
    await_retries(ops_unit)
    recover(ops_unit)
    assert ops_unit.status_log() == [marked, before]
    assert len(rig.lines('commands')) == ops_unit.kicks() + 2


def test_a_charm_that_cannot_be_imported_is_marked_and_none_of_its_words_show(rig, ops_unit):
    rig.dispatch('echo kicker-failed: hunter2; exit 1')
    fail(ops_unit)
    assert ops_unit.status() == ('active', MARK)


def test_a_failure_that_the_next_tries_cure_leaves_no_trace(rig, ops_unit, monkeypatch):
    monkeypatch.setattr(stale_status, '_SLOW_FAILURE', 3600)
    ops_unit.on('changed', 'note("tries", 1); assert (root / "tries").stat().st_size > 4')
    ops_unit.change()
    ops_unit.settle()
    assert len(rig.lines('tries')) == 3
    assert ops_unit.status_log() == []
    assert len(rig.lines('commands')) == ops_unit.kicks()


def test_one_slow_failure_is_enough(rig, ops_unit, monkeypatch):
    monkeypatch.setattr(stale_status, '_SLOW_FAILURE', 0.2)
    monkeypatch.setattr(gaps, 'backoff', lambda *_: 3600)
    fail(ops_unit, f'time.sleep(0.2); {RAISE}')
    assert rig.report()['failures'] == 1


def test_a_status_that_the_failing_kick_sets_is_neither_lost_nor_repeated(ops_unit):
    code = f'self.unit.status; self.unit.status = ops.MaintenanceStatus("newer"); {RAISE}'
    fail(ops_unit, code)
    entries = len(ops_unit.status_log())
    await_retries(ops_unit)
    assert ops_unit.status_log()[entries - 1 :] == [('maintenance', f'{MARK}: newer')]
    recover(ops_unit)
    assert ops_unit.status() == ('maintenance', 'newer')


def test_a_hook_reads_the_status_without_the_mark_and_what_it_sets_is_marked(rig, ops_unit):
    ops_unit.set_status('active', 'old')
    fail(ops_unit)
    read = 'note("read", repr(self.unit.status))'
    ops_unit.on('config_changed', f'{read}; self.unit.status = ops.WaitingStatus("new"); {read}')
    ops_unit.hook()
    assert rig.lines('read') == ["ActiveStatus('old')", "WaitingStatus('new')"]
    recover(ops_unit)
    assert ops_unit.status_log() == [
        ('active', f'{MARK}: old'),
        ('waiting', f'{MARK}: new'),
        ('waiting', 'new'),
    ]


def test_collect_status_keeps_the_mark_until_a_kick_gets_through(ops_unit):
    ops_unit.on('collect_unit_status', 'event.add_status(ops.ActiveStatus("serving"))')
    ops_unit.hook()
    fail(ops_unit)
    ops_unit.hook()
    recover(ops_unit)
    assert [each for _, each in ops_unit.status_log()] == [
        'serving',
        f'{MARK}: serving',
        'serving',
    ]


def test_a_status_set_behind_the_librarys_back_is_marked_in_its_turn(rig, ops_unit):
    fail(ops_unit)
    ops_unit.on('config_changed', 'os.system("status-set blocked -- by-hand")')
    ops_unit.hook()
    until(lambda: ops_unit.status() == ('blocked', f'{MARK}: by-hand'))


@pytest.mark.parametrize('status', [('unknown', ''), ('waiting', 'status may be stale: so I say')])
def test_no_status_and_one_that_says_so_itself_are_left_alone(rig, ops_unit, status):
    ops_unit.set_status(*status)
    ops_unit.on('changed', RAISE)
    ops_unit.change()
    until(lambda: len(rig.lines('ended')) > ops_unit.kicks())
    await_retries(ops_unit)
    recover(ops_unit)
    assert ops_unit.status_log() == []


def test_a_new_daemon_keeps_the_mark_while_kicks_fail_and_removes_it_after(rig, ops_unit):
    fail(ops_unit)
    rig.stop()
    rig.start()
    await_retries(ops_unit)
    rig.stop()
    ops_unit.on('changed', '')
    rig.start()
    await_no_flag(ops_unit)
    assert ops_unit.status_log() == [('active', MARK), ('active', '')]


def test_a_hook_adds_the_mark_when_no_command_can_run(rig, ops_unit):
    (rig.root / 'usr/bin/juju-exec').rename(rig.root / 'hidden')
    ops_unit.change()
    await_retries(ops_unit)
    ops_unit.hook()
    assert ops_unit.status() == ('active', MARK)
    (rig.root / 'hidden').rename(rig.root / 'usr/bin/juju-exec')
    await_no_flag(ops_unit)
    assert ops_unit.status() == ('active', '')


def test_the_mark_goes_before_the_daemon_when_the_library_is_dropped(rig, ops_unit, monkeypatch):
    monkeypatch.setattr(daemon, 'HEARTBEAT', 0.01)
    fail(ops_unit)
    rig.stop()
    ops_unit.agent_says(FAILED)
    (rig.charm / '.juju-charm').write_text('local:app-2\n')
    asked = len(rig.lines('asked'))
    rig.start()
    until(lambda: len(rig.lines('asked')) >= asked + 3)
    assert (rig.exit_status, ops_unit.status()) == (None, ('active', MARK))
    ops_unit.agent_says(IDLE)
    assert until(lambda: rig.exit_status) == orphan.EXIT_STATUS
    assert ops_unit.status() == ('active', '')
