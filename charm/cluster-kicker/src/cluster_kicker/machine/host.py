"""This machine, and the files that the k8s snap keeps on it."""

from __future__ import annotations

import pathlib
import shutil
import socket
import subprocess
from collections.abc import Sequence

from cluster_kicker.core.config import CONTROL_PLANE, WORKER
from cluster_kicker.core.retries import StepError

KUBERNETES = pathlib.Path('/etc/kubernetes')
ADMIN_CONF = KUBERNETES / 'admin.conf'
KUBELET_CONF = KUBERNETES / 'kubelet.conf'
SNAP_COMMON = pathlib.Path('/var/snap/k8s/common')

# These two are in SNAP_COMMON.
DAEMON_YAML = 'var/lib/k8sd/state/daemon.yaml'
_TRUSTSTORE = 'var/lib/k8sd/state/truststore'
# Longer than the 5 minutes that containerd's unit may take to start.
_COMMAND_TIMEOUT = 330.0


def name() -> str:
    return socket.gethostname().lower()


def node_role() -> str:
    """The role in which this machine is in a cluster, if it is. k8sd need not be running."""
    if not (SNAP_COMMON / DAEMON_YAML).exists():
        return ''
    return WORKER if (SNAP_COMMON / 'lock/worker').exists() else CONTROL_PLANE


def is_only_control_plane() -> bool:
    """k8sd's trust store has one file for each control plane, including this one."""
    return len(list((SNAP_COMMON / _TRUSTSTORE).glob('*.yaml'))) == 1


def digest(path: pathlib.Path) -> str:
    import hashlib

    sha256 = hashlib.sha256()
    with path.open('rb') as file:
        while block := file.read(1 << 20):
            sha256.update(block)
    return f'sha256:{sha256.hexdigest()}'


def ca_digest() -> str:
    """Identify the cluster that this machine is in, if it is."""
    try:
        return digest(KUBERNETES / 'pki/ca.crt')
    except OSError:
        return ''


def refresh_lock() -> pathlib.Path:
    """The file that a refresh of the snap leaves, until k8sd has recorded it as an upgrade."""
    return SNAP_COMMON / 'lock/post-refresh'


def delete_credentials() -> None:
    shutil.rmtree(KUBERNETES, ignore_errors=True)


def kubeconfig(server: str) -> str:
    """Return the administrator's kubeconfig, pointing at `server`.

    k8sd can make one too, but only while its own database has a leader.
    """
    import yaml

    try:
        config = yaml.safe_load(ADMIN_CONF.read_text())
        for cluster in config['clusters']:
            cluster['cluster']['server'] = server
    except OSError as error:
        raise StepError(f'cannot read {ADMIN_CONF}: {error.strerror}') from None
    except (yaml.YAMLError, ValueError, KeyError, TypeError):  # Their text may quote a key.
        raise StepError(f'cannot read {ADMIN_CONF}: it is not a kubeconfig') from None
    return yaml.safe_dump(config)


def write_file(path: pathlib.Path, text: str, *, mode: int = 0o600) -> None:
    """Replace a file atomically. By default, only root can read it."""
    temporary = path.with_name(f'.{path.name}.new')
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        temporary.touch(mode)
        temporary.write_text(text)
        temporary.replace(path)
    except OSError as error:
        raise StepError(f'cannot write {path}: {error.strerror}') from None


def run(operation: str, command: Sequence[str], *, timeout: float = _COMMAND_TIMEOUT) -> str:
    try:
        return subprocess.run(
            command, check=True, capture_output=True, errors='replace', timeout=timeout
        ).stdout
    except (OSError, subprocess.SubprocessError) as error:
        stderr = error.stderr if isinstance(error, subprocess.CalledProcessError) else ''
        raise StepError(f'cannot {operation}: {stderr.removeprefix("error: ") or error}') from None
