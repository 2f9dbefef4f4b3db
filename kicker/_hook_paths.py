"""Where a hook finds its imports, beyond the daemon's own path. A Custom probe looks there too."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import NamedTuple

MODULES_VARIABLE = 'KICKER_PYTHONPATH'
LIBRARIES_VARIABLE = 'KICKER_LD_LIBRARY_PATH'


class HookPaths(NamedTuple):
    modules: Sequence[str] = ()
    libraries: Sequence[str] = ()

    @classmethod
    def from_environment(cls) -> HookPaths:
        return cls(split(MODULES_VARIABLE), split(LIBRARIES_VARIABLE))

    def to_environment(self) -> dict[str, str]:
        both = zip((MODULES_VARIABLE, LIBRARIES_VARIABLE), self, strict=True)
        return {name: os.pathsep.join(folders) for name, folders in both if folders}


def split(variable: str) -> list[str]:
    """Return the folders that a variable such as PATH lists."""
    return [folder for folder in os.environ.get(variable, '').split(os.pathsep) if folder]
