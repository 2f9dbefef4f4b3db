"""One control plane and two workers, from deployment to removal. The tests run in order."""

import json
import os
import re
import time

import jubilant
import pytest

from tests.integration import idle_charm
from tests.integration.cluster import CP, WORKERS

CP0, WORKER0, WORKER1 = f'{CP}/0', f'{WORKERS}/0', f'{WORKERS}/1'

BOTH_BLOCKED = {
    CP: ('blocked', f'juju integrate {CP}:workers'),
    WORKERS: ('blocked', f'juju integrate {WORKERS}:control-plane'),
}
ALL_ACTIVE = {CP: ('active', '^2/2 workers ready'), WORKERS: ('active', '^Node is Ready')}

# Keeps a worker's kubelet from its local API proxy, but lets k8sd join.
HOLD_KUBELET = 'OUTPUT -o lo -p tcp --dport 6443 -j REJECT --reject-with tcp-reset'

# Twice the period of a worker's probes, and five times that of the control plane's.
QUIET_PERIOD = 10.0


def cause_of_status(cluster, unit, status):
    """Return the start of the hook or kick in which the unit last took on this status."""
    running = cause = previous = None
    for entry in cluster.history(unit):
        if entry.starts_hook or entry.starts_kick:
            running = entry
        elif not entry.by_agent:
            if entry.status == status and previous != status:
                cause = running
            previous = entry.status
    return cause


def test_both_sides_are_blocked_until_integrated(cluster):
    cluster.deploy(CP, **{'min-workers': 2})
    cluster.deploy(WORKERS, units=2)

    status = cluster.expect(BOTH_BLOCKED)

    assert [len(status.apps[app].units) for app in (CP, WORKERS)] == [1, 2]


def test_once_integrated_all_units_turn_active_after_their_last_hook(cluster):
    with (
        cluster.packet_filter(WORKER0, HOLD_KUBELET),
        cluster.packet_filter(WORKER1, HOLD_KUBELET) as began,
    ):
        cluster.integrate()
        cluster.expect(
            {CP: ('waiting', '^0/2 workers ready, need 2'), WORKERS: ('waiting', '(?i)node')}
        )
        cluster.settle()
        assert cluster.nodes(CP0) == {cluster.node_name(CP0): True}
        released = time.time()

    cluster.expect(ALL_ACTIVE)

    assert list(cluster.nodes(CP0).values()) == [True] * 3
    assert cluster.leader(WORKERS) in (WORKER0, WORKER1)  # So a non-leader is active too.
    for unit in (CP0, WORKER0, WORKER1):
        assert cause_of_status(cluster, unit, 'active').starts_kick
        assert not any(e.status == 'active' and e.at < released for e in cluster.history(unit))
    for worker in (WORKER0, WORKER1):
        assert not any(entry.starts_hook for entry in cluster.history(worker, since=released))
        messages = [entry.message for entry in cluster.history(worker, since=began)]
        assert 'joining the cluster' in messages


def test_nothing_runs_while_nothing_changes(cluster):
    cluster.settle()
    began = time.time()

    cluster.settle(QUIET_PERIOD)

    assert [e for unit in cluster.units() for e in cluster.history(unit, since=began)] == []


def test_a_stopped_kubelet_is_named_and_its_worker_not_counted_as_ready(cluster):
    began = cluster.service(WORKER0, 'stop', 'kubelet')
    cluster.expect({WORKER0: ('waiting', 'kubelet'), CP: ('waiting', '^1/2 workers ready')})

    assert cause_of_status(cluster, WORKER0, 'waiting').starts_kick

    cluster.service(WORKER0, 'start', 'kubelet')
    cluster.expect(ALL_ACTIVE)

    assert cluster.history(WORKER1, since=began) == []  # The other worker was never woken.


@pytest.mark.parametrize(
    ('unit', 'service'),
    [(CP0, 'kube-scheduler'), (CP0, 'kube-controller-manager'), (WORKER0, 'kubelet')],
)
def test_a_service_that_is_stopped_and_disabled_is_reported(cluster, unit, service):
    cluster.sh(unit, f'snap stop --disable k8s.{service}')
    cluster.settle()

    assert cluster.juju.status().get_units(unit.split('/')[0])[unit].is_waiting
    cluster.expect({unit: ('waiting', f'{service} is not running')})

    cluster.sh(unit, f'snap start --enable k8s.{service}')
    cluster.expect(ALL_ACTIVE)


def test_a_broken_dns_pod_is_named_and_a_users_own_is_not(cluster):
    def run(name, *options):
        nowhere = json.dumps({'spec': {'nodeSelector': {'example.test/absent': 'true'}}})
        arguments = f"--image localhost/none --overrides '{nowhere}' {' '.join(options)}"
        cluster.kubectl(CP0, f'run {name} --namespace kube-system {arguments}')

    cluster.settle()
    began = time.time()
    run('a-users-own')
    run('broken-dns', '--labels k8s-app=coredns,app.kubernetes.io/instance=ck-dns')

    # On a real cluster, other DNS pods run.
    shown = 'waiting' if 'K8S_SNAP' in os.environ else 'active'
    cluster.expect({CP: (shown, 'kube-system/broken-dns cannot be scheduled')})
    assert cause_of_status(cluster, CP0, shown).starts_kick

    cluster.kubectl(CP0, 'delete pod broken-dns --namespace kube-system')
    cluster.expect({**ALL_ACTIVE, CP: ('active', '^2/2 workers ready; primary [^;]+$')})
    assert not any('a-users-own' in entry.message for entry in cluster.history(CP0, since=began))
    assert cluster.history(WORKER0, since=began) == []


def test_a_node_keeps_its_name_when_its_host_is_renamed(cluster):
    names = sorted(cluster.nodes(CP0))
    healthy = 'curl --silent http://127.0.0.1:10248/healthz || true'

    cluster.sh(WORKER1, 'hostname renamed; echo 127.0.1.1 renamed >> /etc/hosts')
    cluster.juju.config(WORKERS, {'min-workers': 5})  # Only to trigger a hook.
    cluster.eventually(
        'the kubelet to be told its name',
        lambda: '--hostname-override' in cluster.sh(WORKER1, 'pgrep -ax kubelet || true'),
    )
    cluster.eventually('the kubelet', lambda: cluster.sh(WORKER1, healthy) == 'ok')
    cluster.settle()

    cluster.expect(ALL_ACTIVE)
    assert cluster.nodes(CP0) == dict.fromkeys(names, True)


def test_a_stopped_api_server_is_seen_from_both_sides(cluster):
    cluster.settle()
    began = cluster.service(CP0, 'stop', 'kube-apiserver')
    cluster.expect(
        {CP: ('waiting', 'kube-apiserver'), WORKERS: ('waiting', '^the control plane is down')}
    )

    for worker in (WORKER0, WORKER1):  # Whichever watch noticed, its first kick had the cause.
        first = next(e for e in cluster.history(worker, since=began) if e.status == 'waiting')
        assert first.message.startswith('the control plane is down')

    cluster.service(CP0, 'start', 'kube-apiserver')
    cluster.expect(ALL_ACTIVE)


def test_without_the_relation_both_sides_block_again(cluster):
    cluster.remove_relation()
    cluster.expect(BOTH_BLOCKED)

    alone = [cluster.node_name(CP0)]
    cluster.eventually("the workers' Nodes to go", lambda: list(cluster.nodes(CP0)) == alone)
    cluster.settle()
    for worker in (WORKER0, WORKER1):
        assert cluster.sh(worker, 'ls /etc/kubernetes 2>/dev/null || true') == ''


def test_a_lone_control_plane_is_active_when_it_needs_no_workers(cluster):
    cluster.juju.config(CP, {'min-workers': 0})

    cluster.expect({CP: ('active', '^primary '), WORKERS: BOTH_BLOCKED[WORKERS]})


def test_update_status_never_ran_and_no_hook_failed(cluster):
    cluster.assert_never_updated_or_failed()


def test_removal_leaves_nothing_but_the_control_planes_snapshot(cluster, tmp_path):
    machines = [cluster.machine(unit) for unit in cluster.units()]
    idle_charm.deploy(cluster.juju, tmp_path, machines)  # Or Juju would remove the machines too.
    cluster.wait(lambda status: jubilant.all_active(status, idle_charm.NAME))
    for machine in machines:
        assert re.search(r'kicker-\S+\.service', cluster.traces(machine))

    cluster.juju.remove_application(CP, WORKERS)
    cluster.wait(lambda status: list(status.apps) == [idle_charm.NAME])

    assert {machine: cluster.traces(machine) for machine in machines} == dict.fromkeys(
        machines, ''
    )
    saved = [' k8s ' in cluster.sh(machine, 'snap saved') for machine in machines]
    assert saved == [True, False, False]
