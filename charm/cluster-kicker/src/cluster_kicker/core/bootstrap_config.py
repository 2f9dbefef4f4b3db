"""The `bootstrap-config` option, in k8sd's format. It is stored and compared as JSON."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable
from typing import Any, TypeGuard

import yaml

EMPTY = '{}'
# Room for every certificate and key that k8sd takes.
MAX_SIZE = 1 << 17

_FEATURES = ('network', 'dns', 'gateway', 'local-storage')  # As `k8s bootstrap` enables them.
# The charm probes this port, and watches this datastore's service.
_FIXED = {'secure-port': 6443, 'datastore-type': 'etcd'}
_FOR_EACH_NODE = ('extra-sans', 'extra-node-', 'containerd-base-dir', 'disable-system-tuning')
_NOT_PLAIN = 'it is not plain YAML with text for keys'


def parse(text: str) -> str:
    """Return the option as JSON, or raise `ValueError`. Most validation is left to k8sd."""
    if not text.strip():
        return EMPTY
    if len(text) > MAX_SIZE:
        raise ValueError(f'it is longer than {MAX_SIZE} characters')
    config, raw = _load(text)
    if config is None:
        return EMPTY
    _check(config)
    try:
        _keep_as_text(config, raw)
        return _dumps({key: value for key, value in config.items() if value is not None})
    except (RecursionError, TypeError):
        raise ValueError(_NOT_PLAIN) from None


def changed_keys(before: str, after: str) -> list[str]:
    old, new = json.loads(before), json.loads(after)
    return sorted(key for key in {*old, *new} if old.get(key) != new.get(key))


def for_bootstrap(config: str, names: Iterable[str]) -> dict[str, Any]:
    request = _with_names(json.loads(config), names)
    features = request.setdefault('cluster-config', {})
    for name in _FEATURES:
        default = name != 'gateway' or features['network']['enabled']  # Gateway needs network.
        features[name] = {'enabled': default, **(features.get(name) or {})}
    return request


def for_join(config: str, names: Iterable[str]) -> dict[str, object]:
    """Return the per-node settings, which k8sd needs again each time a control plane joins."""
    own = {k: value for k, value in json.loads(config).items() if k.startswith(_FOR_EACH_NODE)}
    return _with_names(own, names)


def _load(text: str) -> tuple[Any, Any]:
    """Return it with types, and as text. PyYAML's errors quote values, which may be secrets."""
    try:
        return yaml.safe_load(text), yaml.load(text, yaml.BaseLoader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        # One character, such as a tab, may be shown, and so may a name such as `<block end>`.
        quoted = r"""('\\?.'|'<[a-z ]+>')|['"].*"""
        problem = re.sub(quoted, lambda found: found[1] or '***', error.problem or '')
        raise ValueError(f'line {line} is not YAML: {problem}') from None
    except Exception:  # A tag such as `!!bool` before a bad value raises all kinds.
        raise ValueError(_NOT_PLAIN) from None


def _with_names(config: dict[str, Any], names: Iterable[str]) -> dict[str, Any]:
    return {**config, 'extra-sans': list(dict.fromkeys([*config.get('extra-sans', ()), *names]))}


def _is_mapping(value: object) -> TypeGuard[dict[object, object]]:
    return isinstance(value, dict)


def _is_list(value: object) -> TypeGuard[list[object]]:
    return isinstance(value, list)


def _check(config: object) -> None:
    if not _is_mapping(config):
        raise ValueError('it must be a mapping, such as `pod-cidr: 10.1.0.0/16`')
    for key, only in _FIXED.items():
        if config.get(key) not in (None, only):
            raise ValueError(f'the charm supports only `{key}: {only}`')
    names = config.get('extra-sans')
    if names is not None and not (_is_list(names) and all(isinstance(n, str) for n in names)):
        raise ValueError('extra-sans must be a list of names and addresses')
    features = config.get('cluster-config')
    if features is None:
        return
    if not _is_mapping(features):
        raise ValueError('cluster-config must be a mapping')
    for name in _FEATURES:
        if not isinstance(features.get(name), dict | None):
            raise ValueError(f'{name} must be a mapping, such as `{name}: {{enabled: false}}`')


def _keep_as_text(config: dict[object, object], raw: dict[object, Any]) -> None:
    """Keep flag and annotation values as strings: k8sd rejects the number in `--v: 2`."""
    for key, value in config.items():
        if not _is_mapping(value) or key not in raw:
            continue
        if key == 'cluster-config':
            _keep_as_text(value, raw[key])
        elif key == 'annotations' or str(key).endswith('-args'):
            value.update({k: raw[key][k] for k in value.keys() & raw[key] if value[k] is not None})


def _dumps(config: dict[str, object]) -> str:
    """Encode as JSON with a size limit, since YAML aliases can expand to a huge document."""
    text = ''
    for chunk in json.JSONEncoder(sort_keys=True).iterencode(config):
        text += chunk
        if len(text) > 2 * MAX_SIZE:
            raise ValueError('its aliases make it too long')
    return text
