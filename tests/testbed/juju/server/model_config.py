"""A model's settings."""

from __future__ import annotations

import re
from collections.abc import Mapping

from tests.testbed import debian
from tests.testbed.juju.common import VERSIONS, JujuError, UsageError
from tests.testbed.juju.common.link import Json

from .log import parse_levels

DEFAULTS: Json = {
    'agent-version': VERSIONS[0],
    'automatically-retry-hooks': True,
    'debian-release': debian.chosen_release().name,  # Juju has no such setting.
    'juju-http-proxy': '',
    'juju-https-proxy': '',
    'juju-no-proxy': '127.0.0.1,localhost,::1',
    'logging-config': '<root>=INFO',
    'update-status-hook-interval': '5m',
}
_SECONDS = {'ms': 0.001, 's': 1, 'm': 60, 'h': 3600}
_DURATION_PART = r'(\d+(?:\.\d*)?)(ms|s|m|h)'


def parse(settings: Mapping[str, str]) -> Json:
    parsed: Json = dict(settings)
    for key, text in settings.items():
        if key not in DEFAULTS:
            raise UsageError(f'the test bed has no model setting "{key}"')
        if key == 'automatically-retry-hooks':
            if text.lower() not in ('true', 'false'):
                raise JujuError(f'{key}: expected bool, got "{text}"')
            parsed[key] = text.lower() == 'true'
        elif key == 'logging-config':
            parse_levels(text)
        elif key == 'agent-version' and text not in VERSIONS:
            raise UsageError(f'the test bed has only the versions {", ".join(VERSIONS)}')
        elif key == 'debian-release' and text not in debian.RELEASES:
            raise UsageError(f'the test bed has only Debian {", ".join(debian.RELEASES)}')
        # Juju means to refuse these, and lets them through only by a bug.
        elif key == 'update-status-hook-interval' and not 60 <= seconds(text) <= 3600:
            raise JujuError(f'{key} must be from 1m to 60m')
    return parsed


def seconds(duration: str) -> float:
    """Read a duration as Go writes it, such as `1m30s`."""
    if not re.fullmatch(f'0|({_DURATION_PART})+', duration):
        raise JujuError(f'invalid duration "{duration}"')
    parts = re.findall(_DURATION_PART, duration)
    return sum(float(count) * _SECONDS[unit] for count, unit in parts)


def proxies(config: Json) -> dict[str, str]:
    return {
        'JUJU_CHARM_FTP_PROXY': '',
        'JUJU_CHARM_HTTP_PROXY': config['juju-http-proxy'],
        'JUJU_CHARM_HTTPS_PROXY': config['juju-https-proxy'],
        'JUJU_CHARM_NO_PROXY': config['juju-no-proxy'],
    }
