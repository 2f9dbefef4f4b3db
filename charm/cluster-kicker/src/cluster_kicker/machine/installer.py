"""Install and remove the k8s snap, if this unit owns it."""

from __future__ import annotations

import functools
import pathlib
import re

import ops

from cluster_kicker.core.config import CONTROL_PLANE, Config
from cluster_kicker.core.retries import BlockingError, StepError
from cluster_kicker.core.unit_state import UnitState

from . import backup, host, ownership, releases, snapd, volumes
from .ownership import Owner
from .releases import Release

RESOURCE = 'k8s-snap'

_NOT_ATTACHED = re.compile(rf'resource\W.*{RESOURCE}"? not found\s*$')


class Installer:
    def __init__(self, model: ops.Model, config: Config, state: UnitState) -> None:
        self._model = model
        self._unit = model.unit.name
        self._config = config
        self._state = state

    def claim(self) -> None:
        """Take ownership of this machine's snap, or raise `BlockingError`."""
        if self._state.owner:
            return
        owner = ownership.read()
        if owner.excludes(self._unit):
            raise BlockingError(
                f'{owner.unit} owns the k8s snap on this machine: run '
                f'`juju remove-unit {self._unit}`, and add a unit on a machine of its own'
            )
        if host.node_role():
            raise BlockingError(
                f'this machine is already in a cluster: run `juju remove-unit {self._unit}`, '
                f'or, if that node is no longer wanted, {volumes.REMOVE_BY_HAND}'
            )
        ownership.write(Owner(self._unit, owner.installed_snap))
        self._state.owner = True

    @functools.cached_property
    def wanted_source(self) -> str:
        file = self._resource
        return host.digest(file) if file else self._config.channel

    def describe(self, source: str) -> Release:
        if file := self._file(source):
            return Release(source, snapd.version_of(file))
        return snapd.newest(source)

    def install(self, source: str, revision: str = '') -> None:
        """Install the snap, or refresh it on a member or if the charm did not install it.

        After a refresh, k8sd would take a bootstrap or a join for the start of an upgrade.
        """
        state, file = self._state, self._file(source)
        in_cluster = state.member or host.node_role()
        if not in_cluster and ownership.read().installed_snap and snapd.is_installed():
            self._remove_snap(snapshot=backup.exists())
            state.source = ''
        if not snapd.is_installed():  # Record this first, in case the hook is killed.
            ownership.write(Owner(self._unit, installed_snap=True))
        try:
            snapd.install_file(file) if file else snapd.install_channel(source, revision)
        except StepError:
            state.install_due = state.install_due or not state.source
            self.disown_if_removed()
            raise
        state.source, state.held = source, False

    def hold(self) -> None:
        snapd.hold()
        self._state.held = True

    def disown_if_removed(self) -> None:
        """If the snap is gone, record that, so the charm never removes one installed by hand."""
        if ownership.read().installed_snap and not snapd.is_installed():
            ownership.write(Owner(self._unit, installed_snap=False))

    def remove(self) -> bool:
        """Remove the snap and credentials if the charm installed it. Return whether it is gone."""
        if not ownership.read().installed_snap:
            return not snapd.is_installed()
        snapshot = self._config.role == CONTROL_PLANE
        if snapshot:
            backup.save_keys()
        self._remove_snap(snapshot=snapshot)
        host.delete_credentials()
        ownership.write(Owner(self._unit, installed_snap=False))
        return True

    def release_machine(self) -> None:
        is_gone = False
        try:
            is_gone = self.remove()
        finally:
            if not is_gone and self._state.member:
                snapd.disable_services()  # Otherwise its kubelet registers again at the next boot.
        ownership.release()
        self._state.owner, self._state.source = False, ''

    def _remove_snap(self, *, snapshot: bool) -> None:
        volumes.set_aside()
        snapd.remove(snapshot=snapshot)

    @functools.cached_property
    def _resource(self) -> pathlib.Path | None:
        try:
            path = self._model.resources.fetch(RESOURCE)
        except ops.ModelError as error:
            # Juju cannot detach a resource, so "not found" is an error once the snap has been
            # installed from it.
            if _NOT_ATTACHED.search(str(error)) and not releases.is_file(self._state.source):
                return None
            raise StepError(f'cannot fetch the {RESOURCE} resource: {error}') from None
        return path if path.stat().st_size else None

    def _file(self, source: str) -> pathlib.Path | None:
        if not releases.is_file(source):
            return None
        if self.wanted_source != source:  # Juju has yet to run upgrade-charm here.
            raise StepError(f'cannot install the {RESOURCE} resource: it has changed again')
        return self._resource
