"""A password in a command's arguments shows nowhere, whatever option it follows."""

import shlex

import pytest

from kicker import Command
from kicker._probes.programs.arguments import secrets_in
from kicker._text import last_lines
from tests.unit.probes.feed import DEADLINE, NEVER

LINES = [
    'mongosh --password X',
    'mongosh --password=X',
    'mongosh -p X',
    'mysql -pX',
    'redis-cli -a X ping',
    'redis-cli AUTH X',
    'rabbitmqctl authenticate_user u X',
    'sshpass -p X ssh db',
    'etcdctl --user root:X',
    'etcdctl --user=root:X',
    'curl -uroot:X http://db/',
    'psql postgres://root:X@db/app',
    'sqlplus root/X@db',
    'smbclient -U root%X',
    'env PGPASSWORD=X psql',
    'PGPASSWORD=X psql',
    'echo X',
    'never-heard-of -Z X',
]
WRAPPERS = {
    'plain': lambda argv: ['env', *argv],
    'script': lambda argv: ['sh', '-c', f'cd /; {script(argv)} 2>&1 | cat'],
    'nested': lambda argv: ['su', 'a', '-c', shlex.join(['bash', '-ec', script(argv)])],
}


def script(argv):
    return shlex.join(argv).replace("'PGPASSWORD=", "PGPASSWORD='")


def shown(argv, text):
    return last_lines(text, secrets_in(argv))


@pytest.mark.parametrize('wrapper', WRAPPERS)
@pytest.mark.parametrize('password', ['hunter2', '1234', 'x', 'a/b@c:d=e', 'i\'s "a" $b', '-é!'])
def test_a_password_is_masked_alone_and_as_it_was_passed(wrapper, password):
    for line in LINES:
        argv = WRAPPERS[wrapper]([word.replace('X', password) for word in line.split()])
        assert shown(argv, f'denied ({password})') == 'denied (***)', line
        if len(password) > 3:
            assert password not in shown(argv, ' '.join(argv)) + repr(Command(argv)), line


@pytest.mark.parametrize(
    'argument',
    [
        'host=db password=hunter2 port=1',
        'Server=db;Pwd=hunter2;Uid=sa',
        'db.auth("root","hunter2")',
        'Authorization: Bearer hunter2',
        'http://db/?a=1&b=hunter2&c=3',
        'db://root:hunter%32@db',
    ],
)
def test_a_password_within_an_argument_is_masked(argument):
    assert shown(['client', argument], 'denied (hunter2)') == 'denied (***)'


def test_what_cannot_be_a_password_stays_readable():
    argv = ['sh', '-c', 'ask --host 10.0.0.1 /etc/a.conf 2>&1 || { echo no luck >&2; exit 1; }']
    text = 'sh: 1: ask: bad --host 10.0.0.1 in /etc/a.conf, line 2\nno luck'
    assert shown(argv, text) == text


@pytest.mark.parametrize(
    ('line', 'text'),
    [
        ('etcdctl endpoint health', 'Error: unhealthy cluster, endpoint health failed'),
        ('etcdctl --endpoints 127.0.0.1:2379 member list', '127.0.0.1:2379: no member list'),
        ('redis-cli -p 6380 -a hunter2 ping', '6380: stopping; mapping failed; no ping'),
        ('nodetool status', 'exit status 2'),
        ('psql -U postgres -p 5432', '/var/run/postgresql/.s.PGSQL.5432'),
        ('sudo -u postgres psql --port 5432 app', 'psql: no application on port 5432'),
        ('mysql -P 3306 --port=3307', 'neither 3306 nor 3307'),
        ('sh -c "nodetool status || echo the database is down"', 'status: the database is down'),
        ('sh -c "exec >&2; echo replica is behind; a 2>&-"', 'replica is behind'),
    ],
)
def test_an_ordinary_error_stays_readable(line, text):
    assert shown(shlex.split(line), text) == text


@pytest.mark.parametrize('password', ['status', '5432', 'letmein'])
def test_a_password_that_looks_like_a_subcommand_or_a_port_is_masked(password):
    scripts = ['(echo X; echo b) | a', '{ echo X; } >/tmp/f; a', 'a $(echo X)', 'a `b; echo X; c`']
    scripts += ['exec 3<>/dev/tcp/db/1; echo AUTH X >&3', 'exec >/tmp/f; echo X; a']
    lines = [['env', *line.split()] for line in [*LINES, 'a -vpX']] + [['env', 'a -pX']]
    for words in lines + [['sh', '-c', each] for each in scripts]:
        argv = [word.replace('X', password) for word in words]
        text = r'X, -pX, a\nX, a%3AX, a%3aX, user_X_1'
        assert password not in shown(argv, text.replace('X', password)), argv


@pytest.mark.parametrize(('code', 'output'), [(0, '-phunter2 letmein'), (1, '*** ***')])
def test_the_output_of_a_command_that_fails_is_masked(start, code, output):
    argv = ['sh', '-c', f'echo "$1" $PW; exit {code}', 'sh', '-phunter2']
    feed = start(Command(argv, env={'PW': 'letmein'}, output=True, timeout=DEADLINE))
    feed.until('not-ready' if code else 'ready', output=output)


def test_so_is_coloured_output(start):
    argv = ['sh', '-c', r'printf "no \033(B\033[31m%s\033[0m" "$1"; false', 'sh', 'letmein']
    start(Command(argv, output=True, timeout=DEADLINE)).until('not-ready', output='no ***')


def test_repr_shows_no_argument():
    assert repr(Command(['mongosh', '--password', 'x'])) == "Command(('mongosh', '***', '***'))"


def test_a_program_that_repeats_its_arguments_shows_no_password(start):
    feed = start(Command(['ls', '--', '-phunter2'], period=NEVER, timeout=DEADLINE))
    feed.until('not-ready')
    assert '***' in feed.runner.details
    assert 'hunter2' not in feed.runner.details
