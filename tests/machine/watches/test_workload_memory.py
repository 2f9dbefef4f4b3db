"""What Workload remembers over a restart and a reboot, and what it tells the daemon of units.

The tests run in order on one machine, so that they share the minute that a service takes to last.
"""

import json
from pathlib import Path

import pytest

from tests.chaos.waiting import wait_for
from tests.machine.watches.remote import FOLDER, sh
from tests.machine.watches.test_services import DAEMON, add_units
from tests.machine.watches.test_workload import ENABLE, STOP, TUNNEL
from tests.testbed.host import run

WATCH = f'python3 -S {FOLDER}/resident.py'
NOTES = '/var/lib/resident/watch-notes'
MANUAL = 'manual worker@1 tunnel setup gone released late-stop retired'
LASTING = f'{MANUAL} disabled quitter legacy'
# It is the first to start and the last to stop, so it sees all of a boot and of a shutdown.
# systemd keeps the units that it names loaded, and so signals differently for the instance.
RESIDENT = f"""
[Unit]
After=dbus.service
Before={' '.join(f'{name}.service' for name in LASTING.split() if '@' not in name)}
[Service]
ExecStart={WATCH} --serve
StandardOutput=null
ExecStop=-{WATCH} $AT_STOP
EnvironmentFile=-/run/resident.env
StateDirectory=resident
{ENABLE}"""
QUITTER = '[Service]\nExecStart=sh -c "[ -e /etc/%N.quit ] || exec sleep inf"\n'
SCRIPT = '#!/bin/sh\nusage="{start|stop|reload}"\n[ $1 != start ] || setsid -f sleep inf\n'
WAIT = 'sh -c "until rm /run/go-on; do sleep 0.1; done"'


def ask(machine, *request):
    script = f'until {WATCH} {" ".join(request)} 2>/dev/null; do sleep 0.1; done'
    return json.loads(machine.run(['timeout', '60', 'sh', '-c', script]).stdout)


def services(names):
    return sorted(f'{name}.service' for name in names.split())


def until(machine, **lists):
    def is_so():
        answer = ask(machine)
        return all(answer[key] == services(names) for key, names in lists.items()) and answer

    try:
        return wait_for(str(lists), is_so)
    except TimeoutError as error:
        raise AssertionError({key: ask(machine)[key] for key in lists}) from error


def reboot(machine):
    """Shut down cleanly, so that the watch sees the services stop."""
    run([*machine._lxc, 'stop', machine.name])
    machine.power_on()


def remembered(machine):
    return json.loads(sh(machine, f'cat {NOTES}/* | grep lasted || echo {{}}')).get('lasted', [])


def on_request(answer, name):
    """Return the flag at each moment at which the service was not active."""
    states = [units[name] for units in answer['history'] if name in units]
    return {each['is_changing_on_request'] for each in states if each['active_state'] != 'active'}


@pytest.fixture(scope='module', autouse=True)
def workload(machine):
    machine.push(Path(__file__).with_name('resident.py'), f'{FOLDER}/resident.py')
    machine.run(['tee', '/etc/init.d/legacy'], input=SCRIPT)
    sh(machine, 'chmod +x /etc/init.d/legacy')
    add_units(
        machine,
        **dict.fromkeys(['manual', 'worker@', 'gone', 'released', 'late-stop'], DAEMON),
        **dict.fromkeys(['disabled', 'retired', 'fresh', 'used'], DAEMON + ENABLE),
        **dict.fromkeys(['quitter', 'spare'], QUITTER + ENABLE),
        tunnel=TUNNEL + STOP,
        setup=TUNNEL,
        resident=RESIDENT,
    )
    sh(machine, 'touch /etc/spare.quit; systemctl enable disabled retired quitter spare resident')
    sh(machine, f'systemctl start resident spare {LASTING}')


def test_a_service_is_unused_only_if_it_has_never_run(machine):
    sh(machine, 'systemctl stop resident; systemctl enable fresh used; systemctl start used')
    sh(machine, 'systemctl stop used; systemctl start resident')
    units = until(machine, stopped='fresh used')['units']
    assert [name for name, each in units.items() if each['is_unused']] == ['fresh.service']
    sh(machine, 'systemctl start fresh; systemctl stop fresh')
    assert not until(machine, stopped='fresh used')['units']['fresh.service']['is_unused']
    sh(machine, 'systemctl disable fresh used')
    until(machine, stopped='')


def test_only_a_change_that_was_asked_for_is_on_request(machine):
    slow = f'{DAEMON}Restart=always\nExecStartPre=sleep 0.3\nExecStopPost=sleep 0.3\n'
    add_units(machine, slow=slow + ENABLE)
    sh(machine, 'systemctl enable --now slow')
    until(machine, running=f'{LASTING} slow')
    sh(machine, 'systemctl restart slow')
    assert on_request(ask(machine), 'slow.service') == {True}
    sh(machine, 'systemctl kill --signal=KILL slow')
    back = '[ $(systemctl show -P NRestarts slow) = 1 ] && systemctl is-active slow'
    sh(machine, f"timeout 60 sh -c 'until {back}; do sleep 0.1; done'")
    assert on_request(ask(machine), 'slow.service') == {False}
    sh(machine, 'systemctl disable --now slow')


def test_a_start_that_waits_is_on_request_for_a_new_daemon_too(machine):
    gate = f'[Service]\nType=oneshot\nExecStart={WAIT}\n'
    add_units(machine, gate=gate, queued=f'[Unit]\nAfter=gate.service\n{DAEMON}{ENABLE}')
    sh(machine, 'systemctl enable queued; systemctl start --no-block gate queued')
    sh(machine, 'systemctl restart resident')
    assert ask(machine)['units']['queued.service']['is_changing_on_request']
    sh(machine, 'touch /run/go-on; systemctl disable --now queued')


def test_services_are_remembered_after_a_minute_and_then_nothing_is_written(machine):
    wait_for('a minute of running', lambda: remembered(machine) == services(LASTING), 120)
    written = f'stat -c "%i %y" $(grep -l lasted {NOTES}/*)'
    before = sh(machine, written)
    sh(machine, 'systemctl daemon-reload; systemctl restart manual resident')
    until(machine, running=LASTING)
    assert sh(machine, written) == before


def test_a_new_daemon_misses_what_ended_while_none_ran(machine):
    sh(machine, 'systemctl stop resident; touch /etc/quitter.quit; systemctl restart quitter')
    sh(machine, 'systemctl stop worker@1; systemctl kill legacy; systemctl start resident')
    until(machine, stopped='legacy quitter worker@1')
    sh(machine, 'systemctl reload legacy')
    assert ask(machine)['stopped'] == services('legacy quitter worker@1')
    sh(machine, 'rm /etc/quitter.quit; systemctl restart legacy quitter worker@1')
    until(machine, stopped='')


def test_what_is_retired_or_stopped_by_the_charm_is_no_longer_remembered(machine):
    sh(machine, 'systemctl disable --now retired; systemctl stop released')
    until(machine, stopped='released')
    assert ask(machine, 'note_intended_stop', 'released.service')['stopped'] == services(
        'released'
    )
    assert set(services(LASTING)) - set(remembered(machine)) == set(services('released retired'))


def test_what_ran_before_a_reboot_is_missed_after_it(machine):
    sh(machine, 'systemctl disable disabled; touch /etc/quitter.quit')
    # A hook that happens to run as the machine goes down has not stopped anything.
    sh(machine, 'echo AT_STOP=note_intended_stop manual.service >/run/resident.env')
    reboot(machine)
    missed = 'disabled gone late-stop legacy manual quitter tunnel worker@1'
    answer = until(machine, stopped=missed, running='')
    assert not any(each['is_unused'] for each in answer['units'].values())


def test_it_is_missed_until_it_runs_or_the_charm_stops_it_or_it_is_forgotten(machine):
    sh(machine, 'systemctl start disabled legacy manual tunnel')
    until(machine, stopped='gone late-stop quitter worker@1')
    sh(machine, 'systemctl stop late-stop; systemctl stop worker@1')
    assert ask(machine)['stops'] == services('late-stop worker@1')
    ask(machine, 'note_intended_stop', 'late-stop.service')
    names = ['gone', 'quitter.service', 'worker@', 'manual', 'gone', 'unheard-of']
    assert [ask(machine, 'forget', name)['result'] for name in names] == [True] * 3 + [False] * 3
    assert ask(machine)['stopped'] == []


def test_an_enabled_service_that_failed_stays_forgotten_until_it_runs(machine):
    sh(machine, 'systemctl enable --now fresh; systemctl kill --signal=KILL fresh')
    until(machine, failed='fresh')
    assert ask(machine, 'forget', 'fresh')['failed'] == []
    sh(machine, 'systemctl restart resident')
    answer = ask(machine)
    assert answer['failed'] == answer['stopped'] == []
    sh(machine, 'systemctl start fresh')
    until(machine, running='disabled fresh legacy manual tunnel')
    sh(machine, 'systemctl stop fresh')
    until(machine, stopped='fresh')
