"""Hand join tokens to units, each in a Juju secret that only that unit may read.

The leader serves workers, with secrets and data that the application owns. The primary serves new
control planes, with its own: the leader may be the very unit that is waiting to join.

The record of what has been issued is relation data, so Juju commits it with the secrets or not at
all. A second token for a unit is a new revision of its secret, which wakes no other unit.
"""

from __future__ import annotations

import json
import logging
from collections.abc import Collection, Sequence
from typing import NamedTuple

import ops

from . import databags, k8sd
from .databags import Said
from .retries import StepError

logger = logging.getLogger(__name__)

# A token takes about 50 ms. The rest follow in the next kick, and other hooks get their turn.
BATCH = 50

_RECORD = 'tokens-issued'


class Applicant(NamedTuple):
    relation: ops.Relation
    said: Said

    @property
    def key(self) -> str:
        """Differs when a unit is related for a second time."""
        return f'{self.said.unit}:{self.relation.id}'


class Tokens:
    def __init__(
        self,
        model: ops.Model,
        peers: ops.Relation,
        owner: ops.Application | ops.Unit,
        applicants: Sequence[Applicant],
    ) -> None:
        self._model = model
        self._owner = owner
        self._record = peers.data[owner]
        self._applicants = applicants
        self._issued: dict[str, str] = json.loads(self._record.get(_RECORD, '{}'))

    def owed(self) -> list[Applicant]:
        """The units that want a token which has not been issued."""
        return [
            applicant
            for applicant in self._applicants
            if applicant.said.request not in ('', self._issued.get(applicant.key))
        ]

    def any_in_use(self) -> bool:
        """Whether some unit holds a token and has yet to say what came of it."""
        return any(a.said.request == self._issued.get(a.key) for a in self._applicants)

    def spent(self) -> set[str]:
        """The keys of the secrets whose units have joined or gone."""
        return self._issued.keys() - {a.key for a in self._applicants if not a.said.joined}

    def remove_spent(self) -> None:
        # The secret's ID stays in the relation data: to delete it would wake every unit.
        for key in self.spent():
            if secret := self._find(key):
                secret.remove_all_revisions()
            del self._issued[key]
        self._save()

    def issue(self, *, limit: int, worker: bool, nodes_in_use: Collection[str]) -> None:
        """Issue what is owed. One unit's failure does not keep the others waiting."""
        errors: list[StepError] = []
        pointers: dict[ops.Relation, dict[str, str]] = {}
        for applicant in self.owed():
            said = applicant.said
            logger.info('issuing a join token for %s', said.unit)
            try:
                if said.rejoin and said.node not in nodes_in_use:
                    k8sd.remove(said.node, force=True)
                token = k8sd.create_token(said.node, worker=worker)
            except StepError as error:
                errors.append(error)
                if isinstance(error, k8sd.K8sdError) and not error.code:
                    break  # k8sd itself is silent, and each further call would wait as long.
                continue
            fields = pointers.setdefault(applicant.relation, {})
            fields[databags.token_key(said.unit)] = self._share(applicant, token)
            self._issued[applicant.key] = said.request
            limit -= 1
            if not limit:
                break
        for relation, fields in pointers.items():
            self._point(relation, fields)
        self._save()
        if errors:
            raise errors[0]

    def _share(self, applicant: Applicant, token: str) -> str:
        content = {'token': token, 'request': applicant.said.request}
        if secret := self._find(applicant.key):
            secret.set_content(content)
        else:
            secret = self._owner.add_secret(content, label=self._label(applicant.key))
        secret.grant(applicant.relation, unit=self._model.get_unit(applicant.said.unit))
        return secret.id or secret.get_info().id

    def _point(self, relation: ops.Relation, fields: dict[str, str]) -> None:
        bag = relation.data[self._owner]
        # One secret's ID can be spelt in several ways, and a new spelling would wake everyone.
        fields = {key: uri for key, uri in fields.items() if _bare(bag.get(key, '')) != _bare(uri)}
        if fields:  # Everyone is woken anyway, so this is the time to tidy.
            present = {databags.token_key(unit.name) for unit in relation.units}
            gone = [k for k in bag if k.startswith(databags.token_key('')) and k not in present]
            databags.write(bag, {**dict.fromkeys(gone, ''), **fields})

    def _find(self, key: str) -> ops.Secret | None:
        try:
            return self._model.get_secret(label=self._label(key))
        except ops.SecretNotFoundError:
            return None

    def _label(self, key: str) -> str:
        return f'join token from {self._owner.name} for {key}'

    def _save(self) -> None:
        record = json.dumps(self._issued, sort_keys=True) if self._issued else ''
        databags.write(self._record, {_RECORD: record})


def _bare(secret_id: str) -> str:
    return secret_id.replace(':', '/').rpartition('/')[2]
