import time

import pytest

from kicker import KubePods
from kicker._probes.kubernetes import pod_status, pods
from tests.unit.probes import servers
from tests.unit.probes.feed import NEVER, eventually
from tests.unit.probes.kubernetes.fake_kubernetes import write_kubeconfig
from tests.unit.probes.kubernetes.fake_pods import (
    READY,
    RUNNING,
    UNREADY,
    FakePods,
    ended,
    status,
    waiting,
)

DONE, PULL = ended('Completed', 0), waiting('ErrImagePull', 'dial tcp: i/o timeout')
HELD = waiting('PodInitializing')


@pytest.fixture
def watch(start, serve, tmp_path):
    def watch(api, **options):
        config = write_kubeconfig(tmp_path / 'conf', serve(api).url)
        return start(KubePods(config, period=NEVER, **options))

    return watch


@pytest.fixture
def undelayed(monkeypatch):
    """Report every change, so that none is hidden by being merged with the next."""
    monkeypatch.setattr(pods.PodsProbe, 'debounce', 0.0)
    monkeypatch.setattr(pods.PodsProbe, 'judge_gap', 0.0)


@pytest.mark.parametrize(
    ('given', 'phrase'),
    [
        (READY, pod_status.PASSES),
        (status('Succeeded', DONE, Ready=False), pod_status.PASSES),
        ({}, 'is starting'),
        (status('Pending', waiting('ContainerCreating'), Initialized=True), 'is starting'),
        (status('Pending', PodScheduled=False), 'cannot be scheduled'),
        (status('Pending', HELD, init=[DONE, RUNNING], Initialized=False), 'is initialising'),
        (status('Pending', HELD, init=[DONE, PULL], Initialized=False), 'cannot pull its image'),
        (status('Pending', HELD, init=[ended('Error', 1)], Initialized=False), 'has crashed'),
        (status('Running', waiting('CrashLoopBackOff'), PULL), 'cannot pull its image'),
        (status('Pending', waiting('CreateContainerConfigError')), 'cannot create its container'),
        (status('Running', ended('OOMKilled', 137)), 'has crashed'),
        (status('Running', ended('Unknown', 255)), 'is not Ready'),
        (UNREADY, 'is not Ready'),
        (status('Failed', ended('Error', 1)), 'has failed'),
        ({**status('Failed', Ready=True), 'reason': 'Evicted'}, 'was evicted'),
    ],
)
def test_why_a_pod_is_not_ready(given, phrase):
    assert pod_status.phrase({'metadata': {}, 'status': given}) == phrase


def containers(pod, *ready, init=()):
    """Return the pod's status, with running containers that are ready or not."""
    groups = {'containerStatuses': ready, 'initContainerStatuses': init}
    return pod | {k: [{'state': RUNNING, 'ready': r} for r in v] for k, v in groups.items()}


@pytest.mark.parametrize(
    ('given', 'phrase'),
    [
        (containers(UNREADY, True), pod_status.PASSES),  # Its Node is lost.
        (containers(READY, True, False), 'is not Ready'),
        (containers(READY, True, init=[False]), 'is not Ready'),
        (containers(status('Unknown', Ready=True), True), 'is not Ready'),
        (status('Pending'), 'is starting'),
        (status('Succeeded', DONE), pod_status.PASSES),
        (status('Running', waiting('CrashLoopBackOff')), 'has crashed'),
        (containers(status('Failed'), True), 'has failed'),
    ],
)
def test_why_a_pod_is_not_ready_by_its_containers(given, phrase):
    assert pod_status.phrase_by_containers({'metadata': {}, 'status': given}) == phrase


def test_by_containers_a_crash_ends_at_once_and_a_terminating_pod_counts(
    watch, undelayed, monkeypatch
):
    monkeypatch.setattr(pods, '_RECOVERY', NEVER)
    api = FakePods({'a/x': status('Running', waiting('CrashLoopBackOff'))})
    feed, stream = watch(api, by_containers=True, minimum=0), api.next_stream()
    feed.until('not-ready', 'a/x has crashed')
    stream.send('MODIFIED', api.change('a/x', containers(READY, True)))
    feed.until('ready')
    stopping = api.change('a/x', containers(UNREADY, False), deletionTimestamp='now')
    stream.send('MODIFIED', stopping)
    feed.until('not-ready', 'a/x is not Ready')
    stream.send('DELETED', stopping)
    feed.until('ready', 'there is no pod')


def test_the_reason_names_the_first_few_in_order(watch):
    api = FakePods({f'a/{name}': UNREADY for name in 'edcb'} | {'a/a': READY})
    api.pods['a/c'] = status('Pending', PULL)
    reading = watch(api).until('not-ready', any_ready=True, more=0)
    assert reading.reason == (
        'a/b is not Ready, a/c cannot pull its image, a/d is not Ready (and 1 more)'
    )
    assert list(reading.data['not_ready']) == ['a/b', 'a/c', 'a/d', 'a/e']


@pytest.mark.parametrize(
    ('count', 'options', 'state', 'reason'),
    [
        (0, {}, 'not-ready', 'there is no pod'),
        (0, {'namespaces': ['b', 'a']}, 'not-ready', 'there is no pod in a, b'),
        (0, {'selector': 'app=x'}, 'not-ready', 'no pod matches'),
        (0, {'minimum': 0}, 'ready', 'there is no pod'),
        (2, {'minimum': 3}, 'not-ready', 'only 2 of 3 pods exist'),
        (3, {'minimum': 3}, 'ready', 'every pod is Ready or has succeeded'),
    ],
)
def test_there_must_be_enough_pods(watch, count, options, state, reason):
    reading = watch(FakePods({f'a/{n}': READY for n in range(count)}), **options).until()
    assert (reading.state, reading.reason) == (state, reason)


def test_a_terminating_pod_neither_holds_the_watch_back_nor_keeps_it_ready(watch, undelayed):
    api = FakePods({'a/old': READY, 'a/new': READY})
    feed, stream = watch(api), api.next_stream()
    stream.send('MODIFIED', api.change('a/old', UNREADY, deletionTimestamp='now'))
    stream.send('MODIFIED', api.change('a/new', READY, deletionTimestamp='now'))
    feed.until('not-ready')
    assert [r.reason for r in feed.changes][1:] == ['there is no pod']


@pytest.mark.parametrize(
    'cycle',
    [
        [status('Pending', PULL), status('Pending', waiting('ImagePullBackOff', 'Back-off'))],
        [
            status('Running', ended('Error', 1), Ready=False),
            status('Running', waiting('CrashLoopBackOff', 'back-off 10s'), Ready=False),
            UNREADY,
            READY,
        ],
        [
            status('Pending', HELD, init=[ended('Error', 1)], Initialized=False),
            status('Pending', HELD, init=[waiting('CrashLoopBackOff')], Initialized=False),
            status('Pending', HELD, init=[RUNNING], Initialized=False),
        ],
    ],
    ids=['pull', 'crash', 'init crash'],
)
def test_the_retries_of_a_kubelet_are_no_change(watch, undelayed, cycle):
    api = FakePods({'a/p': cycle[0]})
    feed, stream = watch(api), api.next_stream()
    for step in cycle * 3:
        stream.send('MODIFIED', api.change('a/p', step))
    stream.send('DELETED', api.change('a/p', cycle[0]))
    feed.until('not-ready', 'there is no pod')
    assert len(feed.changes) == 2


def test_a_crashed_pod_is_ready_once_it_has_stayed_ready(watch, undelayed, monkeypatch):
    monkeypatch.setattr(pods, '_RECOVERY', 0.2)
    api = FakePods({'a/p': status('Running', waiting('CrashLoopBackOff'))})
    feed, stream = watch(api), api.next_stream()
    began = time.monotonic()
    stream.send('MODIFIED', api.change('a/p', READY))
    feed.until('ready')
    assert time.monotonic() - began >= 0.2


def restarted(ago, *, ready, changed_ago, reason='Error'):
    def stamp(ago):
        return time.strftime('%Y-%m-%dT%H:%M:%SZ', time.gmtime(time.time() - ago))

    pod = status('Running', {'running': {'startedAt': stamp(ago)}}, Ready=ready)
    pod['containerStatuses'][0]['lastState'] = ended(reason, 1)
    pod['conditions'][0]['lastTransitionTime'] = stamp(changed_ago)
    return pod


@pytest.mark.parametrize(
    ('ago', 'options', 'not_ready'),
    [
        (0, {'ready': True, 'changed_ago': 0}, {'a/p': 'has crashed'}),
        (5000, {'ready': True, 'changed_ago': 5000}, {}),
        (5000, {'ready': False, 'changed_ago': 5010}, {'a/p': 'has crashed'}),
        (5000, {'ready': False, 'changed_ago': 60}, {'a/p': 'is not Ready'}),
        (0, {'ready': True, 'changed_ago': 0, 'reason': 'Unknown'}, {}),
    ],
    ids=['between crashes', 'recovered', 'never recovered', 'unready later', 'node rebooted'],
)
def test_a_new_watch_knows_of_a_crash_from_before_it(watch, monkeypatch, ago, options, not_ready):
    monkeypatch.setattr(pods, '_RECOVERY', 1000)
    reading = watch(FakePods({'a/p': restarted(ago, **options)})).until()
    assert (reading.ready, reading.data['not_ready']) == (not not_ready, not_ready)


def test_each_namespace_has_its_own_stream_and_only_an_expired_one_is_listed_again(watch):
    api = FakePods({f'{space}/{n}': READY for space in 'abc' for n in range(2)})
    api.pods['c/0'] = UNREADY
    feed = watch(api, namespaces=['a', 'b'], selector='x=y', field_selector='spec.nodeName=n')
    feed.until('ready')
    a, b = api.next_stream('a'), api.next_stream('b')
    for query in (a.query, api.lists[0][1]):
        assert (query['labelSelector'], query['fieldSelector']) == ('x=y', 'spec.nodeName=n')
    b.send('BOOKMARK', {'metadata': {'resourceVersion': '7'}})
    b.send('MODIFIED', api.change('b/0', UNREADY))
    feed.until('not-ready', 'b/0')
    api.change('a/1', UNREADY)
    a.send('ERROR', {'code': 410, 'reason': 'Expired'})
    assert list(feed.until('not-ready', 'a/1').data['not_ready']) == ['a/1', 'b/0']
    assert [(space, query['limit']) for space, query in api.lists[2:]] == [('a', '50'), ('b', '1')]


def test_a_stream_is_continued_from_its_bookmark(watch, monitor):
    api = FakePods({'a/0': READY, 'a/1': READY})
    feed, stream = watch(api), api.next_stream()
    stream.send('BOOKMARK', {'metadata': {'resourceVersion': '7'}})

    def continued_from():
        return monitor.call(lambda: feed.runner._probe._views[0].version)

    eventually(lambda: continued_from() == '7')
    monitor.call(feed.runner.hint)
    assert api.next_stream().query['resourceVersion'] == '7'


def test_a_list_that_expires_between_pages_starts_again(watch):
    api = FakePods({f'a/{n}': READY for n in range(60)})
    api.refusals = [None, 410]
    assert watch(api, minimum=60).until().ready
    assert ['continue' in query for _, query in api.lists] == [False, True, False, True]


def test_a_refusal_names_the_namespace(watch):
    api = FakePods({'a/p': READY})
    api.refusals = [None, 403]
    reading = watch(api, namespaces=['a', 'b']).until()
    assert (reading.state, reading.reason.endswith('to list pods in b')) == ('unknown', True)


def test_without_the_right_to_watch_it_polls(watch):
    api = FakePods({'a/p': READY})
    api.may_watch = False
    feed = watch(api)
    feed.until('ready')
    api.change('a/p', UNREADY)
    feed.until('not-ready', 'a/p is not Ready')


def test_5000_pods_with_the_longest_names_fit_and_a_burst_is_not_judged_pod_by_pod(watch):
    names = [f'{"n" * 63}/{n:0253}' for n in range(5000)]
    api = FakePods(dict.fromkeys(names, status('Pending', waiting('CreateContainerError'))))
    feed = watch(api)
    reading = feed.until('not-ready', more=4900, any_ready=False)
    assert list(reading.data['not_ready']) == names[:100]
    assert reading.reason.endswith('0 cannot create its container (and 4999 more)')
    stream = api.next_stream()
    began, before = time.monotonic(), len(feed.readings)
    for name in names:
        stream.send('MODIFIED', api.change(name, READY))
    feed.until('ready')
    assert len(feed.readings) - before <= 2 + 10 * (time.monotonic() - began)  # Ten a second.


def test_too_many_pods_or_too_slow_a_list_is_not_tried_again_before_the_period(
    watch, monitor, monkeypatch
):
    monkeypatch.setattr(pods, '_MAX_PODS', 100)
    api = FakePods({f'{space}/{n}': READY for space in 'ab' for n in range(60)})
    many = watch(api, namespaces=['a', 'b'])
    many.until('unknown', 'listed more than 100 pods')
    many.check()
    assert monitor.call(many.runner._due) - time.monotonic() > NEVER / 2
    many.stop()

    slow = watch(lambda r: servers.hang(r) if 'continue' in r.target else api(r), timeout=0.5)
    slow.until('unknown', 'did not list the pods within 0.5 s')
    assert monitor.call(slow.runner._due) - time.monotonic() > NEVER / 2


@pytest.mark.parametrize('pod', [{'a/p': []}, {'a/p': {'conditions': [1]}}, {'a/\x1b': READY}])
def test_a_pod_of_the_wrong_shape_is_unknown(watch, pod):
    watch(FakePods(pod)).until('unknown', 'unexpected shape')


@pytest.mark.parametrize(
    ('options', 'problem'),
    [
        ({'namespaces': 'kube-system'}, 'must be a list'),
        ({'namespaces': []}, 'leave it out to watch every namespace'),
        ({'namespaces': ['a,b']}, "'a,b', which is not a namespace"),
        ({'namespaces': ['../nodes']}, 'not a namespace'),
        ({'namespaces': [f'n{n}' for n in range(33)]}, 'may hold 32 names'),
        ({'field_selector': ''}, 'is empty'),
        ({'minimum': -1}, 'at least 0'),
    ],
)
def test_bad_options_are_named(options, problem):
    with pytest.raises((TypeError, ValueError), match=problem):
        KubePods('/k', **options)


@pytest.mark.parametrize(
    ('owner', 'phase', 'phrase'),
    [
        ('ReplicaSet', 'Failed', pod_status.TERMINATING),
        ('ReplicaSet', 'Pending', pod_status.STARTING),
        ('Job', 'Failed', 'was evicted'),
    ],
)
def test_an_evicted_pod_counts_as_gone_if_its_controller_replaces_it(owner, phase, phrase):
    metadata = {'ownerReferences': [{'kind': owner, 'controller': True}]}
    pod = {'metadata': metadata, 'status': {'phase': phase, 'reason': 'Evicted'}}
    assert pod_status.phrase(pod) == phrase
    assert pod_status.phrase_by_containers(pod) != pod_status.TERMINATING
