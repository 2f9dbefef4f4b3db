"""The table of hook tools, and the argument that each receives."""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Iterable

import yaml

from ...common import JujuError
from ...common.commands import Commands, key_values
from ...common.invocation import Invocation
from ..context import Context

TOOLS = Commands()


@dataclasses.dataclass(frozen=True)
class ToolCall:
    context: Context
    client: Invocation
    format: str

    async def settings(self, file: str, pairs: Iterable[str]) -> dict[str, str]:
        """The map in `--file`, overridden by `key=value` arguments."""
        if not file:
            return key_values(pairs)
        text = await self.client.read_stdin() if file == '-' else self.read(file)
        try:
            loaded = json.loads(text)  # Much quicker than YAML, and what ops 3 sends.
        except ValueError:
            try:
                loaded = yaml.safe_load(text) or {}
            except yaml.YAMLError as error:
                raise JujuError(f'yaml: {error}') from error
        if not isinstance(loaded, dict):
            raise JujuError('expected a YAML map')
        from_file = {
            str(key): '' if value is None else str(value) for key, value in loaded.items()
        }
        return {**from_file, **key_values(pairs)}

    def read(self, file: str) -> bytes:
        try:
            return (self.client.folder / file).read_bytes()
        except OSError as error:
            raise JujuError(f'open {file}: {error.strerror}') from error
