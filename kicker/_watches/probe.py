"""What a kind of watch implements, and what the monitor offers it in return."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Protocol, TypeVar

from .._reading import Reading
from .._text import describe

if TYPE_CHECKING:
    from .attempt import Attempt
    from .loop import Loop
    from .workers import Lane


class Source(Protocol):
    """Something that all the watches of a monitor share, such as the D-Bus connection."""

    def __init__(self, loop: Loop) -> None: ...

    def close(self) -> None: ...


SourceT = TypeVar('SourceT', bound=Source)


class Host(Protocol):
    """The monitor, as one probe sees it. Call it only on the loop's thread."""

    loop: Loop

    def hint(self, delay: float = 0.0) -> None:
        """Probe again, no later than the delay from now: the source may have changed."""
        ...

    def push(self, reading: Reading) -> None:
        """Take a reading that the source sent of its own accord."""
        ...

    def shared(self, source: type[SourceT]) -> SourceT:
        """Return the monitor's one instance of that source."""
        ...

    def lane(self) -> Lane:
        """Return a new place to run blocking calls, one at a time."""
        ...


class ProbeError(Exception):
    """The source could not be asked. The message is a whole reason, with nothing volatile."""


class TooLargeError(ProbeError):
    """The source holds more than a reading can, and asking again soon would only load it."""


class Probe:
    """Reads one source. Most kinds implement only `read`.

    `read` runs on a worker thread, never twice at once, and may block. Everything else runs on
    the loop's thread, and must not.
    """

    settle = 0.0
    """Seconds for which a reading that is not ready may still be on its way to another such."""

    eager = False
    """Whether readiness tends to come a while after a hint, so that it pays to keep asking."""

    def __init__(self, host: Host, subject: str) -> None:
        self.host = host
        self.subject = subject
        self.lane = host.lane()

    def read(self, attempt: Attempt) -> Reading:
        raise NotImplementedError

    def begin(self, attempt: Attempt) -> None:
        """Start to probe, and see to it that ``attempt.finish`` is called."""
        attempt.run(self.lane, self.read, attempt.finish)

    def conclude(self, attempt: Attempt, reading: Reading) -> None:
        """Finish the attempt with a reading that is current, and so counts even if it is late."""
        if attempt.over:
            self.host.push(reading)
        else:
            attempt.finish(reading)

    def timed_out(self, timeout: float) -> Reading:
        return Reading('unknown', f'{self.subject} did not answer within {timeout:g} s')

    def failed(self, error: Exception) -> Reading:
        if isinstance(error, ProbeError):
            return Reading('unknown', str(error))
        return Reading('unknown', f'cannot probe {self.subject}: {cause(error)}')

    def interval(self, ready: bool) -> float:
        """Return the most seconds to wait for the next probe, if that is less than the period."""
        return float('inf')

    def close(self) -> None:
        """Let go of the source. A `read` may still be running, with its attempt over."""


def cause(error: BaseException) -> str:
    """Say what went wrong in a few words that stay the same from one probe to the next."""
    if isinstance(error, ProbeError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return error.strerror[0].lower() + error.strerror[1:]
    return describe(error)


Callback = Callable[[], None]
