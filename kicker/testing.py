"""Test a charm's kicks with ``ops.testing``, and no machine.

::

    ctx = ops.testing.Context(MyCharm)
    with kicker.testing.Daemon(ctx) as daemon:
        daemon['db'] = kicker.Reading('not-ready', 'postgresql.service failed')
        state = daemon.kick(ops.testing.State())
    assert state.unit_status == ops.WaitingStatus('postgresql.service failed')

``Daemon(harness)`` does the same for a ``Harness``, whose kicks take no state.
"""

from ._testing.daemon import Daemon, Timer

__all__ = ['Daemon', 'Timer']
