"""Hook tools for secrets.

Writes wait in the context until it commits. Each call sends them along, and the controller answers
as if they had been made, so server/secrets.py alone holds the rules.
"""

from __future__ import annotations

import random
import re
from typing import Any

from ...common import UsageError
from ...common.commands import Null, key_values
from ...common.link import Json
from .registry import TOOLS, ToolCall

_ID_LETTERS = '0123456789abcdefghijklmnopqrstuv'
_KEY = re.compile(r'[a-z](-?[a-z0-9]){2,}')


@TOOLS.add('secret-add')
async def secret_add(
    call: ToolCall, *pairs: str, owner: str = 'application', label: str = '', description: str = ''
) -> str:
    context = call.context
    if owner not in ('application', 'unit'):
        raise UsageError(f'secret owner "{owner}" not valid')
    if not pairs:
        raise UsageError('missing secret value or filename')
    if owner == 'application':
        await context.require_leader()
    secret = ''.join(random.choices(_ID_LETTERS, k=20))
    await _write(
        call,
        'add',
        secret,
        owner=context.app if owner == 'application' else context.name,
        label=label,
        description=description,
        content=_content(call, pairs),
    )
    return f'secret://{context.view["model_uuid"]}/{secret}'


@TOOLS.add('secret-set')
async def secret_set(
    call: ToolCall, uri: str, *pairs: str, owner: str = '', label: str = '', description: str = ''
) -> None:
    content = _content(call, pairs)
    await _write(call, 'update', uri, label=label, description=description, content=content)


@TOOLS.add('secret-remove')
async def secret_remove(call: ToolCall, uri: str, *, revision: int = 0) -> None:
    await _write(call, 'remove', uri, revision=revision)


@TOOLS.add('secret-grant', r='relation')
async def secret_grant(call: ToolCall, uri: str, *, relation: str = '', unit: str = '') -> None:
    number = call.context.find_relation(relation)
    target = unit or call.context.unit.state.relations[number].remote_app
    await _write(call, 'grant', uri, target=target, relation=number)


@TOOLS.add('secret-revoke', r='relation', application='app')
async def secret_revoke(
    call: ToolCall, uri: str, *, relation: str = '', app: str = '', unit: str = ''
) -> None:
    relations = call.context.unit.state.relations
    target = unit or app or relations[call.context.find_relation(relation)].remote_app
    await _write(call, 'revoke', uri, target=target)


@TOOLS.add('secret-get')
async def secret_get(
    call: ToolCall,
    uri: str = '',
    key: str = '',
    *,
    label: str = '',
    refresh: bool = False,
    peek: bool = False,
) -> Any:
    if not uri and not label:
        raise UsageError('require either a secret URI or label')
    content = await _read(call, 'get', secret=_id(uri), label=label, refresh=refresh, peek=peek)
    return content.get(key, Null) if key else content


@TOOLS.add('secret-info-get')
async def secret_info_get(call: ToolCall, uri: str = '', *, label: str = '') -> Json:
    if bool(uri) == bool(label):
        raise UsageError('require either a secret URI or label, but not both')
    return await _read(call, 'info', secret=_id(uri), label=label)


@TOOLS.add('secret-ids')
async def secret_ids(call: ToolCall) -> list[str]:
    return await _read(call, 'ids')


async def _read(call: ToolCall, query: str, **args: Any) -> Any:
    return await _ask(call, call.context.secret_writes, query, args)


async def _write(call: ToolCall, change: str, uri: str, **args: Any) -> None:
    write = {'change': change, 'secret': _id(uri), **args}
    await _ask(call, [*call.context.secret_writes, write], 'ids', {})  # Raises if it is refused.
    call.context.secret_writes.append(write)


async def _ask(call: ToolCall, writes: list[Json], query: str, args: Json) -> Any:
    leader = await call.context.is_leader()
    return await call.context.api.call(
        'ask_secrets', writes=writes, leader=leader, query=query, args=args
    )


def _id(uri: str) -> str:
    secret = re.split('[:/]', uri)[-1]
    if uri and not re.fullmatch(f'[{_ID_LETTERS}]{{20}}', secret):
        raise UsageError(f'secret URI "{uri}" not valid')
    return secret


def _content(call: ToolCall, pairs: tuple[str, ...]) -> dict[str, str]:
    content = {}
    for name, value in key_values(pairs).items():
        key = name.removesuffix('#file')
        if not _KEY.fullmatch(key):
            raise UsageError(f'key "{key}" not valid')
        content[key] = value if key == name else call.read(value).decode(errors='replace')
    return content
