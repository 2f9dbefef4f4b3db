"""A removed unit is drained and leaves the cluster, whichever hooks Juju runs."""

import pytest
from cluster_kicker.kube import drain
from ops import testing

from tests.unit.cluster_kicker.rig.members import first_control_plane, standby, worker
from tests.unit.cluster_kicker.rig.samples import (
    CA_CERT,
)
from tests.unit.cluster_kicker.rig.unit import Unit


def depart(unit, endpoint, remote_unit):
    unit.staying.discard(unit.name)
    number = int(unit.name.partition('/')[2])
    departed = unit.on.relation_departed(
        unit.relation(endpoint), remote_unit=remote_unit, departing_unit=number
    )
    return unit.hook(departed)


def test_a_control_plane_needs_neither_stop_nor_remove_to_leave():
    unit = depart(standby(), 'peers', 0)

    assert unit.kube.drained == ['cp1']
    assert unit.calls == [('remove', 'cp1'), ('remove with snapshot',)]

    depart(unit, 'peers', 2).hook(unit.on.stop()).hook(unit.on.remove())
    assert (len(unit.kube.drained), len(unit.calls)) == (1, 2)


def test_the_last_member_keeps_its_data_for_the_snapshot_even_if_an_unjoined_peer_stays():
    unit = first_control_plane().relation_changed('peers', {1: {'node': 'cp1'}})
    unit.staying.add('cp/1')
    truststore = unit.machine.root / 'common/var/lib/k8sd/state/truststore'
    truststore.mkdir(parents=True)
    (truststore / 'cp0.yaml').touch()
    unit.staying.discard(unit.name)

    unit.hook(unit.on.relation_broken(unit.relation('peers')))

    assert (unit.kube.drained, unit.calls) == ([], [('remove with snapshot',)])


def test_a_worker_needs_neither_stop_nor_remove_to_leave():
    unit = worker()
    unit.staying.clear()

    unit.hook(unit.on.relation_broken(unit.relation('peers')))

    assert (unit.kube.drained, unit.calls) == (['w0'], [('purge',)])
    assert unit.status == ('maintenance', 'leaving the cluster')


def test_nothing_is_removed_early_unless_the_controller_says_that_the_unit_is_going():
    unit = standby()

    unit.hook(unit.on.relation_broken(unit.relation('peers')))

    assert (unit.kube.drained, unit.calls, unit.status[0]) == ([], [], 'active')


def test_a_control_plane_that_cannot_leave_etcd_keeps_running_as_long_as_it_can():
    unit = standby()
    unit.failing['remove'] = 'no leader'

    depart(unit, 'peers', 0)

    assert len(unit.calls) > 1
    assert set(unit.calls) == {('remove', 'cp1')}
    assert unit.hook(unit.on.remove()).calls[-1] == ('remove with snapshot',)


def test_a_pod_that_cannot_be_evicted_delays_the_units_removal_until_the_deadline():
    unit = worker()
    unit.kube.pods['w0'] = ['default/stuck']

    unit.hook(unit.on.stop()).hook(unit.on.remove())

    assert unit.clock.elapsed == drain.DEADLINE
    assert unit.calls == [('purge',)]


def test_a_removed_worker_does_not_wait_out_the_deadline_for_a_control_plane_that_is_gone():
    unit = worker()
    unit.failing['drain'] = 'connection refused'

    unit.hook(unit.on.stop()).hook(unit.on.remove())

    assert (len(unit.kube.drained), unit.calls) == (3, [('purge',)])


@pytest.mark.parametrize('others_stay', [True, False])
def test_a_control_plane_saves_etcd_its_keys_and_its_flags_before_k8sd_wipes_it(others_stay):
    unit = standby()
    unit.staying = {'cp/0'} if others_stay else set()

    snapshot = depart(unit, 'peers', 0).machine.snapshot

    assert (('remove', 'cp1') in unit.calls) == others_stay
    assert (snapshot / 'cluster-backup/etcd.db').read_text() == 'snapshot of etcd'
    assert (snapshot / 'etc-kubernetes/pki/ca.crt').read_text() == CA_CERT
    assert (snapshot / 'cluster-backup/args/etcd').exists()
    assert (snapshot / 'cluster-backup').stat().st_mode & 0o077 == 0
    assert [path.name for path in unit.machine.root.iterdir()] == ['agents']


def test_a_backup_that_snapd_failed_to_save_is_not_purged_by_the_next_unit():
    unit = standby()
    unit.failing['remove with snapshot'] = 'no space'
    unit.staying.add('cp/0')
    unit.hook(unit.on.stop()).hook(unit.on.remove()).machine.agent_folder(unit.name).rmdir()

    Unit('w', on=unit.machine).deploy()

    assert (unit.machine.snapshot / 'cluster-backup/etcd.db').exists()


def test_the_database_file_is_saved_if_etcd_is_down():
    unit = standby()
    unit.failing['etcd'] = 'connection refused'
    database = unit.machine.common / 'var/lib/etcd/member/snap/db'
    database.parent.mkdir(parents=True)
    database.write_text('database')

    depart(unit, 'peers', 0)

    assert (unit.machine.snapshot / 'cluster-backup/etcd.db').read_text() == 'database'


def test_a_control_plane_that_cannot_save_etcd_says_so_and_still_leaves_it():
    unit = standby()
    unit.failing['etcd'] = 'connection refused'

    depart(unit, 'peers', 0)

    assert unit.calls == [('remove', 'cp1'), ('remove with snapshot',)]
    errors = [line.message for line in unit.ctx.juju_log if line.level == 'ERROR']
    assert [message.partition(':')[0] for message in errors] == ['cannot save etcd']


@pytest.mark.parametrize(
    ('staying', 'expected'),
    [
        (set(), testing.BlockedStatus('no unit is left, so the cluster is gone')),
        ({'cp/0'}, testing.WaitingStatus('waiting for a new leader')),
    ],
)
def test_a_leader_that_leaves_does_not_leave_the_application_active(staying, expected):
    unit = standby(leader=True)
    assert unit.state.app_status.name == 'active'
    unit.staying = set(staying)

    assert depart(unit, 'peers', 0).state.app_status == expected
