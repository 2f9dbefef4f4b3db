"""One set of cases for both places that hide the secrets of a URL."""

import subprocess
from pathlib import Path

import pytest

import kicker
from kicker._secrets import redact
from kicker._text import describe

KICK_SHELL = Path(kicker.__file__).parent / '_daemon/shell/kick.sh'

HIDDEN = [
    ('db://me:pw@db/x', 'db://***@db/x'),
    ('db://token@db', 'db://***@db'),
    ('db://me:a/b@db/x', 'db://***@db/x'),
    ('db://me:/b@db/x', 'db://***@db/x'),
    ('db://me:12a/b@db', 'db://***@db'),
    ('db://me:p@ss@db/x', 'db://***@db/x'),
    ('a://me:1@a, b://me:2@b', 'a://***@a, b://***@b'),
    ('http://a/?n=1&Api_Key=b&c=2', 'http://a/?n=1&Api_Key=***&c=2'),
    ('http://a/?password=b c', 'http://a/?password=*** c'),
    ('"http://a/?access_token=b", then', '"http://a/?access_token=***", then'),
    ("'http://a/?secret=b', then", "'http://a/?secret=***', then"),
    ('?X-Amz-Credential=a&X-Amz-Signature=b', '?X-Amz-Credential=***&X-Amz-Signature=***'),
    ('?keyspace_password=b', '?keyspace_password=***'),
    ('?keyspace=users&key=keyspace', '?keyspace=users&key=***'),
    ('?passwd=é', '?passwd=***'),
    ('?clé_secret=b', '?clé_secret=***'),
    ('?user[password]=b&user%5Bpassword%5D=c', '?user[password]=***&user%5Bpassword%5D=***'),
    ('user=a&password=b', 'user=a&password=***'),
    ("?password=ab'cd", '?password=***'),
    ('?password=test\tport', '?password=***\tport'),
    ("db://me:a/b'c@db/x", 'db://***@db/x'),
]
SHOWN = [
    'http://[::1]:80/@me',
    'http://db/x and me@example.com',
    'http://db:80\tme@example.com',
    'cql://db/?keyspace=users',
    '?KeySpace=a&keyword=b&keystone_url=c&passive=1&passthrough=1&tokenizer=d',
    '?key=&n=1',
    'the key=value form',
]


def in_shell(text):
    argv = ['bash', '-c', 'source "$0"; without_secrets', KICK_SHELL]
    return subprocess.check_output(argv, input=text.encode()).decode()


@pytest.mark.parametrize('hide', [redact, in_shell])
@pytest.mark.parametrize(('text', 'expected'), HIDDEN + [(text, text) for text in SHOWN])
def test_secrets_are_hidden_and_nothing_else(hide, text, expected):
    assert hide(text) == expected


@pytest.mark.parametrize('password', ['12/ab', '12/', 'a/b,c', 'a/b@c', 'a@b/c', '1?a#b'])
@pytest.mark.parametrize('hide', [redact, in_shell])
def test_a_password_that_is_not_encoded_is_hidden_whole(hide, password):
    assert hide(f'db://me:{password}@db/x,db://b') == 'db://***@db/x,db://b'


@pytest.mark.parametrize('host', ['localhost', '10.0.0.1', '[::1]'])
@pytest.mark.parametrize('hide', [redact, in_shell])
def test_a_path_is_shown_after_what_can_only_be_a_host(hide, host):
    assert hide(f'http://{host}:80/@me') == f'http://{host}:80/@me'


@pytest.mark.parametrize('name', ['pwd', 'auth', 'x-auth', 'PW', 'jwt'])
@pytest.mark.parametrize('hide', [redact, in_shell])
def test_a_query_has_the_secret_names_of_a_setting(hide, name):
    assert hide(f'http://a/?{name}=b&author=c&ping=1') == f'http://a/?{name}=***&author=c&ping=1'


@pytest.mark.parametrize(
    ('command', 'shown'),
    [
        (['db', '--password', 'hush'], "['db', ***]"),
        (('db', '-x', 'hush'), "('db', ***)"),
        ([Path('/bin/db'), "h'u]sh"], "[PosixPath('/bin/db'), ***]"),
        ('db login \\\n hush', 'db ***'),
        ('X=hush db', '***'),
        (['db'], "['db']"),
        ('db', 'db'),
        (['db login hush'], '[***]'),
        ('(cd /srv; db login hush, x)', '(***)'),
    ],
)
def test_a_failed_command_shows_only_its_program(command, shown):
    for error, end in [
        (subprocess.CalledProcessError(1, command), 'returned non-zero exit status 1.'),
        (subprocess.CalledProcessError(-9, command), 'died with <Signals.SIGKILL: 9>.'),
        (subprocess.TimeoutExpired(command, 5), 'timed out after 5 seconds'),
    ]:
        quote = "'" if str(error).startswith("Command '") else ''
        assert describe(error) == f'{type(error).__name__}: Command {quote}{shown}{quote} {end}'


@pytest.mark.parametrize(
    ('command', 'shown'), [("['db', 'hush']", "['db', ***]"), ('"db \'hush\'"', '"db ***"')]
)
def test_so_does_one_as_newer_pythons_write_it(command, shown):
    end = 'returned non-zero exit status 1.'
    assert redact(f'Command {command} {end}') == f'Command {shown} {end}'


@pytest.mark.parametrize(
    'script', ['\nset -e\ndb login hush', "'/opt/my db' hush", '[ x ] && a hush']
)
def test_a_failed_script_shows_no_argument_however_it_begins(script):
    text = describe(subprocess.CalledProcessError(1, script))
    assert 'hush' not in text
    assert text.endswith('returned non-zero exit status 1.')


@pytest.mark.parametrize('rest', ['x' * 600, "the connection to 'db' timed out"])
def test_another_error_that_names_a_command_stays_readable(rest):
    assert redact(f"Command 'ping' failed: {rest}") == f"Command 'ping' failed: {rest}"


class InvalidToken(Exception):  # noqa: N818 (As cryptography names it.)
    pass


@pytest.mark.parametrize(
    ('error', 'expected'),
    [
        (OSError('host=db password=hush'), 'OSError: host=db password=***'),
        (OSError({'api_key': 'hush'}), "OSError: {'api_key': ***}"),
        (OSError('no:\n to\x1b[1mken: hush'), 'OSError: no: token: ***'),
        (
            subprocess.TimeoutExpired(['db', 'hush' * 9999], 5),
            "TimeoutExpired: Command '['db', ***",
        ),
        (OSError('["db","--token","hush"]'), 'OSError: ["db","--token",***]'),
        (InvalidToken('it is too old'), 'InvalidToken: it is too old'),
        (KeyError('password'), "KeyError: 'password'"),
        (KeyError(), 'KeyError'),
    ],
)
def test_an_exception_is_described_without_secrets(error, expected):
    assert describe(error) == expected
