"""Service on real systemd's one-shots: every run's end is a change, and nothing else is."""

import pytest

from kicker import Service
from tests.chaos.waiting import wait_for
from tests.machine.watches.remote import await_note, remembering, sh
from tests.machine.watches.test_services import ONE_SHOT, add_units
from tests.machine.watches.test_workload_memory import reboot
from tests.unit.probes.feed import NEVER, eventually

pytestmark = pytest.mark.on_debian('12', '13')

# Goes on while it is held, and exits with the status in its file.
SCRIPT = 'while [ -e /run/%N.hold ]; do sleep 0.05; done; exit $$(cat /run/%N.status || echo 0)'
JOB = f"[Unit]\nStartLimitIntervalSec=0\n[Service]\nType=oneshot\nExecStart=sh -c '{SCRIPT}'\n"
INSTANT = '[Service]\nType=oneshot\nExecStart=/bin/true\n'


def watch(start, name):
    return start(Service(name, period=NEVER))


def runs(feed):
    """Return the result and the exit status of each run that the readings have shown."""
    shown = {run['id']: run for each in feed.readings if (run := each.data.get('last_run'))}
    return [(run['result'], run['exit_status']) for run in shown.values()]


def expect_runs(feed, *expected):
    eventually(lambda: len(runs(feed)) >= len(expected))
    reading = feed.check()
    assert runs(feed) == list(expected)
    return reading


def daemon(machine, name):
    return remembering(machine, Service(name, period=NEVER))


def invocation(machine, unit):
    return sh(machine, f'systemctl show --value -p InvocationID {unit}')


def test_a_job_has_never_run_then_runs_and_then_has_finished(machine, start):
    add_units(machine, backup=JOB)
    feed = watch(start, 'backup')
    feed.until('not-ready', 'backup.service has not run yet', job='never-ran', last_run=None)
    sh(machine, 'touch /run/backup.hold; systemctl start --no-block backup')
    assert feed.check().data == {
        'state': 'inactive',
        'job': 'running',
        'last_run': None,
        'last_failure': None,
    }
    wait_for('the run', lambda: invocation(machine, 'backup'))
    run = {'unit': 'backup.service', 'id': invocation(machine, 'backup')}
    sh(machine, 'rm /run/backup.hold')
    done = feed.until('ready', 'backup.service has succeeded', job='finished')
    assert done.data['last_run'] == run | {'result': 'success', 'exit_status': 0}
    sh(machine, 'systemctl daemon-reload; systemctl daemon-reexec')
    wait_for('systemd', lambda: feed.check().state != 'unknown')
    assert [each.data['job'] for each in feed.changes if each.data][:3] == [
        'never-ran',
        'running',
        'finished',
    ]
    assert all(each == done for each in feed.changes[2:] if each.data)

    sh(machine, 'echo 3 >/run/backup.status; ! systemctl start backup; ! systemctl start backup')
    failed = expect_runs(feed, ('success', 0), ('exit-code', 3), ('exit-code', 3))
    assert (failed.state, failed.data['state']) == ('not-ready', 'failed')
    assert failed.reason == 'backup.service has failed with exit status 3'
    sh(machine, 'systemctl reset-failed backup')
    assert feed.check() == failed
    sh(machine, 'rm /run/backup.status; systemctl start backup')
    good = feed.check()
    assert (good.ready, good.data['last_failure']) == (True, failed.data['last_run'])


@pytest.mark.parametrize(
    ('name', 'command'),
    [
        ('static', 'systemctl start static'),
        ('each@one', 'systemctl start each@one'),
        ('each@p*', 'systemctl start each@p$i'),
        ('remains', 'systemctl restart remains'),
        ('transient', 'systemd-run --quiet --unit=transient -p Type=oneshot true'),
    ],
)
def test_each_run_of_a_few_milliseconds_is_a_change(machine, start, name, command):
    add_units(machine, static=INSTANT, remains=ONE_SHOT, **{'each@': INSTANT})
    feed = watch(start, name)
    feed.until('not-ready')
    for count in (1, 2, 3):
        sh(machine, f'i={count}; {command}')
        assert expect_runs(feed, *[('success', 0)] * count).ready


def test_runs_that_a_timer_starts(machine, start):
    timer = '[Timer]\nOnActiveSec=0\nOnUnitInactiveSec=0.3\nAccuracySec=1ms\n'
    add_units(machine, timed=JOB, **{'timed.timer': timer})
    feed = watch(start, 'timed')
    feed.until('not-ready')
    sh(machine, 'systemctl start timed.timer')
    eventually(lambda: len(runs(feed)) >= 3)
    sh(machine, 'systemctl stop timed.timer')
    assert set(runs(feed)) == {('success', 0)}


@pytest.mark.parametrize(
    ('name', 'lines', 'run'),
    [
        ('killed', "ExecStart=sh -c 'kill -9 $$$$'", ('signal', -9)),
        ('late', 'TimeoutStartSec=1\nExecStart=\nExecStart=sleep 60', ('timeout', -15)),
        ('unprepared', 'ExecStartPre=false', ('exit-code', None)),
        ('needy', '[Unit]\nRequires=broken.service\nAfter=broken.service', ('dependency', None)),
        ('asserting', '[Unit]\nAssertPathExists=/absent', ('assert', None)),
    ],
)
def test_a_run_says_how_it_failed(machine, start, name, lines, run):
    add_units(machine, broken=f'{INSTANT}ExecStart=false\n', **{name: f'{INSTANT}{lines}\n'})
    feed = watch(start, name)
    feed.until('not-ready', job='never-ran')
    sh(machine, f'! systemctl start {name}; ! systemctl start {name}')
    reading = expect_runs(feed, run, run)
    assert (reading.state, reading.data['job']) == ('not-ready', 'finished')


def test_a_start_past_the_limit_does_not_look_like_the_good_run_before(machine, start):
    limit = '[Unit]\nStartLimitBurst=1\nStartLimitIntervalSec=1h\n'
    add_units(machine, limited=limit + INSTANT, **{'limited.timer': '[Timer]\nOnActiveSec=1d\n'})
    feed = watch(start, 'limited')
    feed.until('not-ready')
    sh(machine, 'systemctl start limited.timer limited; ! systemctl start limited')
    reading = expect_runs(feed, ('success', 0), ('start-limit-hit', None))
    assert (reading.state, reading.data['job']) == ('not-ready', 'finished')


def test_a_run_that_is_stopped_has_not_succeeded_though_it_exits_with_0(machine, start):
    script = 'trap "exit 0" TERM; touch /run/polite; sleep 600 & wait'
    add_units(machine, polite=f"[Service]\nType=oneshot\nExecStart=sh -c '{script}'\n")
    feed = watch(start, 'polite')
    feed.until('not-ready')
    sh(machine, 'systemctl start --no-block polite; until [ -e /run/polite ]; do sleep 0.05; done')
    sh(machine, 'systemctl stop polite')
    assert expect_runs(feed, ('canceled', 0)).reason == 'polite.service was stopped'


@pytest.mark.parametrize('skip', ['ExecCondition=false', '[Unit]\nConditionPathExists=/absent'])
def test_a_start_that_is_skipped_is_no_run(machine, start, skip):
    add_units(machine, skipped=f'{INSTANT}{skip}\n')
    feed = watch(start, 'skipped')
    before = feed.until('not-ready')
    sh(machine, 'systemctl start skipped')
    assert feed.check() == before
    assert not runs(feed)


def test_a_good_instance_does_not_hide_one_that_has_failed(machine, start):
    add_units(machine, **{'dump@': JOB})
    feed = watch(start, 'dump@*')
    feed.until('not-ready', 'dump@*.service has not run yet')
    sh(machine, 'echo 1 >/run/dump@a.status; ! systemctl start dump@a; systemctl start dump@b')
    reading = expect_runs(feed, ('exit-code', 1), ('success', 0))
    assert (reading.state, reading.data['stopped']) == ('not-ready', ['dump@a.service'])
    sh(machine, 'rm /run/dump@a.status; systemctl start dump@a')
    feed.until('ready', 'dump@a.service has succeeded', stopped=[])


def test_a_transient_daemon_is_no_job(machine, start):
    feed = watch(start, 'passing')
    absent = feed.until('not-ready', 'is not installed')
    sh(machine, 'systemd-run --quiet --unit=passing -p Type=exec sleep 600')
    assert feed.until('ready').data == {'state': 'active'}
    sh(machine, 'systemctl stop passing')
    assert feed.check() == absent


def test_a_job_that_is_removed_is_not_installed_after_a_restart_too(machine):
    add_units(machine, removed=INSTANT)
    sh(machine, 'systemctl start removed; journalctl --sync')
    with daemon(machine, 'removed') as feed:
        await_note(machine, (run := feed.until('ready').data['last_run']['id']))
        sh(machine, 'rm /etc/systemd/system/removed.service; systemctl daemon-reload')
        absent = feed.until('not-ready', 'is not installed')
        await_note(machine, run, is_there=False)
    sh(machine, 'systemd-run --quiet --wait --unit=later -p Type=oneshot true; journalctl --sync')
    with daemon(machine, 'removed') as feed:
        feed.until()
        with daemon(machine, 'later') as later:
            later.until('ready')  # By now the first has asked the journal too.
        assert feed.check() == absent


def test_the_runs_of_a_part_are_no_change_of_its_group(machine, start):
    add_units(
        machine,
        group=f'[Unit]\nWants=chore.service\n{ONE_SHOT}',
        chore=f'[Unit]\nPartOf=group.service\n{INSTANT}',
    )
    sh(machine, 'systemctl start group chore')
    feed = watch(start, 'group')
    assert feed.until('ready').data == {'state': 'active'}
    sh(machine, 'systemctl start chore; systemctl start chore')
    feed.check()
    assert len(feed.changes) == 1


@pytest.mark.parametrize(
    ('name', 'command'),
    [
        ('early', 'systemctl start early'),
        ('gone', 'systemd-run --quiet --wait --unit=gone -p Type=oneshot true'),
    ],
)
def test_a_run_that_ends_with_no_daemon_is_found_and_a_restart_is_no_change(
    machine, name, command
):
    add_units(machine, early=INSTANT)
    seen = []
    for _ in range(2):
        sh(machine, f'{command}; journalctl --sync')
        with daemon(machine, name) as feed:
            seen.append(feed.until('ready', job='finished'))
            await_note(machine, seen[-1].data['last_run']['id'])
    assert seen[0] != seen[1]
    with daemon(machine, name) as feed:
        assert feed.until() == seen[1]


@pytest.mark.parametrize('name', ['unloaded', 'loaded'])
def test_a_failure_with_no_daemon_is_not_hidden_by_a_good_run(machine, name):
    add_units(machine, **{name: JOB, 'loaded.timer': '[Timer]\nOnActiveSec=1d\n'})
    if name == 'loaded':
        sh(machine, 'systemctl start loaded.timer')
    sh(machine, f'systemctl start {name}; journalctl --sync')
    with daemon(machine, name) as feed:
        await_note(machine, feed.until('ready', last_failure=None).data['last_run']['id'])
    sh(machine, f'echo 3 >/run/{name}.status; ! systemctl start {name}')
    sh(machine, f'rm /run/{name}.status; systemctl start {name}; journalctl --sync')
    with daemon(machine, name) as feed:
        reading = feed.until('ready')
        assert reading.data['last_failure']['exit_status'] == 3


def test_a_reboot_is_no_change_unless_it_cuts_a_run_short(machine):
    add_units(machine, good=JOB, bad=JOB, cut=JOB)
    sh(machine, 'echo 2 >/run/bad.status; systemctl start good cut; ! systemctl start bad')
    before = {}
    for name in ('good', 'bad', 'cut'):
        with daemon(machine, name) as feed:
            before[name] = feed.until(job='finished')
            await_note(machine, before[name].data['last_run']['id'])
    with daemon(machine, 'cut') as feed:
        sh(machine, 'touch /run/cut.hold; systemctl start --no-block cut')
        cut = wait_for('the run', lambda: invocation(machine, 'cut'))
        await_note(machine, cut)
    reboot(machine)
    for name in ('good', 'bad'):
        with daemon(machine, name) as feed:
            assert feed.until() == before[name]
    with daemon(machine, 'cut') as feed:
        reading = feed.until('not-ready', job='finished')
        assert reading.data['last_run']['id'] == cut
