"""Which keys beside `custom` are the watch's, and which are the function's."""

import re

import pytest

from kicker import Custom
from kicker._watchfile.document import WatchTextError
from kicker._watchfile.parser import parse_watches

CURE = 'put an argument of the function under "options:"'


@pytest.mark.parametrize(
    'text',
    [
        'custom: a:b, Stable: 10s, wake-on: nginx, period: 2, port: 1',
        'custom: {function: a:b, stable: 10s, wake-on: [nginx]}, period: 2, port: 1',
    ],
)
def test_custom_takes_the_options_of_every_watch(text):
    expected = Custom('a:b', stable=10, wake_on=['nginx'], period=2, port=1)
    assert parse_watches(f'w: {{{text}}}') == {'w': expected}


def test_other_keys_reach_the_function_as_they_are_spelt():
    arguments = {
        'table': 5,
        'stale': 300,
        'periods': ['a'],
        'Max-Lag': 1,
        'function': 2,
        'level': 3,
        'interval': 4,
    }
    assert parse_watches(f'w: { ({"custom": "a:b"} | arguments) }')['w'].options == arguments


def test_any_name_reaches_the_function_under_options():
    arguments = {'stable': True, 'timeout': 1, 'timout': 2, 'disk': '/srv'}
    watch = parse_watches(f'w: {{custom: a:b, stable: 5, options: {arguments}}}')['w']
    assert (watch.options, watch.stable, watch.timeout) == (arguments, 5, 5)


@pytest.mark.parametrize(
    ('text', 'message'),
    [
        ('custom: a:b,\n timout: 2', f'did you mean timeout? If not, {CURE}'),
        ('custom: a:b,\n wakeon: [nginx]', 'did you mean wake_on?'),
        ('custom: a:b,\n stable: true', f'500ms or 1m30s, or {CURE}'),
        ('custom: a:b,\n stable: 9d', 'w: stable must be between'),
        ('custom: a:b,\n file: /x', 'two kinds, custom and file'),
        ('custom: a:b,\n address: 10.0.0.1', f'address: give each its own name, or {CURE}'),
        ('custom: a:b,\n period:2', 'with a colon and then a space'),
        ('custom: a:b,\n period=2', 'with a colon and then a space'),
        ('port: 1,\n custom: {stable: 2}', 'custom needs a function'),
        ('custom: {function: a:b,\n stabel: 2}', 'did you mean stable?'),
        ('custom: {function: a:b,\n gib: 2}', "the function's arguments go beside custom"),
        ('stable: 3,\n custom: {function: a:b, stable: 2}', 'stable is also set on line 1'),
    ],
)
def test_a_mistake_gets_its_line_and_its_cure(text, message):
    with pytest.raises(WatchTextError, match=re.escape(message)) as caught:
        parse_watches(f'w: {{{text}}}')
    assert caught.value.line == 2
