"""A hook that waits for a watch, with a real daemon and real probes."""

import threading
import time

import pytest

from kicker import HTTP, Command, File, _phase
from kicker._charm.backend import DesiredState, UnavailableError
from kicker._charm.machine import MachineBackend
from kicker._reading import UNFINISHED
from tests.unit.probes.conftest import serve as serve
from tests.unit.probes.servers import reply

from .rig import DEADLINE, until

HOUR = 3600


@pytest.fixture
def hook(installed, mocker):
    mocker.patch('kicker._charm.installer.Installer.update')
    return MachineBackend(installed.paths, installed.charm, {'JUJU_HOOK_NAME': 'config-changed'})


@pytest.fixture
def polled(installed):
    """A watch that would not look again for an hour, and counts its probes."""
    script = f'echo >>{installed.root}/probes; test -e {installed.switch}'
    return Command(['sh', '-c', script], period=HOUR, timeout=DEADLINE, threshold=3)


def first(readings, state):
    return next(reading for reading in readings if reading.state == state)


def test_the_reading_from_before_the_call_never_counts(installed, hook, polled):
    installed.switch.touch()
    assert next(hook.fresh_readings('db', polled, DEADLINE, None)).ready
    installed.switch.unlink()
    assert hook.snapshot()['readings']['db']['state'] == 'ready'

    readings = hook.fresh_readings('db', polled, DEADLINE, None)

    assert [next(readings).state for _ in range(3)] == ['not-ready'] * 3
    installed.switch.touch()
    assert first(readings, 'ready')


def test_nor_does_a_probe_that_was_running(installed, hook):
    began, gate = installed.root / 'began', installed.root / 'gate'
    script = f'mkdir {began} || exit 1; until test -e {gate}; do sleep 0.01; done'
    watch = Command(['sh', '-c', script], period=HOUR, timeout=HOUR)
    earlier = threading.Thread(target=lambda: next(hook.fresh_readings('db', watch, 0, None)))
    earlier.start()
    until(began.exists)
    assert list(hook.fresh_readings('db', watch, 0.05, None))[-1] == UNFINISHED

    readings = hook.fresh_readings('db', watch, DEADLINE, None)
    gate.touch()

    assert next(readings).state == 'not-ready'
    earlier.join()


def test_a_pushed_change_ends_the_wait(installed, hook):
    readings = hook.fresh_readings('new', File(installed.switch, period=HOUR), DEADLINE, HOUR)
    assert next(readings).state == 'not-ready'
    installed.switch.touch()
    assert first(readings, 'ready')


def test_a_period_takes_the_place_of_early_probes(installed, hook, polled):
    assert [each.state for each in hook.fresh_readings('db', polled, 0, None)] == ['not-ready']
    before = len(installed.lines('probes'))

    assert not any(hook.fresh_readings('db', polled, 0.5, HOUR))

    until(lambda: len(installed.lines('probes')) > before)
    assert len(installed.lines('probes')) == before + 1


def test_a_wait_outlasts_the_daemon(installed, hook):
    readings = hook.fresh_readings('switch', File(installed.switch), DEADLINE, None)
    assert next(readings).state == 'not-ready'
    installed.stop()
    assert 'is not running' in next(readings).reason

    installed.switch.touch()
    installed.start()
    assert first(readings, 'ready')


def test_the_stop_hook_can_wait_while_there_is_a_daemon(installed):
    hook = MachineBackend(installed.paths, installed.charm, {'JUJU_HOOK_NAME': 'stop'})
    assert _phase.read(installed.charm).phase == 'stopped'
    installed.switch.touch()

    assert next(hook.fresh_readings('switch', File(installed.switch), DEADLINE, None)).ready
    other = next(hook.fresh_readings('switch', File('/other'), DEADLINE, None))
    assert other.reason == 'the daemon does not run this watch'
    installed.stop()
    with pytest.raises(UnavailableError, match='is not running'):
        next(hook.fresh_readings('switch', File(installed.switch), HOUR, None))


def test_a_watch_that_an_event_waits_for_is_probed_early(installed, hook, polled):
    hook.commit(lambda: DesiredState({'db': polled}, 300, None, [], awaited=['db']))
    until(lambda: len(installed.lines('probes')) > 2)

    installed.switch.touch()

    until(lambda: installed.report()['watches']['db']['state'] == 'ready')


def test_a_server_that_refuses_the_password_is_not_asked_in_a_hurry(hook, serve):
    server = serve(lambda request: reply(status=401))
    watch = HTTP(server.url, username='me', password='wrong', period=HOUR)
    began = time.monotonic()

    assert not any(hook.fresh_readings('db', watch, 1, None))

    # The watch's own first probe, the wait's, and one for every 5 s.
    assert len(server.requests) <= 2 + (time.monotonic() - began) // 5
