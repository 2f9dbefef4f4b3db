"""Hand join tokens to units, each in a form that only that unit can read.

The leader serves workers, with secrets and data that the application owns. The primary serves new
control planes, with sealed tokens in its own data: the leader may be the one waiting to join.

The record of what has been issued is relation data, so Juju commits it with the tokens or not at
all.
"""

from __future__ import annotations

import abc
import json
import logging
from collections.abc import Collection, Sequence
from typing import NamedTuple

import ops

from . import databags, k8sd, sealing
from .databags import UnitData
from .retries import StepError

logger = logging.getLogger(__name__)

# A token takes about 50 ms. The rest are issued in the next kick, so other hooks can run between.
BATCH = 50

_RECORD = 'tokens-issued'


class RemoteUnit(NamedTuple):
    relation: ops.Relation
    data: UnitData

    @property
    def key(self) -> str:
        """The unit and the relation ID, so that a unit related a second time counts as new."""
        return f'{self.data.unit}:{self.relation.id}'


def receive(model: ops.Model, token_ref: str, private_key: str) -> dict[str, str]:
    """Return the `token` and the `request` that it answers, or nothing if it is out of date."""
    if token_ref.startswith(sealing.PREFIX):
        return sealing.unseal(token_ref, private_key)
    try:
        return model.get_secret(id=token_ref).get_content(refresh=True)
    except ops.SecretNotFoundError:
        return {}  # It held an earlier token. The next secret's ID will replace this one.
    except ops.ModelError as error:
        raise StepError(f'cannot read the join token: {error}') from None


class TokenIssuer(abc.ABC):
    _for_workers: bool

    def __init__(
        self,
        model: ops.Model,
        peers: ops.Relation,
        owner: ops.Application | ops.Unit,
        units: Sequence[RemoteUnit],
    ) -> None:
        self._model = model
        self._owner = owner
        self._record = peers.data[owner]
        self._units = units
        self._issued: dict[str, str] = json.loads(self._record.get(_RECORD, '{}'))

    def pending(self) -> list[RemoteUnit]:
        """The units that want a token which has not been issued."""
        return [
            remote
            for remote in self._units
            if remote.data.request not in ('', self._issued.get(remote.key))
        ]

    def any_in_use(self) -> bool:
        """Whether some unit has been issued a token and has not yet reported the result."""
        return any(a.data.request == self._issued.get(a.key) for a in self._units)

    def spent(self) -> set[str]:
        """The keys of the units that were issued a token, and have joined or gone."""
        return self._issued.keys() - {a.key for a in self._units if not a.data.joined}

    def remove_spent(self) -> None:
        for key in self.spent():
            self._delete_token(key)
            del self._issued[key]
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
            except StepError as error:
                errors.append(error)
                if isinstance(error, k8sd.K8sdError) and not error.code:
                    break  # k8sd is not answering, so each further call would time out too.
                continue
            token_ref = self._store_token(remote, {'token': token, 'request': data.request})
            fields = updates.setdefault(remote.relation, {})
            fields[databags.token_key(data.own_name)] = token_ref
            self._issued[remote.key] = data.request
            limit -= 1
            if not limit:
                break
        for relation, fields in updates.items():
            self._publish(relation, fields)
        self._save()
        if errors:
            raise errors[0]

    @abc.abstractmethod
    def _store_token(self, remote: RemoteUnit, content: dict[str, str]) -> str:
        """Return the value for relation data, from which only that unit can get the content."""

    def _publish(self, relation: ops.Relation, fields: dict[str, str]) -> None:
        databags.write(relation.data[self._owner], fields)

    def _delete_token(self, key: str) -> None:
        if secret := self._find_secret(key):
            secret.remove_all_revisions()

    def _find_secret(self, key: str) -> ops.Secret | None:
        try:
            return self._model.get_secret(label=self._label(key))
        except ops.SecretNotFoundError:
            return None

    def _label(self, key: str) -> str:
        return f'join token from {self._owner.name} for {key}'

    def _save(self) -> None:
        record = json.dumps(self._issued, sort_keys=True) if self._issued else ''
        databags.write(self._record, {_RECORD: record})


class PeerTokenIssuer(TokenIssuer):
    _for_workers = False

    def __init__(self, model: ops.Model, peers: ops.Relation, units: Sequence[RemoteUnit]) -> None:
        super().__init__(model, peers, model.unit, units)

    def pending(self) -> list[RemoteUnit]:
        # A peer on an older revision publishes no key. It will once it has been refreshed.
        return [remote for remote in super().pending() if remote.data.public_key]

    def _store_token(self, remote: RemoteUnit, content: dict[str, str]) -> str:
        return sealing.seal(content, remote.data.public_key)

    def _delete_token(self, key: str) -> None:
        super()._delete_token(key)  # An older revision put it in a secret.
        databags.write(self._record, {databags.token_key(key.partition(':')[0]): ''})


class WorkerTokenIssuer(TokenIssuer):
    """Issues tokens in Juju secrets.

    Changing the application data wakes every worker. So a unit's secret is reused for its next
    token, and the ID of a removed secret stays in the data.
    """

    _for_workers = True

    def __init__(self, model: ops.Model, peers: ops.Relation, units: Sequence[RemoteUnit]) -> None:
        super().__init__(model, peers, model.app, units)

    def _store_token(self, remote: RemoteUnit, content: dict[str, str]) -> str:
        if secret := self._find_secret(remote.key):
            secret.set_content(content)
        else:
            secret = self._owner.add_secret(content, label=self._label(remote.key))
        secret.grant(remote.relation, unit=self._model.get_unit(remote.data.unit))
        return secret.id or secret.get_info().id

    def _publish(self, relation: ops.Relation, fields: dict[str, str]) -> None:
        bag = relation.data[self._owner]
        # A secret ID has several forms, and rewriting it in another would wake every worker.
        fields = {
            key: uri
            for key, uri in fields.items()
            if _unique_part(bag.get(key, '')) != _unique_part(uri)
        }
        if fields:  # This write wakes every worker anyway, so drop stale keys too.
            present = {databags.token_key(each.data.own_name) for each in self._units}
            gone = [k for k in bag if k.startswith(databags.token_key('')) and k not in present]
            super()._publish(relation, {**dict.fromkeys(gone, ''), **fields})


def _unique_part(secret_id: str) -> str:
    return secret_id.replace(':', '/').rpartition('/')[2]
