"""`kicker forget` against the real daemon, whose Workload has a scripted probe."""

import pytest

import kicker
from kicker._probes.base import Probe
from kicker._protocol import control
from kicker._protocol.settings import Settings
from kicker._watches.specs import to_spec
from tests.unit.daemon.rig import until


class Missing(Probe):
    def __init__(self, watch, host):
        super().__init__(host, 'systemd')
        self._data = {
            'failed': ['web.service'],
            'stopped': ['-odd.service'],
            'lost-addresses': ['192.0.2.7'],
        }

    async def read(self):
        faults = [
            {'kind': 'port', 'service': 'mq.service', 'subject': '5672/tcp', 'reason': 'closed'},
            {'kind': 'freeze', 'service': 'db.service', 'subject': '', 'reason': 'frozen'},
        ]
        return kicker.Reading('not-ready', 'down', {**self._data, 'faults': faults})

    def forget(self, name):
        before = self._data
        self._data = {key: [n for n in names if n != name] for key, names in before.items()}
        return self._data != before


@pytest.fixture
def broken(down, monkeypatch):
    monkeypatch.setattr('kicker._probes.workload.probe.WorkloadProbe', Missing)
    down.settings = lambda: Settings({'workload': to_spec(kicker.Workload())})
    down.start()
    until(lambda: down.report()['watches']['workload']['data'])
    return down


def test_the_name_is_gone_from_the_reading_when_the_command_returns(broken):
    result = broken.kicker('--unit', 'app/0', 'forget', '--', '-odd.service')

    assert result == (0, '-odd.service is no longer expected.\n', '')
    assert broken.report()['watches']['workload']['data']['stopped'] == []
    fields = broken.kicker('forget', 'web.service', '--format', 'json').json
    assert fields == {'unit': 'app/0', 'forgotten': 'web.service'}


def test_a_name_that_is_not_expected_gets_a_list_of_what_is_missing(broken):
    assert broken.kicker('forget', 'wbe\x1b[2J') == (
        1,
        '',
        'kicker: cannot forget wbe: nothing of that name is expected; '
        'missing now: web.service, -odd.service, 5672/tcp, 192.0.2.7\n',
    )


def test_it_says_when_nothing_is_missing_or_no_name_is_given(up):
    assert up.kicker('forget', 'web').err.endswith('; nothing is missing now\n')
    empty = up.kicker('forget', ' ')
    assert empty.status == 2
    assert 'empty name' in empty.err


def test_a_daemon_that_is_down_forgets_nothing(down):
    error = 'kicker: cannot forget web: kicker-app-0.service is not running\n'
    assert down.kicker('forget', 'web') == (3, '', error)


def test_a_daemon_that_stops_answering_leaves_it_open(up, monkeypatch):
    ask = control.ask

    def stop_first(paths, request, **options):
        if request['do'] == 'forget':
            up.stop()
        return ask(paths, request, **options)

    monkeypatch.setattr(control, 'ask', stop_first)
    result = up.kicker('forget', 'web')

    assert result.status == 3
    assert 'cannot tell whether web is forgotten' in result.err
