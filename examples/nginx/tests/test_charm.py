"""Run from the charm's folder: PYTHONPATH=src pytest tests"""

from unittest import mock

import ops
import pytest
from ops import testing

import kicker
import kicker.testing
from charm import RESTART_DELAY, NginxCharm

UP = kicker.Reading('ready')
STOPPED = kicker.Reading('not-ready', 'nginx.service is not running', {'state': 'inactive'})
FAILED = kicker.Reading('not-ready', 'nginx.service has failed', {'state': 'failed'})


@pytest.fixture(autouse=True)
def nginx():
    with mock.patch('charm.nginx', autospec=True) as nginx:
        yield nginx


@pytest.fixture
def ctx():
    return testing.Context(NginxCharm)


@pytest.fixture
def daemon(ctx):
    with kicker.testing.Daemon(ctx) as daemon:
        daemon['service'] = daemon['site'] = UP
        yield daemon


def test_a_hook_needs_no_daemon(ctx, nginx):
    state = ctx.run(ctx.on.config_changed(), testing.State(config={'port': 8080}))

    nginx.configure.assert_called_once_with(8080)
    assert state.opened_ports == {testing.TCPPort(8080)}


def test_status_follows_the_watches(daemon):
    state = daemon.kick(testing.State())
    assert state.unit_status == ops.ActiveStatus()

    daemon['site'] = kicker.Reading('not-ready', 'the site answered 403')
    state = daemon.kick(state)
    assert state.unit_status == ops.WaitingStatus('the site answered 403')

    daemon['service'] = STOPPED
    state = daemon.kick(state)
    assert state.unit_status == ops.WaitingStatus(STOPPED.reason)


def test_the_site_is_watched_on_the_configured_port(ctx, daemon):
    ctx.run(ctx.on.config_changed(), testing.State(config={'port': 8080}))

    assert daemon.watches['site'] == kicker.HTTP('http://127.0.0.1:8080/', period=1)


def test_a_bad_port_blocks(ctx, daemon):
    state = ctx.run(ctx.on.config_changed(), testing.State(config={'port': 0}))

    assert state.unit_status == ops.BlockedStatus('port must be between 1 and 65535')
    assert daemon.watches['site'] is None


def test_a_failed_service_is_restarted_until_it_runs(daemon, nginx):
    daemon['service'] = FAILED
    state = daemon.kick(testing.State())
    assert daemon.timers == {'restart': kicker.testing.Timer(every=RESTART_DELAY)}

    state = daemon.fire('restart', state)
    nginx.restart.assert_called_once_with()

    daemon['service'] = UP
    daemon.kick(state)
    assert daemon.timers == {}


def test_a_stopped_service_is_left_alone(daemon):
    daemon['service'] = FAILED
    state = daemon.kick(testing.State())

    daemon['service'] = STOPPED
    daemon.kick(state)

    assert daemon.timers == {}


def test_a_notice_sets_the_version(daemon):
    state = daemon.notify('published', testing.State(), data={'version': '2.1'})

    assert state.workload_version == '2.1'
