"""Three control planes and a worker, under faults. Each test follows the last."""

import json
import re

import pytest

from tests.integration import bystander
from tests.integration.cluster import CP, WORKERS
from tests.integration.control_planes import WORKER, ControlPlanes


@pytest.fixture(scope='module')
def planes(cluster):
    return ControlPlanes(cluster)


def offer_to_clients(cluster):
    """Read the `api` relation as a client does: the highest epoch, then the lowest unit."""
    (relation,) = cluster.juju.show_unit(f'{bystander.NAME}/0').relation_info
    offers = {unit: said.data for unit, said in relation.related_units.items()}
    ranks = {u: (int(o.get('epoch', 0)), -int(u.split('/')[1])) for u, o in offers.items()}
    return offers[max(ranks, key=ranks.get)]


def assert_members_are_the_units(cluster, planes):
    units = cluster.units(CP)
    names = sorted(cluster.node_name(unit) for unit in units)
    everyone = sorted([*names, cluster.node_name(WORKER)])
    cluster.eventually('etcd to match the units', lambda: planes.etcd_members(units[0]) == names)
    assert sorted(cluster.nodes(units[0])) == everyone


def test_three_units_form_one_cluster_though_leadership_moves_in_the_bootstrap(cluster, planes):
    cluster.deploy(CP, units=3)
    cluster.deploy(WORKERS)

    def bootstrappers():
        return [
            u for u in cluster.units(CP) if cluster.count_in_log(u, 'bootstrapping the cluster')
        ]

    (first,) = cluster.eventually('the bootstrap to begin', bootstrappers)
    planes.signal(first, 'jujud-machine-*.service', 'STOP')
    cluster.eventually('a new leader', lambda: cluster.leader(CP) not in (first, None))
    planes.signal(first, 'jujud-machine-*.service', 'CONT')

    cluster.juju.config(CP, {'min-workers': 0})
    cluster.expect({CP: ('active', r'^primary \S+, standby \S+ \S+$')})
    assert bootstrappers() == [first]
    assert len(planes.etcd_members(first)) == 3


def test_the_next_leader_finishes_a_stalled_leaders_work(cluster, planes):
    cluster.juju.config(CP, {'min-workers': 1})
    stalled = planes.stall_in_leader_work()

    cluster.expect({WORKER: ('active', '')})
    heir = cluster.leader(CP)
    planes.signal(stalled, 'jujud-machine-*.service', 'CONT')

    cluster.expect({CP: ('active', '^1/1 workers ready')})
    cluster.settle()
    assert heir != stalled
    assert planes.tokens_issued(stalled) == 1
    assert planes.tokens_issued(heir) == cluster.count_in_log(WORKER, 'joining the cluster') > 0
    assert cluster.juju.secrets() == []
    assert_members_are_the_units(cluster, planes)


def test_the_primary_moves_when_only_its_api_server_stops(cluster, planes, tmp_path):
    bystander.deploy(cluster.juju, tmp_path, [cluster.machine(WORKER)])
    cluster.juju.integrate(f'{CP}:api', f'{bystander.NAME}:api')
    old = planes.agreed_primary()

    cluster.service(old, 'stop --no-block', 'kube-apiserver')

    new = planes.agreed_primary(without=(old,))
    cluster.expect({old: ('waiting', 'kube-apiserver'), new: ('active', f'{old} is down')})
    cluster.settle()
    offer = offer_to_clients(cluster)
    assert offer['primary'] == f'https://{planes.address(new)}'
    healthy = [f'https://{planes.address(unit)}' for unit in planes.others(old)]
    assert json.loads(offer['endpoints']) == sorted(healthy)

    cluster.service(old, 'start', 'kube-apiserver')
    assert planes.agreed_primary() == new


@pytest.mark.parametrize(
    ('fault', 'cure'), [('power_off', 'power_on'), ('drop_packets', 'pass_packets')]
)
def test_losing_the_leader_and_primary_needs_no_election(cluster, planes, fault, cure):
    old = planes.make_the_leader_primary()

    began = getattr(planes, fault)(old)

    new = planes.agreed_primary(without=(old,))
    survivors = planes.others(old)
    told = next(
        e for e in cluster.history(WORKER, since=began) if planes.address(new) in e.message
    )
    for unit in survivors:
        before = [e.message for e in cluster.history(unit, since=began) if e.at <= told.at]
        assert 'running leader-elected hook' not in before
    cluster.expect(dict.fromkeys(survivors, ('active', f'{old} is down')))
    for unit in survivors:
        server, nodes = planes.nodes_through_kubeconfig(unit)
        assert (server, len(nodes)) == (f'https://{planes.address(new)}', 4)
    shown = {e.status for e in cluster.history(WORKER, since=began) if not e.by_agent}
    assert shown == {'active'}

    getattr(planes, cure)(old)

    assert planes.agreed_primary() == new
    cluster.expect({CP: ('active', f'primary {re.escape(planes.address(new))}, standby')})


def test_a_unit_cut_off_from_its_peers_but_not_from_juju_claims_nothing(cluster, planes):
    primary = planes.agreed_primary()
    epoch = offer_to_clients(cluster)['epoch']
    lonely = planes.others(primary)[0]
    peers = ','.join(planes.address(unit).partition(':')[0] for unit in planes.others(lonely))
    rules = f'iptables {{0}} INPUT -s {peers} -j DROP; iptables {{0}} OUTPUT -d {peers} -j REJECT'

    cluster.sh(lonely, rules.format('-I'))
    cluster.expect({lonely: ('waiting', 'lost its quorum'), primary: ('active', 'is down')})
    cluster.sh(lonely, rules.format('-D'))

    assert planes.agreed_primary() == primary
    assert offer_to_clients(cluster)['epoch'] == epoch


def test_losing_two_of_three_is_shown_and_heals_by_itself(cluster, planes):
    survivor = cluster.eventually('a leader', lambda: cluster.leader(CP))
    lost = planes.others(survivor)

    for unit in lost:
        planes.power_off(unit)

    cluster.expect(
        {
            survivor: ('waiting', f'^etcd has lost its quorum: {", ".join(lost)} are down'),
            WORKER: ('waiting', '^the control plane is down'),
        }
    )
    assert 'lost its quorum' in cluster.juju.status().apps[CP].app_status.message

    for unit in lost:
        planes.power_on(unit)

    planes.agreed_primary()


def test_a_dead_unit_is_removed_by_force_and_replaced(cluster, planes):
    dead = planes.others(cluster.leader(CP))[0]
    planes.power_off(dead)

    cluster.juju.cli('remove-unit', dead, '--force', '--no-wait', '--no-prompt')
    cluster.wait(lambda status: dead not in status.apps[CP].units)
    cluster.juju.add_unit(CP)

    cluster.expect({CP: ('active', r'standby \S+ \S+$')})
    assert_members_are_the_units(cluster, planes)


def test_it_shrinks_to_one_unit_the_primary_first(cluster, planes):
    cluster.assert_never_updated_or_failed()
    planes.await_workers_proxy()

    for _ in range(2):
        leaving = planes.agreed_primary()
        cluster.juju.remove_unit(leaving)
        cluster.wait(lambda status, unit=leaving: unit not in status.apps[CP].units)
        assert_members_are_the_units(cluster, planes)

    assert [planes.agreed_primary()] == cluster.units(CP)
    cluster.assert_never_updated_or_failed()
