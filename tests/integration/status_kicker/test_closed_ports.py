"""A port that closes is an alarm, unless the charm has moved it. It has to last a minute first."""

import pytest

from tests.integration import subordinate
from tests.integration.daemon import Daemon
from tests.testbed.packing import pack

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures('accepts_status_kicker')]

WEB = 'web/0'
CALM = ('active', 'on a change of workload$')
CLOSED = 'port 80 of nginx.service is closed'


def test_a_closed_port_is_an_alarm_unless_the_charm_has_moved_it_or_it_is_forgotten(cluster):
    def expects(port):
        notes = '/var/lib/kicker/*/watch-notes/*'
        return bool(cluster.sh(WEB, f'grep -ls \\"{port}/tcp {notes} || true'))

    cluster.juju.deploy(pack('tests/charms/indifferent'), 'web')
    own = subordinate.integrate_without_options(cluster, WEB)
    cluster.eventually('the ports to be learnt', lambda: expects(80) and expects(8080))

    cluster.juju.config('web', {'port': 8081})
    cluster.eventually('the old port to be dropped', lambda: not expects(8080))
    cluster.settle(quiet=4)  # A port that closes just after a hook counts as the charm's doing.
    cluster.sh(WEB, 'rm /etc/nginx/sites-enabled/default; systemctl reload nginx')
    cluster.expect({own: ('blocked', f'^{CLOSED}; .*run forget name=80/tcp$')})
    alarms = [entry.message for entry in cluster.history(own) if entry.status == 'blocked']
    assert {each.partition(';')[0] for each in alarms} == {CLOSED}

    Daemon(cluster, own).restart()
    Daemon(cluster, own).expect_rest(CLOSED)
    cluster.juju.run(own, 'forget', {'name': '80/tcp'})
    cluster.expect({own: CALM})

    cluster.eventually('the new port to be learnt', lambda: expects(8081))
    cluster.sh(WEB, 'rm /etc/nginx/conf.d/charm.conf')
    cluster.juju.run(WEB, 'restart', {'service': 'nginx'})
    cluster.expect({own: ('blocked', '^port 8081 of nginx.service is closed; ')})
    cluster.juju.config('web', {'port': 8082})
    cluster.expect({own: CALM})
