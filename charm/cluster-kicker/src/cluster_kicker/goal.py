"""What the controller knows now, which a unit's relations may show only later."""

from __future__ import annotations

import logging

logger = logging.getLogger(__name__)


def staying_units() -> set[str] | None:
    """Return the application's units that are not being removed, or None if Juju will not say."""
    from ops import hookcmds

    try:
        units = hookcmds.goal_state().units
    except hookcmds.Error as error:
        logger.warning('cannot list the units: %s', error)
        return None
    return {name for name, goal in units.items() if goal.status != 'dying'}
