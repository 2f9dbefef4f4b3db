"""Applies the operations that hooks and the command send to the ledger."""

from __future__ import annotations

import math

from .._protocol.messages import Operation
from .ledger import Ledger


def apply(ledger: Ledger, operation: Operation, *, age: float) -> None:
    """Apply an operation that was sent `age` seconds ago."""
    if operation['do'] == 'schedule':
        ledger.schedule(
            operation['name'],
            after=operation['after'] - age,
            every=operation['every'],
            jitter=operation.get('jitter', 0.0),
            data=operation.get('data'),
            handling=operation['handling'],
        )
    elif operation['do'] == 'cancel':
        ledger.cancel(operation['name'], handling=operation['handling'])
    elif operation['do'] == 'notify':
        ledger.notify(operation['key'], operation['data'])
    elif operation['do'] == 'leader-work':
        ledger.request_leader_work(operation['key'])
    elif operation['do'] == 'pause':
        ledger.pause(math.inf if operation['for'] is None else operation['for'] - age)
    elif operation['do'] == 'kick':
        ledger.mark_all_changed()
        ledger.kicks_by_hand += operation.get('by_hand', False)
    elif operation['do'] == 'resume':
        ledger.resume()
    else:
        raise ValueError(f'cannot apply the operation {operation["do"]!r}')
