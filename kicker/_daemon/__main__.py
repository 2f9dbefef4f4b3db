"""What the unit file runs: `python -m kicker._daemon UNIT CHARM_FOLDER`."""

from __future__ import annotations

import asyncio
import faulthandler
import gc
import signal
import sys
from pathlib import Path

from .._paths import Paths
from . import systemd
from .daemon import Daemon


async def main(unit: str, charm_folder: str) -> int:
    faulthandler.enable()  # When the watchdog aborts the daemon, the journal gets a traceback.
    systemd.log_to_journal(unit)
    gc.freeze()  # The modules stay for good, so a collection need not visit them.
    daemon = Daemon(Paths(unit), Path(charm_folder))
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, daemon.stop)
    return await daemon.run()


if __name__ == '__main__':
    sys.exit(asyncio.run(main(*sys.argv[1:])))
