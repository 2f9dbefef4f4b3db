"""The orders that hooks and the command line give the ledger. They are stored, so keep them."""

from __future__ import annotations

import math

from .._inbox import Order
from .ledger import Ledger


def carry_out(ledger: Ledger, order: Order, *, age: float) -> None:
    """Obey an order that was given `age` seconds ago."""
    match order['do']:
        case 'schedule':
            ledger.schedule(
                order['name'],
                after=order['after'] - age,
                every=order['every'],
                handling=order['handling'],
            )
        case 'cancel':
            ledger.cancel(order['name'], handling=order['handling'])
        case 'notify':
            ledger.notify(order['key'], order['data'])
        case 'leader-work':
            ledger.request_leader_work(order['key'])
        case 'kick':
            ledger.owe_everything()
        case 'pause':
            ledger.pause(math.inf if order['for'] is None else order['for'] - age)
        case 'resume':
            ledger.resume()
        case other:
            raise ValueError(f'cannot obey the order {other!r}')
