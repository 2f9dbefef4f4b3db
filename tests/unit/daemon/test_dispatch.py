"""When a dispatch installs or removes the service, with a real daemon to ask."""

import errno

import pytest

from kicker import File, _phase
from kicker._charm.backend import DesiredState
from kicker._charm.client import Client
from kicker._charm.machine import MachineBackend
from kicker._protocol import kick_output
from kicker._protocol.settings import Settings
from kicker._service.receipt import Receipt
from kicker._service.systemctl import ServiceError


def dispatch(rig, watched='switch', **environ):
    desired = DesiredState({'switch': File(rig.root / watched)}, 300, None, [])
    MachineBackend(rig.paths, rig.charm, environ).commit(lambda: desired)


@pytest.fixture
def fill_disk(mocker):
    error = OSError(errno.ENOSPC, 'No space left on device')
    return lambda: mocker.patch('kicker._files.replace', side_effect=error)


def test_changed_code_is_installed_by_a_real_hook_or_for_a_new_watch(installed, mocker):
    install = mocker.patch('kicker._service.installation.install')
    Receipt.load(installed.paths)._replace(code=0).save(installed.paths)
    dispatch(installed, JUJU_DISPATCH_PATH=kick_output.DISPATCH_PATH)
    install.assert_not_called()
    dispatch(installed, JUJU_HOOK_NAME='config-changed')
    install.assert_called_once()
    dispatch(installed, 'other', JUJU_DISPATCH_PATH=kick_output.DISPATCH_PATH)
    assert install.call_count == 2


def test_a_start_on_a_full_disk_lets_kicks_begin(installed, fill_disk):
    _phase.enter_hook(installed.charm, 'install')
    fill_disk()
    dispatch(installed, JUJU_HOOK_NAME='start')
    assert _phase.read(installed.charm) == ('started', 'local:app-1')


def test_a_stop_on_a_full_disk_removes_the_service(installed, fill_disk, mocker):
    remove = mocker.patch('kicker._service.removal.remove')
    fill_disk()
    dispatch(installed, JUJU_HOOK_NAME='stop')
    remove.assert_called_once()


def test_a_daemon_that_cannot_be_replaced_is_sent_the_specs_that_it_has(
    installed, fill_disk, mocker
):
    spelt_out = {'kind': 'file', 'path': str(installed.root / 'switch'), 'period': 30.0}
    Settings({'switch': spelt_out}).save(installed.paths)
    Receipt.load(installed.paths)._replace(code=0).save(installed.paths)
    mocker.patch('kicker._service.installation.install', side_effect=ServiceError('It is full'))
    sync = mocker.spy(Client, 'sync')
    fill_disk()
    dispatch(installed, JUJU_HOOK_NAME='upgrade-charm')
    assert sync.call_args.args[1]['settings']['watches'] == {'switch': spelt_out}
