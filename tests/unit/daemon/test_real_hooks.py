"""Whether a stop was asked for during a real hook, from the traces that Juju leaves."""

import os
import subprocess
import sys
import time

import pytest

from kicker._daemon import real_hooks
from kicker._paths import Paths

HOOK = 'run config-changed hook'
DISPATCH = """
import pathlib, sys
from kicker._charm.machine import MachineBackend
from kicker._paths import Paths
root = pathlib.Path(sys.argv[1])
backend = MachineBackend(Paths('app/0', root), root, {sys.argv[2]: sys.argv[3]})
if sys.argv[4] == 'update_status':
    backend.admits_update_status()
print(flush=True)
sys.stdin.read()
"""


class Agent:
    """Times are seconds from the stop."""

    def __init__(self, root):
        self.stopped_at, self.paths = time.time() - 1, Paths('kicker/0', root)
        self.folder, self.log = root / 'unit-web-0', root / 'var/log/juju/machine-lock.log'
        self.folder.mkdir()
        self.log.parent.mkdir(parents=True)
        self.release(HOOK, at=-100)
        self._touch(self.folder, -100)

    def begin(self, at):
        self._touch(self.folder / 'agent.socket', at)

    def end(self, at):
        (self.folder / 'agent.socket').unlink()
        self._touch(self.folder, at)

    def release(self, purpose, at):
        with self.log.open('a') as log:
            print(f'2026-01-05 unit-web-0: web/0 uniter ({purpose}), waited 0s, held 1s', file=log)
        self._touch(self.log, at)

    def ask(self):
        return real_hooks.of_principal(self.paths, self.folder, self.stopped_at)

    def _touch(self, path, at):
        path.touch()
        os.utime(path, (self.stopped_at + at,) * 2)


@pytest.fixture
def agent(tmp_path):
    return Agent(tmp_path)


@pytest.mark.parametrize('asked', ['while it runs', 'before it is logged', 'after it is logged'])
@pytest.mark.parametrize(
    ('purpose', 'is_hook'),
    [
        (HOOK, True),
        ('run relation-joined (2; unit: db/0) hook', True),
        ('run commands', False),
        ('run action 12', False),
    ],
)
def test_what_ran_at_the_stop_is_known_once_juju_logs_it(agent, asked, purpose, is_hook):
    agent.begin(at=-1)
    answer = agent.ask()
    assert answer() is None
    agent.end(at=0.01)
    answer = agent.ask() if asked == 'before it is logged' else answer
    assert answer() is None
    agent.release(purpose, at=0.02)
    answer = agent.ask() if asked == 'after it is logged' else answer
    assert answer() is is_hook


def test_a_hook_that_ended_before_the_stop_or_began_after_it_does_not_count(agent):
    agent.begin(at=-1)
    agent.end(at=-0.1)
    agent.release(HOOK, at=-0.05)
    assert agent.ask()() is False
    agent.begin(at=0.05)
    assert agent.ask()() is False


def test_the_log_may_be_rotated_meanwhile(agent):
    agent.begin(at=-1)
    answer = agent.ask()
    agent.log.rename(agent.log.with_suffix('.old'))
    agent.release(HOOK, at=0.5)
    assert answer() is True


def test_a_line_that_never_comes_holds_up_nothing(agent):
    agent.begin(at=-1)
    answer = agent.ask()
    agent.end(at=-60)
    assert answer() is False


@pytest.mark.parametrize(
    ('variable', 'value', 'step', 'counts'),
    [
        ('JUJU_HOOK_NAME', 'config-changed', 'handlers', True),
        ('JUJU_ACTION_NAME', 'pause', 'handlers', True),
        ('JUJU_DISPATCH_PATH', 'hooks/kicker_kick', 'handlers', True),
        ('JUJU_DISPATCH_PATH', 'hooks/kicker_kick', 'update_status', False),
    ],
)
def test_a_library_charms_hooks_actions_and_own_events_count_while_they_run(
    tmp_path, variable, value, step, counts
):
    paths = Paths('app/0', tmp_path)
    paths.run_folder.mkdir(parents=True)
    argv = [sys.executable, '-c', DISPATCH, tmp_path, variable, value, step]
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as dispatch:
        assert dispatch.stdout.readline()
        assert real_hooks.of_library_charm(paths, time.time())() is counts
    assert real_hooks.of_library_charm(paths, time.time())() is False
