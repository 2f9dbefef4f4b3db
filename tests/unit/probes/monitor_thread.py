"""The real monitor on a loop in another thread, so that tests can be plain functions."""

import asyncio
import threading

from kicker._monitor.monitor import Monitor
from tests.unit.probes.feed import DEADLINE, Feed


class MonitorThread:
    def __init__(self):
        self._loop = asyncio.new_event_loop()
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
