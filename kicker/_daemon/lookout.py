"""Keeps the defined watches running, and brings their readings to the loop's thread."""

from __future__ import annotations

import dataclasses
import datetime
import time
from collections.abc import Callable, Mapping

from .._reading import UNREAD, Reading
from .._settings import Spec, digest
from .._text import describe
from .._watches.monitor import Monitor, Running
from .._watches.specs import from_spec
from .ledger import Ledger
from .loop import Loop


@dataclasses.dataclass
class Post:
    spec: Spec
    digest: int
    ledger: Ledger
    reading: Reading = UNREAD
    running: Running | None = None  # None for a watch that could not be defined.
    probed: float | None = None  # By the wall clock, for people.


class Lookout:
    def __init__(self, loop: Loop, on_change: Callable[[str, Reading], None]) -> None:
        self._loop = loop
        self._on_change = on_change
        self._monitor = Monitor()
        self.posts: dict[str, Post] = {}

    def define(self, specs: Mapping[str, Spec], ledger_of: Callable[[str], Ledger]) -> None:
        """Run exactly these watches. Those that are unchanged keep their readings."""
        for name, post in list(self.posts.items()):
            gone = name not in specs or post.ledger is not ledger_of(name)
            if gone or post.spec != specs[name]:
                del self.posts[name]
                if post.running:
                    post.running.stop()
                if gone:
                    post.ledger.forget(name)
        for name, spec in specs.items():
            if name not in self.posts:
                self._start(name, spec, ledger_of(name))

    def check(self, name: str, done: Callable[[], None]) -> None:
        """Probe now, and call `done` once the ledger has the result."""
        if running := self.posts[name].running:
            running.check(lambda: self._loop.call(done))
        else:
            done()

    def close(self) -> None:
        self._monitor.close()
        self._monitor.wait_closed()

    def _start(self, name: str, spec: Spec, ledger: Ledger) -> None:
        post = self.posts[name] = Post(spec, digest(spec), ledger)
        ledger.define(name, jitter=spec.get('jitter', 0.0))
        if spec['kind'] == 'undefined':
            self._record(name, post, Reading('unknown', spec['reason']))
            return
        try:
            watch = from_spec(spec)
        except ValueError as error:
            self._record(name, post, Reading('unknown', f'cannot run: {describe(error)}'))
            return
        post.running = self._monitor.start(
            watch, lambda reading: self._loop.call(lambda: self._record(name, post, reading))
        )

    def _record(self, name: str, post: Post, reading: Reading) -> None:
        if self.posts.get(name) is not post:
            return  # The last word of a definition that has since been replaced.
        post.probed = time.time()
        if reading != post.ledger.readings[name]:
            since = datetime.datetime.fromtimestamp(post.probed, datetime.timezone.utc)
            post.reading = dataclasses.replace(reading, since=since)
            post.ledger.record(name, post.reading)
            self._on_change(name, post.reading)
