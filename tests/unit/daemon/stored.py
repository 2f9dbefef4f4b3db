"""A daemon's ledger and store, with no loop, sockets or probes."""

import random

from kicker import _clock
from kicker._daemon.store import Store
from kicker._delivery.ledger import Ledger
from kicker._delivery.user_notices import UserNotices


class Stored:
    def __init__(self, paths, clock=_clock.uptime):
        self.ledger = Ledger(clock, random.Random())
        self.users = UserNotices(self.ledger, clock)
        self.users.senders = {'': ['postgres', 'mysql'], 'backup': ['barman']}
        self.store = Store(paths, self.ledger, self.users)
        self.store.empty_inbox()

    def remaining(self, timer):
        return self.ledger.timers[timer].due - _clock.uptime()

    def send(self, user, key='promoted', **more):
        answer = self.users.take(user, {'do': 'notify', 'key': key, **more})
        self.store.save()
        return answer

    def deliver(self, reading, name='ip', **options):
        self.ledger.record(name, reading, **options)
        shown = self.ledger.show_transitions()
        self.ledger.acknowledge(self.ledger.generation, {})
        self.store.save()
        return shown
