"""The names of systemd's units, as people type them."""

from __future__ import annotations

import re

from .._names import is_word

_TYPES = 'service socket target device mount automount swap timer path slice scope'
_STEM = r'[\w:.\\-]+(@[\w:.\\@*?-]+)?'


def full_name(text: str) -> str:
    """Return the name with its type, which is ``.service`` unless it has another.

    Raises:
        ValueError: if it names neither a unit nor, with wildcards after the ``@``, instances.
    """
    typed = '.' in text and text.rpartition('.')[2] in _TYPES.split()
    name = text if typed else f'{text}.service'
    stem = name.rpartition('.')[0]
    if stem.endswith('@'):
        raise ValueError(f'{name!r} is a template: name an instance after the @, or * for all')
    is_valid = is_word(stem, ':.-') or re.fullmatch(_STEM, stem, re.ASCII)
    if len(name) > 255 or not is_valid:
        advice = ': wildcards may stand only after an @' if is_pattern(name) else ''
        raise ValueError(f'{name!r} is not the name of a systemd unit{advice}')
    return name


def is_pattern(name: str) -> bool:
    return '*' in name or '?' in name


def as_pattern(name: str) -> str:
    """Return what a name that was given to ``forget`` matches."""
    whole = name if name.endswith('.service') else f'{name}.service'
    return whole.replace('@.service', '@*.service')


def service_pattern(text: str) -> str:
    """Return a pattern of whole names of services. A template stands for its instances.

    Raises:
        ValueError: if it could match no service.
    """
    stem, dot, kind = text.rpartition('.')
    if not dot or kind not in _TYPES.split():
        stem = text
    elif kind != 'service':
        raise ValueError(f'{text!r} is a {kind}, not a service')
    if len(stem) > 247 or not re.fullmatch(r'[\w:.\\@*?-]+', stem, re.ASCII):
        raise ValueError(f'{text!r} is not a name such as "nginx" or a pattern such as "snap.*"')
    return f'{stem}*.service' if stem.endswith('@') else f'{stem}.service'
