"""`expect` and `contains`, which let the body of an answer decide."""

import pytest

from kicker import HTTP, Reading
from tests.unit.probes import servers
from tests.unit.probes.feed import NEVER
from tests.unit.probes.servers import reply


@pytest.fixture
def read(start, serve):
    """Return the reading for this body, with the URL in its reason replaced."""

    def read(body, code=200, **options):
        server = serve(body if callable(body) else lambda request: reply(body, code))
        reading = start(HTTP(server.url, period=NEVER, **options)).until()
        return Reading(reading.state, reading.reason.replace(server.url, 'URL'), reading.data)

    return read


def test_a_red_cluster_is_not_ready(read):
    options = {'expect': {'status': ['yellow', 'green']}, 'fields': ['nodes']}
    assert read({'status': 'yellow', 'nodes': 2}, **options) == Reading(
        'ready', 'URL answers', {'nodes': 2}
    )
    assert read({'status': 'red', 'nodes': 1}, **options) == Reading(
        'not-ready', 'URL: status is "red", expected "green" or "yellow"', {'nodes': 1}
    )


@pytest.mark.parametrize(
    ('body', 'expect'),
    [
        ({'a': 1.0, 'b': 2}, {'a': 1, 'b': 2.0}),
        ({'a': None, 'b': False}, {'a': None, 'b': False}),
        ({'m': [{'s': 'up'}, {'s': 'idle'}]}, {'m[].s': ['up', 'idle']}),
        ([[1], [1, 1]], {'[][]': 1}),
        ({'s': {'app.db': 'up'}}, {'s."app.db"': 'up'}),
    ],
)
def test_what_passes(read, body, expect):
    assert read(body, expect=expect) == Reading('ready', 'URL answers')


@pytest.mark.parametrize(
    ('body', 'expect', 'problem'),
    [
        ({'a': 1}, {'a': True}, 'a is 1, expected true'),
        ({'a': False}, {'a': 0}, 'a is false, expected 0'),
        ({'a': '1'}, {'a': 1}, 'a is "1", expected 1'),
        ({}, {'a': None}, 'a is missing, expected null'),
        ({}, {'a': 'missing'}, 'a is missing, expected "missing"'),
        ({'a': None}, {'a.b': None}, 'a.b is missing, expected null'),
        ([1], {'a': 1}, 'a is missing, expected 1'),
        ({'a': 1}, {'a[]': 1}, 'a[] is missing, expected 1'),
        ({'a': [1]}, {'a': [1]}, 'a is a list, expected 1'),
        ({'a': {'password': 'hush'}}, {'a': 1}, 'a is an object, expected 1'),
        ({'m': []}, {'m[].s': 1}, 'm[].s is missing (empty list), expected 1'),
        ({'m': [{'s': 1}, {}, {'s': 2}]}, {'m[].s': 1}, 'm[].s is 2 or missing, expected 1'),
        ({'a': 0, 'b': 0}, {'b': 1, 'a': 1}, 'a is 0, expected 1; b is 0, expected 1'),
        ({'Token': {'a': 'hush'}}, {'Token.a': 'shh'}, 'Token.a is ***, expected ***'),
        ({'api_key': 1234}, {'api_key': None}, 'api_key is ***, expected null'),
        ({'passed': False}, {'passed': True}, 'passed is false, expected true'),
        ({'a': f'db://me:{"x" * 99}@h'}, {'a': 1}, 'a is "db://***@h", expected 1'),
        ({'a': 'x' * 9999, 'b': 1}, {'a': 1}, f'a is "{"x" * 46}…, expected 1'),
    ],
)
def test_the_reason_names_the_field_and_its_value(read, body, expect, problem):
    assert read(body, expect=expect) == Reading('not-ready', f'URL: {problem}')


@pytest.mark.parametrize('options', [{'fields': ['s.app.db']}, {'expect': {'s.app.db': 1}}])
def test_a_key_with_a_dot_and_no_quotes_is_unknown_with_the_cure(read, options):
    reason = 'URL answered with a key that has a dot: write s.app.db as s."app.db"'
    assert read({'s': {'app.db': 1}}, **options) == Reading('unknown', reason)


def test_a_bad_status_still_gives_that_cure(read):
    reading = read({'app.db': 1}, 503, fields=['app.db'])
    assert reading.state == 'not-ready'
    assert reading.reason == 'URL answered 503: write app.db as "app.db"'


def test_the_reason_depends_on_neither_order_nor_count(read):
    readings = {read(body, expect={'[]': 0}) for body in ([5, 0, 4, 3, 2], [2, 2, 3, 4, 5])}
    assert readings == {Reading('not-ready', 'URL: [] is 2 or 3 or 4 or others, expected 0')}


@pytest.mark.parametrize('body', [b'', b'<html>', b'{"a": 1'])
@pytest.mark.parametrize('options', [{'expect': {'a': 1}}, {'fields': ['a']}])
def test_a_body_that_is_not_json_is_not_ready(read, body, options):
    reading = read(body, **options)
    assert reading == Reading('not-ready', 'URL answered with something other than JSON')


def test_too_many_values_are_not_compared(read):
    reading = read([0] * 300_000, expect={'[]': 0})
    assert reading == Reading('unknown', 'URL answered with too many values to compare')


@pytest.mark.parametrize('body', [b'{"a": 1}', b'<html>', b' ' * (2 << 20)], ids=len)
@pytest.mark.parametrize('options', [{'expect': {'a': 1}}, {'contains': 'a'}, {'fields': ['a']}])
def test_a_bad_status_is_not_ready_whatever_the_body(read, body, options):
    reading = read(body, 503, **options)
    assert (reading.state, reading.reason) == ('not-ready', 'URL answered 503')


def test_the_body_decides_for_any_allowed_status(read):
    assert read({'a': 1}, 429, status=429, expect={'a': 1}).ready
    assert not read({'a': 2}, 429, status=429, expect={'a': 1}).ready


def test_contains(read):
    assert read('état: all good\n'.encode() + b'\xff', contains='état: all good').ready
    lacking = Reading('not-ready', 'URL: the body does not contain "all good"')
    assert read(b'All good', contains='all good') == lacking
    assert read(b'<html>', contains='all good', expect={'a': 1}) == lacking
    assert read({'a': 1}, contains='all good', expect={'a': 1}) == lacking
    assert read({'a': 'all good'}, contains='all good', expect={'a': 1}).state == 'not-ready'
    assert read(servers.endless, contains='x') == Reading('unknown', 'URL sent more than 1 MiB')
