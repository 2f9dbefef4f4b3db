"""The proxy through which a worker reaches the API servers.

It hears of new servers only through those that it knows, so it is lost once they have all gone.
"""

from __future__ import annotations

import json
import logging
from collections.abc import Mapping

from kicker import Reading

from . import machine, services

logger = logging.getLogger(__name__)

_SERVERS = 'args/conf.d/k8s-apiserver-proxy.json'


def repair(probes: Mapping[str, Reading], *, restart_anyway: bool) -> None:
    """If it knows no control plane that serves, give it those that do. `probes` is by URL."""
    states = {url.removeprefix('https://'): probe.state for url, probe in probes.items()}
    lost = all(states.get(server, 'not-ready') == 'not-ready' for server in _servers())
    serving = [server for server, state in states.items() if state == 'ready']
    if lost and serving:
        logger.warning('pointing the API proxy at %s', ', '.join(serving))
        machine.write_file(machine.SNAP_COMMON / _SERVERS, json.dumps({'endpoints': serving}))
    elif not restart_anyway:
        return
    services.restart(services.API_PROXY)


def _servers() -> list[str]:
    try:
        return json.loads((machine.SNAP_COMMON / _SERVERS).read_text())['endpoints'] or []
    except (OSError, ValueError, KeyError, TypeError):
        return []  # Nor can the proxy use it.
