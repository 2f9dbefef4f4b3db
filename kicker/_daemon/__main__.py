"""What the unit files run: `python -m kicker._daemon UNIT CHARM_FOLDER`, or `--programs UNIT`.

`Workload` knows a kicker's services by this module's name. Each imports only what it needs.
"""

from __future__ import annotations

import sys
from pathlib import Path

from .._paths import Paths


def run_daemon(unit: str, charm_folder: str) -> int:
    import asyncio
    import faulthandler
    import gc
    import signal

    from . import systemd
    from .daemon import Daemon

    async def main() -> int:
        daemon = Daemon(Paths(unit), Path(charm_folder))
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, daemon.stop)
        return await daemon.run()

    faulthandler.enable()  # When the watchdog aborts the daemon, the journal gets a traceback.
    systemd.log_to_journal(unit)
    gc.freeze()  # The modules stay for good, so a collection need not visit them.
    return asyncio.run(main())


def run_programs(unit: str) -> None:
    from .._probes.programs import supervisor

    supervisor.serve_daemon(Paths(unit))


if __name__ == '__main__':
    sys.exit(
        run_programs(sys.argv[2]) if sys.argv[1] == '--programs' else run_daemon(*sys.argv[1:])
    )
