"""Read `goal-state`, which shows removals that relations show late or never."""

from __future__ import annotations

import logging
from collections.abc import Set
from typing import NamedTuple

logger = logging.getLogger(__name__)


class Goal(NamedTuple):
    staying: Set[str]
    """This application's units that are not being removed."""
    listed: Set[str]
    """Every unit of this application and of related ones in this model, leaving or not."""


def read() -> Goal | None:
    """Return None if `goal-state` fails."""
    from ops import hookcmds

    try:
        state = hookcmds.goal_state()
    except hookcmds.Error as error:
        logger.warning('cannot list the units: %s', error)
        return None
    return Goal(
        staying={name for name, goal in state.units.items() if goal.status != 'dying'},
        listed=set(state.units).union(*state.relations.values()),
    )


def staying_units() -> Set[str] | None:
    goal = read()
    return goal and goal.staying


def is_being_removed(unit: str) -> bool:
    staying = staying_units()
    return staying is not None and unit not in staying
