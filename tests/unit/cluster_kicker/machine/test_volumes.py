"""Volumes outlast the snap."""

import errno
import pathlib

import pytest

from tests.unit.cluster_kicker.rig.members import standby, worker
from tests.unit.cluster_kicker.rig.unit import Unit, verbs


@pytest.mark.parametrize('folder', ['rawfile-storage', 'data/local-path', 'var/lib/local-path'])
def test_volumes_stay_where_they_are_when_the_relation_is_removed(folder):
    unit = worker()
    volume = unit.machine.add_volume(folder)
    inode = volume.stat().st_ino

    unit.unrelate('control-plane')

    assert verbs(unit) == ['purge', 'install']
    assert (volume.read_text(), volume.stat().st_ino) == ('data', inode)
    assert not unit.machine.kubelet_args.exists()


@pytest.mark.parametrize('make', [worker, standby])
def test_a_removed_units_volumes_are_moved_and_logged_and_the_next_unit_puts_them_back(make):
    unit = make()
    volume = unit.machine.add_volume()
    inode = volume.stat().st_ino

    unit.hook(unit.on.stop()).hook(unit.on.remove())

    kept = unit.machine.root / 'kept/rawfile-storage'
    assert (kept / 'pvc-1/disk.img').stat().st_ino == inode
    assert any(str(kept) in line.message for line in unit.ctx.juju_log)

    Unit('w', 7, on=unit.machine).deploy()

    assert (volume.read_text(), kept.parent.exists()) == ('data', False)


def test_volumes_are_put_back_when_the_snap_cannot_be_removed():
    unit = worker()
    volume = unit.machine.add_volume()
    unit.failing['purge'] = 'snap is busy'

    unit.unrelate('control-plane')

    assert volume.read_text() == 'data'


def test_volumes_outlast_a_failed_install():
    unit = worker()
    volume = unit.machine.add_volume()
    unit.failing['install'] = 'no store'
    unit.unrelate('control-plane')

    unit.failing.clear()
    unit.fire('retry-install')

    assert volume.read_text() == 'data'


def test_a_kept_volume_never_replaces_another():
    unit = worker()
    volume, kept = (
        unit.machine.add_volume(),
        unit.machine.root / 'kept/rawfile-storage/pvc-1/disk.img',
    )
    kept.parent.mkdir(parents=True)
    kept.write_text('older')

    assert f'{volume} exists' in unit.hook(unit.on.update_status()).status[1]
    unit.unrelate('control-plane')

    assert (volume.read_text(), kept.read_text(), unit.calls) == ('data', 'older', [])


def test_the_snap_stays_if_its_volumes_are_a_mount_point(mocker):
    unit = worker()
    volume = unit.machine.add_volume()
    mocker.patch.object(pathlib.Path, 'rename', side_effect=OSError(errno.EBUSY, 'busy'))

    unit.unrelate('control-plane')
    assert (unit.status[0], unit.calls) == ('blocked', [])
    assert 'rawfile-storage: unmount it' in unit.status[1]

    unit.hook(unit.on.stop()).hook(unit.on.remove())
    assert (verbs(unit), volume.read_text()) == (['disable services'], 'data')
