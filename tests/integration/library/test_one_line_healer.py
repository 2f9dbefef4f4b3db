"""The one line, in a charm whose update-status starts what is down.

The tests run in order. Each application has a machine of its own, and none starts its service.
"""

import jubilant
import pytest

from tests.integration.daemon import Daemon
from tests.testbed.packing import pack

pytestmark = pytest.mark.slow

CONFIGS = {'enabled': {}, 'disabled': {'enable': False}, 'deferring': {'defer-start': True}}
ENABLED, DISABLED, DEFERRING = (f'{app}/0' for app in CONFIGS)
NOT_STARTED, STOPPED, UP = ('waiting', 'not started'), ('maintenance', 'stopped'), ('active', 'up')
DOWN, RUNNING = 'web.service is not running', 'web.service is running'


@pytest.fixture(scope='module', autouse=True)
def deployed(cluster):
    charm = pack('tests/charms/one-line-healer')
    for app, config in CONFIGS.items():
        cluster.juju.deploy(charm, app, config=config)


def state(cluster, unit):
    return cluster.sh(unit, 'systemctl is-active web || true')


def expect_it_stays_down(cluster, unit, status, reading):
    """A new daemon kicks for all that it reads, so see that too."""
    daemon = Daemon(cluster, unit)
    cluster.wait(lambda shown: jubilant.all_agents_idle(shown, unit.partition('/')[0]))
    daemon.expect_rest(reading)
    assert state(cluster, unit) == 'inactive'
    daemon.restart()
    daemon.expect_rest(reading)
    assert state(cluster, unit) == 'inactive'
    cluster.expect({unit: status})


def start(cluster, unit):
    cluster.sh(unit, 'systemctl start web')
    Daemon(cluster, unit).expect_rest(RUNNING)


def expect_a_repair(cluster, unit, verb):
    cluster.sh(unit, f'systemctl {verb} web')
    cluster.expect({unit: UP})
    cluster.eventually('the repair', lambda: state(cluster, unit) == 'active')
    Daemon(cluster, unit).expect_rest(RUNNING)


@pytest.mark.parametrize(
    ('unit', 'reading'), [(ENABLED, DOWN), (DISABLED, 'found no long-running service')]
)
def test_a_service_that_was_never_started_stays_down(cluster, unit, reading):
    cluster.expect({unit: NOT_STARTED})
    expect_it_stays_down(cluster, unit, NOT_STARTED, reading)


def test_not_even_a_crash_is_news_while_start_is_deferred(cluster):
    cluster.expect({DEFERRING: ('waiting', 'deferred')})
    start(cluster, DEFERRING)
    cluster.sh(DEFERRING, 'systemctl kill --signal=KILL web')
    Daemon(cluster, DEFERRING).expect_rest('web.service has failed')
    assert state(cluster, DEFERRING) == 'failed'

    cluster.juju.config('deferring', {'defer-start': False})
    cluster.expect({DEFERRING: NOT_STARTED})
    start(cluster, DEFERRING)
    expect_a_repair(cluster, DEFERRING, 'kill --signal=KILL')


def test_what_a_hook_stopped_stays_down(cluster):
    start(cluster, ENABLED)
    cluster.juju.config('enabled', {'stop': True})
    cluster.expect({ENABLED: STOPPED})
    expect_it_stays_down(cluster, ENABLED, STOPPED, DOWN)


def test_a_crash_after_that_is_news(cluster):
    start(cluster, ENABLED)
    expect_a_repair(cluster, ENABLED, 'kill --signal=KILL')


def test_what_an_action_stopped_stays_down(cluster):
    cluster.juju.run(ENABLED, 'stop')
    expect_it_stays_down(cluster, ENABLED, STOPPED, DOWN)


def test_an_operators_stop_after_that_is_news(cluster):
    start(cluster, ENABLED)
    expect_a_repair(cluster, ENABLED, 'stop')


def test_what_a_handler_stopped_during_a_kick_stays_down(cluster):
    Daemon(cluster, ENABLED).command('notify stop')
    expect_it_stays_down(cluster, ENABLED, STOPPED, DOWN)
