"""The test snap reproduces the real snap's quirks, which other tests rely on."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.testbed import k8s
from tests.testbed.machines import Lxd


@pytest.fixture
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


def test_a_cluster_from_bootstrap_to_the_removal_of_its_worker(machines):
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

    post(control, 'cluster/remove', {'name': 'worker'})
    assert 'node/worker' not in kubectl(control, 'get', 'nodes', '--output=name')
    assert get(worker, 'node')['cluster-role'] == 'worker'
