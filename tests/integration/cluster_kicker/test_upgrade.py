"""A cluster of the released charm, refreshed and then upgraded. The tests run in order."""

import itertools
import os
import time

import pytest

from tests.integration import api_client
from tests.integration.cluster import CP, FREE_PORT, TAKE_PORT, WORKERS
from tests.integration.control_planes import ControlPlanes
from tests.testbed.k8s import build_empty_snap, build_snap
from tests.testbed.packing import pack_from_history

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif('K8S_SNAP' not in os.environ, reason='needs the test snap'),
]

RELEASED = 'dc9b1e2'
OLD, NEW = '1.34.3', '1.35.0'

CP0, CP1, CP2, CP3 = (f'{CP}/{number}' for number in range(4))
WORKER0, WORKER1 = f'{WORKERS}/0', f'{WORKERS}/1'
ALL_ACTIVE = {
    CP: ('active', r'^2/2 workers ready; .*standby [^;]*$'),
    WORKERS: ('active', r':6443$'),
}

# A refresh of the snap fails while this holds anything.
OLD_DATASTORE = '/var/snap/k8s/common/var/lib/k8s-dqlite'
STARTS = 'systemctl show --property Id,InvocationID snap.k8s.etcd snap.k8s.kubelet'


@pytest.fixture(scope='module')
def planes(cluster):
    return ControlPlanes(cluster)


@pytest.fixture(scope='module', autouse=True)
def released_charm(model_config):
    if model_config.get('agent-version', '').startswith('4.'):
        pytest.skip('the released charm cannot form a control plane on Juju 4.0')
    return pack_from_history(RELEASED) or pytest.skip(f'this clone lacks commit {RELEASED}')


def attach(cluster, app, snap):
    cluster.juju.cli('attach-resource', app, f'k8s-snap={snap}')


def refresh(cluster, app):
    cluster.juju.refresh(app, path=os.environ['CLUSTER_KICKER_CHARM'])


def is_refreshed(cluster, unit):
    return cluster.sh(unit, 'cat /var/lib/cluster-kicker.json 2>/dev/null || true')


def versions(cluster):
    command = 'snap list k8s | grep -o "v1[.0-9]*"'
    return {unit: cluster.sh(unit, command).removeprefix('v') for unit in cluster.units()}


def upgrade_of(cluster, unit):
    """When the unit's last upgrade began, and when the unit was next active."""
    entries = [entry for entry in cluster.history(unit) if not entry.by_agent]
    start = max(i for i, entry in enumerate(entries) if entry.message.startswith('upgrading to'))
    return entries[start].at, next(e.at for e in entries[start:] if e.status == 'active')


def test_released_control_planes_are_refreshed_one_at_a_time(cluster, planes, released_charm):
    cluster.deploy(CP, units=3, charm=released_charm)
    cluster.deploy(WORKERS, charm=released_charm)
    cluster.integrate()
    primary = planes.agreed_primary()
    cluster.settle()
    starts = {unit: cluster.sh(unit, STARTS) for unit in cluster.units(CP)}
    agents = {unit: f'jujud-machine-{cluster.machine(unit)}' for unit in cluster.units(CP)}
    for unit, agent in agents.items():
        cluster.sh(unit, f'systemctl stop {agent}')

    refresh(cluster, CP)
    for unit, agent in agents.items():
        assert not is_refreshed(cluster, unit)
        cluster.sh(unit, f'systemctl start {agent}')
        cluster.eventually(
            f'{unit} to be refreshed', lambda unit=unit: is_refreshed(cluster, unit)
        )
        cluster.expect({unit: ('active', r'^1/1 workers ready; .*standby \S+ \S+$')})

    assert planes.agreed_primary() == primary
    assert {unit: cluster.sh(unit, STARTS) for unit in starts} == starts
    planes.assert_members_are_the_units()


def test_a_worker_is_refreshed_in_place_and_one_that_waited_for_a_token_then_joins(cluster):
    cluster.juju.add_unit(WORKERS)
    cluster.expect({WORKER1: ('waiting', '^waiting for a join token')})
    cluster.settle()
    starts = {WORKER0: cluster.sh(WORKER0, STARTS)}
    began = time.time()

    refresh(cluster, WORKERS)
    cluster.eventually('the refresh', lambda: all(is_refreshed(cluster, unit) for unit in starts))
    cluster.settle()

    cluster.expect(ALL_ACTIVE)
    assert {unit: cluster.sh(unit, STARTS) for unit in starts} == starts
    for unit in starts:  # The daemon restarts with the new code, and must probe again.
        shown = [entry for entry in cluster.history(unit, since=began) if not entry.by_agent]
        assert [e for e in shown if e.status != 'active' and 'not probed' not in e.message] == []


@pytest.mark.parametrize(
    ('version', 'why'), [('1.36.0', 'cannot skip a minor version'), ('1.34.2', 'cannot go back')]
)
def test_a_step_that_kubernetes_does_not_allow_is_refused(cluster, version, why):
    attach(cluster, CP, build_empty_snap(version))

    cluster.expect({CP: ('blocked', f'{why} from v{OLD} to v{version}')})
    assert set(versions(cluster).values()) == {OLD}


def test_an_upgrade_stops_at_a_failure_while_the_api_answers(cluster, planes):
    cluster.sh(CP1, f'mkdir {OLD_DATASTORE}; touch {OLD_DATASTORE}/db')

    servers = list(map(planes.address, (CP0, CP1, CP2)))
    with api_client.polling(cluster, WORKER0, servers) as counts:
        for app in (WORKERS, CP):
            attach(cluster, app, build_snap(NEW))
        cluster.expect(
            {
                CP0: ('active', f'the upgrade is stopped by {CP1}'),
                CP1: ('blocked', f'^the upgrade to v{NEW} failed: .*no longer supported'),
                CP2: ('active', f'the upgrade to v{NEW} is stopped by {CP1}'),
                WORKERS: ('active', 'waits for the control plane'),
            }
        )

    assert (counts.unanswered, counts.answered > 0) == (0, True)
    assert [unit for unit, version in versions(cluster).items() if version == NEW] == [CP0]


def test_a_new_control_plane_waits_while_versions_differ(cluster):
    cluster.juju.add_unit(CP)

    cluster.expect({CP3: ('waiting', '^cannot join until every unit has one version')})
    cluster.sh(CP3, TAKE_PORT)  # For the test after the next.


def test_the_upgrade_continues_unit_by_unit_once_the_failure_is_fixed(cluster, planes):
    order = [CP0, CP1, CP2, WORKER0, WORKER1]
    cluster.sh(CP1, f'rm -r {OLD_DATASTORE}')

    servers = list(map(planes.address, (CP0, CP1, CP2)))
    with api_client.polling(cluster, WORKER0, servers) as counts:
        assert cluster.juju.run(CP1, 'upgrade').results['version'] == f'v{NEW}'
        cluster.expect({CP0: ALL_ACTIVE[CP], WORKERS: ALL_ACTIVE[WORKERS]})

    assert (counts.unanswered, counts.answered > 0) == (0, True)
    assert set(versions(cluster).values()) == {NEW}
    spans = [upgrade_of(cluster, unit) for unit in order]
    for before, after in itertools.pairwise([*spans[:3], *sorted(spans[3:])]):
        assert before[1] <= after[0]


def test_a_failed_join_is_not_taken_for_success_before_k8sd_resets(cluster, planes):
    cluster.expect({CP3: ('waiting', '^cannot join the cluster: .*6443')})
    cluster.eventually('the retry', lambda: cluster.count_in_log(CP3, '(try 2)'))
    assert not cluster.count_in_log(CP3, 'k8sd has been reset')

    cluster.sh(CP3, FREE_PORT)

    cluster.expect({CP: ('active', r'standby \S+ \S+ \S+$')})
    assert not cluster.count_in_log(CP3, 'k8sd has been reset')
    planes.assert_members_are_the_units()


def test_a_unit_that_began_on_the_released_charm_leaves_cleanly(cluster, planes):
    cluster.assert_never_updated_or_failed()

    cluster.juju.remove_unit(CP0)
    cluster.wait(lambda status: CP0 not in status.apps[CP].units)

    planes.assert_members_are_the_units()
    cluster.expect(ALL_ACTIVE)
