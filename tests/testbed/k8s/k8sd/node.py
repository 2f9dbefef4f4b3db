"""This node's identity, and its copy of the cluster's configuration."""

import dataclasses
import ipaddress
import json
import re
from typing import Any

import yaml

from . import files
from .errors import Error
from .schema import FEATURES

_CLUSTER_FILE = files.DATABASE / 'cluster.json'
_LABEL = r'[a-z0-9]([a-z0-9-]*[a-z0-9])?'


@dataclasses.dataclass(frozen=True)
class Member:
    """A node's name and the address, with port, of its k8sd."""

    name: str
    address: str

    @property
    def ip(self) -> str:
        return self.address.rpartition(':')[0]

    @classmethod
    def local(cls) -> 'Member':
        saved = yaml.safe_load(files.DAEMON_YAML.read_text())
        return cls(saved['name'], saved['address'])


def is_worker() -> bool:
    return files.WORKER_LOCK.exists()


def clean_hostname(name: str) -> str:
    try:
        cleaned = name.encode('idna').decode().lower()
    except UnicodeError as error:
        raise Error(f'invalid hostname "{name}": {error}', 400) from error
    if not re.fullmatch(rf'{_LABEL}(\.{_LABEL})*', cleaned):
        raise Error(f'invalid hostname "{name}": not a valid DNS name', 400)
    return cleaned


def check_address(address: str) -> None:
    ip, _, port = address.rpartition(':')
    try:
        ipaddress.IPv4Address(ip)
        if not 0 < int(port) < 65536:
            raise ValueError(port)
    except ValueError as error:
        raise Error(f'invalid address "{address}": not an ip:port') from error


@dataclasses.dataclass
class Cluster:
    """What bootstrap decides for every node. A worker's copy has no secrets."""

    features: dict[str, dict[str, Any]]
    port: int
    pod_cidr: str
    service_cidr: str
    rbac: bool
    taints: list[str]
    secrets: dict[str, str]  # PEM text, by file name under /etc/kubernetes/pki.

    @classmethod
    def from_config(cls, config: dict[str, Any], secrets: dict[str, str]) -> 'Cluster':
        if config.get('datastore-type', 'etcd') != 'etcd':
            raise Error('the test snap has only the datastore "etcd"')
        given = config.get('cluster-config', {})
        features = {
            name: {'enabled': name == 'metrics-server', **given.get(name, {})} for name in FEATURES
        }
        features['dns'].setdefault('cluster-domain', 'cluster.local')
        cluster = cls(
            features=features,
            port=config.get('secure-port', 6443),
            pod_cidr=config.get('pod-cidr', '10.1.0.0/16'),
            service_cidr=config.get('service-cidr', '10.152.183.0/24'),
            rbac=not config.get('disable-rbac'),
            taints=config.get('control-plane-taints', []),
            secrets=secrets,
        )
        try:
            ipaddress.IPv4Network(cluster.pod_cidr)
            ipaddress.IPv4Network(cluster.service_cidr)
        except ValueError as error:
            raise Error(f'invalid cluster configuration: invalid CIDR: {error}') from error
        return cluster

    @classmethod
    def load(cls) -> 'Cluster':
        return cls(**json.loads(_CLUSTER_FILE.read_text()))

    def save(self) -> None:
        files.write_by_rename(_CLUSTER_FILE, json.dumps(dataclasses.asdict(self)))
