"""A charm's `assumes`. The one feature that a model has is `juju`."""

from __future__ import annotations

import re
import textwrap
from typing import Any

from tests.testbed.juju.common import JujuError, UsageError

_HEADINGS = {
    'all-of': 'charm requires all of the following:',
    'any-of': 'charm requires at least one of the following:',
}


def check(assumes: list[Any], version: str) -> None:
    if unmet := _unmet_of(assumes, version):
        raise JujuError(_listed('Charm cannot be deployed because:', unmet))


def _unmet_of(expressions: list[Any], version: str) -> list[str]:
    return [cause for each in expressions if (cause := _unmet(each, version))]


def _unmet(expression: Any, version: str) -> str:
    if isinstance(expression, dict):
        ((kind, parts),) = expression.items()
        unmet = _unmet_of(parts, version)
        is_met = len(unmet) < len(parts) if kind == 'any-of' else not unmet
        return '' if is_met else _listed(_HEADINGS[kind], unmet)
    if not (found := re.fullmatch(r'juju\s*(>=|<)\s*(\d+(?:\.\d+){0,2})', expression)):
        raise UsageError(f'the test bed cannot deploy a charm that assumes "{expression}"')
    sign, bound = found[1], _numbers(found[2])
    if (_numbers(version) >= bound) == (sign == '>='):
        return ''
    wanted = '.'.join(map(str, bound))
    return f'charm requires Juju version {sign} {wanted}, model has version {version}'


def _numbers(version: str) -> list[int]:
    return [*map(int, version.split('.')), 0, 0][:3]


def _listed(heading: str, causes: list[str]) -> str:
    return '\n'.join([heading, *(textwrap.indent(f'- {cause}', '  ') for cause in causes)])
