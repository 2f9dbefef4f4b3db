"""When a dispatch installs or removes the service, with a real daemon to ask."""

import errno

import pytest

from kicker import File, _phase
from kicker._charm.backend import DesiredState
from kicker._charm.machine import MachineBackend
from kicker._protocol import kick_output
from kicker._service.receipt import Receipt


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
