import copy
import datetime
import inspect
import json
import pathlib
import pickle
import subprocess
import sys

import pytest

import kicker
from kicker import (
    HTTP,
    TCP,
    Address,
    Certificate,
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
    UnixSocket,
    Workload,
)
from kicker._watches.specs import KINDS, from_spec, kind_class, to_spec

# A spec of each kind. Later versions must still read these.
STORED = [
    (Address('eth0'), {'kind': 'address', 'interface': 'eth0'}),
    (Certificate('/a', days=7.0), {'kind': 'certificate', 'path': '/a', 'days': 7}),
    (Disk('/a', min_free='5G'), {'kind': 'disk', 'path': '/a', 'min_free': '5 GiB'}),
    (UnixSocket('@a'), {'kind': 'unix-socket', 'path': '@a'}),
    (Command(['true', '']), {'kind': 'command', 'argv': ['true', '']}),
    (Custom('a:b', x=(1,)), {'kind': 'custom', 'function': 'a:b', 'options': {'x': [1]}}),
    (File(pathlib.Path('/a'), content=True), {'kind': 'file', 'path': '/a', 'content': True}),
    (HTTP('http://h', status=204), {'kind': 'http', 'url': ['http://h'], 'status': [204]}),
    (K8sd(), {'kind': 'k8sd'}),
    (K8sdFeatures(), {'kind': 'k8sd-features'}),
    (K8sdProxy('/kubeconfig'), {'kind': 'k8sd-proxy', 'kubeconfig': '/kubeconfig'}),
    (
        KubeApi('/k', server='https://h'),
        {'kind': 'kube-api', 'kubeconfig': '/k', 'server': 'https://h'},
    ),
    (KubeNode('/k', name='n'), {'kind': 'kube-node', 'kubeconfig': '/k', 'name': 'n'}),
    (KubeNodes('/k', minimum=0), {'kind': 'kube-nodes', 'kubeconfig': '/k', 'minimum': 0}),
    (KubePods('/k'), {'kind': 'kube-pods', 'kubeconfig': '/k'}),
    (Service('a', jitter=2), {'kind': 'service', 'unit': 'a.service', 'jitter': 2}),
    (Snap('k8s', services=['b', 'a']), {'kind': 'snap', 'name': 'k8s', 'services': ['a', 'b']}),
    (TCP('[::1]:80'), {'kind': 'tcp', 'address': '[::1]:80'}),
    (Workload(ignore=['b@', 'a']), {'kind': 'workload', 'ignore': ['a.service', 'b@*.service']}),
]


@pytest.mark.parametrize(('watch', 'stored'), STORED, ids=[spec['kind'] for _, spec in STORED])
def test_a_watch_is_a_value_that_survives_storage(watch, stored):
    spec = to_spec(watch)
    assert spec == json.loads(json.dumps(spec))
    assert spec == stored
    copies = {from_spec(spec), from_spec(stored), copy.deepcopy(watch)}
    assert copies | {pickle.loads(pickle.dumps(watch))} == {watch}
    assert from_spec(spec | {'threshold': 9}) != watch
    with pytest.raises(AttributeError, match='immutable'):
        watch.period = 1
    with pytest.raises(ValueError, match='novel'):
        from_spec(spec | {'novel': 1})


OPTION_TYPES = {
    'text': {'str', 'str | int', 'str | os.PathLike[str]'},
    'texts': {'Iterable[str]', 'str | Iterable[str]', 'Iterable[str | os.PathLike[str]]'},
    'number': {'int'},
    'numbers': {'int | Iterable[int]'},
    'decimal': {'float'},
    'flag': {'bool'},
    'seconds': {'Seconds'},
    'mapping': {'Mapping[str, str]'},
    'json': {'Mapping[str, object]'},
}


@pytest.mark.parametrize('kind', KINDS)
def test_a_table_of_options_agrees_with_its_constructor(kind):
    cls = kind_class(kind)
    parameters = list(inspect.signature(cls).parameters.values())
    named = [each for each in parameters if each.kind is not each.VAR_KEYWORD]
    assert list(cls._options) == [each.name for each in named]
    assert (cls is Custom) == (named != parameters)
    for each in named:
        assert each.annotation.removesuffix(' | None') in OPTION_TYPES[cls._options[each.name]]
    # The parser finds the options among the keyword defaults.
    assert set(cls.__init__.__kwdefaults__) >= {each.name for each in named[1:]}


@pytest.mark.parametrize('stored', [spec for _, spec in STORED], ids=lambda spec: spec['kind'])
def test_every_kind_takes_the_common_options(stored):
    times = dict.fromkeys(['period', 'timeout', 'jitter', 'stable'], datetime.timedelta(minutes=1))
    watch = from_spec(stored | times | {'wake_on': ['nginx', pathlib.Path('/run/a')]})
    assert [getattr(watch, name) for name in times] == [60] * 4
    assert watch.wake_on == ('/run/a', 'nginx.service')
    assert from_spec(to_spec(watch)) == watch


def test_custom_keeps_the_common_options_from_its_function():
    watch = Custom('a:b', stable=10, wake_on=['a'], port=1)
    assert (watch.stable, watch.wake_on, watch.options) == (10, ('a.service',), {'port': 1})
    assert repr(watch) == "Custom('a:b', stable=10.0, wake_on=('a.service',), port='***')"


def test_a_stored_argument_of_a_custom_function_may_be_named_like_an_option():
    arguments = {'stable': 'hush', 'wake_on': 1}
    watch = from_spec({'kind': 'custom', 'function': 'a:b', 'options': arguments, 'stable': 10})
    assert (watch.stable, watch.wake_on, watch.options) == (10, (), arguments)
    assert from_spec(to_spec(watch)) == watch
    assert 'hush' not in repr(watch)


def test_a_new_option_or_a_new_default_leaves_a_spec_as_it_was():
    class LaterFile(File):
        def __init__(self, path, *, novel=False, period=99.0, **others):
            self.novel = novel
            super().__init__(path, period=period, **others)

        @classmethod
        def _defaults(cls):
            return File._defaults() | cls.__init__.__kwdefaults__

    assert to_spec(LaterFile('/a', timeout=1)) == to_spec(File('/a', timeout=1, period=30))
    assert to_spec(LaterFile('/a', novel=True)) == {'kind': 'file', 'path': '/a', 'novel': True}


def test_every_kind_has_a_stored_example():
    assert {spec['kind'] for _, spec in STORED} == set(KINDS)


@pytest.mark.parametrize(
    'spec', [[], {}, {'kind': 'x'}, {'kind': []}, {'kind': 'file', 'path': 1}]
)
def test_an_unknown_spec_is_refused(spec):
    with pytest.raises(ValueError, match='cannot read a watch'):
        from_spec(spec)


@pytest.mark.parametrize(
    ('define', 'error', 'message'),
    [
        (lambda: File('a'), ValueError, 'absolute path'),
        (lambda: File('/a\0'), ValueError, 'NUL'),
        (lambda: File('/a', period='2s'), TypeError, 'period must be a number of seconds'),
        (lambda: File('/a', period=0), ValueError, 'period must be between'),
        (lambda: File('/a', timeout=float('nan')), ValueError, 'timeout must be between'),
        (lambda: File('/a', threshold=True), TypeError, 'threshold must be a whole number'),
        (lambda: Service('a b'), ValueError, 'not the name of a systemd unit'),
        (lambda: Service('getty@'), ValueError, 'template'),
        (lambda: Service('ceph-*'), ValueError, 'wildcards may stand only after an @'),
        (lambda: File('/a', stable=-1), ValueError, 'stable must be between'),
        (lambda: File('/a', wake_on='nginx'), TypeError, 'wake_on must be a list'),
        (lambda: File('/a', wake_on=['run/a.pid']), ValueError, 'units and absolute paths'),
        (lambda: File('/a', wake_on=['a'] * 33), ValueError, 'may hold 32 names'),
        (lambda: Custom('a:b', stable='1'), TypeError, 'stable must be a number'),
        (lambda: Command(['a'], env={'A': 1}), TypeError, 'A in env must be a string'),
        (lambda: Command(['a'], env={'A=b': ''}), ValueError, 'give the value apart'),
        (lambda: Command(['a'], cwd='srv'), ValueError, 'cwd must be an absolute path'),
        (lambda: Snap('a', services=['b'], ignore=['c']), ValueError, 'no use beside services'),
        (lambda: Snap('../k8s'), ValueError, 'not the name of a snap'),
        (lambda: Snap('k8s', services='etcd'), TypeError, 'list of strings'),
        (lambda: Snap('k8s', services=['k8s.etcd']), ValueError, 'short name'),
        (lambda: KubeNode('/k', name='a,b'), ValueError, 'not the name of a Node'),
        (lambda: KubeApi('/k', server='h:6443'), ValueError, 'must start with http'),
        (lambda: Workload(ignore='nginx'), TypeError, 'ignore must be a list'),
        (lambda: Workload(ignore=['a, b']), ValueError, "'a, b' is not a name"),
        (lambda: Workload(include=['apt.timer']), ValueError, "'apt.timer' is a timer"),
        (lambda: Workload(ignore=['a'] * 257), ValueError, 'may hold 256 patterns'),
        (lambda: TCP('h'), ValueError, 'a host and a port'),
        (lambda: TCP('h:70000'), ValueError, 'a host and a port'),
        (lambda: HTTP([]), ValueError, 'from 1 to 16 URLs'),
        (lambda: HTTP('http://h:port'), ValueError, 'any port'),
        (lambda: HTTP('http://h', headers={'A': 'b\r\nC: d'}), ValueError, 'one line'),
        (lambda: HTTP('http://h', fields=['a[0]']), ValueError, 'not a field'),
        (lambda: HTTP('http://h', password='p'), ValueError, 'needs a username'),
        (lambda: HTTP('http://h', ca='/ca', verify=False), ValueError, 'ignored'),
        (lambda: Command('ls -l'), TypeError, 'no shell'),
        (lambda: Command(['./check']), ValueError, 'absolute path'),
        (lambda: Custom('charm:check'), ValueError, "move it to src/probes.py and say 'probes:"),
        (lambda: Custom('src/probes.py:check'), ValueError, 'not module:function'),
        (lambda: Custom('a:b', when=object()), TypeError, 'must be JSON'),
        (lambda: kicker.Watch(period=1, timeout=1, threshold=1, jitter=0), TypeError, 'Custom'),
    ],
)
def test_a_bad_definition_names_its_fault(define, error, message):
    with pytest.raises(error, match=f'^cannot define .*{message}'):
        define()


def test_a_user_may_be_a_number():
    assert Command(['id'], user=1000) == Command(['id'], user='1000')


def test_repr_shows_what_differs_from_the_defaults():
    assert repr(Snap('k8s', period=2)) == "Snap('k8s', period=2.0)"
    assert repr(K8sd()) == 'K8sd()'


def test_repr_hides_credentials():
    pem = '-----BEGIN PRIVATE KEY-----\nhush'
    url = 'https://me:hush@h/a?token=hush'
    http = HTTP(url, username='me', password='hush', headers={'X': 'hush'}, cert=pem, key=pem)
    assert 'hush' not in repr(http) + repr(Custom('a:b', dsn='hush'))
    assert repr(Command(['a'], env={'A': 'hush'})) == "Command(('a',), env={'A': '***'})"
    assert 'https://h/a' in repr(http)


def test_defining_watches_loads_nothing_that_probes():
    specs = [spec for _, spec in STORED]
    script = f"""
import sys
from kicker._watches.specs import from_spec, to_spec
[to_spec(from_spec(spec)) for spec in {specs}]
print(*sys.modules)
"""
    modules = subprocess.check_output([sys.executable, '-c', script], text=True).split()
    heavy = {'jeepney', 'watchdog', 'lightkube', 'ssl', 'yaml', 'ops', 'kicker._probes'}
    heavy |= {'asyncio', 'h11', 'inotify_simple', 'asn1crypto'}
    assert not heavy.intersection(modules)
