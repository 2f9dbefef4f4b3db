"""What a Custom probe needs in order to import whatever this hook can."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable
from pathlib import Path

from .._hook_paths import HookPaths, split
from .._paths import Paths

# Holds what cannot be merged into the top of the copy, laid out as in the charm. It is no
# identifier, so that it shadows no module.
_AS_IN_CHARM = Path('charm-files')


def copies(charm_folder: Path) -> list[tuple[Path, Path]]:
    """Return what to copy from the charm, in order, and where to within the daemon's copy."""
    charm = charm_folder.resolve()
    modules = [path for path in _existing(sys.path) if charm in path.parents]
    whole = [path for path in modules if not path.is_dir()]  # Zip files.
    whole += [path for path in _existing(split('LD_LIBRARY_PATH')) if charm in path.parents]
    outermost = [path for path in whole if not set(whole).intersection(path.parents)]
    merged = [(path, Path()) for path in reversed(modules) if path.is_dir()]  # The first wins.
    return merged + [(path, _AS_IN_CHARM / path.relative_to(charm)) for path in outermost]


def hook_paths(paths: Paths, charm_folder: Path) -> HookPaths:
    """Return this hook's search paths, with each of the charm's folders as it was copied."""
    charm = charm_folder.resolve()

    def as_copied(path: Path) -> str:
        within = charm in path.parents
        return os.fspath(paths.code / _AS_IN_CHARM / path.relative_to(charm) if within else path)

    unmerged = [p for p in _existing(sys.path) if charm not in p.parents or not p.is_dir()]
    libraries = _existing(split('LD_LIBRARY_PATH'))
    return HookPaths(list(map(as_copied, unmerged)), list(map(as_copied, libraries)))


def _existing(entries: Iterable[str]) -> list[Path]:
    paths = dict.fromkeys(Path(entry).resolve() for entry in entries)
    return [path for path in paths if path.exists()]
