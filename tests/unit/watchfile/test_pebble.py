import contextlib
import json
import re
import subprocess
import textwrap

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kicker import HTTP, TCP, Command, File
from kicker._watchfile.document import WatchTextError
from kicker._watchfile.parser import parse_watches

CHECKS = """\
up:
    override: replace
    level: alive
    startup: enabled
    period: 1m30s
    timeout: 500ms
    threshold: 1
    http:
        url: http://localhost:8080/health
        headers:
            X-Version: 1.10
online:
    override: merge
    level: ready
    tcp:
        port: 8080
db:
    override: replace
    exec:
        command: psql -c 'SELECT 1' ""
        environment:
            PGPORT: 5432
        user: postgres
        working-dir: /srv
"""
SECTION = 'checks:\n' + textwrap.indent(CHECKS, '    ')
LAYER = f"""\
summary: A layer
description: |
    Of two lines:
    this one too.
services:
    http:
        override: replace
        command: server [ --port 8080 ]
        on-check-failure: {{up: restart}}
{SECTION}log-targets:
    loki: {{override: merge, type: loki, services: [all]}}
pairing: {{mode: single}}
"""
PEBBLE = {'period': 10, 'timeout': 3, 'threshold': 3}
WATCHES = {
    'up': HTTP(
        'http://localhost:8080/health',
        headers={'X-Version': '1.10'},
        follow_redirects=True,
        period=90,
        timeout=0.5,
    ),
    'online': TCP('localhost:8080', **PEBBLE),
    'db': Command(
        ['psql', '-c', 'SELECT 1', ''],
        env={'PGPORT': '5432'},
        user='postgres',
        cwd='/srv',
        **PEBBLE,
    ),
}


@pytest.mark.parametrize('text', [CHECKS, SECTION, LAYER], ids=['checks', 'section', 'layer'])
def test_pasted_checks(text):
    assert parse_watches(text) == WATCHES


def test_checks_stand_in_order_among_other_watches():
    watches = parse_watches(f'summary: {{file: /a}}\n{SECTION}services: {{file: /b}}')
    expected = {'summary': File('/a'), **WATCHES, 'services': File('/b')}
    assert list(watches.items()) == list(expected.items())


@pytest.mark.parametrize('text', ['checks:', 'checks: {}', 'summary: a\nchecks:'])
def test_an_empty_section(text):
    assert parse_watches(text) == {}


@pytest.mark.parametrize(
    'name', ['http', 'tcp', 'exec', 'service', 'custom', 'disk', 'checks', 'x-a']
)
def test_a_check_may_have_any_name(name):
    expected = {name: Command(['true'], **PEBBLE)}
    assert parse_watches(f'checks: {{{name}: {{exec: {{command: "true"}}}}}}') == expected
    assert parse_watches(f'{name}: {{exec: {{command: "true"}}}}') == expected


@pytest.mark.parametrize(
    ('text', 'watch'),
    [
        ('tcp: {port: "1", host: db}', TCP('db:1', **PEBBLE)),
        ('tcp: {port: 1, host: "::1"}', TCP('[::1]:1', **PEBBLE)),
        ('tcp: {port: 1, host: "[::1]"}', TCP('[::1]:1', **PEBBLE)),
        ('tcp: {port: 1, host: ""}, level: ""', TCP('localhost:1', **PEBBLE)),
        ('tcp: {port: 1}, period: 1s', TCP('localhost:1', period=1, timeout=1, threshold=3)),
        ('tcp: {port: 1}, wake-on: a', TCP('localhost:1', wake_on=['a'], **PEBBLE)),
        ('http: {url: "http://h"}, follow_redirects: no', HTTP('http://h', **PEBBLE)),
        ('exec: {command: a, user-id: 0, environment: }', Command(['a'], user='0', **PEBBLE)),
        ('exec: {command: a, user-id: 7, user: b}', Command(['a'], user='b', **PEBBLE)),
        ('Exec: {Command: [a, b c], working_dir: /x}', Command(['a', 'b c'], cwd='/x', **PEBBLE)),
        ('exec: {command: a $B * null}', Command(['a', '$B', '*', 'null'], **PEBBLE)),
    ],
)
def test_one_check(text, watch):
    assert parse_watches(f'w: {{{text}}}') == {'w': watch}


@pytest.mark.parametrize(
    ('text', 'message'),
    [
        ('exec: {command: a,\n group: b}', 'group is not supported: remove it'),
        ('exec: {command: a,\n group-id: 1}', 'group-id is not supported'),
        ('exec: {command: a,\n service-context: b}', "copy the service's environment"),
        ('exec: {command: a,\n user-id: b}', 'user-id must be a whole number'),
        ('exec: {command: a,\n working-dir: b}', 'working-dir must be an absolute path'),
        ('exec: {command: a,\n environment: [A=hush]}', 'environment must be a mapping'),
        ('exec: {command: a,\n environment: {A=hush}}', 'environment has a name with "="'),
        ('exec: {command: a,\n workdir: /}', 'did you mean working-dir?'),
        ('exec: {user: a,\n command: a "hush}', 'command has a quote that is never closed'),
        ('exec: {user: a,\n command: A=hush/ a}', 'move it to environment'),
        ('exec: {user: a,\n command: " "}', 'command is empty'),
        ('exec: {user: a,\n command: a -p a,hush}', 'a value that holds a comma'),
        ('user: a,\n exec: {command: a, user: b}', 'user is also set on line 2'),
        ('period: 1,\n exec: {}', 'exec has no command'),
        ('period: 1,\n http: {headers: {A: hush}}', 'http has no url'),
        ('http: {\n url: "me:hush@h"}', 'url must start with http://'),
        ('http: {url: "http://h",\n status: 200}', 'other options go beside http'),
        ('tcp: {host: h,\n port: 0}', 'port must be from 1 to 65535'),
        ('tcp: {port: 1,\n host: "me:hush@h"}', 'must be a host and a port'),
        ('tcp: {port: 1},\n startup: disabled', 'a watch always runs'),
        ('tcp: {port: 1},\n level: high', 'level must be alive or ready'),
        ('tcp: {port: 1},\n override: yes', 'override must be merge or replace'),
        ('tcp: {port: 1},\n exec: {command: a}', 'two kinds, tcp and exec'),
        ('exec: {command: a},\n tcp: {port: 1}', 'two kinds, exec and tcp'),
        ('tcp: {port: 1}},\n v: {override: merge', 'v checks nothing: add one of http, tcp, exec'),
    ],
)
def test_what_cannot_be_honoured_gets_its_line(text, message):
    with pytest.raises(WatchTextError, match=re.escape(message)) as caught:
        parse_watches(f'checks: {{\n w: {{{text}}}}}')
    assert caught.value.line == 3
    assert 'hush' not in str(caught.value)


def test_a_check_may_not_share_a_watchs_name():
    with pytest.raises(WatchTextError, match="line 3: duplicate name 'up', first on line 1"):
        parse_watches(f'up: {{file: /x}}\n{SECTION}')


def test_a_layer_without_checks_says_so():
    with pytest.raises(WatchTextError, match='line 5: this Pebble layer has no checks'):
        parse_watches(LAYER.replace(SECTION, ''))


@pytest.mark.parametrize(
    'line',
    [
        """a 'b c' "d e" f\\ g '' x"y"'z'""",
        r"""sh -c "test \$(a) = \"b\" \\ \n" 'c\' \'""",
        r"""sh -c "awk '{print \$1}' # a" '\$b' "\\\$c" d\ #e""",
        'curl http://h/#a "#b" c\\#d # a comment\'s end',
        'a \\\n  b\\\nc "d\\\ne" \'f\\\ng\'\t\u00e9\u00a0h\n',
    ],
)
def test_a_command_is_split_as_sh_splits_it(line):
    printed = subprocess.check_output(['sh', '-c', f"printf '%s\\0' {line}"]).decode()
    watch = parse_watches(json.dumps({'w': {'exec': {'command': line}}}))['w']
    assert list(watch.argv) == printed.split('\0')[:-1]


@pytest.mark.parametrize('ending', ['\n', '\r\n'])
@pytest.mark.parametrize(('style', 'more'), [('', ''), ('>-', ''), ('|', ''), ('|', ' \\')])
def test_a_command_over_several_lines(style, more, ending):
    lines = ['w:', ' exec:', f'  command: {style}', f'   curl -H "a b"{more}', '   http://h/#a']
    watch = parse_watches(ending.join(lines))['w']
    assert watch.argv == ('curl', '-H', 'a b', 'http://h/#a')


@settings(max_examples=100, deadline=None, derandomize=True, database=None)
@given(st.integers(0, len(LAYER)), st.integers(0, 30), st.text('[]{}:,&*!"\'\\\n -1a<#'))
def test_no_edit_of_a_layer_gives_another_exception(at, cut, typed):
    with contextlib.suppress(WatchTextError):
        assert isinstance(parse_watches(LAYER[:at] + typed + LAYER[at + cut :]), dict)
