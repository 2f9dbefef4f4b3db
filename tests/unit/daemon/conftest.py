from pathlib import Path

import pytest

from kicker import _files, _phase
from kicker._paths import Paths
from kicker._service.receipt import Needs, Receipt, fingerprint

from .ops_unit import OpsUnit
from .rig import Rig


@pytest.fixture
def paths(tmp_path):
    paths = Paths('app/0', tmp_path)
    paths.state_folder.mkdir(parents=True)
    return paths


@pytest.fixture
def rig(tmp_path_factory):
    with Rig(tmp_path_factory.mktemp('m')) as rig:  # Short, for the socket's sake.
        yield rig


@pytest.fixture
def installed(rig):
    """A daemon that looks to hooks as if one of them had installed it."""
    return start_as_installed(rig)


@pytest.fixture
def ops_unit(rig, monkeypatch):
    """A unit of a real charm, with nothing left to deliver. Failed kicks are retried at once."""
    monkeypatch.setattr('kicker._delivery.gaps.backoff', lambda *_: 0.1)
    unit = OpsUnit(rig)
    start_as_installed(rig)
    unit.settle()
    return unit


def start_as_installed(rig):
    _phase.enter_hook(rig.charm, 'start')
    rig.paths.boot_link.parent.mkdir(parents=True)
    rig.paths.boot_link.symlink_to(rig.paths.unit_file)
    rig.paths.unit_file.touch()
    rig.paths.code.mkdir(parents=True, exist_ok=True)
    (rig.paths.code / 'kicker').symlink_to(Path(_files.__file__).parent)
    Receipt(Needs(), fingerprint(rig.charm, Needs()), [], 0, False).save(rig.paths)
    rig.start()
    return rig
