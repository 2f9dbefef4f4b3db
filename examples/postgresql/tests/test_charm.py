"""Run from the charm's folder: PYTHONPATH=src pytest tests"""

from unittest import mock

import ops
import postgresql as real
import pytest
from ops import testing

import kicker
import kicker.testing
from charm import RETRY_DELAY, PostgresqlCharm

pytestmark = pytest.mark.filterwarnings('ignore:Harness is deprecated')

HERE, THERE = '192.0.2.1', '192.0.2.2'
READY = kicker.Reading('ready')
DOWN = kicker.Reading('not-ready', 'no response')
REPLICA = kicker.Reading('ready', data={'role': 'replica'})
SILENT = kicker.Reading('unknown', 'PostgreSQL does not answer')


def primary(timeline):
    return kicker.Reading('ready', data={'role': 'primary', 'timeline': timeline})


@pytest.fixture(autouse=True)
def postgresql():
    unchanged = {
        name: getattr(real, name) for name in ('HOME', 'CERTIFICATE', 'Error', 'endpoint')
    }
    with mock.patch('charm.postgresql', autospec=True) as postgresql:
        postgresql.configure_mock(**unchanged)
        postgresql.standby_signal.return_value = '/data/standby.signal'
        postgresql.is_set_up.return_value = True
        postgresql.is_retired.return_value = False
        yield postgresql


@pytest.fixture
def harness():
    harness = testing.Harness(PostgresqlCharm)
    harness.add_network(HERE)
    harness.add_relation('cluster', 'postgresql', unit_data={})
    harness.add_relation('database', 'client')
    harness.set_leader()
    yield harness
    harness.cleanup()


@pytest.fixture
def daemon(harness):
    with kicker.testing.Daemon(harness) as daemon:
        harness.begin()
        daemon['server'] = daemon['disk'] = daemon['certificate'] = READY
        yield daemon


def add_primary(harness, timeline):
    peers = harness.model.get_relation('cluster').id
    harness.add_relation_unit(peers, 'postgresql/1')
    harness.update_relation_data(peers, 'postgresql/1', {'address': THERE, 'timeline': timeline})


def endpoint(harness):
    return harness.model.get_relation('database').data[harness.model.app].get('endpoint')


def status(harness):
    harness.evaluate_status()
    return harness.model.unit.status


def test_the_first_leader_becomes_the_primary(harness, daemon, postgresql):
    postgresql.is_set_up.return_value = False
    harness.charm.on.start.emit()
    assert status(harness) == ops.WaitingStatus('waiting for the primary')
    assert daemon.watches['role'] is None

    daemon.kick()
    peers = harness.model.get_relation('cluster')
    daemon.will_read('server', DOWN)
    with pytest.raises(TimeoutError, match='no response'):
        harness.charm.on['cluster'].relation_changed.emit(peers, harness.model.app)
    postgresql.set_up_primary.assert_not_called()

    daemon.will_read('server', DOWN, READY)
    harness.charm.on['cluster'].relation_changed.emit(peers, harness.model.app)

    password = harness.model.get_secret(label='replication').get_content()['password']
    postgresql.set_up_primary.assert_called_once_with(password)


def test_a_copy_waits_for_the_primary_and_is_tried_again(harness, daemon, postgresql):
    postgresql.is_set_up.return_value = False
    harness.model.app.add_secret({'password': 'word'}, label='replication')
    peers = harness.model.get_relation('cluster')
    peers.data[harness.model.app]['first-primary'] = 'postgresql/1'
    postgresql.set_up_replica.side_effect = [real.Error('refused'), None]

    add_primary(harness, '1')
    daemon.kick()
    postgresql.set_up_replica.assert_not_called()

    daemon['source'] = READY
    daemon.kick()
    assert daemon.retry_after == RETRY_DELAY

    daemon.kick()
    assert postgresql.set_up_replica.mock_calls == [mock.call(THERE, 'word')] * 2
    assert daemon.retry_after is None


def test_a_promotion_moves_the_endpoint_and_analyzes_once(harness, daemon, postgresql):
    add_primary(harness, '1')
    daemon['role'] = REPLICA
    daemon.kick()
    assert endpoint(harness) == f'{THERE}:5432'
    postgresql.follow.assert_called_with(THERE)
    postgresql.analyze.assert_not_called()

    daemon['role'] = primary(2)
    daemon.kick()
    assert endpoint(harness) == f'{HERE}:5432'
    postgresql.analyze.assert_called_once_with()

    daemon.restart()
    for reading in primary(2), SILENT, primary(2):
        daemon['role'] = reading
        daemon.kick()
    postgresql.analyze.assert_called_once_with()


def test_a_primary_retires_when_another_is_promoted(harness, daemon, postgresql):
    daemon['role'] = primary(1)
    daemon.kick()
    assert endpoint(harness) == f'{HERE}:5432'

    add_primary(harness, '2')
    postgresql.retire.assert_called_once_with()

    postgresql.is_retired.return_value = True
    daemon.kick()
    assert endpoint(harness) == f'{THERE}:5432'
    assert status(harness) == ops.BlockedStatus('the server is retired: remove this unit')


def test_a_server_that_was_retired_by_hand_is_no_longer_published(harness, daemon, postgresql):
    daemon['role'] = primary(1)
    daemon.kick()

    postgresql.is_retired.return_value = True
    harness.charm.on.start.emit()
    daemon.kick()
    assert endpoint(harness) is None


def test_status_follows_the_watches(harness, daemon):
    daemon['role'] = primary(1)
    daemon.kick()
    assert status(harness) == ops.ActiveStatus('primary')

    daemon['disk'] = kicker.Reading('not-ready', 'it is full')
    daemon.kick()
    assert status(harness) == ops.WaitingStatus('disk: it is full')


def test_a_renewed_certificate_is_loaded(daemon, postgresql):
    daemon['certificate'] = kicker.Reading('not-ready', 'it expires soon')
    daemon.kick()
    postgresql.reload.assert_not_called()

    daemon['certificate'] = READY
    daemon.kick()
    postgresql.reload.assert_called_once_with()


def test_a_notice_from_postgres_shows_the_backup(harness, daemon):
    daemon['role'] = REPLICA

    daemon.notify('backup', user='postgres', data={'time': '2026-01-02T03:04Z'})

    assert status(harness) == ops.ActiveStatus('replica, backed up 2026-01-02T03:04Z')
