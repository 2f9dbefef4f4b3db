"""What both roles do to their node: install the snap, keep its name, reset it and remove it."""

from __future__ import annotations

import contextlib
import functools
import logging
from collections.abc import Callable, Generator

import ops

import kicker
from cluster_kicker.core.config import Config
from cluster_kicker.core.retries import BlockingError, Retries, StepError
from cluster_kicker.core.unit_state import UnitState
from cluster_kicker.juju.relations import Relations
from cluster_kicker.machine import containerd_proxy, host, releases, services, snapd, volumes
from cluster_kicker.machine.installer import Installer
from cluster_kicker.status import facts

logger = logging.getLogger(__name__)

API_PORT = 6443


class Node:
    def __init__(
        self,
        model: ops.Model,
        config: Config,
        state: UnitState,
        watches: kicker.Kicker,
        set_status: Callable[[], None],
    ) -> None:
        """`set_status` sets the unit's status now, ahead of a step that takes a while."""
        self.model = model
        self.config = config
        self.state = state
        self.kicker = watches
        self.retries = Retries(state, watches)
        self.relations = Relations(model, state, watches)
        self._installer = Installer(model, config, state)
        self._set_status = set_status
        self._activity, self._installing = '', False

    def watches(self) -> dict[str, kicker.Watch | None]:
        # By default the watch would miss a disabled service, and count one that failed in a reset.
        state = self.state
        named = services.required(self.config.role, state.version) if state.member else ['k8sd']
        watches = {'snap': kicker.Snap(snapd.SNAP, services=named), 'k8sd': kicker.K8sd()}
        proxy = {'proxy': kicker.K8sdProxy(host.KUBELET_CONF)} if self._watches_proxy else {}
        return {**watches, **proxy}

    def facts(
        self, *, related: bool, wrong_role_relation: ops.Relation | None = None
    ) -> facts.Node:
        return facts.Node(
            unit=self.model.unit.name,
            config=self.config,
            related=related,
            wrong_role_relation=_relation_ends(self.model, wrong_role_relation)
            if wrong_role_relation and wrong_role_relation.app
            else '',
            health=self.kicker.health if self.state.started else kicker.Reading('ready'),
            installed=bool(self.state.source),
            snap=self.kicker['snap'],
            k8sd=self.kicker['k8sd'],
            proxy=self.kicker['proxy'] if self._watches_proxy else None,
            member=self.state.member,
            role_is_fixed=bool(self.state.role),
            activity=self._activity,
            installing=self._installing,
            failures=self.retries.causes(),
            blockers=self.retries.blocking_causes(),
        )

    @property
    def name(self) -> str:
        """The Node's name, which stays the same if the host is renamed."""
        return self.state.node or host.name()

    @property
    def _watches_proxy(self) -> bool:
        return self.state.member and services.may_replace_kube_proxy(self.state.version)

    @property
    def is_member(self) -> bool:
        return self.state.owner and self.state.member

    @property
    def may_run_pods(self) -> bool:
        """Whether the machine is in a cluster, even if the join's end was never recorded."""
        return self.state.owner and host.node_role() == self.config.role

    @property
    def endpoint(self) -> str:
        """The URL of this machine's API server, or nothing while it is in no cluster."""
        return f'https://{self.state.address}:{API_PORT}' if self.state.member else ''

    def reconcile(self) -> None:
        """Install the snap, and detect a node that was reset outside the charm."""
        state = self.state
        if state.install_due and self.config.role and self.config.channel:
            self.retries.attempt('install', self._apply_source)
        if not state.owner or not state.source:
            return
        self._note_version()
        if self._snap_is_missing():
            state.held = False
            with contextlib.suppress(StepError):  # The next dispatch tries again.
                self._installer.disown_if_removed()
            return
        self._hold()
        self.retries.attempt('volumes', volumes.put_back)
        self.retries.repair('containerd-proxy', containerd_proxy.apply)
        if (
            state.member
            and self.kicker['k8sd'].data.get('initialised') is False
            and self.kicker.check('k8sd').data.get('initialised') is False
        ):
            logger.warning('k8sd has been reset: this node is no longer in the cluster')
            self._forget_cluster()
        if state.member and self.name != host.name():
            self.retries.repair('name', functools.partial(services.pin_kubelet_name, self.name))
        else:
            self.retries.forget('name')

    def install(self, activity: str, source: str, revision: str = '') -> None:
        try:
            with self.show_activity(activity, installs=True):
                self._installer.install(source, revision)
        finally:
            self.recheck()
        self._note_version()
        self._hold()
        self.retries.attempt('volumes', volumes.put_back)

    def reset(self) -> None:
        """Return to a fresh snap. k8sd has no call that takes a worker out of its cluster."""
        if not self.state.owner:
            return
        if not self._installer.remove():
            raise BlockingError(
                'cannot leave the cluster, as the charm did not install the k8s snap: '
                f'run {volumes.REMOVE_BY_HAND}'
            )
        self._forget_cluster()
        self.state.source, self.state.install_due = '', True

    def remove(self) -> None:
        """Undo everything, but leave a snap that the charm did not install."""
        if self.state.owner:
            try:
                containerd_proxy.remove()
                self._installer.release_machine()
            except StepError as error:
                logger.error('%s', error)

    def recheck(self, *more: str) -> None:
        """Probe again after a step, so that this dispatch does not publish stale readings."""
        for name in ('snap', 'k8sd', *more):
            self.kicker.check(name)

    @contextlib.contextmanager
    def show_activity(self, activity: str, *, installs: bool = False) -> Generator[None]:
        self._activity, self._installing = activity, installs
        try:
            logger.info('%s', activity)
            self._set_status()
            yield
        finally:
            self._activity, self._installing = '', False

    def _apply_source(self) -> None:
        """Install the configured source. A cluster member only sets it as its upgrade target."""
        state = self.state
        self._installer.claim()
        source = state.wanted = self._installer.wanted_source
        target, state.upgrade_error = releases.loads(state.target), ''
        if target is None or target.source != source:
            state.target = ''
        if self._snap_is_missing() or (source != state.source and not state.member):
            self.install('installing the k8s snap', source)
        elif source != state.source and not state.target:
            state.target = releases.dumps(self._installer.describe(source))
        state.install_due = False

    def _hold(self) -> None:
        if self.state.held or releases.is_file(self.state.source):
            self.retries.forget('hold')
        else:
            self.retries.attempt('hold', self._installer.hold)

    def _snap_is_missing(self) -> bool:
        return self.kicker['snap'].data.get('installed') is False

    def _note_version(self) -> None:
        snap = self.kicker['snap'].data
        if version := snap.get('version'):
            if version != self.state.version:
                self.model.unit.set_workload_version(version)
            # A snap installed from a file has a revision such as x1.
            revision = snap['revision'] if snap['revision'].isdecimal() else ''
            self.state.version, self.state.revision = version, revision

    def _forget_cluster(self) -> None:
        state = self.state
        state.rejoin = state.rejoin or state.member
        state.member = state.node_was_ready = state.held = False
        state.install_due = state.install_due or bool(state.target)
        state.target = state.upgraded_from = state.upgrade_error = ''
        state.drain_began = 0.0
        for step in ('look-up', 'uncordon', 'k8sd-upgrade'):
            self.retries.forget(step)


def _relation_ends(model: ops.Model, relation: ops.Relation) -> str:
    return f'{model.app.name}:{relation.name} {relation.app.name}'
