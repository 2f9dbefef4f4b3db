"""Hook tools for actions."""

from __future__ import annotations

import re
import time
from typing import Any

from ...common import JujuError, UsageError
from ...common.commands import Null, key_values, set_dotted
from ...common.link import Json
from .registry import TOOLS, ToolCall

_KEY_PART = re.compile(r'[a-z0-9]([a-z0-9-]*[a-z0-9])?')
_RESERVED = ('stdout', 'stdout-encoding', 'stderr', 'stderr-encoding')


@TOOLS.add('action-get')
def action_get(call: ToolCall, key: str = '') -> Any:
    found = _task(call)['params']
    for part in key.split('.') if key else ():
        found = found.get(part, Null) if isinstance(found, dict) else Null
    return found


@TOOLS.add('action-set')
def action_set(call: ToolCall, *pairs: str) -> None:
    _task(call)
    for key, value in key_values(pairs).items():
        if key in _RESERVED:
            raise UsageError(f'cannot set reserved action key "{key}"')
        if not all(_KEY_PART.fullmatch(part) for part in key.split('.')):
            raise UsageError(f'key "{key}" must hold only lowercase alphanumerics and hyphens')
        set_dotted(call.context.task_outcome['results'], key, value)


@TOOLS.add('action-log')
def action_log(call: ToolCall, *words: str) -> None:
    _task(call)
    when = time.strftime('%Y-%m-%d %H:%M:%S +0000 UTC', time.gmtime())
    call.context.task_outcome['log'].append(f'{when} {" ".join(words)}')


@TOOLS.add('action-fail')
def action_fail(call: ToolCall, message: str = 'action failed without reason given') -> None:
    _task(call)
    call.context.task_outcome['failure'] = message


def _task(call: ToolCall) -> Json:
    if not call.context.task or 'command' in call.context.task:
        raise JujuError('not running an action')
    return call.context.task
