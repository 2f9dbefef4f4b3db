"""The daemon is killed, frozen, damaged or denied what it needs."""

import json
import re
import time

import pytest

from tests.chaos import faults
from tests.chaos.unit import wait_for


def test_a_change_after_a_hook_has_read_its_watches_is_kicked(unit):
    with faults.hook_in_flight(unit):
        stale = unit.expected_status()
        unit.change()
    assert unit.await_hook().status == stale

    unit.settle()


def test_a_change_before_a_new_daemons_first_probe_is_kicked(unit):
    with faults.hook_in_flight(unit):
        stale = unit.expected_status()
        unit.sh('systemctl stop $1', unit.service)
        unit.change()
    assert unit.await_hook().status == stale  # It started the daemon as it ended.

    unit.settle()


def test_a_change_that_is_undone_is_kicked_because_a_hook_saw_it(unit):
    with unit.on('changed', 'raise SystemExit(1)'):  # So that no kick is acknowledged meanwhile.
        unit.sh('mv $1/data $1/away', unit.home)
        unit.await_summary('(not file)')
        assert unit.hook().status.startswith('file=not-ready')
        unit.sh('mv $1/away $1/data', unit.home)

    unit.settle()


def test_a_killed_daemon_comes_back_with_one_kick_for_what_it_missed(unit):
    old = unit.daemons()
    with faults.daemon_frozen(unit):  # It cannot see the change, however slow this test is.
        unit.change()
        faults.signal_daemon(unit, 'KILL')
    unit.settle()

    assert [kick.status for kick in unit.kicks_with_readings()] == [unit.expected_status()]
    assert len(unit.dispatches()) == len(unit.kicks())
    assert unit.daemons() not in ([], old)


@pytest.mark.parametrize(
    'ending',
    ['', 'charm.unit.status = charm.status(); raise SystemExit'],
    ids=['that commits', 'that exits early'],
)
def test_a_kick_corrects_what_a_hook_published_while_the_daemon_was_frozen(unit, ending):
    silent = f'unknown ({unit.service} does not answer)'
    with unit.on('config-changed', faults.freezing_code(unit) + ending):
        unit.ask_for_hook()
        wait_for('the hook to give up', lambda: unit.status().startswith(f'file={silent}'))
    faults.signal_daemon(unit, 'CONT')
    wait_for('a kick', unit.has_correct_status)

    assert unit.dispatches()[0].status == f'file={silent} service={silent}'
    unit.hook()


@pytest.mark.parametrize(
    'fault',
    [
        faults.service_stopped,
        faults.service_disabled,
        faults.unit_file_deleted,
        faults.code_deleted,
        faults.code_partly_deleted,
        faults.install_half_done,
    ],
)
def test_the_next_hook_repairs_the_service(unit, fault):
    with fault(unit):
        unit.change()
    unit.await_hook()
    unit.settle()
    unit.change()
    unit.settle()

    assert unit.show('UnitFileState') == 'enabled'
    assert unit.daemons() == [unit.show('MainPID')]
    assert len(unit.sh('ls $1/code', unit.state_folder).split()) == 2  # One copy, and the link.


def test_damage_done_during_an_install_is_repaired_too(unit):
    damage = f'ExecStartPre=+/bin/rm -rf {unit.state_folder}/code/current/jeepney'
    with faults.drop_in(unit, 'damage', damage), unit.on('init', 'hook == "kick" and exit()'):
        unit.sh('rm $1', unit.unit_file)
        unit.hook()
        unit.await_summary('(not service)')  # That watch needs jeepney.

    unit.hook()
    unit.settle()


def test_the_next_hook_kills_a_frozen_daemon_that_has_no_systemd_timeout(unit):
    # A unit file that breaks during a start leaves that start with no timeout and no watchdog.
    settings = 'UnsetEnvironment=NOTIFY_SOCKET\nTimeoutStartSec=infinity'
    with faults.drop_in(unit, 'no-notify', settings):
        unit.sh('systemctl restart --no-block $1', unit.service)
        wait_for('its first kick to end', lambda: any(kick.ended for kick in unit.kicks()))
        [frozen] = unit.daemons()
        unit.sh('kill -STOP $1; truncate --size=200 $2', frozen, unit.unit_file)
    assert (unit.show('ActiveState'), unit.show('LoadState')) == ('activating', 'bad-setting')
    unit.change()

    unit.hook()
    unit.settle()

    assert unit.daemons() == [unit.show('MainPID')] != [frozen]


def test_many_hooks_leave_the_one_daemon_alone(unit):
    daemons = unit.daemons()

    for _ in range(3):
        unit.hook()
    unit.settle()

    assert unit.daemons() == daemons
    assert len(daemons) == 1
    assert unit.kicks() == []


def test_a_daemon_that_cannot_start_fails_no_hook_and_the_charm_can_say_why(unit):
    with faults.daemon_cannot_start(unit):
        hook = unit.hook()

        assert hook.health.startswith(f'cannot start {unit.service}: IsADirectoryError')
        assert unit.status().startswith(f'file=unknown ({hook.health})')
        assert unit.juju_unit().workload_status.current == 'active'
    unit.settle()  # With no further hook.


@pytest.mark.parametrize('fault', [faults.state_cut_short, faults.state_from_newer_format])
def test_delivery_goes_on_without_the_stored_files(unit, fault):
    unit.hook("charm.kicker.schedule('far', after=3600)")  # So that there is a state file.
    unit.sh('rm -f $1/unreadable-*', unit.state_folder)
    unit.forget()
    with faults.daemon_frozen(unit):
        unit.change()
        with fault(unit):
            unit.settle()

    assert {kick.status for kick in unit.kicks_with_readings()} == {unit.expected_status()}
    assert unit.sh.succeeds('test -s $1/unreadable-state.json', unit.state_folder)
    assert 'Going on without' in unit.journal()


def test_a_jump_of_the_clock_neither_fires_nor_delays_timers(unit):
    def daemon_time():
        return json.loads(unit.sh('cat $1/report.json', unit.run_folder))['time']

    def ticks():
        return unit.notes().count('timer tick')

    unit.hook("charm.kicker.schedule('far', after=3600); charm.kicker.schedule('tick', every=1)")
    year = 365 * 86400
    with faults.clock_jumped(unit, '+400d'):
        unit.change()
        wait_for('the jump forward', lambda: daemon_time() > time.time() + year)
        wait_for('a kick', unit.has_correct_status)
    unit.change()
    wait_for('the jump back', lambda: daemon_time() < time.time() + year)
    before = ticks()
    wait_for('more ticks', lambda: ticks() > before + 1)
    unit.hook("charm.kicker.cancel('far'); charm.kicker.cancel('tick')")
    unit.settle()

    assert 'timer far' not in unit.notes()
    unit.sh('systemctl restart $1', unit.service)  # Without libfaketime.


def test_delivery_goes_on_when_the_disk_is_full(unit):
    watch = f"{{'new': kicker.File('{unit.home}')}}"
    with faults.disk_full(unit), unit.temporary_file('watches', watch):
        unit.change()
        unit.settle()
        unit.hook("charm.kicker.schedule('soon', after=0.5)")
        unit.await_note('timer soon')
        # More than fits in the state file's last block. What is only in memory is still delivered.
        for key in 'first', 'second':
            said = unit.sh('kicker notify --wait $1 text=$2 || echo failed', key, 'x' * 4000)
        assert re.search(r'cannot store the notice.*\nfailed$', said)
        wait_for('the notice', lambda: 'second' in str(unit.notes()))
        wait_for('the new watch', lambda: 'new=ready' in unit.status())

        # The next hook will try to reinstall the service, and find no disk space.
        unit.sh('systemctl disable --now $1', unit.service)
        unit.change()
        unit.hook()
        unit.settle()
        wait_for('the new watch', lambda: 'new=ready' in unit.status())

        assert 'No space left on device' in unit.journal()
    unit.hook()


def test_a_command_can_be_changed_when_the_disk_is_full(unit, define):
    define("dict(it=kicker.Command(['false'], timeout=30))")
    wait_for('the first command', lambda: 'it=not-ready' in unit.status())
    with faults.disk_full(unit):
        define("dict(it=kicker.Command(['true'], timeout=30))")
        wait_for('the second command', lambda: 'it=ready' in unit.status())
