"""Whether a change came during a charm's hook or action, from the traces that Juju leaves."""

import asyncio
import fcntl
import os
import subprocess
import sys
import time

import pytest

from kicker._daemon.activity.real_hooks import OtherUnitsHooks, RealHooks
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

    def __init__(self, root, unit):
        self.root, self.unit = root, unit
        self.stopped_at, self.paths = time.time() - 1, Paths('kicker/0', root)
        self.folder = root / f'unit-{unit.replace("/", "-")}'
        self.log, self._lock = root / 'var/log/juju/machine-lock.log', None
        for folder in self.folder, self.log.parent, root / 'tmp', root / 'proc/7':
            folder.mkdir(parents=True, exist_ok=True)
        (root / 'proc/7/environ').touch()
        (root / 'tmp/juju-machine-lock').touch()
        self.release(HOOK, at=-100)
        self._touch(self.folder, -100)

    def begin(self, at, *, locked=True):
        if locked:
            self._lock = (self.root / 'tmp/juju-machine-lock').open()
            fcntl.flock(self._lock, fcntl.LOCK_EX)
        self._touch(self.folder / 'agent.socket', at)

    def run_action(self, name, *, pid, parent=7):
        process = self.root / f'proc/{pid}'
        process.mkdir()
        (process / 'stat').write_text(f'{pid} (a) b) S {parent} 0')
        (process / 'environ').write_text(
            f'JUJU_CHARM_DIR={self.folder}/charm\0JUJU_ACTION_NAME={name}\0'
        )

    def end(self, at):
        (self.folder / 'agent.socket').unlink()
        self._touch(self.folder, at)

    def release(self, purpose, at):
        when = time.strftime('%F %T', time.localtime(self.stopped_at + at))
        line = f'{when} {self.folder.name}: {self.unit} uniter ({purpose}), waited 0s, held 1s'
        with self.log.open('a') as log:
            print(line, file=log)
        self._touch(self.log, at)
        self.unlock()

    def unlock(self):
        if self._lock:
            self._lock.close()

    def hooks(self):
        return OtherUnitsHooks(self.paths, self.root / 'unit-web-0')

    def ask(self):
        """Return the answer's function, once the search for an action has ended."""

        async def ask():
            answer = self.hooks().at(self.stopped_at)
            await asyncio.gather(*asyncio.all_tasks() - {asyncio.current_task()})
            return answer

        return asyncio.run(ask())

    def _touch(self, path, at):
        path.touch()
        os.utime(path, (self.stopped_at + at,) * 2)


@pytest.fixture
def agent_of(tmp_path):
    agents = []
    yield lambda unit: agents.append(Agent(tmp_path, unit)) or agents[-1]
    for each in agents:
        each.unlock()


@pytest.fixture
def agent(agent_of):
    return agent_of('web/0')


@pytest.mark.parametrize('asked', ['while it runs', 'before it is logged', 'after it is logged'])
@pytest.mark.parametrize(
    ('purpose', 'is_charms'),
    [
        (HOOK, True),
        ('run relation-joined (2; unit: db/0) hook', True),
        ('run commands', False),
        ('run action 12', True),
    ],
)
def test_what_ran_at_the_stop_is_known_once_juju_logs_it(agent, asked, purpose, is_charms):
    agent.begin(at=-1)
    answer = agent.ask()
    assert answer() is None
    agent.end(at=0.01)
    answer = agent.ask() if asked == 'before it is logged' else answer
    assert answer() is None
    agent.release(purpose, at=0.02)
    answer = agent.ask() if asked == 'after it is logged' else answer
    assert answer() is is_charms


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


def test_a_juju_exec_that_has_just_ended_is_known_at_once(agent):
    agent.begin(at=-1, locked=False)
    agent.end(at=0.01)
    assert agent.ask()() is False


def test_a_juju_exec_is_not_taken_for_the_subordinates_own_hook_beside_it(agent, agent_of):
    own = agent_of('kicker/0')
    own.begin(at=-1)
    agent.begin(at=-1, locked=False)
    answer = agent.ask()
    own.release(HOOK, at=0.5)
    assert answer() is False


@pytest.mark.parametrize('locked', [True, False])
@pytest.mark.parametrize(('name', 'is_charms'), [('pause', True), ('juju-exec', False)])
def test_an_action_is_told_from_a_juju_exec_by_its_name(agent, locked, name, is_charms):
    agent.begin(at=-1, locked=locked)
    agent.run_action(name, pid=20)
    assert agent.ask()() is is_charms


def test_what_an_earlier_action_left_running_is_no_action(agent):
    agent.run_action('start-server', pid=10, parent=1)
    agent.run_action('start-server', pid=11, parent=10)
    agent.begin(at=-1, locked=False)
    assert agent.ask()() is False


@pytest.mark.parametrize(('purpose', 'counts'), [(HOOK, True), ('run update-status hook', False)])
def test_another_subordinate_may_stop_its_own_service(agent_of, purpose, counts):
    exporter = agent_of('exporter/1')
    exporter.begin(at=-1)
    answer = exporter.ask()
    exporter.release(purpose, at=0.5)
    assert answer() is counts


@pytest.mark.parametrize(
    ('unit', 'purpose', 'ended_at', 'counts'),
    [
        ('web/0', HOOK, 0.5, True),
        ('web/0', HOOK, -1, True),
        ('web/0', HOOK, -10, False),
        ('web/0', 'run update-status hook', 0.5, False),
        ('web/0', 'run commands', 0.5, False),
        ('kicker/0', 'run action 3', 0.5, False),
        ('kicker/12', 'run start hook', 0.5, False),
    ],
)
def test_a_port_that_closes_is_the_charms_doing_only_around_a_hook(
    agent_of, unit, purpose, ended_at, counts
):
    agent = agent_of(unit)
    agent.begin(at=-20)
    while_it_ran = agent.hooks().since(agent.stopped_at - 15)
    assert while_it_ran() is None
    agent.release(purpose, at=ended_at)
    agent.release('run commands', at=0.9)
    assert agent.hooks().since(agent.stopped_at)() is counts
    assert while_it_ran() is (purpose == HOOK)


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
        assert RealHooks(paths).at(time.time())() is counts
    assert RealHooks(paths).at(time.time())() is False
