"""Adds or removes the mark of a stale status. `shell/kick_mark.sh` runs it, with hook tools.

Usage: python -m kicker._daemon.mark_status add|remove FLAG
"""

from __future__ import annotations

import json
import subprocess
import sys
from pathlib import Path

from .._protocol import stale_mark


def main(change: str, flag: Path) -> None:
    if change == 'add':
        flag.touch(0o600)  # First: without it, nothing would hide the mark or remove it.
    now = json.loads(subprocess.check_output(['status-get', '--include-data', '--format=json']))
    message = (stale_mark.add if change == 'add' else stale_mark.remove)(now['message'])
    # `unknown` claims nothing, and could not be put back.
    if message != now['message'] and now['status'] in stale_mark.SETTABLE:
        subprocess.check_call(['status-set', now['status'], '--', message])
    if change == 'remove':
        flag.unlink(missing_ok=True)


if __name__ == '__main__':
    main(sys.argv[1], Path(sys.argv[2]))
