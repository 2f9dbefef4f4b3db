"""Hand join tokens to units, each sealed so that only that unit can read it.

The leader serves workers, in the application's data. The primary serves new control planes, in its
own data: the leader may be the one waiting to join.

The record of what has been issued is relation data, so Juju commits it with the tokens or not at
all.
"""

from __future__ import annotations

import json
import logging
from collections.abc import Collection, Sequence

import ops

from cluster_kicker.core.retries import StepError
from cluster_kicker.juju import databags
from cluster_kicker.juju.databags import RemoteUnit
from cluster_kicker.machine import k8sd

from . import sealing

logger = logging.getLogger(__name__)

# A token takes about 50 ms. The rest are issued in the next kick, so other hooks can run between.
BATCH = 50

_RECORD = 'tokens-issued'


class TokenIssuer:
    def __init__(
        self, peers: ops.Relation, owner: ops.Application | ops.Unit, units: Sequence[RemoteUnit]
    ) -> None:
        """`owner` is the application if `units` are workers, and this unit if they are peers."""
        self._owner = owner
        self._for_workers = isinstance(owner, ops.Application)
        self._record = peers.data[owner]
        self._units = units
        self._issued: dict[str, str] = json.loads(self._record.get(_RECORD, '{}'))

    def pending(self) -> list[RemoteUnit]:
        """The units that want a token which has not been issued."""
        return [u for u in self._units if u.request not in ('', self._issued.get(u.key))]

    def in_use(self) -> list[RemoteUnit]:
        """The units that have been issued a token, and have not yet reported the result."""
        return [u for u in self._units if u.request == self._issued.get(u.key)]

    def spent(self) -> set[str]:
        """The keys of the units that were issued a token, and no longer want that one."""
        return self._issued.keys() - {remote.key for remote in self.in_use()}

    def remove_spent(self) -> None:
        """A worker's spent token stays until the next is issued: each write wakes every worker."""
        for key in self.spent():
            del self._issued[key]
        if not self._for_workers:
            databags.write(self._record, self._without_spent(self._record))
        self._save()

    def issue(self, *, limit: int, nodes_in_use: Collection[str]) -> None:
        """Issue up to `limit` pending tokens. A failure for one unit does not block the others."""
        errors: list[StepError] = []
        updates: dict[ops.Relation, dict[str, str]] = {}
        for remote in self.pending():
            data = remote.data
            logger.info('issuing a join token for %s', data.unit)
            try:
                if data.rejoin and data.node not in nodes_in_use:
                    k8sd.remove(data.node, force=True)
                token = k8sd.create_token(data.node, worker=self._for_workers)
                sealed = sealing.seal({'token': token, 'request': data.request}, data.public_key)
            except StepError as error:
                errors.append(error)
                if isinstance(error, k8sd.K8sdError) and not error.code:
                    break  # k8sd is not answering, so each further call would time out too.
                continue
            updates.setdefault(remote.relation, {})[databags.token_key(data.own_name)] = sealed
            self._issued[remote.key] = remote.request
            limit -= 1
            if not limit:
                break
        for relation, fields in updates.items():
            bag = relation.data[self._owner]
            databags.write(bag, {**self._without_spent(bag), **fields})
        self._save()
        if errors:
            raise errors[0]

    def _without_spent(self, keys: Collection[str]) -> dict[str, str]:
        """Return the fields that delete the spent tokens among these keys."""
        wanted = {databags.token_key(remote.data.own_name) for remote in self.in_use()}
        return {k: '' for k in keys if k.startswith(databags.token_key('')) and k not in wanted}

    def _save(self) -> None:
        record = json.dumps(self._issued, sort_keys=True) if self._issued else ''
        databags.write(self._record, {_RECORD: record})
