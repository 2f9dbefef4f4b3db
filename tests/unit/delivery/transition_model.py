"""The transitions that a charm should get, worked out apart from the ledger.

A watch is a name and a revision here, since readings of different definitions are not compared.
"""

from kicker._reading import from_json


class TransitionModel:
    def __init__(self):
        # What transitions are measured from: the last known readings of an acknowledged kick.
        self.acknowledged = {}
        self.applied = {}  # What the charm's transition handler has made of each watch.
        self.repeatable = set()  # Watches whose transition was committed, but not acknowledged.

    def known_readings(self, probes):
        known = {}
        for watch, (reading, provisional, passing) in probes.items():
            previous = self.acknowledged.get(watch)
            may_be_ready = passing if previous is None else previous.ready
            if reading.state != 'unknown' and not (provisional and may_be_ready):
                known[watch] = reading
        return known

    def acknowledge(self, command):
        self.acknowledged |= command.known
        self.repeatable -= command.known.keys()

    def check(self, command, watches):
        snapshot = command.snapshot
        for name, revision in watches:
            previous = self.acknowledged.get((name, revision))
            reading = command.known.get((name, revision))
            differs = None not in (previous, reading) and not is_same(previous, reading)
            assert name in snapshot['transitions'] or not differs, 'a transition was lost'
            assert name not in snapshot['transitions'] or differs, 'a transition had no change'
            if differs:
                assert from_json(snapshot['previous'][name]) == previous, 'previous is wrong'

    def apply(self, command):
        for watch, reading in command.known.items():
            if watch[0] in command.snapshot['transitions']:
                repeats = watch in self.applied and is_same(self.applied[watch], reading)
                assert not repeats or watch in self.repeatable, 'a transition was repeated'
            self.applied[watch] = reading
            self.repeatable.add(watch)


def is_same(one, other):
    return (one.state, one.data) == (other.state, other.data)
