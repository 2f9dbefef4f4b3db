import functools

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kicker import Reading
from kicker._reading import from_json
from kicker._text import MAX_LINE, one_line


@settings(derandomize=True, database=None, deadline=None)
@given(st.text(st.characters()) | st.binary())
def test_any_text_becomes_one_bounded_printable_line(text):
    line = one_line(text * 40)
    assert line.isprintable()
    assert len(line) <= MAX_LINE
    assert one_line(line) == line


@pytest.mark.parametrize(
    ('text', 'line'),
    [
        ('it\'s "$(id)" %n', 'it\'s "$(id)" %n'),
        ('\x1b[31mred\x1b[0m\r\n\tnext', 'red next'),
        (b'caf\xe9', 'caf\N{REPLACEMENT CHARACTER}'),
        ('cannot get https://bob:p@ss@db/x', 'cannot get https://***@db/x'),
        ('postgres://me:ab/cd@db/x is down', 'postgres://***@db/x is down'),
        ('https://bob:pw@db/img@sha256:ab', 'https://***@sha256:ab'),
        ('["http://db:80","/x","me@db"]', '["http://db:80","/x","me@db"]'),
        ('http://db:80/users/@me is down', 'http://***@me is down'),
        ('http://10.0.0.1:80/users/@me is down', 'http://10.0.0.1:80/users/@me is down'),
        ('GET /x?page=2&Access_Token=a/b&q=1 failed', 'GET /x?page=2&Access_Token=***&q=1 failed'),
    ],
)
def test_text_stays_text(text, line):
    assert one_line(text) == line


def test_a_reading_is_true_only_when_ready():
    assert [bool(Reading(s)) for s in ('ready', 'not-ready', 'unknown')] == [True, False, False]


def nested(depth):
    return functools.reduce(lambda inner, _: [inner], range(depth), 0)


def test_data_may_be_deep_or_wide():
    data = {'deep': nested(255), 'wide': [[]] * 1000}
    assert Reading('ready', data=data).data == data


def test_data_that_an_older_daemon_allowed_fails_no_hook():
    fields = {'state': 'ready', 'reason': '', 'data': {'x': nested(300)}, 'since': None}
    assert from_json(fields).state == 'unknown'


def test_data_is_what_it_will_be_after_json():
    assert Reading('ready', data={'names': ('a',)}) == Reading('ready', data={'names': ['a']})


@pytest.mark.parametrize(
    ('arguments', 'message'),
    [
        (('up',), "state 'up'"),
        (('ready', '', {'x': {1}}), 'not JSON'),
        (('ready', '', {'x': 'x' * 70000}), 'over 64 KiB'),
        (('ready', '', {'x': nested(256)}), 'over 256 levels deep'),
        (('ready', '', {'x': nested(100_000)}), 'over 256 levels deep'),
    ],
)
def test_a_bad_reading_is_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        Reading(*arguments)
