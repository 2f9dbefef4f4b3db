import contextlib
import pathlib
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kicker import (
    HTTP,
    TCP,
    Command,
    Custom,
    Disk,
    File,
    K8sd,
    K8sdFeatures,
    K8sdProxy,
    KubeApi,
    KubeNode,
    KubeNodes,
    KubePods,
    Service,
    Snap,
)
from kicker._kinds import KINDS
from kicker._watchfile.document import WatchTextError
from kicker._watchfile.parser import parse_watches

TEXT = """\
on: {service: postgresql}
no: {snap: k8s, services: kubelet}
1.10: {file: /é, content: yes}
port: {tcp: 127.0.0.1:5432, threshold: "3"}
api: &api
  HTTP: [http://a/x, http://b/x]
  Period: 2 s
  status: 204
  fields: ['members[].name']
  headers: {X-Version: 1.10}
  username: me
  password: 0123
slow: {<<: *api, period: 1m30s}
accepting: {command: [test, 010, no]}
boot: {k8sd: }
node: {KubeNode: /k, name: w1}
nodes: {kube_nodes: /k, minimum: 2}
pods: {kube-pods: /k, namespaces: [b, a], field-selector: status.phase!=Failed}
features: {k8sd-features: true}
proxy: {k8sd-proxy: /etc/kubernetes/kubelet.conf}
peer: {kube-api: /k, server: "https://h:6443"}
mine: {custom: probes:check, Port: 5432, mode: 0644, timeout: 1, options: {file: [true, null]}}
"""
API = {'status': 204, 'fields': ['members[].name'], 'headers': {'X-Version': '1.10'}}
API |= {'url': ['http://a/x', 'http://b/x'], 'username': 'me', 'password': '0123'}
WATCHES = {
    'on': Service('postgresql.service'),
    'no': Snap('k8s', services=['kubelet']),
    '1.10': File('/é', content=True),
    'port': TCP('127.0.0.1:5432', threshold=3),
    'api': HTTP(**API, period=2),
    'slow': HTTP(**API, period=90),
    'accepting': Command(['test', '010', 'no']),
    'boot': K8sd(),
    'node': KubeNode('/k', name='w1'),
    'nodes': KubeNodes('/k', minimum=2),
    'pods': KubePods('/k', namespaces=['a', 'b'], field_selector='status.phase!=Failed'),
    'features': K8sdFeatures(),
    'proxy': K8sdProxy('/etc/kubernetes/kubelet.conf'),
    'peer': KubeApi('/k', server='https://h:6443'),
    'mine': Custom('probes:check', Port=5432, mode='0644', timeout=1, file=[True, None]),
}


@pytest.mark.parametrize(
    'text',
    [
        TEXT,
        '\ufeff' + TEXT,
        TEXT.replace('\n', ' \t\r\n').encode('utf-8-sig'),
        TEXT.replace('\n', '\r\n').encode('utf-16'),
        TEXT.replace('\n', '\r'),
    ],
    ids=['plain', 'bom', 'windows', 'utf-16', 'cr'],
)
def test_every_kind_however_the_file_was_saved(text):
    assert parse_watches(text) == WATCHES


@pytest.mark.parametrize('text', ['', '# none\n', '---\n', '{}'])
def test_no_watches(text):
    assert parse_watches(text) == {}


@pytest.mark.parametrize(
    ('text', 'message'),
    [
        ('b: {servce: x}', "unknown key 'servce': did you mean service?"),
        ('b: {file: /x, perod: 2}', 'did you mean period?'),
        ('b: {file: /x, interval: 2}', 'did you mean period?'),
        ('b: {file: /x, zzz: 2}', 'file takes content, glob, jitter, period'),
        ('b: {snap: k8s, service: x}', 'two kinds, snap and service: did you mean services?'),
        ('b: {period: 2}', 'b has no kind: add one of address, certificate, command'),
        ('b: {address: eth0, interface: eth1}', 'address and interface both say what to watch'),
        ('b: nginx', 'b needs a kind'),
        ('a: {file: /y}', "duplicate name 'a', first on line 1"),
        ('b: {file: /x, File: /y}', "duplicate key 'file'"),
        ('\tb: {file: /x}', 'there is a tab: use spaces'),
        ('b:\xa0{file: /x}', 'no-break space'),
        ('b: {file: \u201c/x\u201d}', 'curly quotes'),
        ('b: {file: "/x}\nc: {file: /y}', 'a quote is never closed'),
        ('b: {file: /x\nc: {file: /y}', 'cannot find the end of a bracket'),
        ('b: {command: [a, :]}', 'cannot find the end of a bracket'),
        (',b: {file: /x}', 'this is not YAML'),
        ('b: {http: http://h, fields: [a[].b]}', 'put quotes round'),
        ('b: {http:http://me:hush@h}', 'write "http: ...", with a colon and then a space'),
        ('b: {http: "http://me:hush@h:x"}', 'b: url needs a host'),
        ('b: {file: /x, period: 2 fortnights}', 'write it like 2s'),
        ('b: {file: /x, period: 0}', 'b: period must be between'),
        ('b: {file: /x, period: }', 'b: period has no value'),
        ('b: {file: /x, content: maybe}', 'true or false'),
        ('x-env: &e {SERVICE: api, FILE: /x}', 'x-env has both an anchor and the kind service'),
        ('x-data: &d {disk: /srv}', 'for a watch, take x- off its name; for an anchor, nest it'),
        ('x-paths: {certificate: &c /a.pem}', 'both an anchor and the kind certificate'),
        ('b: {command: pg_isready -q}', 'make it a list'),
        ('b: &b {custom: a:b, x: *b}', 'contains itself'),
        ('b c: {file: /x}', 'cannot name a watch'),
        ('--- {b: {file: /x}}', 'a second document'),
        ('```', 'Markdown fence'),
        ('b: {<<: [{file: /x}, 2]}', '<< takes mappings'),
        ('b: {<<: 2}', '<< takes mappings'),
        ('b: {file: /x, wake-on: a, wake_on: b}', "duplicate key 'wake_on'"),
        ('b: {file: /x, wake-on: [a b]}', 'b: wake-on takes units and absolute paths'),
        ('b: {http: http://h, username: me, password: a,hush}', 'a value that holds a comma'),
        ('b: {command: [a], env: {A: a,hush,hush}}', 'duplicate key, first on line 2'),
        ('b: {file: /x, zzz: }', "unknown key 'zzz'"),
        ('b: \x07', 'control character'),
        ('b: {file: /\udce9}', 'save the file as UTF-8'),
    ],
)
def test_a_mistake_gets_its_line_and_its_cure(text, message):
    with pytest.raises(WatchTextError, match=re.escape(message)) as caught:
        parse_watches(f'a: {{file: /x}}\n{text}\n'.encode(errors='surrogateescape'))
    assert str(caught.value).startswith('cannot read watches: line 2: ')
    assert 'hush' not in str(caught.value)


@pytest.mark.parametrize('line', ['period\xa0: 2s', 'period:\xa02s', '\xa0period: 2s'])
@pytest.mark.parametrize('layout', ['a:\n  {}\n  file: /x', 'a:\n  {}'])
def test_a_no_break_space_is_named_wherever_yaml_trips_on_it(line, layout):
    with pytest.raises(WatchTextError, match='line 2: there is a no-break space'):
        parse_watches(layout.format(line))


def test_a_bad_option_is_blamed_on_its_own_line():
    with pytest.raises(WatchTextError, match='line 4: a: threshold must be at least 1'):
        parse_watches('a:\n  file: /x\n  period: 2\n  threshold: 0\n')


@settings(max_examples=100, deadline=None, derandomize=True, database=None)
@given(
    st.sampled_from(TEXT.splitlines()),
    st.integers(0, 60),
    st.integers(0, 9),
    st.text('[]{}:,&*!"\\\t\n -1a<'),
)
def test_no_slip_of_the_hand_gives_another_exception(line, at, cut, typed):
    with contextlib.suppress(WatchTextError):
        assert isinstance(parse_watches(line[:at] + typed + line[at + cut :]), dict)


def test_the_reference_shows_every_kind():
    page = (pathlib.Path(__file__).parents[3] / 'docs/reference/watch-files.md').read_text()
    watches = parse_watches(re.search(r'## Every kind\s+```yaml\n(.*?)```', page, re.DOTALL)[1])
    assert {watch._kind for watch in watches.values()} == set(KINDS)


def test_aliases_may_not_expand_without_limit():
    text = f'a: {{command: [&s {"x" * 115_000}{", *s" * 28_000}]}}'
    assert len(text) // 1000 == 227
    with pytest.raises(WatchTextError, match='line 1: the text is over 8 MiB with its aliases'):
        parse_watches(text)


def test_aliases_of_aliases_count_in_full():
    levels = ''.join(f', l{n + 1}: &l{n + 1} [*l{n}, *l{n}]' for n in range(30))
    with pytest.raises(WatchTextError, match='with its aliases expanded'):
        parse_watches(f'a: {{custom: "a:b", l0: &l0 []{levels}}}')


def test_every_watch_may_share_one_certificate():
    pem = '-----BEGIN CERTIFICATE-----' + 'x' * 8000
    text = f'w: &w {{http: "https://h", ca: "{pem}"}}\n'
    text += ''.join(f'w{n}: {{<<: *w, period: 2}}\n' for n in range(255))
    assert [watch.ca for watch in parse_watches(text).values()] == [pem] * 256


def test_the_alias_limit_leaves_a_text_without_aliases_alone(monkeypatch):
    monkeypatch.setattr('kicker._watchfile.document._MAX_EXPANDED_BYTES', 10)
    assert parse_watches('a: {file: /x}') == {'a': File('/x')}


def test_own_keys_win_over_merged_ones_and_earlier_mappings_over_later():
    text = """
    x-a: &a {period: 1, timeout: 1}
    x-b: &b {<<: {jitter: 2}, period: 2, timeout: 2, threshold: 2}
    w: {timeout: 3, <<: [*a, *b], file: /x}
    """
    assert parse_watches(text) == {'w': File('/x', period=1, timeout=3, threshold=2, jitter=2)}


@pytest.mark.parametrize('value', ['{period: 2}', '[a, b]', 'text', '', '{Accept: a, accept: b}'])
def test_an_x_key_without_a_kind_is_ignored(value):
    assert parse_watches(f'x-any thing: {value}\nw: {{file: /x}}') == {'w': File('/x')}


@pytest.mark.parametrize('name', ['x-foo', 'checks', 'services', 'summary', 'log-targets'])
@pytest.mark.parametrize(
    ('text', 'watch'),
    [
        ('{File: /x}', File('/x')),
        ('{<<: {file: /x}}', File('/x')),
        ('{k8sd: {}}', K8sd()),
        ('{http: "http://h", headers: {tcp: a}}', HTTP('http://h', headers={'tcp': 'a'})),
        ('{disk: /}', Disk('/')),
    ],
)
def test_any_name_with_a_kind_is_a_watch(name, text, watch):
    assert parse_watches(f'{name}: {text}') == {name: watch}


def test_options_may_have_hyphens():
    text = 'w: {http: "http://h", Wake-On: nginx, follow-redirects: yes}'
    assert parse_watches(text) == {'w': HTTP('http://h', wake_on=['nginx'], follow_redirects=True)}


def test_an_x_watch_may_use_the_anchors_of_others():
    text = 'x-a: {path: &path /x}\nx-b: {file: *path}\nc: &c {file: /y}\nx-d: *c'
    assert parse_watches(text) == {'x-b': File('/x'), 'c': File('/y'), 'x-d': File('/y')}


def test_a_nested_anchor_may_have_keys_named_like_kinds():
    text = 'x-a: {env: &env {SERVICE: api, DISK: /}}\nw: {command: [a], env: *env}'
    assert parse_watches(text) == {'w': Command(['a'], env={'SERVICE': 'api', 'DISK': '/'})}
