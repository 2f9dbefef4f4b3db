"""Run the controller, in the bed's network, until standard input closes."""

import asyncio
import functools
import sys
from pathlib import Path

from tests.testbed.juju.common.invocation import serve
from tests.testbed.juju.common.link import MAX_LINE, PORT
from tests.testbed.machines import Lxd

from . import agents, cli
from .blobs import Blobs
from .controller import Controller
from .provisioner import Provisioner


async def main(folder: Path) -> None:
    lxd = Lxd.attach()
    controller = Controller(Provisioner(lxd, folder / 'bin' / 'juju'), Blobs(folder / 'blobs'))
    controller.add_model('testbed', switch=True)
    accept = functools.partial(agents.accept, controller)
    await asyncio.start_server(accept, lxd.gateway, PORT, limit=MAX_LINE)
    await serve(folder / 'cli.socket', functools.partial(cli.answer, controller))
    print('ready', flush=True)
    stdin_closed = asyncio.Event()
    asyncio.get_running_loop().add_reader(sys.stdin, stdin_closed.set)
    await stdin_closed.wait()
    asyncio.get_running_loop().remove_reader(sys.stdin)


asyncio.run(main(Path(sys.argv[1])))
