"""This machine's life as a node, in either role: install, bootstrap or join, reset, remove."""

from __future__ import annotations

import contextlib
import logging
from collections.abc import Callable, Iterator

import ops

import kicker

from . import facts, k8sd, machine, sealing, snapd, tokens
from .config import CONTROL_PLANE, Config
from .databags import Said
from .installer import Installer
from .memory import Memory
from .retries import BlockingError, Retries, StepError

logger = logging.getLogger(__name__)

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
        self._installer = Installer(model, config, memory)
        self._announce = announce
        self._activity = ''

    def watches(self) -> dict[str, kicker.Watch | None]:
        return {'snap': kicker.Snap(snapd.SNAP), 'k8sd': kicker.K8sd()}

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
            blockers=self.retries.blocking_causes(),
        )

    def said(self, *, wants_token: bool) -> Said:
        """What to tell the control plane about this node."""
        return Said(
            unit=self.model.unit.name,
            own_name=self.model.unit.name if wants_token else '',
            node=machine.node_name() if self.memory.owner else '',
            request=str(self.memory.request) if wants_token else '',
            public_key=self._public_key() if wants_token else '',
            rejoin=wants_token and self.memory.rejoin,
            joined=self.memory.member,
            healthy=self.memory.member and self.kicker['snap'].ready,
        )

    @property
    def is_member(self) -> bool:
        return self._installer.owns() and self.memory.member

    @property
    def endpoint(self) -> str:
        """The URL of this machine's API server, or nothing while it is in no cluster."""
        return f'https://{self.memory.address}:{API_PORT}' if self.memory.member else ''

    def reconcile(self) -> None:
        """Install the snap, and notice when the node has been reset behind the charm's back."""
        if self.memory.install_due and self.config.role and self.config.channel:
            self.retries.attempt('install', self._install)
        if not self._installer.owns():
            return
        if self.memory.source and self.kicker['snap'].data.get('installed') is False:
            with contextlib.suppress(StepError):  # The next dispatch looks again.
                self._installer.disown_if_removed()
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

    def join(self, delivery: str) -> None:
        """Join with the token that was delivered, if it answers this unit's latest request."""
        try:
            content = tokens.receive(self.model, delivery, self.memory.private_key)
        except StepError as error:
            self.retries.fail('join', error)
            return
        if content.get('request') != str(self.memory.request):
            return

        def call(name: str, address: str) -> None:
            self.memory.request += 1  # Even a failed join may spend its token.
            k8sd.join(name, address, content['token'])

        self.retries.attempt('join', lambda: self._enter('joining the cluster', call))

    def reset(self) -> None:
        """Return to a fresh snap. k8sd has no call that takes a worker out of its cluster."""
        if not self._installer.owns():
            return
        if not self._installer.remove():
            raise BlockingError(
                'cannot leave the cluster, as the charm did not install the k8s snap: '
                'run `snap remove k8s` on the machine'
            )
        self._forget_cluster()
        self.memory.source, self.memory.install_due = '', True

    def remove(self) -> None:
        """Undo everything, but leave a snap that the charm did not install."""
        if self._installer.owns():
            try:
                self._installer.give_up_machine()
            except StepError as error:
                logger.error('%s', error)

    def _install(self) -> None:
        self._installer.claim()
        file = self._installer.resource()
        source = machine.digest(file) if file else self.config.channel
        if source != self.memory.source or self.kicker['snap'].data.get('installed') is False:
            with self.doing('installing the k8s snap'):
                self._installer.install(source, file)
            self._look_again()
        self.memory.install_due = False

    def _enter(self, activity: str, call: Callable[[str, str], None]) -> None:
        self.memory.address = self._address()
        with self.doing(activity):
            call(machine.node_name(), f'{self.memory.address}:{k8sd.PORT}')
        self.memory.member, self.memory.rejoin = True, False
        self.memory.private_key = self.memory.public_key = ''
        if self.config.role == CONTROL_PLANE:
            self.model.unit.set_ports(API_PORT)
            self._look_again('api', 'nodes')
        else:
            self._look_again('node')

    def _public_key(self) -> str:
        if self.config.role == CONTROL_PLANE and not self.memory.public_key:
            self.memory.private_key, self.memory.public_key = sealing.new_key_pair()
        return self.memory.public_key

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
    def doing(self, activity: str) -> Iterator[None]:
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
