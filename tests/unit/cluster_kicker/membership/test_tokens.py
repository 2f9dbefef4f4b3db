"""Join tokens for new units."""

from cluster_kicker.membership import sealing

from tests.unit.cluster_kicker.rig.members import first_control_plane, standby
from tests.unit.cluster_kicker.rig.samples import (
    PRIVATE_KEY,
    claim,
    joined,
    member,
    token_request,
)
from tests.unit.cluster_kicker.rig.unit import Unit


def workers_tokens(unit):
    bag = unit.relation('workers').local_app_data
    return {key: sealing.unseal(sealed, PRIVATE_KEY) for key, sealed in bag.items()}


def test_a_workers_token_is_issued_in_a_kick_and_sealed_for_that_unit_alone():
    unit = first_control_plane().relate('workers', 'w', {0: token_request('w0'), 1: {}})
    assert unit.calls == []

    unit.kick().kick().relation_changed('workers')

    assert unit.calls == [('worker token', 'w0')]
    assert workers_tokens(unit) == {'token-w/0': {'token': 'token 1', 'request': '1'}}
    assert 'token 1' not in str(unit.relation('workers').local_app_data)
    assert not unit.state.secrets  # Juju 4.0 grants none to a unit of another model.


def test_a_workers_spent_token_goes_with_the_next_write_and_wakes_no_one_before():
    unit = first_control_plane().relate('workers', 'w', {0: token_request('w0')}).kick()
    before = dict(unit.relation('workers').local_app_data)

    unit.relation_changed('workers', {0: joined(0)}).kick()
    assert unit.relation('workers').local_app_data == before

    unit.relation_changed('workers', {0: joined(0), 1: token_request('w1')}).kick()
    assert list(workers_tokens(unit)) == ['token-w/1']


def test_a_worker_that_asks_again_gets_a_new_token():
    unit = first_control_plane().relate('workers', 'w', {0: token_request('w0')}).kick()

    unit.relation_changed('workers', {0: token_request('w0', '2')}).kick()

    assert workers_tokens(unit) == {'token-w/0': {'token': 'token 2', 'request': '2'}}


def test_a_bad_public_key_is_shown_and_does_not_block_other_workers():
    units = {0: token_request('w0', **{'public-key': 'junk'}), 1: token_request('w1')}

    unit = first_control_plane().relate('workers', 'w', units).kick()

    assert list(workers_tokens(unit)) == ['token-w/1']
    assert 'a unit sent a bad public key' in unit.status[1]


def test_a_refused_token_is_shown_and_retried_and_does_not_block_other_workers():
    unit = first_control_plane()
    unit.failing['worker token', 'w0'] = 'name taken'

    unit.relate('workers', 'w', {0: token_request('w0'), 1: token_request('w1')}).kick()

    assert list(unit.relation('workers').local_app_data) == ['token-w/1']
    assert unit.status[1].endswith('cannot worker token: name taken (retrying)')

    unit.failing.clear()
    unit.fire('retry-worker-tokens')

    assert len(workers_tokens(unit)) == 2
    assert list(unit.daemon.timers) == ['goal-state']  # Until their Nodes are Ready.


def test_a_deposed_leader_writes_nothing_and_the_next_finishes_the_work():
    unit = standby(leader=True).relate('workers', 'w', {0: token_request('w0')})
    unit.change(leader=False)
    assert unit.kick().calls == []

    unit.change(leader=True)
    unit.hook(unit.on.leader_elected())
    assert unit.calls == []

    assert unit.kick().calls == [('worker token', 'w0')]


def test_rejoining_frees_the_name_unless_another_unit_has_it():
    units = {
        0: token_request('w0', rejoin='true'),
        1: token_request('w2', rejoin='true'),
        2: joined(2),
    }

    unit = first_control_plane().relate('workers', 'w', units).kick()

    assert unit.calls == [('force', 'w0'), ('worker token', 'w0'), ('worker token', 'w2')]


def new_peer(number):
    return Unit('cp', number).deploy().relation_changed('peers', {0: member(0, **claim(1, 0))})


def test_the_primary_admits_peers_one_at_a_time_and_needs_no_leadership():
    unit = first_control_plane()
    unit.change(leader=False)
    first, second = new_peer(1), new_peer(2)

    unit.relation_changed('peers', {1: first.bag('peers'), 2: second.bag('peers')}).fire(
        'members'
    ).kick()

    assert unit.calls == [('peer token', 'cp1')]
    assert not unit.state.secrets  # Juju 4.0 would refuse to grant one.
    assert 'token 1' not in str(unit.bag('peers'))
    assert first.relation_changed('peers', {0: unit.bag('peers')}).calls[-1][-1] == 'token 1'

    unit.relation_changed('peers', {1: first.bag('peers'), 2: second.bag('peers')}).fire('members')

    assert unit.calls[1:] == [('peer token', 'cp2')]
    assert [key for key in unit.bag('peers') if key.startswith('token-')] == ['token-cp/2']


def test_a_sealed_token_is_of_no_use_to_another_unit():
    unit = (
        first_control_plane()
        .relation_changed('peers', {1: new_peer(1).bag('peers')})
        .fire('members')
    )
    misdirected = {**unit.bag('peers'), 'token-cp/2': unit.bag('peers')['token-cp/1']}

    other = new_peer(2).relation_changed('peers', {0: misdirected})

    assert other.status[0] == 'blocked'
    assert [call[0] for call in other.calls] == ['install']
    assert other.bag('peers')['request'] == '1'


def test_a_worker_in_another_model_finds_its_token_under_its_own_name():
    units = {0: token_request('w0', unit='w/0'), 1: {}}
    unit = first_control_plane().relate('workers', 'remote-5f3a', units).kick()
    unit.relation_changed('workers', {**units, 1: token_request('w1', unit='w/1')}).kick()

    assert workers_tokens(unit) == {
        'token-w/0': {'token': 'token 1', 'request': '1'},
        'token-w/1': {'token': 'token 2', 'request': '1'},
    }
