"""A unit's claim on its application's lease."""

from __future__ import annotations

import asyncio
import contextlib
import time
from collections.abc import Callable

from ..common import JujuError
from .api import UnitApi

_GUARANTEE = 30.0  # Half of the lease: Juju renews it, and trusts `is-leader`, for this long.


class Leadership:
    def __init__(self, api: UnitApi, on_change: Callable[[], None]) -> None:
        self._api = api
        self._on_change = on_change
        self._vacant = asyncio.Event()
        self._good_until = 0.0
        self.held = False
        """The answer to the last claim, which may be out of date."""

    def lease_is_vacant(self) -> None:
        self._vacant.set()

    async def confirm(self) -> bool:
        """Whether this unit leads, and will for long enough to act on it."""
        if self.held and time.monotonic() >= self._good_until:
            await self.claim()
        return self.held

    async def claim(self) -> None:
        asked = time.monotonic()
        self._vacant.clear()
        self.held = await self._api.call('claim_leadership')
        self._good_until = asked + _GUARANTEE
        self._on_change()

    async def keep_claiming(self) -> None:
        with contextlib.suppress(JujuError):  # The unit or the connection has gone.
            while True:
                if self.held:
                    await asyncio.sleep(self._good_until - time.monotonic())
                else:
                    await self._vacant.wait()
                await self.claim()
