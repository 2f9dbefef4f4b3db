"""Unpacking a charm as Juju does: in place, file by file, and without the machine lock."""

from __future__ import annotations

import json
import shutil
import stat
import zipfile
from pathlib import Path, PurePosixPath


def unpack(archive: Path, folder: Path, url: str) -> None:
    """Replace the charm in `folder`. Files that belong to neither charm stay."""
    manifest = folder.parent / 'state' / 'manifest.json'
    old_paths = set(json.loads(manifest.read_text())) if manifest.exists() else set()
    folder.mkdir(exist_ok=True)
    deploying = folder / '.juju-deploying'
    deploying.write_text(f'{url}\n')
    with zipfile.ZipFile(archive) as charm:
        names = [PurePosixPath(name) for name in charm.namelist()]
        paths = {str(path) for name in names for path in (name, *name.parents)}
        for path in old_paths - paths:
            _remove(folder / path)
        for entry in charm.infolist():
            _extract(charm, entry, folder / entry.filename)
    (folder / 'revision').write_text(url.rpartition('-')[2])  # Juju adds it to a local charm.
    manifest.write_text(json.dumps(sorted(paths)))
    deploying.rename(folder / '.juju-charm')


def _extract(charm: zipfile.ZipFile, entry: zipfile.ZipInfo, target: Path) -> None:
    if entry.is_dir():
        target.mkdir(parents=True, exist_ok=True)
        return
    target.parent.mkdir(parents=True, exist_ok=True)
    _remove(target)
    mode = entry.external_attr >> 16
    if stat.S_ISLNK(mode):
        target.symlink_to(charm.read(entry).decode())
    else:
        target.write_bytes(charm.read(entry))
        target.chmod(stat.S_IMODE(mode) or 0o644)


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
