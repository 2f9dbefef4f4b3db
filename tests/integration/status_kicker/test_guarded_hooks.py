"""A kick changes no service, and the operator chooses whether there are any kicks."""

import jubilant
import pytest

from tests.integration import subordinate
from tests.integration.cluster import MODEL_CONFIG
from tests.integration.healer import ALL_RUN, CALM

INTERVAL = 'update-status-hook-interval'
PASSWORD = 'hunter2'
WRITE_AND_RESTART = """
state-set restarted=yes
relation-set -r "$(relation-ids peers)" restarted=yes
systemctl restart $service
"""
READ_WRITES = """
state-get restarted
relation-get -r "$(relation-ids peers)" restarted "$JUJU_UNIT_NAME"
"""
RECOVER = (
    "sh -c 'while [ -e /run/recovering ]; do sleep 0.1; done; "
    "touch /run/db/serving; exec sleep infinity'"
)
THREE_TRIES = 'for try in 1 2 3; do [ ! -e /run/db/serving ] || exit 0; sleep 0.3; done; exit 1'


def writes(healer):
    return subordinate.run_under_lock(healer.cluster, healer.unit, READ_WRITES).split()


def test_a_stopped_server_stays_stopped_until_jujus_own_update_status(cluster, healer):
    healer.add_service('web')
    healer.look_after('web', restart=WRITE_AND_RESTART)

    healer.sh('systemctl stop web')
    healer.expect_alarm('is not running', 'the charm wants to restart web')
    healer.daemon.expect_rest('web.service is not running')
    assert healer.state() == 'inactive'
    assert set(healer.notes()) == {'began'}

    # The hook had set a status and written data before it was ended. None of that is left.
    assert 'restarting web' in [entry.message for entry in cluster.history(healer.unit)]
    app = cluster.juju.status().apps[healer.app]
    for shown in (app.app_status, app.units[healer.unit].workload_status):
        assert (shown.current, shown.message) == ('active', 'web is up')
    assert writes(healer) == []

    cluster.juju.model_config({INTERVAL: '1m'})
    try:
        cluster.eventually("Juju's own hook", lambda: healer.state() == 'active')
    finally:
        cluster.juju.model_config({INTERVAL: MODEL_CONFIG[INTERVAL]})
    healer.expect_kicker(CALM)
    assert writes(healer) == ['yes', 'yes']
    assert healer.starts() == 2


def test_a_server_that_recovers_from_a_crash_is_left_to_finish(cluster, healer):
    healer.add_service('db', 'Restart=always\nRuntimeDirectory=db', RECOVER)
    healer.look_after('db', check=THREE_TRIES)
    before = len(subordinate.changes(cluster, healer.kicker))

    healer.sh('touch /run/recovering')
    healer.crash()
    healer.expect_kicker('the charm wants to restart db$')
    healer.daemon.expect_rest(ALL_RUN)
    assert set(healer.notes()) == {'began'}
    # An ended hook is not tried again, so each run needs a change of its own.
    assert healer.runs() <= len(subordinate.changes(cluster, healer.kicker)) - before

    healer.sh('rm /run/recovering')
    cluster.eventually('the recovery', lambda: healer.sh('ls /run/db'))
    assert healer.starts() == 2


def test_no_status_holds_the_last_line_of_a_hook_that_raises(cluster, healer):
    call = f'import subprocess; subprocess.check_call(["false", "-p{PASSWORD}"])'
    healer.add_service('secretive')
    healer.look_after('secretive', restart=f"python3 -c '{call}'")

    healer.crash()
    obstacle = 'the charm exited with status 1; see juju debug-log'
    healer.expect_kicker(
        f'^secretive.service has failed; .*cannot kick {healer.unit}: .*{obstacle}; ', 'blocked'
    )
    assert cluster.count_in_log(healer.unit, 'CalledProcessError')
    service = healer.sh(f'systemctl status --full --lines 100 {healer.daemon.service}')
    assert 'the charm exited with status 1' in service
    for shown in (
        service,
        cluster.juju.cli('status', '--format', 'json'),
        str(cluster.history(healer.kicker)),
        healer.daemon.command('status'),
        healer.daemon.command('log'),
    ):
        assert PASSWORD not in shown


def test_in_report_mode_the_hook_never_runs(cluster, healer):
    healer.add_service('watched')
    healer.look_after('watched', mode='report')

    healer.expect_kicker('^only reporting on workload$')
    healer.crash()
    healer.expect_alarm('has failed')
    with pytest.raises(jubilant.TaskError, match='cannot kick while mode is'):
        cluster.juju.run(healer.kicker, 'kick')
    healer.daemon.expect_rest('watched.service has failed')
    assert healer.runs() == 0

    healer.set_mode('kick')
    healer.expect_alarm('has failed', 'the charm wants to restart watched')


def test_a_pause_holds_kicks_until_the_resume_action(cluster, healer):
    healer.add_service('maintained')
    healer.look_after('maintained', restart='')

    cluster.juju.run(healer.kicker, 'pause')
    healer.expect_kicker('kicks are paused; run the resume action', 'waiting')
    healer.sh('systemctl stop maintained')
    healer.daemon.expect_reading('maintained.service is not running')
    healer.daemon.expect_wait('paused until resumed')
    assert 'workload' in healer.daemon.status()['undelivered']
    assert healer.runs() == 0
    assert healer.alarms() == []

    cluster.juju.run(healer.kicker, 'resume')
    healer.expect_down()
    healer.expect_alarm('is not running')


def test_a_pause_with_a_duration_ends_by_itself(cluster, healer):
    healer.add_service('brief')
    healer.look_after('brief', restart='')
    with pytest.raises(jubilant.TaskError, match='soon'):
        cluster.juju.run(healer.kicker, 'pause', {'duration': 'soon'})

    cluster.juju.run(healer.kicker, 'pause', {'duration': '1h'})
    assert healer.daemon.status()['paused_until']
    healer.sh('systemctl stop brief')
    healer.daemon.expect_reading('brief.service is not running')
    assert healer.daemon.status()['verdict']['state'] == 'paused'
    assert healer.runs() == 0

    cluster.juju.run(healer.kicker, 'pause', {'duration': '2s'})
    healer.expect_down()
    healer.expect_alarm('is not running')
