import copy
import pickle

import pytest

from kicker import HTTP
from kicker._watches.specs import from_spec, to_spec
from kicker._watchfile.parser import parse_watches


@pytest.mark.parametrize(
    'field',
    [
        *('status=green', "status == 'green'", 'status != red', 'members[].role=leader'),
        *('lag<10', 'lag >= 1.5', 'length(a) == 3', "a[?b=='c']", 'a."b.c"=up'),
        *('a.', '.a', 'a..b', 'a[*]', 'a."b', 'a."b"c', r'"\x"', "a.'b.c'"),
    ],
)
def test_what_is_not_a_field_points_to_expect(field):
    for options in ({'fields': [field]}, {'expect': {field: 1}}):
        with pytest.raises(ValueError, match=r'is not a field.*use expect'):
            HTTP('http://h', **options)


def test_the_error_does_not_show_the_value_compared():
    with pytest.raises(ValueError, match=r"'token=\.\.\.' is not a field"):
        HTTP('http://h', fields=['token=hush'])


@pytest.mark.parametrize('password', ['/hush', '42/hush', 'p@ss/hush', '1/hush/'])
def test_a_password_that_should_have_been_percent_encoded_is_not_shown(password):
    assert 'hush' not in repr(HTTP(f'http://admin:{password}@db.test/health'))


def test_an_at_sign_in_the_path_of_an_address_is_shown():
    assert '/units/db@1' in repr(HTTP('http://127.0.0.1:8080/units/db@1'))


@pytest.mark.parametrize('name', ['h:443', '.h', 'a..b', 'https://h', '*.h', '[::1]', 'a' * 64])
def test_a_bad_server_name_is_refused(name):
    with pytest.raises(ValueError, match='server_name must be a host name'):
        HTTP('https://h', server_name=name)


def test_server_name_needs_tls():
    assert HTTP(['http://h', 'https://h'], server_name='::1').server_name == '::1'
    with pytest.raises(ValueError, match='no URL is https'):
        HTTP('http://h', server_name='h')


def test_expected_values_survive_storage():
    watch = HTTP('https://h', expect={'a': [True, 1]})
    copies = {from_spec(to_spec(watch)), copy.deepcopy(watch), pickle.loads(pickle.dumps(watch))}
    assert copies == {watch}
    assert HTTP('https://h', expect={}) == HTTP('https://h')


def test_watches_are_equal_when_they_allow_the_same():
    def watch(value):
        return HTTP('http://h', expect={'a': value})

    assert watch(1) == watch([1.0, 1])
    assert watch(['b', None, 'a']) == watch({'a', 'b', None})
    assert watch(1) != watch(True)
    assert watch(0) != watch(False)


def test_repr_hides_an_expected_secret():
    watch = HTTP('http://h', expect={'token': 'hush', 'a': 1})
    assert repr(watch) == "HTTP('http://h', expect={'a': [1], 'token': '***'})"


@pytest.mark.parametrize(
    ('options', 'error', 'message'),
    [
        ({'expect': 'a=1'}, TypeError, 'expect must be a mapping'),
        ({'expect': {1: 1}}, TypeError, 'must be a string'),
        ({'expect': {'a': []}}, ValueError, 'expect for a allows no value'),
        ({'expect': {'a': {'b': 1}}}, TypeError, 'name the inner field'),
        ({'expect': {'a': [[1]]}}, TypeError, 'not list'),
        ({'expect': {'a': b'x'}}, TypeError, 'not bytes'),
        ({'expect': {'a': float('nan')}}, ValueError, 'not JSON'),
        ({'contains': ''}, ValueError, 'contains is empty'),
        ({'contains': ['a']}, TypeError, 'contains must be a string'),
        ({'contains': '\ud800'}, ValueError, 'not valid Unicode'),
        ({'follow_redirects': 3}, TypeError, 'true or false'),
    ],
)
def test_a_bad_option_names_its_fault(options, error, message):
    with pytest.raises(error, match=f'^cannot define HTTP: .*{message}'):
        HTTP('http://h', **options)


def test_the_options_in_a_watch_file():
    text = """
    a:
      http: https://h
      expect:
        status."app.db": [up, "1", 2]
        members[].ok: true
      contains: all good
      follow_redirects: yes
      server_name: db.test
    """
    expect = {'status."app.db"': ['up', '1', 2], 'members[].ok': True}
    options = {'contains': 'all good', 'follow_redirects': True, 'server_name': 'db.test'}
    assert parse_watches(text) == {'a': HTTP('https://h', expect=expect, **options)}
