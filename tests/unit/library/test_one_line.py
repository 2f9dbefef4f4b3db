"""What a charm with a Workload watch and `update_status=True` tells its daemon."""

import ops
import pytest
from ops.testing import State

import kicker.testing
from kicker import File, Kicker, Workload
from kicker._charm.simulated_backend import SimulatedBackend
from kicker._daemon.juju_exec import interpret
from kicker._names import RECHECK
from kicker._protocol.kick_output import UnitStatus, acknowledgement

from .charms import context


def one_line(update_status=True):
    def setup(charm):
        Kicker(charm, {'all': Workload(), 'file': File('/a')}, update_status=update_status)
        Kicker(charm, {'all': Workload()}, key='library')
        charm.when(charm.on.update_status, lambda _: setattr(charm.unit, 'status', blocked))

    blocked = ops.BlockedStatus('no "db"\n')
    return context(setup)


@pytest.mark.parametrize(
    ('update_status', 'paced', 'status'),
    [(True, ['all'], UnitStatus.of('blocked', 'no "db"\n')), (False, None, None)],
)
def test_a_kick_reports_the_status_that_it_left(mocker, update_status, paced, status):
    acknowledge, ctx = mocker.spy(SimulatedBackend, 'acknowledge'), one_line(update_status)
    with kicker.testing.Daemon(ctx) as daemon:
        daemon.kick(State(unit_status=ops.ActiveStatus()))
        assert daemon._backend.last_settings().to_json().get('paced') == paced
    printed = acknowledgement(*acknowledge.call_args.args[1:])
    assert interpret(0, printed, '').status == status


def test_a_refresh_keeps_the_daemons_own_timer():
    ctx = one_line()
    with kicker.testing.Daemon(ctx) as daemon:
        daemon._backend.ledger.schedule(RECHECK, after=1)
        ctx.run(ctx.on.upgrade_charm(), State())
        assert RECHECK in daemon.timers
