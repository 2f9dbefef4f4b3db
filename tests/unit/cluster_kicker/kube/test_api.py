"""The calls to Kubernetes, against a server on loopback that gives set answers."""

import http.server
import json
import threading

import pytest
import yaml
from cluster_kicker.core.retries import StepError
from cluster_kicker.juju.claims import Claim
from cluster_kicker.kube import drain
from cluster_kicker.machine import host
from cluster_kicker.primary import lease
from cluster_kicker.upgrades import k8sd_upgrades

NODE, PODS = '/api/v1/nodes/w0', '/api/v1/pods'
UPGRADES = '/apis/k8sd.io/v1alpha/upgrades'
LEASES = '/apis/coordination.k8s.io/v1/namespaces/kube-system/leases'
LEASE = f'{LEASES}/cluster-kicker-primary'


class Handler(http.server.BaseHTTPRequestHandler):
    def answer(self):
        request = (self.command, self.path.partition('?')[0])
        body = self.rfile.read(int(self.headers.get('Content-Length', 0)))
        if self.command != 'GET':
            self.server.writes.append((*request, json.loads(body or '{}')))
        replies = self.server.replies.get(request, [{'metadata': {}}])
        reply = replies.pop(0) if len(replies) > 1 else replies[0]
        code = reply if isinstance(reply, int) else 200
        text = json.dumps(
            reply if code == 200 else {'kind': 'Status', 'code': code, 'message': 'no'}
        )
        self.send_response(code)
        self.send_header('Content-Type', 'application/json')
        self.end_headers()
        self.wfile.write(text.encode())

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = answer  # noqa: N815

    def log_message(self, *_):
        pass


@pytest.fixture
def api(tmp_path, monkeypatch):
    """`replies` holds the answers in turn by method and path. A number is an error's code."""
    server = http.server.HTTPServer(('127.0.0.1', 0), Handler)
    server.replies, server.writes, server.conf = {}, [], tmp_path / 'admin.conf'
    config = {
        'clusters': [
            {'name': 'c', 'cluster': {'server': f'http://127.0.0.1:{server.server_port}'}}
        ],
        'users': [{'name': 'u', 'user': {'token': 'secret'}}],
        'contexts': [{'name': 'x', 'context': {'cluster': 'c', 'user': 'u'}}],
        'current-context': 'x',
    }
    server.conf.write_text(yaml.safe_dump(config))
    monkeypatch.setattr(host, 'ADMIN_CONF', server.conf)
    monkeypatch.setattr(host, 'SNAP_COMMON', tmp_path)
    threading.Thread(target=server.serve_forever, args=[0.01]).start()
    yield server
    server.shutdown()
    server.server_close()


def listing(*items):
    return {'items': list(items), 'metadata': {}}


def pod(name, hour, tolerations=()):
    metadata = {'name': name, 'namespace': 'n', 'creationTimestamp': f'2026-01-01T{hour}:00:00Z'}
    return {'metadata': metadata, 'spec': {'containers': [], 'tolerations': list(tolerations)}}


def upgrade(name, phase):
    return {'metadata': {'name': name}, 'status': {'phase': phase}}


def held_lease(epoch, unit):
    metadata = {'name': 'cluster-kicker-primary', 'namespace': 'kube-system'}
    return {'metadata': metadata, 'spec': {'leaseTransitions': epoch, 'holderIdentity': unit}}


def test_a_drain_does_not_chase_a_pod_that_comes_back_in_spite_of_the_cordon(api):
    annotations = {'cluster-kicker/cordoned-at': '2026-01-01T12:00:00Z'}
    node = {'metadata': {'annotations': annotations}, 'spec': {'unschedulable': True}}
    anything, other = [{'operator': 'Exists'}], [{'operator': 'Exists', 'effect': 'NoExecute'}]
    pods = [
        pod('before', 11, anything),
        pod('back', 13, anything),
        pod('bound-by-hand', 13, other),
    ]
    api.replies = {('GET', NODE): [node], ('GET', PODS): [listing(*pods)]}

    assert drain.evict_pods(api.conf, 'w0') == ['n/before', 'n/bound-by-hand']
    assert [body['metadata']['name'] for *_, body in api.writes] == ['before', 'bound-by-hand']


def test_a_kubeconfig_that_is_being_written_is_a_failed_step_that_quotes_nothing(api):
    whole = api.conf.read_text()
    for length in range(whole.index('users:')):
        api.conf.write_text(whole[:length])
        with pytest.raises(
            StepError, match=r'^cannot drain node w0: \S+ is missing or incomplete$'
        ):
            drain.evict_pods(api.conf, 'w0')


def test_an_open_upgrade_is_moved_on_though_a_peer_deletes_a_closed_one_first(api):
    found = listing(upgrade('a', 'Completed'), upgrade('b', 'NodeUpgrade'))
    api.replies = {('GET', UPGRADES): [found], ('DELETE', f'{UPGRADES}/a'): [404]}

    with pytest.raises(StepError, match='until it has upgraded the features'):
        k8sd_upgrades.close(wait_for='')

    _, path, body = api.writes[-1]
    assert (path, body['status']['phase']) == (f'{UPGRADES}/b/status', 'FeatureUpgrade')


def test_a_refresh_that_k8sd_has_not_recorded_is_waited_for(api):
    api.replies = {('GET', UPGRADES): [404]}
    k8sd_upgrades.close(wait_for='')
    host.refresh_lock().parent.mkdir()
    host.refresh_lock().touch()

    with pytest.raises(StepError, match='has not finished its refresh'):
        k8sd_upgrades.close(wait_for='')


@pytest.mark.parametrize(
    ('before', 'write'), [([], ('POST', LEASES)), ([held_lease(1, 'cp/0')], ('PUT', LEASE))]
)
def test_of_two_claims_at_once_the_first_to_be_written_stands(api, before, write):
    api.replies = {
        ('GET', LEASES): [listing(*before), listing(held_lease(2, 'cp/2'))],
        write: [409],
    }

    assert lease.first_claimant(Claim(2, 'cp/1', 'https://192.0.2.11:6443')) == 'cp/2'
