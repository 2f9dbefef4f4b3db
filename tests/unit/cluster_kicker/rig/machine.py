"""A machine whose files are real, under a temporary folder."""

import json
import pathlib
import tempfile
from unittest import mock

from cluster_kicker.machine import host, ownership, services, volumes

from tests.unit.cluster_kicker.rig.samples import CA_CERT


class Machine:
    """What the units on one machine share."""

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
        self.owner_record = self.root / 'owner.json'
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

    def add_volume(self, folder='rawfile-storage'):
        path = self.common / folder / 'pvc-1/disk.img'
        path.parent.mkdir(parents=True)
        path.write_text('data')
        return path

    def patches(self, host_name, calls):
        def run(operation, command, **_):
            if command == ['unit-get', 'public-address']:
                return '203.0.113.7\n'
            calls.record(*command)
            return ''

        return [
            mock.patch.multiple(
                host,
                name=lambda: host_name,
                run=run,
                node_role=lambda: self.role,
                KUBERNETES=self.root / 'kubernetes',
                SNAP_COMMON=self.common,
            ),
            mock.patch.multiple(ownership, RECORD=self.owner_record, AGENTS=self.root / 'agents'),
            mock.patch.object(services, 'UNITS', self.root / 'systemd'),
            mock.patch.object(volumes, 'KEPT', self.root / 'kept'),
        ]
