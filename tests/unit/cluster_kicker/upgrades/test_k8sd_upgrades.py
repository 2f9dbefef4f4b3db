"""k8sd's own record of an upgrade is closed, or the status says why it is open."""

from cluster_kicker.machine import releases
from cluster_kicker.machine.releases import Release

from kicker import Reading
from tests.unit.cluster_kicker.rig.fleet import (
    LATER,
    NEXT,
    Fleet,
    change_channel,
    upgraded_control_plane,
    versions,
)
from tests.unit.cluster_kicker.rig.members import first_control_plane
from tests.unit.cluster_kicker.rig.samples import (
    CHANNEL,
    READY,
    REFUSED,
    joined,
    nodes,
)


def test_k8sds_upgrade_stays_open_with_the_reason_until_a_worker_has_caught_up():
    fleet = upgraded_control_plane(workers=1)
    control_plane, behind = fleet.units
    assert control_plane.kube.upgrade_is_open
    assert 'upgrade or remove w/0, which has v1.35.7' in control_plane.status[1]

    change_channel([behind])
    assert fleet.exchange().control_planes[0].kube.upgrade_is_open

    fleet.wait(LATER)
    assert not control_plane.kube.upgrade_is_open
    assert 'upgrad' not in control_plane.status[1]


def test_k8sds_open_upgrade_is_shown_while_a_dead_worker_holds_up_the_rollout():
    fleet = upgraded_control_plane(workers=1)
    control_plane, dead = fleet.units
    dead.kube.pods['w0'] = ['default/slow']
    change_channel([dead])
    assert 'open' not in fleet.exchange().units[0].status[1]

    assert 'open' not in control_plane.kick(nodes=Reading('unknown')).state.app_status.message

    control_plane.kick(nodes=nodes('cp0', not_ready=['w0']))

    assert control_plane.status[1].endswith('open: wait for w/0 to be Ready (retrying)')


def test_k8sds_upgrade_is_closed_when_a_worker_has_the_version_on_another_architecture():
    theirs = releases.dumps(Release(NEXT, 'v1.36.0', '999', 'riscv64'))
    unit = first_control_plane().relate('workers', 'w', {0: {**joined(0), 'release': theirs}})
    unit.configure(channel=NEXT).kick(kubelet=READY)
    assert unit.kube.upgrade_is_open

    unit.clock.sleep(LATER)

    assert not unit.fire('upgrade').kube.upgrade_is_open


def test_k8sds_upgrade_is_closed_after_a_rollback():
    fleet = Fleet(2, 1)
    first = fleet.units[0]
    first.daemon['kubelet'] = REFUSED
    change_channel(fleet.control_planes)
    assert fleet.exchange().wait(LATER).units[0].kube.upgrade_is_open

    change_channel(fleet.control_planes, CHANNEL)
    fleet.exchange()
    first.daemon['kubelet'] = READY

    assert versions(fleet.wait(LATER)) == ['v1.35.7'] * 3
    assert not first.kube.upgrade_is_open


def test_k8sds_upgrades_are_not_read_again_while_no_release_changes():
    unit = first_control_plane()
    unit.kube.upgrade_is_open = True

    assert unit.relate('workers', 'w', {0: joined(0)}).kick().kube.upgrade_is_open
