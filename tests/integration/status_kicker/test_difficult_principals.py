"""status-kicker beside a principal whose hook restarts a service, ignores one, or is slow.

The tests run in order, on one machine.
"""

import shlex

import pytest

from tests.integration import subordinate
from tests.integration.subordinate import DOWN, KICKER, UP, alarm, nginx
from tests.testbed.packing import pack

pytestmark = [
    pytest.mark.slow,
    pytest.mark.on_debian('12', '13'),
    pytest.mark.usefixtures('accepts_status_kicker'),
]

UNIT = 'plain-hooks/0'
HOOK = '/var/lib/juju/agents/unit-plain-hooks-0/charm/hooks/update-status'
DYING = '[Service]\nExecStartPre=sleep 3\nExecStart=sh -c "sleep 1; exit 1"\n'
START_DYING = 'systemctl start --no-block dying'
CALM = ('active', 'on a change of workload$')


def write(cluster, path, text):
    cluster.sh(UNIT, f'printf %s {shlex.quote(text)} >{path}')


def expect(cluster, status):
    cluster.expect({subordinate.unit_on(cluster, UNIT): status})


def runs(cluster):
    return int(cluster.sh(UNIT, 'wc -l </run/plain-hooks.log'))


def test_the_status_action_lists_what_was_found(cluster):
    cluster.juju.deploy(pack('tests/charms/plain-hooks'))
    subordinate.deploy(cluster)
    cluster.juju.integrate(KICKER, 'plain-hooks')
    expect(cluster, CALM)
    shown = cluster.juju.run(subordinate.unit_on(cluster, UNIT), 'status').results['status']
    assert 'Found by workload  State\nnginx.service      running\n' in shown


def test_a_failure_that_the_principal_does_not_look_at_shows_in_our_status(cluster):
    write(cluster, '/etc/systemd/system/aside.service', '[Service]\nExecStart=false\n')
    cluster.sh(UNIT, 'systemctl start aside')
    expect(cluster, alarm('aside', 'has failed'))
    expect(cluster, ('blocked', f'^aside.service has failed; {UNIT} still says active; '))
    cluster.juju.config(KICKER, {'strict': False})
    expect(cluster, ('active', alarm('aside', 'has failed')[1]))
    cluster.juju.config(KICKER, reset='strict')
    expect(cluster, alarm('aside', 'has failed'))
    cluster.expect({UNIT: UP})
    cluster.juju.config(KICKER, {'ignore': 'asi*'})
    expect(cluster, CALM)


def test_a_hook_is_ended_at_the_time_that_the_option_sets(cluster):
    cluster.sh(UNIT, f"sed -i '2i [ ! -e /run/slow ] || {{ rm /run/slow; sleep 600; }}' {HOOK}")
    cluster.juju.config(KICKER, {'hook-timeout': '2s'})
    cluster.settle()
    cluster.sh(UNIT, 'touch /run/slow; systemctl stop nginx')
    cluster.expect({UNIT: DOWN})
    expect(cluster, alarm('nginx', 'is not running'))
    cluster.eventually('the log', lambda: cluster.count_in_log(UNIT, 'ended at its limit of 2 s'))
    cluster.juju.config(KICKER, reset='hook-timeout')
    nginx(cluster, UNIT, 'start')
    cluster.expect({UNIT: UP})
    cluster.settle()


def test_a_hook_cannot_drive_a_loop_unless_in_repair_mode_where_it_is_backed_off(cluster):
    write(cluster, '/etc/systemd/system/dying.service', DYING)
    cluster.sh(UNIT, f"systemctl start dying; sed -i '2i {START_DYING}' {HOOK}; kicker kick")
    expect(cluster, alarm('dying', 'has failed', 'the charm wants to start dying'))

    before = runs(cluster)
    cluster.juju.config(KICKER, {'mode': 'repair'})
    expect(
        cluster, alarm('dying', 'has failed', 'backing off: kicks keep restarting dying.service')
    )
    assert runs(cluster) - before <= 10

    # An operator who works on that service ends the wait, and other changes come through.
    nginx(cluster, UNIT, 'stop')
    # The last kick's start may still be under way, and then another would do nothing.
    cluster.eventually(
        'its end', lambda: cluster.sh(UNIT, 'systemctl is-failed dying || true') == 'failed'
    )
    cluster.sh(UNIT, f'sed -i 2d {HOOK}; systemctl start dying')
    cluster.expect({UNIT: DOWN})
