"""What only a shell could read is refused, and nothing else."""

import random
import shlex
import string

import pytest

from kicker import Command
from kicker._watches.specs import from_spec
from kicker._watchfile.document import WatchTextError
from kicker._watchfile.parser import parse_watches

OPERATORS = ['||', '&&', '|', '|&', ';', '&', '>', '>>', '<', '<<', '<<<', '2>', '&>', '>|']
REDIRECTIONS = ['2>&1', '>&2', '2>&-', '>/hush', '2>/dev/null', '&>/hush', '>>/hush.log', '</hush']


@pytest.mark.parametrize(
    'line',
    [
        *(f'a -p hush {operator} b' for operator in OPERATORS),
        *(f'a -q {operator} hush' for operator in OPERATORS),
        *(f'a -p hush -q {redirection}' for redirection in REDIRECTIONS),
        'a hush &',
        'systemctl is-active ssh || hush',
        'sudo -n systemctl is-active ssh || hush',
        'sudo -u ssh hush || true',
        'mysql test < /hush.sql',
        'which grep && hush',
        "false '|| hush'",
        "redis-cli ping '| grep hush'",
        "pg_isready -q '> /dev/null'",
        "pg_isready '>/dev/null 2>&1'",
        "pg_isready '2>&1 | grep hush'",
        'test -f hush && test -f b',
        'test -f hush > /dev/null',
        'grep -q hush file | wc',
        'find /hush | wc',
        'sh -c hush || true',
    ],
)
def test_an_operator_is_refused_with_the_cure(line):
    with pytest.raises(ValueError, match=r"no shell reads it: run one, as in \['sh', '-c'") as e:
        Command(shlex.split(line))
    assert 'hush' not in str(e.value)


@pytest.mark.parametrize(
    'program',
    [
        'mysql -phush',
        'redis-cli\thush',
        'a|hush',
        './check hush',
        'cat a/hush',
        '/opt/a/check hush',
        '/opt/a/check --file hush/b',
        '/opt/a/check /hush/b',
        '/opt/a/check http://me:hush@db/b',
        '/usr/bin/cat hush/b',
        '/opt/a&&/opt/hush',
        'PGPASSWORD=hush',
        'PGPASSWORD=a/hush psql',
    ],
)
def test_a_whole_line_is_refused_as_the_program(program):
    with pytest.raises(ValueError, match=r'list each word|move it to env') as error:
        Command([program])
    assert 'hush' not in str(error.value)


@pytest.mark.parametrize(
    'line',
    [
        "sh -c 'a || b > /dev/null'",
        "find /srv -exec test -s {} ';' -print",
        "sudo -u a /usr/bin/test a '>' b",
        "[ a '<' b ]",
        "expr 1 '|' 2 '>=' 1",
        "grep -q '|' file",
        "timeout 2 grep -e a -e '&&' file",
        "grep '<html' file",
        "cut -d '|' -f 1 file",
        "psql -c 'SELECT 1;' -F '|'",
        "mysql -e 'status;' db",
        "redis-cli -a '>abc' ping",
        "check --expect '<ok>' '</ok>' '>5' 'a|b' 'http://db/?a=1&b=2'",
        "ssh db a '||' b",
        "sudo -u a timeout 5 env A=b /usr/bin/ssh db a '|| b'",
        "sh -c '>/dev/null 2>&1 a'",
        "check --warn '> 5' --separator '| '",
        "mysqladmin '-pabc;' ping",
        "redis-cli -a '>Xk.9z' ping",
        "rabbitmqctl authenticate_user u '>Xk9z'",
        "sqlite3 /a.db 'BEGIN;' 'ROLLBACK;'",
        "'/opt/My App - R&D (x86)/bin/check' -q",
        "env '/opt/my check'",
    ],
)
def test_a_command_that_needs_no_shell_is_accepted(line):
    assert Command(shlex.split(line)).argv == tuple(shlex.split(line))


@pytest.mark.parametrize(
    'entry',
    [
        'command: [a, hush, "||", b]',
        'command: [a, hush, ||, b]',
        'command: [a, hush, &&, b]',
        'command: [a, hush, >, b]',
        'command: [a, hush, 2>&1]',
        'command: [a hush]',
        'command: a hush || b',
        'exec: {command: a hush || b}',
        'exec: {command: a hush ; b}',
    ],
)
def test_a_watch_file_names_the_line_and_the_cure(entry):
    with pytest.raises(WatchTextError, match=r"line 2: .*command.*\['?sh'?, '?-c") as error:
        parse_watches(f'w:\n  {entry}')
    assert 'hush' not in str(error.value)


def test_a_generated_password_is_accepted_wherever_an_operator_falls_in_it():
    choose = random.Random(0).choices
    for operator in [*OPERATORS, '>/', '>&']:
        for _ in range(50):
            rest = ''.join(choose(string.ascii_letters + string.digits + string.punctuation, k=8))
            for word in operator + rest, rest + operator:
                argv = ('a', word, f'-p{word}', 'b', '-a', word, 'c')
                assert Command(argv).argv == argv


def test_the_message_is_the_same_whatever_the_word_holds():
    messages = set()
    for word in OPERATORS + REDIRECTIONS:
        with pytest.raises(ValueError, match='as word 2') as error:
            Command(['a', word, 'b'])
        messages.add(str(error.value))
    assert len(messages) == 1


def test_a_stored_watch_that_is_now_refused_raises_what_the_daemon_shows_as_unknown():
    with pytest.raises(ValueError, match='no shell reads it'):
        from_spec({'kind': 'command', 'argv': ['false', '||', 'true']})
