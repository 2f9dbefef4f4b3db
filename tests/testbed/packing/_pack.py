"""Pack a copy of a charm, so that the checkout stays clean.

charmcraft shows a build nothing outside the project's folder. So a charm whose charmcraft.yaml
mentions `./charm-kicker` finds this tree's library at that path in its copy.
"""

import json
import os
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import yaml

from tests.testbed.cache import cache_folder, cached
from tests.testbed.host import CHECKOUT, BedError, run
from tests.testbed.packing import _builder

FOR_UBUNTU = 'KICKER_PACK_FOR_UBUNTU'
"""With this variable set, `pack` packs for a real controller's machines instead of the bed's."""

_LIBRARY = ('pyproject.toml', 'LICENSE', 'kicker', 'templates', 'requirements/charm.txt')
_ROOT_CHARM = ('charmcraft.yaml', 'charm/cluster-kicker')
_IGNORED = shutil.ignore_patterns('__pycache__', '.*', '*.charm')


def shipped_charms() -> dict[str, Path]:
    """Return the project folder of each charm under charm/, by name."""
    others = sorted(CHECKOUT.glob('charm/*/charmcraft.yaml'))
    return {'cluster-kicker': CHECKOUT} | {file.parent.name: file.parent for file in others}


def shipped_charm_variables() -> dict[str, Callable[[], Path]]:
    """Return the variables that name the packed charms, each with the call that packs it."""
    return {
        f'{name.upper().replace("-", "_")}_CHARM': partial(pack, project)
        for name, project in shipped_charms().items()
    }


def pack(project_dir: Path | str, *, oldest_charmcraft: bool = False) -> Path:
    """Return this project's charm, packed as Ubuntu 24.04, which the bed's machines imitate.

    A relative path starts at the top of the checkout. The file is cached: do not change it.
    """
    with _copy_of(project_dir) as copy:
        return _pack_copy(copy, _builder.OLDEST if oldest_charmcraft else _builder.NEWEST)


def analyse(charm: Path) -> dict[str, str]:
    """Return the result of each check of `charmcraft analyse`, for a charm from `pack`."""
    command = ['analyse', '--format', 'json', str(charm)]
    output = _builder.charmcraft(command, project=charm.parent, pins=_builder.NEWEST)
    return {check['name']: check['result'] for check in json.loads(output)}


def pack_from_history(commit: str) -> Path | None:
    """Return cluster-kicker as it was at this commit, or None if this clone lacks the commit."""
    git = ['git', '-C', CHECKOUT, '-c', f'safe.directory={CHECKOUT}']  # The bed runs as root.
    if subprocess.run([*git, 'cat-file', '-e', commit], capture_output=True).returncode:
        return None
    with _scratch_project() as copy:
        archive = copy.with_suffix('.tar')
        run([*git, 'archive', '--output', archive, commit, *_LIBRARY, *_ROOT_CHARM])
        copy.mkdir()
        run(['tar', '--extract', '--file', archive, '--directory', copy])
        return _pack_copy(copy, _builder.NEWEST, label=f'-{commit}')


def pack_for_ubuntu(project_dir: Path, output: Path) -> list[Path]:
    """Pack, with the host's own charmcraft, for every platform that this host can build."""
    with _copy_of(project_dir) as project:
        _add_readme(project)
        _host_charmcraft([], project)
        return [Path(shutil.move(file, output / file.name)) for file in project.glob('*.charm')]


def _pack_copy(copy: Path, pins: Path, label: str = '') -> Path:
    for_ubuntu = bool(os.environ.get(FOR_UBUNTU))
    recipe = yaml.safe_load((copy / 'charmcraft.yaml').read_text())
    name = f'{recipe["name"]}{label}.charm'
    arguments = ['--platform', _platform(recipe)]

    def build(folder: Path) -> None:
        project = copy.rename(folder / 'project')  # So an interrupted build gets pruned.
        _add_readme(project)
        if for_ubuntu:
            _host_charmcraft(arguments, project)
        else:
            _drop_build_snaps(recipe, project)
            command = ['pack', '--destructive-mode', *arguments]
            _builder.charmcraft(command, project=project, pins=pins)
        shutil.move(next(project.glob('*.charm')), folder / name)
        shutil.rmtree(project)

    inputs = [copy, Path(__file__), pins, *_builder.inputs(), f'{for_ubuntu=}']
    return cached(name, inputs, build) / name


def _host_charmcraft(arguments: list[str], project: Path) -> None:
    if not shutil.which('charmcraft'):
        raise BedError('cannot find charmcraft: run `sudo snap install charmcraft --classic`')
    try:
        if code := subprocess.call(['charmcraft', 'pack', *arguments], cwd=project):
            raise BedError(f'cannot pack: charmcraft exited with code {code}')
    finally:
        subprocess.call(['charmcraft', 'clean'], cwd=project)  # Its containers are per folder.


@contextmanager
def _copy_of(project_dir: Path | str) -> Iterator[Path]:
    source = (CHECKOUT / project_dir).resolve()
    if source == CHECKOUT / 'charm/cluster-kicker':
        source = CHECKOUT
    if not (source / 'charmcraft.yaml').exists():
        raise BedError(f'cannot pack {source}: it has no charmcraft.yaml')
    with _scratch_project() as project:
        if source == CHECKOUT:
            _copy_from_checkout((*_LIBRARY, *_ROOT_CHARM), project)
        else:
            shutil.copytree(source, project, ignore=_IGNORED)
            if './charm-kicker' in (project / 'charmcraft.yaml').read_text():
                _copy_from_checkout(_LIBRARY, project / 'charm-kicker')
        yield project


@contextmanager
def _scratch_project() -> Iterator[Path]:
    """Yield a path that does not exist yet, from which a folder can be moved into the cache."""
    cache_folder().mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix='packing-', dir=cache_folder()) as scratch:
        yield Path(scratch, 'project')


def _copy_from_checkout(names: tuple[str, ...], destination: Path) -> None:
    for name in names:
        source, copy = CHECKOUT / name, destination / name
        copy.parent.mkdir(parents=True, exist_ok=True)
        if source.is_dir():
            shutil.copytree(source, copy, symlinks=True, ignore=_IGNORED)
        else:
            shutil.copy(source, copy)


def _add_readme(project: Path) -> None:
    """The wheel needs it. Add it after hashing, so that editing it does not force a repack."""
    for library in project, project / 'charm-kicker':
        if (library / 'kicker').is_dir():
            shutil.copy(CHECKOUT / 'README.md', library)


def _platform(recipe: dict) -> str:
    for name in f'{_builder.BASE}:{_builder.ARCHITECTURE}', _builder.ARCHITECTURE:
        if name in recipe.get('platforms', {}):
            return name
    wanted = f'{_builder.BASE}:{_builder.ARCHITECTURE}'
    raise BedError(f'cannot pack {recipe["name"]}: its platforms lack {wanted}')


def _drop_build_snaps(recipe: dict, project: Path) -> None:
    """The builder has no snapd. It has uv, which is all that our charms want from the store."""
    if [part for part in recipe.get('parts', {}).values() if part.pop('build-snaps', None)]:
        (project / 'charmcraft.yaml').write_text(yaml.safe_dump(recipe, sort_keys=False))
