"""Each command against the real daemon."""

import datetime
import errno
import socket
import threading

import pytest

import kicker
from kicker import Command
from kicker._cli import arguments
from kicker._names import MAX_PER_UNIT
from kicker._protocol import inbox
from kicker._watches.specs import to_spec
from tests.unit.daemon.rig import DEADLINE, until


def test_status_of_a_charm_that_is_up_to_date(up):
    result = up.kicker('status')

    assert result.status == 0
    assert result.out.startswith('app/0: up to date\n')
    assert f'{up.switch} does not exist' in result.out

    fields = up.kicker('status', '--format', 'json').json
    watch = fields['watches']['switch']
    assert fields['verdict']['state'] == 'up-to-date'
    assert (watch['kind'], watch['state']) == ('file', 'not-ready')
    assert datetime.datetime.fromisoformat(watch['probed']).tzinfo == datetime.timezone.utc


@pytest.mark.parametrize(
    ('says', 'opening'),
    [
        ("kicker-failed: KeyError: 'port'", 'app/0: handler failing since '),
        ('ERROR dialing juju run socket: connection refused', 'app/0: agent unreachable since '),
    ],
)
def test_status_and_kick_name_what_is_failing(down, says, opening):
    down.program('usr/bin/juju-exec', f'echo "{says}"; exit 1')
    down.start()
    until(lambda: down.kicker('status').out.startswith(opening))
    cause = says.partition(' ')[2]

    status, kick = down.kicker('status'), down.kicker('kick', '--wait', '--timeout', '0')

    assert (status.status, kick.status) == (1, 1)
    assert status.out.partition('\n')[0].endswith(cause)
    assert 'Not delivered yet: leader work, switch' in status.out
    assert cause in kick.out
    assert cause in down.kicker('log').out


def test_a_dead_daemons_readings_are_never_current(down):
    down.switch.touch()
    down.start()
    down.await_status('up-to-date')
    down.stop()

    text, fields = down.kicker('status'), down.kicker('status', '--format', 'json')
    wait, log = down.kicker('wait', 'switch', '--timeout', '0'), down.kicker('log')

    assert {text.status, fields.status, wait.status, log.status} == {3}
    assert text.out.startswith('app/0: daemon down: kicker-app-0.service is not running\n')
    assert 'These readings are old' in text.out
    assert fields.json['watches']['switch']['state'] == 'unknown'
    assert fields.json['watches']['switch']['last_known']['state'] == 'ready'
    assert wait.out.startswith('switch is unknown')
    assert 'switch is ready' in log.out


@pytest.mark.parametrize('left', [None, 'not json'])
def test_status_needs_no_last_report(down, left):
    if left:
        down.paths.run_folder.mkdir(parents=True)
        down.paths.last_report.write_text(left)

    result = down.kicker('status')

    assert result.status == 3
    assert result.out.endswith('It left no readings.\n')


def test_log_lists_changes_and_kicks(up):
    entries = up.kicker('log', '--format', 'json').lines

    assert [entry['event'] for entry in entries] == ['start', 'change', 'kick']
    assert entries[-1]['latency'] > 0
    (last,) = up.kicker('log', '-n', '1').out.splitlines()
    assert 'delivered leader work, switch to app/0 in ' in last
    assert up.kicker('log', '-n', '0').out == ''


def test_wait_ends_with_the_change_or_the_time(up):
    late = up.kicker('wait', 'switch', '--timeout', '0')
    assert late.status == 1
    assert 'does not exist' in late.out
    assert up.kicker('wait', 'switch', '--state', 'not-ready').status == 0

    threading.Timer(0.02, up.switch.touch).start()
    result = up.kicker('wait', 'switch', '--format', 'json')

    assert (result.status, result.json['watch'], result.json['state']) == (0, 'switch', 'ready')

    misspelt = up.kicker('wait', 'swich')
    assert misspelt.status == 2
    assert 'did you mean switch?' in misspelt.err


def test_kick_can_wait_but_not_under_the_machine_lock(up, monkeypatch):
    result = up.kicker('kick', '--wait', '--format', 'json')

    assert (result.status, result.json['delivered']) == (0, True)
    assert up.kicks() == [['leader work', 'switch']] * 2

    monkeypatch.setenv('JUJU_CONTEXT_ID', 'app/0-install-1')
    refused = up.kicker('kick', '--wait')
    assert refused.status == 2
    assert 'machine lock' in refused.err
    assert up.kicker('kick').status == 0


def test_changes_wait_through_a_pause(up):
    assert up.kicker('pause', '--for', '1h').status == 0
    up.switch.touch()
    up.kicker('wait', 'switch')

    status = up.kicker('status')
    assert status.status == 1
    assert status.out.startswith('app/0: paused until ')
    assert up.kicker('kick', '--wait').status == 1
    assert len(up.kicks()) == 1

    assert up.kicker('resume').status == 0
    up.await_status('up-to-date')
    assert 'switch' in up.kicks()[1]


def test_orders_reach_a_daemon_that_was_down(down):
    assert down.kicker('notify', 'failover', 'to=a').status == 0
    notice = down.kicker('notify', 'failover', '--format', 'json', 'to=b=c', 'empty=')
    pause = down.kicker('pause')
    assert notice.json == {'unit': 'app/0', 'queued': True}
    assert pause.status == 0
    assert 'when it is back' in pause.err
    assert down.kicker('kick').status == 3

    down.start()
    assert down.kicker('status').out.startswith('app/0: paused until resumed')
    notices = down.ask({'do': 'snapshot'})['notices']
    assert notices == {'failover': {'times': 2, 'data': {'to': 'b=c', 'empty': ''}}}


def test_notify_does_not_wait_for_a_frozen_daemon(down):
    down.paths.run_folder.mkdir(parents=True)
    with socket.socket(socket.AF_UNIX) as frozen:
        frozen.bind(str(down.paths.socket))
        frozen.listen()

        assert down.kicker('notify', 'failover') == (0, '', '')

    assert len(inbox.waiting(down.paths)) == 1


@pytest.mark.parametrize('taken_by_daemon', [0, 100, MAX_PER_UNIT])
def test_one_notice_key_too_many_is_refused_with_the_daemon_down_too(
    down, monkeypatch, taken_by_daemon
):
    monkeypatch.setattr('os.fsync', lambda _: None)
    down.kicker('pause')
    down.start()
    notices = [{'do': 'notify', 'key': f'key-{n}', 'data': {}} for n in range(MAX_PER_UNIT - 1)]
    down.ask({'do': 'sync', 'letter': inbox.batch(notices[:taken_by_daemon])})
    down.stop()
    for notice in notices[taken_by_daemon:]:
        inbox.leave(down.paths, inbox.batch([notice]))

    assert down.kicker('notify', 'key-255').status == 0
    refusal = "kicker: cannot take notice 'more': 256 others are undelivered\n"
    assert down.kicker('notify', 'more') == (1, '', refusal)
    assert down.kicker('notify', 'key-7').status == 0

    down.start()
    assert down.kicker('notify', 'more') == (1, '', refusal)
    assert down.report()['notices'] == {f'key-{n}': 1 + (n == 7) for n in range(MAX_PER_UNIT)}


def test_a_daemon_that_empties_the_inbox_meanwhile_hides_no_key_from_the_limit(down, monkeypatch):
    def then_start(paths, real=inbox._saved_keys):
        keys = real(paths)
        if not down.paths.socket.exists():
            down.start()
            until(lambda: not inbox.waiting(paths))
        return keys

    monkeypatch.setattr('os.fsync', lambda _: None)
    down.kicker('pause')
    for n in range(MAX_PER_UNIT):
        inbox.leave(down.paths, inbox.batch([{'do': 'notify', 'key': f'key-{n}', 'data': {}}]))
    monkeypatch.setattr(inbox, '_saved_keys', then_start)

    refusal = "kicker: cannot take notice 'more': 256 others are undelivered\n"
    assert down.kicker('notify', 'more') == (1, '', refusal)


@pytest.mark.parametrize(
    ('others', 'result', 'times'),
    [
        (0, (0, '', ''), 1),
        (MAX_PER_UNIT, (1, '', "kicker: cannot take notice 'x': 256 others are undelivered\n"), 0),
    ],
)
def test_a_slow_daemon_answers_for_a_notice_that_the_inbox_cannot_take(
    down, monkeypatch, others, result, times
):
    def find_the_disk_full(paths, batch):
        thaw.set()
        raise OSError(errno.ENOSPC, 'No space left on device')

    thaw = threading.Event()
    down.kicker('pause')
    down.start()
    notices = [{'do': 'notify', 'key': f'key-{n}', 'data': {}} for n in range(others)]
    down.ask({'do': 'sync', 'letter': inbox.batch(notices)})
    down._loop.call_soon_threadsafe(thaw.wait, DEADLINE)
    monkeypatch.setattr(inbox, 'leave', find_the_disk_full)

    assert down.kicker('notify', 'x') == result
    assert down.report()['notices'].get('x', 0) == times


def test_a_notice_that_cannot_be_stored_is_an_error(down, monkeypatch):
    monkeypatch.setattr(inbox, 'MAX_BATCHES', 0)

    result = down.kicker('notify', 'failover')

    assert result.status == 3
    assert result.err.startswith('kicker: cannot store the request: ')


@pytest.mark.parametrize(
    ('argv', 'message'),
    [
        (['notify', 'a key'], "cannot use 'a key' as a notice key"),
        (['notify', 'key', 'MASTER'], 'expected NAME=VALUE'),
        (['notify', 'key', 'a=1', 'a=2'], "'a' is given twice"),
        (['notify', 'key', 'a=' + 'x' * 5000], 'over 4096 bytes'),
        (['notify', 'key', '--soon'], 'unrecognized arguments: --soon'),
        (['pause', '--for', 'lunch'], 'lunch'),
        (['pause', '--for', '0'], 'leave out --for'),
        (['pause', '--for', '9999999d'], 'up to 365d'),
        (['pause', '1h'], 'unrecognized arguments: 1h'),
        (['log', '-n', 'many'], 'expected a whole number'),
        ([], 'COMMAND'),
    ],
)
def test_bad_arguments_send_nothing(down, argv, message):
    result = down.kicker(*argv)

    assert (result.status, result.out) == (2, '')
    assert message in result.err
    assert inbox.waiting(down.paths) == []


def test_the_version_needs_no_unit(machine):
    assert machine.kicker('--version') == (0, f'kicker {kicker.__version__}\n', '')


def test_wait_never_takes_the_reading_from_before_it(down):
    polled = to_spec(Command(['test', '-e', str(down.switch)], period=3600, timeout=DEADLINE))
    down.switch.touch()
    down.start()
    down.ask({'do': 'sync', 'settings': {'watches': {'db': polled}}})
    assert down.kicker('wait', 'db').status == 0

    down.switch.unlink()
    result = down.kicker('wait', 'db', '--timeout', '0')

    assert (result.status, result.out.startswith('db is not-ready')) == (1, True)


def test_a_pause_on_a_full_disk_holds_and_warns(up, mocker):
    full = OSError(errno.ENOSPC, 'No space left on device')
    mocker.patch('kicker._daemon.state_file.StateFile._write', side_effect=full)

    result = up.kicker('pause', '--for', '1h')

    assert (result.status, 'No space left on device' in result.err) == (0, True)
    assert up.report()['paused_until']


def test_wait_runs_the_units_own_release(down, mocker):
    (down.paths.code / 'kicker').mkdir(parents=True)
    run = mocker.patch('os.execvp', side_effect=SystemExit(0))

    down.kicker('wait', 'db', '--timeout', '1m30s', '--state', 'unknown')

    _, command, *argv = run.call_args.args[1]
    options = arguments.parse(argv, down.root)
    assert command == down.paths.code / 'kicker-command'
    assert (options.name, options.state, options.timeout, options.unit) == (
        'db',
        'unknown',
        90,
        'app/0',
    )
