"""The supervisor as the daemon uses it: a process of its own, behind a socket."""

import signal
import subprocess
import sys

import pytest

from kicker import Command, Custom, _permits
from kicker._openings import SUPERVISOR_VARIABLE
from kicker._paths import Paths
from tests.unit.probes.feed import DEADLINE, NEVER, eventually

SERVE = """
import pathlib, sys
from kicker._paths import Paths
from kicker._probes.programs.supervisor import serve_daemon
serve_daemon(Paths('app/0', pathlib.Path(sys.argv[1])))
"""


@pytest.fixture
def paths(sockets, monkeypatch):
    paths = Paths('app/0', sockets)
    paths.programs_socket.parent.mkdir(parents=True)
    monkeypatch.setenv(SUPERVISOR_VARIABLE, str(paths.programs_socket))
    return paths


@pytest.fixture
def launch(paths):
    processes = []

    def launch():
        processes.append(subprocess.Popen([sys.executable, '-c', SERVE, paths.root]))
        eventually(paths.programs_socket.exists)
        return processes[-1]

    yield launch
    for process in processes:
        process.kill()
        process.wait()


def permit(paths, *watches):
    _permits.grant_only(paths.permits, [each._permit() for each in watches])


@pytest.mark.parametrize(
    'change', [{'argv': ['touch', 'other']}, {'env': {'A': 'b'}}, {'user': 'root'}, {'cwd': '/'}]
)
def test_only_what_was_permitted_runs(paths, launch, start, change):
    options = {'argv': ['touch', paths.root / 'ran'], 'cwd': paths.root, 'period': 0.1}
    permit(paths, Command(**options))
    launch()
    start(Command(**options | change, timeout=0.2)).until('unknown', 'no hook has permitted it')
    assert not {'ran', 'other'} & {path.name for path in paths.root.iterdir()}
    start(Command(**options, timeout=DEADLINE)).until('ready')
    assert (paths.root / 'ran').exists()


def test_a_function_is_permitted_with_its_options(paths, launch, start):
    permit(paths, Custom('os.path:exists', path='/'))
    launch()
    start(Custom('os.path:exists', path='/', timeout=DEADLINE)).until('ready')
    other = Custom('os.path:exists', path='/etc', timeout=0.2, period=0.1)
    start(other).until('unknown', 'no hook has permitted it')


def test_a_probe_waits_for_a_supervisor_that_is_starting(paths, launch, start):
    watch = Command(['true'], timeout=DEADLINE, period=NEVER)
    permit(paths, watch)
    feed = start(watch)
    launch()
    assert feed.until().ready


@pytest.mark.parametrize('fault', [signal.SIGSTOP, signal.SIGKILL])
def test_a_supervisor_that_fails_is_not_taken_for_a_workload_that_hangs(
    paths, launch, start, fault
):
    watch = Command(['true'], timeout=0.2, period=0.1)
    permit(paths, watch)
    launch().send_signal(fault)
    feed = start(watch)
    assert feed.until().reason == 'cannot run true: its supervisor does not answer'
    assert feed.until().state == 'unknown'


def test_the_supervisor_ends_when_its_socket_is_deleted(paths, launch):
    process = launch()
    paths.programs_socket.unlink()
    assert process.wait(DEADLINE) == 0
