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
    """Give it the control planes, whose probes are given by URL, if it knows none that serves."""
    states = {url.removeprefix('https://'): probe.state for url, probe in probes.items()}
    lost = all(states.get(server, 'not-ready') == 'not-ready' for server in _servers())
    if lost and 'ready' in states.values():
        logger.warning('pointing the API proxy at %s', ', '.join(states))
        machine.write_file(machine.SNAP_COMMON / _SERVERS, json.dumps({'endpoints': [*states]}))
    elif not restart_anyway:
        return
    services.restart(services.API_PROXY)


def _servers() -> list[str]:
    try:
        return json.loads((machine.SNAP_COMMON / _SERVERS).read_text())['endpoints'] or []
    except (OSError, ValueError, KeyError, TypeError):
        return []  # Nor can the proxy use it.
