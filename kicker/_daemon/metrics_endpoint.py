"""Opens and closes the metrics port, and keeps it the same for as long as that is possible."""

from __future__ import annotations

import errno
import logging
import socket
from collections.abc import Callable

from .._paths import Paths
from .._protocol import metrics
from .._tasks import Tasks

logger = logging.getLogger(__name__)

_PORTS_TRIED = 100


class MetricsEndpoint:
    def __init__(
        self,
        paths: Paths,
        stored: dict[str, int],
        figures: Callable[[], metrics.Figures],
        on_open: Callable[[], None],
    ) -> None:
        """`stored` is the `metrics` section of the state, and what is put in it is saved."""
        self._stored = stored
        self._paths = paths
        self._figures = figures
        self._on_open = on_open
        self._tasks = Tasks()
        self._wanted = self._failing = False
        self.port: int | None = None

    def configure(self, wanted: bool) -> None:
        self._wanted = wanted
        if wanted:
            self.repair()
        else:
            self._tasks.cancel()
            self.port, self._failing = None, False

    def repair(self) -> None:
        """Open the port, if it is wanted and not open."""
        if not self._wanted or self.port:
            return
        try:
            from .metrics_server import MetricsServer  # It costs memory, so only now.

            listener = self._listen()
        except (ImportError, OSError) as error:
            if not self._failing:
                cause = metrics.MISSING_EXTRA if isinstance(error, ImportError) else error
                logger.error('Cannot serve metrics: %s', cause)
            self._failing = True
            return
        server = MetricsServer(metrics.url_path(self._paths), self._figures)
        self._tasks.spawn(server.serve(listener)).add_done_callback(lambda _: listener.close())
        port: int = listener.getsockname()[1]
        self.port, self._failing = port, False
        logger.info('Serving metrics at http://%s:%s/metrics', metrics.HOST, port)
        if port != metrics.first_port(self._paths, self._stored):
            self._stored['port'] = port
        self._on_open()

    async def close(self) -> None:
        self._tasks.cancel()
        await self._tasks.wait()

    def _listen(self) -> socket.socket:
        first = metrics.first_port(self._paths, self._stored)
        for step in range(_PORTS_TRIED):
            port = metrics.PORTS[(metrics.PORTS.index(first) + step) % len(metrics.PORTS)]
            try:
                return socket.create_server((metrics.HOST, port))
            except OSError as error:
                if error.errno != errno.EADDRINUSE:
                    raise
        raise OSError(f'the {_PORTS_TRIED} ports from {first} on are all in use')
