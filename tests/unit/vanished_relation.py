"""As on Juju 4.0: the agent still lists a relation, but the controller has deleted it."""

import ops
from scenario.mocking import _MockModelBackend


def vanish(mocker, relation, tools=('relation_get', 'relation_set')):
    for tool in tools:
        real = getattr(_MockModelBackend, tool)

        def call(self, relation_id, *args, real=real, **kwargs):
            if relation_id == relation.id:
                raise ops.RelationNotFoundError
            return real(self, relation_id, *args, **kwargs)

        mocker.patch.object(_MockModelBackend, tool, call)
