"""The k8s snap's services: which ones a node needs, and their arguments."""

from __future__ import annotations

import contextlib
import pathlib

from cluster_kicker.core.config import CONTROL_PLANE, WORKER
from cluster_kicker.core.retries import StepError

from . import host
from .releases import numbers

API_PROXY = 'k8s-apiserver-proxy'
UNITS = pathlib.Path('/etc/systemd/system')

_NODE = ('k8sd', 'containerd', 'kubelet')
_BY_ROLE = {
    CONTROL_PLANE: (*_NODE, 'kube-apiserver', 'kube-controller-manager', 'kube-scheduler'),
    WORKER: (*_NODE, API_PROXY),
}
# From this version the network feature can take kube-proxy's place.
_OPTIONAL_KUBE_PROXY = (1, 36)


def required(role: str, version: str) -> tuple[str, ...]:
    enabled = (UNITS / 'multi-user.target.wants' / unit_name('kube-proxy')).is_symlink()
    needed = (0,) < numbers(version) < _OPTIONAL_KUBE_PROXY
    datastore = [_datastore()] if role == CONTROL_PLANE else []
    return (*datastore, *_BY_ROLE[role], *(['kube-proxy'] if needed or enabled else []))


def may_replace_kube_proxy(version: str) -> bool:
    return numbers(version) >= _OPTIONAL_KUBE_PROXY


def unit_name(service: str) -> str:
    return f'snap.k8s.{service}.service'


def restart(service: str) -> None:
    """Restart a service if it is running. A stopped service stays stopped."""
    host.run(f'restart {service}', ['systemctl', 'try-restart', unit_name(service)])


def flags(service: str) -> dict[str, str]:
    path = _args_file(service)
    try:
        lines = [line.partition('=') for line in path.read_text().splitlines()]
    except OSError as error:
        raise StepError(f'cannot read {path}: {error.strerror}') from None
    return {flag: value.strip('"') for flag, _, value in lines}


def kubelet_health_url() -> str:
    """Return an empty string if the kubelet's health endpoint is disabled."""
    port = '10248'
    with contextlib.suppress(StepError):
        port = flags('kubelet').get('--healthz-port', port)
    return f'http://127.0.0.1:{port}/healthz' if port.isdecimal() and int(port) else ''


def pin_kubelet_name(node: str, *, restart_anyway: bool) -> None:
    """Keep the kubelet from registering under a new host name, which its certificate lacks."""
    if '--hostname-override' not in flags('kubelet'):
        path = _args_file('kubelet')
        lines = [*path.read_text().splitlines(), f'--hostname-override="{node}"']
        host.write_file(path, ''.join(f'{line}\n' for line in sorted(lines)))
    elif not restart_anyway:
        return
    restart('kubelet')


def _datastore() -> str:
    """Return the datastore's service. Up to 1.35, the snap can run k8s-dqlite in etcd's place."""
    with contextlib.suppress(StepError):
        if flags('kube-apiserver').get('--etcd-servers', '').endswith('/k8s-dqlite.sock'):
            return 'k8s-dqlite'
    return 'etcd'


def _args_file(service: str) -> pathlib.Path:
    return host.SNAP_COMMON / 'args' / service
