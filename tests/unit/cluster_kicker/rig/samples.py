"""Sample readings, releases and relation data."""

import hashlib

from cluster_kicker.machine import releases
from cluster_kicker.machine.releases import Release
from cluster_kicker.membership import sealing

from kicker import Reading

CHANNEL = '1.35-classic/stable'
RELEASE = Release(CHANNEL, 'v1.35.7', '350')
REVISIONS = {
    '340': 'v1.34.9',
    '350': 'v1.35.7',
    '351': 'v1.35.8',
    '360': 'v1.36.0',
    '370': 'v1.37.0',
}
CA_CERT = 'the certificate authority'
CA = f'sha256:{hashlib.sha256(CA_CERT.encode()).hexdigest()}'
PRIVATE_KEY, PUBLIC_KEY = sealing.new_key_pair()
NO_ANSWER = 'no answer from k8sd'

READY = Reading('ready')
REFUSED = Reading('not-ready', 'connection refused')
NO_ETCD = Reading('not-ready', 'etcd failed', {'failed': ['etcd']})
NO_SNAP = Reading('not-ready', 'snap k8s is not installed', {'installed': False})
SNAP = Reading(
    'ready', data={'installed': True, 'version': 'v1.35.7', 'revision': '350', 'stopped': []}
)
BLANK_K8SD = Reading('not-ready', 'k8sd is not initialised', {'initialised': False})
K8SD = Reading('ready', data={'initialised': True})


def url(number):
    return f'https://192.0.2.{number + 10}:6443'


def nodes(*ready, not_ready=()):
    return Reading('ready', data={'ready': sorted(ready), 'not_ready': sorted(not_ready)})


def stopped(service):
    return Reading('not-ready', f'{service} is not running', {**SNAP.data, 'stopped': [service]})


def claim(epoch, number):
    return {'epoch': str(epoch), 'primary': url(number), 'primary-unit': f'cp/{number}'}


def member(number, **more):
    """What a control plane that has joined tells its peers."""
    data = {'node': f'cp{number}', 'joined': 'true', 'endpoint': url(number)}
    return {**data, 'release': releases.dumps(RELEASE), **more}


def token_request(node, request='1', **more):
    return {'node': node, 'request': request, 'public-key': PUBLIC_KEY, **more}


def joined(number):
    """What a worker that has joined tells the control plane."""
    data = {'node': f'w{number}', 'joined': 'true', 'healthy': 'true'}
    return {**data, 'release': releases.dumps(RELEASE)}
