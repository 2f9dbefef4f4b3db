"""Asks snapd about one snap."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from ..base import Caller, Host, ProbeError, cause
from ..http.client import Client, expected_of

SOCKET = '/run/snapd.socket'
# Replaced whenever any change makes progress.
STATE_FILE = '/var/lib/snapd/state.json'
# Unlike /snap, this is the same on every distribution.
DATA_FOLDER = '/var/snap'

_RETRY = 0.1
_LIFECYCLE_CHANGES = ('-snap', 'auto-refresh')


class App(NamedTuple):
    """One of a snap's system services."""

    enabled: bool
    active: bool
    stays_up: bool
    """Whether it is neither a one-shot nor started by a timer or by D-Bus."""
    sockets: Mapping[str, bool]
    """The names of the sockets that start it, each with whether it listens."""


class Facts(NamedTuple):
    installed: bool = False
    active: bool = False
    revision: str | None = None
    version: str | None = None
    channel: str | None = None
    services: Mapping[str, App] = {}


async def ask(host: Host, name: str, *, before: Facts | None) -> Facts:
    """Return what snapd says now. If it has answered before, wait while it restarts."""
    last_try = time.monotonic() + host.timeout - 2 * _RETRY
    with Client(host, 'http://localhost', 'snapd', unix=SOCKET) as client:
        while True:
            try:
                return await _ask(client, name, before)
            except OSError as error:
                if before is None or time.monotonic() > last_try:
                    raise ProbeError(f'cannot ask snapd: {cause(error)}') from None
            await asyncio.sleep(_RETRY)


async def changing(caller: Caller, names: Iterable[str]) -> set[str]:
    """Return those of these snaps for which a change is under way."""
    with Client(caller, 'http://localhost', 'snapd', unix=SOCKET) as client, expected_of('snapd'):
        return {name for name in names if await _changes(client, name)}


async def _changes(client: Client, name: str) -> Any:
    return await _get(client, f'/v2/changes?select=in-progress&for={name}')


async def _ask(client: Client, name: str, before: Facts | None) -> Facts:
    with expected_of('snapd'):
        changes = await _changes(client, name)
        changing = any(change['kind'].endswith(_LIFECYCLE_CHANGES) for change in changes)
        now = _facts(await _get(client, f'/v2/snaps/{name}'))
    if before is None or not changing or not now.installed:
        return now
    # Part-way through an install, a refresh or a removal, a snap can be active with no service
    # enabled, which would read as ready. So it can get worse during a change, but not better.
    untouched = before.active and now.active and now.revision == before.revision
    services = {
        name: app._replace(active=name in now.services and now.services[name].active)
        for name, app in before.services.items()
    }
    return before._replace(active=untouched, services=services)


def _facts(snap: dict[str, Any] | None) -> Facts:
    if snap is None:
        return Facts()
    services = [app for app in snap.get('apps') or () if _is_system_service(app)]
    return Facts(
        installed=True,
        active=snap['status'] == 'active',
        revision=str(snap['revision']),
        version=str(snap['version']),
        channel=str(snap.get('tracking-channel') or ''),
        services={str(app['name']): _app(app) for app in services},
    )


async def _get(client: Client, target: str) -> Any:
    status, reply = await client.get_json(target)
    if status == 200:
        return reply['result']
    if reply['result'].get('kind') == 'snap-not-found':
        return None
    if status >= 500:  # As when a unit goes while snapd is asking systemd about it.
        raise ConnectionError(0, f'it answered {status}')
    raise ProbeError(f'cannot ask snapd: it answered {status}')


def _is_system_service(app: dict[str, Any]) -> bool:
    return bool(app.get('daemon')) and app.get('daemon-scope', 'system') == 'system'


def _app(app: dict[str, Any]) -> App:
    # snapd capitalises an activator's keys, and no others.
    activators = [{k.lower(): v for k, v in each.items()} for each in app.get('activators') or ()]
    sockets = [each for each in activators if each['type'] == 'socket']
    enabled = [each for each in sockets if each.get('enabled')]
    return App(
        enabled=bool(enabled if sockets else app.get('enabled')),
        active=bool(app.get('active')),
        stays_up=bool(sockets) or not (activators or app['daemon'] == 'oneshot'),
        sockets={str(each['name']): bool(each.get('active')) for each in enabled or sockets},
    )
