"""Units that are already in a cluster, for a test to start from."""

import functools
import shutil

from tests.unit.cluster_kicker.rig.samples import (
    K8SD,
    READY,
    SNAP,
    claim,
    member,
    nodes,
    url,
)
from tests.unit.cluster_kicker.rig.unit import Unit, grant_token


def _resume(unit, fresh, **readings):
    """Copy a cached unit's state into `fresh`, which saves each test about six dispatches."""
    fresh.change(relations=unit.state.relations, stored_states=unit.state.stored_states)
    shutil.copytree(unit.machine.root, fresh.machine.root, dirs_exist_ok=True)
    fresh.machine.write_node_files()  # They hold paths of the other machine.
    fresh.machine.has_snap, fresh.machine.role = True, unit.machine.role
    fresh.staying = set(unit.staying)
    return fresh.kick(snap=SNAP, k8sd=K8SD, **readings)


@functools.cache
def _bootstrapped():
    return Unit('cp', leader=True).deploy().kick().relation_changed('peers')


def first_control_plane(**config):
    """cp/0: the leader, which has bootstrapped the cluster and is its primary."""
    unit = Unit('cp', leader=True, **config)
    return _resume(_bootstrapped(), unit, api=READY, nodes=nodes('cp0'))


@functools.cache
def _joined_peer():
    others = {n: member(n, **claim(1, 0)) for n in (0, 2)}
    unit = Unit('cp', 1).deploy()
    unit.staying |= {'cp/0', 'cp/2'}
    app_data = {'bootstrapper': 'cp/0', 'bootstrapped': 'true'}
    unit.relation_changed(
        'peers', {**others, 0: {**others[0], **grant_token(unit)}}, local_app_data=app_data
    )
    unit.edit('peers', peers_data=others)
    return unit


def standby(*, leader=False):
    """cp/1: one of three control planes, of which cp/0 is the primary."""
    unit = Unit('cp', 1, leader=leader, **{'min-workers': 0})
    ready = dict.fromkeys(['api', 'api_0', 'api_2'], READY)
    return _resume(_joined_peer(), unit, nodes=nodes('cp0', 'cp1', 'cp2'), **ready)


@functools.cache
def _joined_worker(control_planes):
    units = {n: {'endpoint': url(n)} for n in range(control_planes)}
    units[0] |= {'epoch': '1', 'primary': url(0)}
    unit = Unit('w').deploy()
    return unit.relate('control-plane', 'cp', units, remote_app_data=grant_token(unit))


def worker(control_planes=1):
    """w/0, joined and Ready."""
    probes = {f'api_{n}': READY for n in range(control_planes)}
    return _resume(_joined_worker(control_planes), Unit('w'), node=READY, **probes)
