"""Cluster options, shared machines, and workers in another model. The tests run in order."""

import os

import pytest

from tests.integration import idle_charm
from tests.integration.cluster import CP, FREE_PORT, JUJU_4, TAKE_PORT, WORKERS

pytestmark = pytest.mark.slow

JUJU_VERSION = JUJU_4

CP0, WORKER0 = f'{CP}/0', f'{WORKERS}/0'

BOOTSTRAP_CONFIG = """
service-cidr: 10.96.0.0/24
extra-sans: [api.example.test]
extra-node-kubelet-args: {--max-pods: 77}
"""
PROXY = 'http://user:p%24"$x@127.0.0.1:9'
CONTAINERDS_ENVIRONMENT = (
    'pid=$(systemctl show --value --property MainPID snap.k8s.containerd); '
    'tr "\\0" "\\n" < /proc/$pid/environ || true'
)


def test_a_bootstrap_config_that_k8sd_refuses_blocks_with_the_cause(cluster):
    cluster.deploy(CP, **{'min-workers': 0, 'bootstrap-config': 'service-cidr: 10.96.0.0/33'})

    # The application's message names the unit first, once a kick has set it.
    cause = 'k8sd refuses bootstrap-config: .*invalid CIDR'
    cluster.expect({CP0: ('blocked', f'^{cause}'), CP: ('blocked', cause)})


def test_a_second_unit_on_the_machine_is_blocked_and_its_removal_touches_nothing(cluster):
    cluster.deploy(WORKERS, to=cluster.machine(CP0))
    cluster.expect({WORKERS: ('blocked', f'^{CP0} owns the k8s snap')})
    cluster.juju.config(CP, {'bootstrap-config': BOOTSTRAP_CONFIG})
    cluster.expect({CP: ('active', '^primary')})

    cluster.juju.remove_application(WORKERS)
    cluster.wait(lambda status: WORKERS not in status.apps)

    assert cluster.nodes(CP0) == {cluster.node_name(CP0): True}


def test_the_bootstrap_config_holds_and_cannot_change(cluster):
    assert (
        cluster.kubectl(CP0, 'get service kubernetes -o jsonpath={.spec.clusterIP}') == '10.96.0.1'
    )
    assert cluster.kubectl(CP0, 'get nodes -o jsonpath={..capacity.pods}') == '77'

    cluster.juju.config(CP, {'bootstrap-config': BOOTSTRAP_CONFIG.replace('10.96', '10.97')})
    cluster.expect({CP: ('blocked', 'cannot change after the bootstrap: .*service-cidr')})

    cluster.juju.config(CP, {'bootstrap-config': BOOTSTRAP_CONFIG})
    cluster.expect({CP: ('active', '')})


def test_a_kubeconfig_for_another_name_works(cluster):
    results = cluster.juju.run(CP0, 'get-kubeconfig', {'server': 'api.example.test'}).results
    assert 'server: https://api.example.test:6443' in results['kubeconfig']

    cluster.sh(CP0, 'echo 127.0.0.1 api.example.test >> /etc/hosts')
    cluster.sh(CP0, f'cat > /root/named.conf <<EOF\n{results["kubeconfig"]}\nEOF')

    assert list(cluster.nodes(CP0, '/root/named.conf')) == [cluster.node_name(CP0)]


def test_the_models_proxy_reaches_containerd_and_no_other_user(cluster):
    def in_use():
        return f'HTTPS_PROXY={PROXY}' in cluster.sh(CP0, CONTAINERDS_ENVIRONMENT).splitlines()

    cluster.juju.model_config({'juju-https-proxy': PROXY})
    cluster.juju.config(CP, {'min-workers': 1})  # Juju runs no hook for the model's settings.
    cluster.eventually('containerd to have the proxy', in_use)
    assert 'user:' not in cluster.sh(CP0, 'systemctl show snap.k8s.containerd')

    cluster.juju.model_config({'juju-https-proxy': ''})
    cluster.juju.config(CP, {'min-workers': 0})
    cluster.eventually('containerd to lose the proxy', lambda: not in_use())
    cluster.expect({CP: ('active', '')})


def test_a_wrong_role_in_another_model_is_named(cluster, other_model):
    other_model.juju.cli('add-machine')
    other_model.wait(lambda status: status.machines['0'].juju_status.current == 'started')
    if snap := os.environ.get('K8S_SNAP'):
        other_model.juju.scp(snap, '0:/tmp/k8s.snap')
    source = '--dangerous /tmp/k8s.snap' if snap else 'k8s --channel 1.35-classic/stable'
    other_model.sh('0', f'snap install --classic {source}')
    cluster.juju.cli('offer', f'{cluster.juju.model}.{CP}:workers', include_model=False)

    other_model.deploy(WORKERS, to='0', role='control-plane')
    other_model.juju.integrate(f'{WORKERS}:control-plane', f'{cluster.juju.model}.{CP}')
    other_model.expect({WORKER0: ('blocked', f'run `juju config {WORKERS} role=worker`')})
    other_model.settle()


def test_removing_that_relation_while_a_token_is_out_fails_no_kick(cluster, other_model):
    other_model.sh('0', TAKE_PORT)
    other_model.juju.config(WORKERS, {'role': 'worker'})
    other_model.expect({WORKER0: ('waiting', '^cannot join the cluster: .*6443')})

    other_model.juju.remove_relation(f'{WORKERS}:control-plane', CP)

    other_model.expect({WORKER0: ('blocked', '^no control plane')})
    cluster.expect({CP: ('active', '^primary')})
    cluster.settle()
    assert not cluster.count_in_log(CP0, 'Traceback')


def test_a_worker_in_another_model_joins(cluster, other_model):
    other_model.sh('0', FREE_PORT)

    other_model.juju.integrate(f'{WORKERS}:control-plane', f'{cluster.juju.model}.{CP}')

    other_model.expect({WORKERS: ('active', '^Node is Ready')})
    cluster.expect({CP: ('active', '^1/1 workers ready')})


def test_when_those_workers_are_removed_their_node_goes_and_their_own_snap_stays(
    cluster, other_model, tmp_path
):
    idle_charm.deploy(other_model.juju, tmp_path, ['0'])

    other_model.juju.remove_application(WORKERS)
    other_model.wait(lambda status: WORKERS not in status.apps)

    assert 'k8s' in other_model.sh('0', 'snap list').split()
    alone = [cluster.node_name(CP0)]
    cluster.eventually("the worker's Node to go", lambda: list(cluster.nodes(CP0)) == alone)
    cluster.expect({CP: ('active', '^primary')})
