"""Runs a command, and reads its exit status."""

from __future__ import annotations

from ..._reading import Reading
from ..._secrets import redact
from ..._text import without_colours
from ..._watches.kinds.command import Command
from ..base import Host
from .arguments import secrets_in
from .process import ProgramProbe, ending

# Fits in a reading even if every byte has to be escaped.
_MAX_OUTPUT = 8 * 1024


class CommandProbe(ProgramProbe):
    def __init__(self, watch: Command, host: Host) -> None:
        secrets = [*(watch.env or {}).values(), *secrets_in(watch.argv)]
        super().__init__(watch, host, watch.argv[0], secrets)
        self._watch = watch

    async def read(self) -> Reading:
        watch = self._watch
        code, output = await self.run(_MAX_OUTPUT if watch.output else 0)
        data: dict[str, object] = {'exit_code': code}
        if watch.output:
            text = output.decode(errors='replace').rstrip('\n')
            # A program that fails may repeat its arguments.
            data['output'] = redact(without_colours(text), self._secrets) if code else text
        if code == 0:
            return Reading('ready', f'{self.subject} succeeds', data)
        return Reading('not-ready', f'{self.subject} {ending(code)}', data)
