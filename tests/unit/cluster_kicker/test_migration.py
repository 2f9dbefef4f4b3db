"""What earlier revisions of the charm stored opens whole, and a refresh disturbs nothing.

Each file in stored/ holds what that commit's charm wrote under its own unit tests' rig: its stored
state, its record of the snap's owner, and its relations.
"""

import json
import pathlib

import pytest
from cluster_kicker.membership import sealing
from ops import testing

from kicker import Reading
from tests.unit.cluster_kicker.rig.fleet import NEXT
from tests.unit.cluster_kicker.rig.samples import (
    K8SD,
    PRIVATE_KEY,
    READY,
    SNAP,
    joined,
    nodes,
    token_request,
)
from tests.unit.cluster_kicker.rig.unit import Unit, verbs

STORED = {
    (path.stem, name): sample
    for path in sorted(pathlib.Path(__file__).with_name('stored').glob('*.json'))
    for name, sample in json.loads(path.read_text()).items()
}
MEMBERS = [key for key, sample in STORED.items() if sample['memory']['member']]
RELEASED = ['dc9b1e2', '3ad985e']
RENAMED = {'vanished': 'removed_units', 'vanished_relations': 'deleted_relations'}


def restore(commit, name, *, on=None):
    """Return the unit as it is just before its first hook on this charm."""
    sample = STORED[commit, name]
    app, number = sample['unit'].split('/')
    unit = Unit(app, int(number), leader=sample['unit'] == 'cp/0', on=on, **{'min-workers': 0})
    unit.change(relations=[relation(*item) for item in sample['relations'].items()])
    unit.staying |= {f'{app}/{n}' for n in unit.relation('peers').peers_data}
    if on is None:
        unit.machine.has_snap, unit.machine.role = True, unit.state.config['role']
    if sample['owner_record']:
        unit.machine.owner_record.write_text(json.dumps(sample['owner_record']))
    for watch in ('api', 'api-0', 'api-1', 'api-2', 'node'):
        unit.daemon[watch] = READY
    unit.daemon['snap'], unit.daemon['k8sd'] = SNAP, K8SD
    unit.daemon['nodes'] = nodes('cp0', 'cp1', 'cp2', 'w0')
    return unit.set_stored_state(sample['memory'])


def relation(endpoint, sample):
    fields = {key: value for key, value in sample.items() if key != 'units'}
    units = {int(number): data for number, data in sample['units'].items()}
    if endpoint == 'peers':
        return testing.PeerRelation(endpoint, peers_data=units, **fields)
    app = {'workers': 'w', 'control-plane': 'cp', 'api': 'client'}[endpoint]
    return testing.Relation(endpoint, remote_app_name=app, remote_units_data=units, **fields)


def refresh(unit):
    return unit.hook(unit.on.upgrade_charm()).kick()


def remove(unit):
    return unit.hook(unit.on.stop()).hook(unit.on.remove())


@pytest.mark.parametrize(('commit', 'name'), STORED)
def test_every_stored_value_is_kept(commit, name):
    unit = restore(commit, name)
    unit.change(leader=True)
    before = {RENAMED.get(key, key): value for key, value in unit.get_stored_state().items()}
    del before['format']
    before['failures'] = {s: {'blocks': False, **f} for s, f in before['failures'].items()}

    after = unit.hook(unit.on.leader_elected()).get_stored_state()  # The charm ignores it.

    assert {key: after[key] for key in before} == before
    assert after['owner']


@pytest.mark.parametrize(('commit', 'name'), MEMBERS)
def test_a_member_is_refreshed_in_place_among_units_that_are_not_yet(commit, name):
    unit = refresh(restore(commit, name))

    assert (unit.status[0], unit.calls, unit.kube.drained) == ('active', [], [])
    assert json.loads(unit.machine.owner_record.read_text()) == {
        'unit': unit.name,
        'installed-snap': True,
    }
    for endpoint, sample in STORED[commit, name]['relations'].items():
        assert unit.bag(endpoint).items() >= sample['local_unit_data'].items()


@pytest.mark.parametrize('commit', RELEASED)
def test_a_token_that_was_put_in_a_secret_is_issued_again_once_its_worker_is_refreshed(commit):
    unit = refresh(restore(commit, 'primary'))
    assert unit.relation('workers').local_app_data['token-w/1'].startswith('secret:')

    unit.relation_changed('workers', {0: joined(0), 1: token_request('w1')}).kick()

    sealed = unit.relation('workers').local_app_data['token-w/1']
    assert sealing.unseal(sealed, PRIVATE_KEY) == {'token': 'token 1', 'request': '1'}


@pytest.mark.parametrize('commit', RELEASED)
def test_a_new_worker_waits_while_the_leader_puts_its_token_in_a_secret(commit):
    theirs = STORED[commit, 'primary']['relations']['workers']
    units, app_data = {0: theirs['local_unit_data']}, theirs['local_app_data']

    unit = Unit('w', 1).deploy().relate('control-plane', 'cp', units, remote_app_data=app_data)

    assert unit.kick().status == ('waiting', 'waiting for a join token')
    assert verbs(unit) == ['install']


@pytest.mark.parametrize('commit', RELEASED)
def test_a_refused_join_does_not_count_as_joined(commit):
    unit = refresh(restore(commit, 'refused'))

    assert unit.status == ('waiting', 'cannot join: versions differ (retrying)')
    assert ('joined' not in unit.bag('peers'), unit.calls) == (True, [])


@pytest.mark.parametrize(
    ('name', 'wait'),
    [('standby', 'waits for cp/0 to have the same target'), ('worker', 'waits for its turn')],
)
def test_an_upgrade_waits_for_units_that_publish_no_release(name, wait):
    unit = refresh(restore('dc9b1e2', name)).configure(channel=NEXT)

    assert unit.status[1].endswith(wait)
    assert (unit.calls, unit.kube.drained) == ([], [])


def test_a_snap_that_was_not_held_is_held():
    assert refresh(restore('dc9b1e2', 'worker')).snapd.held


def test_a_snap_whose_revision_was_not_stored_is_not_installed_again():
    unit = restore('dc9b1e2', 'worker')
    primary = STORED['3ad985e', 'primary']['relations']['workers']['local_unit_data']
    unit.edit('control-plane', remote_units_data={0: primary})
    unit.daemon['snap'] = Reading('unknown', 'not probed yet')

    refresh(unit).kick(snap=SNAP)

    assert ('target' not in unit.bag('control-plane'), unit.calls) == (True, [])


def test_a_member_whose_name_was_not_stored_reads_it_from_k8sd():
    unit = restore('dc9b1e2', 'standby')
    unit.host = 'renamed'
    folder = unit.machine.common / 'var/lib/k8sd/state'
    folder.mkdir(parents=True)
    (folder / 'daemon.yaml').write_text('name: cp1\naddress: 192.0.2.11:6400\n')

    refresh(unit)

    assert (unit.bag('peers')['node'], unit.status[0]) == ('cp1', 'active')


@pytest.mark.parametrize('first_hook', ['upgrade_charm', 'stop'])
def test_of_two_units_on_a_machine_the_one_with_the_nodes_role_owns_the_snap(first_hook):
    owner = restore('dc9b1e2', 'standby')
    second = restore('dc9b1e2', 'worker', on=owner.machine)

    for unit in (second, owner):
        remove(unit.hook(getattr(unit.on, first_hook)()))

    assert second.calls == []
    assert verbs(owner)[-1] == 'remove with snapshot'


def test_a_unit_that_shares_the_owners_machine_is_blocked():
    owner = refresh(restore('dc9b1e2', 'standby'))

    second = refresh(restore('dc9b1e2', 'primary', on=owner.machine))

    assert second.status[1].startswith('cp/1 owns the k8s snap on this machine')
    assert remove(second).calls == []


def test_if_the_owner_cannot_be_recorded_the_hook_fails_and_its_retry_records_it():
    unit = restore('dc9b1e2', 'worker')
    in_the_way = unit.machine.owner_record.with_name('.owner.json.new')
    in_the_way.mkdir()

    with pytest.raises(Exception, match='cannot write'):
        refresh(unit)
    in_the_way.rmdir()

    assert verbs(remove(refresh(unit))) == ['purge']
