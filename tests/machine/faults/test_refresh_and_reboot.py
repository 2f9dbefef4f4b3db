"""The charm's code, or the whole machine, changes under the daemon."""

import json

from tests.chaos import faults
from tests.chaos.unit import wait_for


def names(unit):
    return [dispatch.name for dispatch in unit.dispatches()]


def test_kicks_continue_after_a_refresh_during_a_kick(unit):
    with faults.kick_in_flight(unit):
        unit.refresh()
        unit.change()
    faults.await_refresh(unit, 0)

    unit.settle()
    unit.change()
    unit.settle()


def test_a_kick_that_a_refresh_drops_is_replaced_without_waiting_for_it(unit):
    # Juju fetches the charm into this pipe, and so blocks until the test reads from it.
    archive = f'{unit.charm_folder}/../state/download.charm'
    pass_on = 'exec 3<$1; touch $2/fetching; until [ -e $2/go ]; do sleep 0.05; done'
    pass_on += '; rm $1; head -c 1 <&3 >$1; cat <&3 >>$1'
    unit.sh('mkfifo $1', archive)
    unit.sh('bash -ec "$1" - $2 $3 >/dev/null 2>&1 &', pass_on, archive, unit.home)
    with faults.refreshed(unit):
        wait_for('the download', lambda: unit.sh.succeeds('rm $1/fetching', unit.home))
        unit.change()
        dropped = unit.queued_client()
        unit.sh('touch $1/go', unit.home)

    assert not unit.sh.succeeds('kill -0 $1', dropped)
    unit.settle()
    unit.change()
    unit.settle()


def test_no_kick_comes_between_new_code_and_its_first_real_hook(unit):
    with unit.on('init', 'assert hook == "kick"'):
        unit.refresh()
        wait_for('upgrade-charm to fail', lambda: 'hook failed' in unit.status())
    unit.change()
    unit.await_summary('the refreshed charm has not run a hook')
    assert names(unit) == ['upgrade-charm']

    unit.juju.cli('resolved', unit.name)
    faults.await_refresh(unit, 0)
    unit.settle()
    assert names(unit)[:2] == ['upgrade-charm', 'upgrade-charm']


def test_code_that_changes_with_no_upgrade_charm_reaches_the_daemon_at_the_next_hook(unit):
    package = unit.sh('echo $1/venv/lib/*/site-packages/kicker', unit.charm_folder)
    copy = f'{unit.state_folder}/code/current/kicker'
    old = unit.daemons()

    unit.sh('mv $1/_daemon $1/_half_written', package)
    try:
        with faults.daemon_killed(unit):
            wait_for('another daemon', lambda: unit.daemons() not in ([], old))
            unit.await_summary('2 of 2 watches ready')
    finally:
        unit.sh('mv $1/_half_written $1/_daemon', package)
    unit.sh('echo "# Edited." >>$1/_delivery/ledger.py', package)
    restarted = unit.daemons()
    unit.hook()
    unit.change()
    unit.settle()

    assert unit.sh('tail -n 1 $1/_delivery/ledger.py', copy) == '# Edited.'
    assert unit.daemons() not in ([], restarted)
    assert 'upgrade-charm' not in names(unit)


def test_after_a_reboot_one_kick_follows_the_late_agents_return(unit):
    with faults.rebooted_with_late_agent(unit):
        unit.await_summary('agent unreachable')
        unit.change()
        unit.sh('systemctl start $1', unit.workload)
        unit.await_summary('2 of 2 watches ready')
    wait_for('a kick', unit.kicks)
    unit.settle()

    assert names(unit) == ['start', 'kick']


def test_timers_and_notices_survive_a_kill_a_refresh_and_a_reboot(unit):
    def notify():
        unit.sh('kicker notify failover role=$1', len(unit.dispatches()))

    def live_status():
        status = json.loads(unit.sh('kicker status --format json || true'))
        return status['verdict']['state'] != 'daemon-down' and status

    with faults.no_client(unit):  # Hooks run, and nothing is delivered.
        unit.hook(
            "charm.kicker.schedule('due', after=0); charm.kicker.schedule('far', after=3600);"
            "charm.kicker.schedule('tick', every=1)"
        )
        notify()
        with faults.daemon_killed(unit):
            notify()
        with faults.refreshed(unit):
            pass
        wait_for('the last hook to exit', lambda: unit.juju_unit().juju_status.current == 'idle')
        unit.sh('kicker notify failover role=last')
        faults.reboot(unit)
    unit.change()
    wait_for('two ticks', lambda: unit.notes().count('timer tick') >= 2)
    unit.hook("charm.kicker.cancel('tick')")
    unit.settle()

    others = [note for note in unit.notes() if note != 'timer tick']
    assert others == ['timer due', "notice failover x3 {'role': 'last'}"]
    old = unit.daemons()
    with faults.daemon_killed(unit):
        wait_for('another daemon', lambda: unit.daemons() not in ([], old))
    assert list(wait_for('its answer', live_status)['timers']) == ['far']
