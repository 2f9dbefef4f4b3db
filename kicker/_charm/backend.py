"""What the library needs from outside the charm: a real daemon, a simulated one, or none."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple, Protocol

from .._protocol.settings import Settings
from .definitions import Resolved, spec_of

if TYPE_CHECKING:
    import ops

    from .._protocol.messages import Operation, PrincipalOptions, Snapshot
    from .._reading import Reading
    from .._watches.base import Watch


class UnavailableError(Exception):
    """There are no readings to be had. The message is fit for a status."""


class DesiredState(NamedTuple):
    """What a dispatch wants of the daemon when it ends."""

    watches: Mapping[str, Resolved]
    handler_timeout: float
    principal: PrincipalOptions | None
    operations: Sequence[Operation]
    notices_from: Mapping[str, Sequence[str]] = {}
    late_keys: Collection[str] = ()
    """The Kickers whose names come from a callable, and so may differ in the next dispatch."""
    failed_mappings: Mapping[str, str] = {}
    metrics: bool = False
    paced: Sequence[str] | None = None
    awaited: Sequence[str] = ()
    """The watches that deferred events wait for."""

    def settings(self) -> Settings:
        specs = {name: spec_of(watch) for name, watch in self.watches.items()}
        return Settings(
            specs,
            self.handler_timeout,
            self.principal,
            self.notices_from,
            self.failed_mappings,
            self.metrics,
            self.paced,
        )


class Backend(Protocol):
    in_kick: bool

    principal_unit: str
    """Empty unless this unit is a subordinate."""

    def attach(self, framework: ops.Framework) -> None:
        """Call this in the charm's `__init__`. It does not return in a kick that is held."""

    def is_deferred_only(self) -> bool:
        """Say whether this kick leaves its own events to the next."""
        ...

    def now(self) -> float:
        """Read the ledger's clock."""
        ...

    def snapshot(self) -> Snapshot:
        """Raises `UnavailableError`."""
        ...

    def check(self, name: str, watch: Resolved) -> Snapshot:
        """Probe one watch, defined so, and take a snapshot. Raises `UnavailableError`."""
        ...

    def fresh_readings(
        self, name: str, watch: Watch, timeout: float, period: float | None
    ) -> Iterator[Reading]:
        """Yield readings from probes that begin from now on, until the time is up.

        It yields at least one, or raises `UnavailableError` if waiting would be of no use.
        """
        ...

    def admits_update_status(self) -> bool:
        """Call this in a kick, once the charm's own events have run."""
        ...

    def last_settings(self) -> Settings:
        """Return what the last dispatch defined."""
        ...

    def commit(self, desired: Callable[[], DesiredState]) -> None:
        """Bring the daemon up to date. Calling `desired` runs the charm's callables."""

    def acknowledge(self, snapshot: Snapshot, status: str | None) -> None: ...


class NoBackend:
    """No I/O and no calls: for unit tests that know nothing of the library, and for Kubernetes."""

    in_kick = False
    principal_unit = ''

    def __init__(self, reason: str = 'not running under Juju') -> None:
        self._reason = reason

    def attach(self, framework: object) -> None:
        pass

    def is_deferred_only(self) -> bool:
        return False

    def now(self) -> float:
        return 0.0

    def snapshot(self) -> Snapshot:
        raise UnavailableError(self._reason)

    def check(self, name: str, watch: Resolved) -> Snapshot:
        return self.snapshot()

    def fresh_readings(
        self, name: str, watch: Watch, timeout: float, period: float | None
    ) -> Iterator[Reading]:
        raise UnavailableError(self._reason)

    def admits_update_status(self) -> bool:
        return False

    def last_settings(self) -> Settings:
        return Settings()

    def commit(self, desired: Callable[[], DesiredState]) -> None:
        pass

    def acknowledge(self, snapshot: Snapshot, status: str | None) -> None:
        pass


# The last one serves every charm in this process. `kicker.testing` puts itself here.
overrides: list[Backend] = []
