"""Kicks keep coming for a service that changes often, and leave the machine lock to others."""

import pytest

from tests.integration import subordinate
from tests.integration.healer import ALL_RUN, CALM

# One kick of this length uses up the kicks' share of the lock for most of a minute.
SLOW_HOOK = 7
HELD_START = "ExecStartPre=sh -c 'while [ -e /run/hold ]; do sleep 0.1; done'"
# In one script, since a service that stays up for 10 s is no longer in a loop.
UP_FOR_ONE_KICK = """
rm /run/hold
until systemctl is-active --quiet looping; do sleep 0.1; done
kicker resume
timeout 60 sh -c "until grep -q ended /run/healer.log; do sleep 0.1; done"
touch /run/hold
systemctl kill --signal=KILL looping
"""
HOLD_DISPATCH = 'while [ -e /run/hold ]; do touch /run/held; sleep 0.1; done'
COME_AND_GO = """
n=0
while [ -e /run/churn ]; do
  n=$((n + 1))
  systemctl start job@$n; sleep 0.3; systemctl stop job@$n; sleep 0.3
done
"""


def expect_without_backoff(healer, command, status):
    """Run a command, and wait for the status from a kick that follows it."""
    runs = healer.runs()
    healer.sh(f'systemctl {command} {healer.service}')

    def is_shown():
        assert 'backing off' not in healer.daemon.status()['principal']['reason']
        unit = healer.cluster.juju.status().apps[healer.app].units[healer.unit]
        return unit.workload_status.current == status and healer.runs() > runs

    healer.cluster.eventually(f'the status {status}', is_shown)


def commands(healer):
    return sum(entry.starts_kick for entry in healer.cluster.history(healer.unit))


# Without the guard, a restart while a kick runs could be taken for the kick's.
@pytest.mark.parametrize('mode', ['kick', 'repair'])
def test_an_outage_after_four_ordinary_restarts_is_not_held_back(healer, mode):
    healer.add_service(f'restarted-{mode}', 'ExecStartPre=sleep 0.3')
    healer.look_after(f'restarted-{mode}', mode=mode, restart='')
    for _ in range(4):
        expect_without_backoff(healer, 'restart', 'active')
    assert healer.alarms() == []
    expect_without_backoff(healer, 'kill --signal=KILL', 'blocked')
    healer.expect_alarm('has failed')


def test_outages_that_the_charm_reports_do_not_hold_back_the_next(healer):
    healer.add_service('unsteady')
    healer.look_after('unsteady', restart='')
    for verb, status in [('stop', 'blocked'), ('start', 'active')] * 3 + [('stop', 'blocked')]:
        expect_without_backoff(healer, verb, status)
    healer.expect_alarm('is not running')


def test_an_operators_start_is_not_blamed_on_a_kick_of_status_kicker_itself(cluster, healer):
    healer.add_service('revived')
    healer.look_after('revived', restart='')
    dispatch = f'/var/lib/juju/agents/unit-{healer.kicker.replace("/", "-")}/charm/dispatch'
    healer.sh(f"sed -i '2i {HOLD_DISPATCH}' {dispatch}")
    try:
        for _ in range(2):
            healer.sh('rm -f /run/held; touch /run/hold')
            healer.crash()  # Its own status changes too, which takes a kick.
            cluster.eventually('that kick', lambda: healer.sh('ls /run/held || true'))
            healer.sh('systemctl start revived')
            healer.daemon.expect_reading(ALL_RUN)
            healer.sh('rm /run/hold')
            healer.expect_up()
            healer.expect_kicker(CALM)
    finally:
        healer.sh(f'rm -f /run/hold; sed -i 2d {dispatch}')
    expect_without_backoff(healer, 'kill --signal=KILL', 'blocked')
    healer.expect_alarm('has failed')


def test_a_crash_loop_whose_kick_finds_the_service_up_is_asked_about_again(cluster, healer):
    healer.add_service('looping', f'Restart=always\n{HELD_START}')
    healer.look_after('looping', restart='')
    healer.daemon.command('pause')
    for starts in (2, 3):
        healer.crash()
        cluster.eventually(
            'a restart', lambda n=starts: (healer.starts(), healer.state()) == (n, 'active')
        )
    healer.sh('touch /run/hold')
    healer.crash()
    healer.daemon.expect_reading('looping.service keeps restarting')
    changes = subordinate.changes(cluster, healer.kicker)

    healer.sh(UP_FOR_ONE_KICK)
    healer.expect_down()
    assert healer.runs() >= 2
    assert subordinate.changes(cluster, healer.kicker) == changes
    healer.expect_alarm('keeps restarting')


def test_each_recheck_is_one_command(cluster, healer):
    healer.add_service('warming')
    healer.look_after('warming', check='[ ! -e /run/cold ]', restart='')
    before = commands(healer)

    healer.sh('touch /run/cold; kicker kick')
    cluster.eventually('three rechecks', lambda: healer.runs() >= 4)
    healer.sh('rm /run/cold')
    healer.expect_up()
    healer.daemon.expect_rest(ALL_RUN)
    assert commands(healer) - before == healer.runs()


def test_instances_that_come_and_go_are_paced_as_one_source(healer):
    healer.add_service('job@0')
    healer.look_after('job@0')
    healer.sh('touch /run/churn')
    healer.spawn(COME_AND_GO)
    try:
        healer.daemon.expect_wait('waiting for workload to stop changing')
        runs = healer.runs()
        healer.cluster.eventually('a kick all the same', lambda: healer.runs() > runs)
    finally:
        healer.sh('rm /run/churn')


def test_after_a_slow_hook_the_machine_lock_is_left_to_others(cluster, healer):
    healer.add_service('slow')
    healer.look_after('slow', first=f'[ ! -e /run/slow ] || sleep {SLOW_HOOK}', restart='')

    healer.sh('touch /run/slow')
    healer.crash()
    healer.expect_down()
    healer.sh('systemctl start slow')
    healer.daemon.expect_reading(ALL_RUN)
    healer.daemon.expect_wait('leaving the machine lock to other hooks')
    subordinate.run_under_lock(cluster, healer.unit, 'true')
    assert healer.runs() == 1
