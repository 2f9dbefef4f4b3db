"""An operator's view of status-kicker, shared by its tests and its demo."""

from __future__ import annotations

import json
import os
import re
from typing import Any

import jubilant

from tests.integration.cluster import Cluster

KICKER = 'status-kicker'
WATCH_NGINX = 'nginx: {service: nginx.service}'
UP, DOWN = ('active', 'nginx is up'), ('blocked', 'nginx is down')


def is_refused_by(juju: jubilant.Juju) -> bool:
    """Whether the model has a Juju 4.0 before 4.0.15."""
    return bool(re.match(r'4\.0(-|\.(\d|1[0-4])\b)', juju.status().model.version))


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


def integrate_without_options(cluster: Cluster, principal: str, app: str = KICKER) -> str:
    """Put status-kicker beside a unit, deploying it if need be. Return its unit once it kicks."""
    if app not in cluster.juju.status().apps:
        deploy(cluster, app)
    cluster.juju.integrate(app, principal.partition('/')[0])
    unit = unit_on(cluster, principal, app)
    cluster.expect({unit: ('active', 'on a change of workload')})
    return unit


def alarm(service: str, problem: str, *notes: str) -> tuple[str, str]:
    """Return the status, with a pattern for its whole message, while one service is at fault."""
    name = f'{service.removesuffix(".service")}.service'
    cause = re.escape(f'{name} {problem}')
    rest = re.escape('; '.join([*notes, f'if it is gone for good, run forget name={name}']))
    return 'blocked', rf'^{cause}(; \S+ still says active)?; {rest}$'


def alarms(cluster: Cluster, unit: str) -> list[str]:
    """Return the message of each time that a unit was set to blocked, oldest first."""
    return [entry.message for entry in cluster.history(unit) if entry.status == 'blocked']


def run_under_lock(cluster: Cluster, unit: str, command: str) -> str:
    """`juju exec` takes the machine lock only on request. Return what the command prints."""
    return cluster.juju.cli('exec', '--parallel=false', '--unit', unit, '--', command)


def found(cluster: Cluster, unit: str) -> dict[str, Any]:
    """Return the data of the watch that a unit of status-kicker runs when no option is set."""
    [status] = _ask(cluster, unit, 'status')
    return status['watches']['workload']['data']


def changes(cluster: Cluster, unit: str) -> list[str]:
    """Return the reason of each change in the log of a unit's daemon, oldest first."""
    return [entry['reason'] for entry in _ask(cluster, unit, 'log') if entry['event'] == 'change']


def _ask(cluster: Cluster, unit: str, command: str) -> list[dict[str, Any]]:
    """Exit status 1 only says that a kick is under way."""
    output = cluster.sh(unit, f'kicker --unit {unit} {command} --format json || [ $? = 1 ]')
    return [json.loads(line) for line in output.splitlines()]
