"""Charms' secrets: owners, labels, grants and revisions."""

from __future__ import annotations

import copy
import dataclasses
import time
from collections.abc import Iterable

from tests.testbed.juju.common import JujuError
from tests.testbed.juju.common.link import Json


@dataclasses.dataclass
class Secret:
    id: str
    owner: str
    label: str
    description: str
    revisions: dict[int, dict[str, str]]
    latest: int = 1
    grants: dict[str, str] = dataclasses.field(default_factory=dict)
    """For each unit or application that may read it, the relation that the grant lasts for."""
    has_stale_grant: bool = False
    """As on Juju 4.0, a grant outlived its relation across models, and now no one can read it."""
    created: float = dataclasses.field(default_factory=time.time)
    updated: float = dataclasses.field(default_factory=time.time)


@dataclasses.dataclass
class Reader:
    """The revision that one unit tracks, and its own label for the secret."""

    revision: int
    label: str = ''


class Secrets:
    def __init__(self) -> None:
        self.by_id: dict[str, Secret] = {}
        self.readers: dict[tuple[str, str], Reader] = {}
        """By secret and unit. A read is recorded at once, whether or not its hook commits."""

    def draft(self, unit: str, writes: Iterable[Json], *, leader: bool) -> Draft:
        draft = Draft(copy.deepcopy(self.by_id), self.readers, unit, leader)
        for write in writes:
            args = dict(write)
            getattr(draft, args.pop('change'))(**args)
        return draft

    def outdated(self, unit: str) -> list[tuple[str, str, int]]:
        """The id, label and latest revision of each secret that `unit` should hear has changed."""
        return [
            (secret.id, reader.label or _owners_label(secret, unit), secret.latest)
            for secret in self.by_id.values()
            if (reader := self.readers.get((secret.id, unit)))
            and reader.revision < secret.latest
            and _may_read(secret, unit)
        ]

    def obsolete(self, unit: str, *, leader: bool) -> list[tuple[str, str, int]]:
        """The id, label and number of each old revision that `unit` manages and no one reads."""
        in_use = {(secret, reader.revision) for (secret, _), reader in self.readers.items()}
        return [
            (secret.id, secret.label, revision)
            for secret in self.by_id.values()
            if _manages(secret, unit, leader)
            for revision in secret.revisions
            if revision != secret.latest and (secret.id, revision) not in in_use
        ]

    def forget_owner(self, name: str) -> None:
        self.by_id = {key: secret for key, secret in self.by_id.items() if secret.owner != name}
        for key in [key for key in self.readers if key[1] == name or key[0] not in self.by_id]:
            del self.readers[key]

    def forget_relation(self, number: str, *, badly: bool) -> None:
        for secret in self.by_id.values():
            secret.has_stale_grant |= badly and number in secret.grants.values()
            secret.grants = {who: via for who, via in secret.grants.items() if via != number}


@dataclasses.dataclass
class Draft:
    """A copy of the secrets for one unit to query and change. Hook tools name its methods."""

    by_id: dict[str, Secret]
    readers: dict[tuple[str, str], Reader]
    unit: str
    leader: bool

    def add(
        self, secret: str, owner: str, label: str, description: str, content: dict[str, str]
    ) -> None:
        self._require_unused(label, owner)
        self.by_id[secret] = Secret(secret, owner, label, description, {1: content})
        self._managed(secret)

    def update(self, secret: str, label: str, description: str, content: dict[str, str]) -> None:
        found = self._managed(secret)
        if label != found.label:
            self._require_unused(label, found.owner)
        found.label = label or found.label
        found.description = description or found.description
        found.updated = time.time()
        if content and content != found.revisions.get(found.latest):
            found.latest += 1
            found.revisions[found.latest] = content

    def remove(self, secret: str, revision: int) -> None:
        found = self._managed(secret)
        found.revisions.pop(revision, None)
        if not revision or not found.revisions:
            del self.by_id[secret]

    def grant(self, secret: str, target: str, relation: str) -> None:
        self._managed(secret).grants[target] = relation

    def revoke(self, secret: str, target: str) -> None:
        self._managed(secret).grants.pop(target, None)

    def get(self, secret: str, label: str, refresh: bool, peek: bool) -> dict[str, str]:
        found = self._find(secret, label)
        if found.has_stale_grant:
            raise JujuError('"" is not a valid unit name')
        if not _may_read(found, self.unit):
            raise JujuError('permission denied')
        reader = self.readers.setdefault((found.id, self.unit), Reader(found.latest))
        if secret and label:
            reader.label = label
        if refresh or reader.revision > found.latest:  # It read a write that was then discarded.
            reader.revision = found.latest
        revision = found.latest if peek else reader.revision
        if revision not in found.revisions:
            raise JujuError(f'secret revision "{found.id}/{revision}" not found')
        return found.revisions[revision]

    def info(self, secret: str, label: str) -> Json:
        found = self._find(secret, label)
        if found.owner not in _identities(self.unit):
            raise JujuError(f'secret "{secret or label}" not found')
        owner = 'unit' if found.owner == self.unit else 'application'
        info = {'revision': found.latest, 'label': found.label, 'owner': owner}
        if found.description:
            info['description'] = found.description
        return {found.id: info}

    def ids(self) -> list[str]:
        return [key for key, each in self.by_id.items() if _manages(each, self.unit, self.leader)]

    def _find(self, secret: str, label: str) -> Secret:
        if secret:
            if secret not in self.by_id:
                raise JujuError(f'secret "secret:{secret}" not found')
            return self.by_id[secret]
        for each in self.by_id.values():
            reader = self.readers.get((each.id, self.unit))
            if label in (_owners_label(each, self.unit), reader and reader.label):
                return each
        raise JujuError(f'secret with label "{label}" not found')

    def _managed(self, secret: str) -> Secret:
        found = self._find(secret, '')
        if found.owner not in _identities(self.unit):
            raise JujuError('permission denied')
        if not _manages(found, self.unit, self.leader):
            raise JujuError('this unit is not the leader')
        return found

    def _require_unused(self, label: str, owner: str) -> None:
        if label and any((s.owner, s.label) == (owner, label) for s in self.by_id.values()):
            raise JujuError(f'secret with label "{label}" already exists')


def _identities(unit: str) -> tuple[str, str]:
    return unit, unit.partition('/')[0]


def _manages(secret: Secret, unit: str, leader: bool) -> bool:
    return secret.owner == unit or (leader and secret.owner in _identities(unit))


def _may_read(secret: Secret, unit: str) -> bool:
    return any(name == secret.owner or name in secret.grants for name in _identities(unit))


def _owners_label(secret: Secret, unit: str) -> str:
    return secret.label if secret.owner in _identities(unit) else ''
