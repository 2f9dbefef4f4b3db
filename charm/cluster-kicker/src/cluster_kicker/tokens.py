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


def receive(model: ops.Model, delivery: str, private_key: str) -> dict[str, str]:
    """Return the `token` and the `request` that it answers, or nothing if it is out of date."""
    if delivery.startswith(sealing.PREFIX):
        return sealing.unseal(delivery, private_key)
    try:
        return model.get_secret(id=delivery).get_content(refresh=True)
    except ops.SecretNotFoundError:
        return {}  # It held an earlier token. The next secret's ID will replace this one.
    except ops.ModelError as error:
        raise StepError(f'cannot read the join token: {error}') from None


class Tokens(abc.ABC):
    _for_workers: bool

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
        """The keys of the units that were issued a token, and have joined or gone."""
        return self._issued.keys() - {a.key for a in self._applicants if not a.said.joined}

    def remove_spent(self) -> None:
        for key in self.spent():
            self._withdraw(key)
            del self._issued[key]
        self._save()

    def issue(self, *, limit: int, nodes_in_use: Collection[str]) -> None:
        """Issue what is owed. One unit's failure does not keep the others waiting."""
        errors: list[StepError] = []
        deliveries: dict[ops.Relation, dict[str, str]] = {}
        for applicant in self.owed():
            said = applicant.said
            logger.info('issuing a join token for %s', said.unit)
            try:
                if said.rejoin and said.node not in nodes_in_use:
                    k8sd.remove(said.node, force=True)
                token = k8sd.create_token(said.node, worker=self._for_workers)
            except StepError as error:
                errors.append(error)
                if isinstance(error, k8sd.K8sdError) and not error.code:
                    break  # k8sd itself is silent, and each further call would wait as long.
                continue
            delivery = self._wrap(applicant, {'token': token, 'request': said.request})
            fields = deliveries.setdefault(applicant.relation, {})
            fields[databags.token_key(said.own_name)] = delivery
            self._issued[applicant.key] = said.request
            limit -= 1
            if not limit:
                break
        for relation, fields in deliveries.items():
            self._deliver(relation, fields)
        self._save()
        if errors:
            raise errors[0]

    @abc.abstractmethod
    def _wrap(self, applicant: Applicant, content: dict[str, str]) -> str:
        """Return what to put in relation data, from which only the applicant gets the content."""

    def _deliver(self, relation: ops.Relation, fields: dict[str, str]) -> None:
        databags.write(relation.data[self._owner], fields)

    def _withdraw(self, key: str) -> None:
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


class PeerTokens(Tokens):
    _for_workers = False

    def __init__(self, model: ops.Model, peers: ops.Relation, units: Sequence[Applicant]) -> None:
        super().__init__(model, peers, model.unit, units)

    def owed(self) -> list[Applicant]:
        # A peer on an older revision publishes no key. It will once it has been refreshed.
        return [applicant for applicant in super().owed() if applicant.said.public_key]

    def _wrap(self, applicant: Applicant, content: dict[str, str]) -> str:
        return sealing.seal(content, applicant.said.public_key)

    def _withdraw(self, key: str) -> None:
        super()._withdraw(key)  # An older revision put it in a secret.
        databags.write(self._record, {databags.token_key(key.partition(':')[0]): ''})


class WorkerTokens(Tokens):
    """So as not to wake every worker, a spent secret's ID stays, and a secret is used again."""

    _for_workers = True

    def __init__(self, model: ops.Model, peers: ops.Relation, units: Sequence[Applicant]) -> None:
        super().__init__(model, peers, model.app, units)

    def _wrap(self, applicant: Applicant, content: dict[str, str]) -> str:
        if secret := self._find_secret(applicant.key):
            secret.set_content(content)
        else:
            secret = self._owner.add_secret(content, label=self._label(applicant.key))
        secret.grant(applicant.relation, unit=self._model.get_unit(applicant.said.unit))
        return secret.id or secret.get_info().id

    def _deliver(self, relation: ops.Relation, fields: dict[str, str]) -> None:
        bag = relation.data[self._owner]
        # One secret's ID can be spelt in several ways, and a new spelling would wake everyone.
        fields = {key: uri for key, uri in fields.items() if _bare(bag.get(key, '')) != _bare(uri)}
        if fields:  # Everyone is woken anyway, so this is the time to tidy.
            present = {databags.token_key(each.said.own_name) for each in self._applicants}
            gone = [k for k in bag if k.startswith(databags.token_key('')) and k not in present]
            super()._deliver(relation, {**dict.fromkeys(gone, ''), **fields})


def _bare(secret_id: str) -> str:
    return secret_id.replace(':', '/').rpartition('/')[2]
