"""One run of a probe, from its start until its reading, its deadline or its cancellation."""

from __future__ import annotations

import contextlib
import threading
import time
from collections.abc import Callable, Iterator
from typing import TypeVar

from .._reading import Reading
from .probe import Callback
from .workers import Lane

T = TypeVar('T')


class Deadline:
    """A time limit that is enforced from outside, so that dripping bytes cannot stretch it."""

    def __init__(self, seconds: float) -> None:
        self._ends = time.monotonic() + seconds
        self._lock = threading.Lock()
        self._interrupts: list[Callback] = []
        self.over = False

    def remaining(self) -> float:
        """Return the seconds left.

        Raises:
            TimeoutError: if there are none.
        """
        left = self._ends - time.monotonic()
        if self.over or left <= 0:
            raise TimeoutError
        return left

    @contextlib.contextmanager
    def interrupted_by(self, interrupt: Callback) -> Iterator[None]:
        """Have `end` call `interrupt`, which must not block, while inside this block."""
        with self._lock:
            self.remaining()
            self._interrupts.append(interrupt)
        try:
            yield
        finally:
            with self._lock:
                self._interrupts.remove(interrupt)

    def end(self) -> None:
        with self._lock:
            self.over = True
            for interrupt in self._interrupts:
                with contextlib.suppress(OSError):
                    interrupt()


class Attempt(Deadline):
    """Takes the first outcome that it is given, on the loop's thread, and ignores the rest."""

    def __init__(
        self, seconds: float, *, fresh: bool, on_outcome: Callable[[Reading | Exception], None]
    ) -> None:
        super().__init__(seconds)
        self.fresh = fresh
        """Whether a hook asked for this, so that no cache will do."""
        self._on_outcome = on_outcome

    def finish(self, outcome: Reading | Exception) -> None:
        if not self.over:
            self.end()
            self._on_outcome(outcome)

    def run(
        self,
        lane: Lane,
        call: Callable[[Attempt], T],
        then: Callable[[T], None],
        otherwise: Callable[[Exception], None] | None = None,
    ) -> None:
        """Make a blocking call, and hand its result or its exception back to the loop."""
        results: list[T] = []
        errors: list[Exception] = []

        def work() -> None:
            try:
                self.remaining()
                results.append(call(self))
            except Exception as error:
                errors.append(error)

        def deliver() -> None:
            if self.over:
                return
            try:
                if errors:
                    (otherwise or self.finish)(errors.pop())
                else:
                    then(results.pop())
            except Exception as error:
                self.finish(error)

        lane.run(work, deliver)
