"""What the unit file runs: `python -m kicker._daemon UNIT CHARM_FOLDER`."""

from __future__ import annotations

import faulthandler
import signal
import sys
from pathlib import Path

from .._paths import Paths
from . import systemd
from .daemon import Daemon


def main(unit: str, charm_folder: str) -> int:
    faulthandler.enable()  # When the watchdog strikes, the journal shows where each thread stood.
    systemd.log_to_journal(unit)
    daemon = Daemon(Paths(unit), Path(charm_folder))
    signal.signal(signal.SIGTERM, lambda *_: daemon.stop())
    return daemon.run()


if __name__ == '__main__':
    sys.exit(main(*sys.argv[1:]))
