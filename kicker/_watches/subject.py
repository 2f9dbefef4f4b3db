"""What a watch watches: its spec, without how often it looks or whom it logs in as.

Readings of the same subject can be compared, so a rotated password loses no transition.
"""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from .._secrets import MASK, redact, redact_settings
from .specs import from_spec, to_spec

if TYPE_CHECKING:
    from .._json import Json

_TIMING = {'period', 'timeout', 'threshold', 'jitter', 'stable', 'wake_on'}
_ACCESS = {'username', 'password', 'ca', 'cert', 'key', 'verify', 'connect', 'expect_mount'}

_CREDENTIAL = (
    r'(?i)pass(?!ive|through)|pwd|token|key(?!space|word)|secret|credential|signature|auth'
    r'|cookie|user|login|cert|(?<![a-z])(ca|pw|jwt)(?![a-z])'
)
# The environment is where secrets are meant to go, so only these of its variables count.
_PLACE = r'(?i)host|port|addr|endpoint|socket|ur[il]|dsn|database|config'


def subject_of(spec: Mapping[str, Any]) -> dict[str, Any]:
    """A spec that is not valid has only itself for a subject."""
    try:
        spec = to_spec(from_spec(spec))
    except ValueError:
        return dict(spec)
    subject = {name: value for name, value in spec.items() if name not in _TIMING | _ACCESS}
    if spec['kind'] == 'http':
        subject['url'] = [redact(url).replace(f'://{MASK}@', '://') for url in spec['url']]
        subject['headers'] = _without_credentials(spec.get('headers', {}))
    elif spec['kind'] == 'command':
        places = {n: v for n, v in spec.get('env', {}).items() if re.search(_PLACE, n)}
        subject.update(argv=_command_line(spec['argv']), env=_without_credentials(places))
    elif spec['kind'] == 'custom':
        subject['options'] = _without_credentials(spec.get('options', {}))
    return subject


def _without_credentials(value: Json) -> Json:
    if isinstance(value, dict):
        kept = (name for name in value if not re.search(_CREDENTIAL, name))
        return {name: _without_credentials(value[name]) for name in kept}
    if isinstance(value, list):
        return [_without_credentials(each) for each in value]
    if isinstance(value, str):
        return MASK if '-----BEGIN ' in value else redact_settings(value)
    return value


def _command_line(argv: Sequence[str]) -> str:
    words = list(argv)
    for index, word in enumerate(argv):
        option, equals, _ = word.partition('=')
        if re.fullmatch(r'--?[\w-]+', option) and re.search(_CREDENTIAL, option):
            if equals:
                words[index] = option
            elif index + 1 < len(argv) and not argv[index + 1].startswith('--'):
                words[index + 1] = MASK
    return redact_settings(' '.join(words))
