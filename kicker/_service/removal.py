"""Removes the service: from the `stop` hook, or as the last act of a daemon whose unit is gone."""

from __future__ import annotations

import contextlib
import shutil
import sys
from pathlib import Path

from .. import _phase
from .._paths import Paths
from . import command
from .systemctl import ServiceError, systemctl


def remove(paths: Paths) -> None:
    """Stop the daemon and leave nothing of it."""
    if not any(path.exists() for path in (paths.unit_file, paths.state_folder, paths.run_folder)):
        return
    with contextlib.suppress(ServiceError):  # systemd may never have heard of it.
        systemctl('stop', paths.service)
    with contextlib.suppress(ServiceError):  # A failed unit stays listed even without its file.
        systemctl('reset-failed', paths.service)
    _delete(paths)


def _delete(paths: Paths) -> None:
    paths.boot_link.unlink(missing_ok=True)
    paths.unit_file.unlink(missing_ok=True)
    for folder in (paths.state_folder, paths.run_folder):
        shutil.rmtree(folder, ignore_errors=True)
        with contextlib.suppress(OSError):  # Other units may still be in it.
            folder.parent.rmdir()
    command.remove_if_unused(paths)
    systemctl('daemon-reload')


if __name__ == '__main__':
    (Path(sys.argv[2]) / _phase.FILE).unlink(missing_ok=True)
    _delete(Paths(sys.argv[1]))
