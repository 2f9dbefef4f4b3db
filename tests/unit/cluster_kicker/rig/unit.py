"""Drives one unit of the charm under ops.testing, with stand-ins for all that it calls."""

import contextlib
import dataclasses
import functools
import json
import os
import pathlib
from unittest import mock

import yaml
from cluster_kicker import ClusterKicker
from cluster_kicker.juju import goal
from cluster_kicker.membership import sealing
from ops import testing

import kicker.testing
from tests.unit.cluster_kicker.rig.calls import Calls
from tests.unit.cluster_kicker.rig.clock import Clock
from tests.unit.cluster_kicker.rig.kubernetes import Kubernetes
from tests.unit.cluster_kicker.rig.machine import Machine
from tests.unit.cluster_kicker.rig.samples import NO_SNAP
from tests.unit.cluster_kicker.rig.snap import K8sd, Snapd


@functools.cache
def _charmcraft():
    """The charm's metadata, trimmed because ops.testing writes it out for each dispatch."""

    def trim(node):
        bulk = ('description', 'parts', 'platforms')
        if not isinstance(node, dict):
            return node
        return {key: trim(value) for key, value in node.items() if key not in bulk}

    return trim(
        yaml.safe_load((pathlib.Path(__file__).parents[4] / 'charmcraft.yaml').read_text())
    )


class Unit:
    """`calls` lists what the charm did to the machine. A call named in `failing` fails."""

    def __init__(self, app, number=0, *, leader=False, on=None, **config):
        meta = dict(_charmcraft())
        options, actions = meta.pop('config'), meta.pop('actions')
        self.ctx = testing.Context(
            ClusterKicker, meta=meta, config=options, actions=actions, app_name=app, unit_id=number
        )
        self.on = self.ctx.on
        self.name, self.host = f'{app}/{number}', f'{app}{number}'
        self.staying = {self.name}
        self.removed_by_force = set()
        """Units that goal-state no longer lists, though they are still in a relation."""
        self.failing = {}
        self.calls = Calls(self.failing)
        self.environ = {}
        self.clock = Clock()
        self.machine = on or Machine()
        self.machine.agent_folder(self.name).mkdir()
        self.kube = Kubernetes(self.failing)
        self.snapd = Snapd(self.machine, self.calls, self.kube)
        self.k8sd = K8sd(self.machine, self.calls)
        self.daemon = kicker.testing.Daemon(self.ctx)
        self.daemon['snap'] = NO_SNAP
        address = testing.BindAddress([testing.Address(f'192.0.2.{number + 10}')])
        self.state = testing.State(
            leader=leader,
            config={'role': 'worker' if app == 'w' else 'control-plane', **config},
            relations=[testing.PeerRelation('peers')],
            networks=[testing.Network('peers', [address])],
            resources=[testing.Resource(name='k8s-snap', path='/dev/null')],
        )

    @property
    def status(self):
        return self.state.unit_status.name, self.state.unit_status.message

    def change(self, **fields):
        self.state = dataclasses.replace(self.state, **fields)

    def set_stored_state(self, memory):
        """Replace what the charm has stored."""
        content = {'memory': json.dumps(memory)}
        stored = testing.StoredState(owner_path='ClusterKicker', content=content)
        others = [s for s in self.state.stored_states if s.owner_path != 'ClusterKicker']
        self.change(stored_states=[*others, stored])
        return self

    def get_stored_state(self):
        stored = self.state.get_stored_state('_stored', owner_path='ClusterKicker')
        return json.loads(stored.content['memory'])

    def attach(self, version):
        """Attach a snap file, which here holds only its version."""
        path = self.machine.root / 'agents/k8s.snap'
        path.write_text(version)
        self.change(resources=[testing.Resource(name='k8s-snap', path=path)])
        return self

    def act(self, action, **params):
        return self.hook(self.on.action(action, params=params)).ctx.action_results

    def configure(self, **options):
        self.change(config={**self.state.config, **options})
        return self.hook(self.on.config_changed())

    def relation(self, endpoint):
        (relation,) = self.state.get_relations(endpoint)
        return relation

    def bag(self, endpoint):
        set_by_juju = ('egress-subnets', 'ingress-address', 'private-address')
        data = self.relation(endpoint).local_unit_data
        return {key: value for key, value in data.items() if key not in set_by_juju}

    def put(self, relation):
        self.change(
            relations=[*(r for r in self.state.relations if r.id != relation.id), relation]
        )

    def edit(self, endpoint, **fields):
        self.put(dataclasses.replace(self.relation(endpoint), **fields))

    def relate(self, endpoint, app, units=None, **fields):
        relation = testing.Relation(
            endpoint, remote_app_name=app, remote_units_data=units or {}, **fields
        )
        self.put(relation)
        return self.hook(self.on.relation_created(relation))

    def relation_changed(self, endpoint, units=None, **fields):
        """Replace the remote units' data, and run relation-changed."""
        if units is not None:
            fields['peers_data' if endpoint == 'peers' else 'remote_units_data'] = units
        self.edit(endpoint, **fields)
        relation = self.relation(endpoint)
        remote = next(iter(relation.peers_data if endpoint == 'peers' else units or ()), None)
        if remote is None:  # ops.testing has no relation-changed without a remote unit.
            return self.hook(self.on.update_status())
        return self.hook(self.on.relation_changed(relation, remote_unit=remote))

    def unrelate(self, endpoint):
        relation = self.relation(endpoint)
        self.hook(self.on.relation_broken(relation))
        self.change(relations=[r for r in self.state.relations if r.id != relation.id])

    def deploy(self):
        self.hook(self.on.install())
        return self.hook(self.on.start())

    def hook(self, event):
        with self._running():
            self.state = self.ctx.run(event, self.state)
        return self

    def kick(self, **readings):
        for name, reading in readings.items():
            self.daemon[name.replace('_', '-')] = reading
        with self._running():
            self.state = self.daemon.kick(self.state)
        return self

    def fire(self, timer):
        assert timer in self.daemon.timers
        with self._running():
            self.state = self.daemon.fire(timer, self.state)
        return self

    @contextlib.contextmanager
    def _running(self):
        with contextlib.ExitStack() as stack:
            for patch in (
                self.daemon,
                mock.patch.object(goal, 'read', self._goal),
                mock.patch.dict(os.environ, self.environ),
                *self.clock.patches(),
                *self.machine.patches(self.host, self.calls),
                *self.kube.patches(),
                *self.snapd.patches(self.daemon),
                *self.k8sd.patches(self.daemon, self.host, self.state.config['role']),
            ):
                stack.enter_context(patch)
            yield

    def _goal(self):
        listed = {*self.staying, *(f'cp/{n}' for n in self.relation('peers').peers_data)}
        for relation in self.state.get_relations('workers'):
            if relation.remote_model_uuid is None:
                listed |= {f'{relation.remote_app_name}/{n}' for n in relation.remote_units_data}
        return goal.Goal(self.staying - self.removed_by_force, listed - self.removed_by_force)


def verbs(unit):
    return [call[0] for call in unit.calls]


def grant_token(unit, request='1', token='t1'):
    """Return the data in which an issuer seals a token for the unit, once that has its key."""
    memory = unit.get_stored_state()
    if not memory['public_key']:
        memory['private_key'], memory['public_key'] = sealing.new_key_pair()
        unit.set_stored_state(memory)
    sealed = sealing.seal({'token': token, 'request': request}, memory['public_key'])
    return {f'token-{unit.name}': sealed}
