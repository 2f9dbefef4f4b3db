"""Run the k8sd stand-in."""

import logging
import signal
import sys
import time
from typing import Any

from .daemon import Daemon
from .routes import dispatch

_SHUTDOWN = 0.1  # The real daemon keeps answering while it closes its database.


def main() -> None:
    logging.basicConfig(level=logging.INFO, format='%(message)s')
    daemon = Daemon(dispatch)

    def stop(*_: Any) -> None:
        daemon.stopping = True
        time.sleep(_SHUTDOWN)
        sys.exit()

    signal.signal(signal.SIGTERM, stop)
    daemon.start()
    while True:
        signal.pause()


main()
