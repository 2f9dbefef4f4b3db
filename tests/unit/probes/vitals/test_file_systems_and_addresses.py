"""The rules for file systems and addresses."""

import json
import os

import pytest

from kicker._probes.files.mounts import Mount
from kicker._probes.workload.vitals.addresses import Addresses
from kicker._probes.workload.vitals.file_systems import CONFIRM, FileSystems
from kicker._probes.workload.vitals.processes import Writes
from kicker._probes.workload.vitals.services import LASTING, RunningService, Services

ROOT = Mount('1', '1', '8:1', '/', 'ext4', False)
DATA = Mount('2', '1', '8:2', '/srv', 'ext4', False)
WRITES = Writes(['/srv/db'], as_root=False)


def following_db():
    services = Services(booted=0)
    services.follow({'db.service': RunningService('db.service', '/db', 5, 0)}, 0)
    return services


def learnt(mount=DATA, searches=(WRITES, WRITES)):
    systems = FileSystems(following_db())
    mounts(systems, mount)
    for writes in searches:
        systems.take_writes('db.service', writes)
    return systems


def mounts(systems, *others, now=100, intended=False):
    systems.take_mounts([ROOT, *others], now, lambda: lambda: intended)


def reasons(systems, now=100 + CONFIRM):
    systems.advance(now)
    return [each['reason'] for each in systems.faults(now)]


def room(systems, mib, *, reserved=0, inodes=1000, files=10_000):
    blocks = 1_000_000, int((mib + reserved) * 256), int(mib * 256)
    usage = os.statvfs_result((4096, 4096, *blocks, files, inodes, inodes, 0, 255))
    systems.take_usage('/srv', usage, root_has_reserve=True)
    return reasons(systems)


def test_a_full_file_system_must_gain_real_room_to_recover():
    systems, full = learnt(), ['/srv/db is full']
    assert [room(systems, mib) for mib in (2, 0.5, 2, 20, 2)] == [[], full, full, [], []]


def test_the_reserve_of_root_is_room_only_for_root():
    assert room(learnt(), 0, reserved=200) == ['/srv/db is full']
    systems = learnt(searches=[WRITES._replace(as_root=True)] * 2)
    assert room(systems, 0, reserved=200) == []
    assert room(systems, 0, reserved=16) == ['/srv/db is full']


def test_inodes_run_out_only_where_they_are_limited():
    assert room(learnt(), 99, inodes=0) == ['/srv/db is full: it has no inodes left']
    assert room(learnt(), 99, inodes=0, files=0) == []


def test_a_read_only_file_system_is_not_unlearnt_when_the_service_closes_its_files():
    systems = learnt()
    mounts(systems, DATA._replace(read_only=True))
    for _ in range(3):
        systems.take_writes('db.service', Writes([], as_root=False))
    assert reasons(systems) == ['/srv/db is read-only']


@pytest.mark.parametrize(
    ('mount', 'searches'),
    [
        (DATA, [WRITES]),
        (DATA, [WRITES, WRITES, Writes([], False), Writes([], False)]),
        (DATA._replace(read_only=True), [WRITES] * 2),
        (DATA._replace(type='fuse.snapfuse'), [WRITES] * 2),
    ],
)
def test_what_is_not_written_to_for_long_may_be_unmounted(mount, searches):
    systems = learnt(mount, searches)
    mounts(systems)
    assert reasons(systems) == []


def test_an_unmount_is_a_fault_unless_it_is_brief_intended_or_an_automount():
    systems = learnt()
    mounts(systems)
    assert reasons(systems, 100 + CONFIRM / 2) == []
    assert reasons(systems) == ['/srv is not mounted']
    mounts(systems, DATA._replace(type='autofs'))
    assert reasons(systems) == []
    mounts(systems, intended=True)
    assert (reasons(systems), systems.saved()) == ([], {})


def test_a_mount_has_a_minute_to_return_after_a_reboot_whatever_hooks_ran():
    systems = learnt(searches=())
    systems.restore(json.loads(json.dumps(learnt().saved())), rebooted=True)
    mounts(systems, now=0, intended=True)
    assert reasons(systems, LASTING - 1) == []
    assert reasons(systems, LASTING) == ['/srv is not mounted']


def test_a_saved_fault_is_not_repeated_while_the_mounts_cannot_be_read():
    before = learnt()
    mounts(before)
    assert reasons(before) == ['/srv is not mounted']
    systems = FileSystems(following_db())
    systems.restore(before.saved(), rebooted=False)
    assert reasons(systems) == []
    mounts(systems, intended=True)
    assert reasons(systems) == ['/srv is not mounted']


@pytest.mark.parametrize('name', ['/srv', '/srv/', '/srv/db', 'db.service'])
def test_a_mount_is_forgotten(name):
    systems = learnt()
    mounts(systems)
    assert not systems.forget('/')
    assert systems.forget(name)
    assert reasons(systems) == []


def dropped(*assigned, lasting=LASTING):
    addresses = Addresses(booted=0)
    addresses.take(assigned, 100)
    addresses.advance(100 + lasting)
    addresses.take([], 200)
    assert addresses.lost() == []
    addresses.advance(addresses.due)
    return addresses


def test_an_address_is_lost_until_it_returns_or_is_forgotten():
    addresses = dropped(('eth0', '192.0.2.1'), ('br-ex', '2001:db8::1'))
    assert addresses.lost() == ['192.0.2.1', '2001:db8::1']
    addresses.take([('eth1', '192.0.2.1')], 300)
    assert addresses.forget('2001:DB8:0::1')
    assert addresses.lost() == []


def test_addresses_that_come_and_go_are_not_learnt_and_the_rest_are_bounded():
    assert dropped(('eth0', '192.0.2.1'), lasting=LASTING - 1).lost() == []
    assert dropped(('kube-ipvs0', '192.0.2.1'), ('br-0123456789ab', '192.0.2.2')).lost() == []
    assert len(dropped(*(('eth0', f'192.0.2.{n}') for n in range(200))).lost()) == 64


def test_an_address_has_a_minute_to_return_after_a_reboot():
    addresses = Addresses(booted=0)
    addresses.restore({'192.0.2.1': False})
    addresses.take([], 0)
    assert (addresses.lost(), addresses.due) == ([], LASTING)
    addresses.advance(LASTING)
    assert addresses.lost() == ['192.0.2.1']
