"""Runs a command, and reads its exit status."""

from __future__ import annotations

from ..._reading import Reading
from ..._watches.kinds.command import Command
from ..base import Host, Probe, ProbeError, cause
from . import process
from .arguments import secrets_in

# Fits in a reading even if every byte has to be escaped.
_MAX_OUTPUT = 8 * 1024


class CommandProbe(Probe):
    timeout_state = 'not-ready'
    timeout_reason = '{subject} did not finish within {timeout:g} s'
    min_gap = process.MIN_GAP

    def __init__(self, watch: Command, host: Host) -> None:
        super().__init__(host, watch.argv[0])
        self._watch = watch
        self._program = process.Program(
            host, [*(watch.env or {}).values(), *secrets_in(watch.argv)]
        )

    def details(self) -> str:
        return self._program.details()

    async def read(self) -> Reading:
        watch = self._watch
        limit = _MAX_OUTPUT if watch.output else 0
        try:
            code, output = await self._program.run(
                watch.argv, user=watch.user, env=watch.env, cwd=watch.cwd, limit=limit
            )
        except OSError as error:
            raise ProbeError(f'cannot run {self.subject}: {cause(error)}') from None
        data: dict[str, object] = {'exit_code': code}
        if watch.output:
            data['output'] = output.decode(errors='replace').rstrip('\n')
        if code == 0:
            return Reading('ready', f'{self.subject} succeeds', data)
        return Reading('not-ready', f'{self.subject} {process.ending(code)}', data)
