"""Command and Custom."""

import os
import pathlib
import pwd
import re
import signal

import pytest

from kicker import Command, Custom, Reading
from tests.unit.probes.feed import DEADLINE, NEVER, eventually

PROBES = """
import os, subprocess, threading, time, kicker

def full(**options):
    print('noise')
    threading.Thread(target=time.sleep, args=[600]).start()
    in_argv = options['password'] in open('/proc/self/cmdline').read()
    return kicker.Reading('not-ready', 'syncing', {'port': options['port'], 'in_argv': in_argv})

def passes(): return True
def forgets(): pass
def raises(password): raise RuntimeError(f'{password} refused by {object()}')
def tells(**options): raise RuntimeError(options)
def returns(**options): return kicker.Reading('not-ready', f'{options} denied hush')
def runs(): subprocess.run(['false', '-x', 'HUSH'.lower()], check=True)
def connects(): raise RuntimeError('cannot connect: host=db token=' + 'HUSH'.lower())
def catches():
    try: runs()
    except Exception as error: return kicker.Reading('not-ready', f'password=hush {error}')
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
    # The process leaves the command's session, and its parent ends first.
    script = '(setsid sh -c "sleep 600 & echo \\$! >$0.new"); mv "$0.new" "$0"'
    script += '' if ending == 'exit' else '; sleep 600'
    timeout = 0.2 if ending == 'timeout' else DEADLINE
    feed = start(Command(['sh', '-c', script, file], output=True, timeout=timeout, period=0.1))
    eventually(file.exists)
    pid = int(file.read_text())
    if ending == 'close':
        monitor.close()
    else:
        feed.until(*(['ready'] if ending == 'exit' else ['not-ready', 'not finish within 0.2']))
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
    ],
)
def test_a_custom_probe(start, function, options, state, reason):
    feed = start(Custom(f'probes:{function}', period=NEVER, **options))
    feed.until(state, f'probes:{function} {reason}')


@pytest.mark.usefixtures('probes')
def test_a_custom_probe_that_hangs_is_not_ready(start):
    feed = start(Custom('probes:hangs', timeout=0.1, period=0.1))
    feed.until('not-ready', 'probes:hangs did not finish within 0.1 s')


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
        {'auth': ['me', 'hush']},
        {'dsn': "host=db password='a hush'"},
    ],
)
def test_an_exception_shows_no_secret_option(start, secret):
    reason = start(Custom('probes:tells', port='5432', **secret)).until('unknown').reason
    assert '5432' in reason
    assert 'us' not in reason


@pytest.mark.usefixtures('probes')
@pytest.mark.parametrize('secret', [{'pwd': 'hush'}, {'dsn': 'db://me:hush@db'}])
def test_a_returned_reason_shows_no_secret_option(start, secret):
    reason = start(Custom('probes:returns', key='jobs', **secret)).until('not-ready').reason
    assert 'jobs' in reason
    assert 'hush' not in reason


@pytest.mark.usefixtures('probes')
def test_an_exception_shows_options_that_only_look_secret(start):
    watch = Custom('probes:tells', keyspace='orders', url='http://db.test/?keyspace=users')
    reason = start(watch).until('unknown').reason
    assert "'orders'" in reason
    assert '?keyspace=users' in reason


@pytest.mark.usefixtures('probes')
@pytest.mark.parametrize(
    ('name', 'shown'),
    [('runs', "['false', ***]"), ('connects', 'host=db'), ('catches', 'exit status 1')],
)
def test_a_secret_that_is_no_option_is_hidden_too(start, name, shown):
    feed = start(Custom(f'probes:{name}', period=NEVER))
    reason = feed.until().reason
    assert shown in reason
    assert 'hush' not in reason + feed.runner.details


@pytest.mark.usefixtures('probes')
def test_a_traceback_is_kept_without_secrets(start):
    feed = start(Custom('probes:raises', password='hush', period=NEVER))
    feed.until('unknown')
    first, frame, *_, last = feed.runner.details.splitlines()
    assert first == 'Traceback (most recent call last):'
    assert re.fullmatch(r'  File ".*/probes.py", line \d+, in raises', frame)
    assert last.startswith('RuntimeError: *** refused by')


@pytest.mark.parametrize(
    ('script', 'details'),
    [
        ('echo out; echo "as $PGPASSWORD" >&2', 'as ***'),
        ('echo "bad option $0 $2" >&2', 'bad option *** ***'),
        (
            'echo "host=db password=\'a b\' http://me:x@db/" >&2',
            'host=db password=*** http://***@db/',
        ),
        (r'printf "\033[31mred\033[0m\n\n  indented\377" >&2', 'red\n  indented\ufffd'),
        (r'printf "hu\033[1msh\033[0m" >&2', '***'),
        (r"""printf %s '"a\"\u00e9!" a"\xc3\xa9!' >&2""", '"***" ***'),
        (
            """echo '{"password": "x y"} token: z, KeyError: k' >&2""",
            '{"password": ***} token: *** KeyError: k',
        ),
        ('echo "> Authorization: Bearer x" >&2', '> Authorization: ***'),
        ('seq 1e5 >&2', '\n'.join(map(str, range(99981, 100001)))),
        ('head -c 900000 /dev/zero | tr "\\0" x >&2', 'x' * 239 + '…'),
    ],
    ids=[
        'env',
        'argv',
        'settings',
        'escapes',
        'coloured',
        'quoted',
        'json',
        'header',
        'many lines',
        'long line',
    ],
)
def test_the_end_of_stderr_is_kept_without_secrets(start, script, details):
    argv = ['sh', '-c', f'{script}; exit 2', '--token=abcd', '--password', 'efgh']
    feed = start(
        Command(argv, env={'PGPASSWORD': 'hush', 'ODD': 'a"é!'}, period=NEVER, timeout=DEADLINE)
    )
    feed.until('not-ready')
    assert feed.runner.details == details


def test_stderr_is_no_change_and_survives_a_timeout(start):
    feed = start(Command(['sh', '-c', 'echo $$ >&2; exec sleep 600'], period=0.01, timeout=0.2))
    seen = set()
    eventually(lambda: seen.add(feed.runner.details) or len(seen - {''}) > 1)
    assert len(feed.changes) == 1


def test_a_command_runs_as_in_a_shell(start, tmp_path, monkeypatch):
    monkeypatch.delenv('HOME')
    script = 'echo "$HOME|$(umask)|$(pwd -P)|$A|$B."; ls /proc/$$/fd; yes | head -0'
    watch = Command(['sh', '-c', script], output=True, cwd=tmp_path, env={'A': '$é', 'B': ''})
    home = pwd.getpwuid(os.getuid()).pw_dir
    start(watch).until('ready', output=f'{home}|0022|{tmp_path.resolve()}|$é|.\n0\n1\n2')


@pytest.mark.parametrize(
    ('options', 'why'),
    [
        ({'user': 'no-such-user'}, 'there is no user no-such-user'),
        ({'cwd': '/absent'}, 'cannot enter /absent: no such file or directory'),
    ],
)
def test_a_command_that_cannot_be_set_up_says_why(start, options, why):
    assert start(Command(['true'], **options)).until() == Reading(
        'unknown', f'cannot run true: {why}'
    )


def test_commands_go_on_after_their_supervisor_is_killed(start):
    script = 'read pid name state parent rest </proc/$PPID/stat; echo $parent'
    feed = start(Command(['sh', '-c', script], output=True, period=NEVER))
    supervisor = int(feed.until('ready').data['output'])
    os.kill(supervisor, signal.SIGKILL)
    eventually(lambda: not is_alive(supervisor))
    assert int(feed.check().data['output']) != supervisor


def test_probes_leave_no_descriptor_open(start):
    feed = start(Command(['true'], output=True, period=NEVER))
    feed.until('ready')
    before = len(os.listdir('/proc/self/fd'))
    for _ in range(20):
        feed.check()
    assert len(os.listdir('/proc/self/fd')) <= before
