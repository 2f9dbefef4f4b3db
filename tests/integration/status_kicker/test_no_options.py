"""status-kicker with no option, beside real servers whose charms know nothing of it.

The tests run in order, and share a machine for each server. `make bench` times the same events.
"""

import time

import pytest

from tests.integration import servers, subordinate
from tests.integration.noise import Noise

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures('accepts_status_kicker')]

INSTALLED_FIRST, INSTALLED_LATER = ('nginx', 'postgresql'), ('redis', 'snap')
READY = ('active', 'on a change of workload$')
STOPPING, STOPPED = 'nginx.service is stopping', 'nginx.service is not running'
# Long enough for the first kick, and the first repeats of it, to find nothing listening.
LISTENS_AFTER = 4
# Long enough for a kick at the beginning of a stop to find the server still up.
STOPS_AFTER = 3


@pytest.fixture(scope='module')
def fleet(cluster):
    fleet = servers.on_new_machines(cluster)
    for name, server in fleet.items():
        if name in INSTALLED_FIRST:
            server.install()
        server.deploy_charm()
    for server in fleet.values():
        subordinate.integrate_without_options(cluster, server.unit)
    cluster.settle()
    return fleet


@pytest.fixture
def server(fleet, request):
    return fleet[request.param]


def with_servers(*names):
    return pytest.mark.parametrize('server', names, indirect=True)


def kicker_of(server):
    return subordinate.unit_on(server.cluster, server.unit)


def expect_up(server):
    """A blocked charm is kicked again anyway, so see too that the watch has noticed."""
    server.expect_up()
    server.cluster.expect({kicker_of(server): READY})
    assert subordinate.found(server.cluster, kicker_of(server))['running'] == [server.service]


def expect_down(server, why):
    server.expect_down()
    server.cluster.expect({kicker_of(server): subordinate.alarm(server.service, why)})


def alarms(server):
    return subordinate.alarms(server.cluster, kicker_of(server))


def kicks(cluster, unit, since, until):
    return [e for e in cluster.history(unit, since=since) if e.starts_kick and e.at < until]


@with_servers(*INSTALLED_FIRST)
def test_a_server_that_was_there_first_is_found(server):
    expect_up(server)
    assert alarms(server) == []


@with_servers(*INSTALLED_LATER)
def test_a_server_that_is_installed_later_is_found_without_a_hook(cluster, server):
    server.expect_down()
    began = time.time()
    server.install()
    expect_up(server)
    for unit in (server.unit, kicker_of(server)):
        assert [e for e in cluster.history(unit, since=began) if e.starts_hook] == []
    assert alarms(server) == []


@with_servers(*servers.NAMES)
def test_a_stop_and_a_start_show(server):
    server.cause('stop')
    expect_down(server, 'is not running')
    server.cause('start')
    expect_up(server)


@with_servers('nginx', 'postgresql')
def test_a_crash_shows(server):
    server.cause('crash')
    expect_down(server, 'has failed')
    server.cause('start')
    expect_up(server)


@with_servers('redis', 'snap')
def test_a_crash_shows_although_systemd_restarts_the_server(server):
    crashed = server.show('MainPID')
    server.cause('crash')
    server.expect_up(replacing=crashed)
    assert server.show('NRestarts') == '1'
    expect_up(server)


@with_servers('snap')
def test_a_server_that_listens_some_time_after_its_start_shows_as_up(cluster, server):
    server.delay_listening(LISTENS_AFTER)
    server.cause('stop')
    expect_down(server, 'is not running')
    started = server.cause('start')
    expect_up(server)
    [up] = server.statuses(since=started)
    assert up.at >= started + LISTENS_AFTER - 1  # Juju 4.0's log has whole seconds.


@with_servers('snap')
def test_a_server_that_serves_for_some_time_after_its_stop_shows_as_down(server):
    server.delay_stopping(STOPS_AFTER)
    server.cause('stop')
    expect_down(server, 'is not running')


@with_servers('nginx')
def test_the_machines_own_noise_earns_no_kick_and_no_alarm(cluster, server):
    units = (server.unit, kicker_of(server))
    cluster.settle()
    before, began = subordinate.changes(cluster, units[1]), time.time()

    noise = Noise(cluster, server.unit, timer_seconds=1)
    noise.make_round()
    cluster.eventually("the timers' jobs", lambda: noise.timer_runs() >= 2)
    noise.stop_timers()

    # The daemon takes changes in order, so once this one has shown, it has seen all the noise.
    marker = server.cause('stop')
    expect_down(server, 'is not running')
    changes = subordinate.changes(cluster, units[1])[len(before) :]
    assert changes in ([STOPPED], [STOPPING, STOPPED])
    for unit in units:
        assert kicks(cluster, unit, began, int(marker)) == []
    blocked = [e for e in cluster.history(units[1], since=began) if e.status == 'blocked']
    assert all(e.at >= int(marker) and e.message.startswith(STOPPED) for e in blocked), blocked


def test_juju_never_ran_update_status_and_no_hook_failed(cluster, fleet):
    for server in fleet.values():
        for unit in (server.unit, kicker_of(server)):
            for entry in cluster.history(unit):
                assert 'update-status' not in entry.message, (unit, entry)
                assert entry.status != 'error', (unit, entry)
