"""The local proxy through which a worker reaches the API servers.

It discovers new servers only by asking those that it knows, so it cannot recover by itself once
they are all gone.
"""

from __future__ import annotations

import json
import logging
from collections.abc import Mapping

from kicker import Reading

from . import host, services

logger = logging.getLogger(__name__)

_SERVERS = 'args/conf.d/k8s-apiserver-proxy.json'


def repair(probes: Mapping[str, Reading], *, restart_anyway: bool) -> None:
    """If none of the proxy's servers works, point it at ready ones. `probes` is by URL."""
    states = {url.removeprefix('https://'): probe.state for url, probe in probes.items()}
    lost = all(states.get(server, 'not-ready') == 'not-ready' for server in _servers())
    serving = [server for server, state in states.items() if state == 'ready']
    if lost and serving:
        logger.warning('pointing the API proxy at %s', ', '.join(serving))
        host.write_file(host.SNAP_COMMON / _SERVERS, json.dumps({'endpoints': serving}))
    elif not restart_anyway:
        return
    services.restart(services.API_PROXY)


def _servers() -> list[str]:
    try:
        return json.loads((host.SNAP_COMMON / _SERVERS).read_text())['endpoints'] or []
    except (OSError, ValueError, KeyError, TypeError):
        return []  # The proxy cannot use a missing or invalid file either.
