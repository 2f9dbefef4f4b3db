"""This machine's life as a node, in either role: install, bootstrap or join, reset, remove."""

from __future__ import annotations

import contextlib
import logging
import pathlib
from collections.abc import Callable, Iterator

import ops

import kicker

from . import facts, k8sd, machine
from .config import CONTROL_PLANE, Config
from .databags import Said
from .memory import Memory
from .retries import Retries, StepError

logger = logging.getLogger(__name__)

RESOURCE = 'k8s-snap'
API_PORT = 6443


class Node:
    def __init__(
        self,
        model: ops.Model,
        config: Config,
        memory: Memory,
        watches: kicker.Kicker,
        announce: Callable[[], None],
    ) -> None:
        """`announce` sets the unit's status now, ahead of a step that takes a while."""
        self.model = model
        self.config = config
        self.memory = memory
        self.kicker = watches
        self.retries = Retries(memory, watches)
        self._announce = announce
        self._activity = ''

    def watches(self) -> dict[str, kicker.Watch | None]:
        return {'snap': kicker.Snap(machine.SNAP), 'k8sd': kicker.K8sd()}

    def facts(self, *, related: bool, stray_relation: ops.Relation | None = None) -> facts.Node:
        return facts.Node(
            unit=self.model.unit.name,
            config=self.config,
            related=related,
            stray_relation=_both_ends(self.model, stray_relation)
            if stray_relation and stray_relation.app
            else '',
            health=self.kicker.health if self.memory.started else kicker.Reading('ready'),
            installed=bool(self.memory.source),
            snap=self.kicker['snap'],
            k8sd=self.kicker['k8sd'],
            member=self.memory.member,
            activity=self._activity,
            failures=self.retries.causes(),
        )

    def said(self, *, wants_token: bool) -> Said:
        """What to tell the control plane about this node."""
        return Said(
            unit=self.model.unit.name,
            node=machine.node_name(),
            request=str(self.memory.request) if wants_token else '',
            rejoin=wants_token and self.memory.rejoin,
            joined=self.memory.member,
            healthy=self.memory.member and self.kicker['snap'].ready,
        )

    @property
    def endpoint(self) -> str:
        """The URL of this machine's API server, or nothing while it is in no cluster."""
        return f'https://{self.memory.address}:{API_PORT}' if self.memory.member else ''

    def reconcile(self) -> None:
        """Install the snap, and notice when the node has been reset behind the charm's back."""
        if self.memory.install_due and self.config.role and self.config.channel:
            self.retries.attempt('install', self._install)
        version = self.kicker['snap'].data.get('version')
        if version and version != self.memory.version:
            self.model.unit.set_workload_version(version)
            self.memory.version = version
        if (
            self.memory.member
            and self.kicker['k8sd'].data.get('initialised') is False
            and self.kicker.check('k8sd').data.get('initialised') is False
        ):
            logger.warning('k8sd has been reset: this node is no longer in the cluster')
            self._forget_cluster()

    def may_enter(self, step: str) -> bool:
        """Whether the node is outside any cluster, and can take this step into one now."""
        if self.memory.member or not self.memory.source or self.retries.is_held(step):
            return False
        if self.retries.has_failed(step) and self.kicker.check('k8sd').ready:
            # Only the answer was lost, for after a real failure k8sd resets the node.
            self.retries.attempt(step, lambda: self._enter('', lambda name, address: None))
            return False
        return 'initialised' in self.kicker['k8sd'].data

    def bootstrap(self) -> None:
        self.retries.attempt(
            'bootstrap', lambda: self._enter('bootstrapping the cluster', k8sd.bootstrap)
        )

    def join(self, secret_id: str) -> None:
        """Join with the token in the secret, if that answers this unit's latest request."""
        try:
            content = self.model.get_secret(id=secret_id).get_content(refresh=True)
        except ops.SecretNotFoundError:
            return  # It held an earlier token. The next secret's ID will replace this one.
        except ops.ModelError as error:
            self.retries.fail('join', StepError(f'cannot read the join token: {error}'))
            return
        if content.get('request') != str(self.memory.request):
            return

        def call(name: str, address: str) -> None:
            self.memory.request += 1  # Even a failed join may spend its token.
            k8sd.join(name, address, content['token'])

        self.retries.attempt('join', lambda: self._enter('joining the cluster', call))

    def reset(self) -> None:
        """Return to a fresh snap. k8sd has no call that takes a worker out of its cluster."""
        with self._doing('leaving the cluster'):
            machine.purge()
        self._forget_cluster()
        self.memory.source, self.memory.install_due = '', True

    def remove(self) -> None:
        """Undo everything, but leave alone a snap that this unit did not install."""
        if self.memory.source:
            try:
                machine.purge()
            except StepError as error:
                logger.error('%s', error)

    def _install(self) -> None:
        if not self.memory.source and k8sd.is_initialised():
            raise StepError('cannot install the k8s snap: this machine is already in a cluster')
        file = self._resource()
        source = machine.digest(file) if file else self.config.channel
        if source != self.memory.source or self.kicker['snap'].data.get('installed') is False:
            with self._doing('installing the k8s snap'):
                machine.install_file(file) if file else machine.install_channel(source)
            self.memory.source = source
            self._look_again()
        self.memory.install_due = False

    def _resource(self) -> pathlib.Path | None:
        try:
            path = self.model.resources.fetch(RESOURCE)
        except (ops.ModelError, NameError) as error:
            # Juju fails alike when none is attached, so tell the two apart by what came before.
            if self.memory.source.startswith('sha256:'):
                raise StepError(f'cannot fetch the {RESOURCE} resource: {error}') from None
            return None
        return path if path.stat().st_size else None

    def _enter(self, activity: str, call: Callable[[str, str], None]) -> None:
        self.memory.address = self._address()
        with self._doing(activity):
            call(machine.node_name(), f'{self.memory.address}:{k8sd.PORT}')
        self.memory.member, self.memory.rejoin = True, False
        if self.config.role == CONTROL_PLANE:
            self.model.unit.set_ports(API_PORT)
            self._look_again('api', 'nodes')
        else:
            self._look_again('node')

    def _address(self) -> str:
        try:
            binding = self.model.get_binding('peers')
            address = binding and binding.network.bind_address
        except ops.ModelError as error:
            raise StepError(f"cannot find this machine's address: {error}") from None
        if not address:
            raise StepError("cannot find this machine's address: Juju knows of none")
        return f'[{address}]' if ':' in str(address) else str(address)

    def _forget_cluster(self) -> None:
        self.memory.rejoin = self.memory.rejoin or self.memory.member
        self.memory.member = self.memory.node_was_ready = False

    def _look_again(self, *more: str) -> None:
        """Keep this dispatch from publishing what was true before the step that it just took."""
        for name in ('snap', 'k8sd', *more):
            self.kicker.check(name)

    @contextlib.contextmanager
    def _doing(self, activity: str) -> Iterator[None]:
        self._activity = activity
        try:
            if activity:
                logger.info('%s', activity)
                self._announce()
            yield
        finally:
            self._activity = ''


def _both_ends(model: ops.Model, relation: ops.Relation) -> str:
    return f'{model.app.name}:{relation.name} {relation.app.name}'
