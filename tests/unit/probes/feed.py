"""Collects a watch's readings, for tests to wait on."""

import itertools
import queue
import threading
import time

DEADLINE = 10.0
# A period so long that only a push or a hint can explain a new reading.
NEVER = 3600


class Feed:
    def __init__(self, deadline=DEADLINE):
        self.readings = []
        self.request_check = None  # Takes a function, to call after the check's reading.
        self._deadline = deadline
        self._arrived = threading.Condition()
        self._seen = 0

    def __call__(self, reading):
        with self._arrived:
            self.readings.append(reading)
            self._arrived.notify_all()

    @property
    def changes(self):
        return [reading for reading, _ in itertools.groupby(self.readings)]

    def until(self, state=None, reason='', /, **data):
        """Return the next reading like this, after the one that was last returned."""

        def find():
            for index, reading in enumerate(self.readings[self._seen :], self._seen):
                alike = state in (None, reading.state) and reason in reading.reason
                if alike and data.items() <= reading.data.items():
                    self._seen = index + 1
                    return [reading]
            return []

        with self._arrived:
            found = self._arrived.wait_for(find, self._deadline)
        assert found, f'no reading like {state, reason, data}; the last were {self.changes[-6:]}'
        return found[0]

    def check(self):
        """Return a fresh reading, and pass over all earlier ones."""
        counts = queue.Queue()  # Counted at once, since more may come before this thread wakes.
        self.request_check(lambda: counts.put(len(self.readings)))
        self._seen = counts.get(timeout=self._deadline)
        return self.readings[self._seen - 1]


def eventually(condition):
    deadline = time.monotonic() + DEADLINE
    while not condition():
        assert time.monotonic() < deadline, 'the condition never held'
        time.sleep(0.005)
