"""`Kicker.wait`, `Kicker.defer` and a timer's data, with real systemd and through a reboot."""

import pytest

from tests.chaos import faults
from tests.chaos.unit import wait_for

# It would not look again for an hour, and so keeps a reading from before a restart.
POLLED = """{{'db': kicker.Command(
    ['test', '-e', '{home}/up'], period=3600, timeout=30, threshold=3)}}"""

WAIT = """
note(f"before: {charm.extra['db'].state}")
(home / 'up').unlink(missing_ok=True)
note('waiting')
note(f"after: {charm.extra.wait('db', timeout=100).state}")
"""

DEFER = """
note(f"ran {event.handle.kind}: {charm.kicker['service'].ready}")
if not charm.kicker['service']:
    charm.kicker.defer(event, until='service')
"""

IMPATIENT = """
note('ran in ' + hook)
if hook != 'kick':
    try:
        charm.extra.wait('db', timeout=0.1)
    except TimeoutError:
        charm.extra.defer(event, until='db')
"""

JOBS = """
import subprocess
for status in '0340':
    (home / 'status').write_text(status)
    before = charm.extra.check('job').data.get('last_run')
    subprocess.run(['systemctl', 'start', '--no-block', 'backup'], check=True)
    ended = lambda job: job.data.get('last_run') != before
    job = charm.extra.wait('job', timeout=60, state=None, condition=ended)
    note([job.state, job.data['last_run']['exit_status']])
"""


def runs(unit):
    return [note for note in unit.notes() if note.startswith('ran ')]


def await_state(unit, state):
    status = 'kicker status --unit $1 | grep extra/db || :'
    wait_for(f'db to be {state}', lambda: state in unit.sh(status, unit.name).split())


def test_a_wait_in_install_for_a_watch_that_it_defines(deployed):
    unit = deployed.neighbour('early')
    unit.sh.write(f'{unit.home}/watches', POLLED.format(home=unit.home))
    with unit.on('install', WAIT):
        unit.deploy()
        unit.await_note('waiting')
        await_state(unit, 'not-ready')
        unit.sh('touch $1/up', unit.home)
        unit.settle()

    assert unit.dispatches('install')[0].notes == ['before: unknown', 'waiting', 'after: ready']


def test_a_wait_ignores_the_old_reading_and_outlasts_the_daemon(unit, define):
    unit.sh('touch $1/up', unit.home)
    define(POLLED.format(home=unit.home))
    await_state(unit, 'ready')
    with unit.on('config-changed', WAIT):
        unit.ask_for_hook()
        await_state(unit, 'not-ready')
        faults.signal_daemon(unit, 'KILL')
        unit.sh('touch $1/up', unit.home)
        hook = unit.await_hook()

    assert hook.notes == ['before: ready', 'waiting', 'after: ready']


def test_a_wait_that_times_out_names_the_reason(unit):
    code = "try: charm.kicker.wait('service', timeout=3)\nexcept TimeoutError as e: note(str(e))"
    unit.sh('systemctl stop $1', unit.workload)
    try:
        [error] = unit.hook(code).notes
    finally:
        unit.sh('systemctl start $1', unit.workload)

    assert error.endswith(f'it is not ready: {unit.workload} is not running')


def test_deferred_events_wait_through_a_reboot_and_keep_their_order(unit):
    unit.sh('systemctl stop $1', unit.workload)  # It is not enabled, so it stays down.
    with unit.on('config-changed', DEFER), unit.on('start', DEFER):
        unit.ask_for_hook()
        unit.await_hook()
        faults.reboot(unit)  # Juju sends `start` again.
        unit.await_note('ran start: False')
        unit.change()
        unit.settle()
        assert runs(unit) == ['ran config_changed: False', 'ran start: False']

        unit.sh('systemctl start $1', unit.workload)
        unit.settle()

    last = [each.notes for each in unit.kicks() if each.notes][-1]
    assert last == ['ran config_changed: True', 'ran start: True']
    assert len(runs(unit)) == 4


@pytest.mark.parametrize('how', ['after=1', "until='service'"])
def test_a_kick_comes_though_no_watch_changes(unit, how):
    code = f"note('ran in ' + hook)\nif hook != 'kick': charm.kicker.defer(event, {how})"
    with unit.on('config-changed', code):
        unit.ask_for_hook()
        unit.await_note('ran in kick')

    assert runs(unit) == ['ran in config-changed', 'ran in kick']


def test_a_timers_data_outlasts_the_daemon(unit):
    unit.sh('kicker pause --unit $1', unit.name)
    unit.hook("charm.kicker.schedule('next', after=0, data={'step': [2, None]})")
    unit.sh('systemctl restart $1; kicker resume --unit $2', unit.service, unit.name)

    unit.await_note("timer next {'step': [2, None]}")


def test_a_wait_for_a_job_ends_with_that_run(unit, define):
    job = (
        f'[Service]\nType=oneshot\nExecStart=sh -c "sleep 0.2; exit $$(cat {unit.home}/status)"\n'
    )
    unit.sh.write('/etc/systemd/system/backup.service', job)
    unit.sh('systemctl daemon-reload')
    define("{'job': kicker.Service('backup')}")

    assert unit.hook(JOBS).notes == [
        ['ready', 0],
        ['not-ready', 3],
        ['not-ready', 4],
        ['ready', 0],
    ]


def test_a_wait_that_is_shorter_than_a_probe_loses_no_kick(unit, define):
    define("{'db': kicker.Command(['sleep', '2'], period=3600, timeout=30)}")
    await_state(unit, 'ready')
    with unit.on('config-changed', IMPATIENT):
        unit.ask_for_hook()
        unit.await_note('ran in kick')


def test_a_new_daemon_probes_early_for_an_event_that_waits(unit, define):
    unit.sh('rm -f $1/up', unit.home)
    define(POLLED.format(home=unit.home))
    code = "note('ran in ' + hook)\nif not charm.extra['db']: charm.extra.defer(event, until='db')"
    with unit.on('config-changed', code):
        unit.ask_for_hook()
        unit.await_hook()
        unit.sh('systemctl restart $1', unit.service)
        await_state(unit, 'not-ready')
        unit.sh('touch $1/up', unit.home)
        unit.await_note('ran in kick')
