"""status-kicker on two charms that know nothing of it, and on one that uses the library.

The tests run in order, and share two machines.
"""

import jubilant
import pytest

from tests.integration import subordinate
from tests.integration.daemon import Daemon
from tests.integration.subordinate import DOWN, KICKER, UP, WATCH_NGINX, nginx
from tests.testbed.packing import pack

pytestmark = pytest.mark.usefixtures('accepts_status_kicker')

OPS, HOOKS, LAMP = 'plain-ops/0', 'plain-hooks/0', 'lamp/0'
KICKING = ('active', 'on a change of workload, nginx$')
ALARM = subordinate.alarm('nginx', 'is not running')


def expect_on(cluster, principal, status, app=KICKER):
    cluster.expect({subordinate.unit_on(cluster, principal, app): status})


def runs(cluster):
    return cluster.sh(HOOKS, 'cat /run/plain-hooks.log').splitlines()


def test_alone_a_charm_says_active_after_its_service_has_stopped(cluster):
    for name in ('plain-ops', 'plain-hooks'):
        cluster.juju.deploy(pack(f'tests/charms/{name}'))
    cluster.expect({OPS: UP, HOOKS: UP})
    for unit in (OPS, HOOKS):
        nginx(cluster, unit, 'stop')
    cluster.settle()
    status = cluster.juju.status()
    assert jubilant.all_active(status, 'plain-ops', 'plain-hooks')


def test_with_status_kicker_the_charm_reports_the_stopped_service(cluster):
    subordinate.deploy(cluster, watches=WATCH_NGINX)
    for app in ('plain-ops', 'plain-hooks'):
        cluster.juju.integrate(KICKER, app)
    cluster.expect({OPS: DOWN, HOOKS: DOWN})
    for unit in (OPS, HOOKS):
        expect_on(cluster, unit, ALARM)


@pytest.mark.parametrize('unit', [OPS, HOOKS])
def test_the_status_follows_both_ways(cluster, unit):
    for verb, status in (('start', UP), ('stop', DOWN), ('start', UP)):
        nginx(cluster, unit, verb)
        cluster.expect({unit: status})
        expect_on(cluster, unit, KICKING if status == UP else ALARM)


def test_the_hook_gets_the_variables_that_juju_would_give_it(cluster):
    folder = '/var/lib/juju/agents/unit-plain-hooks-0/charm'
    assert set(runs(cluster)) == {f'update-status hooks/update-status {HOOKS} {folder}'}


def test_the_actions_report_and_kick(cluster):
    unit = subordinate.unit_on(cluster, HOOKS)
    cluster.settle()
    assert 'nginx' in cluster.juju.run(unit, 'status').results['status']
    before = len(runs(cluster))
    cluster.juju.run(unit, 'kick')
    cluster.eventually('the kick', lambda: len(runs(cluster)) == before + 1)


@pytest.mark.parametrize(
    ('option', 'value', 'triggers'),
    [
        ('recheck', True, 'while it is not active; on a change of workload$'),
        ('every', '2m', 'every 120 s; on a change of workload$'),
        ('watches', WATCH_NGINX, 'on a change of workload, nginx$'),
    ],
)
def test_an_option_adds_to_finding_services(cluster, option, value, triggers):
    cluster.juju.config(KICKER, {'recheck': False, 'every': '', 'watches': '', option: value})
    expect_on(cluster, OPS, ('active', f'^kicking {OPS} {triggers}'))
    found = subordinate.found(cluster, subordinate.unit_on(cluster, OPS))
    assert found['running'] == ['nginx.service']


def test_preset_none_turns_finding_services_off(cluster):
    cluster.juju.config(KICKER, {'preset': 'none'})
    expect_on(cluster, OPS, ('active', 'on a change of nginx$'))
    daemon = Daemon(cluster, subordinate.unit_on(cluster, OPS))
    # The hook sets its status before it passes on the watches.
    cluster.eventually('one watch', lambda: list(daemon.status()['watches']) == ['nginx'])
    nginx(cluster, OPS, 'stop')  # The named watch is enough.
    cluster.expect({OPS: DOWN, daemon.unit: ('blocked', '^nginx.service is not running$')})
    nginx(cluster, OPS, 'start')
    cluster.expect({OPS: UP, daemon.unit: ('active', 'on a change of nginx$')})
    cluster.juju.config(KICKER, reset='preset')
    expect_on(cluster, OPS, KICKING)


def test_a_bad_value_blocks_and_the_last_good_watches_run_on(cluster):
    cluster.juju.config(KICKER, {'watches': f'{WATCH_NGINX}\nport: {{tpc: "127.0.0.1:80"}}'})
    expect_on(cluster, OPS, ('blocked', 'line 2.*did you mean'))
    nginx(cluster, OPS, 'stop')
    cluster.expect({OPS: DOWN})
    cluster.juju.config(KICKER, {'watches': WATCH_NGINX})
    expect_on(cluster, OPS, ALARM)


def test_kicks_are_held_while_the_principal_is_in_error(cluster):
    def shown(unit):
        return cluster.juju.status().get_units(unit.partition('/')[0])[unit].workload_status

    unit = subordinate.unit_on(cluster, HOOKS)
    cluster.juju.config('plain-hooks', {'broken': True})
    cluster.eventually('the error', lambda: shown(HOOKS).current == 'error')
    before = runs(cluster)
    nginx(cluster, HOOKS, 'stop')
    cluster.eventually('the hold', lambda: 'pending or has failed' in shown(unit).message)
    assert shown(unit).current == 'blocked'
    assert shown(unit).message.startswith(f'nginx.service is not running; kicks of {HOOKS} are')
    assert runs(cluster) == before
    cluster.juju.config('plain-hooks', {'broken': False})
    cluster.juju.cli('resolved', '--no-retry', HOOKS)
    cluster.eventually('the correct status', lambda: shown(HOOKS).message == 'nginx is down')
    cluster.expect({unit: ALARM})


def test_a_second_subordinate_rechecks_what_its_watches_cannot_see(cluster):
    cluster.juju.remove_relation(KICKER, 'plain-hooks')
    subordinate.deploy(cluster, 'second', preset='none', recheck=True)
    for app in ('plain-ops', 'plain-hooks'):
        cluster.juju.integrate('second', app)
    expect_on(cluster, HOOKS, ('active', r'nothing\) while it is not active$'), 'second')
    cluster.wait(lambda status: len(status.get_units(KICKER)) == 1)
    for unit in (OPS, HOOKS):  # The first has both subordinates, the other only `recheck`.
        nginx(cluster, unit, 'start')
    cluster.expect({OPS: UP, HOOKS: UP})


def test_every_is_an_interval_for_one_application(cluster):
    cluster.juju.config('second', {'recheck': False, 'every': '2s'})
    expect_on(cluster, HOOKS, ('active', 'every 2 s$'), 'second')
    nginx(cluster, HOOKS, 'stop')
    cluster.expect({HOOKS: DOWN})


def test_a_principal_without_the_hook_gives_a_clear_status(cluster):
    cluster.sh(HOOKS, 'rm /var/lib/juju/agents/unit-plain-hooks-0/charm/hooks/update-status')
    note = f'^only reporting, since {HOOKS} has no update-status hook$'
    expect_on(cluster, HOOKS, ('active', note), 'second')
    cluster.juju.remove_application('second')
    cluster.wait(lambda status: 'second' not in status.apps)
    assert cluster.traces(cluster.machine(HOOKS)) == ''


def test_it_coexists_with_a_principal_that_uses_the_library(cluster):
    cluster.juju.deploy(pack('tests/charms/lamp'), to=cluster.machine(OPS))
    cluster.juju.integrate(KICKER, 'lamp')
    expect_on(cluster, LAMP, KICKING)
    cluster.settle()  # A stop during any unit's hook counts as that charm's.
    cluster.sh(LAMP, 'touch /srv/switch')
    nginx(cluster, OPS, 'stop')
    cluster.expect({LAMP: ('active', ''), OPS: DOWN})
    expect_on(cluster, OPS, ALARM)


def test_removal_leaves_nothing_behind(cluster):
    cluster.juju.remove_application(KICKER, 'lamp')
    cluster.wait(lambda status: set(status.apps) == {'plain-ops', 'plain-hooks'})
    assert cluster.traces(cluster.machine(OPS)) == ''
