"""Hook tools about the application's leader."""

from __future__ import annotations

from typing import Any

from ...common.commands import Null, key_values
from ...common.link import Json
from .registry import TOOLS, ToolCall


def names_for(view: Json) -> list[str]:
    """The hook tools that a unit has. Juju 4.0 has no leader settings."""
    missing = ('leader-get', 'leader-set') if view['leader_settings_version'] is None else ()
    return [name for name in TOOLS.names if name not in missing]


@TOOLS.add('is-leader')
async def is_leader(call: ToolCall) -> bool:
    return await call.context.is_leader()


@TOOLS.add('leader-get')
async def leader_get(call: ToolCall, key: str = '-') -> Any:
    settings = await call.context.api.call('leader_settings')
    return settings if key == '-' else settings.get(key, Null)


@TOOLS.add('leader-set')
async def leader_set(call: ToolCall, *pairs: str) -> None:
    """Unlike relation data, these are written at once, and stay if the hook fails."""
    changes = key_values(pairs)
    await call.context.require_leader(
        'cannot write leadership settings: cannot write settings: not the leader'
    )
    await call.context.api.call('write_leader_settings', changes=changes)
