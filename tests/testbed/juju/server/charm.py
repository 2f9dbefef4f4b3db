"""A packed charm's metadata."""

from __future__ import annotations

import dataclasses
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from tests.testbed.juju.common import JujuError, UsageError
from tests.testbed.juju.common.link import Json

_ROLES = {'provides': 'provider', 'requires': 'requirer', 'peers': 'peer'}
_UNSUPPORTED = ('containers', 'devices', 'storage')
_PARAMETER_TYPES = {
    'array': list,
    'boolean': bool,
    'integer': int,
    'number': (int, float),
    'object': dict,
    'string': str,
}


@dataclasses.dataclass(frozen=True)
class Endpoint:
    name: str
    role: str
    interface: str
    container_scope: bool = False
    limit: int = 0
    implicit: bool = False


class Charm:
    def __init__(self, archive: Path, blob: Json) -> None:
        try:
            with zipfile.ZipFile(archive) as packed:
                metadata, manifest, config, actions = (
                    _load(packed, name) for name in ('metadata', 'manifest', 'config', 'actions')
                )
        except (zipfile.BadZipFile, yaml.YAMLError) as error:
            raise JujuError(f'cannot read the charm: {error}') from error
        if 'name' not in metadata or not manifest.get('bases'):
            raise JujuError('a charm needs a name in metadata.yaml and bases in manifest.yaml')
        for feature in metadata.keys() & _UNSUPPORTED:
            raise UsageError(f'the test bed cannot deploy a charm with {feature}')
        self.blob = blob
        self.revision = 0
        self.name: str = metadata['name']
        self.subordinate: bool = metadata.get('subordinate', False)
        self.assumes: list[Any] = metadata.get('assumes') or []
        self.bases = [f'{base["name"]}@{base["channel"]}' for base in manifest['bases']]
        self.options: dict[str, Json] = config.get('options') or {}
        self.actions: dict[str, Json] = actions
        self.resources: dict[str, Json] = metadata.get('resources') or {}
        self.endpoints = _endpoints(metadata)
        self.bindings = [*self.endpoints, *(metadata.get('extra-bindings') or ())]

    @property
    def url(self) -> str:
        return f'local:{self.name}-{self.revision}'

    def parse_settings(self, settings: Mapping[str, str]) -> Json:
        return {name: self._parse_setting(name, text) for name, text in settings.items()}

    def _parse_setting(self, name: str, text: str) -> Any:
        if name not in self.options:
            raise JujuError(f'unknown option "{name}"')
        kind = self.options[name].get('type', 'string')
        try:
            if kind == 'boolean':
                return {'true': True, 'false': False}[text.lower()]
            return {'int': int, 'float': float}.get(kind, str)(text)
        except (KeyError, ValueError):
            raise JujuError(f'option "{name}" expected {kind}, got "{text}"') from None

    def action_parameters(self, action: str, given: Json) -> Json:
        """Check an action's parameters, and add their defaults."""
        spec = self.actions[action] or {}
        known = spec.get('params') or {}
        for name in set(spec.get('required', ())) - given.keys():
            raise JujuError(f'validation failed: (root) : "{name}" property is missing')
        for name, value in given.items():
            if name not in known and spec.get('additionalProperties') is False:
                raise JujuError(f'validation failed: additional property "{name}" is not allowed')
            kind = known.get(name, {}).get('type')
            if not isinstance(value, _PARAMETER_TYPES.get(kind, object)):
                raise JujuError(f'validation failed: (root).{name} : must be of type {kind}')
        return {**defaults(known), **given}


def defaults(options: dict[str, Json]) -> Json:
    return {
        name: option['default']
        for name, option in options.items()
        if option.get('default') is not None
    }


def _load(packed: zipfile.ZipFile, name: str) -> Json:
    if f'{name}.yaml' not in packed.namelist():
        return {}
    return yaml.safe_load(packed.read(f'{name}.yaml')) or {}


def _endpoints(metadata: Json) -> dict[str, Endpoint]:
    endpoints = {'juju-info': Endpoint('juju-info', 'provider', 'juju-info', implicit=True)}
    for section, role in _ROLES.items():
        for name, spec in (metadata.get(section) or {}).items():
            spec = {'interface': spec} if isinstance(spec, str) else spec
            in_container = spec.get('scope') == 'container'
            limit = int(spec.get('limit') or 0)
            endpoints[name] = Endpoint(name, role, spec['interface'], in_container, limit)
    return endpoints
