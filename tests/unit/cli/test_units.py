"""Which unit a command is for."""

import pytest

from kicker._paths import Paths


@pytest.fixture
def crowded(machine):
    for unit in 'db/0', 'db/1', 'web-app/3':
        Paths(unit, machine.root).state_folder.mkdir(parents=True)
    return machine


def chosen(machine, *argv):
    return machine.kicker(*argv, '--format', 'json').json['unit']


def test_a_machine_without_units(machine):
    result = machine.kicker('status')

    assert result.status == 2
    assert result.err.startswith('kicker: cannot find a kicker service on this machine')


@pytest.mark.parametrize('name', ['web-app/3', 'web-app-3', 'web-app'])
def test_a_unit_is_named_before_or_after_the_command(crowded, name):
    assert chosen(crowded, 'status', '--unit', name) == 'web-app/3'
    assert chosen(crowded, '-u', name, 'status') == 'web-app/3'


@pytest.mark.parametrize(
    ('argv', 'message'),
    [
        ([], 'which unit is meant; pass --unit db/0 or --unit db/1 or --unit web-app/3'),
        (['--unit', 'db'], 'which unit is meant; pass --unit db/0 or --unit db/1\n'),
        (['--unit', '../db/0'], "for '../db/0'; pass --unit db/0 or "),
        (['--unit', ''], "for ''; pass --unit db/0 or "),
    ],
)
def test_a_doubtful_unit_gets_the_choices(crowded, argv, message):
    result = crowded.kicker('status', *argv)

    assert result.status == 2
    assert message in result.err


def test_a_hook_means_its_own_unit(crowded, monkeypatch):
    monkeypatch.setenv('JUJU_UNIT_NAME', 'db/1')

    assert chosen(crowded, 'status') == 'db/1'
    assert chosen(crowded, 'status', '--unit', 'db/0') == 'db/0'


def test_a_hooks_notice_never_goes_to_a_neighbour(down, monkeypatch):
    monkeypatch.setenv('JUJU_UNIT_NAME', 'other/0')

    result = down.kicker('notify', 'failover')

    assert result.status == 2
    assert "for 'other/0'; pass --unit app/0" in result.err


def test_another_user_is_told_to_use_sudo(down, monkeypatch):
    monkeypatch.setattr('os.access', lambda *_: False)

    result = down.kicker('status')

    assert result.status == 2
    assert result.err.endswith('use sudo\n')
