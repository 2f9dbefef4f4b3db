"""status-kicker beside a principal whose hook restarts a service, ignores one, or is slow.

The tests run in order, on one machine.
"""

import shlex

from tests.integration import subordinate
from tests.integration.subordinate import DOWN, KICKER, UP, nginx
from tests.testbed.packing import pack

UNIT = 'plain-hooks/0'
HOOK = '/var/lib/juju/agents/unit-plain-hooks-0/charm/hooks/update-status'
DYING = '[Service]\nExecStartPre=sleep 3\nExecStart=sh -c "sleep 1; exit 1"\n'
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
    expect(cluster, ('active', r'; not ready: workload \(aside.service has failed\)$'))
    cluster.juju.config(KICKER, {'strict': True})
    expect(cluster, ('waiting', r'^not ready: workload \(aside.service has failed\)$'))
    cluster.expect({UNIT: UP})
    cluster.juju.config(KICKER, {'ignore': 'asi*'})
    expect(cluster, CALM)
    cluster.juju.config(KICKER, reset='strict')


def test_a_hook_is_ended_at_the_time_that_the_option_sets(cluster):
    cluster.sh(UNIT, f"sed -i '2i [ ! -e /run/slow ] || {{ rm /run/slow; sleep 600; }}' {HOOK}")
    cluster.juju.config(KICKER, {'hook-timeout': '2s'})
    cluster.settle()
    cluster.sh(UNIT, 'touch /run/slow; systemctl stop nginx')
    cluster.expect({UNIT: DOWN})
    cluster.eventually('the log', lambda: cluster.count_in_log(UNIT, 'ended at its limit of 2 s'))
    cluster.juju.config(KICKER, reset='hook-timeout')
    nginx(cluster, UNIT, 'start')
    cluster.expect({UNIT: UP})
    cluster.settle()


def test_a_loop_that_our_kicks_drive_is_backed_off_and_delays_no_other_service(cluster):
    write(cluster, '/etc/systemd/system/dying.service', DYING)
    before = runs(cluster)
    cluster.sh(UNIT, f"sed -i '2i systemctl start --no-block dying' {HOOK}; systemctl start dying")
    expect(cluster, ('active', 'backing off: dying.service keeps changing'))
    assert runs(cluster) - before <= 10
    nginx(cluster, UNIT, 'stop')
    cluster.expect({UNIT: DOWN})
