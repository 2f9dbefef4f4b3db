"""The real monitor on a loop in another thread, so that tests can be plain functions."""

import asyncio
import threading
import time

from kicker._monitor.monitor import Monitor
from tests.unit.probes.feed import DEADLINE, Feed

_TICK = 0.01


class StallProofLoop(asyncio.SelectorEventLoop):
    """Its clock stops while the process does, as on a busy host or in a garbage collection.

    So a short timeout ends a probe where the test makes it hang, and not somewhere on its way.
    """

    def __init__(self):
        self._now = self._read_at = time.monotonic()
        super().__init__()
        self._tick()

    def time(self):
        before, self._read_at = self._read_at, time.monotonic()
        self._now += min(self._read_at - before, 2 * _TICK)
        return self._now

    def call_soon(self, *arguments, **options):
        # From another thread this would not wake a real loop, but the ticks would hide that.
        assert not self.is_running() or asyncio.get_running_loop() is self
        return super().call_soon(*arguments, **options)

    def _tick(self):
        self.call_later(_TICK, self._tick)


class MonitorThread:
    def __init__(self):
        self._loop = StallProofLoop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self._monitor = self.call(Monitor)

    def call(self, function):
        """Call a function on the loop, and return its result."""

        async def call():
            return function()

        return self._run(call())

    def start(self, watch, report=None):
        feed = Feed()
        feed.runner = runner = self.call(lambda: self._monitor.start(watch, report or feed))
        feed.stop = lambda: self.call(runner.stop)
        feed.request_check = lambda done: self.call(
            lambda: runner.check().add_done_callback(lambda _: done())
        )
        return feed

    def close(self):
        self._run(self._monitor.close())

    def end_loop(self):
        """Return the tasks that the monitor left behind."""
        self.call(lambda: None)  # A task that was cancelled ends in the loop's next iteration.
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join(DEADLINE)
        left = asyncio.all_tasks(self._loop)
        self._loop.close()
        return left

    def _run(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result(DEADLINE)
