"""The daemon's own copy of its code, since Juju rewrites the charm folder in place."""

from __future__ import annotations

import contextlib
import importlib.metadata
import importlib.util
import os
import re
import shlex
import shutil
import tempfile
from collections.abc import Generator, Iterable, Iterator
from pathlib import Path

from .._paths import Paths
from . import charm_code

# What the daemon and the command import, by distribution. Those that are missing are extras.
_NEEDED = {
    'asn1crypto': 'asn1crypto',
    'h11': 'h11',
    'inotify-simple': 'inotify_simple',
    'jeepney': 'jeepney',
    'prometheus-client': 'prometheus_client',
    'pyyaml': 'yaml',
    'systemd-python': 'systemd',
    'watchdog': 'watchdog',
}

_PACKAGE = Path(__file__).parent.parent


def make(paths: Paths, *, charm_folder: Path, python: str, with_charm: bool) -> list[str]:
    """Copy the code and switch `paths.code` to it. A daemon that runs keeps its old copy.

    Return the names of the packages that the daemon needs in it.
    """
    sources = {_PACKAGE, *_dependencies()}
    paths.code.parent.mkdir(parents=True, exist_ok=True)
    copy = Path(tempfile.mkdtemp(dir=paths.code.parent, prefix='copy-'))
    try:
        if with_charm:
            for source, target in charm_code.copies(charm_folder):
                _copy(source, copy / target)
        for source in sources:
            if not (copy / source.name).exists():
                _copy(source, copy / source.name)
        shell = copy / 'kicker/_daemon/shell'  # Not every way of packing keeps a file's mode.
        for program in (shell / 'guard', *shell.glob('hook_tools/*')):
            program.chmod(0o755)
        _write_command(copy, python)
        _switch(paths, copy.name)
    except OSError:
        shutil.rmtree(copy, ignore_errors=True)
        raise
    return sorted({source.name for source in sources})


@contextlib.contextmanager
def undone_on_error(paths: Paths) -> Generator[None]:
    """Go back to the copy that a daemon may be running, or each failure would leave another."""
    before = os.readlink(paths.code) if paths.code.is_symlink() else None
    try:
        yield
    except Exception:
        if before:
            with contextlib.suppress(OSError):
                _switch(paths, before)
                prune(paths)
        raise


def prune(paths: Paths) -> None:
    """Delete every copy but the current one."""
    keep = {paths.code.name, os.readlink(paths.code)}
    for path in paths.code.parent.iterdir():
        if path.name in keep:
            continue
        if path.is_symlink():
            path.unlink()
        else:
            shutil.rmtree(path, ignore_errors=True)


def _switch(paths: Paths, copy: str) -> None:
    link = paths.code.with_name(f'link-{copy}')
    link.unlink(missing_ok=True)
    link.symlink_to(copy)
    link.replace(paths.code)


def _dependencies() -> Iterator[Path]:
    for module in _NEEDED.values():  # Found even when vendored without metadata.
        if spec := importlib.util.find_spec(module):
            yield from map(Path, spec.submodule_search_locations or filter(None, [spec.origin]))
    for distribution in _closure(_NEEDED):
        names = {file.parts[0] for file in distribution.files or ()} - {'..', '__pycache__', 'bin'}
        paths = (Path(str(distribution.locate_file(name))) for name in names)
        yield from (path for path in paths if path.exists())


def _closure(names: Iterable[str]) -> Iterator[importlib.metadata.Distribution]:
    """Yield what is installed of these and all that they may require, but for their extras."""
    pending, seen = list(names), set[str]()
    while pending:
        name = re.split(r'[^\w.-]', pending.pop(), maxsplit=1)[0].lower().replace('_', '-')
        if name in seen:
            continue
        seen.add(name)
        try:
            distribution = importlib.metadata.distribution(name)
        except importlib.metadata.PackageNotFoundError:
            continue
        yield distribution
        pending += (each for each in distribution.requires or () if 'extra ==' not in each)


def _copy(source: Path, target: Path) -> None:
    # Times are kept, so compiled files stay valid.
    if source.is_dir():
        shutil.copytree(source, target, dirs_exist_ok=True, ignore=_dangling)
    else:
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(source, target)


def _dangling(folder: str, names: list[str]) -> list[str]:
    """shutil's own option for this takes every relative link for a dangling one."""
    return [name for name in names if not os.path.exists(os.path.join(folder, name))]


def _write_command(copy: Path, python: str) -> None:
    """Write what the machine's `kicker` command runs. It leaves the caller's folder as it is."""
    program = (
        'import sys; sys.path.insert(0, sys.argv.pop(1)); '
        'from kicker._cli import main; sys.exit(main())'
    )
    argv = shlex.join([python, '-I', '-S', '-c', program, str(copy)])
    (copy / 'kicker-command').write_text(f'exec {argv} "$@"\n')
