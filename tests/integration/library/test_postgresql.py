"""The PostgreSQL example on Debian's real server. Each test goes on from the one before."""

import json
import os
import re
import zipfile

import jubilant
import pytest

from tests.testbed.machines import Lxd
from tests.testbed.packages import install_packages
from tests.testbed.packing import pack

pytestmark = pytest.mark.slow

APP, CLIENT = 'postgresql', 'database-client'
FIRST, SECOND = 'postgresql/0', 'postgresql/1'
SERVICE = 'kicker-postgresql-1.service'
CERTIFICATE, KEY = '/etc/ssl/certs/ssl-cert-snakeoil.pem', '/etc/ssl/private/ssl-cert-snakeoil.key'
TRANSITION = 'The role went from'
ANALYZES = "SELECT analyze_count FROM pg_stat_user_tables WHERE relname = 'orders'"
PRIMARY = {SECOND: ('active', '^primary')}


@pytest.fixture(scope='module', autouse=True)
def deployed(cluster):
    juju, charm = cluster.juju, pack('examples/postgresql')
    juju.cli('add-machine', '-n', '2')
    status = cluster.wait(
        lambda s: [m.juju_status.current for m in s.machines.values()] == ['started'] * 2
    )
    if not os.environ.get('JUJU_CONTROLLER'):  # The bed has no network for the charm's apt.
        for machine in status.machines.values():
            install_packages(Lxd.attach().machine(machine.instance_id), 'postgresql')
    juju.deploy(charm, to='0')
    juju.deploy(pack('tests/charms/database-client'), to='0')
    juju.integrate(APP, CLIENT)
    cluster.expect({FIRST: ('active', '^primary$')})
    cluster.sh(FIRST, 'systemctl stop postgresql')
    juju.add_unit(APP, to='1')


def sql(cluster, unit, statement):
    return cluster.sh(unit, f'cd /; sudo -u postgres psql -At -c "{statement}"')


def expect_endpoint(cluster, unit):
    address = cluster.juju.status().apps[APP].units[unit].public_address
    cluster.expect({f'{CLIENT}/0': ('active', f'^{re.escape(address)}:5432$')})


def next_revision(folder):
    """Return the charm with its probe's module edited, so that a refresh replaces the daemon."""
    path = folder / 'postgresql.charm'
    with zipfile.ZipFile(pack('examples/postgresql')) as old, zipfile.ZipFile(path, 'w') as new:
        for entry in old.infolist():
            edit = b'# The next revision.\n' if entry.filename == 'src/postgresql.py' else b''
            new.writestr(entry, old.read(entry) + edit)
    return path


def daemon_log(cluster):
    """Return the daemon's log, or nothing while it or its machine is down."""
    try:
        text = cluster.sh(SECOND, 'kicker log --format json')
    except jubilant.CLIError:
        return []
    return [json.loads(line) for line in text.splitlines()]


def await_new_daemon(cluster, *, since):
    """Wait for a daemon that started after this time, and for its delivery of the role."""

    def starts():
        log = daemon_log(cluster)
        return [e['time'] for e in log if e['event'] == 'start' and e['time'] > since]

    await_delivery(cluster, since=cluster.eventually('a new daemon', starts)[-1])


def await_delivery(cluster, *, since):
    """Wait until the charm has acknowledged a known role that was read after this time."""

    def delivered():
        log = [entry for entry in daemon_log(cluster) if entry['time'] > since]
        known = [e['time'] for e in log if (e.get('watch'), e.get('state')) == ('role', 'ready')]
        kicks = [e['time'] for e in log if 'role' in e.get('causes', ())]
        return known and kicks and kicks[-1] > known[-1]

    cluster.eventually('a kick for the role', delivered)
    cluster.eventually(
        'no more kicks', lambda: 'up to date' in cluster.sh(SECOND, 'kicker status || :')
    )
    cluster.expect(PRIMARY)


def assert_one_transition(cluster):
    assert cluster.count_in_log(SECOND, TRANSITION) == 1
    assert sql(cluster, SECOND, ANALYZES) == '1'
    expect_endpoint(cluster, SECOND)


def test_the_copy_waits_for_the_primary_with_no_further_hook(cluster):
    cluster.expect({SECOND: ('waiting', '^waiting for the primary$')})
    waiting = 'kicker wait source --state not-ready --timeout 0 || :'
    cluster.eventually('a wait', lambda: 'is not-ready' in cluster.sh(SECOND, waiting))

    cluster.sh(FIRST, 'systemctl start postgresql')

    cluster.expect({SECOND: ('active', '^replica$')})
    assert cluster.count_in_log(SECOND, 'Cannot copy') == 0


def test_the_replica_follows_the_published_primary(cluster):
    expect_endpoint(cluster, FIRST)

    sql(cluster, FIRST, 'CREATE TABLE orders AS SELECT 1 AS id')

    query = "SELECT tablename FROM pg_tables WHERE tablename = 'orders'"
    cluster.eventually('replication', lambda: sql(cluster, SECOND, query))
    assert [cluster.count_in_log(unit, TRANSITION) for unit in (FIRST, SECOND)] == [0, 0]


def test_a_promotion_by_hand_moves_the_endpoint(cluster):
    sql(cluster, SECOND, 'SELECT pg_promote()')

    expect_endpoint(cluster, SECOND)
    cluster.expect({**PRIMARY, FIRST: ('blocked', 'retired')})
    assert 'no response' in cluster.sh(FIRST, 'pg_isready || :')
    assert cluster.count_in_log(SECOND, f'{TRANSITION} replica to primary') == 1
    cluster.eventually('ANALYZE', lambda: sql(cluster, SECOND, ANALYZES) != '0')
    assert_one_transition(cluster)


def test_a_notice_from_postgres_arrives(cluster):
    cluster.sh(SECOND, 'sudo -u postgres $(cut -d" " -f3- /etc/cron.d/postgresql-backup)')

    cluster.expect({SECOND: ('active', r'^primary, backed up \d{4}-')})
    assert cluster.count_in_log(SECOND, 'User postgres made a backup') == 1


def test_a_short_certificate_shows_and_its_renewal_is_served(cluster):
    def issue(name, days):
        new = f'openssl req -x509 -key {KEY} -subj /CN={name} -days {days} -out /run/new.pem'
        cluster.sh(SECOND, f'{new}; install -m 644 /run/new.pem {CERTIFICATE}')

    issue('short', 7)
    cluster.expect({SECOND: ('waiting', '^certificate: .*expires')})

    issue('renewed', 365)
    cluster.expect(PRIMARY)
    served = 'openssl s_client -starttls postgres -connect 127.0.0.1:5432 </dev/null 2>&1 || :'
    cluster.eventually('a reload', lambda: re.search('CN ?= ?renewed', cluster.sh(SECOND, served)))


def test_a_full_disk_shows(cluster):
    # The server's files stay in view, on a mount of their own. Only the folder above is small.
    shrink = """
        mkdir /run/small; mount -t tmpfs -o size=1m,mode=755 tmpfs /run/small
        cd /var/lib/postgresql; version=$(ls -d [0-9]*)
        cp set-up-by-charm /run/small; mkdir /run/small/$version
        mount --bind $version /run/small/$version
        head -c 1000k /dev/zero >/run/small/filler
        mount --rbind /run/small /var/lib/postgresql
    """
    cluster.sh(SECOND, shrink)
    try:
        cluster.expect({SECOND: ('waiting', '^disk: ')})
    finally:
        cluster.sh(SECOND, 'umount --lazy /var/lib/postgresql')
    cluster.expect({SECOND: ('waiting', '^disk: /var/lib/postgresql is not mounted$')})
    cluster.sh(SECOND, 'kicker forget /var/lib/postgresql')
    cluster.expect(PRIMARY)


def test_a_restart_of_the_server_is_no_transition(cluster):
    cluster.sh(SECOND, 'systemctl stop postgresql; kicker wait role --state unknown')
    cluster.expect({SECOND: ('waiting', '^server: ')})
    since = daemon_log(cluster)[-1]['time']

    cluster.sh(SECOND, 'systemctl start postgresql')

    await_delivery(cluster, since=since)
    assert_one_transition(cluster)


def test_a_restart_of_the_daemon_is_no_transition(cluster):
    since = daemon_log(cluster)[-1]['time']

    cluster.sh(SECOND, f'systemctl restart {SERVICE}')

    await_new_daemon(cluster, since=since)
    assert_one_transition(cluster)


def test_a_refresh_is_no_transition(cluster, tmp_path):
    since = daemon_log(cluster)[-1]['time']

    cluster.juju.refresh(APP, path=next_revision(tmp_path))

    await_new_daemon(cluster, since=since)
    assert_one_transition(cluster)


def test_a_reboot_is_no_transition(cluster):
    since = daemon_log(cluster)[-1]['time']

    cluster.lxc('restart', SECOND)

    await_new_daemon(cluster, since=since)
    assert_one_transition(cluster)
