"""Service on real systemd: umbrellas, instances, crash loops, mounts, and `wake_on`."""

import time

import pytest

from kicker import TCP, Service
from tests.chaos.unit import wait_for
from tests.machine.watches.remote import await_note, remembering, sh
from tests.unit.probes.feed import NEVER

pytestmark = pytest.mark.on_debian('12', '13')

ONE_SHOT = '[Service]\nType=oneshot\nRemainAfterExit=yes\nExecStart=/bin/true\n'
DAEMON = '[Service]\nExecStart=/bin/sleep infinity\n'
# Dies for as long as its flag is there.
CRASHING = """
[Unit]
StartLimitIntervalSec=0
[Service]
Restart=always
ExecStart=/bin/sh -c 'echo >>/run/%N.runs; sleep 0.3; [ ! -e /run/%N.crash ] && exec sleep inf'
"""


def add_units(machine, reload=True, **texts):
    for name, text in texts.items():
        file = name if '.' in name else f'{name}.service'
        machine.run(['tee', f'/etc/systemd/system/{file}'], input=text)
    if reload:
        sh(machine, 'systemctl daemon-reload')


def restarts(machine, unit):
    """Not NRestarts, which systemd 257 resets whenever an umbrella passes the restart back."""
    return int(sh(machine, f'wc -l </run/{unit}.runs')) - 1


def await_restarts(machine, unit, count):
    loop = f'until [ $(wc -l </run/{unit}.runs) -gt {count} ]; do sleep 0.1; done'
    machine.run(['timeout', '90', 'sh', '-c', loop])


def test_an_umbrella_needs_only_the_parts_that_are_meant_to_run(machine, start):
    part = '[Unit]\nPartOf=inner.service\n'
    add_units(
        machine,
        **{'outer.target': '[Unit]\nWants=inner.service\n'},
        inner='[Unit]\nPartOf=outer.target\n'
        'Wants=worker.service setup.service skipped.service unrelated.service\n'
        f'After=worker.service spare.service\n{ONE_SHOT}',
        worker=part + DAEMON,
        spare=part + DAEMON,
        setup=f'{part}[Service]\nType=oneshot\nExecStart=/bin/true\n',
        skipped=f'{part}ConditionPathExists=/absent\n{DAEMON}',
        unrelated='[Service]\nExecStart=/bin/false\n',
        alone=ONE_SHOT,
    )
    feed, alone = start(Service('outer.target', period=NEVER)), start(Service('alone'))
    feed.until('not-ready')
    sh(machine, 'systemctl start outer.target alone')
    feed.until('ready', running=['inner.service', 'worker.service'], stopped=[])
    assert alone.until('ready', state='active').data.keys() == {
        'state',
        'job',
        'last_run',
        'last_failure',
    }
    sh(machine, 'systemctl stop worker')
    feed.until('not-ready', 'outer.target: worker.service is not running')


def test_every_loaded_instance_must_run_and_there_must_be_one(machine, start):
    add_units(machine, **{'osd@': DAEMON})
    feed = start(Service('osd@*', period=NEVER))
    feed.until('not-ready', 'osd@*.service has no instance')
    sh(machine, 'systemctl start osd@0 osd@1')
    feed.until('ready', state='active', running=['osd@0.service', 'osd@1.service'])
    sh(machine, 'systemctl kill --signal=KILL osd@1')
    feed.until('not-ready', 'osd@1.service has failed', state='failed', stopped=['osd@1.service'])
    sh(machine, 'systemctl reset-failed osd@1')
    feed.until('ready', running=['osd@0.service'])
    changes = len(feed.changes)
    sh(machine, 'systemctl daemon-reload; systemctl show osd@7')  # This loads it for a moment.
    assert feed.check().ready
    assert len(feed.changes) == changes
    sh(machine, 'systemctl stop osd@0')
    feed.until('not-ready', 'has no instance')


def test_an_instance_that_has_lasted_is_missed_unless_it_was_disabled(machine):
    add_units(machine, **{'shard@': f'{DAEMON}[Install]\nWantedBy=multi-user.target\n'})
    sh(machine, 'systemctl enable --now shard@old; systemctl start shard@a shard@b')
    watch = Service('shard@*', period=NEVER)
    with remembering(machine, watch) as feed:
        await_note(machine, 'shard@b.service')
        sh(machine, 'systemctl stop shard@old; systemctl disable shard@old')
        feed.until('ready', running=['shard@a.service', 'shard@b.service'])
        sh(machine, 'systemctl stop shard@b')
        missed = feed.check()
        assert (missed.state, missed.reason) == ('not-ready', 'shard@b.service is not running')
        assert missed.data['stopped'] == ['shard@b.service']
    with remembering(machine, watch) as feed:
        assert feed.until() == missed
        sh(machine, 'systemctl start shard@b')
        feed.until('ready')


def test_a_crash_loop_is_one_steady_reading_until_the_service_stays_up(machine, start):
    add_units(machine, looping=CRASHING)
    feed = start(Service('looping', period=NEVER))
    feed.until('not-ready')
    sh(machine, 'touch /run/looping.crash; systemctl start looping')
    looping = feed.until('not-ready', 'looping.service keeps restarting', state='failed')
    changes = len(feed.changes)
    await_restarts(machine, 'looping', restarts(machine, 'looping') + 4)
    assert start(Service('looping', period=NEVER)).until() == looping
    assert len(feed.changes) == changes

    sh(machine, 'rm /run/looping.crash')
    feed.until('ready')
    ready_at = time.monotonic()
    started = sh(machine, 'systemctl show --value -p ActiveEnterTimestampMonotonic looping')
    assert ready_at - int(started) / 1e6 > 9
    assert len(feed.changes) == changes + 1


def test_a_stop_ends_a_crash_loop(machine, start):
    add_units(machine, ended=f'{CRASHING}RestartSec=2\n')
    sh(machine, 'touch /run/ended.crash; systemctl start ended')
    feed = start(Service('ended', period=NEVER))
    feed.until('not-ready', 'keeps restarting')
    sh(machine, 'rm /run/ended.crash; systemctl stop ended; systemctl start ended')
    assert feed.check().ready


def test_a_crash_loop_that_restarts_its_umbrella_is_steady_too(machine, start):
    add_units(
        machine,
        **{'bound.target': '[Unit]\nRequires=bad.service\nAfter=bad.service\n'},
        bad=f'[Unit]\nPartOf=bound.target\n{CRASHING}',
    )
    sh(machine, 'touch /run/bad.crash; systemctl start bound.target')
    feed = start(Service('bound.target', period=NEVER))
    feed.until('not-ready', 'bound.target: bad.service keeps restarting')
    changes = len(feed.changes)
    await_restarts(machine, 'bad', restarts(machine, 'bad') + 4)
    assert len(feed.changes) == changes
    sh(machine, 'systemctl stop bound.target')
    feed.until('not-ready', 'bound.target is not running')


def test_an_umbrella_that_comes_with_no_reload_has_its_parts(machine, start):
    feed = start(Service('fresh', period=NEVER))
    feed.until('not-ready', 'is not installed')
    add_units(
        machine,
        reload=False,
        fresh=f'[Unit]\nWants=its.service\nAfter=its.service\n{ONE_SHOT}',
        its=f'[Unit]\nPartOf=fresh.service\n{DAEMON}',
    )
    sh(machine, 'systemctl start fresh')
    assert feed.until('ready').data['running'] == ['its.service']


def test_reading_a_stopped_umbrella_beside_its_pattern_causes_no_more_reads(machine, start):
    add_units(
        machine,
        pool=f'[Unit]\nWants=pool@1.service\n{ONE_SHOT}',
        **{'pool@': f'[Unit]\nPartOf=pool.service\n{DAEMON}'},
    )
    feed = start(TCP('127.0.0.1:9', period=NEVER, wake_on=['pool', 'pool@*']))
    feed.until('not-ready')
    feed.until('not-ready')  # The second probe comes once a read of the units has ended.

    def switches():
        return sh(machine, f'grep ^voluntary_ctxt /proc/{start.pid}/status')

    wait_for('the monitor to idle', lambda: switches() == switches())


def test_a_threshold_hides_a_restart_and_shows_a_crash(machine, start):
    add_units(machine, patient=DAEMON)
    sh(machine, 'systemctl start patient')
    feed = start(Service('patient', period=NEVER, threshold=10))
    hasty = start(Service('patient', period=NEVER, threshold=3))
    feed.until('ready')
    sh(machine, '; '.join(['systemctl restart patient'] * 3))
    assert feed.check().ready
    assert len(feed.changes) == 1
    hasty.check()
    sh(machine, 'systemctl kill --signal=KILL patient')
    hasty.until('not-ready', 'has failed')


def test_a_slow_stop_is_a_change_at_each_end_and_one_transition(machine, start):
    hold = "ExecStop=sh -c 'while [ -e /run/slow.hold ]; do sleep 0.05; done'\n"
    add_units(machine, slow=DAEMON + hold)
    sh(machine, 'touch /run/slow.hold; systemctl start slow')
    feed = start(Service('slow', period=NEVER))
    feed.until('ready')
    sh(machine, 'systemctl stop --no-block slow')
    begun = feed.until('not-ready', 'slow.service is stopping')
    sh(machine, 'rm /run/slow.hold')
    ended = feed.until('not-ready', 'slow.service is not running')
    assert feed.changes[1:] == [begun, ended]
    assert begun.data == ended.data == {'state': 'inactive'}


def test_a_mount_made_by_hand_is_pushed(machine, start):
    feed = start(Service('mnt-late.mount', period=NEVER))
    feed.until('not-ready')
    for _ in range(2):
        sh(machine, 'mkdir -p /mnt/late; mount -t tmpfs none /mnt/late')
        feed.until('ready')
        sh(machine, 'umount /mnt/late')
        feed.until('not-ready')
    assert len(feed.readings) < 20  # Reading the unit loads it, which must not cause another read.


def test_a_polled_watch_wakes_on_a_part_of_an_umbrella(machine, start):
    slow = "/bin/sh -c 'sleep 1; exec python3 -m http.server --bind 127.0.0.1 8123'"
    add_units(
        machine,
        site=f'[Unit]\nWants=listener.service\n{ONE_SHOT}',
        listener=f'[Unit]\nPartOf=site.service\n[Service]\nExecStart={slow}\n',
    )
    feed = start(TCP('127.0.0.1:8123', period=NEVER, wake_on=['site']))
    feed.until('not-ready')
    feed.until('not-ready')  # The second probe comes once the unit is followed.
    sh(machine, 'systemctl start site')
    feed.until('ready')
    sh(machine, 'systemctl kill --signal=KILL listener')
    feed.until('not-ready')
