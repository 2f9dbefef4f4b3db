"""Contenders take turns in random order, so that noise falls on all alike."""

from __future__ import annotations

import dataclasses
import random
import time
from collections.abc import Callable, Sequence
from typing import Protocol

from tests.benchmark.lab import Lab, Source, switch_file, switch_service, unit_of
from tests.benchmark.results import in_ms
from tests.testbed.host import BedError

# The courier widens the gap after each kick under sustained change. At one change a round the gap
# stays under 0.4 s, so each change that follows a rest finds the courier ready.
ROUND = 3.5
_REST = 1.0
# For the end of one turn to be over before the next begins.
_TURN_GAP = 0.03


class Contender(Protocol):
    def take_turn(self) -> None: ...


@dataclasses.dataclass(frozen=True)
class Flip:
    on: bool
    changed: float
    kicked: float = 0.0


@dataclasses.dataclass(eq=False)
class Switch:
    """On each turn an application's switch changes, and something kicks it."""

    lab: Lab
    app: str
    source: Source
    flips: list[Flip] = dataclasses.field(default_factory=list)

    def take_turn(self) -> None:
        on = len(self.flips) % 2 == 0
        switch = switch_file(self.app) if self.source == 'file' else switch_service(self.app)
        times = self.lab.call(f'flip_{self.source}', switch, on, unit_of(self.app))
        self.flips.append(Flip(on, *times))

    def change_to_kick(self) -> list[float]:
        return in_ms([flip.kicked - flip.changed for flip in self.flips])

    def change_to_status(self) -> list[float]:
        return in_ms([at - flip.changed for flip, at in self._shown()])

    def kick_to_status(self) -> list[float]:
        return in_ms([at - flip.kicked for flip, at in self._shown()])

    def _shown(self) -> list[tuple[Flip, float]]:
        """Pair each change with the time at which Juju's history has the status that shows it."""
        history = self.lab.cluster.history(unit_of(self.app))
        pairs = []
        for flip in self.flips:
            message = 'on' if flip.on else 'off'
            times = [e.at for e in history if e.at > flip.changed and e.message == message]
            if not times:
                raise BedError(f'cannot time {self.app}: its status never said {message}')
            pairs.append((flip, min(times)))
        return pairs


def race(
    contenders: Sequence[Contender], rounds: int, between: Callable[[], None] = lambda: None
) -> None:
    rested_at = dict.fromkeys(contenders, 0.0)
    for _ in range(rounds):
        ends_at = time.monotonic() + ROUND
        order = random.sample(contenders, len(contenders))
        order.sort(key=lambda contender: rested_at[contender] > time.monotonic())
        for contender in order:
            time.sleep(max(_TURN_GAP, rested_at[contender] - time.monotonic()))
            contender.take_turn()
            rested_at[contender] = time.monotonic() + _REST
        between()
        time.sleep(max(0.0, ends_at - time.monotonic()))
