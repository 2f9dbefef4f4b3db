"""A model's relations: which are allowed, and when each is removed."""

from __future__ import annotations

import itertools
import uuid
from collections.abc import Collection

from tests.testbed.juju.common import JujuError, UsageError

from .charm import Charm, Endpoint
from .entities import Application, Bag, Relation, Unit

Ends = dict[Application, Endpoint]
Side = tuple[Application, str]
"""An application and the name of its endpoint, which is empty if it is to be inferred."""

MAX_DEPTH = 4  # Where subordinates of subordinates stop, to spare the host. Juju's never do.


class Relations:
    def __init__(self) -> None:
        self.by_id: dict[str, Relation] = {}
        self._ids = itertools.count()

    def of_app(self, app: Application) -> list[Relation]:
        return [relation for relation in self.by_id.values() if app in relation.ends]

    def of_unit(self, unit: Unit) -> list[Relation]:
        return [relation for relation in self.by_id.values() if relation.involves(unit)]

    def integrate(self, first: Side, second: Side, *, prefer_declared: bool = True) -> Relation:
        ends = _infer(first, second, prefer_declared)
        refusal = f'cannot add relation "{_key(ends)}"'
        if existing := self._with_ends(ends):
            state = 'is dying, but not yet removed' if existing.dying else 'already exists'
            raise JujuError(f'{refusal}: relation {_key(ends)} {state} (already exists)')
        for app, endpoint in ends.items():
            if app.dying:
                raise JujuError(f'{refusal}: application "{app.name}" is not alive')
            count = sum(relation.ends[app].name == endpoint.name for relation in self.of_app(app))
            if 0 < endpoint.limit <= count:
                raise JujuError(
                    f'{refusal}: establishing a new relation for {app.name}:{endpoint.name} would '
                    f'exceed its maximum relation limit of {endpoint.limit} (quota limit exceeded)'
                )
        subordinates = any(app.charm.subordinate for app in ends)
        if any(endpoint.container_scope for endpoint in ends.values()) and not subordinates:
            cause = 'container scoped relation requires at least one subordinate application'
            raise JujuError(f'{refusal}: {cause}')
        return self._add(ends)

    def integrate_with_offer(self, consumer: Side, offer: Side, offering: Relations) -> None:
        """Make one relation that exists in both models, under a number that neither has used."""
        if consumer[0].name == offer[0].name:
            raise UsageError('the test bed cannot relate two applications of the same name')
        number = max(next(self._ids), next(offering._ids))
        self._ids, offering._ids = itertools.count(number), itertools.count(number + 1)
        relation = self.integrate(consumer, offer)
        relation.consumer, relation.alias = consumer[0], f'remote-{uuid.uuid4().hex}'
        offering.by_id[relation.id] = relation

    def find(self, first: Side, second: Side) -> Relation:
        ends = _infer(first, second)
        if not (relation := self._with_ends(ends)):
            raise JujuError(f'relation "{_key(ends)}" not found')
        return relation

    def adopt_charm(self, app: Application, charm: Charm) -> None:
        """Refuse a charm that lacks an endpoint in use, and make its new peer relations."""
        for relation in self.of_app(app):
            if relation.ends[app].name not in charm.endpoints:
                raise JujuError(f'cannot upgrade: would break relation "{_key(relation.ends)}"')
        for relation in self.of_app(app):
            relation.ends[app] = charm.endpoints[relation.ends[app].name]
        for endpoint in charm.endpoints.values():
            if endpoint.role == 'peer' and not self._with_ends({app: endpoint}):
                self._add({app: endpoint})

    def leave_all_but(self, unit: Unit, kept: Collection[str]) -> None:
        for relation in self.by_id.values():
            if unit in relation.in_scope and relation.id not in kept:
                relation.in_scope.remove(unit)

    def remove_finished(self) -> list[Relation]:
        finished = [each for each in self.by_id.values() if each.dying and not each.in_scope]
        return [self.by_id.pop(relation.id) for relation in finished]

    def subordinates_wanted(self, *, endless: bool = False) -> list[tuple[Application, Unit]]:
        """Each subordinate application, with each principal unit that should have a unit of it.

        If `endless`, a subordinate unit counts as a principal too.
        """
        return [
            (relation.other(unit.app), unit)
            for relation in self.by_id.values()
            if relation.container_scope and not relation.dying and not relation.is_peer
            for unit in relation.in_scope
            if relation.other(unit.app).charm.subordinate and not unit.dying
            if unit.depth < (MAX_DEPTH if endless else 1)
        ]

    def _add(self, ends: Ends) -> Relation:
        number = str(next(self._ids))
        self.by_id[number] = Relation(number, ends, {app.name: Bag() for app in ends})
        return self.by_id[number]

    def _with_ends(self, ends: Ends) -> Relation | None:
        return next((each for each in self.by_id.values() if each.ends == ends), None)


def _infer(first: Side, second: Side, prefer_declared: bool = True) -> Ends:
    """Juju 3.6 uses an implicit `juju-info` only if nothing else fits. 4.0 counts it as any."""
    candidates = [
        {first[0]: one, second[0]: other}
        for one, other in itertools.product(_offered(first), _offered(second))
        if first[0] is not second[0]
        and one.interface == other.interface
        and {one.role, other.role} == {'provider', 'requirer'}
    ]
    explicit = [ends for ends in candidates if not any(end.implicit for end in ends.values())]
    candidates = explicit if explicit and prefer_declared else candidates
    if not candidates:
        raise JujuError('no relations found')
    if len(candidates) > 1:
        choices = '; '.join(sorted(f'"{_key(ends)}"' for ends in candidates))
        asked = f'{first[0].name} {second[0].name}'
        raise JujuError(f'ambiguous relation: "{asked}" could refer to {choices}')
    return candidates[0]


def _offered(side: Side) -> list[Endpoint]:
    app, name = side
    if name and name not in app.charm.endpoints:
        raise JujuError(f'application "{app.name}" has no "{name}" relation')
    return [end for end in app.charm.endpoints.values() if name in ('', end.name)]


def _key(ends: Ends) -> str:
    requirer_first = sorted(ends.items(), key=lambda end: end[1].role, reverse=True)
    return ' '.join(f'{app.name}:{endpoint.name}' for app, endpoint in requirer_first)
