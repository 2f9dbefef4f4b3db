"""Options, snap installation, and other behaviour that both roles share."""

import ops
import pytest

from kicker import Reading
from kicker.testing import Timer
from tests.unit.cluster_kicker.rig.members import first_control_plane, worker
from tests.unit.cluster_kicker.rig.samples import (
    BLANK_K8SD,
    NO_ANSWER,
    NO_SNAP,
    SNAP,
)
from tests.unit.cluster_kicker.rig.unit import Unit


def test_an_empty_resource_installs_from_the_channel():
    unit = Unit('cp').deploy().configure()

    assert unit.calls == [('install', '1.35-classic/stable')]
    assert unit.state.workload_version == 'v1.35.7'

    unit.configure(channel='1.36-classic/edge')

    assert unit.calls[1:] == [('purge',), ('install', '1.36-classic/edge')]


def test_a_snap_that_the_charm_did_not_install_is_refreshed_and_k8sd_never_learns_of_it():
    unit = Unit('cp', leader=True)
    unit.machine.has_snap = True
    assert unit.deploy().machine.refresh_lock.exists()

    unit.kick().relation_changed('peers')

    assert [call[0] for call in unit.calls] == ['install', 'bootstrap']
    assert not unit.machine.refresh_lock.exists()


def test_a_node_whose_bootstrap_went_unanswered_is_not_installed_afresh():
    unit = Unit('cp', leader=True)
    unit.failing['bootstrap'] = NO_ANSWER
    unit.deploy().kick().relation_changed('peers')
    unit.machine.role = 'control-plane'

    assert ('purge',) not in unit.configure(channel='1.36-classic/stable').calls


def test_a_resource_is_installed_once_for_each_content():
    unit = Unit('cp').attach('first')
    unit.deploy().configure(channel='latest/edge').hook(unit.on.upgrade_charm())
    unit.attach('second').hook(unit.on.upgrade_charm())

    assert unit.calls == [('install', 'first'), ('purge',), ('install', 'second')]


@pytest.mark.parametrize(
    ('error', 'calls'),
    [
        ('ERROR resource "k8s-snap" not found\n', [('install', '1.35-classic/stable')]),
        ('ERROR resource#cp/k8s-snap not found\n', [('install', '1.35-classic/stable')]),
        ('ERROR unexpected size for stored resource\n', []),
        ('ERROR resource "k8s-snap": blob not found in the object store\n', []),
    ],
)
def test_only_not_found_means_that_no_resource_is_attached(error, calls, mocker):
    mocker.patch.object(ops.Resources, 'fetch', side_effect=ops.ModelError(error))

    unit = Unit('cp').deploy()

    assert unit.calls == calls
    assert unit.status[1].startswith('no workers' if calls else 'cannot fetch the k8s-snap')


def test_a_failed_install_blocks_and_is_retried_only_by_its_timer():
    unit = Unit('w')
    unit.failing['install'] = 'no store\n\x1b here'
    unit.deploy().kick()

    assert unit.status[0] == 'blocked'
    assert unit.status[1].startswith('cannot install: no store  here; retrying')
    assert len(unit.calls) == 1

    delays = []
    for _ in range(7):
        delays.append(unit.daemon.timers['retry-install'].every)
        unit.fire('retry-install')
    assert delays == [5, 10, 20, 40, 80, 120, 120]

    unit.failing.clear()
    unit.fire('retry-install')

    assert 'juju integrate' in unit.status[1]
    assert unit.daemon.timers == {}


def test_new_config_is_tried_at_once():
    unit = Unit('w', channel='nope')
    unit.failing['install', 'nope'] = 'no such channel'

    unit.deploy().configure(channel='latest/edge')

    assert unit.calls == [('install', 'nope'), ('install', 'latest/edge')]


def test_a_retry_timer_lost_with_a_refused_commit_is_set_again():
    unit = Unit('w')
    unit.failing['install'] = 'no store'
    unit.deploy()
    unit.daemon = type(unit.daemon)(unit.ctx)

    unit.kick(snap=NO_SNAP)

    assert unit.daemon.timers == {'retry-install': Timer(every=5)}


def test_a_machine_in_someone_elses_cluster_is_left_alone():
    unit = Unit('cp', leader=True)
    unit.machine.has_snap, unit.machine.role = True, 'control-plane'

    unit.deploy().kick().relation_changed('peers').fire('retry-install')

    assert unit.status[0] == 'blocked'
    assert 'already in a cluster' in unit.status[1]

    unit.hook(unit.on.stop()).hook(unit.on.remove())

    assert unit.calls == []


def test_a_removed_snap_blocks_and_says_how_to_fix_it():
    unit = worker().kick(snap=NO_SNAP)

    assert unit.status[0] == 'blocked'
    assert 'snap install k8s --classic --channel 1.35-classic/stable' in unit.status[1]
    assert unit.calls == []


@pytest.mark.parametrize(
    ('options', 'fix', 'installs'),
    [
        ({'role': 'master'}, 'juju config cp role=control-plane', 0),
        ({'channel': '--devmode x'}, 'juju config cp --reset channel', 0),
        ({'channel': ''}, 'juju config cp --reset channel', 0),
        ({'min-workers': -1}, 'juju config cp min-workers=0', 1),
    ],
)
def test_bad_config_blocks_and_says_how_to_fix_it(options, fix, installs):
    unit = Unit('cp', leader=True, **options).deploy().kick()

    assert unit.status[0] == 'blocked'
    assert fix in unit.status[1]
    assert len(unit.calls) == installs


def test_a_member_keeps_its_role_and_its_watches():
    unit = first_control_plane().configure(role='worker').kick()

    assert unit.status[0] == unit.state.app_status.name == 'blocked'
    assert 'juju config cp role=control-plane' in unit.status[1]
    assert unit.daemon.watches['nodes'] is not None


def test_the_other_roles_endpoint_blocks():
    unit = Unit('cp').deploy().relate('control-plane', 'other')

    assert unit.status[0] == 'blocked'
    assert 'juju remove-relation cp:control-plane other' in unit.status[1]


@pytest.mark.parametrize('state', ['not-ready', 'unknown'])
def test_a_broken_kicker_is_shown(state):
    unit = worker()
    unit.daemon.health = Reading(state, 'the kicker is broken')

    unit.hook(unit.on.update_status())

    assert unit.status == ('waiting', 'status may be stale: the kicker is broken')
    assert unit.calls == []

    unit.daemon.health = Reading('ready')
    assert unit.kick(snap=SNAP).status[0] == 'active'


def test_unit_removal_succeeds_when_the_snap_cannot_be_removed():
    unit = worker()
    unit.failing['purge'] = 'snapd is down'

    unit.hook(unit.on.stop()).hook(unit.on.remove())

    assert unit.calls == [('purge',), ('disable services',)]
    assert unit.status == ('maintenance', 'leaving the cluster')


def test_a_snap_from_the_store_is_held_and_one_from_a_file_is_not():
    assert Unit('w').deploy().snapd.held
    assert not Unit('w').attach('v1.35.7').deploy().snapd.held


@pytest.mark.parametrize('seen_missing', [True, False])
def test_a_snap_that_is_installed_again_by_hand_is_held_again(seen_missing):
    unit = worker()
    if seen_missing:
        unit.kick(snap=NO_SNAP)

    unit.kick(snap=SNAP, k8sd=BLANK_K8SD).hook(unit.on.update_status())

    assert unit.snapd.held
