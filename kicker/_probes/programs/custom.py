"""Runs a charm's own function in a new process, and reads what it returns."""

from __future__ import annotations

import json

from ..._reading import MAX_DATA_BYTES, Reading, from_json
from ..._secrets import secret_options
from ..._watches.kinds.custom import Custom
from ..base import Host, ProbeError
from .process import ProgramProbe, ending


class CustomProbe(ProgramProbe):
    def __init__(self, watch: Custom, host: Host) -> None:
        super().__init__(watch, host, watch.function, secret_options(dict(watch.options)))

    async def read(self) -> Reading:
        code, output = await self.run(2 * MAX_DATA_BYTES)
        try:
            return from_json(json.loads(output))
        except ValueError:
            raise ProbeError(f'{self.subject} {ending(code)}') from None
