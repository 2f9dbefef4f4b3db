"""Kicks that do restart a service, in repair mode or past the guard, soon stop coming."""

import re

import pytest

from tests.integration import servers
from tests.integration.healer import ALL_RUN, Healer

pytestmark = pytest.mark.slow

UNTIL_UP = 'until systemctl is-active --quiet $service; do sleep 0.1; done'
OVER_DBUS = f"""
busctl call org.freedesktop.systemd1 /org/freedesktop/systemd1 \
  org.freedesktop.systemd1.Manager RestartUnit ss $service.service replace
{UNTIL_UP}
"""
THROUGH_SNAPD = f"""
curl --silent --fail --unix-socket /run/snapd.socket http://localhost/v2/apps \
  --header 'Content-Type: application/json' --data '{{"action": "start", "names": ["greeter"]}}'
{UNTIL_UP}
"""


def expect_backoff_after_two_repairs(healer, first, second, third):
    """Crash these services in turn. Kicks bring back the first two, and leave the third."""
    healer.crash(first)
    healer.cluster.eventually('a repair', lambda: healer.starts(first) == 2)
    healer.daemon.expect_rest(ALL_RUN)

    healer.crash(second)
    names = ', '.join(sorted({f'{first}.service', f'{second}.service'}))
    backoff = f'backing off: kicks keep restarting {names}'
    healer.expect_kicker(f'^{re.escape(backoff)}$', 'waiting')
    assert healer.state(second) == 'active'

    runs = healer.runs()
    healer.crash(third)
    healer.expect_alarm('has failed', backoff, service=third)
    healer.daemon.expect_wait('backing off, since kicks restarted')
    assert (healer.state(third), healer.runs()) == ('failed', runs)


@pytest.mark.parametrize(
    ('service', 'options'),
    [
        ('repaired', {'mode': 'repair'}),
        ('slowly-repaired', {'mode': 'repair', 'restart': 'systemctl restart $service; sleep 2'}),
        ('on-the-bus', {'restart': OVER_DBUS}),
    ],
    ids=['repair', 'slow-hook', 'dbus'],
)
def test_a_service_is_repaired_twice_and_then_left(healer, service, options):
    healer.add_service(service)
    healer.look_after(service, **options)
    expect_backoff_after_two_repairs(healer, service, service, service)


def test_the_kick_action_ends_a_backoff_that_all_instances_share(cluster, healer):
    instances = ['worker@1', 'worker@2', 'worker@3']
    for name in instances:
        healer.add_service(name)
    check = 'for each in $service; do systemctl is-active --quiet $each || exit; done'
    healer.look_after(
        ' '.join(instances), mode='repair', check=check, restart='systemctl start $service'
    )
    expect_backoff_after_two_repairs(healer, *instances)

    cluster.juju.run(healer.kicker, 'kick')
    cluster.eventually('the repair', lambda: healer.state('worker@3') == 'active')


def test_a_hook_that_restarts_through_snapds_api_is_backed_off(cluster, healer):
    service = 'snap.greeter.server'
    # Or systemd would repair it first.
    settings = f"[Service]\nRestart=no\nExecStartPre=sh -c 'echo >>/run/{service}.starts'\n"
    healer.write(f'/etc/systemd/system/{service}.service.d/test.conf', settings)
    servers.Server(cluster, 'snap', cluster.machine(healer.unit), healer.app).install()
    healer.look_after(service, restart=THROUGH_SNAPD)
    try:
        expect_backoff_after_two_repairs(healer, service, service, service)
    finally:
        healer.sh('snap remove --purge greeter; systemctl reset-failed')


def test_two_principals_that_always_restart_their_services_do_not_wake_each_other(cluster, healer):
    pair = {'left': healer, 'right': Healer(cluster, 'other', cluster.machine(healer.unit))}
    for service in pair:
        healer.add_service(service)
    for service, each in pair.items():
        each.look_after(service, first='systemctl restart $service')

    healer.add_service('bystander')
    for service, each in pair.items():
        each.daemon.expect_rest('bystander')
        each.expect_kicker(f'the charm wants to restart {service}$')
        assert set(each.notes()) == {'began'}
    assert [each.starts() for each in pair.values()] == [1, 1]

    # Unguarded they do, but not for long.
    healer.set_mode('repair')
    for each in pair.values():
        each.expect_kicker('^backing off: kicks keep restarting', 'waiting')
    assert all(each.starts() <= 1 + 3 for each in pair.values())
