"""Workload on real systemd: what it finds, and what it leaves out."""

import contextlib

import pytest

from kicker import Workload
from kicker._probes.workload.member import SHORT_RUN
from tests.chaos.unit import wait_for
from tests.machine.watches.remote import Remote, sh
from tests.machine.watches.test_services import CRASHING, DAEMON, ONE_SHOT, await_restarts
from tests.unit.probes.feed import NEVER

pytestmark = pytest.mark.on_debian('12', '13')

ENABLE = '[Install]\nWantedBy=multi-user.target\n'
UNITS = '/etc/systemd/system'
KICKER = '[Service]\nExecStart=sh -c "exec sleep infinity" -m kicker._daemon other/0\n'
TUNNEL = '[Service]\nType=oneshot\nRemainAfterExit=yes\nExecStart=test ! -e /run/%N.broken\n'
STOP = 'ExecStop=/bin/true\n'
# Answers one connection, and exits as a server does when it is idle.
ANSWER_ONCE = (
    '[Service]\nExecStart=python3 -c '
    '"import socket; socket.socket(fileno=3).accept()[0].send(b\'hi\')"\n'
)


@pytest.fixture
def add(machine):
    """Add units for one test. Each watch sees the whole machine, so they have to go again."""
    files = []

    def add(**texts):
        for name, text in texts.items():
            files.append(name if '.' in name else f'{name}.service')
            machine.run(['tee', f'{UNITS}/{files[-1]}'], input=text)
        sh(machine, 'systemctl daemon-reload')

    yield add
    patterns = ' '.join(f"'{file.replace('@.', '@*.')}'" for file in files)
    script = (
        f'systemctl stop {patterns}; cd {UNITS}; rm -f {" ".join(files)}; find -xtype l -delete'
    )
    machine.run(['sh', '-c', f'{script}; systemctl daemon-reload; systemctl reset-failed'])


@pytest.fixture
def feed(machine, start, add):
    add(anchor=DAEMON + ENABLE)
    sh(machine, 'systemctl enable --now anchor')
    feed = start(Workload(period=NEVER))
    feed.until('ready', running=['anchor.service'])
    return feed


def changes_until_a_marker(machine, feed):
    """Return the readings so far. The marker proves that the watch has caught up."""
    feed.check()
    sh(machine, 'systemctl stop anchor')
    feed.until('not-ready', stopped=['anchor.service'])
    return [reading.reason for reading in feed.changes[:-1]]


def ask(machine, port):
    return sh(machine, f'bash -c "cat </dev/tcp/127.0.0.1/{port}"')


def test_a_machine_without_a_workload_is_not_ready(start):
    reading = start(Workload()).until()
    assert (reading.state, reading.reason) == ('not-ready', 'found no long-running service')


def test_a_service_that_comes_later_is_followed_until_it_is_removed(machine, feed, add):
    add(late=DAEMON + ENABLE)
    sh(machine, 'systemctl enable late')
    feed.until('not-ready', 'late.service is not running')
    sh(machine, 'systemctl start late')
    feed.until('ready', 'anchor.service, late.service are running')
    sh(machine, 'systemctl kill --signal=KILL late')
    feed.until('not-ready', 'late.service has failed', failed=['late.service'], stopped=[])
    sh(machine, 'systemctl start late')
    feed.until('ready')
    sh(machine, 'systemctl stop late')
    feed.until('not-ready', stopped=['late.service'])
    sh(machine, f'rm {UNITS}/late.service; systemctl daemon-reload')
    feed.until('ready', running=['anchor.service'])


def test_a_name_that_becomes_an_alias_is_no_second_service(machine, feed, add):
    add(old=DAEMON + ENABLE, new=DAEMON + ENABLE)
    sh(machine, 'systemctl enable old')
    feed.until('not-ready', stopped=['old.service'])
    sh(machine, f'ln -sf new.service {UNITS}/old.service; systemctl enable --now new')
    feed.until('ready', running=['anchor.service', 'new.service'])
    assert feed.check().ready


def test_a_service_that_is_not_enabled_is_missed_once_it_has_run(machine, feed):
    sh(machine, 'systemctl start nginx')
    feed.until('ready', running=['anchor.service', 'nginx.service'])
    sh(machine, 'systemctl stop nginx; systemctl daemon-reload')
    assert feed.check().reason == 'nginx.service is not running'


@pytest.mark.parametrize('retire', ['disable --now', 'mask --runtime --now'])
def test_a_service_that_is_switched_off_is_no_longer_missed(machine, feed, retire):
    sh(machine, 'systemctl enable --now nginx')
    try:
        feed.until('ready', running=['anchor.service', 'nginx.service'])
        feed.check()
        sh(machine, f'systemctl {retire} nginx')
        feed.until('ready', running=['anchor.service'])
    finally:
        sh(machine, 'systemctl unmask --runtime nginx; systemctl disable --now nginx')


def test_both_ends_of_a_slow_start_and_of_a_slow_stop_are_changes(machine, feed, add):
    wait = 'sh -c "until rm /run/go-on; do sleep 0.1; done"'
    add(slow=f'{DAEMON}ExecStartPost={wait}\nExecStop={wait}\n')
    sh(machine, 'systemctl start --no-block slow')
    feed.until('not-ready', 'slow.service is starting', starting=['slow.service'])
    sh(machine, 'touch /run/go-on')
    feed.until('ready', running=['anchor.service', 'slow.service'])
    sh(machine, 'systemctl stop --no-block slow')
    feed.until('not-ready', 'slow.service is stopping', stopping=['slow.service'])
    sh(machine, 'touch /run/go-on')
    feed.until('not-ready', 'slow.service is not running', stopping=[])


def test_an_enabled_service_whose_file_is_broken_has_failed(machine, start, feed, add):
    add(typo=DAEMON + ENABLE)
    sh(machine, 'systemctl enable --now typo')
    feed.until('ready', running=['anchor.service', 'typo.service'])
    sh(machine, f'sed -i s/ExecStart/ExecStrat/ {UNITS}/typo.service; systemctl daemon-reload')
    sh(machine, 'systemctl stop typo || systemctl kill typo')
    feed.until('not-ready', 'typo.service has failed')
    assert (
        feed.check().data['failed'] == start(Workload()).until().data['failed'] == ['typo.service']
    )


def test_a_daemon_that_is_told_to_exit_behind_systemds_back_is_missed(machine, start, add):
    add(manual=f'{DAEMON}Restart=on-failure\n', job=DAEMON)
    sh(machine, 'systemctl enable --now nginx; systemctl start manual job')
    try:
        feed = start(Workload(period=NEVER))
        feed.until('ready', running=['job.service', 'manual.service', 'nginx.service'])
        sh(machine, 'nginx -s stop')
        feed.until('not-ready', stopped=['nginx.service'])
        age = 'ps -o etimes= -p $(systemctl show --value --property=MainPID manual)'
        wait_for('a long run', lambda: int(sh(machine, age)) > SHORT_RUN)
        sh(machine, 'systemctl kill manual job')
        feed.until('not-ready', running=[], stopping=[])
        assert feed.check().data['stopped'] == ['manual.service', 'nginx.service']
    finally:
        sh(machine, 'systemctl disable --now nginx')


def test_a_new_watch_finds_what_should_run_and_does_not(machine, start, add):
    add(
        idle=DAEMON + ENABLE,
        broken='[Service]\nExecStart=/bin/false\n',
        spare=DAEMON + ENABLE,
        skipped=f'[Unit]\nConditionPathExists=/absent\n{DAEMON}{ENABLE}',
        needless=f'[Service]\nExecStart=/bin/true\n{ENABLE}',
        script=f'[Service]\nType=forking\nRemainAfterExit=yes\nExecStart=/bin/true\n{ENABLE}',
    )
    sh(machine, 'systemctl enable idle skipped needless script')
    sh(machine, 'systemctl start broken skipped needless script')
    feed = start(Workload(period=NEVER))
    reading = feed.until(
        running=[], starting=[], stopped=['idle.service'], failed=['broken.service']
    )
    assert reading.reason == 'broken.service has failed, idle.service is not running'


def test_a_crash_loop_is_one_steady_reading_until_it_ends(machine, feed, add):
    add(looping=CRASHING)
    sh(machine, 'touch /run/looping.crash; systemctl start looping')
    feed.until('not-ready', 'looping.service keeps restarting')
    before = len(feed.changes)
    await_restarts(machine, 'looping', 8)
    assert len(feed.changes) == before
    sh(machine, 'rm /run/looping.crash')
    feed.until('ready', running=['anchor.service', 'looping.service'])


def test_the_machines_own_noise_is_no_change(machine, feed, add):
    add(
        once=ONE_SHOT + ENABLE,
        early=f'[Unit]\nDefaultDependencies=no\n{TUNNEL}{STOP}',
        hopeless=TUNNEL.replace('! -e', '-e') + ENABLE,
        job='[Service]\nExecStart=/bin/sh -c "sleep 0.3; touch /run/job.ran; false"\n',
        by_bus='[Service]\nType=dbus\nBusName=org.example.Idle\nExecStart=/bin/sleep 0.3\n',
        **{
            'job.timer': '[Timer]\nOnActiveSec=1ms\nAccuracySec=1ms\n',
            'echo.socket': '[Socket]\nListenStream=127.0.0.1:7007\nAccept=yes\n',
            'echo@': '[Service]\nStandardOutput=socket\nExecStart=sh -c "sleep .3;echo hi;false"',
            'kicker-other-0': KICKER,
        },
    )
    sh(machine, 'systemctl enable --now once; systemctl start job.timer echo.socket early')
    sh(machine, 'systemctl enable --now hopeless || true; systemctl stop early once')
    sh(machine, 'systemctl restart systemd-user-sessions snapd.seeded user-runtime-dir@0')
    sh(machine, 'systemctl start by_bus || true; systemctl restart kicker-other-0')
    sh(machine, 'systemd-run --wait --unit=passing sleep 0.3; systemd-run false')
    sh(machine, 'timeout 60 sh -c "until [ -e /run/job.ran ]; do sleep 0.1; done"')
    assert ask(machine, 7007) == 'hi'
    sh(machine, 'systemctl restart systemd-journald snapd; systemctl daemon-reload')
    sh(machine, 'systemctl daemon-reexec')
    assert changes_until_a_marker(machine, feed) == ['anchor.service is running']


def test_a_service_that_starts_on_demand_runs_while_its_socket_listens(machine, start, feed, add):
    socket = '[Socket]\nListenStream=127.0.0.1:7008\n[Install]\nWantedBy=sockets.target\n'
    add(lazy=ANSWER_ONCE, **{'lazy.socket': socket})
    sh(machine, 'systemctl enable --now lazy.socket')
    feed.until('ready', sockets={'lazy.service': ['lazy.socket']})
    before = len(feed.changes)
    assert [ask(machine, 7008), ask(machine, 7008)] == ['hi', 'hi']
    assert feed.check().ready
    assert len(feed.changes) == before
    sh(machine, 'systemctl stop lazy.socket')
    feed.until('not-ready', 'lazy.service is not running')
    assert start(Workload()).until().data['stopped'] == ['lazy.service']
    sh(machine, 'systemctl disable lazy.socket')
    feed.until('ready', running=['anchor.service'])


def test_ignore_and_include_take_patterns(machine, start, add):
    add(**{'osd@': DAEMON, 'mon': DAEMON, 'kicker-other-0': KICKER})
    sh(machine, 'systemctl start osd@0 osd@1 mon kicker-other-0')
    watch = Workload(ignore=['osd@', 'mo'], include=['systemd-journal?', 'kicker-*', 'osd@1'])
    assert start(watch).until().data['running'] == ['mon.service', 'systemd-journald.service']


def test_what_changes_while_the_bus_is_away_is_seen(machine, feed, add):
    add(late=DAEMON)
    sh(machine, 'systemctl stop dbus.socket dbus; systemctl start late; systemctl start dbus')
    feed.until('ready', running=['anchor.service', 'late.service'])
    sh(machine, 'systemctl stop late')
    feed.until('not-ready', stopped=['late.service'])


def test_only_kickers_are_left_out_whatever_the_name(machine, start, add):
    add(**{'kicker-db-1': DAEMON, 'kicker-something': DAEMON, 'kicker-other-0': KICKER})
    sh(machine, 'systemctl start kicker-db-1 kicker-something kicker-other-0')
    reading = start(Workload()).until()
    assert reading.data['running'] == ['kicker-db-1.service', 'kicker-something.service']


@pytest.mark.parametrize('stop', [STOP, ''], ids=['with a stop command', 'without'])
def test_a_one_shot_that_remains_is_missed_when_it_stops_or_fails(machine, start, feed, add, stop):
    add(**{'tunnel@': TUNNEL + stop})
    sh(machine, 'rm -f /run/tunnel@0.broken; systemctl start tunnel@0')
    feed.until('ready', running=['anchor.service', 'tunnel@0.service'])
    sh(machine, 'systemctl stop tunnel@0')
    feed.until('not-ready', 'tunnel@0.service is not running')
    sh(machine, 'systemctl start tunnel@0')
    feed.until('ready')
    sh(machine, 'touch /run/tunnel@0.broken; ! systemctl restart tunnel@0')
    feed.until('not-ready', 'tunnel@0.service has failed')
    assert start(Workload()).until().data['failed'] == ['tunnel@0.service']


def test_a_one_shot_with_a_stop_command_counts_if_it_has_never_worked(machine, start, add):
    add(tunnel=TUNNEL + STOP, setup=TUNNEL)
    sh(machine, 'touch /run/tunnel.broken /run/setup.broken; ! systemctl start tunnel setup')
    assert start(Workload()).until().reason == 'tunnel.service has failed'


def test_an_umbrella_is_no_second_problem(machine, feed, add):
    add(
        all=f'[Unit]\nWants=part.service\n{ONE_SHOT}', part=f'[Unit]\nPartOf=all.service\n{DAEMON}'
    )
    sh(machine, 'systemctl start all')
    feed.until('ready', running=['anchor.service', 'part.service'])
    sh(machine, 'systemctl stop all')
    feed.until('not-ready', stopped=['part.service'])
    assert feed.check().reason == 'part.service is not running'


# What the script starts. The daemon writes down its process id.
LAUNCHES = {
    'at once': 'setsid -f sh -c "echo \\$\\$ >/run/legacy.pid; exec sleep inf"',
    'forks later': 'setsid -f sh -c "sleep 1; sleep inf & echo \\$! >/run/legacy.pid"',
    'under a shell': 'setsid -f sh -c "sleep inf & echo \\$! >/run/legacy.pid; wait"',
}


@pytest.mark.parametrize('launch', LAUNCHES.values(), ids=LAUNCHES)
def test_an_init_scripts_daemon_is_missed_by_an_old_watch_and_a_new(machine, start, feed, launch):
    script = f'#!/bin/sh\n[ $1 != start ] || {launch}\n'
    machine.run(['tee', '/etc/init.d/legacy'], input=script)
    try:
        sh(machine, 'chmod +x /etc/init.d/legacy; systemctl daemon-reload; systemctl start legacy')
        feed.until('ready', running=['anchor.service', 'legacy.service'])
        sh(machine, 'timeout 60 sh -c "until [ -s /run/legacy.pid ]; do sleep 0.1; done"')
        sh(machine, 'kill -KILL $(cat /run/legacy.pid)')
        feed.until('not-ready', 'legacy.service is not running')
        sh(machine, 'systemctl is-active legacy; systemctl daemon-reload')
        with contextlib.closing(Remote(machine)) as new:
            assert new(Workload()).until().reason == 'legacy.service is not running'
    finally:
        sh(machine, 'systemctl stop legacy; rm -f /etc/init.d/legacy /run/legacy.pid')


def test_a_probe_that_times_out_is_tried_again_soon(machine, start, feed):
    new = start(Workload(period=NEVER, timeout=1))
    new.until('ready')
    bus = sh(machine, 'systemctl show --value --property=MainPID dbus')
    sh(machine, f'kill -STOP {bus}')  # Nothing can stop systemd itself from inside its machine.
    try:
        assert new.check().reason == 'systemd did not answer within 1 s'
    finally:
        sh(machine, f'kill -CONT {bus}')
    new.until('ready')
