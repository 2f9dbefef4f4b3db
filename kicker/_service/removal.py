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
    traces = paths.unit_file, paths.programs_unit_file, paths.state_folder, paths.run_folder
    if not any(path.exists() for path in traces):
        return
    with contextlib.suppress(ServiceError):  # systemd may never have heard of it.
        systemctl('stop', paths.service)
    with contextlib.suppress(ServiceError):  # A failed unit stays listed even without its file.
        systemctl('reset-failed', paths.service)
    _delete(paths)


def remove_programs_service(paths: Paths) -> bool:
    """Say whether there was one. systemd must then be reloaded."""
    if not (paths.programs_unit_file.exists() or paths.programs_socket.parent.exists()):
        return False
    with contextlib.suppress(ServiceError):
        # Its stop would wait for the daemon's, of which an orphan's removal is a part.
        systemctl('stop', '--job-mode=ignore-dependencies', paths.programs_service)
    with contextlib.suppress(ServiceError):
        systemctl('reset-failed', paths.programs_service)
    paths.programs_unit_file.unlink(missing_ok=True)
    shutil.rmtree(paths.programs_socket.parent, ignore_errors=True)
    return True


def _delete(paths: Paths) -> None:
    remove_programs_service(paths)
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
