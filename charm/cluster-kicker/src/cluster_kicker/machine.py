"""The k8s snap and its files. Few dispatches change them, so the imports wait until one does."""

from __future__ import annotations

import pathlib
import shutil
import socket
import subprocess

from .retries import StepError

SNAP = 'k8s'
KUBERNETES = pathlib.Path('/etc/kubernetes')
ADMIN_CONF = KUBERNETES / 'admin.conf'
KUBELET_CONF = KUBERNETES / 'kubelet.conf'

# Room for snapd to fetch the base snap at 1 Mbit/s.
INSTALL_TIMEOUT = 900.0


def node_name() -> str:
    return socket.gethostname().lower()


def digest(path: pathlib.Path) -> str:
    import hashlib

    sha256 = hashlib.sha256()
    with path.open('rb') as file:
        while block := file.read(1 << 20):
            sha256.update(block)
    return f'sha256:{sha256.hexdigest()}'


def install_channel(channel: str) -> None:
    from charmlibs import snap

    try:
        snap.ensure_installed(SNAP, channel, classic=True, update=False)
    except (snap.Error, ValueError) as error:
        raise StepError(f'cannot install the k8s snap from {channel}: {error}') from None


def install_file(path: pathlib.Path) -> None:
    # charmlibs-snap installs only from the store. With --name, snapd refuses any other snap.
    command = ['snap', 'install', '--classic', '--dangerous', '--name', SNAP, str(path)]
    try:
        subprocess.run(
            command, check=True, capture_output=True, errors='replace', timeout=INSTALL_TIMEOUT
        )
    except (OSError, subprocess.SubprocessError) as error:
        said = error.stderr if isinstance(error, subprocess.CalledProcessError) else ''
        cause = said.removeprefix('error: ') or error
        raise StepError(f'cannot install the k8s snap from the resource: {cause}') from None


def purge() -> None:
    """Remove the snap and the credentials that it leaves behind."""
    from charmlibs import snap

    try:
        snap.remove(SNAP, purge=True)
    except snap.Error as error:
        raise StepError(f'cannot remove the k8s snap: {error}') from None
    shutil.rmtree(KUBERNETES, ignore_errors=True)
    # systemd kills an API server that has watches open, and goes on listing it as failed.
    subprocess.run(['systemctl', 'reset-failed', f'snap.{SNAP}.*'], capture_output=True)


def kubeconfig(server: str) -> str:
    """Return the administrator's kubeconfig, aimed at the server.

    k8sd can make one too, but only while its own database has a leader.
    """
    import yaml

    try:
        config = yaml.safe_load(ADMIN_CONF.read_text())
        for cluster in config['clusters']:
            cluster['cluster']['server'] = server
    except OSError as error:
        raise StepError(f'cannot read {ADMIN_CONF}: {error.strerror}') from None
    except (yaml.YAMLError, ValueError, KeyError, TypeError):  # These may quote the key.
        raise StepError(f'cannot read {ADMIN_CONF}: it is not a kubeconfig') from None
    return yaml.safe_dump(config)
