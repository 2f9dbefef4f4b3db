"""What a kind of watch implements, and what it is given to work with."""

from __future__ import annotations

import math
from collections.abc import Callable, Coroutine, Mapping
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from .._reading import Reading, State
from .._text import describe

if TYPE_CHECKING:
    import asyncio

    from .._unit_events import UnitEvent, UnitState

T = TypeVar('T')


class Caller(Protocol):
    """What it takes to make a request."""

    timeout: float

    async def in_thread(self, resource: str, call: Callable[[], T]) -> T:
        """Make a call that can block on the resource, such as a path. See `Threads`."""
        ...


class Host(Caller, Protocol):
    """The runner of one watch, as its probe sees it."""

    @property
    def checking(self) -> bool:
        """Whether a hook asked for this probe, so that no cache will do."""
        ...

    def hint(self, delay: float = 0.0) -> None:
        """Probe again within the delay, because the source may have changed."""

    def push(self, reading: Reading) -> None:
        """Report a reading that the source sent between probes."""

    def follow_units(self, states: Callable[[], Mapping[str, UnitState]]) -> None:
        """Give a function that says how the systemd units behind this watch are."""

    def announce(self, event: UnitEvent) -> None:
        """Tell that a unit has changed, before any reading that shows it."""

    def was_intended(self, since: float, /) -> Callable[[], bool | None]:
        """Ask whether the workload's owner has been changing it since then, by the wall clock.

        The function returns None for as long as that cannot be known.
        """
        ...

    def shared(self, source: type[T]) -> T:
        """Return the instance that all watches share, such as the D-Bus connection."""
        ...

    def spawn(self, coroutine: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        """Run a coroutine, such as a listener, until it ends or the watch stops."""
        ...

    def on_close(self, callback: Callable[[], object]) -> None:
        """Call this when the watch has stopped and its tasks have ended."""

    async def take_turn(self) -> None:
        """Queue behind other work that is not urgent, so that a burst cannot hold the loop."""


class ProbeError(Exception):
    """The source could not be asked. The message is a whole reason, with nothing volatile."""


class TooLargeError(ProbeError):
    """The source holds more than a reading can, so retrying early would only load it."""


class Probe:
    """Reads one source. Most kinds implement only `read`, which must never block the loop."""

    timeout_state: State = 'unknown'
    timeout_reason = '{subject} did not answer within {timeout:g} s'

    debounce = 0.0
    """Debounce consecutive not-ready readings for this many seconds."""

    pushed = False
    """Whether the source reports its changes, so that the period is only a safety net."""

    min_gap = 0.02
    """Seconds between probes under a stream of hints. This much costs a few percent of a core."""

    eager = False
    """Whether to retry quickly after a hint, for a source that is ready some time after it."""

    plans_retries = False
    """Whether its `interval` alone says when to try again after a probe that got no answer."""

    def __init__(self, host: Host, subject: str) -> None:
        self.host = host
        self.subject = subject

    async def read(self) -> Reading:
        """Ask the source. It never runs twice at once, and is cancelled at the timeout."""
        raise NotImplementedError

    def failed(self, error: Exception) -> Reading:
        """Turn what `read` raised into a reading. A timeout comes as `TimeoutError`."""
        if isinstance(error, TimeoutError):
            reason = self.timeout_reason.format(subject=self.subject, timeout=self.host.timeout)
            return Reading(self.timeout_state, reason)
        if isinstance(error, ProbeError):
            return Reading('unknown', str(error))
        return Reading('unknown', f'cannot probe {self.subject}: {cause(error)}')

    def details(self) -> str:
        """Return a few lines on why the latest read failed, for people. They are no change."""
        return ''

    def forget(self, name: str) -> bool:
        """Stop expecting what has this name, and say whether anything did."""
        return False

    def note_intended_stop(self, service: str) -> None:
        """Learn that the workload's owner has stopped this service, perhaps to restart it."""

    def interval(self, ready: bool) -> float:
        """Return the most seconds to wait for the next probe, if that is less than the period."""
        return math.inf


def cause(error: BaseException) -> str:
    """Say what went wrong in a few words that stay the same from one probe to the next."""
    if isinstance(error, ProbeError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return error.strerror[0].lower() + error.strerror[1:]
    return describe(error)
