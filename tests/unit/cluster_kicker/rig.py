"""One unit of the charm under ops.testing, on a fake machine."""

import contextlib
import dataclasses
import functools
import json
import os
import pathlib
import shutil
import tempfile
import time
from unittest import mock

import yaml
from cluster_kicker import (
    ClusterKicker,
    backup,
    claim_lease,
    control_plane,
    drain,
    goal,
    k8sd,
    k8sd_upgrades,
    machine,
    ownership,
    roster,
    sealing,
    services,
    snapd,
    upgrade,
    volumes,
    worker_upgrade,
)
from cluster_kicker.releases import Release
from cluster_kicker.retries import StepError
from ops import testing

import kicker
import kicker.testing
from kicker import Reading
from tests.unit.cluster_kicker.samples import (
    BLANK_K8SD,
    CA_CERT,
    K8SD,
    NO_ANSWER,
    NO_SNAP,
    REVISIONS,
    SNAP,
)


@functools.cache
def _charmcraft():
    """The charm's metadata, trimmed because ops.testing writes it out for each dispatch."""

    def trim(node):
        bulk = ('description', 'parts', 'platforms')
        if not isinstance(node, dict):
            return node
        return {key: trim(value) for key, value in node.items() if key not in bulk}

    return trim(
        yaml.safe_load((pathlib.Path(__file__).parents[3] / 'charmcraft.yaml').read_text())
    )


class Clock:
    """A fake `time` module, which `sleep` advances without waiting."""

    def __init__(self):
        self.elapsed = 0.0

    def sleep(self, seconds):
        self.elapsed += seconds

    def monotonic(self):
        return self.elapsed

    def time(self):
        return time.time() + self.elapsed


class Machine:
    """What the units on one machine share. Its files are real, under `root`."""

    def __init__(self):
        self._folder = tempfile.TemporaryDirectory()
        self.root = pathlib.Path(self._folder.name)
        self.has_snap = False
        self.role = ''
        """The role in which k8sd is initialised, if it is."""
        self.common = self.root / 'common'
        self.kubelet_args = self.common / 'args/kubelet'
        self.proxy_servers = self.common / 'args/conf.d/k8s-apiserver-proxy.json'
        self.refresh_lock = self.common / 'lock/post-refresh'
        self.snapshot = self.root / 'agents/snapshot'
        """What snapd saved when the snap was last removed."""
        (self.root / 'agents').mkdir()
        self.write_node_files()

    def write_node_files(self):
        for folder in ('common/args/conf.d', 'common/lock', 'kubernetes/pki'):
            (self.root / folder).mkdir(parents=True, exist_ok=True)
        (self.root / 'kubernetes/pki/ca.crt').write_text(CA_CERT)
        (self.common / 'args/etcd').write_text(f'--data-dir="{self.common}/var/lib/etcd"\n')
        self.kubelet_args.write_text('--node-ip="192.0.2.10"\n')
        self.proxy_servers.write_text(
            json.dumps({'endpoints': [f'192.0.2.1{n}:6443' for n in range(3)]})
        )

    def agent_folder(self, unit):
        return self.root / 'agents' / f'unit-{unit.replace("/", "-")}'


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
        self.calls, self.failing = [], {}
        self.pods, self.drained = {}, []
        """The pods that cannot be evicted, by node; and the nodes that were drained."""
        self.cordoned, self.deleted_nodes = set(), set()
        self.k8sd_upgrade_is_open = False
        self.lease = {}
        """The first claimant of each epoch."""
        self.store = {f'1.{n}-classic/stable': f'{n}0' for n in range(34, 38)}
        """Each channel's newest revision."""
        self.held = False
        self.configs = []
        """What k8sd was given at each bootstrap or join."""
        self.environ = {}
        self.clock = Clock()
        self.machine = on or Machine()
        self.machine.agent_folder(self.name).mkdir()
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
        root = self.machine.root
        with (
            self.daemon,
            mock.patch.object(goal, 'read', self._goal),
            mock.patch.multiple(
                drain, evict_pods=self._evict_pods, uncordon=self._uncordon, time=self.clock
            ),
            mock.patch.object(backup, '_download_snapshot', self._download_snapshot),
            mock.patch.object(claim_lease, '_record', self._record_claim),
            mock.patch.object(k8sd_upgrades, 'close', self._close_k8sd_upgrade),
            mock.patch.object(volumes, 'KEPT', root / 'kept'),
            mock.patch.object(worker_upgrade, 'time', self.clock),
            mock.patch.object(control_plane, 'time', self.clock),
            mock.patch.object(upgrade, 'time', self.clock),
            mock.patch.dict(os.environ, self.environ),
            mock.patch.object(roster, 'time', self.clock),
            mock.patch.multiple(
                machine,
                host_name=lambda: self.host,
                run=self._run,
                node_role=lambda: self.machine.role,
                KUBERNETES=root / 'kubernetes',
                SNAP_COMMON=root / 'common',
            ),
            mock.patch.object(services, 'UNITS', root / 'systemd'),
            mock.patch.multiple(ownership, RECORD=root / 'owner.json', AGENTS=root / 'agents'),
            mock.patch.multiple(
                snapd,
                is_installed=lambda: self.machine.has_snap,
                newest=self._newest,
                version_of=lambda path: path.read_text(),
                install_channel=self._install_channel,
                install_file=lambda path: self._install(path.read_text(), 'x1', path.read_text()),
                hold=lambda: setattr(self, 'held', True),
                remove=self._remove_snap,
                disable_services=lambda: self._call('disable services'),
            ),
            mock.patch.multiple(
                k8sd,
                bootstrap=lambda *args: self._enter('bootstrap', *args),
                join=lambda *args: self._enter('join', *args),
                create_token=self._create_token,
                remove=self._remove_node,
            ),
        ):
            yield

    def _call(self, verb, *args):
        self.calls.append((verb, *args))
        if cause := self.failing.get(verb) or self.failing.get((verb, *args)):
            error = k8sd.K8sdError(verb, cause, 0 if cause == NO_ANSWER else 500)
            raise StepError(str(error)) if verb in ('install', 'purge') else error

    def _run(self, doing, command, **_):
        if command == ['unit-get', 'public-address']:
            return '203.0.113.7\n'
        self._call(*command)
        return ''

    def _goal(self):
        listed = {*self.staying, *(f'cp/{n}' for n in self.relation('peers').peers_data)}
        for relation in self.state.get_relations('workers'):
            if relation.remote_model_uuid is None:
                listed |= {f'{relation.remote_app_name}/{n}' for n in relation.remote_units_data}
        return goal.Goal(self.staying - self.removed_by_force, listed - self.removed_by_force)

    def _evict_pods(self, kubeconfig, node):
        self.drained.append(node)
        if cause := self.failing.get('drain'):
            raise StepError(cause)
        self.cordoned.add(node)
        return self.pods.get(node, [])

    def _uncordon(self, kubeconfig, node):
        if cause := self.failing.get('uncordon'):
            raise StepError(cause)
        self.cordoned.discard(node)
        return node not in self.deleted_nodes

    def _download_snapshot(self, url, file):
        if cause := self.failing.get('etcd'):
            raise StepError(cause)
        file.write(b'snapshot of etcd')

    def _record_claim(self, claim):
        if cause := self.failing.get('lease'):
            raise StepError(cause)
        return self.lease.setdefault(claim.epoch, claim.unit)

    def _close_k8sd_upgrade(self, *, wait_for):
        if self.k8sd_upgrade_is_open and wait_for:
            raise StepError(f'it is open: {wait_for}')
        self.k8sd_upgrade_is_open = False

    def _remove_node(self, name, *, force=False):
        self._call('force' if force else 'remove', name)
        if name == self.host:
            self.machine.role = ''
            for folder in ('common/args', 'kubernetes/pki'):
                shutil.rmtree(self.machine.root / folder)

    def _newest(self, channel):
        if channel not in self.store:
            raise StepError(f'cannot look up {channel}')
        return Release(channel, REVISIONS[self.store[channel]], self.store[channel])

    def _install_channel(self, channel, revision=''):
        chosen = revision or self.store.get(channel, '350')
        self._install(f'{channel} {revision}'.strip(), chosen, REVISIONS[chosen])

    def _install(self, what, revision, version):
        self._call('install', what)
        self.machine.refresh_lock.parent.mkdir(parents=True, exist_ok=True)
        if self.machine.has_snap:
            self.machine.refresh_lock.touch()
            self.k8sd_upgrade_is_open = self.machine.role == 'control-plane'
        self.machine.has_snap, self.held = True, False
        self.daemon['snap'] = Reading(
            'ready', data={**SNAP.data, 'version': version, 'revision': revision}
        )
        self.daemon['k8sd'] = K8SD if self.machine.role else BLANK_K8SD

    def _remove_snap(self, *, snapshot):
        self._call('remove with snapshot' if snapshot else 'purge')
        if snapshot:
            shutil.copytree(self.machine.common, self.machine.snapshot, dirs_exist_ok=True)
        shutil.rmtree(self.machine.common)
        self.machine.has_snap, self.machine.role = False, ''
        self.daemon['snap'] = NO_SNAP

    def _enter(self, verb, *args):
        self.configs.append(args[-1])
        self._call(verb, *args[:-1])
        assert not self.machine.refresh_lock.exists(), 'k8sd would open an Upgrade'
        self.machine.write_node_files()
        self.machine.role = self.state.config['role']
        self.daemon['k8sd'] = K8SD

    def _create_token(self, name, *, worker):
        self._call('worker token' if worker else 'peer token', name)
        return f'token {len(self.calls)}'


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
