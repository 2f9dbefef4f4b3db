"""What a charm with a Workload watch and `update_status=True` tells its daemon."""

import ops
import pytest
from ops.testing import State

import kicker.testing
from kicker import ChangedEvent, File, Kicker, Reading, Workload
from kicker._daemon.juju_exec import interpret
from kicker._protocol.kick_output import acknowledgement
from kicker._testing.backend import SimulatedBackend

from .charms import context


def one_line(update_status=True):
    def setup(charm):
        Kicker(charm, {'all': Workload(), 'file': File('/a')}, update_status=update_status)
        Kicker(charm, {'all': Workload()}, key='library')
        charm.when(charm.on.update_status, lambda _: setattr(charm.unit, 'status', blocked))

    blocked = ops.BlockedStatus('no "db"\n')
    return context(setup)


@pytest.mark.parametrize(
    ('update_status', 'paced', 'status'), [(True, ['all', 'file'], 'blocked'), (False, None, None)]
)
def test_a_kick_reports_the_status_that_it_left(mocker, update_status, paced, status):
    acknowledge, ctx = mocker.spy(SimulatedBackend, 'acknowledge'), one_line(update_status)
    with kicker.testing.Daemon(ctx) as daemon:
        daemon.kick(State(unit_status=ops.ActiveStatus()))
        assert daemon._backend.last_settings().to_json().get('paced') == paced
    printed = acknowledgement(*acknowledge.call_args.args[1:])
    assert interpret(0, printed, '').status == status


def test_when_the_daemon_withholds_update_status_the_charms_own_events_still_come(mocker):
    ctx = one_line()
    mocker.patch.object(SimulatedBackend, 'admits_update_status', return_value=False)
    with kicker.testing.Daemon(ctx) as daemon:
        daemon['file'] = Reading('ready')
        daemon.kick(State())
    assert ChangedEvent in emitted(ctx)
    assert ops.UpdateStatusEvent not in emitted(ctx)


@pytest.mark.parametrize(
    ('hook', 'holds_back'), [('install', True), ('start', True), ('config_changed', False)]
)
def test_update_status_does_not_come_while_install_or_start_is_deferred(hook, holds_back):
    def setup(charm):
        Kicker(charm, {'all': Workload()}, update_status=True)
        charm.when(getattr(charm.on, hook), lambda event: is_member or event.defer())

    ctx, is_member = context(setup), False
    with kicker.testing.Daemon(ctx) as daemon:
        state = daemon.kick(ctx.run(getattr(ctx.on, hook)(), State()))
        assert (ops.UpdateStatusEvent not in emitted(ctx)) == holds_back
        is_member = True
        daemon.kick(state)
    assert ops.UpdateStatusEvent in emitted(ctx)


def emitted(ctx):
    return {type(event) for event in ctx.emitted_events}
