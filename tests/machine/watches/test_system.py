"""Watches on real systemd, D-Bus, snapd, mounts and sockets, and with the kernel's limits."""

import pytest

from kicker import TCP, Disk, File, Service, Snap, UnixSocket
from tests.machine.watches.remote import Remote, sh
from tests.unit.probes.feed import NEVER

pytestmark = pytest.mark.on_debian('12', '13')

SNAP_YAML = """
name: pair
version: '{version}'
confinement: classic
apps:
  left: {{command: run forever, daemon: simple}}
  right: {{command: run forever, daemon: simple}}
  spare: {{command: run forever, daemon: simple, install-mode: disable}}
  setup: {{command: run once, daemon: oneshot}}
"""


def add_unit(machine, name, extra=''):
    text = f'[Service]\nExecStart=/bin/sleep infinity\nExecReload=/bin/true\n{extra}'
    machine.run(['tee', f'/etc/systemd/system/{name}.service'], input=text)
    sh(machine, 'systemctl daemon-reload')


def install_snap(machine, version):
    sh(machine, 'mkdir -p /root/pair/meta; chmod 755 /root/pair')
    machine.run(['tee', '/root/pair/meta/snap.yaml'], input=SNAP_YAML.format(version=version))
    machine.run(['tee', '/root/pair/run'], input='#!/bin/sh\n[ $1 = once ] || exec sleep inf\n')
    sh(
        machine,
        'cd /root; chmod +x pair/run; snap pack pair --filename=pair.snap;'
        'snap install --classic --dangerous pair.snap',
    )


def states(feed):
    return [reading.data.get('state') for reading in feed.changes]


def test_each_transition_of_a_service_is_one_pushed_change(machine, start):
    feed = start(Service('life', period=NEVER))
    feed.until('not-ready', 'life.service is not installed')
    add_unit(machine, 'life', 'ExecStartPre=/bin/true\nExecStop=/bin/true')
    feed.until('not-ready', 'life.service is not running')
    for command, state in [
        ('start', 'active'),
        ('reload life; systemctl stop', 'inactive'),
        ('start', 'active'),
    ]:
        sh(machine, f'systemctl {command} life')
        feed.until(state=state)
    assert states(feed) == ['not-found', 'inactive', 'active', 'inactive', 'active']


def test_a_crash_and_its_automatic_restart_are_two_changes(machine, start):
    add_unit(machine, 'phoenix', 'Restart=always')
    sh(machine, 'systemctl start phoenix')
    feed = start(Service('phoenix', period=NEVER))
    feed.until('ready')
    sh(machine, 'systemctl kill --signal=KILL phoenix')
    feed.until('not-ready')
    feed.until('ready')
    assert len(feed.changes) == 3


def test_aliases_transient_units_and_odd_names_are_followed(machine, start):
    add_unit(machine, 'real')
    sh(
        machine,
        'cd /etc/systemd/system; ln -s real.service alias.service; systemctl daemon-reload',
    )
    feeds = [start(Service(name, period=NEVER)) for name in ('alias', '9-a.b_c')]
    for feed in feeds:
        feed.until('not-ready')
    sh(machine, 'systemctl start real; systemd-run --unit=9-a.b_c.service sleep infinity')
    for feed in feeds:
        feed.until('ready')
    sh(machine, 'systemctl stop real 9-a.b_c.service')
    for feed in feeds:
        feed.until('not-ready')


@pytest.mark.parametrize(
    'fault', ['systemctl daemon-reexec', 'systemctl restart dbus.socket dbus.service']
)
def test_nothing_is_missed_during_or_after(machine, start, fault):
    add_unit(machine, 'steady')
    sh(machine, 'systemctl start steady')
    feed = start(Service('steady', period=NEVER))
    feed.until('ready')
    sh(machine, f'kill -STOP {start.pid}; {fault}; systemctl stop steady; kill -CONT {start.pid}')
    feed.until('not-ready')
    sh(machine, 'systemctl start steady')
    feed.until('ready')


def test_a_frozen_bus_reads_unknown_until_it_thaws(machine, start):
    feed = start(Service('systemd-journald', period=NEVER, timeout=1))
    feed.until('ready')
    sh(machine, 'systemctl kill --signal=STOP dbus.service')
    try:
        assert feed.check().reason == 'systemd did not answer within 1 s'
    finally:
        sh(machine, 'systemctl kill --signal=CONT dbus.service')
    feed.until('ready')


def test_more_units_than_the_bus_allows_calls_or_rules_share_one_connection(machine, start):
    def sockets():
        return int(sh(machine, f'ls -l /proc/{start.pid}/fd | grep -c socket:'))

    add_unit(machine, 'many@')
    # systemd loads a stopped unit anew for each call, unless another unit refers to it. For this
    # many, that takes a busy host over a minute.
    units = ' '.join(f'many@{n}.service' for n in range(530))
    sh(machine, f'systemd-run --quiet --property=After="{units}" --remain-after-exit true')
    before = sockets()  # The event loop has a pair of its own.
    feeds = [start(Service(f'many@{n}', period=NEVER, timeout=60)) for n in range(530)]
    for feed in feeds:
        feed.until('not-ready')
    sh(machine, 'systemctl start many@0 many@529')
    feeds[0].until('ready')
    feeds[529].until('ready')
    assert sockets() == before + 1


def test_a_snap_from_install_to_removal(machine, start):
    # On a busy host, snapd 2.68 can answer nothing for over 10 s of an install.
    feed = start(Snap('pair', period=NEVER, timeout=60))
    named = start(Snap('pair', services=['spare', 'absent'], period=NEVER, timeout=60))
    feed.until('not-ready', 'snap pair is not installed', installed=False)
    install_snap(machine, '1.0')
    feed.until('ready', installed=True, revision='x1', version='1.0', stopped=[])
    assert len(feed.changes) == 2
    named.until('not-ready', 'snap pair has no service absent', stopped=['absent', 'spare'])

    sh(machine, 'snap stop pair')
    feed.until('not-ready', 'snap pair: left, right are not running')
    sh(machine, 'snap start pair.left; snap stop --disable pair.right')
    feed.until('ready')
    install_snap(machine, '2.0')
    feed.until('ready', revision='x2', version='2.0')
    sh(machine, 'snap disable pair')
    feed.until('not-ready', 'disabled', installed=True)
    sh(machine, 'snap remove --purge pair')
    feed.until('not-ready', installed=False)
    assert 'unknown' not in [reading.state for reading in feed.readings]


def test_a_snaps_service_is_followed_while_snapd_restarts_or_hangs(machine, start):
    install_snap(machine, '1.0')
    feed = start(Snap('pair', period=NEVER, timeout=30))
    hasty = start(Snap('pair', period=NEVER, timeout=2))
    feed.until('ready')
    hasty.until('ready')
    sh(machine, 'systemctl restart --no-block snapd.service')
    assert feed.check().ready
    sh(machine, 'systemctl start snapd.service; systemctl kill --signal=STOP snapd.service')
    try:
        assert hasty.check().reason == 'snapd did not answer within 2 s'
        sh(machine, 'systemctl stop snap.pair.left')
        feed.until('not-ready', stopped=['left'])
        hasty.until('not-ready', stopped=['left'])
    finally:
        sh(machine, 'systemctl kill --signal=CONT snapd.service')
    sh(machine, 'systemctl start snap.pair.left')
    feed.until('ready')
    hasty.until('ready')
    assert [reading.state for reading in feed.changes] == ['ready', 'not-ready', 'ready']


def test_a_file_made_while_the_inotify_queue_overflows_is_seen(machine, start):
    sh(machine, 'mkdir /run/flood; touch /run/flood/a')
    feed = start(File('/run/flood/ready', period=NEVER))
    feed.until('not-ready')
    pattern = start(File('/run/flood/read?', glob=True, period=NEVER))
    pattern.until('not-ready')
    pattern.check()
    flood = """
import os
for _ in range(int(open('/proc/sys/fs/inotify/max_queued_events').read()) // 4 + 1):
    os.rename('/run/flood/a', '/run/flood/b')
    os.rename('/run/flood/b', '/run/flood/a')
"""
    sh(machine, f'kill -STOP {start.pid}')
    try:
        machine.run(['python3', '-c', flood])
    finally:
        sh(machine, f'touch /run/flood/ready; kill -CONT {start.pid}')
    feed.until('ready')
    pattern.until('ready')


@pytest.mark.parametrize('limit', ['max_inotify_instances', 'max_inotify_watches'])
def test_files_are_polled_when_inotify_has_nothing_left(machine, limit):
    # The limit is that of a new user namespace, with only the monitor in it.
    script = f'echo 0 >/proc/sys/user/{limit} && exec "$@"'
    remote = Remote(machine, ['unshare', '--map-root-user', 'sh', '-c', script, 'sh'])
    try:
        feed = remote(File(f'/run/{limit}', period=NEVER))
        pattern = remote(File(f'/run/{limit}*', glob=True, period=NEVER))
        feed.until('not-ready')
        pattern.until('not-ready')
        sh(machine, f'touch /run/{limit}')
        feed.until('ready')
        pattern.until('ready')
    finally:
        log = remote.close()
    assert log.count('cannot use inotify') == 1


@pytest.mark.parametrize(
    ('limit', 'room'), [('max_inotify_instances', 1), ('max_inotify_watches', 4)]
)
def test_a_pattern_is_polled_when_inotify_has_too_little_left_for_its_tree(machine, limit, room):
    sh(machine, f'for n in $(seq 9); do mkdir -p /run/tree-{limit}/$n; done')
    script = f'echo {room} >/proc/sys/user/{limit} && exec "$@"'
    remote = Remote(machine, ['unshare', '--map-root-user', 'sh', '-c', script, 'sh'])
    try:
        feed = remote(File(f'/run/tree-{limit}/**/x', glob=True, period=NEVER))
        feed.until('not-ready')
        feed.check()
        sh(machine, f'touch /run/tree-{limit}/9/x')
        feed.until('ready')
    finally:
        log = remote.close()
    assert log == ''


def test_a_socket_activated_service_is_started_only_by_a_watch_that_connects(machine, start):
    unit = '[Socket]\nListenStream=8124\nListenStream=/run/lazy\nListenDatagram=/run/lazy-d\n'
    machine.run(['tee', '/etc/systemd/system/lazy.socket'], input=unit)
    add_unit(machine, 'lazy')
    feeds = [start(TCP(f'{host}:8124')) for host in ('[::1]', '127.0.0.5', machine.address)]
    feeds += [start(UnixSocket(path)) for path in ('/run/lazy', '/run/lazy-d')]
    assert {feed.check().state for feed in feeds} == {'not-ready'}
    sh(machine, 'systemctl start lazy.socket')
    assert {feed.check().state for feed in feeds} == {'ready'}
    assert sh(machine, 'systemctl show -P ActiveState lazy.service') == 'inactive'
    start(UnixSocket('/run/lazy', connect=True)).until('ready')
    start(Service('lazy.service')).until('ready')
    sh(machine, 'systemctl stop lazy.socket lazy.service')
    assert {feed.check().state for feed in feeds} == {'not-ready'}


def test_a_server_in_another_network_namespace_and_a_virtual_ip_that_moves(machine, start):
    sh(
        machine,
        """
        ip netns add peer; ip link add near type veth peer name far netns peer
        ip addr add 10.77.0.1/24 dev near; ip link set near up
        ip -n peer addr add 10.77.0.9/24 dev far; ip -n peer link set far up
        listen='systemd-socket-activate --accept -l'
        systemd-run -q -u far ip netns exec peer $listen /run/far -l 8125 true
        systemd-run -q -u near $listen 8126 true
        """,
    )
    start(UnixSocket('/run/far', period=0.1)).until('ready')
    start(TCP('127.0.0.1:8126', period=0.1)).until('ready')
    there, here = (start(TCP(f'10.77.0.9:{port}', period=0.5)) for port in (8125, 8126))
    there.until('ready')
    assert here.check().state == 'not-ready'
    sh(machine, 'ip addr add 10.77.0.9/32 dev near')
    assert (there.check().state, here.check().state) == ('not-ready', 'ready')
    sh(machine, 'systemctl stop near far; ip netns del peer')


def test_a_mount_and_an_unmount_are_seen_at_once(machine, start):
    sh(machine, 'mkdir -p /srv/volume/in /srv/source/in; touch /srv/source/in/flag')
    files = [
        start(File(path, glob='*' in path, period=NEVER))
        for path in ('/srv/volume/in/flag', '/srv/volume/*/flag', '/srv/**/volume/in/flag')
    ]
    disk = start(Disk('/srv/volume/in', min_free=0, period=NEVER))
    disk.until('ready')
    for feed in files:
        feed.until('not-ready')
    sh(machine, 'mount --bind /srv/source /srv/volume')
    for feed in files:
        feed.until('ready')
    assert disk.check().ready
    sh(machine, 'umount --lazy /srv/volume')
    for feed in files:
        feed.until('not-ready')
    disk.until('not-ready', '/srv/volume is not mounted', problems=['unmounted'])


def test_a_folder_that_is_also_mounted_in_a_hidden_one_is_followed(machine, start):
    sh(machine, 'mkdir -p /srv/twice/data /srv/twice/.backup/data')
    sh(machine, 'mount --bind /srv/twice/data /srv/twice/.backup/data')
    feed = start(File('/srv/twice/**/flag', glob=True, period=NEVER))
    feed.until('not-ready')
    for _ in range(3):  # The probes of its start may see the first change by chance.
        sh(machine, 'touch /srv/twice/data/flag')
        feed.until('ready', matches=['/srv/twice/data/flag'])
        sh(machine, 'rm /srv/twice/data/flag')
        feed.until('not-ready')
