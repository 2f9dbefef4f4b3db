"""Notices that no hook will ever come to remove the service."""

from __future__ import annotations

import functools
from pathlib import Path

from .. import _phase

# On this exit status the unit file has the service removed.
EXIT_STATUS = 69

# Every release has it, since every unit file names it.
_LANDMARK = 'kicker/_daemon/__main__.py'


def why_orphaned(charm_folder: Path) -> str | None:
    """Say why the service should remove itself, or return None."""
    try:
        charm_folder.parent.stat()
    except FileNotFoundError:
        return 'its unit is gone'
    except OSError:
        return None
    url = _phase.charm_url(charm_folder)
    if _phase.is_unpacking(charm_folder) or not _phase.awaits_first_hook(charm_folder):
        return None
    if _holds_library(charm_folder, url):
        return None
    # Another refresh may have begun, and moved the library, while we looked.
    if _phase.is_unpacking(charm_folder) or _phase.charm_url(charm_folder) != url:
        return None
    return 'the charm was refreshed to a revision without the library'


@functools.lru_cache(maxsize=1)
def _holds_library(charm_folder: Path, url: str) -> bool:
    """Search the folder once per charm URL."""
    return any(charm_folder.glob(f'**/{_LANDMARK}'))
