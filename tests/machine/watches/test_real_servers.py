"""Debian's own servers, under the watches that docs/how-to/choose-a-watch.md recommends."""

import re

import pytest

import kicker
from kicker._watches.specs import from_spec, to_spec
from tests.machine.watches.remote import launch, sh
from tests.testbed.host import CHECKOUT
from tests.testbed.packages import install_packages
from tests.unit.probes.feed import NEVER

pytestmark = pytest.mark.slow

UNITS = {
    'postgresql': 'postgresql@15-main.service',
    'nginx': 'nginx.service',
    'redis': 'redis-server.service',
    'mariadb': 'mariadb.service',
}
# With Restart=, a killed Redis may be back before any probe has run, and rightly read ready.
STAY_DOWN = '[Unit]\nStartLimitIntervalSec=0\n[Service]\nRestart=no\n'
# MariaDB counts failed handshakes only for a client that has an account and a host name.
OPEN_MARIADB = """
printf '[mysqld]\nbind-address=0.0.0.0\n' >/etc/mysql/mariadb.conf.d/99-open.cnf
echo '{address} db.test' >>/etc/hosts
mariadb -e "CREATE USER IF NOT EXISTS app@'%'"
systemctl restart mariadb
"""
GREET = 'import socket, sys; print(socket.create_connection((sys.argv[1], 3306)).recv(200))'
# A port with no listener, as Docker and kube-proxy make them.
FORWARD = """
nft add table ip forward_test
nft add chain ip forward_test out '{{ type nat hook output priority -100; }}'
nft add rule ip forward_test out tcp dport 13306 dnat to {address}:3306
"""
ISSUE = """
cd /etc/nginx
openssl req -x509 -newkey rsa:2048 -nodes -subj /CN={name}.test -days {days} \\
    -addext subjectAltName=DNS:{name}.test -keyout new -out new 2>/dev/null
mv new {name}.pem
"""
SITES = """
ssl_certificate_key /etc/nginx/other.pem;
ssl_certificate /etc/nginx/other.pem;
ssl_client_certificate /etc/nginx/other.pem;
server { listen 443 ssl default_server; }
server { listen 8443 ssl; ssl_verify_client on; }
server {
    listen 443 ssl; server_name site.test;
    ssl_certificate /etc/nginx/site.pem; ssl_certificate_key /etc/nginx/site.pem;
}
"""


def read_page():
    names = {'kicker': kicker}
    page = (CHECKOUT / 'docs/how-to/choose-a-watch.md').read_text()
    for code in re.findall(r'```python\n(.*?)```', page, re.DOTALL):
        exec(code, names)
    return names['WATCHES'], names['PORT'], names['TLS']


WATCHES, PORT, TLS = read_page()


def changed(watch, **options):
    return from_spec(to_spec(watch) | options)


@pytest.fixture(scope='module')
def machine():
    with launch('servers') as machine:
        install_packages(machine, 'postgresql', 'redis-server', 'mariadb-server', 'nftables')
        for unit in UNITS.values():
            folder = f'/etc/systemd/system/{unit}.d'
            machine.run(['mkdir', '-p', folder])
            machine.run(['tee', f'{folder}/stay-down.conf'], input=STAY_DOWN)
        sh(machine, 'systemctl daemon-reload; systemctl start nginx')
        yield machine


@pytest.mark.parametrize('server', WATCHES)
def test_a_kill_and_a_stop_are_seen_without_waiting_for_the_period(machine, start, server):
    unit = UNITS[server]
    feeds = start(WATCHES[server]), start(changed(WATCHES[server], period=NEVER))

    def expect(state):
        for feed in feeds:
            feed.until(state)
        assert [feed.check().state for feed in feeds] == [state, state]

    expect('ready')
    for fault in 'kill --signal=KILL --kill-whom=main', 'stop':
        sh(machine, f'systemctl {fault} {unit}')
        expect('not-ready')
        # A restart, since systemd may still be cleaning up after the kill.
        sh(machine, f'systemctl restart {unit}')
        expect('ready')
    assert {reading.state for feed in feeds for reading in feed.readings} == {'ready', 'not-ready'}


@pytest.mark.parametrize('server', WATCHES)
def test_a_freeze_is_seen_although_the_unit_stays_active(machine, start, server):
    unit = UNITS[server]
    feed, service = start(WATCHES[server]), start(kicker.Service(unit))
    feed.until('ready')
    sh(machine, f'systemctl kill --signal=STOP {unit}')
    try:
        assert feed.check().state == 'not-ready'
        assert service.check().state == 'ready'
    finally:
        sh(machine, f'systemctl kill --signal=CONT {unit}')
    assert feed.check().state == 'ready'


def test_debians_postgresql_is_ready_only_while_its_clusters_run(machine, start):
    feed = start(kicker.Service('postgresql.service', period=NEVER))
    main = UNITS['postgresql']
    feed.until('ready', 'postgresql.service is running', running=[main], stopped=[])

    sh(machine, 'systemctl reload postgresql')
    assert feed.check().ready
    assert len(feed.changes) == 1

    sh(machine, 'kill -KILL $(head -1 /var/lib/postgresql/15/main/postmaster.pid)')
    feed.until(
        'not-ready', f'postgresql.service: {main} has failed', state='active', stopped=[main]
    )
    assert not start(kicker.Service('postgresql', period=NEVER)).until().ready
    before = len(feed.readings)
    sh(machine, f'systemctl reload postgresql; systemctl mask --now {main}')
    assert feed.check().reason == f'postgresql.service: {main} is masked'
    assert not any(feed.readings[before:])
    sh(machine, f'systemctl unmask {main}; systemctl restart postgresql')
    feed.until('ready')

    sh(machine, 'pg_createcluster 15 second')
    feed.until('not-ready', 'postgresql@15-second.service is not running', running=[main])
    sh(machine, 'pg_dropcluster 15 second')
    feed.until('ready', running=[main])
    sh(machine, 'systemctl stop postgresql')
    feed.until('not-ready', 'postgresql.service is not running', state='inactive')
    sh(machine, 'systemctl start postgresql')
    feed.until('ready')


def test_an_error_reply_from_redis_is_not_ready(machine, start):
    watch = WATCHES['redis']
    sh(machine, 'redis-cli -e config set requirepass sesame')
    try:
        assert start(watch).check().state == 'not-ready'
        assert start(changed(watch, env={'REDISCLI_AUTH': 'sesame'})).check().state == 'ready'
    finally:
        sh(machine, 'systemctl restart redis-server')


def test_access_denied_by_mariadb_is_not_ready(start):
    watch = WATCHES['mariadb']
    denied = changed(watch, argv=[*watch.argv, '--user=nobody'])
    assert [start(each).check().state for each in (watch, denied)] == ['ready', 'not-ready']


def test_only_a_watch_that_connects_gets_an_address_blocked_by_mariadb(machine, start):
    sh(machine, OPEN_MARIADB.format(address=machine.address))

    def aborted():
        return int(sh(machine, 'mariadb -Ne "SHOW STATUS LIKE \'Aborted_connects\'"').split()[1])

    def probe_past_the_limit(host, port=3306, **options):
        feed = start(changed(PORT, address=f'{host}:{port}', period=NEVER, **options))
        assert {feed.check().state for _ in range(150)} == {'ready'}
        return machine.run(['python3', '-c', GREET, host]).stdout

    assert 'MariaDB' in probe_past_the_limit(machine.address)
    assert aborted() <= 1  # The greeting's own connection.
    admin = start(kicker.UnixSocket('/run/mysqld/mysqld.sock', period=NEVER))
    assert {admin.check().state for _ in range(150)} == {'ready'}
    assert aborted() <= 1
    sh(machine, FORWARD.format(address=machine.address))
    assert 'MariaDB' in probe_past_the_limit(machine.address, 13306)
    tls = start(kicker.Certificate(f'{machine.address}:3306'))
    assert {tls.check().state for _ in range(150)} == {'unknown'}
    assert aborted() < 10  # A stall of the host can let a handshake finish.
    assert 'MariaDB' in probe_past_the_limit('127.0.0.1', connect=True)
    assert aborted() > 100
    assert 'is blocked' in probe_past_the_limit(machine.address, connect=True)


def test_a_watch_that_does_not_connect_follows_mariadb(machine, start):
    feed = start(changed(PORT, period=NEVER))
    feed.until('ready')
    sh(machine, 'systemctl stop mariadb')
    feed.until('not-ready')
    sh(machine, 'systemctl start mariadb')
    feed.until('ready')


def test_a_renewed_certificate_is_stale_until_nginx_is_reloaded(machine, start):
    sh(machine, ISSUE.format(name='other', days=9) + ISSUE.format(name='site', days=60))
    machine.run(['tee', '/etc/nginx/conf.d/tls.conf'], input=SITES)
    feed = start(TLS)
    feed.until('not-ready', validity='unreachable')
    sh(machine, 'systemctl reload nginx')
    old = feed.until('ready', subject='site.test', stale=False).data['fingerprints']
    sh(machine, ISSUE.format(name='site', days=90))
    feed.until('not-ready', 'sends another certificate', stale=True, fingerprints=old)
    sh(machine, 'systemctl reload nginx')
    assert feed.until('ready', stale=False).data['fingerprints'] != old
    for port in 443, 8443:
        other = start(kicker.Certificate(f'127.0.0.1:{port}'))
        other.until('not-ready', subject='other.test', validity='expiring')
    assert sh(machine, 'cat /var/log/nginx/*.log | grep -Eci "ssl| 400 " || true') == '0'


def test_postgresql_shows_its_certificate_and_logs_nothing(machine, start):
    file = sh(machine, 'cd /; runuser -u postgres -- psql -Atc "SHOW ssl_cert_file"')
    assert start(kicker.Certificate('127.0.0.1:5432', same_as=file)).until().ready
    assert not re.search('SSL|startup packet', sh(machine, 'cat /var/log/postgresql/*-main.log'))
