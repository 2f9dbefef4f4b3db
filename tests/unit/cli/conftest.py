"""Runs the command against the real daemon, on a machine that is a temporary folder."""

import json
import tempfile
from pathlib import Path
from typing import NamedTuple

import pytest

from kicker._cli import main
from tests.unit.daemon.rig import Rig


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


class Machine(Rig):
    def __init__(self, root, capsys):
        super().__init__(root)
        self._capsys = capsys

    def kicker(self, *argv):
        try:
            status = main([str(word) for word in argv], root=self.root)
        except SystemExit as ended:  # From argparse.
            status = ended.code
        return Result(status, *self._capsys.readouterr())

    def kicks(self):
        """Return what each kick delivered."""
        return [entry['causes'] for entry in self.report()['history'] if entry['event'] == 'kick']


@pytest.fixture
def machine(capsys, monkeypatch):
    """A machine with no unit."""
    for name in 'JUJU_UNIT_NAME', 'JUJU_CONTEXT_ID', 'NO_COLOR':
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr('kicker._cli.reports.POLL_PERIOD', 0.005)
    monkeypatch.setattr('kicker._delivery.gaps.MIN_GAP', 0.001)
    monkeypatch.setattr('kicker._daemon.report._SAVE_PERIOD', 0.0)
    # tmp_path is too long for a socket's name.
    with tempfile.TemporaryDirectory() as root, Machine(Path(root), capsys) as machine:
        yield machine


@pytest.fixture
def down(machine):
    """A machine with one unit, whose daemon has never run."""
    machine.paths.state_folder.mkdir(parents=True)
    return machine


@pytest.fixture
def up(down):
    """A machine with one unit, whose charm is up to date."""
    down.start()
    down.await_status('up-to-date')
    return down
