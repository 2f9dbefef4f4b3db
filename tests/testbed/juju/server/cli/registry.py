"""The table of `juju` commands, and the argument that each receives."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Iterable, Sequence
from pathlib import Path

from tests.testbed.juju.common import JujuError
from tests.testbed.juju.common.commands import Commands
from tests.testbed.juju.common.invocation import Invocation
from tests.testbed.juju.server.controller import Controller
from tests.testbed.juju.server.model import Model

JUJU = Commands(model='')


@dataclasses.dataclass
class Request:
    controller: Controller
    client: Invocation
    model_name: str
    format: str

    @functools.cached_property
    def model(self) -> Model:
        return self.controller.find_model(self.model_name)

    @property
    def human_readable(self) -> bool:
        return self.format not in ('json', 'yaml')

    def path(self, name: str) -> Path:
        return self.client.folder / name

    def read(self, name: str) -> str:
        try:
            return self.path(name).read_text()
        except OSError as error:
            raise JujuError(f'cannot read {name}: {error.strerror}') from error

    def say(self, progress: str) -> None:
        self.client.write(stderr=f'{progress}\n')


async def answer(controller: Controller, client: Invocation) -> None:
    call = JUJU.parse(client.argv)
    request = Request(
        controller, client, call.flags['model'] or client.scope, call.flags['format']
    )
    try:
        output = await call.run(request)
    finally:
        if 'model' in vars(request):  # The command looked at its model, so may have changed it.
            request.model.settle()
    client.write(output)


@JUJU.add('help')
def help_(request: Request) -> list[str]:
    return ["This is the test bed's stand-in for Juju. Its commands are:", *JUJU.names]


def table(rows: Iterable[Sequence[object]]) -> str:
    cells = [[str(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return '\n'.join('  '.join(map(str.ljust, row, widths)).rstrip() for row in cells)
