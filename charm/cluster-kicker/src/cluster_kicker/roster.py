"""Take the nodes of departed units out of the cluster.

A unit that is missing from a relation may only be one whose relation-joined has yet to run here.
So each control plane keeps its own list, and a unit has departed only if it was seen before.
"""

from __future__ import annotations

import logging
from collections.abc import Sequence

import kicker

from . import k8sd, machine
from .retries import StepError
from .tokens import Applicant

logger = logging.getLogger(__name__)


class Roster:
    def __init__(self, seen: dict[str, str], present: Sequence[Applicant]) -> None:
        seen.update({unit.key: unit.said.node for unit in present if unit.said.node})
        self._seen = seen
        self._present = {unit.key for unit in present}
        self.nodes_in_use = {unit.said.node for unit in present if unit.said.joined}
        self.nodes_in_use.add(machine.node_name())

    def departed_units(self) -> set[str]:
        return {key.partition(':')[0] for key in self._departed()}

    def evict(self) -> None:
        """On the primary: remove the nodes. One that fails does not keep the others waiting."""
        errors: list[StepError] = []
        for key, node in self._departed().items():
            try:
                if node not in self.nodes_in_use:
                    _remove(node)
            except StepError as error:
                errors.append(error)
            else:
                del self._seen[key]
        if errors:
            raise errors[0]

    def forget_evicted(self, nodes: kicker.Reading, *, keep: str) -> None:
        """On the others: keep each name until its Node is gone, in case the primary dies first.

        `keep` is the primary's unit, which must still count as departed until it is replaced.
        """
        departed = self._departed()
        if not departed or 'ready' not in nodes.data:
            return
        left_over = {*nodes.data['ready'], *nodes.data['not_ready']} - self.nodes_in_use
        for key, node in departed.items():
            if node not in left_over and key.partition(':')[0] != keep:
                del self._seen[key]

    def _departed(self) -> dict[str, str]:
        return {key: node for key, node in self._seen.items() if key not in self._present}


def _remove(node: str) -> None:
    logger.info('removing node %s from the cluster', node)
    try:
        k8sd.remove(node)
    except k8sd.K8sdError as error:
        if not error.code:
            raise
        # A dead machine cannot do its part. Force hides every failure, so it comes second.
        logger.info('%s; now by force', error)
        k8sd.remove(node, force=True)
