"""The test snap reproduces the real snap's quirks, which other tests rely on.

The tests share two machines, and each starts where the one before it ended.
"""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.chaos.waiting import wait_for
from tests.testbed import k8s
from tests.testbed.machines import Lxd

pytestmark = pytest.mark.slow

LOCK = '/var/snap/k8s/common/lock/post-refresh'
UPGRADE = 'cluster-upgrade-to-k8s-1.34.3-rev-'


@pytest.fixture(scope='module')
def machines():
    lxd = Lxd.attach()
    with ThreadPoolExecutor() as pool:
        launched = list(pool.map(lxd.launch, ['control', 'worker']))
        try:
            list(pool.map(k8s.install, launched))
            yield launched
        finally:
            list(pool.map(lambda machine: machine.delete(), launched))


def refusal(call, *arguments):
    with pytest.raises(k8s.K8sdError) as caught:
        call(*arguments)
    return f'{caught.value.code} {caught.value.text}'


def get(machine, path):
    return k8s.call_k8sd(machine, 'GET', f'/1.0/k8sd/{path}')['status']


def post(machine, path, body):
    return k8s.call_k8sd(machine, 'POST', f'/1.0/k8sd/{path}', body)


def kubectl(machine, *arguments):
    return machine.run(['/snap/bin/k8s', 'kubectl', *arguments]).stdout


def refresh(machine):
    """Install the same file again, which gives the next revision: x2, then x3."""
    machine.run(['snap', 'install', '--classic', '--dangerous', '/root/k8s.snap'])
    k8s.await_k8sd(machine)


def is_locked(machine):
    return machine.run(['test', '-e', LOCK], check=False).returncode == 0


def await_upgrade(control, revision, phase, nodes):
    wanted = {'phase': phase, 'strategy': 'InPlace', 'upgradedNodes': nodes}
    read = ['get', f'upgrades.v1alpha.k8sd.io/{UPGRADE}{revision}', '--output=jsonpath={.status}']

    def has_status():
        status = control.run(['/snap/bin/k8s', 'kubectl', *read], check=False).stdout
        return status and json.loads(status) == wanted

    wait_for(f'the Upgrade to {revision} to be {wanted}', has_status, 120)


def test_a_cluster_from_bootstrap_to_the_join_of_its_worker(machines):
    control, worker = machines
    assert refusal(get, control, 'node') == '503 Database is not yet initialized'
    assert refusal(get, control, 'cluster') == '503 daemon not yet initialized'
    assert refusal(post, control, 'cluster', {'nmae': 'control'}).endswith('unknown field "nmae"')

    in_seconds = {'name': 'control', 'address': f'{control.address}:6400', 'timeout': 90}
    assert refusal(post, control, 'cluster', in_seconds).endswith('context deadline exceeded')
    k8s.await_k8sd(control)
    k8s.bootstrap(control)
    assert refusal(k8s.bootstrap, control) == '400 cluster is already bootstrapped'

    # A join that fails late resets the node, and has used up its token.
    token = k8s.join_token(control, 'worker')
    worker.run(['mkdir', '/run/containerd'])
    assert 'containerd socket already exists' in refusal(k8s.join, worker, token)
    worker.run(['rmdir', '/run/containerd'])
    k8s.await_k8sd(worker)
    assert refusal(k8s.join, worker, token).endswith('invalid token')
    k8s.await_k8sd(worker)

    k8s.join(worker, k8s.join_token(control, 'worker'))
    assert refusal(k8s.join, worker, token) == '521 node "worker" is part of the cluster'
    assert refusal(get, worker, 'cluster') == '403 this action is restricted on workers'
    kubectl(control, 'wait', '--for=create', '--timeout=120s', 'node/worker')
    kubectl(control, 'wait', '--for=condition=Ready', '--timeout=120s', 'node/worker')
    assert get(control, 'cluster')['ready']
    assert kubectl(worker, 'get', 'node/worker', '--output=name') == 'node/worker\n'


def test_an_upgrade_completes_when_every_node_has_its_revision(machines):
    control, worker = machines
    refresh(control)
    await_upgrade(control, 'x2', 'NodeUpgrade', ['control'])
    refresh(worker)
    await_upgrade(control, 'x2', 'Completed', ['control', 'worker'])
    assert not is_locked(control)
    assert not is_locked(worker)


def test_a_removed_worker_is_not_told(machines):
    control, worker = machines
    post(control, 'cluster/remove', {'name': 'worker'})
    assert 'node/worker' not in kubectl(control, 'get', 'nodes', '--output=name')
    assert get(worker, 'node')['cluster-role'] == 'worker'


def test_an_open_upgrade_refuses_a_control_plane(machines):
    control, joiner = machines
    # A Node with the same version of Kubernetes and another revision keeps the Upgrade open.
    report = json.dumps({'revision': 'x2', 'kubernetesVersion': '1.34.3'})
    metadata = {'name': 'behind', 'annotations': {'k8sd.io/version': report}}
    node = json.dumps({'apiVersion': 'v1', 'kind': 'Node', 'metadata': metadata})
    control.run(['/snap/bin/k8s', 'kubectl', 'create', '--filename=-'], input=node)
    refresh(control)
    joiner.run(['snap', 'remove', '--purge', 'k8s'])
    k8s.install(joiner)
    assert not is_locked(joiner)
    await_upgrade(control, 'x3', 'NodeUpgrade', ['control'])

    refused = refusal(k8s.join, joiner, k8s.join_token(control, 'worker', worker=False))
    assert refused.endswith('can not join a new node while an in-place upgrade is in progress')

    # The controller outlives an Upgrade that is deleted, and finishes one that is moved on.
    name = f'{UPGRADE}x3'
    saved = kubectl(control, 'get', f'upgrade/{name}', '--output=json')
    kubectl(control, 'delete', f'upgrade/{name}')
    control.run(['/snap/bin/k8s', 'kubectl', 'create', '--filename=-'], input=saved)
    status = {'phase': 'FeatureUpgrade', 'strategy': 'InPlace', 'upgradedNodes': []}
    patch = ['--subresource=status', '--type=merge', f'--patch={json.dumps({"status": status})}']
    kubectl(control, 'patch', f'upgrade/{name}', *patch)
    await_upgrade(control, 'x3', 'Completed', [])


def test_a_refresh_before_joining_stalls_k8sd_if_its_upgrade_exists(machines):
    control, joiner = machines
    member = ['test', '-e', '/var/snap/k8s/common/var/lib/k8sd/state/daemon.yaml']
    wait_for('the reset', lambda: joiner.run(member, check=False).returncode, 120)
    k8s.await_k8sd(joiner)
    kubectl(control, 'delete', 'node/worker', '--ignore-not-found')
    refresh(joiner)
    assert is_locked(joiner)

    k8s.join(joiner, k8s.join_token(control, 'worker', worker=False))
    log = ['journalctl', '--unit=snap.k8s.k8sd']
    failure = f'"{UPGRADE}x2" already exists'
    wait_for('the failure', lambda: failure in joiner.run(log).stdout, 120)
    kubectl(control, 'wait', '--for=create', '--timeout=120s', 'node/worker')
    kubectl(control, 'wait', '--for=condition=Ready', '--timeout=120s', 'node/worker')
    assert is_locked(joiner)
    assert 'k8sd.io/version' not in kubectl(control, 'get', 'node/worker', '--output=json')
