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
_MATCHED = ('juju_model', 'juju_model_uuid', 'juju_application')


class Topology(NamedTuple):
    """The labels, without their prefix `juju_`, by which COS tells applications apart."""

    model: str
    model_uuid: str
    application: str
    charm: str

    def labels(self) -> dict[str, str]:
        return {f'juju_{name}': value for name, value in self._asdict().items()}


def scrape_config(topology: Topology, paths: Paths, port: int) -> dict[str, Any]:
    """Rules go by the label `exporter`, since a provider may rename the job."""
    labels = {'exporter': 'kicker', **topology.labels(), 'juju_unit': paths.unit}
    return {
        'job_name': f'{paths.slug}_kicker',
        'metrics_path': metrics.url_path(paths),
        'static_configs': [{'targets': [f'{metrics.HOST}:{port}'], 'labels': labels}],
    }


def alert_groups(topology: Topology) -> dict[str, Any]:
    """Return rules for every unit of one application: the agent forwards those of only one."""
    import yaml

    labels = topology.labels()
    matchers = ','.join(f'{name}={json.dumps(labels[name])}' for name in _MATCHED)
    loader = getattr(yaml, 'CSafeLoader', yaml.SafeLoader)
    rules = yaml.load(_RULES.read_text(), loader)
    for rule in rules:
        rule['expr'] = rule['expr'].replace('%%juju_topology%%', matchers)
        rule['labels'].update(labels)  # Or the agent would put in its own.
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
