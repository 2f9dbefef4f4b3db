"""K8sdFeatures, against answers shaped like those of the real k8sd."""

import threading

import pytest

from kicker import K8sd, K8sdFeatures
from kicker._probes.http.client import Client
from kicker._probes.kubernetes import k8sd_features
from tests.unit.probes import servers
from tests.unit.probes.feed import NEVER, eventually
from tests.unit.probes.servers import reply

NEVER_TRIED = {'enabled': False, 'message': '', 'updated-at': '0001-01-01T00:00:00Z'}
DEPLOYED = {'enabled': True, 'message': 'enabled', 'updated-at': '2026-01-05T10:00:12Z'}


def undeployed(message):
    return {**DEPLOYED, 'enabled': False, 'message': message}


def cluster(**features):
    """Those features are enabled, and ingress is not."""
    config = {name: {'enabled': True} for name in features}
    config |= {'ingress': {'enabled': False}, 'cloud-provider': 'external'}
    config['annotations'] = {'enabled': 'true'}
    status = {'config': config, 'ingress': undeployed('Failed to delete it'), **features}
    return lambda request: reply({'metadata': {'status': status}})


def error(code, text):
    return lambda request: reply({'error': text, 'error_code': code, 'metadata': None}, code)


NO_MEMBERS = error(500, 'failed to get cluster members: context deadline exceeded')


class FakeK8sd:
    def __init__(self, answer):
        self.answer = answer
        self.core = {'name': 'n', 'address': 'h:6400', 'ready': True}

    def __call__(self, request):
        if request.target == '/1.0/k8sd/cluster':
            return self.answer(request)
        return reply({'metadata': self.core})


@pytest.fixture
def watch(start, serve, sockets):
    def watch(k8sd, **options):
        serve(k8sd, path=sockets / 'control')
        return start(K8sdFeatures(socket=sockets / 'control', period=NEVER, **options))

    return watch


@pytest.fixture
def probe(monitor):
    def probe(feed):
        """Return the reading of one more probe that is not a check."""
        count = len(feed.readings)
        monitor.call(feed.runner.hint)
        eventually(lambda: len(feed.readings) > count)
        return feed.readings[count]

    return probe


@pytest.mark.parametrize(
    ('status', 'group'),
    [
        ({**DEPLOYED, 'message': 'enabled at 10.152.183.53'}, 'deployed'),
        (NEVER_TRIED, 'pending'),
        (undeployed('disabled'), 'pending'),
        (undeployed('Failed to delete DNS, the error was: x'), 'pending'),
        (undeployed('Failed to deploy DNS, the error was: x'), 'failed'),
        ({**DEPLOYED, 'message': 'enabled at ::1: failed to update DNS IP address to'}, 'failed'),
    ],
)
def test_a_feature_is_deployed_pending_or_failed(watch, status, group):
    reading = watch(FakeK8sd(cluster(dns=status))).until()
    assert reading.data == {'deployed': [], 'pending': [], 'failed': [], group: ['dns']}
    assert reading.state == ('ready' if group == 'deployed' else 'not-ready')


def test_a_failed_feature_that_gets_as_far_as_being_applied_is_a_change(watch):
    k8sd = FakeK8sd(cluster(dns=undeployed('Failed to deploy DNS, the error was: x')))
    feed = watch(k8sd)
    feed.until('not-ready', 'k8sd failed to deploy dns')
    k8sd.answer = cluster(dns={**DEPLOYED, 'message': 'enabled at ::1: failed to update DNS IP'})
    feed.until('not-ready', 'k8sd failed to configure dns', failed=['dns'])


def test_with_no_feature_enabled_it_is_ready(watch):
    watch(FakeK8sd(cluster())).until('ready', 'no feature is enabled')


def test_an_error_that_differs_at_each_try_is_only_a_detail(watch):
    def failing(port):
        failure = undeployed(f'Failed to deploy Cilium Network, the error was: read tcp :{port}')
        return cluster(network=failure, gateway=NEVER_TRIED, dns=NEVER_TRIED)

    k8sd = FakeK8sd(failing(40001))
    feed = watch(k8sd)
    first = feed.until()
    assert first.reason == 'k8sd failed to deploy network; k8sd has yet to deploy dns, gateway'
    k8sd.answer = failing(40002)
    assert feed.check() == first
    assert feed.runner.details.endswith('read tcp :40002')


def test_a_pending_feature_is_asked_about_before_the_period(watch, monkeypatch):
    monkeypatch.setattr(k8sd_features, 'NOT_READY_INTERVAL', 0.05)
    k8sd = FakeK8sd(cluster(dns=NEVER_TRIED))
    feed = watch(k8sd)
    feed.until('not-ready')
    k8sd.answer = cluster(dns=DEPLOYED)
    feed.until('ready')


@pytest.mark.parametrize('stall', [servers.hang, NO_MEMBERS], ids=['timeout', 'error'])
def test_one_probe_shows_that_the_calls_fail(watch, probe, stall):
    k8sd = FakeK8sd(cluster(dns=DEPLOYED))
    feed = watch(k8sd, timeout=2)
    feed.until('ready')
    k8sd.answer = stall
    assert probe(feed).reason == 'k8sd cannot report on its features'
    k8sd.answer = error(500, 'failed to check if cluster has ready nodes')
    probe(feed)
    assert [reading.state for reading in feed.changes] == ['ready', 'unknown']


def test_one_call_that_fails_is_no_change(watch, probe):
    good = cluster(dns=DEPLOYED)
    k8sd = FakeK8sd(good)
    feed = watch(k8sd)
    feed.until('ready')
    answers = [NO_MEMBERS, good]
    k8sd.answer = lambda request: answers.pop(0)(request)
    assert probe(feed).ready
    assert answers == []


def test_a_check_takes_no_old_answer(watch, probe):
    k8sd = FakeK8sd(cluster(dns=DEPLOYED))
    feed = watch(k8sd)
    feed.until('ready')
    k8sd.answer = NO_MEMBERS
    assert feed.check().state == probe(feed).state == 'unknown'
    assert 'failed to get cluster members' in feed.runner.details


def test_a_stalled_call_holds_up_no_other_watch(watch, start, sockets):
    asked, released = threading.Event(), threading.Event()

    def stall(request):
        asked.set()
        released.wait()
        return cluster(dns=DEPLOYED)(request)

    feed = watch(FakeK8sd(stall))
    try:
        assert asked.wait(10)
        start(K8sd(socket=sockets / 'control')).until('ready')
        assert feed.readings == []
    finally:
        released.set()
    assert feed.until().ready


def test_a_node_that_is_reset_or_a_worker_has_no_features(watch, probe):
    k8sd = FakeK8sd(cluster(dns=DEPLOYED))
    feed = watch(k8sd)
    feed.until('ready')
    k8sd.core = {'name': 'n', 'address': '', 'ready': False}
    assert probe(feed) == feed.until('not-ready', 'k8sd is not initialised', deployed=[])
    k8sd.answer = error(500, 'failed to create k8s client')  # As a worker does while it joins.
    k8sd.core = {'name': 'n', 'address': 'h:6400', 'ready': True}
    feed.until('unknown', 'cannot report')
    k8sd.answer = error(403, 'this action is restricted on workers')
    assert 'only on a control plane' in feed.check().reason
    assert [reading.state for reading in feed.changes].count('ready') == 1


def test_a_k8sd_that_is_not_there_is_unknown(start, sockets):
    start(K8sdFeatures(socket=sockets / 'none')).until('unknown', 'k8sd is stopped')


@pytest.mark.parametrize(
    ('answer', 'reason'),
    [
        (servers.hang_up, 'k8sd is stopped'),
        (servers.not_json, 'other than JSON'),
        (servers.wrong_shape, 'unexpected shape'),
        (cluster(dns={'message': 1}), 'unexpected shape'),
        (servers.endless, 'sent more than'),
        (error(404, 'not found'), 'it answered 404'),
    ],
)
def test_junk_is_unknown_at_once(watch, probe, answer, reason):
    k8sd = FakeK8sd(cluster(dns=DEPLOYED))
    feed = watch(k8sd)
    feed.until('ready')
    k8sd.answer = answer
    reading = probe(feed)
    assert (reading.state, reason in reading.reason) == ('unknown', True), reading


@pytest.mark.parametrize('when', ['before the probe', 'before the call', 'before its repeat'])
def test_a_refused_connection_leaves_no_old_answer(watch, probe, mocker, when):
    k8sd = FakeK8sd(cluster(dns=DEPLOYED))
    feed = watch(k8sd)
    feed.until('ready')
    k8sd.answer = NO_MEMBERS
    left = {'before the probe': 0, 'before the call': 1, 'before its repeat': 2}[when]
    allowed, connect = iter(range(left)), Client._connect

    async def refuse_later(client):
        if next(allowed, None) is None:
            raise ConnectionRefusedError
        await connect(client)

    mocker.patch.object(Client, '_connect', refuse_later)
    reading = probe(feed)
    assert (reading.state, reading.reason) == ('unknown', 'k8sd is stopped or still starting')
