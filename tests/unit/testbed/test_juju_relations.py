"""The stand-in relates two subordinates as Juju does."""

import types

import pytest

from tests.testbed.juju.common import JujuError
from tests.testbed.juju.server.charm import Endpoint
from tests.testbed.juju.server.entities import Application, Unit
from tests.testbed.juju.server.relations import MAX_DEPTH, Relations


def application(name, role, *, subordinate):
    endpoint = Endpoint('cos', role, 'cos_agent', container_scope=role == 'requirer')
    charm = types.SimpleNamespace(subordinate=subordinate, endpoints={'cos': endpoint})
    return Application(name, charm, 'ubuntu@24.04', {})


def test_subordinates_meet_where_they_share_a_principal_and_make_no_units():
    web = application('web', 'provider', subordinate=False)
    watcher = application('watcher', 'provider', subordinate=True)
    agent = application('agent', 'requirer', subordinate=True)
    first, second = (Unit(f'web/{number}', web, None) for number in range(2))
    units = [
        Unit('watcher/0', watcher, None, first),
        Unit('watcher/1', watcher, None, second),
        Unit('agent/0', agent, None, first),
    ]
    relations = Relations()

    relation = relations.integrate((watcher, ''), (agent, ''))
    relation.in_scope.extend(unit for unit in units if relation.involves(unit))

    assert [relation.counterparts(unit) for unit in units] == [[units[2]], [], [units[0]]]
    assert relations.subordinates_wanted() == []


def test_on_early_juju_4_each_related_subordinate_gets_one_of_its_own_up_to_the_cap():
    web = application('web', 'provider', subordinate=False)
    watcher = application('watcher', 'provider', subordinate=True)
    agent = application('agent', 'requirer', subordinate=True)
    relations = Relations()
    relation = relations.integrate((watcher, ''), (agent, ''))
    unit = Unit('watcher/0', watcher, None, Unit('web/0', web, None))

    for number in range(1, MAX_DEPTH):
        assert relation.involves(unit)
        relation.in_scope[:] = [unit]
        ((app, principal),) = relations.subordinates_wanted(endless=True)
        assert (app, principal) == (relation.other(unit.app), unit)
        unit = Unit(f'{app.name}/{number}', app, None, principal)

    relation.in_scope[:] = [unit]
    assert relations.subordinates_wanted(endless=True) == []


def test_on_juju_4_an_implicit_endpoint_makes_a_relation_ambiguous():
    web = application('web', 'provider', subordinate=False)
    agent = application('agent', 'requirer', subordinate=True)
    web.charm.endpoints['juju-info'] = Endpoint(
        'juju-info', 'provider', 'juju-info', implicit=True
    )
    agent.charm.endpoints['host'] = Endpoint('host', 'requirer', 'juju-info', container_scope=True)

    assert Relations().integrate((web, ''), (agent, '')).ends[web].name == 'cos'
    with pytest.raises(JujuError, match='ambiguous relation'):
        Relations().integrate((web, ''), (agent, ''), prefer_declared=False)
    assert Relations().integrate((web, 'cos'), (agent, ''), prefer_declared=False)


def test_container_scope_needs_a_subordinate():
    ends = [(application(role, role, subordinate=False), '') for role in ('provider', 'requirer')]
    with pytest.raises(JujuError, match='at least one subordinate'):
        Relations().integrate(*ends)
