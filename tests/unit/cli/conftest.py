"""A machine in a temporary folder, with the real daemon in a thread and a scripted juju-exec."""

import json
import shutil
import sys
import tempfile
import threading
import time
from pathlib import Path
from typing import NamedTuple

import pytest

import kicker
from kicker import _control, _phase
from kicker._cli import main
from kicker._daemon.daemon import Daemon
from kicker._paths import Paths
from kicker._settings import Settings
from kicker._watches.specs import to_spec

DEADLINE = 30.0

# Says what the file `says` holds, if there is one. Otherwise it is a charm that handles the kick.
JUJU_EXEC = """\
#!{python} -S
import json, pathlib, socket, sys
root = pathlib.Path(sys.argv[0]).parents[2]
if (root / 'says').exists():
    print((root / 'says').read_text())
    sys.exit(1)
daemon = socket.socket(socket.AF_UNIX)
daemon.connect({socket!r})
daemon.sendall(b'{{"format": 1, "do": "snapshot"}}\\n')
snapshot = json.loads(daemon.makefile().readline())
with open(root / 'kicks', 'a') as kicks:
    print(json.dumps(snapshot), file=kicks)
notices = {{key: notice['times'] for key, notice in snapshot['notices'].items()}}
print('kicker-acknowledged:', json.dumps(dict(generation=snapshot['generation'], notices=notices)))
"""


class Result(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def lines(self):
        return [json.loads(line) for line in self.out.splitlines()]

    @property
    def json(self):
        return json.loads(self.out)


class Machine:
    def __init__(self, root, capsys):
        self.root = root
        self.paths = Paths('app/0', root)
        self.marker = root / 'marker'
        self._capsys = capsys
        self._daemon = None

    def kicker(self, *argv):
        try:
            status = main([str(word) for word in argv], root=self.root)
        except SystemExit as ended:  # From argparse.
            status = ended.code
        return Result(status, *self._capsys.readouterr())

    def install(self):
        """Give app/0 a service that watches `marker`, and leave it stopped."""
        Settings({'marker': to_spec(kicker.File(self.marker))}).save(self.paths)
        (self.root / 'charm').mkdir()
        _phase.enter_hook(self.root / 'charm', 'start')
        client = self.root / 'usr/bin/juju-exec'
        client.parent.mkdir(parents=True)
        client.write_text(JUJU_EXEC.format(python=sys.executable, socket=str(self.paths.socket)))
        client.chmod(0o755)

    def start(self):
        self._daemon = Daemon(self.paths, self.root / 'charm')
        self._thread = threading.Thread(target=self._daemon.run, daemon=True)
        self._thread.start()

    def stop(self):
        if self._daemon:
            self._daemon.stop()
            self._thread.join(DEADLINE)
            assert not self._thread.is_alive()
            self._daemon = None

    def make_juju_exec_say(self, text):
        (self.root / 'says').write_text(text)

    def kicks(self):
        """Return the snapshot that each kick saw."""
        return [json.loads(line) for line in (self.root / 'kicks').read_text().splitlines()]

    def await_verdict(self, state):
        self.until(lambda: _control.ask(self.paths, {'do': 'report'})['verdict']['state'] == state)

    def until(self, condition):
        deadline = time.monotonic() + DEADLINE
        while not condition():
            assert time.monotonic() < deadline, self.kicker('status').out
            time.sleep(0.005)


@pytest.fixture
def machine(capsys, monkeypatch):
    """A machine with no unit."""
    for name in 'JUJU_UNIT_NAME', 'JUJU_CONTEXT_ID', 'NO_COLOR':
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr('kicker._cli.reports.POLL_PERIOD', 0.005)
    monkeypatch.setattr('kicker._daemon.pacing.MIN_GAP', 0.001)
    monkeypatch.setattr('kicker._daemon.report._KEEP_PERIOD', 0.0)
    machine = Machine(Path(tempfile.mkdtemp()), capsys)  # tmp_path is too long for a socket.
    yield machine
    machine.stop()
    shutil.rmtree(machine.root)


@pytest.fixture
def down(machine):
    """A machine with one unit, whose daemon has never run."""
    machine.install()
    return machine


@pytest.fixture
def up(down):
    """A machine with one unit, whose charm is up to date."""
    down.start()
    down.await_verdict('up-to-date')
    return down
