import pytest

from kicker import HTTP
from kicker._watches.fields import pick


@pytest.mark.parametrize(
    'key',
    [
        *('a-b', 'a b', 'a: b', 'a/b', '@type', 'état', '0', '*', '$ref', "it's", '5" disk'),
        *('Catalina:type=Server', 'hits{code=200}', 'List<T>', '<none>', 'a->b', 'YQ==', 'ok?'),
    ],
)
def test_a_key_needs_no_quotes(key):
    watch = HTTP('http://h', fields=[f'{key}.{key}'])
    assert pick({key: {key: 1, 'other': 2}}, watch.fields) == {key: {key: 1}}


@pytest.mark.parametrize(
    ('field', 'key'),
    [
        ('"app.db"', 'app.db'),
        ('"cn=config"', 'cn=config'),
        ('"[]"', '[]'),
        ('""', ''),
        (r'"a\"\\\u00e9"', 'a"\\é'),
    ],
)
def test_any_key_may_be_quoted(field, key):
    document = {'status': [{key: [2, 1], 'other': 0}]}
    watch = HTTP('http://h', fields=[f'status[].{field}[]'])
    assert pick(document, watch.fields) == {'status': [{key: [1, 2]}]}


@pytest.mark.parametrize(
    ('document', 'field', 'data'),
    [
        ({'s': {'app.db': 1}}, 's.app.db', {'s': {'app.db': 1}}),
        ({'a.b.c': {'d': 1, 'e': 2}}, 'a.b.c.d', {'a.b.c': {'d': 1}}),
        ({'app': 0, 'app.db': 1}, 'app.db', {'app.db': 1}),
        ({'app': {'db': 0}, 'app.db': 1}, 'app.db', {'app': {'db': 0}}),
        ({'app': {'db': 0}, 'app.db': 1}, '"app.db"', {'app.db': 1}),
        ({'app.db': 1}, '"app".db', {'app': None}),
        ({'app': {}}, 'app.db', {'app': {'db': None}}),
    ],
)
def test_an_unquoted_key_with_dots_is_found_unless_the_nested_one_exists(document, field, data):
    assert pick(document, [field]) == data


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
