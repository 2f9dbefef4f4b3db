"""Stand-ins for snapd and k8sd. Each changes the machine, and the readings of its watches."""

import shutil
from unittest import mock

from cluster_kicker.core.retries import StepError
from cluster_kicker.machine import k8sd, snapd
from cluster_kicker.machine.releases import Release

from kicker import Reading
from tests.unit.cluster_kicker.rig.samples import BLANK_K8SD, K8SD, NO_SNAP, REVISIONS, SNAP


class Snapd:
    def __init__(self, machine, calls, kube):
        self._machine, self._calls, self._kube = machine, calls, kube
        self.store = {f'1.{n}-classic/stable': f'{n}0' for n in range(34, 38)}
        """Each channel's newest revision."""
        self.held = False

    def patches(self, readings):
        def install_channel(channel, revision=''):
            chosen = revision or self.store.get(channel, '350')
            self._install(readings, f'{channel} {revision}'.strip(), chosen, REVISIONS[chosen])

        def install_file(path):
            self._install(readings, path.read_text(), 'x1', path.read_text())

        return [
            mock.patch.multiple(
                snapd,
                is_installed=lambda: self._machine.has_snap,
                newest=self._newest,
                version_of=lambda path: path.read_text(),
                install_channel=install_channel,
                install_file=install_file,
                hold=lambda: setattr(self, 'held', True),
                remove=lambda snapshot: self._remove(readings, snapshot),
                disable_services=lambda: self._calls.record('disable services'),
            )
        ]

    def _newest(self, channel):
        if channel not in self.store:
            raise StepError(f'cannot look up {channel}')
        return Release(channel, REVISIONS[self.store[channel]], self.store[channel])

    def _install(self, readings, what, revision, version):
        machine = self._machine
        self._calls.record('install', what)
        machine.refresh_lock.parent.mkdir(parents=True, exist_ok=True)
        if machine.has_snap:
            machine.refresh_lock.touch()
            self._kube.upgrade_is_open = machine.role == 'control-plane'
        machine.has_snap, self.held = True, False
        data = {**SNAP.data, 'version': version, 'revision': revision}
        readings['snap'] = Reading('ready', data=data)
        readings['k8sd'] = K8SD if machine.role else BLANK_K8SD

    def _remove(self, readings, snapshot):
        machine = self._machine
        self._calls.record('remove with snapshot' if snapshot else 'purge')
        if snapshot:
            shutil.copytree(machine.common, machine.snapshot, dirs_exist_ok=True)
        shutil.rmtree(machine.common)
        machine.has_snap, machine.role = False, ''
        readings['snap'] = NO_SNAP


class K8sd:
    def __init__(self, machine, calls):
        self._machine, self._calls = machine, calls
        self.configs = []
        """What it was given at each bootstrap or join."""

    def patches(self, readings, node, role):
        def enter(verb, *args):
            self.configs.append(args[-1])
            self._calls.record(verb, *args[:-1])
            assert not self._machine.refresh_lock.exists(), 'k8sd would open an Upgrade'
            self._machine.write_node_files()
            self._machine.role, readings['k8sd'] = role, K8SD

        def remove(name, *, force=False):
            self._calls.record('force' if force else 'remove', name)
            if name == node:
                self._machine.role = ''
                for folder in ('common/args', 'kubernetes/pki'):
                    shutil.rmtree(self._machine.root / folder)

        return [
            mock.patch.multiple(
                k8sd,
                bootstrap=lambda *args: enter('bootstrap', *args),
                join=lambda *args: enter('join', *args),
                create_token=self._create_token,
                remove=remove,
            )
        ]

    def _create_token(self, name, *, worker):
        self._calls.record('worker token' if worker else 'peer token', name)
        return f'token {len(self._calls)}'
