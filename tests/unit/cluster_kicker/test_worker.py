import json
from unittest import mock

from kicker import Kicker, Reading
from tests.unit.cluster_kicker.rig.members import worker
from tests.unit.cluster_kicker.rig.samples import (
    BLANK_K8SD,
    K8SD,
    NO_ANSWER,
    READY,
    REFUSED,
    SNAP,
    joined,
    stopped,
    token_request,
    url,
)
from tests.unit.cluster_kicker.rig.unit import Unit, grant_token

CONTROL_PLANE = {0: {'endpoint': url(0), 'epoch': '1', 'primary': url(0)}}
REJOINING = token_request('w0', '2', unit='w/0', rejoin='true', **{'public-key': mock.ANY})
UNREAD = Reading('unknown', 'cannot reach the API server')


def test_from_blocked_to_active():
    unit = Unit('w').deploy()
    assert unit.status[0] == 'blocked'
    assert 'juju integrate w:control-plane' in unit.status[1]

    unit.relate('control-plane', 'cp', {0: {}})
    assert unit.status == ('waiting', 'waiting for a control plane that has a cluster')

    unit.relation_changed('control-plane', CONTROL_PLANE)
    assert unit.status == ('waiting', 'waiting for a join token')
    assert unit.bag('control-plane') == token_request('w0', unit='w/0', **{'public-key': mock.ANY})

    unit.relation_changed('control-plane', remote_app_data=grant_token(unit))
    assert unit.calls[-1] == ('join', 'w0', '192.0.2.10:6400', 't1')
    assert unit.ctx.unit_status_history[-1].message == 'joining the cluster'
    assert unit.bag('control-plane') == joined(0)

    unit.kick(node=Reading('not-ready', 'no network'), api_0=READY)
    assert unit.status == ('waiting', 'no network')

    assert unit.kick(node=READY).status == ('active', 'Node is Ready; primary 192.0.2.10:6443')
    assert unit.bag('peers') == {}


def test_a_failed_join_is_retried_with_a_new_token():
    unit = Unit('w').deploy()
    unit.failing['join'] = 'port in use'
    unit.relate('control-plane', 'cp', CONTROL_PLANE, remote_app_data=grant_token(unit))

    assert unit.status == ('waiting', 'cannot join: port in use (retrying)')
    assert 'request' not in unit.bag('control-plane')

    unit.failing.clear()
    unit.fire('retry-join')

    assert unit.bag('control-plane')['request'] == '2'

    unit.relation_changed('control-plane', remote_app_data=grant_token(unit, '2', 't2'))

    assert [call[-1] for call in unit.calls if call[0] == 'join'] == ['t1', 't2']
    assert unit.bag('control-plane') == joined(0)
    assert unit.daemon.timers == {}


def test_a_join_whose_reply_was_lost_counts_as_joined():
    unit = Unit('w').deploy()
    unit.failing['join'] = NO_ANSWER
    unit.relate('control-plane', 'cp', CONTROL_PLANE, remote_app_data=grant_token(unit))
    unit.daemon['k8sd'] = K8SD

    unit.fire('retry-join')

    assert unit.bag('control-plane') == joined(0)


def test_a_stopped_service_is_named_and_reported():
    unit = worker().kick(snap=stopped('kubelet'))

    assert unit.status == ('waiting', 'kubelet is not running')
    assert 'healthy' not in unit.bag('control-plane')

    assert unit.kick(snap=SNAP).status == ('active', 'Node is Ready; primary 192.0.2.10:6443')


def test_it_probes_each_control_plane_directly_and_is_active_while_any_answers():
    unit = worker(control_planes=3)
    assert [unit.daemon.watches[f'api-{n}'].server for n in range(3)] == [url(n) for n in range(3)]

    assert unit.kick(api_0=REFUSED, api_1=REFUSED).status[0] == 'active'
    assert unit.kick(api_2=REFUSED).status == (
        'waiting',
        'the control plane is down: connection refused',
    )
    assert unit.bag('control-plane') == joined(0)  # An outage makes no worker write.


def test_an_unreadable_node_counts_as_ready_only_while_the_proxy_may_be_failing_over():
    unit = worker(control_planes=3)

    assert unit.kick(node=UNREAD, api_0=REFUSED).status[0] == 'active'
    assert unit.fire('failover-grace').status[0] == 'waiting'
    assert unit.kick(node=READY).status[0] == 'active'
    assert unit.daemon.timers == {}

    unit.kick(node=UNREAD, api_1=REFUSED, api_2=REFUSED)
    assert unit.kick(api_1=READY).status[0] == 'waiting'

    assert worker(control_planes=1).kick(node=UNREAD).status[0] == 'waiting'


def test_it_follows_the_highest_epoch_and_then_the_lowest_unit():
    def claims(epochs):
        return {n: {'endpoint': url(n), 'epoch': e, 'primary': url(n)} for n, e in epochs.items()}

    unit = worker(control_planes=3)

    assert '.12:' in unit.relation_changed('control-plane', claims({0: '9', 2: '10'})).status[1]
    assert (
        '.12:'
        in unit.relation_changed('control-plane', claims({0: '1', 2: '2', 10: '2'})).status[1]
    )
    assert '.10:' in unit.relation_changed('control-plane', claims({0: '1', 2: 'junk'})).status[1]


def test_without_the_relation_it_resets_and_can_join_again():
    unit = worker()

    unit.unrelate('control-plane')

    assert [call[0] for call in unit.calls] == ['purge', 'install']
    assert unit.status[0] == 'blocked'

    unit.relate('control-plane', 'cp', CONTROL_PLANE)

    assert unit.bag('control-plane') == REJOINING


def test_a_node_reset_by_hand_asks_to_rejoin():
    unit = worker().kick(k8sd=BLANK_K8SD)

    assert unit.bag('control-plane') == REJOINING


def test_when_its_node_stream_closes_it_does_not_wait_for_the_next_probe(mocker):
    unit = worker()
    check = mocker.patch('kicker.Kicker.check', autospec=True, side_effect=Kicker.check)

    unit.kick(snap=SNAP)
    assert check.call_args_list == []

    unit.kick(node=UNREAD)
    assert [call.args[1] for call in check.call_args_list] == ['api-0']


def test_a_proxy_that_knows_only_departed_control_planes_is_given_the_new_one():
    unit = worker(control_planes=3)
    unit.relation_changed('control-plane', {n: {'endpoint': url(n)} for n in (2, 3)})
    unit.kick(node=UNREAD, api_2=REFUSED, api_3=REFUSED)  # On Juju 4.0 a dead one may linger.
    assert unit.calls == []

    unit.failing['systemctl'] = 'busy'
    unit.kick(api_3=READY)
    unit.failing.clear()
    unit.fire('retry-proxy').kick()

    assert json.loads(unit.machine.proxy_servers.read_text()) == {'endpoints': ['192.0.2.13:6443']}
    assert unit.calls == [('systemctl', 'try-restart', 'snap.k8s.k8s-apiserver-proxy.service')] * 2


def test_a_proxy_that_can_fail_over_by_itself_is_left_alone():
    unit = worker(control_planes=3)

    unit.relation_changed('control-plane', {n: {'endpoint': url(n)} for n in (0, 2, 3)})
    unit.kick(node=UNREAD, api_0=REFUSED, api_3=READY)

    assert unit.calls == []
