"""The service that the `juju_systemd_notices` library left on a unit's machine."""

from __future__ import annotations

import contextlib
from pathlib import Path

from .systemctl import ServiceError, systemctl

FOLDER = Path('/etc/systemd/system')


def exists(unit: str) -> bool:
    return (FOLDER / _name(unit)).exists()


def remove(unit: str) -> None:
    service = _name(unit)
    systemctl('disable', '--quiet', '--now', service)
    with contextlib.suppress(ServiceError):  # The refresh took its script, so it may have failed.
        systemctl('reset-failed', service)
    (FOLDER / service).unlink()
    systemctl('daemon-reload')


def _name(unit: str) -> str:
    return f'juju-{unit.replace("/", "-")}-systemd-notices.service'
