"""Address, Certificate, Disk, File patterns and sockets, in the installed service's sandbox."""

import json

import pytest

from tests.chaos import faults
from tests.chaos.unit import wait_for

pytestmark = pytest.mark.on_debian('12', '13')

# With an hour's period, only a push explains a change. Room on a disk has to be asked for.
WATCHES = """
import os
import ops

class Spy(ops.Object):
    def on_transition(self, event):
        note(f'transition {event.previous.data} to {event.reading.data}')

watches = dict(
    ip=kicker.Address(period=3600),
    tls=kicker.Certificate('/home/ubuntu/own/tls.pem', period=3600),
    room=kicker.Disk('/srv/small', min_free='50%', period=3600),
    bound=kicker.Disk('/srv/bound', min_free='1 MiB', period=3600),
    crts=kicker.File('/home/*/own/*.pem', glob=True, content=True, period=3600),
    port=kicker.TCP('127.0.0.1:8443', connect=False, period=0.5),
    served=kicker.Certificate('127.0.0.1:8443', same_as='/home/ubuntu/own/tls.pem'),
    admin=kicker.UnixSocket('/tmp/own/admin.sock', period=3600),
)
if os.path.exists('/run/drop-bound'):
    del watches['bound']
charm.host, charm.spy = kicker.Kicker(charm, watches, key='host'), Spy(charm, 'spy')
for name in 'ip', 'tls', 'room', 'crts':
    charm.framework.observe(charm.host.on[name].transition, charm.spy.on_transition)
"""

# Fills a file system of 100 MiB at each boot, before the daemon starts.
SMALL = """
[Unit]
DefaultDependencies=no
After=local-fs.target
Before=sysinit.target
[Service]
Type=oneshot
ExecStart=mount -t tmpfs -o size=100M,nr_inodes=200 small /srv/small
ExecStart=fallocate -l 48M /srv/small/ballast
[Install]
WantedBy=sysinit.target
"""

CHECK = "charm.host.check('room')"

RENEW = """
cd /home/ubuntu/own
openssl req -x509 -newkey ed25519 -nodes -subj /CN=db -days $1 -keyout new -out new 2>/dev/null
chown ubuntu new; mv new tls.pem
"""
SERVE = 'systemd-run -q -u tls openssl s_server -www -port 8443 -cert /home/ubuntu/own/tls.pem'


@pytest.fixture(scope='module', autouse=True)
def watches(deployed):
    deployed.sh.write('/etc/systemd/system/small.service', SMALL)
    deployed.sh("""
        mkdir /srv/small /srv/bound; install -d -m 700 -o ubuntu /home/ubuntu/own
        systemctl enable --quiet --now small
    """)
    deployed.settle()
    with deployed.on('init', WATCHES):
        deployed.hook()
        yield


def readings(unit):
    watches = json.loads(unit.sh('kicker status --format json || true'))['watches']
    return {name.removeprefix('host/'): reading for name, reading in watches.items()}


def until(unit, name, state, **data):
    def found():
        reading = readings(unit)[name]
        return reading['state'] == state and data.items() <= reading['data'].items() and reading

    return wait_for(f'{name} to be {state} with {data}', found)


def fill(unit, mebibytes):
    unit.sh('cd /srv/small; truncate -s $1M ballast; fallocate -l $1M ballast', mebibytes)
    unit.hook(CHECK)


def test_each_kind_sees_the_host_from_the_strict_sandbox(unit):
    assert unit.show('ProtectSystem') == 'strict'
    own = unit.sh.machine.address
    until(unit, 'ip', 'ready', interface='eth0', addresses=[own])
    unit.sh('ip addr add fd00::5/64 dev eth0 nodad')
    until(unit, 'ip', 'ready', addresses=[own, 'fd00::5'])
    unit.sh('ip addr del fd00::5/64 dev eth0')

    until(unit, 'crts', 'not-ready', matches=[])
    unit.sh(RENEW, 10)
    until(unit, 'tls', 'not-ready', validity='expiring')
    unit.sh(RENEW, 90)
    until(unit, 'tls', 'ready', subject='db')
    unit.sh(SERVE)
    until(unit, 'port', 'ready')
    until(unit, 'served', 'ready', subject='db', stale=False)
    unit.sh(RENEW, 91)
    until(unit, 'served', 'not-ready', stale=True)
    unit.sh('systemctl stop tls')
    until(unit, 'crts', 'ready', matches=['/home/ubuntu/own/tls.pem'])
    assert 'polling' not in unit.journal()  # So watchdog runs, from the daemon's copy of it.
    unit.sh('test -d /proc/$1/cwd/watchdog', unit.show('MainPID'))

    until(unit, 'admin', 'not-ready')
    unit.sh("""
        install -d -m 700 -o ubuntu /tmp/own
        systemd-run --quiet --uid=ubuntu systemd-socket-activate -a -l /tmp/own/admin.sock true
    """)
    until(unit, 'admin', 'ready')


def test_a_disk_is_read_only_or_unmounted_when_the_host_has_it_so(unit):
    until(unit, 'bound', 'ready')
    until(unit, 'room', 'ready')
    unit.sh('mount --bind /srv/small /srv/bound; mount -o remount,bind,ro /srv/bound')
    until(unit, 'bound', 'not-ready', problems=['read-only'])
    assert readings(unit)['room']['state'] == 'ready'
    unit.sh('umount /srv/bound; mount --options-mode=ignore -o remount,ro /srv/small')
    until(unit, 'bound', 'not-ready', problems=['unmounted'])
    unit.sh('kicker forget /srv/bound')
    assert readings(unit)['bound']['state'] == 'ready'
    until(unit, 'room', 'not-ready', problems=['read-only'])
    unit.sh('mount --options-mode=ignore -o remount,rw /srv/small')
    unit.sh('cd /srv/small; touch $(seq 198)')
    unit.hook(CHECK)
    until(unit, 'room', 'not-ready', problems=['inodes'])
    unit.sh('rm /srv/small/[0-9]*')
    unit.hook(CHECK)
    until(unit, 'room', 'ready')


def test_a_dropped_disk_watch_forgets_its_mount(unit):
    unit.sh('mount -t tmpfs once /srv/bound')
    unit.hook("charm.host.check('bound')")
    unit.sh('umount /srv/bound')
    until(unit, 'bound', 'not-ready', problems=['unmounted'])
    unit.sh('touch /run/drop-bound')
    unit.hook()
    assert 'bound' not in readings(unit)
    unit.sh('rm /run/drop-bound')
    unit.hook()
    until(unit, 'bound', 'ready')


def test_a_restart_and_a_reboot_are_no_transition(unit):
    unit.sh(RENEW, 90)
    fill(unit, 60)
    fill(unit, 48)  # Above the limit, but not by enough to recover.
    until(unit, 'room', 'not-ready', problems=['space'])
    unit.sh('mount -t tmpfs once /srv/bound')  # A reboot does not bring it back.
    unit.hook("charm.host.check('bound')")
    # A second address, which comes back only when the test says, as if DHCP were slow.
    unit.sh('ip addr add fd00::6/64 dev eth0 nodad')
    until(unit, 'ip', 'ready', addresses=[unit.sh.machine.address, 'fd00::6'])
    unit.settle()
    assert any('fd00::6' in note for note in unit.notes())
    unit.forget()

    unit.sh('systemctl restart $1', unit.service)
    wait_for('a kick', unit.kicks)
    unit.settle()
    faults.reboot(unit)
    wait_for('the daemon', unit.summary)
    wait_for('the wait for the network', lambda: 'after a boot' in readings(unit)['ip']['reason'])
    unit.sh('ip addr add fd00::6/64 dev eth0 nodad')
    until(unit, 'ip', 'ready')
    wait_for('the start hook', lambda: unit.dispatches('start'))
    unit.settle()
    assert unit.notes() == []
    until(unit, 'bound', 'not-ready', problems=['unmounted'])
