"""An operator's view of status-kicker, shared by its tests and its demo."""

from __future__ import annotations

import os

from tests.integration.cluster import Cluster

KICKER = 'status-kicker'
WATCH_NGINX = 'nginx: {service: nginx.service}'
UP, DOWN = ('active', 'nginx is up'), ('blocked', 'nginx is down')


def deploy(cluster: Cluster, app: str = KICKER, **config: str | bool) -> None:
    cluster.juju.deploy(os.path.abspath(os.environ['STATUS_KICKER_CHARM']), app, config=config)


def unit_on(cluster: Cluster, principal: str, app: str = KICKER) -> str:
    """Wait for the subordinate unit of a principal unit, and return its name."""

    def find() -> str | None:
        unit = cluster.juju.status().get_units(principal.partition('/')[0])[principal]
        return next((name for name in unit.subordinates if name.startswith(f'{app}/')), None)

    return cluster.eventually(f'a unit of {app} on {principal}', find)


def nginx(cluster: Cluster, unit: str, verb: str) -> float:
    """Stop or start nginx, and return the time just before."""
    return float(cluster.sh(unit, f'date +%s.%N; systemctl {verb} nginx'))
