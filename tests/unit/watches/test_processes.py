"""Command and Custom."""

import pathlib

import pytest

from kicker import Command, Custom, Reading
from tests.unit.watches.feed import DEADLINE, NEVER, eventually

PROBES = """
import os, threading, time, kicker

def full(**options):
    print('noise')
    threading.Thread(target=time.sleep, args=[600]).start()
    in_argv = options['password'] in open('/proc/self/cmdline').read()
    return kicker.Reading('not-ready', 'syncing', {'port': options['port'], 'in_argv': in_argv})

def passes(): return True
def forgets(): pass
def raises(password): raise RuntimeError(f'{password} refused by {object()}')
def tells(**options): raise RuntimeError(options)
def crashes(): os.kill(os.getpid(), 9)
def hangs(): time.sleep(600)
"""


def is_alive(pid):
    try:
        return pathlib.Path(f'/proc/{pid}/stat').read_text().rpartition(') ')[2][0] != 'Z'
    except (FileNotFoundError, ProcessLookupError):
        return False


@pytest.mark.parametrize(
    ('argv', 'expected'),
    [
        (['true'], Reading('ready', 'true succeeds', {'exit_code': 0})),
        (
            ['sh', '-c', 'exit 3'],
            Reading('not-ready', 'sh exited with status 3', {'exit_code': 3}),
        ),
        (['/absent'], Reading('unknown', 'cannot run /absent: no such file or directory')),
    ],
)
def test_the_exit_code_decides(start, argv, expected):
    assert start(Command(argv)).until() == expected


def test_no_shell_reads_the_arguments_and_output_is_text(start):
    feed = start(Command(['printf', r'%s\377\n', '$(id); *'], output=True))
    feed.until('ready', output='$(id); *\N{REPLACEMENT CHARACTER}')


def test_endless_output_is_cut_short(start):
    start(Command(['yes'], output=True)).until('unknown', 'yes printed more than 8 KiB')


def test_a_command_cannot_speak_for_the_daemon_and_needs_no_proxy(start, monkeypatch):
    monkeypatch.setenv('NOTIFY_SOCKET', '/nowhere')
    monkeypatch.setenv('no_proxy', 'a.test')
    feed = start(Command(['sh', '-c', 'echo "$NOTIFY_SOCKET|$no_proxy"'], output=True))
    feed.until('ready', output='|a.test,localhost,127.0.0.1,::1')


@pytest.mark.parametrize('ending', ['timeout', 'exit', 'close'])
def test_nothing_of_a_command_outlives_its_probe(start, monitor, tmp_path, ending):
    file = tmp_path / 'pid'
    script = (
        f'sleep 600 & echo $! >"$0.new"; mv "$0.new" "$0"; {"" if ending == "exit" else "wait"}'
    )
    timeout = 0.2 if ending == 'timeout' else DEADLINE
    feed = start(Command(['sh', '-c', script, file], output=True, timeout=timeout, period=0.1))
    eventually(file.exists)
    pid = int(file.read_text())
    if ending == 'close':
        monitor.close()
    else:
        feed.until(*(['ready'] if ending == 'exit' else ['unknown', 'did not finish within 0.2']))
    eventually(lambda: not is_alive(pid))


@pytest.fixture
def probes(tmp_path, monkeypatch):
    (tmp_path / 'probes.py').write_text(PROBES)
    monkeypatch.syspath_prepend(tmp_path)


@pytest.mark.usefixtures('probes')
@pytest.mark.parametrize(
    ('function', 'options', 'state', 'reason'),
    [
        ('passes', {}, 'ready', 'passes'),
        ('forgets', {}, 'unknown', 'returned NoneType, not a Reading or a bool'),
        (
            'raises',
            {'password': 'hush'},
            'unknown',
            'raised RuntimeError: *** refused by <object object>',
        ),
        ('absent', {}, 'unknown', 'raised AttributeError'),
        ('crashes', {}, 'unknown', 'was killed by signal 9'),
        ('hangs', {'timeout': 0.1}, 'unknown', 'did not finish within 0.1 s'),
    ],
)
def test_a_custom_probe(start, function, options, state, reason):
    feed = start(Custom(f'probes:{function}', period=NEVER, **options))
    feed.until(state, f'probes:{function} {reason}')


@pytest.mark.usefixtures('probes')
def test_a_custom_probe_gets_its_options_privately_and_may_print_or_leave_threads(start):
    reading = start(Custom('probes:full', port=5432, password='hush')).until()
    assert reading == Reading('not-ready', 'syncing', {'port': 5432, 'in_argv': False})


@pytest.mark.usefixtures('probes')
@pytest.mark.parametrize(
    'secret',
    [
        {'token': 'hush\n'},
        {'key': 'hush\nhush\n'},
        {'db': [{'password': 'hush'}]},
        {'credentials': {'value': 'hush'}},
        {'keys': ['3', 'us'], 'token': 'hush'},
        {'url': 'https://db.test/?token=hush'},
    ],
)
def test_an_exception_shows_no_secret_option(start, secret):
    reason = start(Custom('probes:tells', port='5432', **secret)).until('unknown').reason
    assert '5432' in reason
    assert 'us' not in reason


@pytest.mark.usefixtures('probes')
def test_an_exception_shows_options_that_only_look_secret(start):
    watch = Custom('probes:tells', keyspace='orders', url='http://db.test/?keyspace=users')
    reason = start(watch).until('unknown').reason
    assert "'orders'" in reason
    assert '?keyspace=users' in reason


def test_a_command_that_cannot_be_signalled_is_still_read(start, mocker):
    mocker.patch('os.killpg', side_effect=PermissionError)  # As when a user runs sudo.
    assert start(Command(['true'])).until().ready
