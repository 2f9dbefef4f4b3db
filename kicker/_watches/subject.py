"""What a watch watches: its spec, without how often it looks or whom it logs in as.

Readings of the same subject can be compared, so a rotated password loses no transition.
"""

from __future__ import annotations

import itertools
import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from .._secrets import MASK, redact, redact_settings
from .specs import from_spec, to_spec

if TYPE_CHECKING:
    from .._json import Json

_TIMING = {'period', 'timeout', 'threshold', 'jitter', 'stable', 'wake_on'}
_ACCESS = {'username', 'password', 'ca', 'cert', 'key', 'verify', 'connect', 'expect_mount'}

# How the name of a header, a variable or an option ends. A bare `key` may be what is looked up.
_CREDENTIAL = (
    r'(?i)(pass(w(or)?d|phrase)?|pwd|token|secret|[a-z_-]key|credentials?|signature|cookie|login'
    r'|auth(orization)?|user(name)?|cert(ificate)?|(?<![a-z])(ca|pw|jwt))([_-]?(file|path|pem))?$'
)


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
        subject['argv'] = _command_line(spec['argv'])
        subject['env'] = _without_credentials(spec.get('env', {}))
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


def _command_line(argv: Sequence[str]) -> list[str]:
    """Long options are judged by their names. Short ones mean what the program makes of them."""
    options: list[str] = []
    rest: list[str] = []
    has_certificate = any(re.match(r'--[\w-]*cert|-E$', word) for word in argv)

    def takes_credential(word: str) -> bool:
        name = word.partition('=')[0]
        if name == '--key':
            return has_certificate
        return bool(re.fullmatch(r'--(?!no-)[\w-]+', name) and re.search(_CREDENTIAL, name))

    for before, word in itertools.pairwise(['', *argv]):
        if takes_credential(before) and '=' not in before and not word.startswith('--'):
            continue
        if not word.startswith('--'):
            rest.append(word)
        elif not takes_credential(word):
            options.append(word if word.startswith('--key=') else redact_settings(word))
    return [redact_settings(' '.join(rest)), *options]
