"""The levels, with the kernel's numbers replaced. The machine tier fills real file systems."""

import errno
import os
import random
import threading

import pytest

from kicker import Disk, Reading
from kicker._daemon.watch_set import WatchSet
from kicker._delivery.ledger import Ledger
from kicker._probes.files import disk_notes, host_mounts
from kicker._probes.files.mounts import Mount, parse_table
from kicker._protocol.settings import undefined
from kicker._watches.sizes import parse_size
from kicker._watches.specs import to_spec
from tests.unit.probes.feed import NEVER

BLOCK = 2**20


@pytest.fixture
def usage(monkeypatch):
    """Sets what statvfs says, in blocks of 1 MiB."""

    def usage(free, *, reserved=0, size=1000, inodes=10_000, free_inodes=5000):
        blocks = size + reserved, free + reserved, free
        fields = 4096, BLOCK, *blocks, inodes, free_inodes, free_inodes, 0, 255
        monkeypatch.setattr(os, 'statvfs', lambda _: os.statvfs_result(fields))

    return usage


@pytest.fixture
def watch(start, tmp_path):
    return lambda **options: start(Disk(tmp_path, period=NEVER, **options))


@pytest.mark.parametrize(
    ('text', 'shown', 'size'),
    [
        ('10%', '10%', 100),
        (' 2.50 % ', '2.5%', 25),
        ('5 GiB', '5 GiB', 5 * 2**30),
        ('5g', '5 GiB', 5 * 2**30),
        ('.5Ti', '0.5 TiB', 2**39),
        ('500MB', '500 MB', 5e8),
        ('100\N{NO-BREAK SPACE}kB', '100 KB', 1e5),
        ('4096', '4096 B', 4096),
        ('0', '0 B', 0),
    ],
)
def test_sizes(text, shown, size):
    assert Disk('/', min_free=text).min_free == shown
    assert parse_size(shown).in_bytes(1000) == size


@pytest.mark.parametrize(
    ('size', 'message'),
    [
        (10, 'needs a unit: write 10% or 10 GiB'),
        ('0.1', 'needs a unit'),
        ('100%', 'must be under 100%'),
        *((each, 'must be like 10%') for each in ('', '-1G', '1,5 GB', '5 gigs', 'nan', -200)),
    ],
)
def test_what_is_no_size(size, message):
    with pytest.raises(ValueError, match=f'cannot define Disk: min_free {message}'):
        Disk('/', min_free=size)


def test_a_real_file_system_has_some_room_but_not_any_amount(watch, tmp_path):
    reading = watch(min_free='1 KiB').until()
    assert (reading.ready, reading.data) == (True, {'problems': []})
    assert reading.reason == f'{tmp_path} has at least 1 KiB free'
    watch(min_free='900 PiB').until('not-ready', 'fell below 900 PiB free', problems=['space'])


def test_a_path_that_appears_is_pushed(start, tmp_path):
    feed = start(Disk(tmp_path / 'a/b', min_free=0, period=NEVER))
    feed.until('not-ready', 'does not exist', problems=['missing'])
    (tmp_path / 'a/b').mkdir(parents=True)
    feed.until('ready')


@pytest.mark.parametrize('min_free', ['10%', '100 MiB'])
def test_a_level_near_the_limit_does_not_flap(watch, usage, min_free):
    usage(500)
    feed = watch(min_free=min_free)
    for free, ready in (100, True), (99, False), (101, False), (109, False), (111, True):
        usage(free, reserved=50)
        assert feed.check().ready == ready, free
    assert len(feed.changes) == 3


def test_an_empty_disk_recovers_whatever_the_limit(watch, usage):
    usage(900)
    feed = watch(min_free='99%')
    feed.until('not-ready')
    usage(1000)
    assert feed.check().ready


def test_a_restart_keeps_the_side_of_the_limit(watch, usage, tmp_path, monkeypatch):
    monkeypatch.setenv('STATE_DIRECTORY', f'{tmp_path}/state')
    readings = []
    for free in 105, 99, 105, 120, 105:
        usage(free)
        readings.append((feed := watch()).until())
        feed.stop()
    assert [reading.ready for reading in readings] == [True, False, False, True, True]
    assert len(set(readings)) == 2
    assert not any('space' in note.read_text() for note in tmp_path.glob('state/*/*'))


def test_a_note_that_cannot_be_saved_hides_no_reading(watch, usage, tmp_path, monkeypatch):
    (tmp_path / 'state').touch()
    monkeypatch.setenv('STATE_DIRECTORY', f'{tmp_path}/state')
    usage(0)
    feed = watch()
    assert feed.until().state == 'not-ready'
    (tmp_path / 'state').unlink()
    feed.check()
    assert list(tmp_path.glob('state/*/*'))


@pytest.mark.parametrize(
    ('inodes', 'free', 'problems'),
    [(10_000, 100, []), (10_000, 99, ['inodes']), (10**8, 1000, []), (50, 0, ['inodes'])],
)
def test_inodes_must_be_left(watch, usage, inodes, free, problems):
    usage(500, inodes=inodes, free_inodes=free)
    assert watch().until().data == {'problems': problems}


@pytest.mark.parametrize(('inodes', 'free'), [(0, 0), (1234, -1), (-1, -1)])
def test_a_file_system_may_not_count_inodes(watch, usage, inodes, free):
    usage(500, inodes=inodes, free_inodes=free)
    assert watch().until().ready


def test_a_file_system_without_a_size_is_unknown(start):
    start(Disk('/proc')).until('unknown', 'the file system of /proc reports no size')


def test_a_mount_that_hangs_costs_one_thread_and_no_other_watch(start, monkeypatch, tmp_path):
    real, thaw, calls = os.statvfs, threading.Event(), []

    def statvfs(path):
        if path == '/proc':  # A mount of another device.
            calls.append(path)
            thaw.wait()
        return real(tmp_path)

    monkeypatch.setattr(os, 'statvfs', statvfs)
    feed = start(Disk('/proc', min_free=0, period=NEVER, timeout=0.3))
    try:
        feed.until('unknown', 'did not answer within 0.3 s')
        assert feed.check().state == 'unknown'
        assert start(Disk(tmp_path, min_free=0)).until().ready
        assert calls == ['/proc']
    finally:
        thaw.set()
    assert any(feed.check().ready for _ in range(20))


TABLE = rb"""
20 1 8:1 / / rw shared:1 - ext4 /dev/sda1 rw,errors=remount-ro
21 20 8:2 / /srv/db rw - ext4 /dev/sda2 rw
22 20 8:3 / /srv ro - xfs /dev/sda3 rw
23 20 8:4 / /a\040b rw - ext4 /dev/sda4 ro
24 23 0:9 / /a\040b rw - tmpfs  rw
25 20 8:5 / /broken rw - ext4 /dev/sda5 rw,emergency_ro
26 20 8:6 / /failed rw - ext4 /dev/sda6 ro
"""


@pytest.mark.parametrize(
    ('path', 'mount'), [('/', '20'), ('/srv2', '20'), ('/srv/db/x', '22'), ('/a b/c', '24')]
)
def test_a_later_mount_covers_an_earlier_one(path, mount):
    assert host_mounts.holding(path, parse_table(TABLE)).id == mount


def test_what_counts_as_read_only():
    found = [mount.point for mount in parse_table(TABLE) if mount.read_only]
    assert found == ['/srv', '/a b', '/broken', '/failed']


@pytest.fixture
def mount(monkeypatch, tmp_path):
    """Sets the host's table. Each mount is a folder under `tmp_path`, a device and a type."""
    monkeypatch.setenv('STATE_DIRECTORY', f'{tmp_path}/state')
    (tmp_path / 'data/db').mkdir(parents=True)

    def mount(*mounts):
        table = [Mount('0', '0', 'root', '/', 'ext4', False)]
        for number, (folder, device, kind) in enumerate(mounts, 1):
            point = str(tmp_path / folder)
            parent = host_mounts.holding(point, table).id
            table.append(Mount(str(number), parent, device, point, kind, False))
        monkeypatch.setattr(host_mounts.HostMounts, 'read', lambda _: table)

    return mount


VOLUME = 'data', 'sdb', 'ext4'


@pytest.fixture
def disk(start, tmp_path):
    return lambda path='data', min_free=0, **options: start(
        Disk(tmp_path / path, min_free=min_free, period=NEVER, **options)
    )


@pytest.mark.parametrize('path', ['data', 'data/', 'data/db', 'link'])
def test_a_volume_must_stay_mounted_across_restarts(disk, mount, tmp_path, path):
    (tmp_path / 'link').symlink_to('data/db')
    mount()
    feed = disk(path)
    assert feed.until().ready
    mount(VOLUME)
    assert feed.check().ready
    mount()
    lost = Reading('not-ready', f'{tmp_path}/data is not mounted', {'problems': ['unmounted']})
    assert feed.check() == lost
    feed.stop()
    feed = disk(path, min_free='1 KiB')
    assert feed.until() == lost
    mount(('data', 'sdc', 'xfs'))
    assert feed.check().ready


def test_a_path_that_went_with_its_volume_says_both(disk, mount, tmp_path):
    mount(VOLUME)
    (feed := disk('data/db')).until('ready')
    mount()
    (tmp_path / 'data/db').rmdir()
    assert feed.check().data == {'problems': ['missing', 'unmounted']}


@pytest.mark.parametrize(
    'left',
    [('data', 'root', 'ext4'), ('data', 'auto', 'autofs'), ('.', 'sda', 'ext4')],
    ids=['a bind mount of the folder underneath', 'an automount', 'the volume around it'],
)
def test_another_mount_is_not_taken_for_the_volume(disk, mount, left):
    mount(left, VOLUME)
    (feed := disk()).until('ready')
    mount(left)
    assert feed.check().data == {'problems': ['unmounted']}


@pytest.mark.parametrize('error', [OSError(errno.ENODEV, 'No such device'), TimeoutError()])
def test_an_automount_that_fails_is_not_ready(disk, mount, mocker, error):
    mount(('data', 'auto', 'autofs'))
    mocker.patch('os.statvfs', side_effect=error)
    assert disk().until().data == {'problems': ['unmounted']}


@pytest.mark.parametrize('way', ['forget the mount', 'forget the path', 'turn the link'])
def test_a_volume_may_go_for_good(disk, mount, monitor, tmp_path, way):
    (link := tmp_path / 'link').symlink_to('data/db')
    mount(VOLUME)
    (feed := disk('link')).until('ready')
    assert not monitor.call(lambda: feed.runner.forget(str(link)))
    mount()
    assert not feed.check().ready
    assert not monitor.call(lambda: feed.runner.forget('/other'))
    if way == 'turn the link':
        link.unlink()
        link.symlink_to('.')
    else:
        name = f'{tmp_path}/data/' if 'mount' in way else str(link)
        assert monitor.call(lambda: feed.runner.forget(name))
    assert feed.check().ready
    feed.stop()
    assert disk('link').until().ready


@pytest.fixture(params=['in one daemon', 'with a restart before each step'])
def define(request, start, tmp_path):
    """Gives a watch set these watches, and returns the problems that each then reads."""
    feeds, ledger = {}, Ledger(lambda: 0.0, random.Random())

    def new_set():
        return WatchSet(
            lambda name, watch, _: feeds.update({name: start(watch)}), print, disk_notes.keep_only
        )

    sets = [new_set()]

    def spec(options):
        if options is None:
            return undefined('its callable failed')
        options = {'path': 'data', 'min_free': 0, **options}
        return to_spec(Disk(f'{tmp_path}/{options.pop("path")}', period=NEVER, **options))

    def define(**watches):
        specs = {name: spec(options) for name, options in watches.items()}
        if 'restart' in request.param:
            sets.append(new_set())
            sets[-1].define({}, lambda _: ledger)  # As if it could not read its settings.
        for name in list(feeds):
            if name not in sets[-1].entries or sets[-1].entries[name].spec != specs.get(name):
                feeds.pop(name).stop()
        sets[-1].define(specs, lambda _: ledger)
        return {name: feed.check().data['problems'] for name, feed in feeds.items()}

    return define


@pytest.mark.parametrize(
    ('meanwhile', 'problems'),
    [
        ({}, []),
        ({'other': None}, []),
        ({'a': {'expect_mount': False}}, []),
        ({'a': {'path': '.'}}, []),
        ({'a': None}, ['unmounted']),
        ({'a': {'min_free': '1 KiB'}}, ['unmounted']),
        ({'renamed': {'path': 'data/'}}, ['unmounted']),
        ({'a': {}, 'b': {'expect_mount': False}}, ['unmounted']),
    ],
    ids=str,
)
def test_a_mount_is_remembered_while_a_watch_expects_it(define, mount, meanwhile, problems):
    mount(VOLUME)
    assert define(a={}, b={'min_free': '2 KiB'}) == {'a': [], 'b': []}
    mount()
    define(**meanwhile)
    define(**meanwhile)
    assert define(a={}) == {'a': problems}


def test_a_dropped_watch_leaves_no_note(define, mount, tmp_path):
    mount(VOLUME)
    assert define(a={'min_free': '900 PiB'}) == {'a': ['space']}
    define()
    assert [each.name for each in tmp_path.glob('state/*/*')] == ['disk-watches.json']
