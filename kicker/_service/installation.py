"""Installs the service, over whatever is left of an earlier one."""

from __future__ import annotations

import contextlib
import time
import zlib
from pathlib import Path

from .. import _files
from .._hook_paths import HookPaths
from .._paths import Paths
from .._text import describe
from . import charm_code, code_copy, command, removal, unit_file
from .receipt import Needs, Receipt, fingerprint, python
from .systemctl import ServiceError, last_log_line, systemctl


def install(paths: Paths, charm_folder: Path, needs: Needs) -> None:
    """Return once the daemon runs from a fresh copy of the charm's code."""
    try:
        paths.state_folder.parent.mkdir(mode=0o755, parents=True, exist_ok=True)
        paths.state_folder.mkdir(mode=0o700, exist_ok=True)
        paths.receipt.unlink(missing_ok=True)
        code = fingerprint(charm_folder, needs)
        with code_copy.undone_on_error(paths):
            copied = code_copy.make(
                paths, charm_folder=charm_folder, python=python(), with_charm=needs.charm_code
            )
            text = _enable(paths, charm_folder, needs)
        try:
            _restart(paths)
        finally:
            code_copy.prune(paths)
        if not needs.runs_code and removal.remove_programs_service(paths):
            systemctl('daemon-reload')
        Receipt(needs, code, copied, zlib.crc32(text.encode()), paths.command.exists()).save(paths)
    except (OSError, ValueError) as error:
        with contextlib.suppress(ServiceError):  # On a full disk the old copy is better than none.
            systemctl('start', paths.service)
        raise ServiceError(f'cannot install {paths.service}: {describe(error)}') from error


def revive(paths: Paths, charm_folder: Path, needs: Needs) -> None:
    """Start a service that looks whole. If it is not, install it again."""
    with contextlib.suppress(ServiceError):
        systemctl('start', paths.service)  # A restart would end one that has just come up.
        if not paths.socket.is_socket():
            systemctl('restart', paths.service)
        return
    install(paths, charm_folder, needs)


def _enable(paths: Paths, charm_folder: Path, needs: Needs) -> str:
    """Put the unit files and the command in place, and return the unit files' text."""
    text = unit_file.render(paths, charm_folder=charm_folder, python=python(), needs=needs)
    texts = {paths.unit_file: text}
    if needs.runs_code:
        hook = charm_code.hook_paths(paths, charm_folder) if needs.charm_code else HookPaths()
        texts[paths.programs_unit_file] = unit_file.render_programs(
            paths, python=python(), variables=hook.to_environment()
        )
    paths.unit_file.parent.mkdir(parents=True, exist_ok=True)
    for file in reversed(texts):  # The daemon's last, since it names the other.
        _files.replace(file, texts[file], mode=0o644)
    with contextlib.suppress(OSError):  # Kicks do not need it, and /usr may be read-only.
        command.install(paths)
    systemctl('enable', '--quiet', paths.service)  # This reloads systemd too.
    return ''.join(texts.values())


def _restart(paths: Paths) -> None:
    began = time.time()
    try:
        systemctl('restart', paths.service)
    except ServiceError as error:
        cause = last_log_line(paths.service, since=began) or error
        raise ServiceError(f'cannot start {paths.service}: {cause}') from error
