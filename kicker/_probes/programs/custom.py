"""Runs a charm's own function in a new process, and reads what it returns."""

from __future__ import annotations

import json
import os
import sys

from ..._hook_paths import HookPaths, split
from ..._reading import MAX_DATA_BYTES, Reading, from_json
from ..._secrets import secret_values
from ..._watches.kinds.custom import Custom
from ..base import Host, Probe, ProbeError
from . import process

_CHILD = os.path.join(os.path.dirname(os.path.abspath(__file__)), 'custom_child.py')


class CustomProbe(Probe):
    timeout_state = 'not-ready'
    timeout_reason = '{subject} did not finish within {timeout:g} s'
    min_gap = process.MIN_GAP

    def __init__(self, watch: Custom, host: Host) -> None:
        super().__init__(host, watch.function)
        self._watch = watch
        self._program = process.Program(host, secret_values(dict(watch.options)))

    def details(self) -> str:
        return self._program.details()

    async def read(self) -> Reading:
        hook = HookPaths.from_environment()
        libraries = [*hook.libraries, *split('LD_LIBRARY_PATH')]
        request = {
            'path': [os.path.abspath(folder) for folder in (*sys.path, *hook.modules)],
            'function': self._watch.function,
            'options': self._watch.options,
        }
        code, output = await self._program.run(
            [sys.executable, '-I', '-S', _CHILD],
            env={'LD_LIBRARY_PATH': os.pathsep.join(libraries)} if libraries else None,
            # Options may be secret, so they go neither in argv nor on a disk.
            stdin=json.dumps(request).encode(),
            limit=2 * MAX_DATA_BYTES,
        )
        try:
            return from_json(json.loads(output))
        except ValueError:
            raise ProbeError(f'{self.subject} {process.ending(code)}') from None
