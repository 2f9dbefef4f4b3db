"""A stand-in for k8s-apiserver-proxy: the TCP proxy between a worker and the API servers."""

import asyncio
import contextlib
import json
import logging
from pathlib import Path

from . import arguments, files
from .errors import failing_as
from .kube import Kube

# The real proxy's values, in seconds.
_DIAL_TIMEOUT = 10
_RETRY_PERIOD = 60
_REFRESH_PERIOD = 30

_Stream = tuple[asyncio.StreamReader, asyncio.StreamWriter]
logger = logging.getLogger(__name__)


class Proxy:
    """Takes the servers in turn. One that fails a dial is set aside until the next retry."""

    def __init__(self, servers: list[str]) -> None:
        self._servers = servers
        self._set_aside: set[str] = set()
        self._turn = 0
        self._connections: set[asyncio.Task[None]] = set()

    def accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        task = asyncio.create_task(self._forward(reader, writer))
        self._connections.add(task)
        task.add_done_callback(self._connections.discard)

    async def retry_forever(self) -> None:
        while True:
            await asyncio.sleep(_RETRY_PERIOD)
            for server in list(self._set_aside):
                if stream := await self._dial(server):
                    stream[1].close()
                    self._set_aside.discard(server)
                    logger.info('activated %s', server)

    async def _forward(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.closing(writer):  # With no server left, the client is simply dropped.
            while available := [s for s in self._servers if s not in self._set_aside]:
                self._turn += 1
                if stream := await self._dial(available[self._turn % len(available)]):
                    await asyncio.gather(_copy(reader, stream[1]), _copy(stream[0], writer))
                    return

    async def _dial(self, server: str) -> _Stream | None:
        host, _, port = server.rpartition(':')
        try:
            return await asyncio.wait_for(asyncio.open_connection(host, port), _DIAL_TIMEOUT)
        except (OSError, asyncio.TimeoutError) as error:
            logger.warning('deactivated %s: %r', server, error)
            self._set_aside.add(server)
            return None


async def _copy(source: asyncio.StreamReader, target: asyncio.StreamWriter) -> None:
    with contextlib.closing(target), contextlib.suppress(OSError):
        while data := await source.read(2**16):
            target.write(data)
            await target.drain()


async def _next_servers(current: list[str], kubeconfig: str) -> list[str]:
    """Wait until Kubernetes, asked through this very proxy, lists other servers."""
    while True:
        await asyncio.sleep(_REFRESH_PERIOD)
        with failing_as('failed to refresh the list of API servers', only_log=True):
            servers = await asyncio.to_thread(Kube(kubeconfig).api_servers)
            if servers != current:
                return servers


async def _main() -> None:
    flags = arguments.read('k8s-apiserver-proxy')
    host, _, port = flags['--listen'].rpartition(':')
    saved = Path(flags['--endpoints'])
    servers = json.loads(saved.read_text())['endpoints']
    while True:
        logger.info('relaying to %s', ', '.join(servers))
        proxy = Proxy(servers)
        retries = asyncio.create_task(proxy.retry_forever())
        # Closing the listener leaves its connections open, as in the real proxy.
        with contextlib.closing(await asyncio.start_server(proxy.accept, host, port)):
            servers = await _next_servers(servers, flags['--kubeconfig'])
        retries.cancel()
        files.write_by_rename(saved, json.dumps({'endpoints': servers}))


if __name__ == '__main__':
    logging.basicConfig(level=logging.INFO, format='%(message)s')
    asyncio.run(_main())
