"""Where k8sd keeps things, and its two ways of writing a file."""

import os
import tempfile
from pathlib import Path

COMMON = Path('/var/snap/k8s/common')
ARGS = COMMON / 'args'
LOCK = COMMON / 'lock'
ETCD_DATA = COMMON / 'var/lib/etcd'
PROXY_ENDPOINTS = ARGS / 'conf.d/k8s-apiserver-proxy.json'
WORKER_LOCK = LOCK / 'worker'
POST_REFRESH_LOCK = LOCK / 'post-refresh'

STATE = COMMON / 'var/lib/k8sd/state'
SOCKET = STATE / 'control.socket'
DAEMON_YAML = STATE / 'daemon.yaml'
CLUSTER_CERT = STATE / 'cluster.crt'
CLUSTER_KEY = STATE / 'cluster.key'
DATABASE = STATE / 'database'
TRUSTSTORE = STATE / 'truststore'

KUBERNETES = Path('/etc/kubernetes')
PKI = KUBERNETES / 'pki'


def write_by_rename(path: Path, text: str) -> None:
    descriptor, temporary = tempfile.mkstemp(prefix='tmp-', dir=path.parent)
    with open(descriptor, 'w') as file:
        file.write(text)
    os.replace(temporary, path)


def write_in_place(path: Path, text: str) -> None:
    """Truncate, then write: a reader can see an empty file."""
    with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), 'w') as file:
        file.write(text)


def make_private_folders(*folders: Path) -> None:
    for folder in folders:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
