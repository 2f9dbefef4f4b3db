"""A charm that adds one line to its `__init__`, and the command on its machine."""

import json

from kicker import Service
from kicker.subordinate import parse_watches
from tests.testbed.packing import pack

UNIT = 'one-line/0'
SERVING, SILENT = ('active', 'serving'), ('waiting', 'does not answer')


def timers(cluster):
    return json.loads(cluster.sh(UNIT, 'kicker status --format json || true'))['timers']


def test_the_status_follows_a_server_that_serves_long_after_its_service_has_started(cluster):
    cluster.juju.deploy(pack('tests/charms/one-line'))
    cluster.expect({UNIT: SILENT})
    cluster.sh(UNIT, 'touch /run/warm')  # No service changes, so only a recheck can see this.
    cluster.expect({UNIT: SERVING})
    cluster.eventually('the end of the rechecks', lambda: not timers(cluster))


def test_it_follows_a_crash_and_a_start(cluster):
    cluster.sh(UNIT, 'systemctl kill --signal=KILL web')
    cluster.expect({UNIT: SILENT})
    cluster.sh(UNIT, 'systemctl start web')
    cluster.expect({UNIT: SERVING})
    cluster.assert_never_updated_or_failed()


def test_discover_prints_a_watch_file_of_the_same_findings(cluster):
    assert parse_watches(cluster.sh(UNIT, 'kicker discover')) == {'web': Service('web')}
    assert 'web.service is running' in cluster.sh(UNIT, 'kicker discover | kicker watch - --once')
