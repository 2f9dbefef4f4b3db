"""`kicker history` against the real daemon. The integration suite has the real journal."""

import errno
import shutil
import sys

import pytest

import kicker
from kicker._probes.base import Probe
from kicker._protocol import change_log
from kicker._protocol.settings import Settings
from kicker._watches.specs import to_spec
from tests.unit.daemon.rig import until


def states(machine, *options):
    return [c['state'] for c in machine.kicker('history', '--format', 'json', *options).lines]


def switch(machine, state):
    machine.switch.touch() if state == 'ready' else machine.switch.unlink()
    until(lambda: machine.report()['watches']['switch']['state'] == state)


@pytest.fixture
def workload(down, monkeypatch):
    """A function that gives the Workload a reading, on a machine with no systemd-python."""
    readings = [kicker.Reading('ready')]

    class Scripted(Probe):
        def __init__(self, watch, host):
            super().__init__(host, 'systemd')

        async def read(self):
            return readings[-1]

    def read(reason, **data):
        readings.append(kicker.Reading('not-ready', reason, data))
        down.ask({'do': 'check', 'watch': 'workload'})
        return down.kicker('history', '--format', 'json').lines[-1]

    monkeypatch.setattr('kicker._probes.workload.probe.WorkloadProbe', Scripted)
    monkeypatch.setitem(sys.modules, 'systemd', None)
    down.settings = lambda: Settings({'workload': to_spec(kicker.Workload(threshold=1))})
    down.start()
    down.await_status('up-to-date')
    return read


def test_it_lists_the_latest_changes_and_no_kicks(up):
    switch(up, 'ready')
    up.kicker('kick', '--wait')

    assert states(up) == ['not-ready', 'ready']
    assert states(up, '--count', '1') == ['ready']
    assert states(up, '--count', '9' * 30) == ['not-ready', 'ready']
    assert up.kicker('history', '--count', '0') == (0, '', '')
    assert f'  switch is not-ready: {up.switch} does not exist\n' in up.kicker('history').out


def test_a_restart_of_the_daemon_adds_only_what_changed_meanwhile(up):
    for expected in ['not-ready'], ['not-ready', 'ready']:
        up.stop()
        up.paths.last_report.unlink()
        if 'ready' in expected:
            up.switch.touch()
        up.start()
        until(lambda: up.report()['watches']['switch']['probed'])
        assert states(up) == expected


def test_a_reboot_is_marked(up):
    up.stop()
    shutil.rmtree(up.paths.run_folder)
    up.start()
    until(lambda: len(states(up)) == 2)

    assert up.kicker('history').out.splitlines()[1] == '-- The machine rebooted. --'


def test_a_daemon_that_is_down_leaves_its_changes(down):
    assert down.kicker('history')[:2] == (3, 'No change has been recorded yet.\n')
    down.start()
    until(lambda: states(down))
    down.stop()

    result = down.kicker('history')

    assert result.status == 3
    assert 'switch is not-ready' in result.out


def test_a_full_disk_loses_no_change(up, monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOSPC, 'No space left on device')

    with (up.paths.state_folder / 'changes.jsonl').open('a') as file:
        file.write('\n{"format": 1, "time": 17')
    with monkeypatch.context() as patch:
        patch.setattr(change_log, 'append', refuse)
        switch(up, 'ready')
        assert states(up) == ['not-ready', 'ready']
    until(lambda: 'unsaved_changes' not in up.report())
    up.stop()

    assert states(up) == ['not-ready', 'ready']


def test_the_oldest_changes_make_room(up):
    [first] = change_log.read(up.paths)
    for batch in range(100):
        change_log.append(up.paths, [{**first, 'time': 100 * batch + n} for n in range(100)])

    times = [each['time'] for each in change_log.read(up.paths)]

    assert 2000 < len(times) < 5000
    assert times == list(range(10_000 - len(times), 10_000))


def test_a_change_names_the_services_that_went_wrong_with_it(workload):
    def services(reason, **data):
        return {each['name']: each['state'] for each in workload(reason, **data)['services']}

    assert services('1', stopped=['a'], starting=['b']) == {'a': 'stopped'}
    assert services('2', stopped=['a'], failed=['b']) == {'b': 'failed'}
    assert services('3', failed=['b'], running=['a']) == {}
    assert services('b keeps restarting', failed=['b'], running=['a']) == {'b': 'failed'}
    faults = [{'kind': 'freeze', 'service': s, 'subject': '', 'reason': s} for s in ('a', '')]
    assert services('5', running=['a'], faults=faults) == {'a': 'faulty'}
    assert len(services('6', failed=[f'osd@{n}' for n in range(2400)])) == 3


def test_a_lost_address_is_a_change_and_other_data_is_none(workload, down):
    first = workload('same')

    assert workload('same', sockets={'a': ['a.socket']}) == first
    assert workload('same', **{'lost-addresses': ['192.0.2.7']})['lost_addresses'] == ['192.0.2.7']
    assert down.kicker('history').out.endswith('  The address 192.0.2.7 is gone.\n')


def test_without_systemd_python_it_says_what_is_missing(workload, down, mocker):
    [service] = workload('a has failed', failed=['a'])['services']
    status, out, _ = down.kicker('history')

    assert status == 0
    assert out.endswith(f'workload is not-ready: a has failed\n{service["note"]}\n')
    assert 'charm-kicker[systemd]' in service['note']

    (down.paths.code / 'systemd').mkdir(parents=True)
    run = mocker.patch('os.execvp')
    down.kicker('history', '-n', '3')
    arguments = ['history', '--count', '3', '--unit', 'app/0', '--format', 'text']
    run.assert_called_once_with('sh', ['sh', down.paths.code / 'kicker-command', *arguments])
