"""The relations with other applications that still exist.

Juju 4.0 can delete a relation across models with no relation-broken, and go on listing it. Only a
failed write shows that it has gone.
"""

from __future__ import annotations

import logging
from collections.abc import Mapping

import ops

import kicker
from cluster_kicker.core.unit_state import UnitState

from . import databags

logger = logging.getLogger(__name__)


class Relations:
    def __init__(self, model: ops.Model, state: UnitState, timers: kicker.Kicker) -> None:
        self._model = model
        self._deleted = state.deleted_relations
        self._timers = timers

    def __getitem__(self, endpoint: str) -> list[ops.Relation]:
        listed = self._model.relations[endpoint]
        return [each for each in listed if each.active and each.id not in self._deleted]

    def publish(self, relation: ops.Relation, fields: Mapping[str, str]) -> None:
        """Write this unit's data. If the relation has gone, a kick follows to act on that."""
        if not databags.write(relation.data[self._model.unit], fields):
            logger.info('relation %s:%d no longer exists', relation.name, relation.id)
            self._deleted.append(relation.id)
            self._timers.schedule('relations', after=0)
