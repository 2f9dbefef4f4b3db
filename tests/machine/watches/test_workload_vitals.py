"""What Workload asks the kernel, with Debian's servers, from within the daemon's sandbox.

The tests share one watch, which takes a minute to learn the machine. Each repairs what it broke.
"""

from pathlib import Path

import pytest

from kicker import Workload
from kicker._paths import Paths
from kicker._service.receipt import Needs
from kicker._service.unit_file import render
from tests.chaos.waiting import wait_for
from tests.machine.watches.remote import Remote, sh
from tests.testbed.packages import install_packages
from tests.unit.probes.feed import NEVER

pytestmark = pytest.mark.slow

NOTES = '/var/lib/kicker/vitals-0/watch-notes'
APP = """
import os, time
if os.path.exists('/run/broken'):
    os.kill(os.getpid(), 9)

def app(environ, start_response):
    time.sleep(float(environ['QUERY_STRING'] or 0))
    start_response('200 OK', [])
    return [b'ok']
"""
GUNICORN = 'ExecStart=gunicorn --pythonpath /opt app:app --bind'
UNITS = {
    'web': f'{GUNICORN} 127.0.0.1:8000',
    'backend': f'{GUNICORN} unix:/run/backend.sock',
    # As with WireGuard, the kernel holds the port, which is in the ephemeral range.
    'tunnel': 'Type=oneshot\nRemainAfterExit=yes\nExecStop=-ip link delete tunnel\n'
    'ExecStart=ip link add tunnel up type vxlan id 7 dstport 51820',
    'store': 'WorkingDirectory=/srv/remote\nExecStart=sleep infinity',
    'jujud-machine-0': 'ExecStart=sh -c "tinyproxy; exec sleep infinity"',
}
SET_UP = f"""
systemctl disable --now tinyproxy
systemctl stop redis-server
mount -t tmpfs -o size=8m,nr_inodes=200 data /var/lib/redis
chown redis: /var/lib/redis
mkdir -p /srv/exported /srv/remote /var/lib/kicker/vitals-0/code
bindfs /srv/exported /srv/remote
ip address add 192.0.2.10/32 dev eth0
systemctl enable --now nginx redis-server {' '.join(UNITS)}
"""
# In a container, the kernel refuses the options that it shows for a tmpfs.
REMOUNT = 'mount --options-mode ignore -o remount'
LEARNT = ['"80/tcp', '1883/', '6379/', '8000/', '8888/', '51820/', '/var/lib/redis', '192.0.2.10']
LEARNT += ['/srv/remote']


def sandbox():
    """Return a command that runs another with the daemon's own folders and restrictions."""
    needs = Needs(openings=Workload()._openings)
    text = render(Paths('vitals/0'), charm_folder=Path('/'), python='p', needs=needs)
    lines = text[text.index('StateDirectory=') : text.index('[Install]')].splitlines()
    settings = [f'--property={line}' for line in lines if line and not line.startswith('#')]
    return ['systemd-run', '--pipe', '--quiet', '--collect', *settings]


class Watched:
    def __init__(self, machine):
        self.machine = machine
        self.start()

    def start(self):
        self._remote = Remote(self.machine, sandbox())
        self.feed = self._remote(Workload(period=NEVER))

    def stop(self):
        assert self._remote.close() == ''

    def notes(self):
        return sh(self.machine, f'cat {NOTES}/*.json || true')

    def breaks(self, script, reason):
        sh(self.machine, script)
        assert self.feed.until('not-ready', reason).reason == reason

    def recovers(self, script):
        sh(self.machine, script)
        self.feed.until('ready')

    def stays_ready(self, script):
        before = len(self.feed.readings)
        sh(self.machine, script)
        # A fault takes a moment to count, so one that comes later and takes longer is the proof.
        frozen = 'mosquitto.service is frozen'
        self.breaks('systemctl kill -s STOP mosquitto', frozen)
        self.recovers('systemctl kill -s CONT mosquitto')
        assert {each.reason for each in self.feed.readings[before:] if not each.ready} == {frozen}


@pytest.fixture(scope='module')
def learnt(machine):
    install_packages(machine, 'bindfs', 'gunicorn', 'mosquitto', 'redis-server', 'tinyproxy')
    machine.run(['tee', '/opt/app.py'], input=APP)
    for name, settings in UNITS.items():
        text = f'[Service]\n{settings}\n[Install]\nWantedBy=multi-user.target\n'
        machine.run(['tee', f'/etc/systemd/system/{name}.service'], input=text)
    sh(machine, SET_UP)
    watched = Watched(machine)
    wait_for('all to be learnt', lambda: all(map(watched.notes().__contains__, LEARNT)), 150)
    assert [each.state for each in watched.feed.changes] == ['ready']
    yield watched
    watched.stop()


@pytest.fixture
def watched(learnt):
    assert learnt.feed.check().ready
    return learnt


def test_a_port_that_closes_is_a_fault_even_after_a_restart_of_the_watch(watched):
    reason = 'port 6379 of redis-server.service is closed'
    watched.breaks('redis-cli config set port 6380', reason)
    wait_for('the note', lambda: '"6379/tcp", null, false, [], true' in watched.notes(), 60)
    watched.stop()
    watched.start()
    assert watched.feed.until().reason == reason
    watched.recovers('redis-cli -p 6380 config set port 6379')


def test_a_reload_and_a_move_to_ipv6_are_no_fault(watched):
    watched.stays_ready('systemctl reload nginx mosquitto; redis-cli config set bind ::1')
    watched.stays_ready('redis-cli -h ::1 config set bind 127.0.0.1')


@pytest.mark.parametrize(
    ('service', 'listener', 'curl'),
    [
        ('web', 'port 8000', '127.0.0.1:8000'),
        ('backend', 'socket /run/backend.sock', '--unix-socket /run/backend.sock localhost'),
    ],
)
def test_workers_that_die_as_they_boot_leave_the_queue_stuck(watched, service, listener, curl):
    watched.breaks(
        f'touch /run/broken; pkill -KILL -P $(systemctl show -P MainPID {service})\n'
        f'systemd-run --quiet --collect curl {curl}',
        f'{listener} of {service}.service is not accepting connections',
    )
    watched.recovers('rm /run/broken')


def test_a_worker_that_hangs_in_a_request_leaves_the_queue_stuck(watched):
    watched.breaks(
        'for n in 1 2; do systemd-run --collect --unit=client$n curl 127.0.0.1:8000/?25; done',
        'port 8000 of web.service is not accepting connections',
    )
    # The next worker takes the second request, which must not be left to hang either.
    kill = 'pkill -KILL -P $(systemctl show -P MainPID web)'
    watched.recovers(f'until curl -s -m 2 127.0.0.1:8000; do {kill}; done')


def test_a_queue_behind_a_busy_worker_is_not_stuck(watched):
    watched.stays_ready("""
        for server in '127.0.0.1:8000' '--unix-socket /run/backend.sock localhost'; do
            for client in 1 2 3 4 5 6; do curl -s "$server/[1-10]?0.1" & done
        done; wait
    """)


def test_a_stopped_server_is_frozen(watched):
    watched.breaks('systemctl kill -s STOP mosquitto', 'mosquitto.service is frozen')
    watched.recovers('systemctl kill -s CONT mosquitto')


def test_a_daemon_that_a_hook_started_counts(watched):
    tinyproxy = '$(cat /run/tinyproxy/tinyproxy.pid)'
    watched.breaks(f'kill -STOP {tinyproxy}', 'tinyproxy is frozen')
    watched.recovers(f'kill -CONT {tinyproxy}')
    watched.breaks(f'kill -KILL {tinyproxy}', 'port 8888 of tinyproxy is closed')
    watched.recovers('systemctl restart jujud-machine-0')


def test_the_port_of_a_one_shot_counts(watched):
    watched.breaks('ip link set tunnel down', 'UDP port 51820 of tunnel.service is closed')
    watched.recovers('ip link set tunnel up')


@pytest.mark.parametrize(
    ('fault', 'reason', 'repair'),
    [
        ('cat /dev/zero >junk || true', 'is full', 'rm junk'),
        ('touch $(seq -f junk%g 200) || true', 'is full: it has no inodes left', 'rm junk*'),
        (f'{REMOUNT},ro $PWD', 'is read-only', f'{REMOUNT},rw $PWD'),
        ('umount --lazy $PWD', 'is not mounted', 'mount -t tmpfs data $PWD'),
    ],
)
def test_the_file_system_of_a_service_fails(watched, fault, reason, repair):
    watched.breaks(f'cd /var/lib/redis; {fault}', f'/var/lib/redis {reason}')
    watched.recovers(f'cd /var/lib/redis; {repair}')


def test_a_mount_whose_server_hangs_is_not_answering(watched):
    server = sh(watched.machine, 'pidof bindfs').strip()
    watched.breaks(f'kill -STOP {server}', '/srv/remote is not answering')
    watched.recovers(f'kill -CONT {server}')


def test_a_dropped_address_is_a_change_but_no_fault(watched):
    sh(watched.machine, 'ip address delete 192.0.2.10/32 dev eth0')
    watched.feed.until('ready', **{'lost-addresses': ['192.0.2.10']})
    sh(watched.machine, 'ip address add 192.0.2.10/32 dev eth0')
    wait_for('its return', lambda: 'lost-addresses' not in watched.feed.check().data, 60)
