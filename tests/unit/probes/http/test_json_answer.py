import pytest

from kicker import HTTP
from kicker._probes.http.json_answer import pick, quoting_advice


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
    ('document', 'fields', 'data'),
    [
        ({'a': {'b': 1, 'c': 2}}, ['a.b', 'z.y'], {'a': {'b': 1}, 'z': None}),
        ({'a': [2, 1], 'b': [2, 1]}, ['a', 'b[]'], {'a': [2, 1], 'b': [1, 2]}),
        ([{'n': 2, 'x': 0}, 5], ['[].n'], {'items': [None, {'n': 2}]}),
        ('text', ['a'], {'a': None}),
    ],
)
def test_fields_keep_their_structure(document, fields, data):
    assert pick(document, fields) == data


def test_picking_stops_once_the_fields_cannot_fit():
    assert len(pick([0] * 30_000, ['[]'])['items']) == 30_000
    with pytest.raises(ValueError, match='too many'):
        pick([[0] * 1000] * 500, ['[][]'])


@pytest.mark.parametrize(
    ('document', 'field', 'quoted'),
    [
        ({'a.b.c': {'d': 1}}, 'a.b.c.d', '"a.b.c".d'),
        ({'app': {}, 'app.db': None}, 'app.db', '"app.db"'),
        ({'m': [{}, {'a.b': []}]}, 'm[].a.b[]', 'm[]."a.b"[]'),
    ],
)
def test_a_key_with_a_dot_needs_quotes(document, field, quoted):
    assert quoting_advice(document, [field]) == f'write {field} as {quoted}'
    assert quoting_advice(document, [quoted]) is None


@pytest.mark.parametrize(
    ('document', 'field', 'data'),
    [
        ({'app': {'db': 0}, 'app.db': 1}, 'app.db', {'app': {'db': 0}}),
        ({'app.db': 1}, '"app".db', {'app': None}),
        ({'app': {}}, 'app.db', {'app': {'db': None}}),
        ({'m': []}, 'm[].a.b', {'m': []}),
    ],
)
def test_a_dot_outside_quotes_enters_an_object(document, field, data):
    assert pick(document, [field]) == data
    assert quoting_advice(document, [field]) is None
