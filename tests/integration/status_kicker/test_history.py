"""`kicker history` beside Debian's nginx, with the real journal. The tests run in order."""

import json

import jubilant
import pytest

from tests.integration import provisioning, servers, subordinate

pytestmark = pytest.mark.usefixtures('accepts_status_kicker')

WATCHER, NGINX = f'{subordinate.KICKER}/0', 'nginx.service'
KILLED = {'result': 'signal', 'code': None, 'signal': 'SIGKILL'}
LOOPING = r"""
[Service]
Restart=always
ExecStart=bash -c 'printf "\\e[2Jlogin --password hunter2\\a\\n\\xff\\n"; sleep 0.2; exit 7'
[Install]
WantedBy=multi-user.target
"""
STUBBORN = """
[Service]
TimeoutStopSec=3
ExecStart=sh -c 'trap "" TERM; echo serving; exec sleep infinity'
"""


@pytest.fixture(scope='module')
def nginx(cluster):
    [machine] = provisioning.add_machines(cluster, 1)
    server = servers.Server(cluster, 'nginx', machine, 'plain-nginx')
    server.install()
    server.deploy_charm()
    subordinate.integrate_without_options(cluster, server.unit)
    cluster.settle()
    return server


def history(cluster, *options):
    return cluster.sh('0', f'kicker history --count 1000 {" ".join(options)}')


def changes(cluster):
    return [json.loads(line) for line in history(cluster, '--format json').splitlines()]


def failures(cluster, name=NGINX):
    return [each for c in changes(cluster) for each in c['services'] if each['name'] == name]


def await_failure(cluster, status, name=NGINX):
    """journald may be behind the daemon."""

    def find():
        return next((each for each in failures(cluster, name) if each['exit'] == status), None)

    return cluster.eventually(f'{status} in the history', find)


def text_of(failure):
    return '\n'.join(line['text'] for line in failure['lines'])


def repair(nginx):
    nginx.cause('start')
    nginx.cluster.eventually('readiness', lambda: changes(nginx.cluster)[-1]['state'] == 'ready')


def test_a_killed_server_has_its_signal(cluster, nginx):
    nginx.cause('crash')

    assert 'status=9/KILL' in text_of(await_failure(cluster, KILLED))
    assert f'  {NGINX}: killed by SIGKILL (result: signal)' in history(cluster)
    repair(nginx)


def test_a_bad_config_has_its_exit_code_and_its_error_without_the_password(cluster, nginx):
    cluster.sh('0', 'echo "password=hunter2;" >/etc/nginx/conf.d/bad.conf')
    cluster.sh('0', '! systemctl restart nginx')

    failure = await_failure(cluster, {'result': 'exit-code', 'code': 1, 'signal': None})

    assert 'unknown directive "password=***" in /etc/nginx/conf.d/bad.conf:1' in text_of(failure)
    assert 'KILL' not in text_of(failure)
    assert 'hunter2' in cluster.sh('0', 'journalctl --unit nginx')
    shown = cluster.juju.run(WATCHER, 'history', {'count': 5}).results['history']
    assert 'password=***' in shown
    assert 'hunter2' not in shown + history(cluster, '--format json')
    cluster.sh('0', 'rm /etc/nginx/conf.d/bad.conf')
    repair(nginx)


def test_a_stop_has_no_part_of_an_earlier_failure(cluster, nginx):
    before = len(failures(cluster))
    nginx.cause('stop')

    [stop, *_] = cluster.eventually(
        'the stop', lambda: [each for each in failures(cluster)[before:] if each['exit']]
    )

    assert stop['exit'] == {'result': 'success', 'code': None, 'signal': None}
    assert 'password' not in text_of(stop)
    repair(nginx)


def test_a_crash_loop_has_the_services_own_lines_as_plain_text(cluster, nginx):
    cluster.sh('0', f'cat >/etc/systemd/system/looping.service <<"END"{LOOPING}END')
    cluster.sh('0', 'systemctl enable --now looping')

    status = {'result': 'exit-code', 'code': 7, 'signal': None}
    lines = text_of(await_failure(cluster, status, 'looping.service')).splitlines()

    assert lines.count('login --password ***') == 1
    assert '\N{REPLACEMENT CHARACTER}' in lines
    cluster.sh('0', 'systemctl disable --now looping; systemctl reset-failed')


def test_a_frozen_server_has_its_lines_and_no_exit_status(cluster, nginx):
    cluster.sh('0', 'systemctl kill --signal=STOP nginx')

    [frozen, *_] = cluster.eventually(
        'the fault', lambda: [each for each in failures(cluster) if each['state'] == 'faulty']
    )

    assert frozen['exit'] is None
    assert 'Started' in text_of(frozen)
    assert f'  {NGINX}: still running' in history(cluster)
    cluster.sh('0', 'systemctl kill --signal=CONT nginx')


def test_a_stop_that_is_reported_as_it_begins_has_its_later_result(cluster, nginx):
    cluster.sh('0', f'cat >/etc/systemd/system/stubborn.service <<"END"{STUBBORN}END')
    cluster.sh('0', 'systemctl start stubborn')
    cluster.juju.config(subordinate.KICKER, {'watches': 'one: {service: stubborn.service}'})
    cluster.eventually('the watch', lambda: 'one is ready' in history(cluster))

    cluster.sh('0', 'systemctl stop stubborn')

    status = {**KILLED, 'result': 'timeout'}
    await_failure(cluster, status, 'stubborn.service')
    first = failures(cluster, 'stubborn.service')[0]
    assert first['exit'] == status
    assert 'serving' in text_of(first)


def test_a_reboot_keeps_each_failure_with_the_lines_of_its_time(cluster, nginx):
    before, boot = failures(cluster), changes(cluster)[-1]['boot']
    assert 'password' not in text_of(await_failure(cluster, KILLED))

    cluster.lxc('restart', nginx.unit)
    ask = 'kicker history --count 1 --format json || true'
    cluster.eventually(
        'a reading of the new boot',
        lambda: 'boot' in (last := _sh_if_up(cluster, ask)) and json.loads(last)['boot'] != boot,
    )

    assert failures(cluster)[: len(before)] == before
    assert '-- The machine rebooted. --' in history(cluster)


def test_the_changes_outlive_the_journal(cluster, nginx):
    before = [each['time'] for each in changes(cluster)]
    cluster.sh('0', 'journalctl --rotate; rm /var/log/journal/*/*@*')

    assert [each['time'] for each in changes(cluster)][: len(before)] == before
    assert f'{NGINX}: The journal has nothing of this service from that time.' in history(cluster)


def _sh_if_up(cluster, script):
    try:
        return cluster.sh('0', script)
    except jubilant.CLIError:
        return ''
