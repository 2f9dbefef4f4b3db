"""Sees programs ask systemd over D-Bus to start a unit. Root's systemctl does not use the bus."""

# pyright: reportUnknownMemberType=false, reportUnknownArgumentType=false

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import Callable
from typing import Any

from jeepney import MessageType
from jeepney.bus_messages import Monitoring

from .bus import connect
from .unit import name_of
from .unit_queries import NAME

_METHODS = ('Start', 'Restart', 'TryRestart', 'ReloadOrRestart', 'ReloadOrTryRestart')
_RULES = [
    f"type='method_call',interface='{NAME}.{interface}',member='{method}{suffix}'"
    for interface, suffix in (('Manager', 'Unit'), ('Unit', ''))
    for method in _METHODS
]
_RETRY = 10.0


async def follow(on_start: Callable[[str, bool], None]) -> None:
    """Pass on each unit's name, and whether the call is for a restart. This never returns."""

    def on_call(member: str, path: str, body: Any) -> None:
        unit = str(body[0]) if member.endswith('Unit') and body else name_of(path)
        on_start(unit, 'Restart' in member)

    while True:
        with contextlib.suppress(Exception):  # The watches report a bus that is away.
            async with connect() as bus:
                bus.call(Monitoring().BecomeMonitor(_RULES), tolerate='')
                await bus.listen(on_call, MessageType.method_call)
        await asyncio.sleep(_RETRY)
