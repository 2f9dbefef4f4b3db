"""The scrape job, the alert rules and the dashboard, in the forms that `cos_agent` takes."""

from __future__ import annotations

import base64
import json
from pathlib import Path
from typing import Any, NamedTuple

from .._paths import Paths
from .._protocol import metrics

DASHBOARDS = Path(__file__).with_name('dashboards')
_RULES = Path(__file__).with_name('alert_rules.yaml')


class Topology(NamedTuple):
    """The labels, without their prefix `juju_`, by which COS tells applications apart."""

    model: str
    model_uuid: str
    application: str


def scrape_config(paths: Paths, port: int) -> dict[str, Any]:
    """The agent adds the topology. Rules go by `exporter`, since a provider may rename a job."""
    return {
        'job_name': f'{paths.slug}_kicker',
        'metrics_path': metrics.url_path(paths),
        'static_configs': [
            {'targets': [f'{metrics.HOST}:{port}'], 'labels': {'exporter': 'kicker'}}
        ],
    }


def alert_groups(topology: Topology) -> dict[str, Any]:
    """Return rules for every unit of one application: the agent forwards those of only one."""
    import yaml

    labels = {f'juju_{name}': value for name, value in topology._asdict().items()}
    matchers = ','.join(f'{name}={json.dumps(value)}' for name, value in labels.items())
    loader = getattr(yaml, 'CSafeLoader', yaml.SafeLoader)
    rules = yaml.load(_RULES.read_text(), loader)
    for rule in rules:
        rule['expr'] = rule['expr'].replace('%%juju_topology%%', matchers)
        rule['labels'].update(labels)
    name = f'{topology.model}_{topology.model_uuid[:8]}_{topology.application}_kicker_alerts'
    return {'groups': [{'name': name.replace('-', '_'), 'rules': rules}]}


def databag(topology: Topology, scrape_configs: list[dict[str, Any]]) -> str:
    """Return the value of the key `config` in a provider's unit data."""
    return json.dumps(
        {
            'metrics_alert_rules': alert_groups(topology),
            'log_alert_rules': {},
            'dashboards': [_encode(path) for path in sorted(DASHBOARDS.glob('*.json'))],
            'metrics_scrape_jobs': scrape_configs,
            'log_slots': [],
        }
    )


def _encode(dashboard: Path) -> str:
    import lzma

    # The default preset takes 94 MiB, to save a few bytes.
    return base64.b64encode(lzma.compress(dashboard.read_bytes(), preset=0)).decode()
