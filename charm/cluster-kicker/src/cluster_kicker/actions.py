"""The charm's actions. Each returns its results, or raises a `StepError` with the reason."""

from __future__ import annotations

import contextlib
import json
import re

from .control_plane import ControlPlane
from .core.retries import StepError
from .machine import host, releases
from .membership.node import API_PORT, Node
from .status import rules
from .upgrades import upgrade
from .worker import Worker

_SERVER = re.compile(
    r'(?P<scheme>https://)?(?P<host>\w[\w.-]*|\[[\da-f:.]+\])(?::(?P<port>\d{1,5}))?/?',
    re.ASCII | re.IGNORECASE,
)


def get_kubeconfig(role: ControlPlane | Worker | None, server: str) -> dict[str, str]:
    if not isinstance(role, ControlPlane):
        raise StepError('cannot make a kubeconfig here: run this on a unit of the control plane')
    server = _url(server.strip()) if server.strip() else ''
    known = role.facts()
    if not known.primary or known.primary.endpoint not in known.healthy_endpoints:
        why = rules.unit_status(known).message
        raise StepError(f'cannot make a kubeconfig: this unit knows of no healthy primary: {why}')
    return {
        'kubeconfig': host.kubeconfig(server or known.primary.endpoint),
        'primary': known.primary.endpoint,
        'endpoints': json.dumps(known.healthy_endpoints),
    }


def start_upgrade(node: Node, role: ControlPlane | Worker | None) -> dict[str, str]:
    """Set the target, clear a failure, or skip a drain. The upgrade runs in a later kick."""
    state = node.state
    if role is None or not node.is_member:
        raise StepError('cannot upgrade: this unit is not in a cluster')
    if cause := node.retries.causes().get('install') or node.config.problem:
        raise StepError(f'cannot upgrade: {cause}')
    if state.upgrade_error:
        if isinstance(role, ControlPlane) and not releases.is_file(state.wanted):
            with contextlib.suppress(StepError):  # A newer revision may fix the failure.
                role.upgrade.target_newest()
        state.upgrade_error, target = '', role.upgrade.target
    elif isinstance(role, Worker) and role.is_blocked_by_drain:
        state.drain_skipped, target = True, role.upgrade.target
    elif releases.is_file(state.wanted):
        raise StepError('cannot upgrade from a channel: attach a newer k8s-snap resource instead')
    elif isinstance(role, Worker):
        raise StepError('run this on a control plane: workers on its channel follow it')
    else:
        target = role.upgrade.target_newest()
    node.kicker.schedule(upgrade.TIMER, after=0)
    if target is None:
        return {'version': state.version, 'message': 'this is the newest revision'}
    return {'version': target.version, 'message': 'upgrading: follow it with `juju status`'}


def force_leave(role: ControlPlane | Worker | None) -> dict[str, str]:
    if not isinstance(role, Worker):
        raise StepError('cannot force this unit to leave: run this on a worker')
    role.force_leave()
    return {'message': 'the node has left the cluster, and its volumes are kept'}


def _url(server: str) -> str:
    """Turn `server` into a URL. Only a bare host gets the API server's port added."""
    if server.count(':') > 1 and not server.lower().startswith(('https://', '[')):
        server = f'[{server}]'
    match = _SERVER.fullmatch(server)
    if not match or not 0 < int(match['port'] or API_PORT) < 65536:
        raise StepError(
            f'cannot make a kubeconfig: server must be like host, host:{API_PORT} or https://host'
        )
    port = match['port'] or ('' if match['scheme'] else API_PORT)
    return f'https://{match["host"]}' + (f':{port}' if port else '')
