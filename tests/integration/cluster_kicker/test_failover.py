"""Three control planes and a worker, under faults. The tests run in order."""

import json
import re

import pytest

from tests.integration import idle_charm
from tests.integration.cluster import CP, JUJU_4, WORKERS
from tests.integration.control_planes import WORKER, ControlPlanes

pytestmark = pytest.mark.slow

JUJU_VERSION = JUJU_4

PROXY_SERVERS = '/var/snap/k8s/common/args/conf.d/k8s-apiserver-proxy.json'
PROXY_SERVICE = 'snap.k8s.k8s-apiserver-proxy.service'
LONGER_THAN_RANK_DELAY = 12.0


@pytest.fixture(scope='module')
def planes(cluster):
    return ControlPlanes(cluster)


def offer_to_clients(cluster):
    """Read the `api` relation as a client does: the highest epoch, then the lowest unit."""
    (relation,) = cluster.juju.show_unit(f'{idle_charm.NAME}/0').relation_info
    offers = {unit: related.data for unit, related in relation.related_units.items()}
    ranks = {u: (int(o.get('epoch', 0)), -int(u.split('/')[1])) for u, o in offers.items()}
    return offers[max(ranks, key=ranks.get)]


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
    new_leader = cluster.leader(CP)
    planes.signal(stalled, 'jujud-machine-*.service', 'CONT')

    cluster.expect({CP: ('active', '^1/1 workers ready')})
    cluster.settle()
    assert new_leader != stalled
    assert planes.tokens_issued(stalled) == planes.tokens_issued(new_leader) == 1
    assert cluster.count_in_log(WORKER, 'joining the cluster') == 1
    planes.assert_members_are_the_units()


def test_the_primary_moves_when_only_its_api_server_stops(cluster, planes, tmp_path):
    idle_charm.deploy(cluster.juju, tmp_path, [cluster.machine(WORKER)])
    cluster.juju.integrate(f'{CP}:api', f'{idle_charm.NAME}:api')
    old = planes.agreed_primary()
    claims = {unit: cluster.count_in_log(unit, 'claiming the') for unit in planes.others(old)}

    cluster.service(old, 'stop --no-block', 'kube-apiserver')

    new = planes.agreed_primary(without=(old,))
    cluster.expect({old: ('waiting', 'kube-apiserver'), new: ('active', f'{old} is down')})
    cluster.settle()
    claimed = [u for u, count in claims.items() if cluster.count_in_log(u, 'claiming the') > count]
    assert claimed == [new] == planes.others(old)[:1]
    offer = offer_to_clients(cluster)
    assert offer['primary'] == f'https://{planes.address(new)}'
    healthy = [f'https://{planes.address(unit)}' for unit in planes.others(old)]
    assert json.loads(offer['endpoints']) == sorted(healthy)

    cluster.service(old, 'start', 'kube-apiserver')
    assert planes.agreed_primary() == new


def test_a_unit_that_was_busy_does_not_move_the_primary_a_second_time(cluster, planes):
    """Its first dispatch comes before its relation-changed, and so reads old peer data."""
    old = planes.agreed_primary()
    busy, other = planes.others(old)
    cluster.settle()
    epoch, claims = int(offer_to_clients(cluster)['epoch']), cluster.count_in_log(busy, 'claiming')

    with planes.busy(busy):
        cluster.service(old, 'stop --no-block', 'kube-apiserver')
        cluster.expect({WORKER: ('active', f'primary {planes.address(other)}')})

    cluster.expect({busy: ('active', f'{old} is down')})
    cluster.settle()
    assert planes.agreed_primary(without=(old,)) == other
    assert cluster.count_in_log(busy, 'claiming') == claims
    assert int(offer_to_clients(cluster)['epoch']) == epoch + 1

    cluster.service(old, 'start', 'kube-apiserver')
    assert planes.agreed_primary() == other


@pytest.mark.parametrize('fault', ['powered_off', 'dropping_packets'])
def test_losing_the_leader_and_primary_needs_no_election(cluster, planes, fault):
    old = planes.make_the_leader_primary()
    survivors = planes.others(old)

    with getattr(planes, fault)(old) as began:
        new = planes.agreed_primary(without=(old,))
        switched = next(
            e for e in cluster.history(WORKER, since=began) if planes.address(new) in e.message
        )
        for unit in survivors:
            before = [e.message for e in cluster.history(unit, since=began) if e.at <= switched.at]
            assert 'running leader-elected hook' not in before
        cluster.expect(dict.fromkeys(survivors, ('active', f'{old} is down')))
        for unit in survivors:
            server, nodes = planes.nodes_through_kubeconfig(unit)
            assert (server, len(nodes)) == (f'https://{planes.address(new)}', 4)
        shown = {e.status for e in cluster.history(WORKER, since=began) if not e.by_agent}
        assert shown == {'active'}

    assert planes.agreed_primary() == new
    cluster.expect({CP: ('active', f'primary {re.escape(planes.address(new))}, standby')})


def test_a_unit_cut_off_from_its_peers_but_not_from_juju_claims_nothing(cluster, planes):
    primary = planes.agreed_primary()
    epoch = offer_to_clients(cluster)['epoch']
    isolated = planes.others(primary)[0]
    peers = ','.join(planes.address(unit).partition(':')[0] for unit in planes.others(isolated))

    with cluster.packet_filter(
        isolated, f'INPUT -s {peers} -j DROP', f'OUTPUT -d {peers} -j REJECT'
    ):
        cluster.expect({isolated: ('waiting', 'lost its quorum'), primary: ('active', 'is down')})

    assert planes.agreed_primary() == primary
    assert offer_to_clients(cluster)['epoch'] == epoch


def test_the_primary_does_not_flap_between_two_partitioned_units(cluster, planes):
    old = planes.agreed_primary()
    epoch = int(offer_to_clients(cluster)['epoch'])
    standby = planes.others(old)[0]
    address = planes.address(standby).partition(':')[0]
    reject = '-p tcp --dport 6443 -j REJECT --reject-with tcp-reset'

    with cluster.packet_filter(
        old, f'INPUT -s {address} {reject}', f'OUTPUT -d {address} {reject}'
    ):
        cluster.expect({old: ('active', f'primary {planes.address(standby)}.*{standby} is down')})
        cluster.settle(LONGER_THAN_RANK_DELAY)

        assert int(offer_to_clients(cluster)['epoch']) == epoch + 1

    assert planes.agreed_primary() == standby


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
    planes.assert_members_are_the_units()


def test_the_control_plane_shrinks_to_its_newest_unit(cluster, planes):
    cluster.assert_never_updated_or_failed()
    newest = cluster.units(CP)[-1]

    for _ in range(2):
        primary = planes.agreed_primary()
        leaving = planes.others(newest)[0] if primary == newest else primary
        cluster.juju.remove_unit(leaving)
        cluster.wait(lambda status, unit=leaving: unit not in status.apps[CP].units)
        planes.assert_members_are_the_units()

    assert [planes.agreed_primary()] == cluster.units(CP)
    cluster.assert_never_updated_or_failed()


def test_a_workers_proxy_that_knows_only_a_departed_server_is_repaired(cluster, planes):
    """This happens if the older units leave between the proxy's refreshes, 30 s apart."""
    (only,) = cluster.units(CP)
    cluster.settle()
    repairs = cluster.count_in_log(WORKER, 'pointing the API proxy')
    gone = json.dumps({'endpoints': ['127.0.0.1:1']})

    cluster.sh(WORKER, f"echo '{gone}' > {PROXY_SERVERS}; systemctl restart {PROXY_SERVICE}")

    cluster.eventually(
        'the repair', lambda: cluster.count_in_log(WORKER, 'pointing the API proxy') > repairs
    )
    cluster.expect({WORKER: ('active', ''), CP: ('active', '^1/1 workers ready')})
    saved = json.loads(cluster.sh(WORKER, f'cat {PROXY_SERVERS}'))
    assert saved == {'endpoints': [planes.address(only)]}
