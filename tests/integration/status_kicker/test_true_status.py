"""status-kicker's own status, with no option, beside a charm that never reports a fault.

The tests run in order, on one machine.
"""

import contextlib

import pytest

from tests.integration import subordinate
from tests.integration.daemon import Daemon
from tests.integration.subordinate import KICKER
from tests.testbed.packing import pack

pytestmark = pytest.mark.usefixtures('accepts_status_kicker')

WEB, OWN = 'web/0', f'{KICKER}/0'
CALM = ('active', 'on a change of workload$')
SERVICE = '[Service]\\nExecStart=sleep infinity\\n{}\\n[Install]\\nWantedBy=multi-user.target\\n'


@pytest.fixture(scope='module', autouse=True)
def deployed(cluster, accepts_status_kicker):
    cluster.juju.deploy(pack('tests/charms/indifferent'), 'web')
    subordinate.integrate_without_options(cluster, WEB)


@pytest.fixture
def sh(cluster):
    return lambda script: cluster.sh(WEB, script)


@pytest.fixture
def expect(cluster):
    return lambda *status: cluster.expect({OWN: status})


@pytest.fixture
def no_alarm(cluster, sh, expect):
    """Ends with a real fault. Once that shows, whatever came before it has been judged."""

    @contextlib.contextmanager
    def no_alarm():
        expect(*CALM)
        before = len(alarms(cluster))
        yield
        cluster.settle()
        sh('systemctl kill --signal=KILL cron')
        expect('blocked', '^cron.service has failed')
        sh('systemctl start cron')
        assert {each.split()[0] for each in alarms(cluster)[before:]} == {'cron.service'}

    return no_alarm


def alarms(cluster):
    return [entry.message for entry in cluster.history(OWN) if entry.status == 'blocked']


def add_service(sh, name, settings=''):
    sh(f'printf "{SERVICE.format(settings)}" >/etc/systemd/system/{name}.service')


def test_an_install_is_no_alarm_and_the_charms_namesake_is_followed(cluster):
    assert subordinate.found(cluster, OWN)['running'] == ['cron.service', 'nginx.service']
    assert alarms(cluster) == []


def test_a_slow_hook_hides_no_fault_and_the_status_says_whom_to_believe(cluster, sh, expect):
    cluster.settle()
    sh('touch /run/slow; systemctl kill --signal=KILL nginx')
    expect('blocked', '^nginx.service has failed; .*run forget name=nginx.service$')
    cluster.eventually('the hook', lambda: sh('ls /run/waiting || true'))
    sh('rm /run/slow')
    expect('blocked', f'^nginx.service has failed; {WEB} still says active; ')
    assert 'nginx.service' in cluster.juju.run(OWN, 'history', {'count': 3}).results['history']
    sh('systemctl start nginx')
    expect(*CALM)


@pytest.mark.parametrize('option', ['--parallel=true', '--parallel=false'])
def test_an_operators_stop_through_juju_is_an_alarm(cluster, sh, expect, option):
    wait = f'until kicker --unit {OWN} status | grep -q Alarm; do sleep 0.1; done'
    cluster.juju.cli('exec', '--unit', WEB, option, '--', f'systemctl stop nginx; {wait}')
    expect('blocked', '^nginx.service is not running')
    sh('systemctl start nginx')
    expect(*CALM)


def test_what_the_charms_action_stops_is_no_alarm_even_for_a_new_daemon(
    cluster, sh, expect, no_alarm
):
    with no_alarm():
        cluster.juju.run(WEB, 'pause')
        expect('active', '; nginx.service is not running$')
        Daemon(cluster, OWN).restart()
    sh('systemctl start nginx')
    expect(*CALM)


def test_a_reload_a_restart_and_a_service_that_never_ran_are_no_alarm(sh, expect, no_alarm):
    with no_alarm():
        add_service(sh, 'unused')
        add_service(sh, 'gradual', 'ExecStartPre=sleep 1\\nExecStop=sleep 1')
        sh('systemctl enable unused; systemctl enable --now gradual')
        sh('systemctl reload nginx; systemctl restart nginx gradual')
        expect('active', '; unused.service is not running$')
    sh('systemctl disable --now unused gradual')


def test_a_slow_stop_is_an_alarm_before_it_ends(cluster, sh, expect):
    add_service(sh, 'draining', "ExecStop=sh -c 'while test -e /run/hold; do sleep 0.1; done'")
    sh('systemctl enable --now draining')
    Daemon(cluster, OWN).expect_rest('draining.*are running')
    sh('touch /run/hold; systemctl stop --no-block draining')
    expect('blocked', '^draining.service is stopping')
    sh('rm /run/hold; systemctl disable --now draining')
    expect(*CALM)


def test_a_slow_hook_does_not_hide_a_start_that_fails(cluster, sh, expect):
    wait = 'while test -e /run/hold; do sleep 0.1; done; test ! -e /run/slow'
    add_service(sh, 'picky', f"ExecStartPre=sh -c '{wait}'")
    sh('systemctl enable --now picky')
    Daemon(cluster, OWN).expect_rest('picky.*are running')
    sh('touch /run/hold /run/slow; systemctl restart --no-block picky')
    Daemon(cluster, OWN).expect_wait('waiting for a service to start')
    sh('rm /run/hold')
    expect('blocked', '^picky.service has failed')
    sh('rm /run/slow; systemctl disable picky; systemctl reset-failed')
    expect(*CALM)


def test_a_restart_by_the_charm_that_systemd_refuses_is_an_alarm(cluster, sh, expect):
    add_service(sh, 'limited', '[Unit]\\nStartLimitIntervalSec=1h\\nStartLimitBurst=1')
    sh('systemctl enable --now limited')
    Daemon(cluster, OWN).expect_rest('limited.*are running')
    cluster.juju.run(WEB, 'restart', {'service': 'limited'})
    expect('blocked', '^limited.service has failed')
    sh('systemctl disable limited; systemctl reset-failed')
    expect(*CALM)


def test_a_service_that_is_forgotten_is_no_alarm_until_it_has_run_again(cluster, sh, expect):
    for _ in range(2):
        expect(*CALM)
        cluster.settle()
        sh('systemctl stop nginx')
        expect('blocked', 'forget name=nginx.service$')
        cluster.juju.run(OWN, 'forget', {'name': 'nginx.service'})
        expect(*CALM)
        sh('systemctl start nginx')
        Daemon(cluster, OWN).expect_rest('nginx.service are running')


def test_also_kicks_another_subordinate_under_the_guard(cluster, sh, expect):
    cluster.juju.deploy(pack('tests/charms/exporter'))
    cluster.juju.config(KICKER, {'also': 'exporter'})
    expect('active', '; exporter has no unit here$')
    cluster.juju.integrate('exporter', 'web')
    expect('active', '; also kicking exporter/0$')
    cluster.settle()
    sh('systemctl stop exporter')
    cluster.expect({'exporter/0': ('blocked', 'down'), OWN: ('blocked', '^exporter.service')})
    sh('touch /run/exporter.heals; kicker kick')
    cluster.eventually('the guard', lambda: cluster.count_in_log('exporter/0', 'start exporter'))
    assert sh('systemctl is-active exporter || true') == 'inactive'
    sh('systemctl start exporter')
    cluster.expect({'exporter/0': ('active', 'up')})
    cluster.juju.config(KICKER, reset='also')


def test_a_reboot_is_no_alarm(cluster, sh, expect, no_alarm):
    with no_alarm():
        add_service(sh, 'late', 'ExecStartPre=sleep 5')
        # This one stops before the daemon and the agent do.
        add_service(sh, 'last', 'ExecStop=sleep 3\\n[Unit]\\nAfter=multi-user.target')
        sh('systemctl enable --now late last')
        began = cluster.lxc('restart', WEB)
        cluster.eventually(
            'its start', lambda: any(e.starts_hook for e in cluster.history(OWN, since=began))
        )
        Daemon(cluster, OWN).expect_rest('are running')
        expect(*CALM)
