"""The example charm, packed with the uv plugin, and the `kicker` command on its machine."""

import contextlib
import json

import pytest

from tests.testbed.packing import pack

UNIT = 'nginx/0'
ACTIVE = {UNIT: ('active', '')}
STOPPED = {UNIT: ('waiting', 'nginx.service is not running')}
SERVICE = 'kicker-nginx-0.service'


@pytest.fixture(scope='module')
def deployed(cluster):
    cluster.juju.deploy(pack('examples/nginx'))
    cluster.expect(ACTIVE)
    cluster.settle(quiet=1)  # A hook that is still to come would restart nginx.


@pytest.fixture(autouse=True)
def healthy(deployed, cluster):
    cluster.expect(ACTIVE)


@contextlib.contextmanager
def meanwhile(cluster, do, undo):
    cluster.sh(UNIT, do)
    try:
        yield
    finally:
        cluster.sh(UNIT, undo)


def await_status(cluster, prefix):
    """Wait for `kicker status` to start with `prefix`. Return its output and exit status."""

    def status():
        text = cluster.sh(UNIT, 'kicker status && echo exit 0 || echo exit $?')
        return text if text.startswith(f'{UNIT}: {prefix}') else None

    return cluster.eventually(prefix, status)


def test_status_follows_the_service(cluster):
    with meanwhile(cluster, 'systemctl stop nginx', 'systemctl start nginx'):
        cluster.expect(STOPPED)
    cluster.sh(UNIT, 'kicker wait site; kicker kick --wait')

    assert cluster.juju.status().apps['nginx'].is_active
    assert await_status(cluster, 'up to date').endswith('exit 0')
    log = [json.loads(line) for line in cluster.sh(UNIT, 'kicker log --format json').splitlines()]
    assert any(entry.get('reason') == 'nginx.service is not running' for entry in log)
    assert not any('update-status' in entry.message for entry in cluster.history(UNIT))


def test_the_site_is_watched_on_the_configured_port(cluster):
    cluster.juju.config('nginx', {'port': 8080})

    with meanwhile(cluster, 'chmod 700 /var/www/html', 'chmod 755 /var/www/html'):
        cluster.expect({UNIT: ('waiting', '8080.*403')})


def test_a_timer_restarts_a_failed_service(cluster):
    cluster.sh(UNIT, 'kill -KILL $(systemctl show --value --property MainPID nginx)')

    cluster.eventually('a restart', lambda: 'timer restart' in cluster.sh(UNIT, 'kicker log'))
    cluster.expect(ACTIVE)


def test_a_notice_from_a_hook_context(cluster):
    cluster.juju.exec('kicker notify published version=1.0', unit=UNIT)

    cluster.wait(lambda status: status.apps['nginx'].version == '1.0')


def test_status_and_notices_with_the_daemon_down(cluster):
    await_status(cluster, 'up to date')
    with meanwhile(cluster, f'systemctl stop {SERVICE}', f'systemctl start {SERVICE}'):
        text = await_status(cluster, 'daemon down')
        cluster.sh(UNIT, 'kicker notify published version=2.0')

    assert 'These readings are old' in text
    assert text.endswith('exit 3')
    cluster.wait(lambda status: status.apps['nginx'].version == '2.0')


def test_a_pause_outlasts_a_hook(cluster):
    await_status(cluster, 'up to date')
    with meanwhile(cluster, 'kicker pause --for 1h', 'kicker resume'):
        cluster.juju.config('nginx', {'port': 8081})
        cluster.eventually('the hook', lambda: ':8081' in cluster.sh(UNIT, 'kicker log'))
        cluster.sh(UNIT, 'kicker notify published version=3.0')

        assert 'notice published' in await_status(cluster, 'paused until')
        assert cluster.juju.status().apps['nginx'].version != '3.0'
    cluster.wait(lambda status: status.apps['nginx'].version == '3.0')


def test_status_names_each_thing_that_stops_a_kick(cluster):
    agent = f'jujud-machine-{cluster.machine(UNIT)}.service'
    module = '/var/lib/juju/agents/unit-nginx-0/charm/src/nginx.py'
    hold = 'touch /run/held; while [ -e /run/held ]; do sleep 0.1; done'
    take_lock = f'systemd-run --quiet juju-exec -u {UNIT} "{hold}"'
    await_lock = 'timeout 300 sh -c "until [ -e /run/held ]; do sleep 0.1; done"'

    for do, undo, prefix, cause in [
        (f'{take_lock}; {await_lock}', 'rm /run/held', 'waiting for the machine lock since', ''),
        (f'mv {module} /run', f'mv /run/nginx.py {module}', 'handler failing', 'with status 1'),
        (f'systemctl stop {agent}', f'systemctl start {agent}', 'agent unreachable', 'socket'),
    ]:
        await_status(cluster, 'up to date')
        with meanwhile(cluster, f'{do}; kicker kick', undo):
            text = await_status(cluster, prefix)
        assert cause in text.partition('\n')[0]
        assert text.endswith('exit 1')
    await_status(cluster, 'up to date')
    cluster.eventually("the hook's words", lambda: cluster.count_in_log(UNIT, 'ModuleNotFound'))


def test_another_user_is_told_to_use_sudo(cluster):
    assert 'use sudo' in cluster.juju.ssh(UNIT, 'kicker status 2>&1 || true')
